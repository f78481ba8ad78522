"""The commands that measure live: what they cost, and what they lose."""
import json
import os
import pathlib
import re
import resource
import statistics
import subprocess
import time

from harness import PERFGLASS, PERFS, ROOT, WORK, Command, against_perf, heading, made, row, run, words

PERF_RECORD: Command = ["record", "-N", "--no-bpf-event", "-e", "cpu-clock"]


def built(source: pathlib.Path) -> pathlib.Path:
    return made(source.stem, lambda path: run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", source, "-o", path]))


def lost_in(path: str) -> str:
    health = json.loads(run([PERFGLASS, "report", "--stats", "--json", "-i", path]))["health"]
    return f"{health['lost']:,} of {health['samples'] + health['lost']:,}"


def slow_down(program: pathlib.Path) -> float:
    """Compares the elapsed times that the program itself reports, so that the recorder's start and finish do not count."""
    timed: Command = ["bash", "-c", f"s=$EPOCHREALTIME; {program}; echo took $s $EPOCHREALTIME"]
    ratios = []
    for _ in range(15):
        outputs = [run(command) for command in (timed, [PERFGLASS, "record", "-q", "-o", "ours.data", *timed])]
        alone, recorded = (float(text.split()[-1]) - float(text.split()[-2]) for text in outputs)
        ratios.append(recorded / alone)
    return statistics.median(ratios) - 1


def record() -> None:
    heading("Recording", "Measure", "perfglass", "perf")
    ours, perf = against_perf(["record", "-o", "ours.data", "true"], [*PERF_RECORD, "-o", "theirs.data", "true"], 11)
    row("`record -- true`", ours, ours.versus(perf))
    ours, perf = against_perf(["stat", "true"], ["stat", "true"], 21)
    row("`stat -- true`", ours, ours.versus(perf))
    program = built(ROOT / "examples" / "word_count.c")
    row("Slow-down of a CPU-bound program", f"{slow_down(program):.1%}, lost {lost_in('ours.data')}", "")
    run([PERFS[0], *PERF_RECORD, "-F", 999, "--call-graph", "dwarf", "-o", "theirs.data", program])
    sizes = [(WORK / name).stat().st_size for name in ("ours.data", "theirs.data")]
    row("File at 999 Hz", f"{sizes[0] >> 10} KB", f"{sizes[1] >> 10:,} KB ({sizes[1] / sizes[0]:.0f}x)")
    for rate in (10000, 20000):
        options: Command = ["-F", rate, "--call-graph", "dwarf,65528", "-m", "16M"]
        run([PERFGLASS, "record", *options, "-o", "ours.data", program])
        run([PERFS[0], *PERF_RECORD, *options, "-o", "theirs.data", program])
        row(f"Lost at {rate:,} Hz, 64 KB stacks, 16 MB rings", lost_in("ours.data"), lost_in("theirs.data"))
    for path in WORK.glob("theirs.data*"):
        path.unlink()


def cpu_of(command: Command, seconds: float) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with subprocess.Popen(words(command), cwd=WORK, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        time.sleep(seconds)
        process.terminate()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def first_rows(command: Command) -> float:
    """Seconds until a terminal shows a row of samples."""
    terminal, other_end = os.openpty()
    start, shown = time.perf_counter(), b""
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(words(command), stdin=other_end, stdout=other_end, stderr=other_end, env=environment) as process:
        while not re.search(rb"\[\.\]", shown):
            shown += os.read(terminal, 65536)
        seconds = time.perf_counter() - start
        process.terminate()
    os.close(terminal)
    os.close(other_end)
    return seconds


def top() -> None:
    heading("top", "Measure", "perfglass", "perf")
    with subprocess.Popen(words([built(ROOT / "tests" / "programs" / "spin.c"), 100])) as target:
        for rate in (999, 4000):
            options: Command = ["top", "--stdio", "-d", 1, "-F", rate, "-e", "cpu-clock", "-p", target.pid]
            ours, *peers = (cpu_of([tool, *options], 4) for tool in (PERFGLASS, *PERFS))
            row(f"CPU time in 4 s at {rate:,} Hz", f"{ours * 1000:.0f} ms, with stacks",
                f"{min(peers) * 1000:.0f} ms ({min(peers) / ours:.1f}x), without")
        seconds = statistics.median(first_rows([PERFGLASS, "top", "-p", target.pid]) for _ in range(5))
        row("First rows on a terminal", f"{seconds * 1000:.0f} ms", "")
        target.kill()
