"""The summary by thread, the exports and diff on wall time, and --event."""
import collections
import gzip
import json
import pathlib
import re

import pytest

import perf_data
from schedule_data import BLOCKED, PID, nanoseconds, wall_recording
from support import PERFGLASS, as_json, folded, needs_perf_events, perfglass, program, report, run, unprivileged

LENGTH = 10**6


def add_thread(recording, tid, name, waits, exits=False):
    """The thread repeats `waits`, which are pairs of a stack and a kind, for the whole recording."""
    recording.born(tid, 0, name)
    recording.switch_in(tid, 0)
    for number, (stack, kind, *target) in enumerate(waits):
        start, length = number * LENGTH // len(waits), LENGTH // len(waits)
        recording.switch_out(tid, start + 10)
        recording.catch(tid, start + 1000, f"start_thread;{stack}", kind, *target)
        if exits or number + 1 < len(waits):
            recording.switch_in(tid, start + length - 10)
    if exits:
        recording.exits(tid, LENGTH)


def write_service(path="perf.data", slow_turns=3, port=4000):
    recording = wall_recording(state=BLOCKED)
    recording.catch(PID, 1000, "main;pthread_join", "thread")
    for number in range(200):
        add_thread(recording, 1000 + number, f"pool-{number}", [("pool_main;next_job;pthread_cond_wait", "futex")])
    for tid in (80, 81):
        add_thread(recording, tid, "worker", [("serve;ask_backend;__lll_lock_wait", "lock", "backend_lock")] * slow_turns +
                   [("serve;fetch;recv", "socket", f"tcp 127.0.0.1:{port}")] * (4 - slow_turns))
    recording.fact("end", LENGTH)
    return recording.write(path)


def test_the_first_screen_ranks_threads_that_were_held_up_above_idle_ones():
    write_service()
    lines = [" ".join(line.split()) for line in perfglass("report").stdout.splitlines()]
    assert lines[:9] == ["wall: 2.00 s in 2 active threads: 0% running, 0% runnable, 100% blocked", "",
                         "worker (2 threads), 2.00 s: 0% running, 0% runnable, 100% blocked",
                         "75.0% 1.50 s lock backend_lock ask_backend < serve", "25.0% 500 ms socket tcp 127.0.0.1:4000 fetch < serve", "",
                         "201 idle threads only waited for work or other tasks. --no-idle hides them.",
                         "pool-* (200 threads) futex (condition variable) next_job < pool_main", f"app (tid {PID}) thread main"]
    assert {stack[0] for stack in folded("--no-idle")} == {"worker"}
    assert len({stack[0] for stack in folded()}) == 202


@pytest.mark.parametrize("waits, copies, exits, is_idle", [
    ([("loop;epoll_wait", "poll")] * 5, 1, False, True),
    ([("take_job;sem_wait", "futex")] * 5, 1, True, True),
    ([("listen_loop;accept", "socket")] * 5, 1, False, True),
    ([("take_job;read", "pipe")], 1, False, True),
    ([("take_job;read", "pipe")], 3, True, True),
    ([("ask;read", "pipe")], 1, True, False),
    ([("ask;read", "socket")] * 5, 3, False, False),
    ([("retry;nanosleep", "timer")] * 5, 1, False, False),
    ([("deadlocked;__lll_lock_wait", "futex")], 3, False, False),
    ([("save;fsync", "file", "/data")], 1, False, False),
    ([("prompt;read", "file", "/dev/pts/3")], 1, False, True),
    ([("LockAcquire;ProcSleep;epoll_wait", "poll")], 1, False, False),
    ([("next_block;clock_tick;epoll_wait", "poll")], 1, False, True)])
def test_which_threads_are_idle(waits, copies, exits, is_idle):
    recording = wall_recording()
    for tid in range(80, 80 + copies):
        add_thread(recording, tid, "subject", waits, exits)
    recording.fact("end", LENGTH)
    recording.write()
    assert {stack[0] for stack in folded("--no-idle", with_unseen=True)} == {"app", *["subject"] * (not is_idle)}


@pytest.mark.parametrize("delay, is_idle", [(LENGTH // 5, True), (LENGTH * 4 // 5, False)])
def test_a_thread_that_mostly_waited_for_a_cpu_is_not_idle(delay, is_idle):
    recording = wall_recording()
    recording.born(80, 0, "subject")
    recording.switch_in(80, delay)
    recording.waits(80, delay + 10, LENGTH - delay - 20, "take_job;sem_wait", "futex")
    recording.fact("end", LENGTH)
    recording.write()
    assert ("subject" in {stack[0] for stack in folded("--no-idle", with_unseen=True)}) != is_idle


def test_if_every_thread_is_idle_their_waits_are_shown():
    recording = wall_recording(state=BLOCKED)
    recording.catch(PID, 1000, "main;fetch;recv", "socket", "tcp 10.0.0.1:80\x1b[2J")
    recording.fact("end", LENGTH)
    recording.write()
    screen = perfglass("report").stdout
    assert re.search(r"in 1 idle thread.*100\.0% +1\.00 s +socket tcp 10.0.0.1:80\\x1b\[2J +fetch < main", screen, re.S)


@pytest.mark.parametrize("callers, site", [("main;fetch;read;", "fetch"), ("read;", "read"), ("", "__syscall_cancel_arch")])
def test_the_cancellation_helpers_of_glibc_are_the_last_choice_for_a_wait_site(browser, callers, site):
    recording = wall_recording(state=BLOCKED)
    recording.catch(PID, 1000, f"{callers}__syscall_cancel;__internal_syscall_cancel;__syscall_cancel_arch", "pipe")
    recording.fact("end", LENGTH)
    recording.write()
    assert [row["symbol"] for row in report("--no-children")["events"][0]["rows"] if row["self_period"]] == [site]
    perfglass("flame")
    assert re.match(rf"100\.00%.*{site}", browser.open("flame.html").texts("#functions tbody tr")[0])


def test_the_first_screen_fits_with_many_kinds_of_thread():
    recording = wall_recording()
    for number in range(60):
        add_thread(recording, 100 + number, f"t{number}x", [(f"job{number};{'long_name_' * 30}{turn};fsync", "file", "/very" * 40)
                                                            for turn in range(10)])
    recording.fact("end", LENGTH)
    recording.write()
    lines = perfglass("report").stdout.split("Health")[0].splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 120
    assert re.search(r"For \d+ more threads", "\n".join(lines))


def test_the_browser_opens_on_the_summary(terminal):
    write_service()
    terminal.start(f"{PERFGLASS} report")
    terminal.shows("worker .2 threads.*lock backend_lock +ask_backend.*201 idle threads")
    terminal.shows("Self +Total.*next_job", "q")
    terminal.shows("blue blocked", "f")
    terminal.shows("201 idle threads", "f", "w")


def test_every_export_has_the_same_times():
    write_service()
    expected = sum(time for stack, time in folded().items() if "ask_backend" in stack)
    assert expected == pytest.approx(1.5e9, rel=1e-3)
    rows = [json.loads(line) for line in perfglass("export", "--format", "jsonl").stdout.splitlines()]
    assert sum(row["period"] for row in rows if "ask_backend" in row["stack"]) == expected
    assert sum(row["weight"] for row in rows if "ask_backend" in row["stack"]) == 1500
    speedscope = json.loads(perfglass("export", "--format", "speedscope").stdout)
    frame = [frame["name"] for frame in speedscope["shared"]["frames"]].index("ask_backend")
    assert {profile["unit"] for profile in speedscope["profiles"]} == {"nanoseconds"}
    assert sum(weight for profile in speedscope["profiles"] for stack, weight in zip(profile["samples"], profile["weights"])
               if frame in stack) == expected
    perfglass("export", "-o", "wall.pprof")
    assert b"[blocked: lock backend_lock]" in gzip.decompress(pathlib.Path("wall.pprof").read_bytes())
    slices = [each for each in json.loads(perfglass("export", "--format", "chrome").stdout)["traceEvents"] if each["ph"] == "X"]
    assert sum(each["dur"] for each in slices if each["name"] == "ask_backend") * 1000 == pytest.approx(expected)
    waits = [(each["ts"] - nanoseconds(0) / 1000, each["dur"]) for each in slices if each["tid"] == 80 and each["name"] == "fetch"]
    assert waits == [(750010, 249990)]


def write_three_states():
    recording = wall_recording()
    for time in range(1000, 30001, 1000):
        recording.event("cpu-clock", PID, time, "main;compute")
    recording.waits(PID, 30000, 50000, "main;nap;nanosleep")
    recording.switch_out(PID, 80000, preempted=True)
    recording.fact("end", 100000)
    recording.write()


def test_the_picture_colours_the_states():
    write_three_states()
    perfglass("flame", "-o", "wall.svg")
    strongest = {name: "rgb"[max(range(3), key=bytes.fromhex(colour).__getitem__)]
                 for name, colour in re.findall(r'<title>(.*?) \(.*? fill="#(\w+)"', pathlib.Path("wall.svg").read_text())}
    assert {name: strongest[name] for name in ("compute", "[runnable]", "nap", "main")} == {"compute": "r", "[runnable]": "g", "nap": "b",
                                                                                            "main": "b"}


def test_the_page_colours_the_states_and_finds_the_wait_site(browser):
    write_three_states()
    perfglass("flame")
    tab = browser.open("flame.html")
    hues = dict(tab.each(".frame", "(box) => [box.textContent, box.style.getPropertyValue('--hue')]"))
    assert [int(hues[name]) // 90 for name in ("compute", "[runnable]", "nap")] == [0, 1, 2]
    assert re.match(r"50\.00%.*nap", tab.texts("#functions tbody tr")[0])


def test_diff_compares_waits_by_their_site_and_kind():
    write_service("before.data", slow_turns=1)
    write_service("after.data", slow_turns=3, port=5000)
    wall, = [event for event in as_json("diff", "before.data", "after.data", "--no-idle", "--total", "--children")["events"]
             if event["rows"]]
    changes = {row["symbol"]: round((row["after_cost"] - row["before_cost"]) / 1e7) for row in wall["rows"] if row["significant"]}
    assert wall["name"] == "wall"
    assert changes == {"ask_backend": 100, "__lll_lock_wait": 100, "[blocked: lock]": 100, "fetch": -100, "recv": -100,
                       "[blocked: socket]": -100}
    assert as_json("diff", "before.data", "after.data", "--fail-above", 5, status=1)["gate"]["verdict"] == "undecided"
    perf_data.of_stacks({("main",): 5}, "plain.data")
    assert "Record both with --wall" in perfglass("diff", "plain.data", "after.data", status=1).stderr


def test_event_chooses_one_event_in_every_command():
    recording = wall_recording("page-faults")
    recording.event("cpu-clock", PID, 1000, "main;compute")
    recording.event("page-faults", PID, 2000, "main;touch")
    recording.fact("end", 3000)
    recording.write()
    assert collections.Counter(stack[0] for stack in folded()) == {"wall": 1, "page-faults": 1}
    chosen = ("--event", "page-faults")
    assert [event["name"] for event in report(*chosen)["events"]] == ["page-faults"]
    assert folded(*chosen) == {("app", "main", "touch"): 1}
    assert [sample["event"] for sample in as_json("script", *chosen)["samples"]] == ["page-faults"]
    assert [function["symbol"] for function in as_json("annotate", *chosen)["functions"]] == ["touch"]
    assert [event["name"] for event in as_json("diff", "perf.data", "perf.data", *chosen)["events"]] == ["page-faults"]
    perfglass("flame", "-i", "perf.data", "-o", "chosen.svg", *chosen)
    picture = pathlib.Path("chosen.svg").read_text()
    assert "touch" in picture and "compute" not in picture
    for command in ("report", "export --format folded", "flame"):
        assert "It has wall, cpu-clock, page-faults." in perfglass(*command.split(), "--event", "cycles", status=1).stderr
    assert "has none of its own" in perfglass("script", "--event", "wall", status=1).stderr


def test_an_ordinary_user_finds_the_lock_of_a_slow_service():
    needs_perf_events()
    service = program("slow_service.cc", "-g")
    run(*unprivileged(), "record", "--wall", "--", service)
    screen = perfglass("report").stdout
    assert re.search(r"lock backend_lock +ask_backend < serve", screen) and re.search(r"pipe +ask_backend < serve", screen)
    assert "with --wall" not in screen
