"""Measures the frames of language runtimes against programs that time their own phases."""
import collections
import json
import os
import pathlib
import re
import shutil
import subprocess
from typing import Callable

from harness import PERFGLASS, PERFS, PROGRAMS, WORK, Command, conda_prefix, heading, own_slow_down, row, run, words

Stacks = collections.Counter[tuple[str, ...]]
# The methods that only one phase of Truth.java calls.
ONLY_CALLED_BY = {"Truth.fibonacci": "Truth.recursive", "Truth.square": "Truth.inlined", "java.util.zip.Deflater.deflate": "Truth.compress"}


def record(command: Command) -> tuple[str, Stacks]:
    """Returns what the command printed, and its stacks."""
    output = subprocess.check_output(words([PERFGLASS, "record", "-q", "-o", "runtime.data", *command]), cwd=WORK, text=True,
                                     stderr=subprocess.DEVNULL)
    text = subprocess.check_output([PERFGLASS, "export", "--format", "folded", "-i", "runtime.data"], cwd=WORK, text=True,
                                   stderr=subprocess.DEVNULL)
    stacks: Stacks = collections.Counter()
    for line in text.splitlines():
        stack, count = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(count)
    return output, stacks


def count(stacks: Stacks, test: Callable[[tuple[str, ...]], bool]) -> int:
    return sum(samples for stack, samples in stacks.items() if test(stack))


def percent(stacks: Stacks, test: Callable[[tuple[str, ...]], bool]) -> str:
    return f"{100 * count(stacks, test) / sum(stacks.values()):.1f}%"


def worst_error(truth: dict[str, float], found: dict[str, int]) -> str:
    errors = (abs(found[phase] / sum(found.values()) - time / sum(truth.values())) for phase, time in truth.items())
    return f"{100 * max(errors):.1f} points"


def error_of_jfr(tools: pathlib.Path, calls: Command) -> str:
    output = run([tools / "java", "-XX:StartFlightRecording=settings=profile,filename=calls.jfr", *calls])
    truth = json.loads(re.findall(r"\{.*\}", output)[-1])
    listing = run([tools / "jfr", "print", "--events", "jdk.ExecutionSample,jdk.NativeMethodSample", "--stack-depth", 64, "calls.jfr"])
    return worst_error(truth, {phase: listing.count(f"Truth.{phase}(") for phase in truth})


def java() -> None:
    if not shutil.which("micromamba"):
        print("\nThe versions of Java come from conda-forge, and micromamba is not installed.")
        return
    heading("Java without flags", "HotSpot", "Whole stacks: Truth", "javac", "javadoc", "Impossible stacks", "Worst phase", "By JFR")
    for version in map(int, os.environ.get("PERFGLASS_JAVAS", "17 21 25").split()):
        tools = conda_prefix("openjdk", version) / "bin"
        run([tools / "javac", "--release", 17, "-d", "classes", PROGRAMS / "Truth.java"])
        calls: Command = ["-cp", "classes", "Truth", 3000]
        output, stacks = record([tools / "java", *calls])
        truth = json.loads(output)
        impossible = count(stacks, lambda stack: "[cut]" not in stack and any(
            callee in stack and caller not in stack for callee, caller in ONLY_CALLED_BY.items()))
        others: list[Command] = [[tools / "java", PROGRAMS / "Compile.java", 1],
                                 [tools / "javadoc", "-quiet", "-Xdoclint:none", "-d", "javadoc", PROGRAMS / "Compile.java"]]
        row(version, *(percent(each, lambda stack: "[cut]" not in stack) for each in [stacks, *(record(other)[1] for other in others)]),
            impossible, worst_error(truth, {phase: count(stacks, lambda stack: f"Truth.{phase}" in stack) for phase in truth}),
            error_of_jfr(tools, calls))


def java_cost() -> None:
    heading("How much longer Java takes", "Program", "perfglass", "With -F 99", "perf record -g, which names no method")
    run(["javac", "-d", "classes", PROGRAMS / "Compile.java"])
    # With -Xbatch, the program waits for the VM's compilers, so that one CPU is free for the recorder.
    cases: dict[str, Command] = {"javac, on both CPUs": [], "javac, on one CPU at a time": ["-Xbatch", "-XX:TieredStopAtLevel=1"]}
    for name, flags in cases.items():
        command: Command = ["java", *flags, "-cp", "classes", "Compile", 2]
        recorder: Command = [PERFGLASS, "record", "-o", "runtime.data"]
        row(name, own_slow_down(recorder, command), own_slow_down([*recorder, "-F", 99], command),
            own_slow_down([PERFS[0], "record", "-g", "-e", "cpu-clock", "-F", 999, "-o", "runtime.data"], command))


def node() -> None:
    heading("node without flags", "Samples whose JavaScript frames all have names", "Whole stacks", "Worst phase")
    output, stacks = record(["node", PROGRAMS / "phases.js"])
    truth = json.loads(output)
    row(percent(stacks, lambda stack: not any(frame.startswith("[JIT]+") for frame in stack)),
        percent(stacks, lambda stack: "[cut]" not in stack),
        worst_error(truth, {phase: count(stacks, lambda stack: any(phase in frame for frame in stack)) for phase in truth}))
