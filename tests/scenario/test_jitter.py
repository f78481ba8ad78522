"""jitter on this machine, tested for what holds under any load.

Other tasks add gaps, and may take the CPU just when a test's disturbance comes. So a test that needs a cause to be seen repeats its
disturbance until it is. tests/unit/gap_attribution.c tests how a gap is split, and `scripts/bench jitter-causes` how often that is right.
"""
import contextlib
import json
import os
import pathlib
import signal
import subprocess

import pytest

from jitter_support import MS, US, check_sums, total
from support import PERFGLASS, as_json, await_stop, needs_root, notes, perfglass, program, run, tool, unprivileged, wait_until

CPUS = sorted(os.sched_getaffinity(0))
CPU = CPUS[-1]
TRACEFS = "/sys/kernel/tracing"


def spinning_thread(process):
    """The id of the measuring thread, once it is at work."""
    def find():
        for thread in pathlib.Path(f"/proc/{process.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if (thread / "comm").read_text().startswith("jitter/") and int((thread / "schedstat").read_text().split()[0]) > 40 * MS:
                    return int(thread.name)
    return wait_until(find)


def spin(start, *arguments, command=(PERFGLASS,)):
    process = start(*command, "jitter", "-C", CPU, "-d", 0, "--json", *arguments, stdout=subprocess.PIPE)
    return process, spinning_thread(process)


def interrupt(process):
    process.send_signal(signal.SIGINT)
    output = process.communicate(timeout=60)[0]
    assert process.returncode == 0
    return json.loads(output)


def periods(output):
    return [tuple(map(int, line.split())) for line in output.splitlines()]


def needs_tracepoints():
    """Where tracefs is not mounted, this mounts it in a namespace of its own."""
    needs_root()
    if not os.path.isdir(f"{TRACEFS}/events") and run("unshare", "-m", "mount", "-t", "tracefs", "none", TRACEFS, status=None).returncode:
        pytest.skip("needs tracefs")


def needs_two_cpus():
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")


@pytest.mark.threaded
def test_a_saved_run_reports_the_same_and_perf_reads_it():
    result = as_json("jitter", "-C", CPU, "--duration", 2.2, "--gaps", "-o", "run.data")
    [cpu] = result["cpus"]
    check_sums(cpu)
    assert cpu["cpu"] == CPU and cpu["loop_ns"] > 0 and cpu["gaps"] == len(result["gaps"])
    assert cpu["watched_ns"] + cpu["reading_ns"] >= 2190 * MS
    assert all(gap["ns"] > US and gap["ns"] == sum(part["ns"] for part in gap["causes"]) for gap in result["gaps"])
    assert as_json("jitter", "-i", "run.data", "--gaps") == result
    assert os.stat("run.data").st_mode & 0o777 == 0o600
    lines = run(tool("perf"), "script", "-i", "run.data", "-F", "period,event").stdout.splitlines()
    assert sum(int(line.split()[0]) for line in lines if "jitter-gap" in line) == cpu["gap_ns"]


def test_count_and_threshold():
    result = json.loads(run(*unprivileged(), "jitter", "-C", CPU, "--count", 7, "--threshold", "200ns", "--gaps", "--json").stdout)
    assert result["threshold_ns"] == 200 and len(result["gaps"]) == 7 and min(gap["ns"] for gap in result["gaps"]) > 200


def test_a_competing_task_and_ipis_are_named(start):
    needs_tracepoints()
    needs_two_cpus()
    unseen = {"disturb", "IPI: function call", "timer"}

    def disturb():
        process, thread = spin(start, "--gaps")
        assert CPU not in os.sched_getaffinity(process.pid) and os.sched_getaffinity(thread) == {CPU}
        runs = periods(run("taskset", "-c", CPU, program("disturb.c"), "task", 200).stdout)
        run("taskset", "-c", CPUS[0], program("disturb.c"), "ipi", 200, thread)
        result = interrupt(process)
        assert "No tracepoints" not in notes(result)
        # The other task had the CPU when it read the clock, so that instant must lie in a gap that is put down to a task.
        # Nothing is known about the rest of its run, since our thread can preempt it.
        named = [gap for gap in result["gaps"] if any(part["kind"] == "task" for part in gap["causes"])]
        assert sum(any(0 <= begin - gap["time"] < gap["ns"] for gap in named) for begin, _ in runs) == 200
        [cpu] = result["cpus"]
        counted = sum(count["events"] for count in cpu["counts"] if count["name"] == "timer")
        assert total(cpu, "events", name="timer", kind="irq") <= counted
        assert "isolated" in " ".join(cpu["advice"])
        unseen.difference_update(cause["name"] for cause in cpu["causes"] if cause["evidence"] == "traced" and cause["gaps"])
        return not unseen

    wait_until(disturb)


def test_an_ordinary_user_gets_switches_and_what_root_would_add(start):
    if os.geteuid() != 0 and os.access(f"{TRACEFS}/events", os.R_OK):
        pytest.skip("this user may use tracepoints")
    process, _ = spin(start, command=unprivileged())
    run("taskset", "-c", CPU, program("disturb.c"), "task", 400)
    result = interrupt(process)
    assert "Tracepoints would name" in notes(result)
    assert total(result["cpus"][0], "ns", kind="task", name="another task") >= 400 * 50 * US


@pytest.mark.parametrize("ordinary", [False, True])
def test_our_own_thread_is_named_where_it_has_no_other_cpu(ordinary):
    command = unprivileged() if ordinary else [PERFGLASS]

    def gaps_of_own_thread():
        result = json.loads(run("taskset", "-c", CPU, *command, "jitter", "-d", 0.5, "--json").stdout)
        assert f"its own thread ran on CPU {CPU}" in notes(result)
        return total(result["cpus"][0], name="our own thread")

    wait_until(gaps_of_own_thread)


def test_a_killed_run_is_readable_as_far_as_it_got(start):
    process, _ = spin(start, "-o", "run.data", command=unprivileged())

    def watched_so_far():
        output = perfglass("jitter", "-i", "run.data", "--json", status=None).stdout
        return sum(cpu["watched_ns"] for cpu in json.loads(output)["cpus"]) if output else 0

    wait_until(lambda: watched_so_far() > 1000 * MS)
    process.kill()
    process.wait()
    result = as_json("jitter", "-i", "run.data", status=3)
    assert result["cpus"][0]["watched_ns"] > 1000 * MS and "killed" in notes(result)


def test_signal_is_sent_only_over_the_trigger(start):
    listener = start("sleep", 100)
    command = [PERFGLASS, "jitter", "-C", CPU, "--signal", listener.pid, "--json"]
    result = run(*command, "-d", 0.1, "--trigger", "1h")
    assert listener.poll() is None and "none was caught" in result.stderr and "caught" not in json.loads(result.stdout)
    result = json.loads(run(*command, "--count", 5, "--threshold", "200ns", "--gaps").stdout)
    assert listener.wait(timeout=60) == -signal.SIGUSR2 and result["caught"] == result["gaps"][0]


@pytest.mark.parametrize("as_root", [True, False])
def test_a_snapshot_shows_the_switch_in_the_gap_that_it_caught(start, as_root):
    if as_root:
        needs_root()
    process, thread = spin(start, "--snapshot=flight.data", "--trigger", "400ms", command=[PERFGLASS] if as_root else unprivileged())
    process.send_signal(signal.SIGSTOP)
    await_stop(thread)
    run("sleep", 0.5)
    process.send_signal(signal.SIGCONT)
    result = json.loads(process.communicate(timeout=60)[0])
    assert result["caught"]["ns"] > 400 * MS and result["caught"]["causes"][0]["kind"] == "task"
    assert any(line.startswith(">") and "switch" in line.lower() for line in result["snapshot"]["lines"])
    assert "switch" in perfglass("script", "--show-switch-events", "-i", "flight.data").stdout.lower()


def test_advice_comes_from_the_machines_settings(monkeypatch):
    state = pathlib.Path(f"sys/devices/system/cpu/cpu{CPU}/cpuidle/state0")
    state.mkdir(parents=True)
    for name, value in {"name": "C6", "latency": "133", "disable": "0"}.items():
        (state / name).write_text(value + "\n")
    monkeypatch.setenv("SYSFS_PATH", os.path.abspath("sys"))
    command = [*unprivileged(), "jitter", "-C", CPU, "-d", 0.05, "--json"]
    result = json.loads(run(*command).stdout)
    assert "C6 is enabled" in result["cpus"][0]["advice"][-1] and "133 us" in result["cpus"][0]["advice"][-1]
    assert result["counter"] == "clock_gettime", "this sysfs vouches for no cycle counter"
    (state / "disable").write_text("1\n")
    assert "C6" not in run(*command).stdout


@pytest.mark.parametrize("arguments, status, message", [
    ("-C 4000", 1, "CPU 4000 is offline or does not exist"), ("--threshold 5parsecs", 2, "500ns"), ("--threshold 0", 2, "at least"),
    ("--tracer function", 2, "hwlat, osnoise and timerlat"), ("--tracer hwlat", 1, "permission"), ("--priority 99", 2, "at most 98"),
    ("--priority 5", 1, "ulimit -r"), ("--signal 0", 2, "process id"), ("--signal 2147483647", 1, "No such process"),
    ("--trigger 5us", 2, "--signal or --snapshot"), ("-i x --count 3", 2, "--count"), ("--fail-above soon", 2, "0.5%"),
    ("--all-tasks", 1, "sudo"), ("-o missing/run.data", 1, "cannot create"), ("--html missing/page.html", 1, "cannot create")])
def test_errors(arguments, status, message):
    result = run("prlimit", "--rtprio=0", *unprivileged(), "jitter", *arguments.split(), status=status)
    assert message in result.stderr and not result.stdout
