"""What `record --wall` stores. The programs go on waiting until the file shows their waits, so no result depends on the load.

perf names the stacks, and stored_waits.py reads the rest. How accurate short waits are is measured by bench/waits.py.
"""
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

import stored_waits
from stored_waits import BLOCKED, NO_KERNEL_STACKS, NO_WAKE_UPS, RUNNING, UNREADABLE, YAMA
from support import (NOBODY, PERFGLASS, await_stop, in_guest, needs_kernel_symbols, needs_perf_events, ordinary_user, perfglass, program,
                     run, tool, unprivileged, wait_until)

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
WALL = ["record", "--wall", "-e", "cpu-clock"]
POINTERS = "-fno-omit-frame-pointer"


@pytest.fixture(autouse=True)
def records():
    needs_perf_events()


def built(language, *flags):
    return program(f"wait_kinds.{language}", *flags)


def expected_waits(lines):
    """Reads what wait_kinds prints before it is ready."""
    return {function: (kind, thing) for _, function, kind, thing in (line[:-1].split("\t") for line in iter(lines.readline, "ready\n"))}


def last_waits(stored, expected):
    waits = {function: stored.last_wait(function) for function in expected}
    return {function: wait for function, wait in waits.items() if wait}


def wait_for_all(expected, path="perf.data"):
    def has_all():
        waits = last_waits(stored_waits.read(path), expected)
        return {function: wait.kind for function, wait in waits.items()} == {function: kind for function, (kind, _) in expected.items()}
    wait_until(has_all)


def wait_for_one(name, kind):
    return wait_until(lambda: (wait := stored_waits.read().last_wait(name)) and wait.kind == kind and wait)


def finish(process, status=0):
    output, errors = process.communicate(timeout=120)
    assert process.returncode == status, errors
    return output, errors


def stacks_by_perf(path="perf.data"):
    """Each wait's functions, innermost first, by its time."""
    text = run(tool("perf"), "script", "-f", "--ns", "--max-stack", 1000, "--no-inline", "-i", path, "-F", "time,event,ip,sym,dso").stdout
    samples = re.findall(r"(\d+)\.(\d+): +wait: *\n((?:\t.*\n)*)", text)
    return {int(seconds + nanoseconds): [name if file != "[cut]" else file for name, file in re.findall(r"\w+ (.*) \((.*)\)\n", frames)]
            for seconds, nanoseconds, frames in samples}


def assert_stack_is_right(function, stack):
    own = [frame for frame in stack if re.fullmatch(r"wait_[a-z_]+|measure|leave_stale_frames.*|\[cut\]", frame)]
    assert own[own.index(function):] == [function, "measure"], stack
    # Without the C library's debug symbols, only the depth shows that the stack reaches the start of the thread.
    assert "[cut]" not in stack and len(stack) >= stack.index("measure") + 3, stack


def assert_all_are_right(stored, expected, path="perf.data"):
    waits, stacks = last_waits(stored, expected), stacks_by_perf(path)
    assert {function: (wait.kind, wait.object) for function, wait in waits.items()} == expected
    for function, wait in waits.items():
        assert_stack_is_right(function, stacks[wait.time])
    return waits, stacks


def until(stored, time_limit):
    """Leaves out the waits that a program makes while it ends."""
    stored.waits = [wait for wait in stored.waits if wait.time < time_limit]
    return stored


FULL = pytest.mark.full


@pytest.mark.threaded
@pytest.mark.parametrize("language, flags", [
    ("c", ()), ("c", ("-O0",)), ("c", (POINTERS,)), ("cc", ()), ("rs", ("-O",)),
    pytest.param("cc", ("-O0",), marks=FULL), pytest.param("cc", (POINTERS,), marks=FULL),
    pytest.param("rs", (), marks=FULL), pytest.param("rs", ("-O", "-Cforce-frame-pointers"), marks=FULL)])
def test_each_kind_of_wait_has_its_stack_object_and_length(language, flags, start):
    recorder = start(*unprivileged(), *WALL, built(language, *flags), **PIPES)
    expected = expected_waits(recorder.stdout)
    wait_for_all(expected)
    released = time.monotonic_ns()
    # The program's status would be 1 after an EINTR.
    output, errors = finish(recorder)
    assert re.search(r"Wrote \d+ samples? and \d+ waits", errors)
    stored = until(stored_waits.read(), released)
    waits, stacks = assert_all_are_right(stored, expected)
    for function, waited in re.findall(r"waited\t(\w+)\t(\d+)", output):
        before, after = stored.around(waits[function])
        assert before.state == BLOCKED and (after.state, after.time > released) == (RUNNING, True)
        # A wait that lasts until the exit ends a little after the program has printed its length.
        assert released - before.time <= int(waited) * 1.01
    if language == "c":
        assert stacks[waits["wait_deep"].time].count("descend") == 201
        assert "handle_signal" in stacks[waits["wait_in_handler"].time]
        assert waits["wait_mutex"].other_tid == stored.tid_of("wait_kinds")
        assert stored.limits() == NO_KERNEL_STACKS | NO_WAKE_UPS
    for wait in stored.waits:
        assert stored.around(wait)[0].state == BLOCKED


def skip_under_yama():
    scope = pathlib.Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()):
        pytest.skip("Yama forbids reading a process that perfglass did not start")


@pytest.mark.threaded
def test_waits_that_began_before_attaching_count_until_the_end(start):
    skip_under_yama()
    target = start(*ordinary_user(), built("c"), **PIPES)
    expected = expected_waits(target.stdout)
    threads = list(pathlib.Path(f"/proc/{target.pid}/task").iterdir())
    wait_until(lambda: all(") R " not in (thread / "stat").read_text() for thread in threads))
    recorder = start(*unprivileged(), *WALL, "-p", target.pid, **PIPES)
    wait_for_all(expected)
    assert all("TracerPid:\t0\n" in (thread / "status").read_text() for thread in threads)
    recorder.send_signal(signal.SIGINT)
    finish(recorder)
    stored = stored_waits.read()
    assert_all_are_right(stored, expected)
    [begin], [end] = stored.facts_of("begin"), stored.facts_of("end")
    assert {(fact.tid, fact.time, fact.values[0]) for fact in stored.facts_of("state")} == {
        (int(thread.name), begin.time, BLOCKED) for thread in threads}
    assert not stored.switches and len(stored.waits) == len(threads)
    assert all(begin.time < wait.time < end.time for wait in stored.waits)
    for wait in stored.waits:
        assert wait.run_delay == int(pathlib.Path(f"/proc/{target.pid}/task/{wait.tid}/schedstat").read_text().split()[1])
    finish(target)


def test_root_gets_kernel_stacks_and_wakers(start):
    needs_kernel_symbols()
    if not os.path.exists("/proc/self/stack") or os.stat("/proc/self/ns/pid").st_ino != 0xeffffffc:
        pytest.skip("this machine hides kernel stacks, or this is not its first pid namespace")
    if run(tool("perf"), "stat", "-e", "sched:sched_waking", "true", status=None).returncode:
        pytest.skip("this machine has no tracepoints")
    recorder = start(PERFGLASS, *WALL, built("c"), **PIPES)
    expected = expected_waits(recorder.stdout)
    wait_for_all(expected)
    stored = stored_waits.read()
    by_kernel = {function: re.findall(r"\+0x(\w+)/", pathlib.Path(f"/proc/{stored.tid_of(function)}/stack").read_text())
                 for function in expected}
    released = time.monotonic_ns()
    finish(recorder)
    stored = until(stored_waits.read(), released)
    assert_wakers_are_known(stored, expected)
    waits, stacks = assert_all_are_right(stored, expected)
    for function, wait in waits.items():
        assert len([address for address in wait.chain if 1 << 63 < address < (1 << 64) - 4096]) == len(by_kernel[function])
    for function, in_kernel in {"wait_pipe": "pipe", "wait_mutex": "futex", "wait_timer": "nanosleep"}.items():
        assert in_kernel in stacks[waits[function].time][0]


def assert_wakers_are_known(stored, expected):
    waits = last_waits(stored, expected)
    assert stored.limits() == 0
    main = stored.tid_of("wait_kinds")
    for function in ("wait_mutex", "wait_semaphore", "wait_fifo"):
        wait = waits[function]
        wake_ups = [fact for fact in stored.facts_of("wake-up", wait.tid) if wait.time < fact.time < stored.around(wait)[1].time]
        assert [fact.values[:2] for fact in wake_ups] == [[main, main]]


def python(code):
    return [os.path.realpath(sys.executable), "-c", f"import ctypes, os, sys, threading; {code}"]


def test_a_process_that_may_not_be_read_keeps_its_lengths_and_is_reported(start):
    hidden = python("prctl = ctypes.CDLL(None).prctl; prctl(4, 0); prctl(15, b'hidden'); print(flush=True); sys.stdin.read()")
    recorder = start(*unprivileged(), *WALL, *hidden, **PIPES)
    recorder.stdout.readline()
    wait = wait_until(lambda: (wait := stored_waits.read().last_wait("hidden")) and not wait.chain and wait)
    _, errors = finish(recorder)
    stored = stored_waits.read()
    assert (wait.kind, wait.object) == ("other", "") and stored.around(wait)[0].state == BLOCKED
    assert stored.limits() & (UNREADABLE | YAMA) == UNREADABLE
    assert "Some waits have no stacks, because their process may not be read" in errors and "Health: good" not in errors


def test_a_stopped_process_is_not_blamed_on_its_system_call(start):
    recorder = start(*unprivileged(), *WALL, "cat", **PIPES)
    tid = wait_for_one("cat", "pipe").tid
    os.kill(tid, signal.SIGSTOP)
    wait_for_one("cat", "stopped")
    os.kill(tid, signal.SIGCONT)
    wait_for_one("cat", "pipe")
    finish(recorder)


def test_a_parent_in_vfork_has_its_whole_stack(start):
    os.mkfifo("fifo")
    os.chmod("fifo", 0o666)
    spawner = python("ctypes.CDLL(None).prctl(15, b'parent'); "
                     "os.posix_spawn('/bin/true', ['true'], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, 'fifo', os.O_RDONLY, 0)])")
    recorder = start(*unprivileged(), *WALL, *spawner, **PIPES)
    wait = wait_for_one("parent", "child")
    open("fifo", "w").close()
    finish(recorder)
    stack = stacks_by_perf()[wait.time]
    assert any("posix_spawn" in frame for frame in stack) and stack[-1] in ("_start", "[cut]"), stack


def test_a_thread_that_executes_a_program_is_read_in_that_program(start):
    code = "threading.Timer(0.05, os.execv, ['/bin/cat', ['cat']]).start(); threading.Event().wait()"
    recorder = start(*unprivileged(), *WALL, *python(code), **PIPES)
    wait = wait_for_one("cat", "pipe")
    finish(recorder)
    stack = stacks_by_perf()[wait.time]
    # Since glibc 2.41, read makes its system call through helpers such as __syscall_cancel.
    innermost = next(frame for frame in stack if "syscall_cancel" not in frame)
    assert "read" in innermost and any("__libc_start_main" in frame for frame in stack), stack


def test_each_file_of_switch_output_has_the_waits_that_cross_it(start):
    recorder = start(*unprivileged(), *WALL, "--switch-output", built("cc"), **PIPES)
    expected = expected_waits(recorder.stdout)
    for count in (1, 2):
        paths = wait_until(lambda: len(found := sorted(pathlib.Path().glob("perf.data.2*"))) == count and found)
        wait_for_all(expected, paths[-1])
        recorder.send_signal(signal.SIGUSR2)
    wait_until(lambda: len(list(pathlib.Path().glob("perf.data.2*"))) == 3)
    finish(recorder)
    first, second = map(stored_waits.read, paths)
    assert second.facts_of("begin")[0].time == first.facts_of("end")[0].time + 1
    assert all(second.facts_of("state", second.tid_of(function))[0].values[0] == BLOCKED for function in expected)
    assert_all_are_right(second, expected, paths[1])


def test_nothing_is_stored_during_a_pause(start):
    for name in ("ctl", "ack"):
        os.mkfifo(name)
    recorder = start(PERFGLASS, *WALL, "-D", -1, "--control", "fifo:ctl,ack", "cat", **PIPES)

    def echo():
        print("line", file=recorder.stdin, flush=True)
        recorder.stdout.readline()

    echo()
    with open("ctl", "w", buffering=1) as control, open("ack") as acknowledgements:
        for count in (1, 2):
            print("enable", file=control)
            acknowledgements.read(5)
            wait_until(lambda: len((stored := stored_waits.read()).facts_of("begin")) == count and (wait := stored.last_wait("cat")) and
                       wait.time > stored.facts_of("begin")[-1].time)
            echo()
            print("disable", file=control)
            acknowledgements.read(5)
            echo()
    finish(recorder)
    stored = stored_waits.read()
    spans = [(begin.time, end.time) for begin, end in zip(stored.facts_of("begin"), stored.facts_of("end"), strict=True)]
    assert len(spans) == len(stored.facts_of("state")) == 2
    for each in [*stored.waits, *stored.switches[stored.tid_of("cat")]]:
        assert any(begin < each.time <= end for begin, end in spans)


def test_lost_switches_are_marked_and_the_states_are_read_again(start, one_cpu):
    script = "echo; read line; yes | head -c 20M >/dev/null; echo; exec cat"
    recorder = start(*unprivileged(), *WALL, "-m", 1, "--call-graph", "none", "sh", "-c", script, **PIPES)
    recorder.stdout.readline()
    shell = wait_for_one("sh", "pipe").tid
    recorder.send_signal(signal.SIGSTOP)
    await_stop(recorder.pid)
    stopped = time.monotonic_ns()
    print(file=recorder.stdin, flush=True)
    recorder.stdout.readline()
    wait_until(lambda: "(cat) S " in pathlib.Path(f"/proc/{shell}/stat").read_text())
    resumed = time.monotonic_ns()
    recorder.send_signal(signal.SIGCONT)
    wait = wait_until(lambda: next((wait for wait in stored_waits.read().waits if wait.tid == shell and wait.time > resumed), None))
    _, errors = finish(recorder)
    stored = stored_waits.read()
    [loss] = stored.facts_of("loss")
    assert stopped < loss.values[0] < resumed < loss.time
    assert [fact.values[0] for fact in stored.facts_of("state", shell) if fact.time >= loss.time] == [BLOCKED]
    assert wait.kind == "pipe" and len(wait.chain) > 3
    assert "switch records were lost" in errors


@pytest.mark.parametrize("options", [("--off-cpu", "-o", "-"), ("--wall", "--keep-stacks"), ("--wall", "--call-graph", "fp"),
                                     ("--wall", "--switch-events", "-e", "cpu-clock,page-faults", "-k", "boottime")])
def test_perf_reads_the_waits_with_other_options(options, start):
    os.mkfifo("fifo")
    path = pathlib.Path("piped" if "-" in options else "perf.data")
    with open("fifo", "r+b", buffering=0) as fifo, open("piped", "w") as piped:
        recorder = start(PERFGLASS, "record", *options, "head", "-c1", stdin=fifo, stdout=piped)
        wait_until(lambda: path.exists() and os.path.abspath("fifo").encode() in path.read_bytes())
        fifo.write(b"x")
        finish(recorder)
    assert any("__libc_start_main" in frame for stack in stacks_by_perf(path).values() for frame in stack)
    switches = re.findall(r"SWITCH (IN|OUT)", run("perf", "script", "--show-switch-events", "-i", path, "-F", "tid,time").stdout)
    assert switches and switches == ["OUT", "IN"] * (len(switches) // 2)


@pytest.mark.parametrize("options", [("--overwrite",), ("-e", "cpu-clock/overwrite/")])
def test_the_flight_recorder_is_refused(options):
    assert "overwriting rings" in perfglass("record", "--wall", *options, "touch", "ran", status=2).stderr
    assert not os.listdir()


@pytest.mark.threaded
def test_top_shows_a_wait_while_it_lasts(start):
    top = start(*unprivileged(), "top", "--wall", "--stdio", "-z", "-d", 0.05, "-E", 100, "--iterations", 1200, built("cc"), **PIPES)
    lines = iter(top.stdout.readline, "")
    # With -z, each update shows only its own interval.
    for _ in range(3):
        assert any(re.search(r"% +wait_mutex +lock config_lock +\[\.\] wait_mutex", line) for line in lines)
    finish(top)


def test_top_accounts_for_all_of_a_threads_time():
    result = json.loads(run(*unprivileged(), "top", "--wall", "--json", "--sort", "state", "sleep", 0.2).stdout)
    [wall] = result["events"]
    by_state = {row["state"]: row["self_period"] for row in wall["rows"]}
    assert wall["name"] == "wall" and by_state["blocked"] + by_state.get("runnable", 0) > 0.19e9 and by_state["running"] > 0
    assert 0.2e9 < wall["period"] < result["health"]["elapsed_ns"]


def test_top_on_a_terminal(terminal):
    terminal.start(f"{PERFGLASS} top --wall -d 0.1 -- sleep 100")
    terminal.shows(r"% +sleep +timer ")
    terminal.shows("status", "q")


@pytest.mark.parametrize("options, message", [(("--sort", "wait"), "need --wall"), (("--no-idle",), "need --wall"),
                                              (("--wall", "-e", "cpu-clock,page-faults"), "cannot also sample page-faults")])
def test_top_refuses_what_it_cannot_show(options, message):
    assert message in perfglass("top", "--stdio", *options, "touch", "ran", status=2).stderr
    assert not os.listdir()


def test_flame_draws_the_waiting():
    run(*unprivileged(), "flame", "--wall", "-o", "flame.svg", "sleep", 0.2)
    assert re.search(r"<title>\[blocked", pathlib.Path("flame.svg").read_text())


GUEST_SCRIPT = f"""
mkdir /run
busybox ip link set lo up
install -d -m 777 /tmp/work
cp wait_kinds /tmp/work/
results=$PWD
cd /tmp/work
echo 2 >/proc/sys/kernel/perf_event_paranoid
as_user() {{ {" ".join(NOBODY)} "$@"; }}
# This ends a second after the last thread's wait has reached the file.
echo 'until perfglass script -i $1.data -F comm,event 2>/dev/null | grep -q "wait_in_handler .*wait:"; do sleep 1; done; sleep 1' >caught
hold() {{ timeout 100 sh caught $1; }}
wall() {{ name=$1; shift; $user perfglass record --wall -e cpu-clock -F 49 -o $name.data "$@" 2>$name.err; }}

echo 1 >/proc/sys/kernel/yama/ptrace_scope
user=
hold root | wall root ./wait_kinds >root.out
user=as_user
# The loop ends only if the daemon is reaped.
hold daemon | wall daemon sh -c 'exec 3<&0; (./wait_kinds <&3 & echo $! >pid); while kill -0 $(cat pid); do sleep 0.5; done' >daemon.out
until [ -e attached.done ]; do sleep 0.2; done | {" ".join(NOBODY)} ./wait_kinds >attached.out &
timeout 100 sh -c 'until grep -qs ready attached.out; do sleep 0.2; done'
wall attached -p $! timeout 100 sh caught attached
touch attached.done
wait
echo 2 >/proc/sys/kernel/yama/ptrace_scope
hold forbidden | wall forbidden ./wait_kinds >forbidden.out

for options in "record -a true" "record -C 0 true" "top --stdio"; do
    perfglass ${{options%% *}} --wall ${{options#* }}
    echo "status $?"
done >refused.out 2>&1
chmod a+r *.data
cp *.data *.out *.err $results/
"""
KINDS_BY_KERNEL_FUNCTION = {"wait_timer": "timer", "wait_pipe": "pipe", "wait_unix": "socket", "wait_epoll": "poll", "wait_child": "child",
                            "wait_flock": "file lock", "wait_mutex": "futex", "wait_forever": "signal"}


@pytest.mark.guest
@pytest.mark.plain
@pytest.mark.full
@pytest.mark.parametrize("kernel", ["5.10", "6.1", "6.12"])
def test_yama_and_root_on_debians_kernels(kernel, scratch):
    shutil.copy(built("c"), "wait_kinds")
    in_guest(pathlib.Path(scratch), GUEST_SCRIPT, "--kernel", kernel, "--flavour", "amd64")

    def result(name):
        with open(f"{name}.out") as output:
            expected = expected_waits(output)
        stored = stored_waits.read(f"{name}.data")
        woken = stored.switches[stored.tid_of("wait_mutex")]
        main = [switch.time for switch in stored.switches[stored.tid_of("wait_kinds")]]
        # The main thread's longest wait is the one for its standard input.
        released = max(zip(main, main[1:]), key=lambda pair: pair[1] - pair[0])[1] if woken else 1 << 63
        return until(stored, released), expected, pathlib.Path(f"{name}.err").read_text()

    stored, expected, _ = result("root")
    assert_wakers_are_known(stored, expected)
    assert all(1 << 63 < wait.chain[1] for wait in last_waits(stored, expected).values())
    for name in ("root", "daemon"):
        stored, expected, errors = result(name)
        # The guest has no unix_diag module, which gives the peer.
        del expected["wait_unix"]
        assert {function: (wait.kind, wait.object) for function, wait in last_waits(stored, expected).items()} == expected
        assert all(len(wait.chain) > 4 for wait in last_waits(stored, expected).values())
        assert not stored.limits() & (YAMA | UNREADABLE) and "no stacks" not in errors
    for name in ("attached", "forbidden"):
        stored, expected, errors = result(name)
        waits = last_waits(stored, expected)
        assert set(waits) == set(expected) and not any(wait.chain for wait in waits.values())
        # Debian's 5.10 gives 0 for every thread's wchan.
        kinds = dict.fromkeys(KINDS_BY_KERNEL_FUNCTION, "other") if kernel == "5.10" else KINDS_BY_KERNEL_FUNCTION
        assert {function: waits[function].kind for function in kinds} == kinds
        assert stored.limits() & (YAMA | UNREADABLE) == YAMA and "kernel.yama.ptrace_scope" in errors
    assert len(re.findall("--wall follows threads.*\n(?:.*\n)?status 2", pathlib.Path("refused.out").read_text())) == 3
