"""The deeper read: stacks beyond the kernel's copy.

How many stacks it completes depends on the scheduler and the load, so bench/stacks.py measures that. These tests require that
some are complete, that none is false, and that no sample is lost or doubled.
"""
import json
import os
import pathlib
import re
import shutil

import pytest

from support import (AWAIT_RECORDER, NOBODY, PERFGLASS, await_cpu_time, control_options, folded, for_cpu_time, in_guest,
                     in_step_with_the_recorder, needs_root, notes, parse_folded, perfglass, program, record, record_until, report, run,
                     unprivileged, wait_until)

CALLS, ENDLESS = 3000, 999999
# A shell condition for a recorded command.
READERS_RUN = "grep -qs perfglass-ring /proc/$PPID/task/*/comm"
pytestmark = pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="this kernel keeps no scheduler statistics")


def deep_stack(*flags):
    return program("deep_stack.c", "-fomit-frame-pointer", *flags)


def whole_count(stacks):
    """Checks every stack that has a leaf, and returns how many samples have a whole one."""
    count = 0
    for stack, samples in stacks.items():
        leaf = next((frame for frame in stack if frame.endswith("_leaf")), None)
        if leaf and not stack[1].startswith("[cut"):
            assert stack[stack.index("work") + 1] + "_leaf" == leaf, stack
            assert stack.count("recurse") in (0, 601)
            count += samples
    return count


def record_until_whole(start, *arguments, select=lambda stack: True, **options):
    def count(**more):
        return whole_count({stack: count for stack, count in folded(**more).items() if select(stack)})

    record_until(start, lambda: count(status=None), *arguments, **options)
    assert count()


def while_readers_run():
    return for_cpu_time(0.3, f"{deep_stack()} frame {ENDLESS}", once=READERS_RUN)


@pytest.mark.threaded
@pytest.mark.parametrize("mode", ["frame", "recursion", "threads", "quick"])
def test_an_ordinary_user_gets_stacks_beyond_the_copy(mode, start):
    command = ("sh", "-c", f"while {deep_stack()} threads {4 * CALLS}; do :; done") if mode == "threads" else (deep_stack(), mode, ENDLESS)
    record_until_whole(start, *command, recorder=unprivileged())


def test_samples_in_the_kernel_are_read_too(start):
    needs_root()
    record_until_whole(start, deep_stack(), "syscall", ENDLESS, select=lambda stack: "spin" in stack[:-2])


def test_flame_and_top_read_too():
    perfglass("flame", "-o", "flame.svg", "--", *while_readers_run())
    assert "<title>heavy " in pathlib.Path("flame.svg").read_text()
    updates = perfglass("top", "--json", "--", *while_readers_run()).stdout.splitlines()
    assert any(row["symbol"] == "heavy" for line in updates for event in json.loads(line)["events"] for row in event["rows"])


def test_the_later_processes_of_a_program_are_read(start):
    def read_processes(**options):
        return {re.match(r"\S+ +(\d+)", sample)[1] for sample in perfglass("script", **options).stdout.split("\n\n") if " heavy+" in sample}

    record_until(start, lambda: len(read_processes(status=None)) > 1, "sh", "-c", f"while {deep_stack()} frame {CALLS // 4}; do :; done")
    assert len(read_processes()) > 1


def test_a_chosen_size_is_a_limit():
    record("--call-graph", "dwarf,65528", deep_stack("-fstack-clash-protection"), "frame", CALLS // 3)
    assert whole_count(folded()) == 0 < report()["health"]["cut_stacks"]
    assert "reads the rest if --call-graph has no size" in notes(report())


def test_health_says_when_the_process_may_not_be_read():
    has_been_seen = f"{await_cpu_time('$!')}; {AWAIT_RECORDER}"
    run(*unprivileged(), "record", *control_options(), *for_cpu_time(0.2, f"{deep_stack()} private {ENDLESS}", once=has_been_seen))
    assert whole_count(folded()) == 0 and "this user may not trace it" in notes(report())


def test_a_later_file_of_switch_output_has_its_own_reason_for_truncated_stacks():
    """The first program refuses the read. The second one ends while the recorder is stopped, so its read never begins."""
    script = f"""
        {deep_stack()} private {ENDLESS} & {in_step_with_the_recorder("$!")}; kill $!; wait; {AWAIT_RECORDER}; {AWAIT_RECORDER}
        kill -USR2 $PPID; until set -- perf.data.2*; [ $# -ge 2 ]; do sleep 0.02; done
        kill -STOP $PPID; {deep_stack()} recursion {ENDLESS} & {await_cpu_time("$!", 0.05)}; kill $!; wait; kill -CONT $PPID"""
    run(*unprivileged(), "record", "--switch-output=signal", *control_options(), "sh", "-c", script)
    first, last = (notes(report(path=path)) for path in sorted(pathlib.Path().glob("perf.data.2*")))
    assert "may not trace" in first and "may not trace" not in last and "the read had not begun" in last


def test_small_rings_do_not_limit_the_depth(start):
    record_until_whole(start, "-m", "64", deep_stack(), "recursion", ENDLESS, recorder=unprivileged())


def test_a_low_limit_on_locked_memory_does_not_limit_the_depth(start):
    """With default limits, a user on many CPUs has as little for each ring. This one has a user, and so an allowance, to itself."""
    user = [word.replace("--reuid=65534", "--reuid=65532") for word in unprivileged()]
    record_until_whole(start, deep_stack(), "recursion", ENDLESS, recorder=["prlimit", "--memlock=0", *user])


def readers_of(pid):
    """Threads come and go, so some cannot be read."""
    return run("sh", "-c", f"cat /proc/{pid}/task/*/comm", status=None).stdout.split().count("perfglass-ring")


@pytest.mark.threaded
def test_the_readers_run_only_while_a_program_needs_them(start):
    script = f"{deep_stack()} shallow {CALLS // 3}; echo >shallow; until [ -e go ]; do sleep 0.05; done; " \
             f"{deep_stack()} frame {ENDLESS} & until [ -e stop ]; do sleep 0.05; done; kill $!; until [ -e end ]; do sleep 0.2; done"
    recorder = start(PERFGLASS, "record", "sh", "-c", script)
    wait_until(pathlib.Path("shallow").exists)
    assert readers_of(recorder.pid) == 0
    pathlib.Path("go").touch()
    wait_until(lambda: readers_of(recorder.pid))
    pathlib.Path("stop").touch()
    wait_until(lambda: readers_of(recorder.pid) == 0)
    pathlib.Path("end").touch()
    assert recorder.wait() == 0


@pytest.mark.threaded
def test_no_record_vanishes_or_is_doubled_when_the_readers_take_over(one_cpu):
    """The program runs until the readers have started, and once more. Only a full ring, whose losses are counted, may drop a fault."""
    calls = CALLS // 3
    once = f"{deep_stack()} faults {calls}; echo >>runs"
    record("-e", "cpu-clock", "-e", "page-faults/period=1,call-graph=no/", "sh", "-c", f"until {READERS_RUN}; do {once}; done; {once}")
    result, expected = report(), calls * os.path.getsize("runs")
    clock, faults = ({row["symbol"]: row for row in event["rows"]} for event in result["events"])
    assert "heavy" in clock and expected - result["health"]["lost"] <= faults["fault_once"]["self"] <= expected


def test_an_attached_process_is_read(start):
    target = start(deep_stack(), "recursion", ENDLESS)
    record_until_whole(start, "-p", target.pid)


@pytest.mark.full
@pytest.mark.guest
@pytest.mark.parametrize("kernel", ["5.10", "6.1"])
def test_older_kernels(kernel, tmp_path):
    """These list mappings only as text, and have another scheduler."""
    tmp_path.chmod(0o777)
    script = "".join(f"{user} perfglass record -F 199 -o /tmp/{name}.data /tmp/deep_stack quick 1500 && "
                     f"perfglass export --format folded -i /tmp/{name}.data >{name}\n"
                     for name, user in (("root", ""), ("user", " ".join(NOBODY))))
    shutil.copy(deep_stack(), tmp_path)
    preparation = "cp deep_stack /tmp; echo 2 >/proc/sys/kernel/perf_event_paranoid\n"
    in_guest(tmp_path, preparation + script, "--kernel", kernel, "--flavour", "amd64")
    for name in ("root", "user"):
        assert whole_count(parse_folded((tmp_path / name).read_text())) > 0
