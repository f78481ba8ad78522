"""jitter: the resolution of its loop, and how often it names the right cause of an injected disturbance."""
import bisect
import json
import os
import pathlib
import re
import shutil
import statistics
import subprocess
import time
from typing import Any, Callable

from harness import PERFGLASS, PROGRAMS, ROOT, RUNS, WORK, Command, heading, made, row, run, words

CPUS = sorted(os.sched_getaffinity(0))
SPIN: Command = [PERFGLASS, "jitter", "-C", CPUS[-1], "--json"]
INJECTIONS = 1500
BOTH_TOOLS = """
taskset -pc 1 $$ >/dev/null
both() {
    rtla osnoise top -q -c 0 -d 4 -p 250000 -r 250000 -T 20 >$1.txt
    perfglass jitter -C 0 -d 4 --threshold 20us --json >$1.json
}
both idle
taskset -c 0 chrt -f 2 ./disturb load 100000 >/dev/null &
both loaded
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


def score(title: str, name: str, process: Spinning, disturbances: list[tuple[int, ...]]) -> None:
    """Prints how many of the disturbances overlap a gap that has `name` among its causes."""
    process.terminate()
    gaps = json.loads(process.communicate()[0])["gaps"]
    starts, ends = [gap["time"] for gap in gaps], [gap["time"] + gap["ns"] for gap in gaps]
    found = [gaps[bisect.bisect(ends, begin):bisect.bisect(starts, end)] for begin, end in disturbances]
    right = sum(any(name in part["name"] for gap in near for part in gap["causes"]) for near in found)
    row(title, f"{right:,} of {len(disturbances):,}", f"{right / max(len(disturbances), 1):.2%}")


def injected(title: str, name: str, cpu: int, arguments: Callable[[int], Command]) -> None:
    process, thread = start_spinning(SPIN)
    lines = run(["taskset", "-c", cpu, compiled(ROOT / "tests" / "programs" / "disturb.c"), *arguments(thread)]).splitlines()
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
    heading("jitter: causes", "Case", "Named", "Share")
    if os.geteuid() != 0 or len(CPUS) < 2:
        return row("needs root and two CPUs", "not run", "")
    [cpu] = measure("-d", "5")["cpus"]
    traced = sum(cause["ns"] for cause in cpu["causes"] if cause["evidence"] == "traced")
    row("Gap time of an idle CPU", f"{traced / cpu['gap_ns']:.0%} by tracepoints alone", f"{cpu['explained_ns'] / cpu['gap_ns']:.2%}")
    ticks_by_timing()
    block = made("block", lambda path: path.write_bytes(bytes(4096)))
    injected("A competing task", "disturb", CPUS[-1], lambda thread: ["task", INJECTIONS])
    injected("A task that never sleeps", "disturb", CPUS[-1], lambda thread: ["hog", INJECTIONS // 2])
    injected("IPIs", "IPI: function call", CPUS[0], lambda thread: ["ipi", INJECTIONS, thread])
    injected("A disk's interrupts, if they reach this CPU", "IRQ ", CPUS[0], lambda thread: ["read", INJECTIONS, block])


def against_rtla() -> None:
    """Emulation makes each tool's own probes expensive, so the figure to compare is what a load of 20% adds."""
    heading("jitter against rtla osnoise, in the QEMU guest", "CPU", "Time lost", "By rtla", "Interrupts a second", "By rtla")
    if not (shutil.which("rtla") and shutil.which("qemu-system-x86_64")):
        return row("needs rtla and QEMU", "not run", "", "", "")
    directory = WORK / "jitter-guest"
    directory.mkdir(exist_ok=True)
    shutil.copy(compiled(ROOT / "tests" / "programs" / "disturb.c"), directory)
    (directory / "job.sh").write_text(BOTH_TOOLS)
    run(["env", f"PERFGLASS={PERFGLASS}", ROOT / "tests" / "vm", directory, directory / "job.sh"])
    ours, theirs = [], []
    for name in ("idle", "loaded"):
        columns = (directory / f"{name}.txt").read_text().strip().splitlines()[-1].split()
        runtime_us, noise_us, rtlas_interrupts = (int(columns[index]) for index in (2, 3, 9))
        [cpu] = json.loads((directory / f"{name}.json").read_text())["cpus"]
        interrupts = sum(cause["events"] for cause in cpu["causes"] if cause["kind"] == "irq")
        ours.append(cpu["gap_ns"] / cpu["watched_ns"])
        theirs.append(noise_us / runtime_us)
        row(name, f"{ours[-1]:.1%}", f"{theirs[-1]:.1%}", f"{interrupts / cpu['watched_ns'] * 1e9:.0f}",
            f"{rtlas_interrupts / runtime_us * 1e6:.0f}")
    row("added by the load", f"{ours[1] - ours[0]:.1%}", f"{theirs[1] - theirs[0]:.1%}", "", "")
