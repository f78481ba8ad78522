"""Every command that records, as root and as an ordinary user, on each kernel and architecture that tests/vm can boot.

The arm64 guests sample `cycles` through the kernel's real PMU driver, and their programs sign their return addresses.
"""
import json
import re
import shutil
import statistics

import pytest

from support import (AWAIT_RECORDER, NOBODY, ROOT, await_cpu_time, folded, in_guest, parse_folded, program, report, run, self_samples,
                     share, tool)
from test_record import STACK_CASES, running

pytestmark = [pytest.mark.guest, pytest.mark.plain, pytest.mark.full]

ARM64 = ROOT / "build" / "arm64"
X86_GUESTS = ["5.10-amd64", "6.1-amd64", "6.12-amd64"]
ARM64_GUESTS = ["6.1-arm64", "6.12-arm64"]

# Each user works in the guest's own /tmp, because the shared directory cannot keep owners unless QEMU runs as root.
SCRIPT = f"""
mkdir /run
cp -r programs commands.sh /tmp/
chmod -R a+rX /tmp/programs /tmp/commands.sh
install -d -m 777 /tmp/root /tmp/user
uname -r >release
# Debian's kernels start at 3. The kernel would lower the sampling rate, as an emulated interrupt is slow.
echo 2 >/proc/sys/kernel/perf_event_paranoid
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
(cd /tmp/root; bash ../commands.sh; chmod a+r *)
(cd /tmp/user; {" ".join(NOBODY)} bash ../commands.sh)
cp -r /tmp/root /tmp/user .
chmod -R a+rX root user
"""

COMMANDS = """
P=/tmp/programs
try() { name=$1; shift; perfglass "$@" >$name.out 2>$name.err; echo $? >$name.status; }
try record record -o record.data -- $P/known_split 40
try report report -i record.data --json
try faults record -o faults.data --call-graph fp -- $P/phases main:fault_fast:10000:1
try group record -o group.data --call-graph fp -e '{cpu-clock,page-faults}:S' -- bash -c "$P/known_split 5; :"
try pointers record -o pointers.data --call-graph fp -- $P/signal_in_leaf
try flame flame -o flame.svg -- $P/known_split 10
mkfifo control answers
try spawner record -o spawner.data -F 50 --control fifo:control,answers -- bash $P/spawner.sh
rm control answers
try stat stat --json -- $P/known_split 10
$P/known_split 1000000 & running=$!
try top top -p $running --json --iterations 2
kill $running
try jitter jitter -C 1 --duration 1 --threshold 20us --json
try graph graph record -o trace.dat -T vfs_read,rw_verify_area -- dd if=/dev/zero of=/dev/null bs=1M count=200
try graph-report graph report -i ../root/trace.dat --json
try c2c c2c record -o c2c.data -- taskset -c 0 $P/global_atomic 2 1000
try c2c-report c2c report -i c2c.data --json
"""

# The recorder can be held up by the host while it reads the guest's shared files. So the parent's second of CPU time begins only once
# the recorder has seen its first threads exit.
SPAWNER = f"""
taskset -c 0 /tmp/programs/phases spawner:alpha:3000:1000000 & parent=$!
{await_cpu_time("$parent/task/$parent", 0.1)}
{AWAIT_RECORDER}
{await_cpu_time("$parent/task/$parent", 1)}
kill $parent
"""

ARM64_COMMANDS = "".join(f"try stacks{i} record -e cycles -o stacks{i}.data -- $P/stacks{i} {mode}\n"
                         for i, (mode, _, _) in enumerate(STACK_CASES)) + """
(taskset -pc 0 $BASHPID >/dev/null; try split record -o split.data -- $P/known_split 40)
try c2c-heap c2c --json -o c2c-heap.data -- taskset -c 0 $P/heap_atomic 2 600
try c2c-watched c2c --json -o c2c-watched.data -- taskset -c 0 $P/overwritten_base 2 600
try annotate annotate -i c2c.data --stdio
try thread record -e cycles -o thread.data -- $P/stacks0 thread
try too-deep record -e cycles --call-graph dwarf,65528 -o too-deep.data -- $P/stacks0 too-deep
try deeper record -e cycles -o deeper.data -- $P/stacks0 too-deep
try interrupted record -e cycles -o interrupted.data -- $P/signal_in_leaf
try kept record -e cycles --keep-stacks -F 200 -o kept.data -- $P/signal_in_leaf
try kept-stacks export --format folded -i kept.data
try chain record -e cycles --call-graph fp -o chain.data -- $P/known_split 10
try chain-stacks export --format folded -i chain.data
try multiplexed stat --json -e cycles,cycles,cycles,cycles,cycles,cycles,cycles,cycles,cycles,cycles -- $P/known_split 30
try python record -e cycles --no-python-frames -o python.data -- python3 -c 'import json
for _ in range(100): json.loads(json.dumps([{"a": [1.5] * 50}] * 50))'
"""


def arm64_program(source, *flags):
    # With -B, the cross compiler finds lld, which has no name with its prefix.
    lld = ["-B/usr/bin"] if "-fuse-ld=lld" in flags else []
    return program(source, f"--sysroot={ARM64 / 'sysroot'}", "-mbranch-protection=standard", *lld, *flags, compiler="aarch64-linux-gnu-gcc")


def boot(name, directory):
    kernel, flavour = name.split("-")
    build, commands, options = program, COMMANDS, {}
    (directory / "programs").mkdir()
    if flavour == "arm64":
        tool("apt-get")
        run(ROOT / "scripts" / "arm64-build", timeout=1800)
        build, commands, options = arm64_program, COMMANDS + ARM64_COMMANDS, {"perfglass": ARM64 / "cross" / "perfglass"}
        for i, (_, flags, _) in enumerate(STACK_CASES):
            omit = [] if "-O0" in flags else ["-fomit-frame-pointer"]
            shutil.copy(build("stacks.c", *omit, *flags), directory / "programs" / f"stacks{i}")
    for source in ("known_split.c", "phases.c", "signal_in_leaf.c", "sharing/global_atomic.c", "sharing/heap_atomic.c",
                   "sharing/overwritten_base.c"):
        shutil.copy(build(source, "-g"), directory / "programs")
    (directory / "programs" / "spawner.sh").write_text(SPAWNER)
    (directory / "commands.sh").write_text(commands)
    in_guest(directory, SCRIPT, "--kernel", kernel, "--flavour", flavour, **options)
    assert (directory / "release").read_text().startswith(f"{kernel}.")
    return directory


class Results:
    """What one user's commands left behind in one guest."""

    def __init__(self, directory, guest, user):
        self.directory, self.is_root, self.is_arm64 = directory / user, user == "root", guest in ARM64_GUESTS

    def __truediv__(self, name):
        return self.directory / name

    def messages(self, name, status=0):
        text = (self / f"{name}.err").read_text()
        assert int((self / f"{name}.status").read_text()) == status, text
        return text

    def json(self, name):
        self.messages(name)
        return json.loads((self / f"{name}.out").read_text())

    def stacks(self, name):
        self.messages(name)
        return folded(path=self / f"{name}.data")


@pytest.fixture(scope="module")
def booted():
    """The directory of each guest that has run, or why it failed. No guest boots twice."""
    return {}


@pytest.fixture(params=["root", "user"])
def results(request, guest, booted, tmp_path_factory):
    if guest not in booted:
        booted[guest] = None
        try:
            booted[guest] = boot(guest, tmp_path_factory.mktemp(guest))
        except pytest.skip.Exception:
            del booted[guest]
            raise
    assert booted[guest], "this guest failed in an earlier test"
    return Results(booted[guest], guest, request.param)


def share_reaching(stacks, root, inside):
    assert share(running(stacks), lambda stack: any(inside in frame for frame in stack)) > 0.02
    return share(running(stacks), lambda stack: root in stack and "[cut]" not in stack)


def share_of(stacks, function, pattern):
    """Of the samples that pass through a function, given by how its name begins, the fraction whose folded stack matches the pattern."""
    through = {";".join(stack): count for stack, count in running(stacks).items() if any(re.match(function, frame) for frame in stack)}
    return share(through, lambda stack: re.search(pattern, stack))


everywhere = pytest.mark.parametrize("guest", X86_GUESTS + ARM64_GUESTS)
on_x86 = pytest.mark.parametrize("guest", X86_GUESTS)
on_arm64 = pytest.mark.parametrize("guest", ARM64_GUESTS)


@everywhere
def test_the_default_event_finds_the_work_below_its_caller(results):
    [event] = results.json("report")["events"]
    assert event["name"].split(":")[0] == ("cycles" if results.is_arm64 else "cpu-clock")
    assert share_of(results.stacks("record"), "three_quarters|one_quarter", ";main;(three_quarters|one_quarter)") >= 0.99


@on_arm64
def test_cycles_find_a_known_split_within_three_points(results):
    """Only the arm64 guest's clocks are independent of this machine's load.

    QEMU runs one CPU at a time, and a CPU's cycle counter also advances while another CPU runs. So the recorder shares the program's
    CPU, where the kernel stops the program's counter while the recorder runs.
    """
    results.messages("split")
    profile = report(path=results / "split.data")
    [event] = profile["events"]
    periods = {row["symbol"]: row["self_period"] for row in event["rows"]}
    both = periods["three_quarters"] + periods["one_quarter"]
    assert periods["three_quarters"] / both == pytest.approx(0.75, abs=0.03)
    samples = self_samples(profile)
    assert samples["three_quarters"] + samples["one_quarter"] > 0.8 * event["samples"]


@everywhere
def test_this_machine_and_perf_read_the_guests_recording(results):
    theirs = results.json("report")
    assert self_samples(report(path=results / "record.data")) == self_samples(theirs)
    stats = run(tool("perf"), "report", "-f", "--stats", "-i", results / "record.data").stdout
    assert int(re.search(r"SAMPLE events: +(\d+)", stats)[1]) == theirs["health"]["samples"]


@everywhere
def test_only_root_gets_kernel_functions(results):
    """The interrupts of cycles:u often arrive in the kernel, but what they counted happened in user space."""
    results.messages("faults")
    reports = results.json("report"), report(path=results / "faults.data")
    rows = [row for result in reports for row in result["events"][0]["rows"] if "kernel" in row["dso"]]
    assert any("page_fault" in row["symbol"] for row in rows) if results.is_root else not rows
    if not results.is_root:
        assert not any("kernel.kallsyms" in frame for stack in results.stacks("pointers") for frame in stack)


@everywhere
def test_the_samples_inside_exec_belong_to_the_command(results):
    stacks = results.stacks("record")
    assert {stack[0] for stack in stacks} == {"known_split"} and not any("[unknown]" in stack for stack in stacks)


@everywhere
def test_a_group_that_its_leader_reads_follows_children(results):
    results.messages("group")
    assert self_samples(report(path=results / "group.data"))["three_quarters"] > 0


@everywhere
def test_flame_and_top_show_the_work(results):
    results.messages("flame")
    assert all(name in (results / "flame.svg").read_text() for name in ("main", "three_quarters", "one_quarter"))
    assert self_samples(results.json("top")).most_common(1)[0][0] == "three_quarters"


@everywhere
def test_stat_counts_what_the_machine_can(results):
    counters = {counter["name"].split(":")[0]: counter for counter in results.json("stat")["counters"]}
    assert counters["task-clock"]["value"] > 0 and counters["page-faults"]["value"] > 10
    if results.is_arm64:
        # QEMU's cycle counter runs at 1 GHz, and each instruction takes two nanoseconds.
        assert counters["instructions"]["value"] / counters["cycles"]["value"] == pytest.approx(0.5, abs=0.02)
        assert counters["cycles"]["ratio_unit"] == "GHz" and 0.5 < counters["cycles"]["ratio"] < 1.1
    else:
        assert all(counter["value"] is None for name, counter in counters.items() if name in ("cycles", "instructions"))


@on_arm64
def test_stat_scales_ten_events_that_share_seven_counters(results):
    counters = results.json("multiplexed")["counters"]
    assert len(counters) == 10 and sum(counter["running_ns"] / counter["enabled_ns"] for counter in counters) == pytest.approx(7, abs=0.5)
    assert statistics.median(counter["value"] / counter["enabled_ns"] for counter in counters) == pytest.approx(1, abs=0.15)


@everywhere
def test_jitter_finds_the_timer(results):
    [cpu] = results.json("jitter")["cpus"]
    assert sum(cause["ns"] for cause in cpu["causes"]) == cpu["gap_ns"] > 0
    assert any(count["kind"] == "irq" and "timer" in count["name"] and count["events"] for count in cpu["counts"])
    traced = {cause["name"] for cause in cpu["causes"] if cause["kind"] == "irq" and cause["evidence"] == "traced"}
    assert any("timer" in name for name in traced) if results.is_root else not traced


@everywhere
def test_only_root_traces_calls_and_anyone_reads_them(results):
    assert "root" in results.messages("graph", status=1) if not results.is_root else "trace.dat" in results.messages("graph")
    result = results.json("graph-report")
    calls = {function["name"]: function["calls"] for function in result["functions"]}
    # The loader reads a few times too.
    assert 200 <= calls["vfs_read"] < 220 and result["health"]["lost"] == 0
    assert any(source["kind"] == "hardirq" and "timer" in source["name"] for source in result["sources"])


@on_x86
def test_c2c_records_and_reads_timer_samples(results):
    """QEMU has no caches, and runs one CPU at a time, so there is no contention to find."""
    results.messages("c2c")
    result = results.json("c2c-report")
    assert result["source"] == "timer" and result["totals"]["records"] > 20


@on_arm64
@pytest.mark.parametrize("name, members", [("c2c-report", {"stats.rx": 0, "stats.tx": 16}), ("c2c-heap", {"stats.rx": 0, "stats.tx": 16}),
                                           ("c2c-watched", {"node.next": 8, "node.visits": 16})])
def test_c2c_finds_the_addresses_and_members_on_arm64(results, name, members):
    """The threads share a CPU. On two, QEMU would run them in turns, and the watchpoints would often and rightly refute contention."""
    result = results.json(name)
    [line] = result["would_contend"]
    assert (result["source"], result["line_size"], line["sharing"]) == ("timer", 64, "false")
    assert {member["name"]: member["offset"] for member in line["touched"]} == members
    # A hit counts only if the decoded instruction accesses the watched bytes. The guest affords one round, on whichever line leads.
    assert result["watch_hits"] > 0


@on_arm64
def test_annotate_disassembles_on_arm64(results):
    results.messages("annotate")
    assert re.search(r"ldadd x\d+, x\d+, \[x\d+\]", (results / "annotate.out").read_text())


@on_arm64
@pytest.mark.parametrize("number", range(len(STACK_CASES)), ids=[" ".join((mode, *flags)) for mode, flags, _ in STACK_CASES])
def test_stacks_reach_main(results, number):
    stacks, inside = results.stacks(f"stacks{number}"), STACK_CASES[number][2]
    # A static program does the loader's work below _start, and cycles are sampled most often at first.
    assert share_reaching(stacks, "_start", inside) >= 0.99 and share_of(stacks, f"_*{inside}", ";main;") >= 0.99


@on_arm64
def test_the_stacks_of_threads_and_of_cpython_reach_their_roots(results):
    assert share_of(results.stacks("thread"), "leaf", ";start_thread;thread_main;large_local;leaf") > 0.85
    assert share_reaching(results.stacks("python"), "Py_BytesMain", "_PyEval_EvalFrameDefault") >= 0.99


@on_arm64
def test_a_stack_deeper_than_the_dump_is_marked(results):
    assert share_of(results.stacks("too-deep"), "leaf", r";\[cut\];recurse") == 1


@on_arm64
def test_the_deeper_read_completes_such_stacks(results):
    stacks = results.stacks("deeper")
    assert share_of(stacks, "leaf", r";(main(;recurse){201}|\[cut\](;recurse)+);leaf") == 1
    assert share_of(stacks, "leaf", ";main;") > 0


@on_arm64
def test_a_signal_handler_lies_above_the_function_that_it_interrupted(results):
    for stacks in (results.stacks("interrupted"), parse_folded((results / "kept-stacks.out").read_text())):
        assert share_of(stacks, "handler", ";main;caller;waiting;__kernel_rt_sigreturn;handler") >= 0.99


@on_arm64
def test_frame_pointers_skip_no_caller(results):
    assert share_of(parse_folded((results / "chain-stacks.out").read_text()), "three_quarters", ";main;three_quarters") >= 0.99


@on_arm64
def test_no_caller_of_the_vdso_is_skipped(results):
    number = [mode for mode, _, _ in STACK_CASES].index("vdso")
    callers = ";main;call_libraries[^;]*;_*clock_gettime[^;]*;__kernel_clock_gettime"
    assert share_of(results.stacks(f"stacks{number}"), "__kernel_clock_gettime", callers) >= 0.99


@everywhere
def test_a_parent_of_short_threads_keeps_its_samples(results):
    """Before Linux 6.12 this rests on events that the recorder opens on each parent, here on a child of the command."""
    results.messages("spawner")
    rows = report("--comms", "phases", path=results / "spawner.data")["events"][0]["rows"]
    assert sum(row["total"] for row in rows if row["symbol"] == "alpha") > 50 / 3
