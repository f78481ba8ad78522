"""The benchmark's recordings, which perf makes from real programs."""
import os
import pathlib
import shlex
import shutil
import sys
from typing import Callable

from harness import PERFS, PROGRAMS, ROOT, WORK, Command, made, run

PYTHON = os.environ.get("PERFGLASS_PYTHON", sys.executable)


def perf_record(name: str, options: Command, command: Command) -> pathlib.Path:
    return made(name + ".data", lambda path: run(
        [PERFS[0], "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock", "-m", "64M", *options, "-o", path, "--", *command]))


def text_file() -> pathlib.Path:
    sources = sorted((ROOT / "src").rglob("*.c"))
    return made("text.txt", lambda path: path.write_bytes((b"".join(source.read_bytes() for source in sources) * 4)[:1100000]))


def flat(name: str = "flat", rounds: int = 340) -> pathlib.Path:
    text = text_file().name
    tools = f"gzip -9 <{text}; sort {text}; xz -1 <{text}; perl -ne '$n{{$_}}++ for split' {text}; sed -E 's/[a-z]+_[a-z]+/x/g' {text}"
    return perf_record(name, ["-c", 50000], ["sh", "-c", f"seq {rounds} | xargs -P2 -I% sh -c {shlex.quote(tools)} >/dev/null"])


def jit() -> pathlib.Path:
    """The TypeScript compiler, checking its own declarations."""
    compiler = pathlib.Path(shutil.which("tsc") or "tsc").resolve()
    library = compiler.parent.parent / "lib"
    check = (f"node --perf-basic-prof --interpreted-frames-native-stack {compiler} "
             f"--noEmit --allowJs --checkJs {library}/typingsInstaller.js")
    return perf_record("jit", ["-g", "-c", 100000], ["sh", "-c", f"timeout 30 {check} >/dev/null; rm -f isolate-*.log"])


def interpreter(name: str = "interpreter", seconds: float = 12.5) -> pathlib.Path:
    return perf_record(name, ["--call-graph", "dwarf,16384", "-F", 4000], [PYTHON, PROGRAMS / "interpreter.py", str(seconds)])


def build() -> pathlib.Path:
    sources = [source for folder in ("base", "format", "model", "kernel") for source in sorted((ROOT / "src" / folder).rglob("*.c"))]
    (WORK / "sources.txt").write_text("".join(f"{sources[i % len(sources)]}\n" for i in range(400)))
    flags = f"-O2 -D_GNU_SOURCE -DPERFGLASS_STATIC=0 -I{ROOT}/src -I/usr/include/traceevent -I/usr/include/tracefs"
    return perf_record("build", ["--call-graph", "dwarf,16384", "-F", 550],
                       ["sh", "-c", f"xargs -P2 -n1 gcc {flags} -c -o /dev/null <sources.txt"])


def small() -> pathlib.Path:
    return perf_record("small", ["--call-graph", "dwarf", "-F", 999], [PYTHON, PROGRAMS / "interpreter.py", "0.95"])


FIVE: dict[str, Callable[[], pathlib.Path]] = {"flat": flat, "jit": jit, "interpreter": interpreter, "build": build, "small": small}
