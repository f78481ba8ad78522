"""Wall time from constructed recordings, whose right answers are exact, and from other people's."""
import collections
import json
import pathlib
import random
import re

import pytest

import perf_data
from schedule_data import (BLOCKED, PID, PREEMPTION, RUNNING, RUNNING_OR_RUNNABLE, SLEEPING, UNINTERRUPTIBLE, Schedule, nanoseconds,
                           wall_recording)
from support import corpus, folded, in_guest, notes, perfglass, program, report, run, tool

NOT_CAUGHT, NOT_SAMPLED = "[blocked, stack not caught]", "[running, not sampled]"


def stacks(*arguments, **options):
    """The microseconds of each folded stack."""
    return {";".join(stack): round(time / 1000) for stack, time in folded(*arguments, with_unseen=True, **options).items()}


def times(keys, *arguments, **options):
    """The microseconds of wall time for each value of the sort keys."""
    wall = report("--sort", keys, *arguments, **options)["events"][0]
    assert (wall["name"], wall["unit"]) == ("wall", "ns")
    sums = collections.Counter()
    for row in wall["rows"]:
        values = tuple(row[key] for key in keys.split(","))
        sums[values if "," in keys else values[0]] += row["self_period"]
    return {key: round(time / 1000) for key, time in sums.items() if time}


def with_every_state():
    recording = wall_recording()
    for time in (1000, 2000, 3000):
        recording.event("cpu-clock", PID, time, "main;compute")
    recording.switch_out(PID, 5000, preempted=True)
    recording.switch_in(PID, 12000)
    recording.waits(PID, 12000, 40000, "main;load;read", "file", target="/data/a;b")
    recording.waits(PID, 52000, 20000)
    recording.switch_out(PID, 72000)
    recording.catch(PID, 73000, "main;take;__lll_lock_wait", "futex", address=0x1234)
    recording.fact("end", 100000)
    return recording


def test_all_of_a_threads_time_is_accounted_for():
    with_every_state().write()
    assert stacks() == {"app;main;compute": 3000, f"app;{NOT_SAMPLED}": 2000, "app;[runnable]": 7000, f"app;{NOT_CAUGHT}": 20000,
                        "app;main;load;read;[blocked: file /data/a:b]": 40000,
                        "app;main;take;__lll_lock_wait;[blocked: lock 0x1234]": 28000}
    assert times("state") == {"running": 5000, "runnable": 7000, "blocked": 88000}
    assert times("wait") == {"[running]": 5000, "[runnable]": 7000, "[stack not caught]": 20000, "file /data/a;b": 40000,
                             "lock 0x1234": 28000}
    assert "No stack was caught for 20.0 ms" in notes(report())


def test_a_wait_is_the_self_time_of_the_function_that_asked_for_it():
    with_every_state().write()
    assert times("symbol") == {"compute": 3000, "load": 40000, "take": 28000, NOT_SAMPLED: 2000, "[runnable]": 7000, NOT_CAUGHT: 20000}
    assert times("state", "--symbols", "load") == {"blocked": 40000}
    assert re.search(r"40\.00% +app .* load\n", perfglass("report", "--no-children", "-g", "none").stdout)


def test_the_recorded_events_keep_their_own_samples():
    with_every_state().write()
    result = report()
    assert [(event["name"], event["samples"]) for event in result["events"]] == [("wall", 0), ("cpu-clock", 3)]
    assert (result["health"]["samples"], result["health"]["unnamed"]) == (3, 0)
    assert folded("--event", "cpu-clock") == {("app", "main", "compute"): 3}
    assert "Health: 3 samples" in perfglass("annotate").stdout


def test_time_ranges_cut_intervals():
    with_every_state().write()
    ranges = " ".join(f"{nanoseconds(first) / 1e9:.6f},{nanoseconds(last) / 1e9:.6f}" for first, last in [(10000, 22000), (20000, 32000)])
    assert times("state", "--time", ranges) == {"runnable": 2000, "blocked": 20000}


def test_waits_that_cross_the_start_count_and_pauses_do_not():
    recording = wall_recording(state=BLOCKED)
    recording.fact("state", 0, RUNNING_OR_RUNNABLE, tid=78)
    recording.name(78, "other")
    recording.catch(PID, 500, "main;idle", "signal")
    recording.switch_in(78, 3000)
    recording.fact("end", 30000)
    recording.born(79, 40000)
    recording.fact("begin", 90000)
    recording.fact("state", 90000, BLOCKED, tid=PID)
    recording.catch(PID, 91000, "main;idle", "signal")
    recording.fact("end", 100000)
    recording.write()
    assert times("tid,state") == {(PID, "blocked"): 40000, (78, "runnable"): 3000, (78, "running"): 27000}


def test_lost_switches_give_an_unknown_state():
    recording = wall_recording()
    recording.switch_out(PID, 1000)
    recording.catch(PID, 2000, "main;nap", "timer")
    recording.fact("loss", 50000, nanoseconds(20000))
    recording.fact("state", 50000, RUNNING, tid=PID)
    recording.switch_out(PID, 60000)
    recording.switch_out(PID, 70000, preempted=True)
    recording.fact("end", 100000)
    recording.write()
    assert times("state") == {"running": 11000, "blocked": 19000, "unknown": 40000, "runnable": 30000}
    assert report()["health"]["good"] is False and "unknown for 40.0 ms" in notes(report())


def test_a_tid_that_is_used_again_is_a_new_thread():
    recording = wall_recording()
    for start, name in ((0, "first"), (50000, "second")):
        recording.born(80, start, name)
        recording.switch_in(80, start + 1000)
        recording.exits(80, start + 5000)
        recording.switch_out(80, start + 5010)
    recording.fact("end", 100000)
    recording.write()
    assert times("comm,state", "--tid", 80) == {(name, state): time for name in ("first", "second")
                                                for state, time in (("runnable", 1000), ("running", 4000))}


def split_of_short_waits(delay_chance):
    """As on a real machine, a poll takes 40 us, so it catches few of the shortest waits. It cannot catch one that is over."""
    generator, recording = random.Random(1), wall_recording()
    recording.fact("run delay", 0, 0, tid=PID)
    truth, now, delays = collections.Counter(), 0, 0
    for length in generator.choices([50, 200, 1000, 10000], [200, 50, 10, 1], k=12000):
        delay = generator.uniform(1000, 4000) if generator.random() < delay_chance else 0
        recording.switch_out(PID, now)
        if generator.random() < (length - 40) / 2000:
            recording.catch(PID, now + length / 2, f"main;sleep_{length}", "timer", interval=2000)
        now, delays = now + length + delay, delays + delay
        recording.switch_in(PID, now)
        truth[f"sleep_{length}"] += length + delay
        now += 10
    recording.fact("run delay", now, round(delays * 1000), tid=PID)
    recording.fact("end", now)
    recording.write()
    return truth, delays


@pytest.mark.parametrize("delay_chance, points", [(0, 0.01), (0.05, 5)])
def test_uncaught_short_waits_are_shared_out_and_marked(delay_chance, points):
    truth, delays = split_of_short_waits(delay_chance)
    found, whole = times("symbol"), sum(truth.values())
    assert {name: 100 * found[name] / whole for name in truth} == pytest.approx({name: 100 * time / whole for name, time in truth.items()},
                                                                                abs=points)
    assert times("state").get("runnable", 0) == pytest.approx(delays, abs=2)
    assert sum(times("state").values()) == pytest.approx(whole + 12000 * 10, abs=3)
    result = report()
    rows = {row["symbol"]: row for row in result["events"][0]["rows"]}
    assert rows["sleep_50"]["estimated_total_period"] > 0.95 * rows["sleep_50"]["total_period"]
    assert rows["sleep_10000"]["estimated_total_period"] <= delay_chance * rows["sleep_10000"]["total_period"]
    assert ("The machine was loaded" in notes(result)) == bool(delay_chance)
    assert re.search(r"~\d+\.\d% .* sleep_50 ", perfglass("report").stdout)
    assert "Estimated" in perfglass("report", "--no-children").stdout
    assert "app;main;sleep_50;[blocked: timer, estimated]" in stacks()


def test_delay_goes_to_the_stack_whose_caught_waits_were_delayed():
    """One long sleep in five waits 2 ms for a CPU. The short ones are ten times as many, and never do."""
    recording, now = wall_recording(), 0
    recording.fact("run delay", 0, 0, tid=PID)
    for number in range(100):
        now = recording.waits(PID, now + 1, 3000 if number % 5 == 0 else 1000, "main;long" if number % 2 else None, interval=2000)
        for short in range(10):
            now = recording.waits(PID, now + 1, 50, "main;short" if (short, number % 4) == (0, 0) else None, interval=2000)
    recording.fact("run delay", now + 1, 40_000_000, tid=PID)
    recording.fact("end", now + 2)
    recording.write()
    found = times("symbol")
    assert (found["long"], found["short"]) == pytest.approx((140000, 50000), abs=2)


def test_waits_of_a_length_that_was_never_caught_are_not_blamed_on_others():
    recording, now = wall_recording(), 0
    for number in range(100):
        now = recording.waits(PID, now, 20)
        now = recording.waits(PID, now + 5, 900, "main;slow" if number % 2 else None) + 5
    recording.fact("end", now)
    recording.write()
    assert times("symbol") == {"slow": 90000, NOT_CAUGHT: 2000, NOT_SAMPLED: 1000}


def test_recorded_wake_ups_end_the_blocked_time_and_name_the_waker():
    recording = wall_recording()
    recording.fact("state", 0, RUNNING, tid=78)
    recording.name(78, "producer")
    for start, waker in ((0, (PID, 78)), (50000, (0, 0))):
        recording.switch_out(PID, start)
        recording.catch(PID, start + 1000, "main;consume;read", "pipe")
        recording.fact("wake-up", start + 30000, *waker, tid=PID)
        recording.switch_in(PID, start + 34000)
    recording.fact("end", 100000)
    recording.write()
    assert times("state,waker", "--tid", PID) == {("blocked", "producer"): 30000, ("blocked", "[interrupt]"): 30000,
                                                  ("runnable", None): 8000, ("running", None): 32000}
    assert stacks()["app;main;consume;read;[runnable]"] == 8000


def test_what_yama_withholds_is_named():
    recording = wall_recording()
    recording.waits(PID, 0, 50000, "", "pipe")
    recording.fact("polling", 50000, 50, 50 * 10**6, 0, 1)
    recording.fact("end", 50000)
    recording.write()
    assert stacks() == {"app;[blocked: pipe]": 50000}
    assert "kernel.yama.ptrace_scope" in notes(report())


@pytest.mark.parametrize("namespace_offset", [0, 5000])
def test_the_schedulers_tracepoints_for_the_whole_system(namespace_offset):
    """In a pid namespace, the tracepoints' own fields have other ids than the samples."""
    recording = Schedule("sched:sched_switch", "sched:sched_waking", switch_records=False)
    recording.name(78, "helper")

    def switch(tid, time, state, next_tid, stack=""):
        recording.traced_switch(tid, time, state, next_tid and next_tid + namespace_offset, stack, tid and tid + namespace_offset)

    switch(78, 0, SLEEPING, 0, "main;serve;pipe_loop;read")
    switch(PID, 0, UNINTERRUPTIBLE, 0, "main;save;fsync")
    recording.traced_wake_up(0, 30000, PID + namespace_offset, in_interrupt=True)
    switch(0, 31000, PREEMPTION, PID)
    recording.traced_wake_up(PID, 40000, 78 + namespace_offset)
    switch(PID, 42000, PREEMPTION, 78, "main;compute")
    switch(78, 50000, SLEEPING, PID, "main;serve;pipe_loop;read")
    switch(PID, 60000, SLEEPING, 0)
    recording.write()
    assert stacks() == {"app;main;save;fsync;[blocked: file]": 30000, "app;main;save;fsync;[runnable]": 1000, f"app;{NOT_SAMPLED}": 21000,
                        "app;main;compute;[runnable]": 8000, "helper;main;serve;pipe_loop;read;[blocked]": 50000,
                        "helper;main;serve;pipe_loop;read;[runnable]": 2000, f"helper;{NOT_SAMPLED}": 8000}
    assert times("waker", "--comms", "helper")["app"] == 40000
    assert "estimated" not in notes(report()) and "wake-ups" not in notes(report())


@pytest.mark.parametrize("event", ["sched:sched_switch", "context-switches"])
def test_stacks_at_switches_with_switch_records(event):
    """simpleperf's --trace-offcpu has this form. One long wait outweighs many short ones."""
    recording, now = Schedule("cpu-clock", event), 0
    recording.switch_in(PID, 0)
    for stack, length in [("main;often;nanosleep", 100)] * 50 + [("main;rarely;nanosleep", 45000)]:
        if event == "context-switches":
            recording.event(event, PID, now + 9, stack)
        else:
            recording.traced_switch(PID, now + 9, SLEEPING, 4321, stack)
        now = recording.waits(PID, now + 10, length)
    recording.write()
    assert stacks() == {"app;main;often;nanosleep;[blocked: timer]": 5000, "app;main;rarely;nanosleep;[blocked: timer]": 45000,
                        f"app;{NOT_SAMPLED}": 510}
    assert folded("--event", event) == {("app", "main", "often", "nanosleep"): 50, ("app", "main", "rarely", "nanosleep"): 1}


def test_sched_switch_for_one_task_gives_upper_bounds_and_says_so():
    recording = Schedule("sched:sched_switch", switch_records=False)
    recording.traced_switch(PID, 0, SLEEPING, 4321, "main;first")
    recording.traced_switch(PID, 30000, PREEMPTION, 4321, "main;second")
    recording.traced_switch(PID, 40000, SLEEPING, 4321, "main;third")
    recording.write()
    assert stacks() == {"app;main;first;[blocked, estimated]": 30000, "app;[state unknown]": 10000}
    assert report()["health"]["good"] is False and "--switch-events" in notes(report())


@pytest.mark.parametrize("in_raw_data", [False, True])
def test_perfs_off_cpu(in_raw_data):
    """perf gives the totals times near 2**64. Its newer versions put each sample's contents into the raw data."""
    recording = Schedule("cpu-clock", "offcpu-time", switch_records=False, raw=in_raw_data)
    for time in (0, 50000, 100000):
        recording.event("cpu-clock", PID, time, "main;compute")
    for number, (stack, length) in enumerate([("main;ask;read", 70 * 10**6), ("main;nap;nanosleep", 20 * 10**6)]):
        time, chain = 0xffffffff00000000 + number, recording.chain(stack)
        if in_raw_data:
            recording.event("offcpu-time", 0, 0, raw=recording.pack("ii", PID, PID) + recording.words([length, len(chain), *chain, 0]),
                            exact_time=time)
        else:
            recording.event("offcpu-time", PID, 0, stack, period=length, exact_time=time)
    recording.write()
    assert stacks() == {"app;main;compute": 3000, "app;main;ask;read;[blocked]": 70000, "app;main;nap;nanosleep;[blocked: timer]": 20000}
    assert report()["health"]["elapsed_ns"] == 10**8
    assert "needs each sample's time" in perfglass("export", "--format", "chrome", status=1).stderr


def test_switch_records_alone_give_wall_time_on_request():
    recording = Schedule("cpu-clock")
    recording.event("cpu-clock", PID, 0, "main")
    recording.waits(PID, 1000, 9000)
    recording.write()
    assert [event["name"] for event in report()["events"]] == ["cpu-clock"]
    assert stacks("--event", "wall") == {"app;main": 1000, "app;[blocked]": 9000}
    assert times("state") == {"running": 1000, "blocked": 9000}


@pytest.mark.parametrize("arguments", [("--event", "wall"), ("--sort", "state"), ("--no-idle",)])
def test_a_plain_recording_has_no_wall_time(arguments):
    perf_data.of_stacks({("main",): 3})
    assert "Record with --wall" in perfglass("report", *arguments, status=1).stderr


def test_the_result_does_not_depend_on_the_number_of_threads(monkeypatch):
    split_of_short_waits(0.05)
    outputs = set()
    for threads in ("1", "5"):
        monkeypatch.setenv("PERFGLASS_THREADS", threads)
        outputs.add(perfglass("report").stdout + perfglass("export", "--format", "folded").stdout)
    assert len(outputs) == 1


def test_run_times_equal_those_of_perf_sched():
    """perf leaves out each thread's first run, whose start it has not seen."""
    path = corpus("guest/perf/tracepoints.data")
    lines = run(tool("perf"), "script", "-f", "--ns", "-F", "cpu,time,event,trace", "-i", path).stdout
    expected, since = collections.Counter(), {}
    for cpu, time, previous in re.findall(r"\[(\d+)\] +([\d.]+): +sched:sched_switch: .*?prev_pid=(\d+)", lines):
        expected[int(previous)] += (float(time) - since.get(cpu, float(time))) * 1e6
        since[cpu] = float(time)
    found = times("tid,state", path=path)
    busiest = [tid for tid, _ in expected.most_common(4) if tid]
    assert len(busiest) >= 3
    assert {tid: found[tid, "running"] for tid in busiest} == pytest.approx({tid: expected[tid] for tid in busiest}, rel=0.02)


@pytest.mark.full
@pytest.mark.guest
def test_real_recordings_of_perf_blame_the_long_waits(scratch):
    """The rings hold the whole run, and the files are in the guest's memory, so perf loses nothing while the host is busy."""
    forms = {"sched": "sched record -g", "system": "record -a -e sched:sched_switch -g", "task": "record -e sched:sched_switch -g",
             "switches": "record -e cpu-clock -e sched:sched_switch --switch-events -g", "counted": "record -e cs -c 1 --switch-events -g"}
    service = program("slow_service.cc", "-g", "-static")
    pathlib.Path("service").write_bytes(service.read_bytes())
    script = "cp service /tmp; chmod +x /tmp/service\n" + "".join(
        f"perf {form.replace('-g', '--call-graph dwarf')} -q -N --no-bpf-event -m 32M -o /tmp/{name}.data /tmp/service\n"
        f"perfglass report --json --sort comm,state,wait,symbol -i /tmp/{name}.data >{name}.json\n" for name, form in forms.items())
    in_guest(pathlib.Path(scratch), script, "--flavour", "amd64")
    for name in forms:
        rows = [row for row in json.loads(pathlib.Path(f"{name}.json").read_text())["events"][0]["rows"]
                if (row["comm"], row["state"]) == ("worker", "blocked")]
        by_wait = {row["wait"]: row["total_period"] for row in rows if row["symbol"] == "ask_backend"}
        # The backend sleeps 12 times for 60 ms, and meanwhile the other workers queue for the lock.
        assert by_wait["pipe"] > 0.7e9 and by_wait["lock"] > by_wait["pipe"], name
        assert sum(by_wait.values()) > 0.8 * sum(row["self_period"] for row in rows), name
