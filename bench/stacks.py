"""Whether stacks are whole and right where tables or the copy alone are not enough."""
import collections
import os
import pathlib
import shutil
import sys
from typing import Any

from harness import PERFGLASS, ROOT, RUNS, Command, heading, row, run
from whole_stacks import Stacks, percent, record, samples_below, shared_directory, stacks_of, whole_share

sys.path.append(str(ROOT / "tests" / "scenario"))
import stepped_stacks  # noqa: E402

SOURCES = ROOT / "tests" / "programs"
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
FRAME_POINTERS = "-fno-omit-frame-pointer"
STEPS = 400000


def build(directory: pathlib.Path, source: str, compiler: str, *flags: str) -> pathlib.Path:
    path = directory / f"program-{len(list(directory.iterdir()))}"
    run([compiler, "-O2", "-D_GNU_SOURCE", "-pthread", SOURCES / source, "-o", path, *flags], directory)
    return path


def build_go(directory: pathlib.Path, source: str, c_flags: str = "") -> pathlib.Path:
    path = directory / f"program-{len(list(directory.iterdir()))}"
    run(["env", "CGO_ENABLED=1", f"CGO_CFLAGS=-O2 {c_flags}", "go", "build", "-ldflags=-s -w", "-o", path, SOURCES / source], directory)
    return path


def shares() -> None:
    """With default flags, as an ordinary user. Under Go, 75% of the samples in C belong to main.heavy."""
    heading("Whole stacks", "Program", "Samples", "Whole", "heavy (75%)")
    with shared_directory() as directory:
        def odd(mode: str, *flags: str, compiler: str = "gcc") -> Command:
            return [build(directory, "odd_stacks.c", compiler, *flags), mode, 1]

        run(["javac", "-d", ".", SOURCES / "Callers.java"], directory)
        java = ["java", "-XX:CompileCommand=dontinline,Callers::*"]
        workloads: dict[str, Command] = {
            "A frame of 128 KB, with frame pointers": odd("large", FRAME_POINTERS),
            "A handler on a signal stack, with frame pointers": odd("signal-stack", FRAME_POINTERS),
            "Assembly without a table": odd("without-table"),
            "Assembly with a wrong table": odd("wrong-table"),
            "Code moved to anonymous memory": odd("moved"),
            "A `makecontext` coroutine": odd("coroutine"),
            "Static musl, stripped": odd("plain", "-static", "-s", compiler="musl-gcc"),
            "32-bit x86": odd("signal", "-m32"),
            "An empty FDE, linked by lld": [build(directory, "empty_function.c", "clang", "-fuse-ld=lld")],
            "Stripped Go calling C that keeps frame pointers": [build_go(directory, "calls_c.go", FRAME_POINTERS)],
            "The same, with C that uses rbp for data": [build_go(directory, "calls_c.go")],
            "JavaScript that does little but call": ["node", "--no-turbo-inlining", shutil.copy(SOURCES / "callers.js", directory)],
            "Java with `-XX:+PreserveFramePointer`": [*java, "-XX:+PreserveFramePointer", "Callers"],
            "Java without it": [*java, "Callers"],
        }
        for name, command in workloads.items():
            stacks: Stacks = collections.Counter()
            for _ in range(RUNS):
                record(directory, command)
                stacks += stacks_of(directory)
            heavy, light = samples_below(stacks, "main.heavy"), samples_below(stacks, "main.light")
            row(name, f"{stacks.total():,}", whole_share(stacks), percent(heavy, heavy + light))


def without_tables(directory: pathlib.Path, name: str) -> pathlib.Path:
    """A copy of an installed program, which is stripped already, whose .eh_frame is zeroed."""
    original, path = pathlib.Path(str(shutil.which(name))), directory / name
    contents = bytearray(original.read_bytes())
    for fields in map(str.split, run(["objdump", "-h", original], directory).splitlines()):
        if len(fields) == 7 and fields[1].startswith(".eh_frame"):
            size, offset = int(fields[2], 16), int(fields[5], 16)
            contents[offset:offset + size] = bytes(size)
    path.write_bytes(contents)
    path.chmod(0o755)
    return path


def truth() -> None:
    """Each instruction counts once at each depth, so prologues and epilogues weigh far more than in a profile."""
    heading("Against single-stepping", "Program", "The unwinder gets", "Stacks", "Whole", "Wrong")
    with shared_directory() as directory:
        os.chdir(directory)
        stepper = build(directory, "stack_step.c", "gcc")

        def check(name: str, given: str, *command: stepped_stacks.Word, **options: Any) -> None:
            outcome = stepped_stacks.compare(PERFGLASS, *stepped_stacks.step(stepper, STEPS, *command), **options)
            total = len(outcome.whole) + len(outcome.truncated) + len(outcome.wrong)
            row(name, given, f"{total:,}", percent(len(outcome.whole), total), len(outcome.wrong))

        for compiler, level in [("gcc", "-O2"), ("clang", "-O2"), ("musl-gcc", "-O2"), ("gcc", "-Os")]:
            check(f"`frames.c`, {compiler} {level}", "No tables, no symbols",
                  build(directory, "frames.c", compiler, level, "-static", "-s", *NO_TABLES))
        with_pointers = build(directory, "frames.c", "gcc", "-static", FRAME_POINTERS)
        check("`frames.c` with frame pointers", "Only sp and pc", with_pointers, registers=[stepped_stacks.SP, stepped_stacks.IP])
        check("The same", "64 bytes and the kernel's chain", with_pointers, copied=64, chain=stepped_stacks.kernel_chain)
        pathlib.Path("text").write_text((ROOT / "LICENSE").read_text())
        for name, *arguments in [("sed", "s/[a-z]*ion/X/", "text"), ("gzip", "-c", "text"), ("awk", "{ n[$1]++ }", "text")]:
            check(f"Debian's {name}", "Everything", str(shutil.which(name)), *arguments)
            check("The same", "No tables, no symbols", without_tables(directory, name), *arguments)
        os.chdir(ROOT)
