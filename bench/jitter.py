"""jitter: the resolution of its loop, how often it names the right cause of an injected disturbance, and what it costs a command."""
import bisect
import json
import os
import pathlib
import re
import shutil
import statistics
import subprocess
import sys
import time
from typing import Any, Callable

from harness import PERFGLASS, PROGRAMS, ROOT, RUNS, WORK, Command, heading, made, row, run, words

CPUS = sorted(os.sched_getaffinity(0))
SPIN: Command = [PERFGLASS, "jitter", "-C", CPUS[-1], "--json"]
TEST_PROGRAMS = ROOT / "tests" / "programs"
INJECTIONS, FAULTS, SWITCHES = 1500, 100000, 50000
GZIP_WORK = 'start=$(date +%s%N); gzip -c "$0" "$0" "$0" >/dev/null; echo $(($(date +%s%N) - start))'
SCORE_COLUMNS = ["Case", "Named", "Share", "Misses while another task had the CPU"]
PYTHON_WORK = """
import json, time, zlib
start = time.monotonic_ns()
for turn in range(400):
    zlib.compress(json.dumps([{"id": i, "name": str(i * turn)} for i in range(1000)]).encode())
print(time.monotonic_ns() - start)
"""
# Each tool measures CPU 0 for 4 s. For 3 s of those, the shell reads how long CPU 1 was busy, and starts no process.
BUSY_SECONDS = 3
BOTH_TOOLS = f"""
taskset -pc 1 $$ >/dev/null
mkfifo /tmp/started /tmp/never
exec 3<>/tmp/started 4<>/tmp/never
busy() {{ while read name _ _ _ _ _ _ ns _; do [ $name != cpu1 ] || echo $ns; done </proc/schedstat; }}
measure() {{
    "${{@:2}}" >$1.out 2>&3 &
    read -u 3
    read -u 4 -t 0.5
    {{ busy; read -u 4 -t {BUSY_SECONDS}; busy; }} >$1.busy
    wait $!
    sleep 2
}}
osnoise() {{
    rtla osnoise top -q -c 0 -d 4 -p 250000 -r 250000 -T 20 &
    until read tracer 2>/dev/null </sys/kernel/tracing/instances/osnoise_top/current_tracer && [ $tracer = osnoise ]
    do read -u 4 -t 0.1; done
    echo >&2
    wait
}}
jitter="perfglass jitter -C 0 -d 4 --threshold 20us --json"
measure idle-rtla osnoise
measure idle-root $jitter
measure idle-user setpriv --reuid=65534 --regid=65534 --clear-groups $jitter
taskset -c 0 chrt -f 2 ./disturb load 100000 >/dev/null &
measure loaded-rtla osnoise
measure loaded-root $jitter
"""
Spinning = subprocess.Popen[Any]


def compiled(source: pathlib.Path) -> pathlib.Path:
    return made(source.stem, lambda path: run(["cc", "-O2", "-D_GNU_SOURCE", source, "-o", path]))


def measure(*arguments: str) -> Any:
    return json.loads(subprocess.check_output(words([*SPIN, *arguments]), stderr=subprocess.DEVNULL))


def oslat_period() -> float:
    run(["oslat", "-q", "-c", CPUS[-1], "-C", CPUS[0], "-D", 1, f"--json={WORK / 'oslat.json'}"])
    thread = json.loads((WORK / "oslat.json").read_text())["thread"]["0"]
    return float(1e9 * thread["duration"] / sum(thread["histogram"].values()))


def loop() -> None:
    floor = compiled(PROGRAMS / "counter_floor.c")
    rounds = [(measure("-d", "1")["cpus"][0]["loop_ns"], float(run(["taskset", "-c", CPUS[-1], floor])),
               oslat_period() if shutil.which("oslat") and os.geteuid() == 0 else 0) for _ in range(RUNS)]
    ours, least, oslat = (float(statistics.median(column)) for column in zip(*rounds))
    heading("jitter: one turn of the loop", "perfglass", "Back-to-back counter reads", "oslat")
    row(f"{ours:.2f} ns", f"{least:.2f} ns ({ours / least - 1:+.1%})", f"{oslat:.1f} ns ({oslat / ours:.2f}x)" if oslat else "not run")


def start_spinning(command: Command, **options: Any) -> tuple[Spinning, int]:
    process = subprocess.Popen(words([*command, "-d", 0, "--gaps"]), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **options)
    time.sleep(1)
    return process, max(map(int, os.listdir(f"/proc/{process.pid}/task")))


def start_command() -> tuple[Spinning, int]:
    """Measures a command that computes on the last CPU, and returns its pid."""
    victim = compiled(TEST_PROGRAMS / "victim.c")
    command: Command = [PERFGLASS, "jitter", "--json", "--gaps", "--", "taskset", "-c", CPUS[-1], victim, "spin", 600000]
    process = subprocess.Popen(words(command), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    time.sleep(0.5)
    children = pathlib.Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return process, next(int(child) for child in children if pathlib.Path(f"/proc/{child}/comm").read_text() == "victim\n")


def score(title: str, name: str, process: Spinning, disturbances: list[tuple[int, ...]]) -> None:
    """Prints how many of the disturbances overlap a gap that has `name` among its causes.

    On a busy machine, some come while another task has the CPU already. An interrupt then takes no time from the thread.
    """
    process.terminate()
    gaps = json.loads(process.communicate()[0])["gaps"]
    starts, ends = [gap["time"] for gap in gaps], [gap["time"] + gap["ns"] for gap in gaps]
    found = [gaps[bisect.bisect(ends, begin):bisect.bisect(starts, end)] for begin, end in disturbances]
    missed = [near for near in found if not any(name in part["name"] for gap in near for part in gap["causes"])]
    preempted = sum(any(part["kind"] == "task" for gap in near for part in gap["causes"]) for near in missed)
    right = len(found) - len(missed)
    row(title, f"{right:,} of {len(found):,}", f"{right / max(len(found), 1):.2%}", f"{preempted} of {len(missed)}")


def inject(start: Callable[[], tuple[Spinning, int]]) -> None:
    """Disturbs the thread that `start` returns in each of four ways."""
    block = made("block", lambda path: path.write_bytes(bytes(4096)))
    for title, name, cpu, how, count in [("A competing task", "disturb", CPUS[-1], "task", INJECTIONS),
                                         ("A task that never sleeps", "disturb", CPUS[-1], "hog", INJECTIONS // 2),
                                         ("IPIs", "IPI: function call", CPUS[0], "ipi", INJECTIONS),
                                         ("A disk's interrupts, if they reach this CPU", "IRQ ", CPUS[0], "read", INJECTIONS)]:
        process, thread = start()
        target: Command = [thread] if how == "ipi" else [block] if how == "read" else []
        lines = run(["taskset", "-c", cpu, compiled(TEST_PROGRAMS / "disturb.c"), how, count, *target]).splitlines()
        score(title, name, process, [tuple(map(int, line.split())) for line in lines])


def ticks_by_timing() -> None:
    """An ordinary user measures, while root records when the kernel's tick really ran on that thread."""
    with open(PERFGLASS, "rb") as program:
        process, thread = start_spinning([f"/dev/fd/{program.fileno()}", *SPIN[1:]], pass_fds=[program.fileno()], user=65534)
    run([PERFGLASS, "record", "-o", "ticks.data", "-e", "timer:hrtimer_expire_entry", "-t", thread, "--", "sleep", 5])
    timers = re.findall(r"(\d+)\.(\d{9}):.*function=(\S+)", run([PERFGLASS, "script", "--ns", "-G", "-i", "ticks.data"]))
    tick = statistics.mode(function for _, _, function in timers)
    score("Timer ticks, unprivileged", "timer tick", process,
          [(int(seconds + fraction),) * 2 for seconds, fraction, function in timers if function == tick])


def causes() -> None:
    heading("jitter: causes", *SCORE_COLUMNS)
    if os.geteuid() != 0 or len(CPUS) < 2:
        return row("needs root and two CPUs", "not run", "", "")
    [cpu] = measure("-d", "5")["cpus"]
    traced = sum(cause["ns"] for cause in cpu["causes"] if cause["evidence"] == "traced")
    row("Gap time of an idle CPU", f"{traced / cpu['gap_ns']:.0%} by tracepoints alone",
        f"{cpu['explained_ns'] / cpu['gap_ns']:.2%}", "")
    ticks_by_timing()
    inject(lambda: start_spinning(SPIN))


def timed_pairs(command: Command) -> tuple[float, float]:
    """The median nanoseconds that a command prints, alone and under jitter. The two take turns."""
    pinned: Command = ["taskset", "-c", CPUS[-1], *command]
    both: list[Command] = [pinned, [PERFGLASS, "jitter", "--", *pinned]]
    pairs = [[float(run(each).split()[0]) for each in both] for _ in range(RUNS)]
    alone, measured = (statistics.median(column) for column in zip(*pairs))
    return alone, measured


def threads() -> None:
    heading("jitter -- COMMAND: causes", *SCORE_COLUMNS)
    if os.geteuid() != 0 or len(CPUS) < 2:
        return row("needs root and two CPUs", "not run", "", "")
    inject(start_command)


def threads_cost() -> None:
    heading("jitter -- COMMAND: cost", "Program", "Alone", "Slower by", "For each event")
    victim = compiled(TEST_PROGRAMS / "victim.c")
    cases: list[tuple[str, Command, int]] = [
        ("Arithmetic", [victim, "work", 500], 0), ("gzip", ["bash", "-c", GZIP_WORK, sys.executable], 0),
        ("Python, with 50,000 page faults a second", [sys.executable, "-c", PYTHON_WORK], 0),
        ("Nothing but page faults", [victim, "touch", FAULTS], FAULTS),
        ("Nothing but context switches", [victim, "pingpong", SWITCHES], SWITCHES)]
    for title, command, events in cases:
        alone, measured = timed_pairs(command)
        row(title, f"{alone / 1e6:.0f} ms", f"{measured / alone - 1:.1%}", f"{(measured - alone) / events:,.0f} ns" if events else "")


def lost_and_interrupts(output: str) -> tuple[float, float]:
    """The share of lost time and the interrupts a second, from the output of either tool."""
    if not output.startswith("{"):
        columns = output.strip().splitlines()[-1].split()
        runtime_us, noise_us, interrupts = (int(columns[index]) for index in (2, 3, 9))
        return noise_us / runtime_us, interrupts / runtime_us * 1e6
    [cpu] = json.loads(output)["cpus"]
    return cpu["gap_ns"] / cpu["watched_ns"], sum(count["events"] for count in cpu["counts"]) / cpu["watched_ns"] * 1e9


def against_rtla() -> None:
    """The guest's clock counts instructions, so this machine's load has no effect. The emulator runs one CPU at a time."""
    heading("jitter against rtla osnoise, in the QEMU guest",
            "Case", "Lost on CPU 0", "CPU 1 was busy", "Difference", "Interrupts a second")
    if not (shutil.which("rtla") and shutil.which("qemu-system-x86_64")):
        return row("needs rtla and QEMU", "not run", "", "", "")
    directory = WORK / "jitter-guest"
    directory.mkdir(exist_ok=True)
    shutil.copy(compiled(TEST_PROGRAMS / "disturb.c"), directory)
    (directory / "job.sh").write_text(BOTH_TOOLS)
    run(["env", f"PERFGLASS={PERFGLASS}", "PERFGLASS_VM_ICOUNT=4", ROOT / "tests" / "vm", directory, directory / "job.sh"])
    for name, title in [("idle-rtla", "Idle: rtla"), ("idle-user", "Idle: jitter without tracepoints"),
                        ("idle-root", "Idle: jitter as root"), ("loaded-rtla", "With a load: rtla"),
                        ("loaded-root", "With a load: jitter as root")]:
        lost, interrupts = lost_and_interrupts((directory / f"{name}.out").read_text())
        before, after = map(int, (directory / f"{name}.busy").read_text().split())
        busy = (after - before) / BUSY_SECONDS / 1e9
        row(title, f"{lost:.1%}", f"{busy:.1%}", f"{lost - busy:.1%}", f"{interrupts:.0f}")
