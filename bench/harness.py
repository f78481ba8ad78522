"""Timing whole processes against each other, and printing the results as Markdown tables."""
import dataclasses
import os
import pathlib
import shutil
import statistics
import subprocess
import time
from typing import Callable, Optional, Sequence, Union

ROOT = pathlib.Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "bench" / "programs"
WORK = pathlib.Path(os.environ.get("PERFGLASS_BENCH_DIR", ROOT / "build" / "bench"))
PERFGLASS = os.environ.get("PERFGLASS", str(ROOT / "build" / "perfglass"))
PERFS = os.environ.get("PERFGLASS_PERFS", "perf").split(":")
SAMPLY = shutil.which(os.environ.get("PERFGLASS_SAMPLY", "samply"))
RUNS = int(os.environ.get("PERFGLASS_RUNS", "5"))
# A peer is another tool that does the same job. A slow one is timed only once, and one that exceeds the limit is stopped.
SLOW_SECONDS = float(os.environ.get("PERFGLASS_SLOW", "5"))
LIMIT_SECONDS = int(os.environ.get("PERFGLASS_LIMIT", "60"))

Word = Union[str, int, pathlib.Path]
Command = Sequence[Word]


@dataclasses.dataclass
class Timing:
    seconds: float
    megabytes: float
    stopped: bool = False
    failed: bool = False

    def __str__(self) -> str:
        if self.stopped:
            return f"over {self.seconds:.0f} s"
        return f"{self.seconds:.2f} s" if self.seconds >= 1 else f"{self.seconds * 1000:.3g} ms"

    def versus(self, peer: Optional["Timing"]) -> str:
        if peer is None:
            return "not run"
        return f"{peer} ({'over ' if peer.stopped else ''}{peer.seconds / self.seconds:.1f}x)"

    def beside(self, peers: Sequence["Timing"]) -> str:
        """Formats this time, followed by how many times faster it is than the fastest peer that did not fail."""
        best = min((peer for peer in peers if not peer.failed), key=lambda peer: peer.seconds, default=None)
        if not best:
            return f"{self}{' (peer fails)' * bool(peers)}"
        ratio = best.seconds / self.seconds
        return f"{self}, {'over ' * best.stopped}{ratio:.{int(ratio < 10)}f}x"


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def run(command: Command, cwd: pathlib.Path = WORK) -> str:
    return subprocess.run(words(command), cwd=cwd, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace").stdout


def perf_version(perf: str) -> str:
    return ".".join(run([perf, "version"]).split()[2].split(".")[:2])


def time_once(command: Command, watched: bool, may_fail: bool = False) -> Timing:
    """Times one run. A watched run also gets a time limit and has its peak memory measured, which adds about a millisecond."""
    memory = WORK / "peak-memory"
    watchers: Command = ["/usr/bin/time", "-qf", "%M", "-o", memory, "timeout", "-sKILL", LIMIT_SECONDS]
    start = time.perf_counter()
    status = subprocess.call(words([*(watchers if watched else []), *command]), cwd=WORK, stdin=subprocess.DEVNULL,
                             stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    stopped = seconds >= LIMIT_SECONDS
    if status != 0 and not stopped and not may_fail:
        raise RuntimeError(f"{' '.join(words(command))} ended with status {status}")
    return Timing(seconds, int(memory.read_text()) / 1024 if watched else 0, stopped, status != 0 and not stopped)


def race(commands: Sequence[Command], runs: int = RUNS, may_fail: Sequence[Command] = ()) -> list[Timing]:
    """Returns each command's median time over interleaved runs, after one run that warms the caches."""
    first = [time_once(command, True, command in may_fail) for command in commands]
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(runs):
        for command, warm_up, seconds in zip(commands, first, times):
            if (command[0] == PERFGLASS or warm_up.seconds < SLOW_SECONDS) and not warm_up.failed:
                seconds.append(time_once(command, False).seconds)
    return [dataclasses.replace(warm_up, seconds=statistics.median(seconds or [warm_up.seconds]))
            for warm_up, seconds in zip(first, times)]


def against_perf(ours: Command, theirs: Command, runs: int = RUNS) -> tuple[Timing, Timing]:
    """Our time, and that of the faster perf."""
    own, *peers = race([[PERFGLASS, *ours], *([perf, *theirs] for perf in PERFS)], runs)
    return own, min(peers, key=lambda timing: timing.seconds)


def own_slow_down(profiler: Command, command: Command, cwd: pathlib.Path = WORK, user: Command = ()) -> str:
    """How much longer a command takes under a profiler, apart from the profiler's start and end. It is a median of paired runs."""
    def seconds(prefix: Command) -> float:
        text = run([*user, *prefix, "bash", "-c", 'TIMEFORMAT="took %R"; time "$@"', "-", *command], cwd)
        return float(text.split("took ")[-1].split()[0])
    return f"{100 * (statistics.median(seconds(profiler) / seconds([]) for _ in range(RUNS)) - 1):.1f}%"


def made(name: str, make: Callable[[pathlib.Path], object]) -> pathlib.Path:
    """Returns the path of an input, which is made on first use and then kept."""
    path = WORK / name
    if not path.exists():
        partial = WORK / (name + ".partial")
        make(partial)
        partial.rename(path)
    return path


def conda_prefix(package: str, version: Union[str, int]) -> pathlib.Path:
    """Returns the directory of a package from conda-forge, which is installed on first use."""
    prefix = ROOT / "build" / "peers" / f"{package}-{version}"
    if not prefix.exists():
        run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", f"{package}={version}"])
    return prefix


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*("---" for _ in columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)
