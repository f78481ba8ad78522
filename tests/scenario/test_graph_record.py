"""graph record in the guest: 6.12 gives function_graph an instance of its own, 6.1 only the top level."""
import collections
import json
import re
import shutil

import pytest

from support import as_json, in_guest, perfglass, program, run, tool

pytestmark = [pytest.mark.plain, pytest.mark.guest]

PRELUDE = r"""
T=/sys/kernel/tracing
state() {
    (cd $T; ls instances /run; grep -H '' current_tracer tracing_on tracing_thresh max_graph_depth trace_clock tracing_cpumask \
        set_event set_event_pid set_ftrace_* set_graph_* options/{overwrite,function-fork,event-fork,funcgraph-irqs,sleep-time} \
        per_cpu/*/buffer_size_kb) >$1.state
}
try() { name=$1; shift; perfglass graph record -o $name.dat "$@" >$name.out 2>$name.err; echo $? >$name.status; }
background() {
    rm -f /tmp/began
    $2 perfglass graph record -o $1.dat -T vfs_read --depth 3 -- bash -c 'echo $$ >/tmp/began; exec sleep 600' 2>$1.err &
    until [ -s /tmp/began ]; do sleep 0.1; done
}
mkdir /run
# Somebody's settings, with no tracer running.
echo 100 >$T/buffer_size_kb; echo 200 >$T/per_cpu/cpu1/buffer_size_kb; echo global >$T/trace_clock; echo 7 >$T/max_graph_depth
echo 1 >$T/set_ftrace_pid; echo 0 >$T/options/funcgraph-irqs; echo kfree >$T/set_ftrace_notrace
state before
"""

QUICK = PRELUDE + r"""
try ipis -a -T 'irq_e[nx]*_rcu,__sysvec_*,ipi_mb,schedule' -- ./send_ipis 10
state after
guardian() { grep -lx tracer-guardian /proc/[0-9]*/comm | cut -d/ -f3; }
guardian >after.guardians
# The whole process group is killed. The guardian's last step is to delete the journal.
background guarded setsid; perfglass doctor --json >running.doctor; state running; kill -9 -- -$!; wait $!
for _ in {1..300}; do [ -e /run/perfglass-tracer ] && sleep 0.1; done; state guarded
background killed; try second -T vfs_read -- true; kill -9 $(guardian) $!; wait $!; kill $(</tmp/began); state killed
perfglass doctor --json >killed.doctor
try next -T vfs_read -m 8K -- bash -c 'kill -STOP $PPID; dd if=/dev/zero of=/dev/null bs=1 count=3000; kill -CONT $PPID; exit 7'
state next; perfglass doctor --json >next.doctor
echo vfs_write >$T/set_ftrace_filter; echo function_graph >$T/current_tracer; state busy-before
try busy -- true; state busy
echo nop >$T/current_tracer
echo 'function nop' >/tmp/tracers; mount --bind /tmp/tracers $T/available_tracers; try missing -- true
"""

THOROUGH = PRELUDE + r"""
try all -a --no-irq-events -m 32M -- ./send_ipis 10
try root -G vfs_read --depth 2 -e syscalls:sys_enter_read -- head -c 1 /etc/passwd
try slow --threshold 20ms -T 'do_nanosleep,schedule,vfs_read' -- bash -c 'sleep 0.2; :'
try function --tracer function -T 'vfs_read,rw_verify_area' -- head -c 1 /etc/passwd
taskset 2 dd if=/dev/zero of=/dev/null bs=1 & echo $! >dd.pid
try pid -p $! -T vfs_read --duration 0.3; try cpu -C 1 -T vfs_read --duration 0.3; kill $!
try unknown -T no_such_function -- true
try unrunnable -T vfs_read -- /no/such/program
state after
echo newer >kept.dat; echo older >kept.dat.old; try kept -T vfs_read -- false; try kept -T vfs_read -- false
grep -alx -e newer -e older kept.dat* | wc -l >kept.count
try saving -T vfs_read -- bash -c 'trap "exit 9" TERM; trap "" INT; kill -INT $PPID; sleep 3; exit 5'
for signal in TERM USR1 SEGV; do
    background $signal; kill -$signal $!; wait $!; echo $? >$signal.status; kill $(</tmp/began); state $signal
done
true
"""


class Results:
    def __init__(self, directory, script, kernel):
        self.directory = directory
        shutil.copy(program("send_ipis.c", "-static"), directory)
        in_guest(directory, script, "--kernel", kernel, "--flavour", "amd64")

    def __getitem__(self, name):
        return (self.directory / name).read_text()

    def report(self, name, *options):
        return as_json("graph", "report", "-i", self.directory / f"{name}.dat", *options)

    def peer_counts(self, name):
        text = run(tool("trace-cmd"), "report", "-R", "-i", self.directory / f"{name}.dat").stdout
        # trace-cmd 3.3 puts the raw flags behind the CPU.
        return collections.Counter(re.findall(r"\](?:-0x\w+)? +[\d.]+: (\w+):", text))


@pytest.fixture(scope="module", params=["6.12", "6.1"])
def quick(request, tmp_path_factory):
    return Results(tmp_path_factory.mktemp("graph"), QUICK, request.param)


@pytest.fixture(scope="module", params=["6.12", "6.1"])
def thorough(request, tmp_path_factory):
    return Results(tmp_path_factory.mktemp("graph"), THOROUGH, request.param)


def found(result, prefix):
    return sum(source["count"] for source in result["sources"] if source["name"].startswith(prefix))


def functions(result):
    return {function["name"]: function for function in result["functions"]}


def test_every_ipi_is_found(quick):
    calls, reschedules = map(int, quick["ipis.out"].split())
    result, peer = quick.report("ipis"), quick.peer_counts("ipis")
    assert calls >= 10 and reschedules >= 10
    assert found(result, "call_function") == peer["call_function_single_entry"] + peer["call_function_entry"] >= calls
    assert found(result, "reschedule") == peer["reschedule_entry"] >= reschedules
    assert "ipi_mb" in functions(result) and result["health"]["lost"] == 0


def test_trace_cmd_reads_the_same_events(quick):
    assert {row["name"]: row["count"] for row in quick.report("ipis")["event_counts"]} == quick.peer_counts("ipis")
    assert "ipi_mb();" in run(tool("trace-cmd"), "report", "-i", quick.directory / "ipis.dat").stdout
    assert (quick.directory / "ipis.dat").stat().st_mode & 0o777 == 0o600


def test_tracefs_is_left_as_it_was(quick):
    assert quick["after.state"] == quick["before.state"]


def test_the_guardian_restores_tracefs_after_kill_9(quick):
    assert quick["running.state"] != quick["before.state"] == quick["guarded.state"]
    assert not quick["after.guardians"]


def test_doctor_reports_leftovers_but_not_a_run_in_progress(quick):
    clean = [check["available"] for name in ("running", "killed", "next") for check in json.loads(quick[f"{name}.doctor"])["checks"]
             if check["name"] == "tracer cleanup"]
    assert clean == [True, False, True]


def test_the_next_run_cleans_up_if_the_guardian_was_killed_too(quick):
    assert quick["killed.state"] != quick["before.state"] == quick["next.state"]
    assert "killed run" in quick["next.err"] and quick["next.status"] == "7\n"


def test_overruns_are_counted(quick):
    lost = int(re.search(r"([\d,]+) events were lost", quick["next.err"])[1].replace(",", ""))
    result = quick.report("next")
    assert result["health"]["lost"] == lost > 0
    assert result["events"] + lost >= 2 * 3000


def test_a_tracer_in_use_is_refused(quick):
    assert "in use by another perfglass" in quick["second.err"] and quick["second.status"] == "1\n"
    assert "current_tracer is function_graph" in quick["busy.err"] and quick["busy.status"] == "1\n"
    assert quick["busy.state"] == quick["busy-before.state"] and not (quick.directory / "busy.dat").exists()


def test_a_kernel_without_the_tracer(quick):
    assert "CONFIG_FUNCTION_GRAPH_TRACER" in quick["missing.err"] and quick["missing.status"] == "1\n"


@pytest.mark.parametrize("arguments", [[], ["--tracer", "hwlat", "true"], ["--tracer", "function", "--depth", "2", "true"],
                                       ["--threshold", "soon", "true"], ["-m", "1", "true"]])
def test_usage_errors(arguments):
    assert perfglass("graph", "record", *arguments, status=2).stderr


@pytest.mark.full
def test_ipis_are_found_among_all_functions_without_tracepoints(thorough):
    result = thorough.report("all")
    assert found(result, "call_function") >= int(thorough["all.out"].split()[0]) >= 5
    assert result["interrupts"]["hardirq"] == functions(result)["irq_enter_rcu"]["calls"]
    assert "hrtimer_interrupt" not in functions(thorough.report("all", "--no-irqs"))


@pytest.mark.full
def test_roots_depth_and_tracepoints(thorough):
    stacks = perfglass("graph", "report", "-i", thorough.directory / "root.dat", "--no-irqs", "--folded").stdout.splitlines()
    frames = [line.rsplit(" ", 1)[0].removesuffix(";[sleep]").split(";")[1:] for line in stacks]
    assert {stack[0] for stack in frames} == {"vfs_read"} and max(map(len, frames)) == 2
    assert thorough.peer_counts("root")["sys_enter_read"] > 0


@pytest.mark.full
def test_a_threshold_keeps_long_calls_nested(thorough):
    result = thorough.report("slow", "--slowest", "do_nanosleep")
    assert all(function["min_ns"] >= 20e6 for function in result["functions"])
    assert result["slowest"][0]["sleep_ns"] > 150e6
    assert "schedule" in [call["name"] for call in result["slowest"][0]["tree"]["calls"]]


@pytest.mark.full
def test_the_function_tracer_pids_and_cpus(thorough):
    assert functions(thorough.report("function")).keys() == {"vfs_read", "rw_verify_area"}
    assert thorough.report("pid")["calls"] == thorough.report("pid", "--tid", thorough["dd.pid"].strip())["calls"] > 0
    assert thorough.report("cpu")["calls"] == thorough.report("cpu", "--cpu", 1)["calls"] > 0


@pytest.mark.full
def test_failures_and_signals_leave_tracefs_alone(thorough):
    assert "no_such_function" in thorough["unknown.err"] and thorough["unrunnable.status"] == "127\n"
    for name in ("after", "TERM", "USR1", "SEGV"):
        assert thorough[f"{name}.state"] == thorough["before.state"], name
    assert thorough["TERM.status"] == "143\n" and thorough.report("TERM")["calls"] > 0


@pytest.mark.full
def test_failing_commands_lose_no_trace_and_sigint_is_not_followed_by_sigterm(thorough):
    assert thorough["kept.count"] == "2\n" and thorough["saving.status"] == "5\n"
