"""The recorder under load: how many stacks it unwinds, when it loses samples, and what it costs if it never stops."""
import json
import os
import pathlib
import signal
import statistics
import subprocess
import tempfile
import time

from accounting import NOBODY
from harness import PERFGLASS, PERFS, PROGRAMS, ROOT, RUNS, WORK, Command, heading, row, run, words
from live import built

CPUS = len(os.sched_getaffinity(0))
BUSY_PYTHON: Command = ["/usr/bin/python3", "-c",
                        "import ast, inspect\nwhile True: compile(ast.unparse(ast.parse(inspect.getsource(ast))), '', 'exec')"]
SHORT_PROCESSES = int(os.environ.get("PERFGLASS_PROCESSES", "100000"))


def health_of(path: pathlib.Path) -> dict[str, int]:
    """The status is not checked, because it is 3 for a file that is still being written."""
    result = subprocess.run(words([PERFGLASS, "report", "--stats", "--json", "-i", path]), capture_output=True)
    health: dict[str, int] = json.loads(result.stdout)["health"]
    return health


def signal_all(processes: list["subprocess.Popen[bytes]"], number: int) -> None:
    for process in processes:
        process.send_signal(number)


def stacks_per_second(threads: int) -> float:
    """Lets the rings fill while the recorder is stopped, and times how long it takes to empty them and to answer a ping."""
    programs = [subprocess.Popen(words(BUSY_PYTHON)) for _ in range(CPUS)]
    path, (commands, to_recorder), (from_recorder, answers) = WORK / "workers.data", os.pipe(), os.pipe()
    recorder = subprocess.Popen(words([PERFGLASS, "record", "-q", "-o", path, "-F", 20000, "-m", "1G",
                                       "--control", f"fd:{commands},{answers}", "-p", ",".join(str(program.pid) for program in programs)]),
                                pass_fds=(commands, answers), env={**os.environ, "PERFGLASS_THREADS": str(threads)})

    def answer_time() -> float:
        os.write(to_recorder, b"ping\n")
        began = time.perf_counter()
        recorder.send_signal(signal.SIGCONT)
        os.read(from_recorder, 64)
        return time.perf_counter() - began

    def samples_so_far() -> int:
        time.sleep(0.6)
        return health_of(path)["samples"]

    try:
        answer_time()
        signal_all(programs, signal.SIGSTOP)
        rates, before = [], samples_so_far()
        for _ in range(RUNS + 1):
            recorder.send_signal(signal.SIGSTOP)
            signal_all(programs, signal.SIGCONT)
            time.sleep(0.5)
            signal_all(programs, signal.SIGSTOP)
            seconds, after = answer_time(), samples_so_far()
            rates.append((after - before) / seconds)
            before = after
        # The first round reads the unwind tables.
        return statistics.median(rates[1:])
    finally:
        signal_all(programs, signal.SIGKILL)
        for process in (*programs, recorder):
            process.wait()


def workers() -> None:
    if os.geteuid() != 0:
        print("\nOnly root may lock the rings that measure the recorder's workers.")
        return
    heading("Emptying rings that are full of CPython's stacks", "Workers", "Stacks a second")
    for threads in sorted({1, 2, CPUS}):
        row(threads, f"{stacks_per_second(threads):,.0f}")


def losses() -> None:
    crowd = built(PROGRAMS / "crowd.c")
    pythons: Command = ["sh", "-c", 'for i in $(seq $0); do timeout 3 "$@" & done; wait', CPUS, *BUSY_PYTHON]
    cases: dict[str, Command] = {
        "CPython on every CPU at 20,000 Hz": ["-F", 20000, *pythons],
        "The same, with a new file every 0.5 s": ["-F", 20000, "--switch-output=0.5s", *pythons],
        "1,000 runnable threads": ["./crowd", 1000, 5],
    }
    users: dict[str, list[str]] = {"As an ordinary user": []}
    if os.geteuid() == 0:
        users = {"As root": [], "As an ordinary user": NOBODY.split()}
    heading("Samples lost, with default rings", "Load", *users)
    for title, options in cases.items():
        cells = []
        for user in users.values():
            with tempfile.TemporaryDirectory() as directory:
                place = pathlib.Path(directory)
                place.chmod(0o777)
                run(["cp", PERFGLASS, crowd, place])
                run([*user, "./perfglass", "record", "-q", *options], place)
                files = [health_of(path) for path in place.glob("perf.data*")]
            lost = sum(file["lost"] for file in files)
            cells.append(f"{lost:,} of {lost + sum(file['samples'] for file in files):,}")
        row(title, *cells)


def small_rings() -> None:
    """These limits give each ring the size that the default ones give it on about 16 CPUs, and on hundreds."""
    limits = {"Default": 8 << 20, "16 KB copies": CPUS * 550 << 10, "8 KB copies": 0}
    heading("Whole stacks of an ordinary user with little locked memory", "Program", *limits)
    user = NOBODY.split() if os.geteuid() == 0 else []
    deep = built(ROOT / "tests" / "programs" / "deep_stack.c")
    commands: dict[str, Command] = {
        "g++": ["g++", "-O2", "-c", "-o", "/dev/null", "slow_service.cc"], "600 frames of recursion": ["./deep_stack", "recursion", 20000],
        "CPython at 999 Hz": ["-F", 999, "/usr/bin/python3", "interpreter.py", 2]}
    with tempfile.TemporaryDirectory() as directory:
        place = pathlib.Path(directory)
        place.chmod(0o777)
        run(["cp", PERFGLASS, deep, ROOT / "tests" / "programs" / "slow_service.cc", PROGRAMS / "interpreter.py", place])
        for title, command in commands.items():
            cells = []
            for limit in limits.values():
                run(["prlimit", f"--memlock={limit}", *user, "./perfglass", "record", "-q", *command], place)
                health = json.loads(run([PERFGLASS, "report", "--json"], place))["health"]
                cells.append(f"{100 - 100 * health['cut_stacks'] / health['samples']:.1f}%")
            row(title, *cells)


def thread_cost() -> None:
    program = built(PROGRAMS / "lock_load.c")
    recorders: dict[str, Command] = {"Not recorded": [], "perfglass": [PERFGLASS, "record", "-q", "-o", "ours.data"],
                                     "`perf record -g`": [PERFS[0], "record", "-q", "-N", "-g", "-o", "theirs.data"]}
    heading("Elapsed time of creating and joining a thread", *recorders)
    times: dict[str, list[float]] = {name: [] for name in recorders}
    for _ in range(RUNS):
        for name, recorder in recorders.items():
            rounds, _, _, elapsed = map(int, run([*recorder, program, "create", "0.5"]).split()[:4])
            times[name].append(elapsed / rounds / 1000)
    row(*(f"{statistics.median(each):.0f} us" for each in times.values()))


def watch_recorder(command: Command, file_seconds: float) -> tuple[float, float, list[float], int]:
    """Returns the elapsed time, the recorder's own CPU time, its resident MB over time, and how many files it wrote."""
    with tempfile.TemporaryDirectory() as directory:
        began, cpu_time, sizes = time.perf_counter(), 0.0, []
        recorder = subprocess.Popen(words([PERFGLASS, "record", "-q", "-e", "cpu-clock", "-F", 19, "-z", f"--switch-output={file_seconds}s",
                                           *command]), cwd=directory, stdout=subprocess.DEVNULL)
        clock = time.clock_gettime
        while recorder.poll() is None:
            # This is the id of a process's CPU clock, as clock_getcpuclockid gives it.
            cpu_time = clock(~recorder.pid << 3 | 2)
            sizes.append(int(pathlib.Path(f"/proc/{recorder.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6)
            time.sleep(0.2)
        return time.perf_counter() - began, cpu_time, [size for size in sizes if size], len(os.listdir(directory))


def always_on() -> None:
    heading("Recording at 19 Hz, with a new file at intervals", "Load", "Files", "The recorder's CPU time", "MB after a quarter",
            "MB at most")
    storm = built(ROOT / "tests" / "programs" / "storm.c")
    server: Command = ["sh", "-c", 'for i in $(seq $0); do timeout 61 "$@" & done; for i in $(seq 1000); do sleep 0.06; done; wait',
                       CPUS, "gzip", "-c", "/dev/urandom", "-f"]
    loads: dict[str, tuple[Command, float]] = {"Every CPU busy, and 1,000 short processes in a minute": (server, 60),
                                               f"{SHORT_PROCESSES:,} short processes": ([storm, SHORT_PROCESSES, "/bin/true"], 0.5)}
    for title, (command, file_seconds) in loads.items():
        elapsed, cpu_time, sizes, files = watch_recorder(command, file_seconds)
        row(title, files, f"{cpu_time:.2f} s in {elapsed:.0f} s ({100 * cpu_time / elapsed:.2f}%)", f"{sizes[len(sizes) // 4]:.0f}",
            f"{max(sizes):.0f}")
