"""c2c: its speed against perf, its verdicts on the suite of programs, its overhead, and the truth of its names."""
import contextlib
import getpass
import itertools
import json
import os
import pathlib
import re
import shutil
import statistics
import struct
import subprocess
import sys
from typing import Any, Iterator

from harness import PERFGLASS, PERFS, PROGRAMS, ROOT, RUNS, WORK, Command, against_perf, heading, made, row, run, words

sys.path.append(str(ROOT / "tests" / "scenario"))
import memory_samples  # noqa: E402
import sharing_suite  # noqa: E402

MILLISECONDS = int(os.environ.get("PERFGLASS_SUITE_MS", "500"))
REPEATS = int(os.environ.get("PERFGLASS_REPEATS", "120"))
NEIGHBOURS = {"forking": "while :; do /bin/true; done", "spinning": "while :; do :; done"}


def many_samples() -> pathlib.Path:
    return made("memory-samples.data", lambda path: memory_samples.write(PERFGLASS, path, memory_samples.announcement()))


def few_samples() -> pathlib.Path:
    script = [re.sub(r"^samples \d+", "samples 5", line) for line in memory_samples.announcement()]
    return made("memory-samples-few.data", lambda path: memory_samples.write(PERFGLASS, path, script))


def speed() -> None:
    heading("c2c report on 1,322,047 memory samples", "View", "perfglass", "Peak MB", "perf c2c report --stdio")
    path = many_samples()
    for view in ("--stdio", "--full"):
        ours, perf = against_perf(["c2c", "report", view, "-i", path], ["c2c", "report", "--stdio", "-i", path])
        row(view, ours, f"{ours.megabytes:.0f}", ours.versus(perf))


def built(name: str, compiler: str, *flags: str) -> pathlib.Path:
    return made(f"sharing-{name}-{compiler}{''.join(flags)}", lambda path: sharing_suite.CASES[name].build(compiler, path, *flags))


def rate(command: Command) -> float:
    return statistics.geometric_mean(float(text) for text in re.findall(r"^rate (\S+)", run(command), re.MULTILINE))


def report_on(command: Command, *options: str) -> dict[str, Any]:
    result = subprocess.run(words([PERFGLASS, "c2c", "--json", *options, "-o", WORK / "c2c.data", "--", *command]), check=True,
                            capture_output=True)
    return dict(json.loads(result.stdout))


@contextlib.contextmanager
def beside(neighbour: str) -> Iterator[None]:
    with subprocess.Popen(["sh", "-c", NEIGHBOURS.get(neighbour, ":")]) as process:
        try:
            yield
        finally:
            process.kill()


def verdicts(compiler: str, threads: int, neighbour: str = "none") -> None:
    slowed, right, harmless, flagged = 0, 0, 0, []
    missed = []
    for name, case in sharing_suite.CASES.items():
        command: Command = [built(name, compiler), threads, MILLISECONDS]
        uncontended: Command = [built(name, compiler, "-DPADDED"), *command[1:]] if case.sharing else command
        harmless += 1
        flagged += [name] if report_on(uncontended)["lines"] else []
        if case.sharing and rate([uncontended[0], threads, 100]) >= 1.3 * rate([command[0], threads, 100]):
            slowed += 1
            is_right = case.is_met_by(report_on(command), threads)
            right += is_right
            missed += [] if is_right else [name]
    row(compiler, threads, neighbour, f"{right} of {slowed}", f"{len(flagged)} of {harmless}", " ".join(missed + flagged))


def suite() -> None:
    heading("c2c verdicts from timer samples", "Compiler", "Threads", "Neighbour", "Right, where 1.3x slower than padded",
            "False findings", "Wrong")
    for compiler in ("gcc", "clang"):
        for threads in (2, 4, 8):
            verdicts(compiler, threads)
    for neighbour in NEIGHBOURS:
        with beside(neighbour):
            verdicts("gcc", 2, neighbour)


def weakest_cases() -> None:
    """Repeats the cases whose errors are too rare for one pass of the suite to measure."""
    heading("c2c verdicts in its weakest cases", "Case", "Threads", "Neighbour", "Milliseconds", "Runs", "No finding", "Wrong finding")
    for name, threads, neighbour, milliseconds in [("taking_turns", 8, "none", 300), ("taking_turns", 2, "none", 300),
                                                   ("one_mutex", 8, "none", 300), ("one_mutex", 2, "spinning", 300),
                                                   ("overwritten_base", 2, "forking", 300)]:
        command: Command = [built(name, "gcc"), threads, milliseconds]
        with beside(neighbour):
            results = [report_on(command) for _ in range(max(1, REPEATS * 300 // milliseconds))]
        wrong = [result for result in results if not sharing_suite.CASES[name].is_met_by(result, threads)]
        found = sum(bool(result["lines"]) for result in wrong)
        row(name, threads, neighbour, milliseconds, len(results), len(wrong) - found, found)


def is_as_expected(program: dict[str, Any], lines: list[dict[str, Any]]) -> bool:
    """Whether the first line has the expected kind of sharing, only expected members, all required ones, and the expected fix."""
    if "members" not in program or not lines:
        return "members" not in program and not lines
    first = lines[0]
    return (first["sharing"] in program["sharing"] and all(re.fullmatch(program["members"], name) for name in first["members"]) and
            all(any(re.fullmatch(wanted, name) for name in first["members"]) for wanted in program["required"]) and
            bool(first["fix"] and re.search(program["fix"], "\n".join(first["fix"]["code"]))))


def has_false_sharing(result: dict[str, Any]) -> bool:
    return any(line["sharing"] != "true" for line in result["lines"] + result["would_contend"])


def published() -> None:
    """Measures other people's programs, which are built beforehand. docs/accuracy.md describes the list of them."""
    heading("c2c on published programs", "Program", "Neighbour", "Runs", "Right", "Missed, with a warning", "Missed silently",
            "Wrong finding", "False sharing after the fix")
    if not (listing := os.environ.get("PERFGLASS_SHARING_PROGRAMS")):
        row("not run: PERFGLASS_SHARING_PROGRAMS is not set", *[""] * 7)
        return

    directory = pathlib.Path(listing).parent
    # The recordings are kept, so that a wrong verdict can be examined.
    kept, numbers = WORK / f"c2c-{pathlib.Path(listing).stem}", itertools.count()
    shutil.rmtree(kept, ignore_errors=True)
    kept.mkdir()

    def results_of(command: list[str], runs: int) -> list[dict[str, Any]]:
        results = []
        for _ in range(runs):
            recording = kept / f"{next(numbers)}-{pathlib.Path(command[0]).name}.data"
            subprocess.run(words([PERFGLASS, "c2c", "record", "-o", recording, "--", "timeout", f"{MILLISECONDS / 1000}",
                                  *command]),
                           cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            results.append(json.loads(run([PERFGLASS, "c2c", "report", "--json", "-i", recording])))
        return results

    for name, program in json.loads(pathlib.Path(listing).read_text()).items():
        for neighbour in ["none", *(NEIGHBOURS if "members" in program else [])]:
            is_quiet = neighbour == "none"
            with beside(neighbour):
                results = results_of(program["command"], REPEATS if is_quiet else REPEATS // 3)
            wrong = [result for result in results if not is_as_expected(program, result["lines"])]
            missed = [result for result in wrong if not result["lines"]]
            warned = sum(bool(re.search("same time|not ruled out", " ".join(result["health"]["notes"]))) for result in missed)
            fixed = results_of(program["fixed"], REPEATS // 3) if is_quiet and "fixed" in program else []
            row(name, neighbour, len(results), len(results) - len(wrong), warned, len(missed) - warned, len(wrong) - len(missed),
                f"{sum(has_false_sharing(result) for result in fixed)} of {len(fixed)}" if fixed else "")


def tables() -> None:
    heading("c2c on two threads that update one table at random", "KB", "Slower than with a table each", "Lines reported")
    for bits in (12, 15, 17):
        shared, separate = (built("random_table", "gcc", f"-DINDEX_BITS={bits}", f"-{flag}TABLE_FOR_EACH_THREAD") for flag in "UD")
        row(8 << bits >> 10, f"{rate([separate, 2, 500]) / rate([shared, 2, 500]):.1f}x", report_on([shared, 2, 1000])["line_count"])


def languages() -> None:
    heading("c2c on two atomic counters in other languages", "Program", "Members of the first line")
    compilers: dict[str, Command] = {"rust_atomic.rs": ["rustc", "-O", "-g"], "go_atomic.go": ["go", "build"]}
    # rustup finds its toolchain through the real home directory.
    with_home: Command = ["env", f"HOME={os.path.expanduser('~' + getpass.getuser())}"]
    for source, compiler in compilers.items():
        if not shutil.which(str(compiler[0])):
            row(source, f"not run: {compiler[0]} is not installed")
            continue
        binary = made(f"sharing-{source}-built", lambda path: run([*with_home, *compiler, "-o", path, sharing_suite.DIRECTORY / source]))
        row(source, " ".join(member for line in report_on([binary])["lines"][:1] for member in line["members"]))


def timer_interrupt_cost() -> str:
    [cpu] = json.loads(subprocess.check_output([PERFGLASS, "jitter", "-C", "0", "-d", "1", "--json"], stderr=subprocess.DEVNULL))["cpus"]
    ticks = [cause for cause in cpu["causes"] if cause["kind"] == "irq" and cause["name"].startswith("timer") and cause["events"]]
    return f"{ticks[0]['ns'] / ticks[0]['events'] / 1000:.0f} us" if ticks else "an unknown time"


def overhead() -> None:
    """A contended program gets faster whenever a thread is held up, so the cost shows only on uncontended ones."""
    heading(f"c2c record overhead, two threads for 2 s, where a timer interrupt takes {timer_interrupt_cost()}", "Program", "Work lost",
            "With perf record -e cpu-clock -F 999")
    recorders: list[Command] = [[PERFGLASS, "c2c", "record"], [PERFS[0], "record", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", 999]]
    for name in ("heap_atomic", "mutexes", "diluted"):
        command: Command = [built(name, "gcc", "-DPADDED"), 2, 2000]
        losses = (statistics.median(1 - rate([*recorder, "-o", WORK / "c2c.data", "--", *command]) / rate(command) for _ in range(RUNS))
                  for recorder in recorders)
        row(f"{name}, padded", *(f"{loss:.1%}" for loss in losses))


def compilers_view(binary: pathlib.Path) -> dict[int, str]:
    """What gcc says that each instruction accesses, such as "op_5->ob_type": see annotating/as."""
    run(["objcopy", "--dump-section", ".debug_accesses=accesses", binary, "copy"])
    entries = re.findall(rb"(.{8})([^\0]*)\0", (WORK / "accesses").read_bytes(), re.DOTALL)
    return {struct.unpack("<Q", address)[0]: re.sub(r"(\.|->)D\.\d+", "", comment.decode()) for address, comment in entries}


def members_in(text: str) -> set[str]:
    return set(re.findall(r"(?:->|[.+|])([A-Za-z_]\w*)", text))


def last_members_in(text: str) -> set[str]:
    return set(re.findall(r"(?:->|[.+|])([A-Za-z_]\w*)(?:\[[^]]*\])*(?=$|[+|, ])", text))


def agree(ours: str, gccs: str) -> bool:
    """Whether two member paths name the same member. One of them may go on into a nested member."""
    return bool(last_members_in(ours) & members_in(gccs) or last_members_in(gccs) & members_in(ours))


def check_names(title: str, binary: pathlib.Path, *arguments: object) -> None:
    truth = compilers_view(binary)
    rows = report_on([binary, *map(str, arguments)], "--types", "-F", "4000")["instructions"]
    rows = [each for each in rows if each["through_pointer"] and each["dso"] == binary.name]
    named = [each for each in rows if each["member"]]
    members = [each for each in named if last_members_in(each["member"])]
    checked = [{**each, "gcc": said} for each in members if last_members_in(said := truth.get(int(each["address"], 16), ""))]
    differing = [each for each in checked if not agree(each["member"], each["gcc"])]
    total, *counts, wrong = (sum(each["samples"] for each in part) for part in (rows, named, members, checked, differing))
    row(title, f"{total:,}", *(f"{count / total:.1%}" for count in counts), f"{1 - wrong / counts[-1]:.2%}")
    (WORK / f"differing-names-{title}.json").write_text(json.dumps(differing, indent=1))


def build_python(source: str, annotating: str) -> pathlib.Path:
    directory = WORK / "cpython"
    if not (directory / "pybuilddir.txt").exists():
        directory.mkdir(exist_ok=True)
        run([pathlib.Path(source, "configure"), "OPT=-DNDEBUG -g -O2 -fwrapv", f"CFLAGS_NODIST={annotating}"], directory)
        modules = ("_struct", "_opcode", "_json", "_pickle")
        (directory / "Modules" / "Setup.local").write_text("".join(f"{name} {name}.c\n" for name in modules))
        run(["make", f"-j{os.cpu_count()}", "python", "pybuilddir.txt"], directory)
    return directory / "python"


def names() -> None:
    heading("c2c names against gcc's own, by samples", "Program", "Pointer accesses", "Named", "As a struct member", "Named by gcc too",
            "Of those, the same")
    annotating = ["-fverbose-asm", f"-B{ROOT / 'bench' / 'annotating'}"]
    check_names("C++", made("containers", lambda path: run(["g++", "-O2", "-g", *annotating, PROGRAMS / "containers.cc", "-o", path])), 4)
    if source := os.environ.get("PERFGLASS_PYTHON_SOURCE"):
        check_names("CPython", build_python(source, " ".join(annotating)), PROGRAMS / "interpreter.py", 4)
    else:
        row("CPython", "not run: PERFGLASS_PYTHON_SOURCE is not set", "", "", "", "")
