"""JIT code gets the names that its own process image listed, or none, and short JIT processes cost little memory."""
import json
import os
import pathlib
import re
import shutil
import subprocess
import time

import pytest

import perf_data
from support import (PERFGLASS, PROGRAMS, RECORDER, SMALL_STACKS, needs_perf_events, needs_root, needs_same_host, notes, perf_record,
                     perfglass, program, record, record_unfinished, report, run, self_samples, tool, while_it_runs)

UNNAMED = "unnamed"
NEW_PID_NAMESPACE = "unshare --pid --fork"


@pytest.fixture
def jit(scratch):
    """The path of tiny_jit. The maps that it writes are removed afterwards."""
    yield program("tiny_jit.c")
    written = pathlib.Path(scratch) / "maps"
    for path in written.read_text().split() if written.exists() else []:
        pathlib.Path(path).unlink(missing_ok=True)


def jit_samples(result):
    """Samples in JIT code by name. Those without one are counted together."""
    counts = {}
    for row in result["events"][0]["rows"]:
        if row["dso"].startswith("[JIT]") and row["self"]:
            name = UNNAMED if row["symbol"].startswith("[JIT]+") else row["symbol"]
            counts[name] = counts.get(name, 0) + row["self"]
    return counts


def running_jit(start, jit):
    """Starts tiny_jit, which then runs code that no map lists. Returns its pid."""
    process = start(jit, "pause", "run=600", stdout=subprocess.PIPE)
    process.stdout.readline()
    return process.pid


def names_in_order(path="perf.data"):
    """The names of the sampled JIT code, in order of time and without repetitions."""
    lines = perfglass("script", "-i", path, "-G", "-F", "ip,sym,dso").stdout.splitlines()
    names = [line.split()[1] for line in lines if "/tmp/perf-" in line]
    names = [UNNAMED if name.startswith("[") else name for name in names]
    return [name for i, name in enumerate(names) if not i or names[i - 1] != name]


def record_in_steps(start, *arguments):
    """Records tiny_jit. At each of its pauses, waits until the recorder has read its files, so that load cannot matter."""
    for name in ("commands", "answers"):
        os.mkfifo(name)
    with open("commands", "r+b", buffering=0) as commands, open("answers", "r+b", buffering=0) as answers:
        recorder = start(RECORDER, "record", "-q", "--control", "fifo:commands,answers", *arguments,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        while recorder.stdout.readline() == "paused\n":
            # The recorder reads a file ten times a second at most, and drains before it answers a command.
            for delay in (0, 0.11, 0):
                time.sleep(delay)
                commands.write(b"ping\n")
                answers.read(64)
            print(file=recorder.stdin, flush=True)
        assert recorder.wait() == 0


@pytest.mark.parametrize("mode", [[], ["--overwrite"]], ids=["plain", "overwrite"])
@pytest.mark.parametrize("steps, expected", [
    ("list=first run=0.03 pause exec list=second run=0.03", ["first", "second"]),
    ("list=first run=0.03 pause exec pause append=second run=0.03", ["first", "second"]),
    ("list=first run=0.03 pause exec run=0.03", ["first", UNNAMED]),
    ("run=0.03 pause exec pause list=second run=0.03", [UNNAMED, "second"]),
    ("dump=first run=0.03 pause exec dump=second run=0.03", ["first", "second"]),
    ("list=first run=0.03 pause remove", ["first"]),
    ("list=first run=0.03 pause list=first run=0.03", ["first"]),
    ("list=first run=0.03 pause list=recompiled run=0.03", [UNNAMED]),
])
def test_each_image_keeps_its_own_names(jit, start, mode, steps, expected):
    record_in_steps(start, *mode, jit, *steps.split())
    assert names_in_order() == expected


@pytest.mark.parametrize("steps, right_answers", [
    ("list=first run=0.1 exec list=second run=0.1", [[UNNAMED, "second"], [UNNAMED]]),
    ("list=first run=0.1 exec run=0.1", [["first", UNNAMED]]),
    ("list=first run=0.1 exec run=0.1 list=second run=0.1", [[UNNAMED, "second"]]),
])
@pytest.mark.parametrize("recorder", ["perf", "ours unfinished"])
def test_a_map_that_is_read_afterwards_names_only_its_writer(jit, recorder, steps, right_answers):
    needs_same_host()
    if recorder == "perf":
        perf_record(jit, *steps.split())
    else:
        record_unfinished(*SMALL_STACKS, jit, *steps.split())
    assert names_in_order() in right_answers
    assert re.search("another program wrote|no perf map or jitdump of their process", notes(report()))


@pytest.mark.parametrize("second_address, expected", [(0x5000, {UNNAMED: 2}), (0x9000, {UNNAMED: 1, "listed": 1})])
def test_without_a_clock_images_of_one_pid_get_names_only_where_they_do_not_overlap(second_address, expected):
    recording = perf_data.Recording()
    recording.mmap(9, "//anon", 0x5000, 0x1000, time=1)
    recording.sample(9, 0x5008, 2)
    recording.comm(9, "next", time=3, is_exec=True)
    recording.mmap(9, "//anon", second_address, 0x1000, time=4)
    recording.sample(9, second_address + 8, 5)
    os.makedirs("root/tmp")
    pathlib.Path("root/tmp/perf-9.map").write_text(f"{second_address:x} 40 listed\n")
    assert jit_samples(report("--symfs", "root", path=recording.write())) == expected


def test_two_processes_that_write_one_jitdump_at_once_get_no_names():
    recording = perf_data.Recording()
    pathlib.Path("jit-1.dump").write_bytes(perf_data.jitdump(1, [(0, 0x5000, 64, "whose")]))
    for pid in (8, 9):
        recording.mmap(pid, os.path.abspath("jit-1.dump"), 0x1000, 0x1000, time=1)
        recording.mmap(pid, "//anon", 0x5000, 0x1000, time=1)
        recording.sample(pid, 0x5008, 2)
    assert jit_samples(report(path=recording.write())) == {UNNAMED: 2}


def in_private_tmp(script):
    """A command whose pid namespaces share a /tmp that no other test sees. The programs must lie elsewhere."""
    return ["unshare", "--mount", "sh", "-c", f"mkdir tmp; mount --no-canonicalize --bind tmp /tmp; {script}"]


def test_pid_namespaces_that_use_one_path_in_turn_keep_their_names(jit, start):
    needs_root()
    shutil.copy(jit, "jit")
    steps = (f"{NEW_PID_NAMESPACE} ./jit list={name} run=0.03 pause" for name in ("first", "second"))
    record_in_steps(start, *in_private_tmp("; ".join(steps)))
    os.remove("maps")
    assert os.listdir("tmp") == ["perf-1.map"] and names_in_order() == ["first", "second"]


def test_pid_namespaces_that_use_one_path_at_once_get_no_wrong_names(jit, start):
    needs_root()
    shutil.copy(jit, "jit")
    second = f"read line; {NEW_PID_NAMESPACE} ./jit list=second run=0.03 pause <&3; echo >release"
    first = f"{NEW_PID_NAMESPACE} ./jit list=first run=0.03 pause <&4"
    record_in_steps(start, *in_private_tmp(f"mkfifo release; exec 3<&0 4<>release; {first} | ({second})"))
    os.remove("maps")
    assert names_in_order() in ([UNNAMED], ["first", UNNAMED]) and "another pid namespace" in notes(report())


def test_a_namespace_that_is_not_recorded_lends_no_names(jit, start):
    needs_root()
    shutil.copy(jit, "jit")
    script = f"{NEW_PID_NAMESPACE} ./jit list=first pause run=60 | (read line; {NEW_PID_NAMESPACE} ./jit list=second pause run=60)"
    shell = start(*in_private_tmp(script), stdout=subprocess.PIPE)
    shell.stdout.readline()
    os.remove("maps")
    first = run(tool("pgrep"), "--session", shell.pid, "-f", "^./jit list").stdout.split()[0]
    record("-p", first, *while_it_runs(first))
    assert list(jit_samples(report())) == [UNNAMED]


def test_the_map_of_an_earlier_process_is_not_used_after_attaching(jit, start):
    pid = running_jit(start, jit)
    left_behind = pathlib.Path(f"/tmp/perf-{pid}.map")
    pathlib.Path("maps").write_text(str(left_behind))
    left_behind.write_text("10000000 10 stale\n")
    os.utime(left_behind, (time.time() - 60,) * 2)
    record("-p", pid, *while_it_runs(pid))
    assert list(jit_samples(report())) == [UNNAMED]


@pytest.mark.parametrize("recorder", [record, perf_record])
@pytest.mark.parametrize("owner", [os.geteuid(), 1234], ids=["our own", "another user's"])
def test_the_map_of_an_earlier_process_gives_no_names_and_no_warning(jit, recorder, owner):
    needs_same_host()
    if owner != os.geteuid():
        needs_root()
    recorder(jit, f"stale={owner}", "run=0.03")
    assert names_in_order() == [UNNAMED] and "no perf map or jitdump" in notes(report())


def test_the_map_of_an_earlier_process_does_not_hide_the_names_that_a_child_inherits(jit):
    needs_same_host()
    perf_record(jit, "list=inherited", "fork=1", f"stale={os.geteuid()}", "run=0.03")
    assert names_in_order() == ["inherited"]


@pytest.mark.parametrize("earlier_map, expected", [("", "late"), ("20000000 10 other\n", "late"), ("10000000 10 early\n", UNNAMED)])
def test_a_map_written_after_recording_is_used(jit, start, earlier_map, expected):
    needs_same_host()
    pid = running_jit(start, jit)
    path = pathlib.Path(f"/tmp/perf-{pid}.map")
    pathlib.Path("maps").write_text(str(path))
    if earlier_map:
        path.write_text(earlier_map)
    record("-p", pid, *while_it_runs(pid))
    path.write_text("10000000 10 late\n")
    assert list(jit_samples(report())) == [expected]


@pytest.mark.full
def test_java_names_from_jcmd_after_recording(start):
    needs_same_host()
    java = start(tool("java"), "-XX:+PreserveFramePointer", PROGRAMS / "Spin.java", stdout=subprocess.PIPE)
    java.stdout.readline()
    record("--call-graph", "fp", "-p", java.pid, "sleep", 1)
    assert "Compiler.perfmap" in notes(report())
    try:
        run(tool("jcmd"), java.pid, "Compiler.perfmap")
        assert "Spin.work" in self_samples(report()).most_common(1)[0][0]
    finally:
        pathlib.Path(f"/tmp/perf-{java.pid}.map").unlink(missing_ok=True)


@pytest.mark.parametrize("mode", [[], ["--overwrite"]], ids=["plain", "overwrite"])
def test_a_forked_child_has_the_names_of_the_code_that_it_inherits(jit, mode):
    record(*mode, jit, "list=inherited", "fork=1", "run=0.03")
    assert names_in_order() == ["inherited"]


@pytest.mark.parametrize("recorder", ["ours", "perf"])
@pytest.mark.parametrize("parent, expected", [("list=parents", UNNAMED), ("filler=1", "childs")])
def test_what_a_child_compiles_into_inherited_memory_never_gets_its_parents_name(jit, recorder, parent, expected):
    (record if recorder == "ours" else perf_record)(jit, f"stale={os.geteuid()}", parent, "fork=1", "list=childs", "run=0.03")
    assert names_in_order() == [expected]


def test_a_map_larger_than_one_read_is_read_whole(jit):
    record(jit, "filler=50000", "append=last", "run=0.03")
    assert names_in_order() == ["last"]


def peak_megabytes(*arguments):
    result = run(tool("time"), "-o", "peak", "-f", "%M", PERFGLASS, *arguments)
    return int(pathlib.Path("peak").read_text()) / 1024, result.stdout


@pytest.mark.plain
@pytest.mark.parametrize("command", ["record -q", "record -q --overwrite", "top --json -d 0.2"])
def test_short_jit_processes_keep_their_names_in_little_memory(jit, command):
    """The maps are 70 MB in all, and an index of them is twice that."""
    needs_perf_events()
    steps = ("list=short", "filler=3000", "run=0.002")
    few, _ = peak_megabytes(*command.split(), *SMALL_STACKS, "-e", "cpu-clock:u", "--", jit, "fork=10", *steps)
    many, output = peak_megabytes(*command.split(), *SMALL_STACKS, "-e", "cpu-clock:u", "--", jit, "fork=350", *steps)
    result = json.loads(output.splitlines()[-1]) if command.startswith("top") else report()
    assert many - few < 40 and list(jit_samples(result)) == ["short"]


@pytest.mark.parametrize("command", ["record -q", "top --json -d 0.2"])
def test_names_and_counts_outlive_their_released_processes(jit, command):
    """Enough processes come and go that the first are released, which happens some seconds after their exit."""
    needs_perf_events()
    script = (f"cp {jit} first; ./first run=0.05; {jit} fork=300 list=early run=0.003; for i in 1 2 3 4 5 6 7; do sleep 0.5; done; "
              "./first list=late run=0.05")
    output = perfglass(*command.split(), *SMALL_STACKS, "-e", "cpu-clock:u", "--", "sh", "-c", script).stdout
    result = json.loads(output.splitlines()[-1]) if command.startswith("top") else report()
    counts = jit_samples(result)
    assert set(counts) == {UNNAMED, "early", "late"} and f"{counts[UNNAMED]} samples" in notes(result)
