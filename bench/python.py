"""Measures Python frames, as an ordinary user: how many are captured, whether they are right, and what they cost."""
import contextlib
import json
import os
import pathlib
import re
import shutil
import statistics
import subprocess
from typing import Iterator

from harness import RUNS, Command, conda_prefix, heading, own_slow_down, row
from runtimes import count, worst_error
from whole_stacks import ORDINARY_USER, Stacks, output, percent, quietly, shared_directory, stacks_of

DEBIAN = "/usr/bin/python3"
DEFAULT_RATE = 99
RECORD: Command = [*ORDINARY_USER, "./perfglass", "record", "-q", "-o", "own.data"]
# The only caller of each function of python_phases.py. The last two are zlib's.
CALLERS = {"leaf_a": "outer_a", "leaf_b": "outer_b", "outer_a": "tiny", "outer_b": "tiny", "call_crc": "native", "call_adler": "native",
           "tiny": "main", "native": "main", "crc32_z": "call_crc", "adler32_z": "call_adler"}


def is_impossible(stack: tuple[str, ...]) -> bool:
    own = [frame for frame in stack if frame in CALLERS or frame == "main"]
    return "[not captured]" not in stack and any(CALLERS[callee] != caller for caller, callee in zip(["", *own], own) if callee != "main")


def is_misnamed(stack: tuple[str, ...]) -> bool:
    wrong_callees = {"made_crc": "adler32_z", "made_adl": "crc32_z"}
    return any(wrong_callees.get(frame.rpartition("_")[0]) in stack for frame in stack)


def captured(stacks: Stacks) -> str:
    """The share of the samples in Python code that have their frames."""
    read = count(stacks, lambda stack: "<module>" in stack or "_run_code" in stack)
    return percent(read, read + count(stacks, lambda stack: "[not captured]" in stack))


@contextlib.contextmanager
def load() -> Iterator[None]:
    """Two busy loops for each CPU."""
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(2 * len(os.sched_getaffinity(0)))]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def phases(directory: pathlib.Path, python: str, seconds: int) -> tuple[str, str, str]:
    truth = json.loads(output(directory, [*RECORD, "-F", 999, python, "python_phases.py", seconds]))
    stacks = stacks_of(directory)
    return (captured(stacks), f"{count(stacks, is_impossible)} of {sum(stacks.values()):,}",
            worst_error(truth, {phase: count(stacks, lambda stack: phase in stack) for phase in truth}))


def accuracy() -> None:
    heading("Python at 999 Hz", "CPython", "Captured", "Impossible stacks", "Worst phase", "Under load: captured", "Impossible stacks",
            "Worst phase", "Misnamed after reuse")
    versions = os.environ.get("PERFGLASS_PYTHONS", "Debian 3.9 3.10 3.11 3.12 3.13 3.14" if shutil.which("micromamba") else "Debian")
    with shared_directory() as directory:
        for version in versions.split():
            python = DEBIAN if version == "Debian" else str(conda_prefix("python", version) / "bin" / "python")
            quiet = phases(directory, python, 3)
            with load():
                loaded = phases(directory, python, 3)
            quietly(directory, [*RECORD, "-F", 999, python, "python_reuse.py", 1])
            stacks = stacks_of(directory)
            checked = count(stacks, lambda stack: stack[-1].endswith("32_z") and "[not captured]" not in stack)
            row(version, *quiet, *loaded, f"{count(stacks, is_misnamed)} of {checked:,}")


def slow_downs(directory: pathlib.Path, profilers: list[Command], threads: int) -> list[float]:
    """How much longer the same work takes under each profiler than alone, in percent. Each is a median of interleaved runs."""
    def time_per_work(profiler: Command) -> float:
        text = output(directory, [*profiler, DEBIAN, "python_pauses.py", 1, threads])
        return 1 / (1 - float(re.findall(r"(?m)^lost (\S+)", text)[0]))
    rounds = [[time_per_work(profiler) for profiler in [[], *profilers]] for _ in range(RUNS)]
    alone, *others = [statistics.median(map(float, times)) for times in zip(*rounds)]
    return [100 * (other / alone - 1) for other in others]


def cost() -> None:
    py_spy = shutil.which("py-spy") or conda_prefix("py-spy", "0.4") / "bin" / "py-spy"
    # py-spy sometimes hangs when its program exits.
    spy: Command = ["timeout", "-sKILL", 60, py_spy, "record", "-f", "raw", "-o", "spied.txt"]
    heading("The slow-down of a Python thread with 30 frames", "Rate", "Threads", "perfglass", "py-spy", "Ratio")
    with shared_directory() as directory:
        for threads in 1, 100:
            for rate in 100, 999:
                ours, theirs = slow_downs(directory, [[*RECORD, "-F", rate], [*spy, "-r", rate, "--"]], threads)
                row(f"{rate} Hz", threads, f"{ours:.1f}%", f"{theirs:.1f}%", f"{ours / theirs:.2f}")
            row("Default", threads, f"{slow_downs(directory, [RECORD], threads)[0]:.1f}%", "", "")


def programs() -> None:
    heading("Other people's Python programs, at the default rate", "Program", "Samples", "Captured", "Whole stacks", "Slow-down")
    commands: dict[str, Command] = {"mypy": ["mypy", "--cache-dir=/dev/null", "-c", "import asyncio, unittest.mock"],
                                    "flake8": ["flake8", "--exit-zero", "-j1", "/usr/lib/python3/dist-packages/_pytest"]}
    with shared_directory() as directory:
        for name, command in commands.items():
            # The shell that times the program would get the usual rate, so Python's is given.
            slow_down = own_slow_down(["./perfglass", "record", "-o", "own.data", "-F", DEFAULT_RATE], [DEBIAN, "-m", *command], directory,
                                      ORDINARY_USER)
            stacks = stacks_of(directory)
            samples = sum(stacks.values())
            row(name, samples, captured(stacks), percent(count(stacks, lambda stack: "[cut]" not in stack), samples), slow_down)
