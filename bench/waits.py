"""Measures `record --wall` as an ordinary user: how right its waits are, and what recording them costs."""
import collections
import contextlib
import dataclasses
import json
import os
import pathlib
import re
import shutil
import statistics
import subprocess
import tempfile
from typing import Iterator

from accounting import NOBODY
from harness import PERFGLASS, PERFS, PROGRAMS, ROOT, Command, heading, row, run, words

USER = NOBODY.split() if os.geteuid() == 0 else []
WALL = [*USER, "./perfglass", "record", "-q", "--wall"]
TEST_PROGRAMS = ROOT / "tests" / "programs"
RUNS = int(os.environ.get("PERFGLASS_RUNS", "3"))
COMPILERS = {"C": ["gcc", "-D_GNU_SOURCE", "-pthread"], "C++": ["g++", "-pthread", "-xc++"], "Rust": ["rustc"]}
BUILDS: dict[str, tuple[Command, Command]] = {
    "`-O0`": (["-O0"], []), "`-O2`": (["-O2"], ["-O"]),
    "frame pointers": (["-O2", "-fno-omit-frame-pointer"], ["-O", "-Cforce-frame-pointers"])}
# The main program changes $HOME, where rustup keeps the compiler.
USERS_ENVIRONMENT = dict(os.environ)
STATE_FRAME = re.compile(r"\[(blocked|runnable).*")


@contextlib.contextmanager
def workplace() -> Iterator[pathlib.Path]:
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        shutil.copy(PERFGLASS, f"{directory}/perfglass")
        yield pathlib.Path(directory)


def each_build(place: pathlib.Path, sources: dict[str, pathlib.Path]) -> Iterator[str]:
    """Builds ./program in each language and each way that $PERFGLASS_BUILDS matches, and yields their names."""
    for language, source in sources.items():
        for build, (c_flags, rust_flags) in BUILDS.items():
            title = f"{language}, {build}"
            if shutil.which(COMPILERS[language][0]) and re.search(os.environ.get("PERFGLASS_BUILDS", ""), title):
                command: Command = [*COMPILERS[language], *(rust_flags if language == "Rust" else c_flags), source, "-o", place / "program"]
                subprocess.run(words(command), check=True, env=USERS_ENVIRONMENT)
                yield title


def output_of(command: Command, place: pathlib.Path) -> str:
    return subprocess.run(words(command), cwd=place, check=True, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout


def times_waited(output: str) -> dict[str, int]:
    return {function: int(time) for function, time in re.findall(r"waited\t(\w+)\t(\d+)", output)}


def waiting_stacks(place: pathlib.Path) -> list[tuple[list[str], int]]:
    """The stacks of threads that are not running, outermost first, each with its nanoseconds."""
    text = output_of([PERFGLASS, "export", "--format", "folded", "--event", "wall"], place)
    stacks = [(stack.split(";"), int(time)) for stack, time in (line.rsplit(" ", 1) for line in text.splitlines())]
    return [(stack, time) for stack, time in stacks if STATE_FRAME.fullmatch(stack[-1])]


def judge_kinds(output: str, stacks: list[tuple[list[str], int]]) -> Iterator[tuple[str, float]]:
    """For each wait that the program lists, yields a verdict and the relative error of its length."""
    waited = times_waited(output)
    for function, kind, thing in re.findall(r"expect\t(.*)\t(.*)\t(.*)", output):
        own = [(stack, time) for stack, time in stacks if stack[0] == function[:15]]
        stack = max(own, key=lambda each: each[1])[0][1:]
        length = sum(time for other, time in own if other[1:-1] == stack[:-1])
        callers = [frame for frame in stack if re.fullmatch(r"measure|leave_stale_frames.*|wait_[a-z_]+", frame)]
        # The report adds what it can tell from the stack, as in "futex (semaphore) tickets", and may know that a futex is a lock.
        label = re.sub(r" \([a-z -]+\)| 0x\w+", "", stack[-1]).replace(": lock", f": {kind}" if kind == "futex" else ": lock")
        if not callers or stack[0] == "[cut]":
            verdict = "truncated" if callers[:1] in ([], [function]) else "wrong"
        elif callers[:2] != ["measure", function] or not stack[0].startswith("clone"):
            verdict = "wrong"
        else:
            verdict = "right" if label.endswith(f": {kind} {thing}".rstrip() + "]") else "other object"
        yield verdict, abs(length / waited[function] - 1)


def kinds() -> None:
    heading(f"Waits of 300 ms, in {RUNS} runs", "Program", "Waits", "Right stack and object", "Truncated", "Wrong stack",
            "Worst error in length")
    sources = {language: TEST_PROGRAMS / f"wait_kinds.{suffix}" for language, suffix in {"C": "c", "C++": "cc", "Rust": "rs"}.items()}
    with workplace() as place:
        for title in each_build(place, sources):
            # The program fails if one of its waits is interrupted.
            results = [result for _ in range(RUNS)
                       for result in judge_kinds(output_of([*WALL, "./program", 300], place), waiting_stacks(place))]
            verdicts = collections.Counter(verdict for verdict, _ in results)
            row(title, len(results), verdicts["right"], verdicts["truncated"], verdicts["wrong"],
                f"{100 * max(error for _, error in results):.2f}%")


@contextlib.contextmanager
def busy_loops(count: int) -> Iterator[None]:
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def split_error(place: pathlib.Path) -> tuple[float, bool]:
    """The largest error in a function's share of the waiting, and whether the report warns of the load."""
    truth = times_waited(output_of([*WALL, "./program", 3], place))
    stacks = waiting_stacks(place)
    found = {function: sum(time for stack, time in stacks if function in stack) for function in truth}
    notes = json.loads(output_of([PERFGLASS, "report", "--json"], place))["health"]["notes"]
    error = max(abs(found[function] / sum(found.values()) - truth[function] / sum(truth.values())) for function in truth)
    return error, any("loaded" in note for note in notes)


def split() -> None:
    heading(f"Shares of waits of 50 us to 10 ms, worst of {RUNS} runs of 3 s", "Program", "Quiet machine", "Two busy loops per CPU")
    sources = {"C": PROGRAMS / "wait_split.c", "C++": PROGRAMS / "wait_split.c", "Rust": PROGRAMS / "wait_split.rs"}
    with workplace() as place:
        for title in each_build(place, sources):
            cells = []
            for loops in (0, 2 * len(os.sched_getaffinity(0))):
                with busy_loops(loops):
                    errors, warnings = zip(*(split_error(place) for _ in range(RUNS)))
                cells.append(f"{100 * max(errors):.1f} points, warned in {sum(warnings)}")
            row(title, *cells)


@dataclasses.dataclass
class Cost:
    per_switch: float  # the program's CPU time, in microseconds
    with_recorder: float  # the same with the recorder's added
    recorder: float  # the recorder's share of one CPU, in percent
    at_start: float  # the recorder's CPU time while the threads started, in milliseconds
    bytes_per_switch: float


def cost_once(recorder: Command, load: str, place: pathlib.Path) -> list[float]:
    for path in place.glob("perf.data*"):
        path.unlink()
    switches, own, recorders, elapsed, at_start = map(int, output_of([*recorder, "./wait_load", *load.split()], place).split())
    switches = max(switches, 1)
    size = (place / "perf.data").stat().st_size if recorder else 0
    return [own / switches / 1000, (own + recorders) / switches / 1000, 100 * recorders / elapsed, at_start / 1e6, size / switches]


def costs(cases: list[tuple[Command, str]], place: pathlib.Path, runs: int) -> list[Cost]:
    """For each recorder and load, the medians of interleaved runs."""
    rounds = [[cost_once(recorder, load, place) for recorder, load in cases] for _ in range(runs)]
    return [Cost(*(statistics.median(values) for values in zip(*results))) for results in zip(*rounds)]


def build_load(place: pathlib.Path) -> None:
    run(["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", PROGRAMS / "wait_load.c", "-o", place / "wait_load"])


def own_threads() -> None:
    heading("CPU use of perfglass's own threads", "Program", "Share of one CPU", "Once, while the threads start")
    loads = {"Idle": "0 idle", "2,000 idle threads": "2000 idle", "Sleeps 200 us at a time": "0 sleep",
             "The same, beside 2,000 idle threads": "2000 sleep", "Does nothing but switch": "0 switch"}
    with workplace() as place:
        build_load(place)
        for title, found in zip(loads, costs([(WALL, f"{load} 3") for load in loads.values()], place, RUNS)):
            row(title, f"{found.recorder:.1f}%", f"{found.at_start:.0f} ms")


def switch_cost() -> None:
    heading("Two threads that pass a byte on one CPU, for each switch", "Recorder", "The program's CPU time", "With the recorder's",
            "File size")
    recorders: dict[str, Command] = {"Not recorded": [], "`record`": WALL[:-1], "`record --wall --no-locks`": [*WALL, "--no-locks"],
                                     "`record --wall`": WALL}
    if USER:
        recorders["`record --wall`, as root"] = WALL[len(USER):]
        recorders["`perf record -e sched:sched_switch --call-graph dwarf`, as root"] = [
            PERFS[0], "record", "-q", "-N", "--no-bpf-event", "-o", "perf.data", "-e", "sched:sched_switch", "--call-graph", "dwarf"]
    with workplace() as place:
        build_load(place)
        found = costs([(recorder, "0 switch 0.5") for recorder in recorders.values()], place, RUNS + 2)
    for name, cost in zip(recorders, found):
        row(name, f"{cost.per_switch:.1f} us", f"{cost.with_recorder:.1f} us", f"{cost.bytes_per_switch:,.0f} bytes")
