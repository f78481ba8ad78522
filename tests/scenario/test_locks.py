"""report --locks: how waits are divided among holders, in written recordings, and what live programs give."""
import json
import os
import pathlib
import re
import shlex
import shutil

import pytest

from lock_scripts import BUDGET, MUTEX, REGISTERS_TAKEN, Script
from support import (NOBODY, ROOT, as_json, in_guest, needs_decoder, needs_perf_events, notes, ordinary_user, perfglass, program,
                     record_until, report, run, tool, unprivileged, wait_until)

US = 1000


def by_function(shares):
    """Microseconds by the function that main calls."""
    return {share["stack"][1]: share["ns"] / US for share in shares}


def only_lock():
    [lock] = report("--locks")["locks"]
    return lock


def test_a_wait_is_split_at_each_release_and_the_hand_off_is_nobody_s():
    """Thread 3 is woken by the brief holder, but has waited mostly for the long one."""
    script = Script([1, 2, 3])
    script.trace(1)
    script.wait(2, 1000, 10200, "brief")
    script.wait(3, 2000, 10330, "other")
    script.release(1, 10000, "long")
    script.release(2, 10300, "brief")
    script.release(3, 10400, "other")
    script.finish(20000).write()
    lock = only_lock()
    assert by_function(lock["waiters"]) == {"brief": 9200, "other": 8330} and lock["wait_ns"] == 17530 * US
    assert by_function(lock["holders"]) == {"long": 9000 + 8000, "brief": 100} and lock["handoff_ns"] == (2 * 200 + 30) * US
    assert (lock["address"], lock["name"], lock["sampled"], lock["unknown_holder_ns"]) == ("0x5000000", None, False, 0)
    assert lock["holders"][0]["stack"] == ["main", "long", "pthread_mutex_unlock"]
    text = perfglass("report", "--locks").stdout
    assert re.search(r"17.5 ms +430 us +traced +\[unnamed, taken in brief\] +long\n", text) and "17.0 ms  long < main\n" in text
    assert by_function(report("--locks", "--tid", "3")["locks"][0]["waiters"]) == {"other": 8330}


@pytest.mark.parametrize("is_caught", [False, True])
def test_a_thread_that_gets_the_lock_after_all_and_sleeps_with_it_has_not_waited(is_caught):
    script = Script([1, 2])
    script.trace(1)
    script.ask(2, 1000, "sleeper")
    script.release(1, 1002, "brief")
    script.sleep(2, 1010, 1900)
    if is_caught:
        script.catch(2, 1500, "main sleeper nanosleep")
    script.release(2, 1910, "sleeper")
    script.finish(3000).write()
    assert report("--locks")["locks"] == []
    assert "No thread was seen asleep" in perfglass("report", "--locks").stdout


@pytest.mark.parametrize("inner_calls", [[], ["release"], ["ask", "release"]])
def test_a_holder_that_unlocks_by_a_tail_call_is_restored_whatever_it_does_with_an_inner_lock(inner_calls):
    script = Script([1, 2, 3])
    script.trace(1)
    script.wait(2, 1000, 2000, "tail_caller")
    script.release(1, 1990, "first")
    script.wait(3, 3000, 8010, "waiter")
    for number, call in enumerate(inner_calls):
        getattr(script, call)(2, 4000 + number, "tail_caller inner", MUTEX + 64)
    script.release(2, 8000, "")
    script.finish(9000).write()
    assert by_function(only_lock()["holders"]) == {"first": 990, "tail_caller": 5000}


def test_waits_beyond_the_budget_are_estimated_from_traced_ones_of_their_length():
    """Each millisecond, thread 2 waits for 100 us and sleeps for 100 us. Only the first fifth of that is traced."""
    script = Script([1, 2])
    script.trace(1)
    for time in range(1000, 101000, 1000):
        if time < 21000:
            script.ask(2, time, "waiter")
            script.release(1, time + 90, "brief")
            script.release(2, time + 110, "waiter")
        script.sleep(2, time, time + 100)
        script.sleep(2, time + 500, time + 600)
    script.stop(20900, BUDGET)
    script.finish(102000).write()
    result = report("--locks")
    [lock] = result["locks"]
    assert (lock["wait_ns"], lock["traced_ns"], lock["handoff_ns"], lock["sampled"]) == (10000 * US, 2000 * US, 1000 * US, True)
    assert by_function(lock["holders"]) == {"brief": 9000} and "sampled instead of traced" in notes(result)
    assert "sampled (20% of the waiting was traced)" in perfglass("report", "--locks").stdout


def test_without_breakpoints_the_owner_is_blamed_where_its_stack_is_known():
    script = Script([1, 2])
    script.stop(1, REGISTERS_TAKEN)
    script.sleep(1, 900, 30000)
    script.catch(1, 1500, "main long nanosleep")
    for start, end in ((1000, 30100), (40000, 50000)):
        script.sleep(2, start, end)
        script.catch(2, start + 600, "main waiter pthread_mutex_lock", owner=1)
    script.finish(60000).write()
    result = report("--locks")
    [lock] = result["locks"]
    assert (by_function(lock["holders"]), lock["unknown_holder_ns"], lock["traced_ns"]) == ({"long": 29100}, 10000 * US, 0)
    assert "held the debug registers" in notes(result) and result["health"]["good"] is False


def test_a_recording_without_waits_is_refused():
    result = perfglass("report", "--locks", "-i", ROOT / "tests" / "stored" / "version-1.data", status=1)
    assert "record --wall" in result.stderr
    assert "--tasks" in perfglass("report", "--locks", "--tasks", status=2).stderr


def test_the_stored_form():
    [lock] = as_json("report", "--locks", "-i", ROOT / "tests" / "stored" / "locks-1.data")["locks"]
    assert lock["holders"][0]["stack"][2:4] == ["worker", "hold_briefly"] and lock["traced_ns"] > 0.9 * lock["wait_ns"]


def built(source, *flags):
    return program(source, "-g", *flags)


def needs_breakpoints():
    needs_perf_events()
    needs_decoder()
    if os.uname().machine != "x86_64" or tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (5, 13):
        pytest.skip("locks are traced only on x86-64, from Linux 5.13 on")
    if run(tool("perf"), "stat", "-e", "mem:0x1000:x:u", "true", status=None).returncode:
        pytest.skip("this machine has no hardware breakpoints")


def record_locks(start, is_enough, *arguments):
    """Records an endless program until the report shows enough. How soon the polls find a lock depends on the machine's load."""
    needs_breakpoints()
    record_until(start, lambda: is_enough(locks_so_far()), "--wall", *arguments, recorder=unprivileged())
    return report("--locks")


def locks_so_far():
    output = perfglass("report", "--locks", "--json", status=None).stdout
    return json.loads(output) if output else {"locks": []}


def scene_of(share, role):
    return next((found[1] for name in share["stack"] if (found := re.fullmatch(rf"(?:\w+::)?{role}_([a-z]+)", name))), None)


def scenes(result):
    """For each function wait_SCENE, the lock that it waited for longest."""
    return {scene_of(lock["waiters"][0], "wait"): lock for lock in reversed(result["locks"])}


def has_holders_of(*wanted):
    def is_enough(result):
        found = scenes(result)
        return all(scene in found and found[scene]["holders"] for scene in wanted)

    return is_enough


NAMES = {"c": {"plain": "plain", "stripe": "stripes[2]", "recursive": "recursive", "registry": "registry.guard", "heap": "account.mutex",
               "shared": "account.mutex", "table": "table", "history": "account.history", "robust": "robust",
               "inheriting": "inheriting", "timed": "timed"},
         "cc": {"global": "global", "member": "Cache.mutex", "other": "Cache.other", "index": "Cache.index", "nested": "Cache.nested"},
         "rs": {"global": "GLOBAL", "entries": "Cache.entries", "index": "Cache.index"}}
FULL = pytest.mark.full


@pytest.mark.usefixtures("one_cpu")
@pytest.mark.parametrize("language, flags", [
    ("c", ["-O2"]), ("c", ["-O0"]), ("c", ["-fno-omit-frame-pointer"]), ("c", ["-static"]), ("cc", ["-O2"]), ("cc", ["-O0"]),
    ("rs", ["-O"]), pytest.param("rs", [], marks=FULL), pytest.param("rs", ["-O", "-Cforce-frame-pointers"], marks=FULL),
    pytest.param("cc", ["-fno-omit-frame-pointer"], marks=FULL)])
def test_each_kind_of_lock_has_its_name_its_waiter_and_its_holder(language, flags, start):
    only_polled = ("table", "history", "index", "robust", "inheriting", "timed") * (language != "rs")

    def is_enough(result):
        return has_holders_of(*NAMES[language])(result) and all(
            scenes(result)[scene]["traced_ns"] for scene in NAMES[language] if scene not in only_polled)

    result = record_locks(start, is_enough, "--", built(f"lock_kinds.{language}", *flags))
    found = scenes(result)
    # Starting a thread or allocating memory can meet a lock of the C library.
    found.pop(None, None)
    assert {scene: lock["name"] for scene, lock in found.items()} == NAMES[language]
    for scene, lock in found.items():
        assert lock["kind"] == ("rwlock" if scene in ("table", "history", "index") else "mutex")
        assert scene_of(lock["holders"][0], "hold") == scene, lock
        assert lock["traced_ns"] or scene in only_polled
    waiting = " ".join(name for lock in result["locks"] for share in lock["waiters"] for name in share["stack"])
    assert not re.search("Condvar|condition_variable|await_", waiting)
    labels = {row["wait"] for row in report("--sort", "wait")["events"][0]["rows"]}
    assert {f"lock {name}" for name in NAMES[language].values()} <= labels


@pytest.mark.usefixtures("one_cpu")
def test_without_debug_information_static_locks_have_their_symbols(start):
    shutil.copy(built("lock_kinds.c", "-O2"), "program")
    run("strip", "--strip-debug", "program")
    expected = {"plain": "plain", "stripe": "stripes+0x50", "table": "table", "heap": None}
    found = scenes(record_locks(start, has_holders_of(*expected), "--", "./program"))
    assert {scene: found[scene]["name"] for scene in expected} == expected
    os.remove("program")
    assert scenes(report("--locks"))["plain"]["name"] == "plain"


@pytest.mark.usefixtures("one_cpu")
def test_in_stripped_rust_a_condition_variable_is_not_taken_for_a_mutex(start):
    def futexes(result):
        return [(lock["name"], lock["traced_ns"] > 0) for lock in result["locks"] if "syscall" in lock["waiters"][0]["stack"][-1]]

    run("strip", built("lock_kinds.rs", "-O"), "-o", "program")
    result = record_locks(start, lambda result: futexes(result).count((None, True)) >= 2, "--", "./program")
    assert futexes(result) == [(None, True)] * 2


@pytest.mark.usefixtures("one_cpu")
@pytest.mark.parametrize("flags, cause", [(["--no-locks"], "--no-locks"),
                                          (["-e", "cpu-clock,mem:0x1000:x,mem:0x2000:x"], "held the debug registers")])
def test_what_remains_without_breakpoints(flags, cause, start):
    result = record_locks(start, has_holders_of("registry"), *flags, "--", built("lock_kinds.c", "-O2"))
    lock = scenes(result)["registry"]
    assert (lock["name"], scene_of(lock["holders"][0], "hold"), lock["traced_ns"]) == ("registry.guard", "registry", 0)
    assert cause in notes(result)


@pytest.mark.usefixtures("one_cpu")
def test_a_deadlock_in_a_running_process_shows_who_holds_what(start):
    process = start(*ordinary_user(), built("lock_kinds.c", "-O2"), 100000)
    wait_until(lambda: [path.read_text().split()[:4:3] for path in pathlib.Path(f"/proc/{process.pid}/task").glob("*/syscall")].count(
        ["202", "0x2"]) == 2)
    if os.path.exists("/proc/sys/kernel/yama"):
        pytest.skip("Yama may forbid reading a process that is no descendant")
    locks = record_locks(start, lambda result: sum(bool(lock["holders"]) for lock in result["locks"]) == 2, "-p", process.pid)["locks"]
    assert {lock["name"]: (lock["holders"][0]["stack"][2], lock["waiters"][0]["stack"][2]) for lock in locks} == {
        "stripes[0]": ("take_in_order", "take_in_reverse"), "stripes[1]": ("take_in_reverse", "take_in_order")}


def traced_ledgers(result):
    return [lock for lock in result["locks"] if lock["name"] == "ledger.mutex" and lock["traced_ns"]
            and "long" in {scene_of(share, "hold") for share in lock["holders"]}]


@pytest.mark.usefixtures("one_cpu")
def test_each_program_of_a_script_is_traced_in_turn(start):
    """How near the shares come to the program's own log depends on the machine's load, so the benchmark measures that."""
    def is_enough(result):
        if traced_ledgers(result):
            pathlib.Path("next").touch()
        return len(traced_ledgers(result)) == 2

    command = f"{built('held_lock.c')} 200 300 sleeping"
    script = f"{command} & until [ -e next ]; do sleep 0.02; done; kill $!; wait; {command}"
    locks = traced_ledgers(record_locks(start, is_enough, "--", "sh", "-c", script))
    assert len({lock["pid"] for lock in locks}) == 2
    for lock in locks:
        blamed = sum(share["ns"] for share in lock["holders"])
        assert blamed + lock["handoff_ns"] + lock["unknown_holder_ns"] == pytest.approx(lock["wait_ns"], rel=1e-6)


@pytest.mark.usefixtures("one_cpu")
def test_a_hot_lock_is_sampled_within_the_budget(start):
    def is_enough(result):
        return any(lock["sampled"] and lock["traced_ns"] for lock in result["locks"]) and "sampled instead of traced" in notes(result)

    result = record_locks(start, is_enough, "--", built("hot_lock.c"), 10**7)
    assert result["locks"][0]["sampled"] and result["locks"][0]["name"] == "turnstile" and "sampled instead of traced" in notes(result)
    hits = next(event["samples"] for event in report("--stats")["events"] if event["name"] == "lock-fact")
    assert 1000 < hits < 2500 + 4000 * result["health"]["elapsed_ns"] / 1e9
    assert run(tool("perf"), "report", "--stdio", "-f").stdout


@pytest.mark.full
@pytest.mark.guest
@pytest.mark.parametrize("kernel", ["6.12", "5.10"])
def test_under_yama_and_on_an_old_kernel(kernel, scratch):
    """Yama hides the futex from the polls, but not from the breakpoints. Linux 5.10 has the polls, and cannot aim breakpoints."""
    shutil.copy(built("held_lock.c"), "program")
    user = shlex.join(NOBODY)
    holders = 'perfglass report --locks 2>/dev/null | sed -n "/While held by/,/Waiting in/p"'
    await_long_holder = f"sleep 3; until {holders} | grep -q hold_long; do sleep 3; done"
    in_guest(pathlib.Path(scratch), f"""
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        echo {int(kernel != "5.10")} >/proc/sys/kernel/yama/ptrace_scope
        {user} ./program 1000 3000 sleeping &
        until [ "$(ls /proc/$!/task | wc -l)" -ge 4 ]; do sleep 0.1; done
        {user} perfglass record --wall -p $! -- sh -c '{await_long_holder}'
        {user} perfglass report --locks --json >result.json
        kill $!""", "--kernel", kernel, "--flavour", "amd64")
    result = json.loads(pathlib.Path("result.json").read_text())
    lock = result["locks"][0]
    assert lock["name"] == "ledger.mutex" and (lock["traced_ns"] > 0) == (kernel != "5.10")
    assert "long" in {scene_of(share, "hold") for share in lock["holders"]}
    assert ("Linux 5.13" if kernel == "5.10" else "yama") in notes(result)
