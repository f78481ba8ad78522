"""Recordings of programs that nothing was tuned on. perf makes them, as it does the others."""
import os
import pathlib
import shlex
import shutil
import tempfile
from typing import Callable

from harness import PROGRAMS, ROOT, WORK, made, run
from recordings import PYTHON, perf_record, text_file


def tiny() -> pathlib.Path:
    """A fraction of a second, much of it in the C library, whose debug file is slow to open."""
    return perf_record("tiny", ["-g", "--sample-cpu", "-F", 999], ["env", "LC_ALL=C", "sort", "-o", "/dev/null", *[text_file()] * 10])


def go() -> pathlib.Path:
    """Go's compiler, building part of its own library."""
    build = f"GOCACHE={WORK}/go-cache GOFLAGS=-mod=mod GOPROXY=off go build -a net/http encoding/json go/types; rm -r {WORK}/go-cache"
    return perf_record("go", ["-g", "--sample-cpu", "-c", 100000], ["sh", "-c", build])


def java() -> pathlib.Path:
    options = ["-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
    return perf_record("java", ["-g", "--sample-cpu", "-c", 100000], ["java", *options, PROGRAMS / "Compile.java", 12])


def postgres() -> pathlib.Path:
    """The server listens only on a socket in its own directory. It refuses to run as root."""
    tools = max(pathlib.Path("/usr/lib/postgresql").glob("*/bin"), default=pathlib.Path(shutil.which("pg_ctl") or "/usr/bin/x").parent)
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        server = shlex.quote(f"-c listen_addresses= -k {home} -c fsync=off")
        job = (f"cd {home}; PATH={tools}:$PATH; initdb -A trust db && pg_ctl -D db -l log -o {server} -w start && "
               f"pgbench -h {home} -i -s 5 postgres && pgbench -h {home} -c 8 -t 5000 postgres; pg_ctl -D db -w stop")
        return perf_record("postgres", ["--call-graph", "dwarf", "--sample-cpu", "-F", 2000], [*user, "sh", "-c", job])


def compilers() -> pathlib.Path:
    """CPython beside a loop of gcc and g++, without stacks. The samples have many distinct addresses in large, stripped files."""
    sources = " ".join(str(source) for source in sorted((ROOT / "src" / "base").glob("*.c")))
    loop = (f"while :; do for source in {sources}; do gcc -O2 -D_GNU_SOURCE -I{ROOT}/src -c -o /dev/null $source; done; "
            f"g++ -O2 -c -o /dev/null {ROOT}/tests/programs/slow_service.cc; done")
    job = f"timeout 24 sh -c {shlex.quote(loop)} & {PYTHON} {PROGRAMS}/interpreter.py 24; wait"
    return perf_record("compilers", ["-F", 25000], ["sh", "-c", job])


def many_threads() -> pathlib.Path:
    source = ROOT / "tests" / "programs" / "many_threads.c"
    return made("many_threads", lambda path: run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", "-fno-omit-frame-pointer", source, "-o", path]))


def threads() -> pathlib.Path:
    return perf_record("threads", ["-g", "--sample-cpu", "-c", 50000], [many_threads(), 5000, "0.004"])


ALL: dict[str, Callable[[], pathlib.Path]] = {
    "tiny": tiny, "compilers": compilers, "go": go, "java": java, "postgres": postgres, "threads": threads}
