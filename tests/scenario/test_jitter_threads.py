"""jitter on the user's own threads, tested for what holds under any load.

tests/unit/thread_gaps.c tests how gaps are made from events, and `scripts/bench jitter-threads` how often the cause is right.
"""
import contextlib
import json
import os
import pathlib
import signal
import subprocess

import pytest

from jitter_support import MS, US, ThreadRun, check_sums, total
from support import (PERFGLASS, as_json, await_stop, in_guest, needs_root, notes, ordinary_user, perfglass, program, run, unprivileged,
                     wait_until, while_it_runs)

CPU = max(os.sched_getaffinity(0))
PINNED = ["taskset", "-c", str(CPU)]


def victim():
    return str(program("victim.c", "-g"))


def measure(*arguments, user=False, status=0):
    command = unprivileged() if user else [PERFGLASS]
    result = json.loads(run(*command, "jitter", "--json", "--gaps", *arguments, status=status).stdout)
    check_sums(result["total"])
    for key in ("gaps", "gap_ns", "watched_ns"):
        assert sum(cpu[key] for cpu in result["cpus"]) == sum(thread[key] for thread in result["threads"]) == result["total"][key]
    assert len(result["gaps"]) == result["total"]["gaps"]
    assert [gap["ns"] for gap in result["total"]["worst"]] == sorted((gap["ns"] for gap in result["gaps"]), reverse=True)[:10]
    return result


def gaps_with(result, name):
    return [gap for gap in result["gaps"] if any(name in part["name"] for part in gap["causes"])]


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: os.readlink(f"/proc/{process.pid}/exe").endswith("victim"))
            yield process
        finally:
            process.kill()


def test_root_gets_each_cause_with_the_stack_that_it_hit():
    needs_root()
    if not os.path.exists("/sys/kernel/tracing/events/irq_vectors"):
        pytest.skip("this kernel has no tracepoints for interrupt vectors")
    with running(*PINNED, victim(), "spin", "600000"):
        result = measure("-o", "run.data", "--", *PINNED, victim(), "spin", "200")
    in_compute = [gap for gap in result["gaps"] if gap["stack"][-2:] == ["main", "compute"]]
    assert {gap["stack"][0] for gap in in_compute} == {"_start"} and {(gap["comm"], gap["cpu"]) for gap in in_compute} == {("victim", CPU)}
    causes = {(part["kind"], part["name"]) for gap in in_compute for part in gap["causes"]}
    assert ("irq", "timer") in causes and any(kind == "task" and name != "another task" for kind, name in causes)
    assert as_json("jitter", "-i", "run.data", "--gaps") == result
    assert "in compute <- main <- " in perfglass("jitter", "-i", "run.data", "--gaps").stdout


def test_an_ordinary_user_gets_the_preemptions_that_the_kernel_accounts():
    """The shell reads the kernel's total of its waits for a CPU, before and after a loop in which it never sleeps."""
    totals = "read totals </proc/self/schedstat; echo $totals >&2"
    script = f"{totals}; i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done; {totals}"
    with running(*PINNED, victim(), "spin", "600000"):
        done = run(*unprivileged(), "jitter", "--json", "--", *PINNED, "sh", "-c", script)
    result, (before, after) = json.loads(done.stdout), map(int, done.stderr.split()[1::3])
    assert total(result["total"], "ns", kind="task") > 0.9 * (after - before) > 0
    assert not total(result["total"], kind="irq") and "only preemptions and page faults" in notes(result)


def test_switch_records_name_the_commands_other_threads():
    os.symlink(victim(), "rival")
    result = measure("--", *PINNED, "sh", "-c", f"./rival spin 100 & {victim()} spin 100; wait", user=True)
    assert "victim" in {gap["comm"] for gap in gaps_with(result, "rival")}
    assert {"sh", "rival", "victim"} <= {thread["name"] for thread in result["threads"]}


@pytest.mark.parametrize("how", ["sleep", "segv"])
def test_sleeping_by_choice_is_no_gap(how):
    done = run(*unprivileged(), "jitter", "--json", "--gaps", "--", victim(), how, 10)
    result, (elapsed, start) = json.loads(done.stdout), map(int, done.stderr.split())
    lost = sum(max(min(gap["time"] + gap["ns"], start + elapsed) - max(gap["time"], start), 0) for gap in result["gaps"])
    assert lost < elapsed - 10 * 15 * MS
    assert [count["events"] for count in result["total"]["counts"] if "did not complete" in count["name"]] == [10] * (how == "segv")


def test_each_minor_fault_is_a_gap_with_its_stack():
    result = measure("--", victim(), "touch", 300, user=True)
    assert sum(gap["stack"][-2:] == ["main", "touch_pages"] for gap in gaps_with(result, "minor page fault")) in range(300, 304)


def test_a_major_fault_is_named():
    pathlib.Path("pages").write_bytes(os.urandom(1 << 20))
    if run("stat", "-f", "-c", "%T", "pages").stdout.strip() in ("tmpfs", "ramfs"):
        pytest.skip("the test's directory is in memory")
    result = measure("--", victim(), "major", 8, "pages")
    assert sum(gap["stack"][-1:] == ["read_pages"] for gap in gaps_with(result, "major page fault")) == 8


def test_attaching_measures_the_chosen_threads():
    with running(*ordinary_user(), victim(), "spin", "600000") as process:
        for option in ("-p", "-t"):
            result = measure(option, process.pid, *while_it_runs(process.pid, 0.1), user=True)
            [thread] = result["threads"]
            assert (thread["tid"], thread["name"]) == (process.pid, "victim") and thread["watched_ns"] > 50 * MS
        assert process.poll() is None


def test_the_gate_needs_evidence_and_the_commands_status_is_passed_on():
    user = unprivileged()
    run(*user, "jitter", "--fail-above", "1000s", "--", "sh", "-c", "exit 7", status=7)
    run(*user, "jitter", "--fail-above", "100%", "--", "true")
    assert "the threads had a gap of" in run(*user, "jitter", "--fail-above", "100ns", "--", "true", status=1).stderr
    assert "of their time, above 0%" in run(*user, "jitter", "--fail-above", "0%", "--", "true", status=1).stderr
    run(*user, "jitter", "--", "/missing", status=127)
    with running(*ordinary_user(), victim(), "sleep", "100000") as process:
        process.send_signal(signal.SIGSTOP)
        await_stop(process.pid)
        done = run(*user, "jitter", "-p", process.pid, "-d", 0.1, "--fail-above", "1s", status=1)
    assert "none of the threads ran" in done.stdout and "nothing was measured" in done.stderr


def test_the_trigger_sends_a_signal_and_stops_the_flight_recorder():
    with running(*ordinary_user(), victim(), "sleep", "100000") as listener:
        result = measure("--trigger", "100ns", "--signal", listener.pid, "--", "true", user=True)
        assert listener.wait(60) == -signal.SIGUSR2 and result["caught"] in result["gaps"]
    os.chmod(".", 0o777)
    result = measure("--trigger", "100ns", "--snapshot", "--", victim(), "spin", 600000, user=True)
    assert result["caught"]["ns"] > 100 and "page-faults" in perfglass("script", "-f", "-i", result["snapshot"]["path"]).stdout


def test_count_and_threshold():
    assert measure("--count", 5, "--", victim(), "touch", 300, user=True)["total"]["gaps"] == 5
    result = measure("--threshold", "100s", "--", "true", user=True)
    assert result["total"]["measured"] and not result["gaps"]


@pytest.mark.parametrize("arguments, message", [
    ("-C 0 -- true", "taskset"), ("--priority 1 -- true", "chrt"), ("--tracer hwlat -- true", "measures CPUs"),
    ("-i x -- true", "reads a file")])
def test_options_for_cpus_are_refused(arguments, message):
    assert message in perfglass("jitter", *arguments.split(), status=2).stderr


def hostile_run():
    saved = ThreadRun(name="<b>\x1b[2J")
    saved.gap(0, 5 * US, ("irq", "traced", "timer"), stack=["main", "</script>\x1b[2J"])
    saved.gap(MS, 9 * US, ("task", "traced", "rival"), tid=8)
    return saved.write(1)


def test_names_stay_text():
    text = perfglass("jitter", "-i", hostile_run(), "--html", "page.html").stdout
    assert "\x1b" not in text and text.index("(8)") < text.index("(7) in </script>")
    assert pathlib.Path("page.html").read_text().count("</script>") == 2


GUEST_SCRIPT = """
taskset -pc 1 $$ >/dev/null
echo text >block
for each in /proc/irq/*/smp_affinity_list; do echo 0 2>/dev/null >$each; done
taskset -c 0 ./victim spin 600000 & pid=$!
perfglass jitter --all-tasks -p $pid --json --gaps -- \\
    sh -c 'taskset -c 0 chrt -f 2 ./disturb task 50 >tasks; ./disturb read 50 block >reads' >all.json
perfglass jitter --all-tasks --json --gaps -- taskset -c 0 ./victim sleep 10 >woken.json
perfglass jitter -p $pid --trigger 3ms --snapshot --json -- taskset -c 0 chrt -f 2 ./disturb load 100000 >snapshot.json 2>/dev/null
kill $pid
"""


@pytest.mark.guest
@pytest.mark.plain
@pytest.mark.full
def test_all_tasks_and_the_snapshot_in_the_guest(tmp_path):
    run("cp", victim(), program("disturb.c"), tmp_path)
    in_guest(tmp_path, GUEST_SCRIPT)
    result, woken, snapshot = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("all", "woken", "snapshot"))
    preemptions = gaps_with(result, "disturb")
    for line in (tmp_path / "tasks").read_text().splitlines():
        begin, end = map(int, line.split())
        assert any(gap["time"] < begin and end < gap["time"] + gap["ns"] for gap in preemptions)
    assert total(result["total"], "events", name="virtio", kind="irq") >= 40 and not total(result["total"], name="tasks after the first")
    # Each woken thread waits for ktimers, which runs its timer in this real-time kernel. Whether it then waits for the spinner varies.
    assert len([gap for gap in gaps_with(woken, "ktimers") if not gap["stack"]]) >= 9
    assert snapshot["caught"]["ns"] > 3 * MS and any("sched_switch" in line or "_entry" in line for line in snapshot["snapshot"]["lines"])
