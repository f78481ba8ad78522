"""Every way of recording stores the kernel's CPU time totals. The benchmark measures how accurate the shares are."""
import json
import os
import resource
import shutil
import signal
import subprocess

import pytest

from support import (PERFGLASS, SMALL_STACKS, as_json, await_cpu_time, folded, needs_root, notes, ordinary_user, perfglass, program, record,
                     report, run, tool, unprivileged, wait_until)

MS = 10**6
KERNEL, SETUID = "[kernel, not sampled]", "[setuid or unreadable program, not sampled]"
MOSTLY_KERNEL = ("main:in_kernel:300000:1", "main:alpha:100000:1")


def phases():
    return program("phases.c")


def rows_of(result, key="symbol"):
    return {row[key]: row["self_period"] for row in result["events"][0]["rows"]}


def assert_adds_up(result, least_ms):
    """The workloads use a given CPU time however busy the machine is, and whatever gave no samples is a row."""
    health = result["health"]
    assert health["cpu_ns"] >= least_ms * MS and health["elapsed_ns"] > 0
    # Time that the hypervisor stole can give samples, though it is no CPU time.
    assert 0.92 * health["cpu_ns"] <= result["events"][0]["period"] <= 1.08 * max(health["cpu_ns"], health["elapsed_ns"])


def assert_kernel_has_the_unseen_time(result):
    rows = rows_of(result)
    assert rows["alpha"] and rows[KERNEL] > rows.get("[unexplained, not sampled]", 0)


@pytest.mark.parametrize("options", [(), ("--overwrite",), ("--overwrite", "--call-graph", "fp"), ("-e", "{cpu-clock,page-faults}:S"),
                                     ("-e", "cpu-clock,page-faults"), ("-z",), ("--no-inherit",)], ids=" ".join)
def test_kernel_time_is_a_row_in_every_mode(options):
    run(*unprivileged(), "record", *(() if "-e" in options else ("-e", "cpu-clock")), *options, phases(), *MOSTLY_KERNEL)
    result = report()
    assert_adds_up(result, 400)
    assert_kernel_has_the_unseen_time(result)
    assert result["health"]["good"] is False


def test_kernel_time_is_a_row_for_a_process_that_the_command_does_not_wait_for():
    run(*unprivileged(), "record", "-e", "cpu-clock", "sh", "-c", f"({phases()} {' '.join(MOSTLY_KERNEL)} &) | cat; sleep 0.1")
    assert_kernel_has_the_unseen_time(report())


def test_a_pipe_carries_the_totals_and_perf_still_reads_it():
    piped = run(*unprivileged(), "record", "-e", "cpu-clock", "-o", "-", phases(), *MOSTLY_KERNEL, text=False)
    result = json.loads(perfglass("report", "-i", "-", "--json", input=piped.stdout, text=False).stdout)
    assert_adds_up(result, 400)
    assert KERNEL in rows_of(result) and b"in the kernel could not be sampled" in piped.stderr
    theirs = run(tool("perf"), "script", "-i", "-", "-F", "time", "-G", input=piped.stdout, text=False)
    assert len(theirs.stdout.split()) == result["health"]["samples"]


@pytest.mark.parametrize("mode", ["--overwrite", "--no-overwrite"])
def test_top_has_the_same_rows(mode):
    text = run(*unprivileged(), "top", "-e", "cpu-clock", mode, "--json", "-d", 0.1, "sh", "-c",
               f"exec {phases()} {' '.join(MOSTLY_KERNEL)} >/dev/null").stdout
    result = json.loads(text)
    assert result["health"]["cpu_ns"] >= 400 * MS
    assert_kernel_has_the_unseen_time(result)


def test_flame_draws_the_unseen_time():
    run(*unprivileged(), "flame", "-e", "cpu-clock", "-o", "out.svg", "--", phases(), *MOSTLY_KERNEL)
    assert f"<title>{KERNEL}" in open("out.svg").read()


@pytest.fixture(params=[0o4755, 0o711], ids=["setuid", "execute-only"])
def protected(request):
    needs_root()
    if os.statvfs(".").f_flag & os.ST_NOSUID and request.param & 0o4000:
        pytest.skip("the temporary directory is mounted nosuid")
    os.chmod(shutil.copy(phases(), "protected"), request.param)
    return "./protected"


@pytest.mark.parametrize("is_child", [True, False])
def test_a_program_that_events_cannot_follow_is_a_row(protected, is_child):
    command = f"{protected} main:alpha:200000:1"
    run(*unprivileged(), "record", "-e", "cpu-clock", *(("sh", "-c", f"{command}; true") if is_child else command.split()))
    result = report("--sort", "comm,symbol")
    row = result["events"][0]["rows"][0]
    assert (row["comm"], row["symbol"]) == ("protected", SETUID) and row["self_period"] >= 180 * MS
    assert result["health"]["good"] is False and "executed a setuid or unreadable file" in notes(result)


def test_stat_says_what_it_could_not_count(protected):
    result = run(*unprivileged(), "stat", "--json", "sh", "-c", f"{protected} main:alpha:200000:1; true")
    health = json.loads(result.stdout)["health"]
    assert health["good"] is False and health["unseen"][0]["reason"] == SETUID and "was not counted" in result.stderr
    assert json.loads(perfglass("stat", "--json", phases(), "main:alpha:100000:1").stdout)["health"]["cpu_ns"] >= 100 * MS


def test_a_process_that_we_may_not_measure_is_a_row(start):
    needs_root()
    theirs = start(shutil.copy(phases(), "./theirs"), "main:alpha:60000000:1")
    ours = start(*ordinary_user(), phases(), "main:beta:60000000:1")
    wait_until(lambda: open(f"/proc/{ours.pid}/comm").read() == "phases\n" and open(f"/proc/{theirs.pid}/comm").read() == "theirs\n")
    said = run(*unprivileged(), "record", "-e", "cpu-clock", "-p", f"{theirs.pid},{ours.pid}", "sh", "-c",
               f"{await_cpu_time(theirs.pid)}; {await_cpu_time(ours.pid)}").stderr
    result = report("--sort", "comm")
    assert f"Leaving out process {theirs.pid}" in said and f"(theirs, pid {theirs.pid})" in notes(result)
    assert rows_of(result, "comm")["theirs"] >= 60 * MS and result["health"]["good"] is False


def test_a_child_that_outlives_the_command_is_mentioned(start):
    recorder = start(PERFGLASS, "record", "-q", "sh", "-c", f"{phases()} main:alpha:60000000:1 &")
    assert recorder.wait() == 0
    assert "1 child process was still running" in notes(report())


def test_stat_mentions_a_child_that_outlives_the_command_even_if_it_is_not_on_a_cpu():
    os.mkfifo("release")
    said = perfglass("stat", "sh", "-c", "cat release >/dev/null 2>&1 &").stderr
    with open("release", "w"):
        assert "still running when the command ended" in said
    assert "still running" not in perfglass("stat", "-r", 5, "sh", "-c", "true & true & wait").stderr


def test_a_sleeping_program_is_not_called_a_cpu_problem():
    said = record(phases(), "main:alpha:30000:1", "main:asleep:300000:1").stderr
    assert "mostly waiting" in said and report()["health"]["elapsed_ns"] >= 330 * MS


def test_each_switched_file_has_its_own_totals(start):
    recorder = start(PERFGLASS, "record", "-q", "-e", "cpu-clock", "--switch-output", "sh", "-c",
                     f"{phases()} main:alpha:200000:1; kill -USR2 $PPID; until [ $(ls perf.data.2* | wc -l) = 2 ]; do sleep 0.05; done;"
                     f"{phases()} main:beta:200000:1", stdout=subprocess.DEVNULL)
    assert recorder.wait() == 0
    first, second = (report(path=name) for name in sorted(name for name in os.listdir() if name.startswith("perf.data.2")))
    assert "beta" not in rows_of(first) and "alpha" not in rows_of(second)
    assert_adds_up(first, 190)
    assert_adds_up(second, 190)


def test_a_pause_is_left_out_of_the_totals(start):
    os.mkfifo("control")
    os.mkfifo("ack")
    record("-e", "cpu-clock", "-D", -1, "--control", "fifo:control,ack", "sh", "-c",
           f"{phases()} main:alpha:400000:1; echo enable >control; head -c 4 ack; {phases()} main:beta:100000:1")
    result = report()
    assert "alpha" not in rows_of(result) and result["health"]["cpu_ns"] < 400 * MS
    assert_adds_up(result, 100)


@pytest.mark.parametrize("stacks, used_ms, covered_ms", [("fp", 800, 600), ("dwarf,512", 2600, 2300)])
def test_a_snapshot_accounts_only_for_the_time_that_it_covers(stacks, used_ms, covered_ms, one_cpu):
    record("-e", "cpu-clock", "--overwrite", "-m", 4, "--call-graph", stacks, phases(), f"main:alpha:{used_ms * 1000}:1")
    health = report()["health"]
    # The history is what fits into -m, about 0.6 s, plus what came since it was last trimmed, which is done every second.
    assert health["samples"] > 0 and health["cpu_ns"] < covered_ms * MS and health["good"] is not None


def test_a_parent_of_short_threads_keeps_its_samples_and_its_stacks():
    """It is a grandchild, on one CPU. Where contexts are swapped, it gets under a tenth of its samples."""
    truth = json.loads(record(*SMALL_STACKS, "-e", "cpu-clock", "taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c",
                              f"{phases()} spawner:alpha:300:1000; true").stdout)
    assert rows_of(report())["alpha"] > truth["alpha"] / 2
    assert not [stack for stack in folded() if "[cut]" in stack and "clone" in stack[stack.index("[cut]") + 1]]


def timer_period():
    """The sample of a timer that fired late can have a longer one."""
    return min(sample["period"] for sample in as_json("script")["samples"])


def test_a_frequency_gives_a_period_that_no_loop_is_locked_to():
    periods = set()
    for _ in range(3):
        record("-e", "cpu-clock", "-F", 1000, phases(), "main:alpha:20000:1")
        periods.add(timer_period())
    assert len(periods) > 1 and all(975_000 < period <= 980_000 for period in periods)
    # A shorter period than the kernel's limit allows would be throttled.
    limit = int(open("/proc/sys/kernel/perf_event_max_sample_rate").read())
    record("-e", "cpu-clock", "-F", "max", "--call-graph", "none", phases(), "main:alpha:20000:1")
    assert timer_period() > 10**9 / limit
    record("-e", "cpu-clock", "-c", 1_000_000, phases(), "main:alpha:20000:1")
    assert timer_period() == 1_000_000


@pytest.mark.plain
def test_the_exit_times_are_the_first_and_only_pinned_events(stand_in):
    """Only then does the kernel exchange the right times when it swaps two contexts."""
    machine = stand_in("skylake", "6.12")
    pid = int(record("sh", "-c", "echo $$", env=machine.env).stdout)
    opened = [request for request in machine.opens() if request["result"] == "ok" and request["tid"] == pid]
    cpus = sorted({request["cpu"] for request in opened})
    first, others = opened[:len(cpus)], opened[len(cpus):]
    assert [request["cpu"] for request in first if request["inherit_stat"] and request["pinned"]] == cpus and len(others) >= 4
    # Any CPU writes to the ring of an event with inherit_stat, so it must not be one of those that each CPU has.
    assert not any(request["inherit_stat"] or request["pinned"] for request in others)
    # Either of these would stop the threads of a pool from swapping, which makes each of their switches slow.
    sample_read = 1 << 4
    assert all(request["inherit"] and not request["sample_type"] & sample_read for request in others)


@pytest.mark.plain
@pytest.mark.parametrize("children", [2, 3])
def test_a_parent_gets_an_event_that_is_not_inherited_once_three_children_have_exited(stand_in, children):
    machine = stand_in("skylake", "6.1")
    pid = int(record("sh", "-c", f"{phases()} spawner:alpha:100:{children} >/dev/null & echo $!; wait", env=machine.env).stdout)
    own = [request for request in machine.opens() if request["cpu"] == -1 and not request["inherit"] and request["tid"] == pid]
    assert {request["type"] for request in own} == ({0, 1} if children == 3 else set())


@pytest.mark.parametrize("attaches", [False, True])
def test_each_thread_has_its_own_time_on_the_last_cpu(start, attaches):
    """The threads take turns there with each other, and with a process that is not recorded."""
    pin = (tool("taskset"), "-c", max(os.sched_getaffinity(0)))
    start(*pin, phases(), "main:beta:60000000:1")
    build = f"{program('small_build.c')} 0.03 & {program('small_build.c')} 0.09; wait"
    os.mkfifo("gate")
    if attaches:
        shell = start(*pin, "sh", "-c", f"read x <gate; {build}; echo >gate")
        record("-p", shell.pid, "sh", "-c", "echo >gate; read x <gate")
    else:
        record(*pin, "sh", "-c", build)
    times = sorted(task["running_ns"] for task in report("--tasks")["tasks"] if task["name"] in ("small_build", "optimiser"))
    assert len(times) == 4 and all(time > 0.97 * least * MS for time, least in zip(times, (30, 30, 90, 90)))


def test_the_first_child_owns_its_unseen_time():
    """On one CPU, the shell's first child takes over the events that were opened, and so exits without reporting its time."""
    run(tool("taskset"), "-c", min(os.sched_getaffinity(0)), *unprivileged(), "record", "-e", "cpu-clock", "sh", "-c",
        f"{phases()} main:in_kernel:200000:1; true")
    row = report("--sort", "comm,symbol")["events"][0]["rows"][0]
    assert (row["comm"], row["symbol"]) == ("phases", KERNEL) and row["self_period"] >= 150 * MS


@pytest.mark.plain
@pytest.mark.parametrize("options", [(), ("--overwrite", "--call-graph", "fp"), ("-e", "cycles,instructions")], ids=" ".join)
def test_256_cpus_need_no_more_than_1024_descriptors(stand_in, options):
    record(*options, phases(), "thread:alpha:20000:3", env=stand_in("256-cpus").env,
           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    assert "alpha" in rows_of(report())


def test_interrupted_commands_are_not_compared_as_whole_runs(start):
    record(phases(), "main:alpha:50000:1", output="whole.data")
    recorder = start(PERFGLASS, "record", "-q", "sh", "-c",
                     f"{phases()} main:alpha:50000:1; touch started; exec {phases()} main:alpha:60000000:1")
    wait_until(lambda: os.path.exists("started"))
    recorder.send_signal(signal.SIGTERM)
    recorder.wait()
    assert [side["ran_to_end"] for side in as_json("diff", "whole.data", "perf.data")["runs"]] == [True, False]


@pytest.mark.plain
def test_c2c_leaves_locked_memory_for_its_watchpoints(stand_in):
    """The rings of a recording are its mappings of perf events.

    All processes of a user share perf_event_mlock_kb, and other tests may have used it up. So perfglass is told that it is 0,
    and gets the same amount through ulimit -l, which each process has to itself.
    """
    machine = stand_in("guest-without-pmu", files={"proc/sys/kernel/perf_event_mlock_kb": 0})
    allowed = 516 * machine.machine.cpus + 64  # the kernel's default for each CPU, and the smallest usual ulimit -l
    if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < allowed << 10:
        pytest.skip(f"the hard limit on locked memory is below {allowed} KB")
    maps = run(*unprivileged(), "c2c", "record", "sh", "-c", "grep perf_event /proc/$PPID/maps", env=machine.env,
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (allowed << 10, allowed << 10))).stdout
    ranges = [[int(address, 16) for address in line.split()[0].split("-")] for line in maps.splitlines()]
    assert ranges and sum(end - start for start, end in ranges) // 1024 <= allowed - 8 * 36
