"""How many stacks are whole: for programs that need the deeper read, and for a survey of other people's programs."""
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
import time
from typing import Iterator, Sequence

from harness import PERFGLASS, PERFS, PROGRAMS, ROOT, RUNS, SAMPLY, Command, heading, row, run, words

ORDINARY_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)
CONDA = ROOT / "build" / "peers" / "survey"
CONDA_PACKAGES = ["rust", "ripgrep", "ruff", "go-shfmt", "duckdb-cli", "pandoc", "ruby", "lua", "x264"]
UNSEEN_ROW = re.compile(r"\[(.*not sampled|too short to sample|lost samples|stolen by the hypervisor)\]")
# Another tool's stack counts as whole if one of these is among its outermost frames.
ROOTS = re.compile(r"(_start|_dl_start(_user)?|__libc_start_(call_)?main.*|start_thread|(__GI_)?_*clone3?"
                   r"|runtime\.(goexit|mstart|mcall|morestack|rt0_go|sigtramp)(\.abi0)?)")
OUTERMOST_FRAMES = 3
Stacks = collections.Counter[tuple[str, ...]]


def conda(name: str) -> pathlib.Path:
    if not CONDA.exists():
        run(["micromamba", "create", "-q", "-y", "-p", CONDA, "-c", "conda-forge", *CONDA_PACKAGES])
    return CONDA / "bin" / name


@contextlib.contextmanager
def shared_directory() -> Iterator[pathlib.Path]:
    """A directory that the ordinary user may write to, with perfglass and the workloads' sources."""
    with tempfile.TemporaryDirectory() as name:
        directory = pathlib.Path(name)
        shutil.copytree(PROGRAMS, directory, dirs_exist_ok=True)
        shutil.copy(PERFGLASS, directory / "perfglass")
        directory.chmod(0o777)
        yield directory


def quietly(directory: pathlib.Path, command: Command) -> float:
    """Runs a command without its output, and returns how many seconds it took."""
    start = time.perf_counter()
    subprocess.run(words(command), cwd=directory, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL, env={**os.environ, "HOME": str(directory), "GOCACHE": str(directory / "go-cache")})
    return time.perf_counter() - start


def output(directory: pathlib.Path, command: Command) -> str:
    return subprocess.run(words(command), cwd=directory, capture_output=True, text=True, errors="replace").stdout


def record(directory: pathlib.Path, command: Command, *options: str) -> float:
    return quietly(directory, [*ORDINARY_USER, "./perfglass", "record", "--no-python-frames", "-o", "own.data", *options, "--", *command])


def stacks_of(directory: pathlib.Path, recording: str = "own.data") -> Stacks:
    """The stacks of a recording, outermost frame first."""
    stacks: Stacks = collections.Counter()
    for line in output(directory, ["./perfglass", "export", "--format", "folded", "-i", recording]).splitlines():
        stack, count = line.rsplit(" ", 1)
        frames = tuple(stack.split(";")[1:])
        if not UNSEEN_ROW.fullmatch(frames[-1]):
            stacks[frames] += int(count)
    return stacks


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}%" if whole else "-"


def whole_share(stacks: Stacks) -> str:
    return percent(sum(count for stack, count in stacks.items() if stack[0] != "[cut]"), stacks.total())


def samples_below(stacks: Stacks, *names: str) -> int:
    return sum(count for stack, count in stacks.items() if all(any(frame.split("::")[-1] == name for frame in stack) for name in names))


def deeper_read() -> None:
    """With default flags, as an ordinary user. Where a program has heavy and light, 75% of their samples belong to heavy."""
    heading("The deeper read", "Program", "Samples", "Whole without it", "Whole", "heavy (75%)", "False stacks", "Elapsed time")
    with shared_directory() as directory:
        run(["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", ROOT / "tests/programs/deep_stack.c", "-o", "deep_stack"], directory)
        run([conda("rustc"), "-g", "--edition=2021", "-Clinker=gcc", "deep_async.rs"], directory)
        workloads: dict[str, Command] = {
            "rustc, compiling a file": [conda("rustc"), "-O", "-g", "--emit=obj", "many_types.rs"],
            "Async Rust, debug build": ["./deep_async"],
            "node, JSON nested 800 deep": ["node", "nested_json.js"],
            "Python, the same": ["/usr/bin/python3", "nested_json.py"],
            "One frame of 128 KB": ["./deep_stack", "frame", 20000],
            "The same, with callers that alternate every microsecond": ["./deep_stack", "quick", 16000],
            "600 frames of 500 bytes": ["./deep_stack", "recursion", 20000],
            "1,000 short threads with 50 KB frames": ["./deep_stack", "threads", 20000],
            "No deep stack": ["./deep_stack", "shallow", 20000],
        }
        for name, command in workloads.items():
            without: Stacks = collections.Counter()
            stacks: Stacks = collections.Counter()
            ratios = []
            for _ in range(RUNS):
                seconds = record(directory, command, "--call-graph", "dwarf,65528")
                without += stacks_of(directory)
                ratios.append(record(directory, command) / seconds)
                stacks += stacks_of(directory)
            heavy, light = samples_below(stacks, "heavy"), samples_below(stacks, "light")
            false = samples_below(stacks, "heavy", "light_leaf") + samples_below(stacks, "light", "heavy_leaf")
            row(name, f"{stacks.total():,}", whole_share(without), whole_share(stacks), percent(heavy, heavy + light),
                false if command[0] == "./deep_stack" else "-", f"{statistics.median(ratios) - 1:+.0%}")


def rooted_share(stacks: Sequence[Sequence[str]]) -> str:
    return percent(sum(any(ROOTS.fullmatch(frame) for frame in stack[:OUTERMOST_FRAMES]) for stack in stacks), len(stacks))


def perf_record(directory: pathlib.Path, command: Command, mode: str) -> None:
    quietly(directory, [PERFS[0], "record", "-N", "-e", "cpu-clock:u", "-F", 499, "--call-graph", mode, "-o", "perf.data", "--", *command])


def frame_pointer_share(directory: pathlib.Path, command: Command) -> str:
    """The kernel makes these chains. perfglass only names them, which perf cannot do for stripped Go."""
    perf_record(directory, command, "fp")
    stacks = stacks_of(directory, "perf.data")
    return rooted_share([[frame for frame in stack if frame != "[cut]"] for stack in stacks.elements()])


def dwarf_share(directory: pathlib.Path, command: Command) -> str:
    perf_record(directory, command, "dwarf")
    text = output(directory, [PERFS[0], "script", "-f", "-F", "tid,ip,sym", "--no-inline", "--max-stack", 1000])
    return rooted_share([[line.split(maxsplit=1)[-1].split("@")[0] for line in reversed(sample.strip().splitlines()[1:])]
                         for sample in text.strip().split("\n\n")])


def root_ranges(directory: pathlib.Path, path: str) -> list[tuple[range, str]]:
    """The root functions of a file, at addresses that count from its first segment, as samply's do."""
    headers = output(directory, ["readelf", "-lnW", path])
    segment, build_id = re.search(r"LOAD +\w+ (\w+)", headers), re.search(r"Build ID: (..)(\w+)", headers)
    files = [path, *([f"/usr/lib/debug/.build-id/{build_id[1]}/{build_id[2]}.debug"] if build_id else [])]
    symbols = re.findall(r"(?m)^(\w+) (\w+) [tTwW] ([^@\s]+)", output(directory, ["nm", "-S", *files])) if segment else []
    base = int(segment[1], 16) if segment else 0
    return [(range(int(start, 16) - base, int(start, 16) - base + int(size, 16)), name)
            for start, size, name in symbols if ROOTS.fullmatch(name)]


def samply_share(directory: pathlib.Path, command: Command) -> str:
    """samply record needs perf_event_paranoid below 2. So perf copies 32,000 bytes of each stack, and samply unwinds that."""
    if not SAMPLY:
        return "not run"
    perf_record(directory, command, "dwarf,32000")
    quietly(directory, [SAMPLY, "import", "--save-only", "-o", "samply.json", "perf.data"])
    profile = json.loads((directory / "samply.json").read_text())
    roots = [root_ranges(directory, library["path"]) for library in profile["libs"]]
    stacks = []
    for thread in profile["threads"]:
        names = []
        for function, address in zip(thread["frameTable"]["func"], thread["frameTable"]["address"]):
            resource = thread["funcTable"]["resource"][function]
            candidates = roots[thread["resourceTable"]["lib"][resource]] if resource >= 0 else []
            names.append(next((name for code, name in candidates if address in code), ""))
        outermost: list[list[str]] = []
        for prefix, frame in zip(thread["stackTable"]["prefix"], thread["stackTable"]["frame"]):
            outermost.append([*([] if prefix is None else outermost[prefix]), names[frame]][:OUTERMOST_FRAMES])
        stacks += [[] if stack is None else outermost[stack] for stack in thread["samples"]["stack"]]
    return rooted_share(stacks)


@dataclasses.dataclass
class Surveyed:
    name: str
    kind: str
    command: Command
    is_stripped_go: bool = False  # perf and samply find no names in it, so their unwinding cannot be judged.


def prepare_inputs(directory: pathlib.Path) -> None:
    sources = "".join(path.read_text() for path in sorted((ROOT / "src").rglob("*.c")))
    (directory / "text").write_text(sources)
    (directory / "long-text").write_text(sources * 40)
    (directory / "manual.md").write_text("".join(path.read_text() for path in sorted((ROOT / "docs").glob("*.md")))[:150000])
    (directory / "script.sh").write_text((ROOT / "scripts/test").read_text() * 1000)
    code = "".join(path.read_text() for path in sorted((ROOT / "tests/scenario").glob("*.py")))
    (directory / "code.py").write_text(code[:code.index("\n\n\ndef ", 500000)])
    (directory / "video.yuv").write_bytes((sources.encode() * 20)[:352 * 288 * 3 // 2 * 20])


def surveyed() -> list[Surveyed]:
    query = ("with recursive n(i) as (select 1 union all select i + 1 from n where i < 700000) "
             "select i % 1000, count(distinct i * 7 % 5003) from n group by 1")
    postgres = max(pathlib.Path("/usr/lib/postgresql").glob("*/bin"), default=pathlib.Path("/usr/bin"))
    in_new_database = 'd=$(mktemp -d -p .) && "$0/initdb" -N -A trust "$d" && echo "$1" | "$0/postgres" --single -D "$d" postgres'
    as_its_user = ORDINARY_USER and ["sh", "-c", f'[ "$(id -u)" = 0 ] && exec {" ".join(ORDINARY_USER)} "$@"; exec "$@"', "-"]
    return [
        Surveyed("g++", "Compiler, Debian", ["g++", "-S", "-o", "-", "containers.cc"]),
        Surveyed("clang++", "Compiler, Debian", ["clang++", "-S", "-o", "-", "containers.cc"]),
        Surveyed("go build", "Compiler in Go, Debian", ["sh", "-c", "GOCACHE=$(mktemp -d -p $PWD) go build -gcflags=-e go/parser"],
                 is_stripped_go=True),
        Surveyed("rustc", "Compiler in Rust, conda-forge", [conda("rustc"), "-O", "-g", "--emit=obj=-", "many_types.rs"]),
        Surveyed("javac", "Compiler in Java, Debian", ["sh", "-c", "javac -d $(mktemp -d -p .) Compile.java"]),
        Surveyed("PostgreSQL", "Database, Debian", [*as_its_user, "sh", "-c", in_new_database, postgres, query]),
        Surveyed("SQLite", "Database, Debian", ["sqlite3", ":memory:", query]),
        Surveyed("DuckDB", "Database, conda-forge",
                 [conda("duckdb"), "-c", "select i % 1000, count(distinct md5(i::text)) from range(2000000) t(i) group by 1"]),
        Surveyed("Python", "Interpreter, Debian", ["/usr/bin/python3", "-m", "ast", "code.py"]),
        Surveyed("Perl", "Interpreter, Debian", ["perl", "-ne", r"$n{lc $_}++ for /(\w+)/g; exit if $. > 400000", "long-text"]),
        Surveyed("Ruby", "Interpreter, conda-forge", [conda("ruby"), "-e", r"6.times { File.read('text').scan(/\w+/).tally.sort }"]),
        Surveyed("Lua", "Interpreter, conda-forge",
                 [conda("lua"), "-e", "t = {} for i = 1, 400000 do t[i] = ('%x'):format(i * 7919 % 100003) end table.sort(t)"]),
        Surveyed("node", "JIT", ["node", "-e", r"fs.readFileSync('long-text', 'utf8').slice(0, 2e7).split(/\W+/).sort()"]),
        Surveyed("x264", "Codec with assembly, conda-forge",
                 [conda("x264"), "--input-res", "352x288", "--preset", "slow", "--muxer", "raw", "-o", "-", "video.yuv"]),
        Surveyed("xz", "Codec, Debian", ["xz", "-6", "-c", "text"]),
        Surveyed("zstd", "Codec, Debian", ["zstd", "-17", "-c", "text"]),
        Surveyed("OpenSSL", "Ciphers in assembly, Debian", ["openssl", "speed", "-seconds", 1, "-bytes", 4096, "sha256", "rsa2048"]),
        Surveyed("shfmt", "Go tool, conda-forge", [conda("shfmt"), "script.sh"], is_stripped_go=True),
        Surveyed("ripgrep", "Rust tool, conda-forge", [conda("rg"), "-o", r"\w+_\w+\(", "long-text"]),
        Surveyed("ruff", "Rust tool, conda-forge", [conda("ruff"), "check", "--no-cache", "--exit-zero", "--select", "ALL", "code.py"]),
        Surveyed("pandoc", "Haskell tool, conda-forge", [conda("pandoc"), "-f", "gfm", "-t", "html", "manual.md"]),
    ]


def survey() -> None:
    """$PERFGLASS_SURVEY chooses programs by name. perf runs as the calling user, since its -g fails for an ordinary one."""
    chosen = os.environ.get("PERFGLASS_SURVEY", "").split(",")
    heading("Whole stacks", "Program", "Kind", "Samples", "perfglass", "perf -g", "perf --call-graph dwarf", "samply")
    causes = []
    with shared_directory() as directory:
        prepare_inputs(directory)
        for program in surveyed():
            if chosen != [""] and program.name not in chosen:
                continue
            record(directory, program.command)
            stacks = stacks_of(directory)
            unwinders = ["no names" if program.is_stripped_go else share(directory, program.command)
                         for share in (dwarf_share, samply_share)]
            row(program.name, program.kind, f"{stacks.total():,}", whole_share(stacks), frame_pointer_share(directory, program.command),
                *unwinders)
            health = json.loads(output(directory, ["./perfglass", "report", "--json", "-i", "own.data"]))["health"]
            causes += [f"- {program.name}: {note}" for note in health["notes"] if "[cut]" in note]
    print("", *causes, sep="\n")
