"""What the scenario tests share: running perfglass and perf, building programs, and reading results."""
import collections
import contextlib
import fcntl
import functools
import hashlib
import itertools
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import tempfile
import time

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
PERFGLASS = os.path.abspath(os.environ.get("PERFGLASS", ROOT / "build" / "perfglass"))
# qemu-user has no perf_event_open, so an emulated PERFGLASS reads what a native one recorded.
RECORDER = os.path.abspath(os.environ.get("PERFGLASS_RECORDER", PERFGLASS))
# "address" or "thread" when PERFGLASS was built with that sanitizer.
SANITIZER = os.environ.get("PERFGLASS_SANITIZER", "")
UNSEEN_ROW = r"\[(.*not sampled|too short to sample|lost samples|stolen by the hypervisor)\]"
NO_SUCH_KERNEL = 77
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# rustup finds its toolchain through the real home directory, which the tests replace.
USERS_ENVIRONMENT = dict(os.environ)
# By default a ring holds the samples of an eighth of a second, and later ones are lost if the recorder is held up for longer.
# With these options it holds those of 0.8 s of CPU time or more, so a shorter run loses nothing under any load.
SMALL_STACKS = ("--call-graph", "dwarf,2048")
NO_STACKS = ("--call-graph", "none")
# Shell code for a command that is recorded with control_options(). It returns once the recorder has read all earlier records.
AWAIT_RECORDER = "for turn in 1 2; do echo ping >control; head -c 5 answers >/dev/null; done"


def words(command):
    return [word if isinstance(word, bytes) else str(word) for word in command]


def run(*command, status=0, **options):
    """Runs a command and checks its exit status, unless that is None."""
    options.setdefault("timeout", 120)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    if options.setdefault("text", True):
        options.setdefault("errors", "surrogateescape")
    result = subprocess.run(words(command), capture_output=True, **options)
    assert status is None or result.returncode == status, f"{words(command)} gave {result.returncode}:\n{result.stderr}"
    return result


def perfglass(*arguments, **options):
    return run(PERFGLASS, *arguments, **options)


@functools.cache
def perf_link():
    """A link named perf to the program under test, alone in its directory."""
    link = pathlib.Path(tempfile.mkdtemp(dir=build_directory().name)) / "perf"
    link.parent.chmod(0o755)
    link.symlink_to(PERFGLASS)
    return link


def as_perf(*arguments, **options):
    return run(perf_link(), *arguments, **options)


def as_json(*arguments, **options):
    return json.loads(perfglass(*arguments, "--json", **options).stdout)


def record(*arguments, output="perf.data", **options):
    return run(RECORDER, "record", "-o", output, *arguments, **options)


def record_unfinished(*arguments):
    """Leaves in perf.data what a killed recorder would have written to a pipe: all the records, but no names."""
    whole = record(*arguments, output="-", text=False).stdout
    pathlib.Path("perf.data").write_bytes(whole[:whole.rindex(b"PERFGLAS") - 8])


def perf_record(*arguments, output="perf.data", **options):
    # When perf falls back to user space, it still asks for kernel frames, which newer kernels refuse.
    limits = ["--user-callchains"] * (os.geteuid() != 0)
    return run(tool("perf"), "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock", *limits, "-o", output, *arguments, **options)


def control_options():
    for name in ("control", "answers"):
        if not os.path.exists(name):
            os.mkfifo(name)
            os.chmod(name, 0o666)
    return "--control", "fifo:control,answers"


def await_cpu_time(task, seconds=0.1):
    """Shell code that returns once a process has used that much more CPU time. A thread is given as "PID/task/TID"."""
    ticks = f"read -r stat </proc/{task}/stat || exit; set -- ${{stat##*)}}; ticks=$((${{12}} + ${{13}}))"
    goal = round(seconds * os.sysconf("SC_CLK_TCK"))
    return f"{ticks}; goal=$((ticks + {goal})); while [ $ticks -lt $goal ]; do sleep 0.02; {ticks}; done"


def while_it_runs(task, seconds=0.1):
    """The command that sets the length of a recording with -p or -t. During a `sleep`, a busy machine might never run the target."""
    return "--", "sh", "-c", await_cpu_time(task, seconds)


def in_step_with_the_recorder(task):
    """Shell code that lets a process use 0.6 s of CPU time, and lets the recorder catch up four times. See AWAIT_RECORDER."""
    return f"for part in 1 2 3 4; do {await_cpu_time(task, 0.15)}; {AWAIT_RECORDER}; done"


def for_cpu_time(seconds, command, once="true"):
    """A shell that starts an endless command, waits for the shell condition `once`, and ends it after that much more CPU time."""
    wait = f"until {once} || ! kill -0 $PPID; do sleep 0.02; done"
    return "sh", "-c", f"{command} & {wait}; {await_cpu_time('$!', seconds)}; kill $!; wait"


def record_until(start, condition, *arguments, recorder=(RECORDER,)):
    """Records a command that does not end by itself, until the growing perf.data meets the condition.

    The condition reads the file with `status=None`, because it is still incomplete.
    """
    def is_met():
        assert process.poll() is None, pathlib.Path("recorder.log").read_text()
        return perfglass("report", "--stats", status=None).returncode != 1 and condition()

    pathlib.Path("perf.data").unlink(missing_ok=True)
    with open("recorder.log", "w") as log:
        process = start(*recorder, "record", "-o", "perf.data", *arguments, stdin=subprocess.PIPE, stdout=log, stderr=log)
    wait_until(is_met)
    process.terminate()
    assert process.wait(120) in (0, 128 + signal.SIGTERM), pathlib.Path("recorder.log").read_text()
    process.stdin.close()


def assert_top_shows(start, text, *command):
    """Runs top on a command that does not end by itself, until one of its updates has the text."""
    top = start(PERFGLASS, "top", "--stdio", "-d", 0.2, "--iterations", 300, *command, stdout=subprocess.PIPE, text=True)
    assert any(text in line for line in top.stdout)
    top.terminate()
    top.communicate(timeout=120)


def report(*arguments, path="perf.data", **options):
    return as_json("report", "-i", path, *arguments, **options)


def self_samples(result, key="symbol"):
    """Samples by symbol, or by another key of the rows, over all events of a JSON report."""
    counts = collections.Counter()
    for event in result["events"]:
        for row in event["rows"]:
            counts[row[key]] += row["self"]
    return +counts


def parse_folded(text):
    stacks = collections.Counter()
    for line in text.splitlines():
        stack, count = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(count)
    return stacks


def folded(*arguments, path="perf.data", with_unseen=False, **options):
    """Whether a live recording has rows of unseen time depends on the user and on the machine's load, so they come only on request."""
    stacks = parse_folded(perfglass("export", "--format", "folded", "-i", path, *arguments, **options).stdout)
    return collections.Counter({stack: count for stack, count in stacks.items() if with_unseen or not re.fullmatch(UNSEEN_ROW, stack[-1])})


def folded_without_kernel(path="perf.data"):
    """The busier the machine, the more samples land in an interrupt or a context switch. Here they count for the interrupted function."""
    kernel = {row["symbol"] for event in report(path=path)["events"] for row in event["rows"] if row["path"].startswith("[kernel")}
    stacks = collections.Counter()
    for stack, count in folded(path=path).items():
        stacks[tuple(itertools.takewhile(lambda frame: frame not in kernel, stack))] += count
    return stacks


def samples_within(result, symbol):
    """Unlike the function's own samples, these do not fall when the machine is busy: see folded_without_kernel."""
    return sum(row["total"] for event in result["events"] for row in event["rows"] if row["symbol"] == symbol)


def assert_unwound(stacks, function, *callers):
    """Some stack passes through the function. Each that does has these callers above it, outermost first, or is marked as truncated.

    A single sample can be truncated by chance, for example in the loader. So a function is at fault only if all of many samples are.
    """
    whole = collections.Counter({stack: count for stack, count in stacks.items() if "[cut]" not in stack})
    # "strlen" also stands for __strlen_avx2, but "handler" must not match __run_exit_handlers.
    name = re.compile(rf"(?<![a-z]){re.escape(function)}(?![a-z])")
    through = [stack for stack in whole if any(map(name.search, stack))]
    assert through, stacks
    for stack in through:
        frames = iter(stack)
        assert all(caller in frames for caller in callers), stack
    never_whole = collections.Counter()
    for stack, count in stacks.items():
        never_whole[stack[-1]] += count
    for stack in whole:
        del never_whole[stack[-1]]
    assert max(never_whole.values(), default=0) < 10, stacks


def share(stacks, predicate):
    """The fraction of the samples whose stack meets the condition. That of a live recording depends on the machine's load."""
    return sum(count for stack, count in stacks.items() if predicate(stack)) / sum(stacks.values())


def notes(result):
    return "\n".join(result["health"]["notes"])


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def conda_prefix(package, version):
    """Installs a package from conda-forge, once, and returns its directory. It is for tests that are marked `full`."""
    prefix = ROOT / "build" / "peers" / f"{package}-{version}"
    prefix.parent.mkdir(exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not prefix.exists():
            run(tool("micromamba"), "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", f"{package}={version}", timeout=900)
    return prefix


def corpus(path=""):
    directory = os.environ.get("PERFGLASS_CORPUS") or pytest.skip("PERFGLASS_CORPUS is not set")
    return pathlib.Path(directory) / path


def needs_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def needs_kernel_symbols():
    needs_root()
    with open("/proc/kallsyms") as symbols:
        if not int(next((line for line in symbols if " T " in line), "0").split()[0], 16):
            pytest.skip("this kernel's symbols are hidden")


def needs_native(what):
    if RECORDER != PERFGLASS:
        pytest.skip(f"the emulated arm64 build {what}")


def needs_decoder():
    needs_native("has no x86 decoder")


def needs_perf_events():
    needs_native("has no perf events")


def needs_same_host():
    needs_native("takes this host's recordings for another's")


def unprivileged():
    """The start of a command line that runs perfglass as an ordinary user, from a copy that the user can reach."""
    return [*ordinary_user(), shutil.copy(PERFGLASS, os.getcwd())] if os.geteuid() == 0 else [PERFGLASS]


def ordinary_user():
    """The prefix that runs any command as an ordinary user who may sample."""
    if os.geteuid() != 0:
        return []
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel lets no ordinary user sample")
    return NOBODY


@functools.cache
def build_directory():
    directory = tempfile.TemporaryDirectory(prefix="perfglass-programs-")
    os.chmod(directory.name, 0o755)
    return directory


@functools.cache
def programs_digest():
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PROGRAMS.rglob("*")) if path.is_file())).hexdigest()


def compiled_once(source, command):
    """Runs a compiler, unless another worker or an earlier pass has done so for the same sources. Returns its output."""
    key = repr([words(command), os.stat(command[0]).st_mtime, programs_digest(), source.read_bytes()])
    directory = ROOT / "build" / "test-programs" / hashlib.sha256(key.encode()).hexdigest()[:20]
    directory.mkdir(parents=True, exist_ok=True)
    with open(directory / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / "finished").exists():
            run(*command, "-o", directory / source.stem, env=USERS_ENVIRONMENT)
            (directory / "finished").touch()
    return directory / source.stem


@functools.cache
def program(source, *flags, compiler=None):
    """Builds a file of tests/programs, once for each set of flags. C and C++ are built at -O2.

    Each worker has its own copy, because perfglass would notice if another test made a hard link to a file that it is recording.
    """
    source = PROGRAMS / source
    compiler = tool(compiler or {".cc": "g++", ".rs": "rustc"}.get(source.suffix, "gcc"))
    usual = () if source.suffix == ".rs" else ("-O2", "-D_GNU_SOURCE", "-pthread")
    directory = tempfile.mkdtemp(dir=build_directory().name)
    os.chmod(directory, 0o755)
    return pathlib.Path(shutil.copy(compiled_once(source, (compiler, *usual, source, *flags)), directory))


def wait_until(condition, seconds=60):
    """Returns the condition's first true value. Each try counts as a second at most, so a paused machine does not use up the time."""
    waited, began = 0, time.monotonic()
    while not (result := condition()):
        assert waited < seconds, "waited in vain"
        time.sleep(0.02)
        now = time.monotonic()
        waited, began = waited + min(now - began, 1), now
    return result


def await_stop(task):
    """Returns once every thread of the process is stopped by a signal. `task` is the id of any of its threads."""
    def is_stopped(thread):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return ") T " in (thread / "stat").read_text()
        return True  # It has exited since it was listed.

    wait_until(lambda: all(map(is_stopped, pathlib.Path(f"/proc/{task}/task").iterdir())))


def in_guest(directory, script, *options, perfglass=PERFGLASS):
    """Runs a script in the QEMU guest. It starts in `directory`, and leaves its results there."""
    tool("qemu-system-aarch64" if "arm64" in options else "qemu-system-x86_64")
    if SANITIZER:
        pytest.skip("the guest runs the ordinary build")
    (directory / "job.sh").write_text(script)
    fetched = run(ROOT / "tests" / "vm", *options, "--fetch", status=None, timeout=900)
    if fetched.returncode == NO_SUCH_KERNEL:
        pytest.skip(fetched.stderr.strip())
    return run(ROOT / "tests" / "vm", *options, directory, directory / "job.sh", env={**os.environ, "PERFGLASS": str(perfglass)},
               timeout=900)
