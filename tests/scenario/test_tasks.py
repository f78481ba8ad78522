"""report --tasks: the process tree, its times and its command lines, and who may see those."""
import gzip
import os
import pathlib
import re
import shutil
import struct
import subprocess

import pytest

import perf_data
from support import (AWAIT_RECORDER, RECORDER, ROOT, SMALL_STACKS, as_json, control_options, needs_perf_events, perf_record, perfglass,
                     program, record, report, run, tool, unprivileged, wait_until)

MS = 10**6
SECRET = "--password=hunter2"
CC1 = ["/usr/lib/gcc/x86_64-linux-gnu/12/cc1", "-quiet", *(f"-I/home/someone/project/include/part{n}" for n in range(9)), "-imultiarch",
       "x86_64-linux-gnu", "src/FILE", "-quiet", "-dumpbase", "FILE", "-mtune=generic", "-O2", "-fasynchronous-unwind-tables", "-o",
       "/tmp/ccAbCdEf.s"]


def add_arguments(recording, pid, time, arguments):
    """As docs/formats.md describes them."""
    text = b"".join(argument.encode() + b"\0" for argument in arguments)
    padding = b"PGARGV\0\0" + struct.pack("<QQ", time, len(text)) + text + bytes(-len(text) % 8)
    recording.add_side_band(8, recording.pack("iiQ", pid, pid, 0) + padding, pid, 0)


def add_job(recording, pid, start, end, arguments, parent=10):
    """A process that is busy from `start` to `end`, in milliseconds."""
    recording.fork(pid, parent, start * MS)
    recording.comm(pid, arguments[0].split("/")[-1], start * MS + 1, is_exec=True)
    add_arguments(recording, pid, start * MS + 1, arguments)
    for time in range(start, end):
        recording.sample(pid, 0x1000, time * MS + MS // 2, period=MS)
    recording.exit(pid, end * MS - 1)


def compiling(name):
    return [argument.replace("FILE", name) for argument in CC1]


def write_build():
    """Four CPUs are busy for a second, and then slow.c alone for three. Two compilers get the same pid."""
    recording = perf_data.Recording()
    recording.comm(10, "make", 1000 * MS, is_exec=True)
    add_arguments(recording, 10, 1000 * MS, ["make", "-j4"])
    add_job(recording, 11, 1001, 5000, compiling("slow.c"))
    for number in range(6):
        start = 1001 + number // 3 * 500
        add_job(recording, 12 + number % 3, start, start + 498, compiling(f"quick{number}.c"))
    recording.exit(10, 5000 * MS)
    recording.write()


def test_a_build_shows_its_slow_file_and_when_one_cpu_was_busy():
    write_build()
    result = report("--tasks")
    assert [(task["pid"], task["parent_pid"], task["running_ns"] // MS) for task in result["tasks"]] == [
        (10, None, 0), (11, 10, 3999), *((12 + number % 3, 10, 498) for number in range(6))]
    sources = ["slow.c", *(f"quick{number}.c" for number in range(6))]
    assert [task["arguments"] for task in result["tasks"][1:]] == list(map(compiling, sources))
    slow = result["tasks"][1]
    assert (slow["start_ns"], slow["end_ns"], slow["runnable_ns"], slow["blocked_ns"]) == (1001 * MS, 5000 * MS - 1, None, None)
    assert slow["running_estimated"] and slow["command_line"] == " ".join(compiling("slow.c"))
    parallel, serial = result["phases"]
    assert (round(parallel["cpus"], 1), round(serial["cpus"], 1), serial["busiest_pid"]) == (4.0, 1.0, 11)
    assert serial["start_ns"] == pytest.approx(2000 * MS, abs=20 * MS)

    top, phases, tree = perfglass("report", "--tasks").stdout.split("\n\n")[1:4]
    assert re.search(r"~4.00 s +cc1 .*src/slow\.c", top.splitlines()[2]) and max(map(len, f"{top}\n{phases}".splitlines())) <= 120
    assert re.search(r"one CPU was busy for 3.00 s, or 75%(.*\n){3}.* 4.000 s +1.0 +100.00% +cc1 .*src/slow\.c", phases)
    assert "  " + slow["command_line"] in tree


def test_a_narrow_terminal_keeps_the_source_file():
    write_build()
    output = run(tool("script"), "-qec", f"stty cols 70 rows 50; PAGER=cat {RECORDER} report --tasks", "/dev/null").stdout
    assert len(re.findall(r"cc1 .*slow\.c", output)) == 4 and "-I/home/someone/project/include/part8" not in output


def test_filters_choose_tasks_and_others_are_refused():
    write_build()
    assert [task["pid"] for task in report("--tasks", "--pid", "11")["tasks"]] == [11]
    assert [task["name"] for task in report("--tasks", "--comms", "make")["tasks"]] == ["make"]
    assert "No task passes" in perfglass("report", "--tasks", "--pid", "99").stdout
    for flags in (["--sort", "comm"], ["--time", "0%-10%"], ["--stats"], ["-i", "perf.data", "-i", "perf.data"]):
        assert "--tasks" in perfglass("report", "--tasks", *flags, status=2).stderr


def test_arguments_stay_text():
    recording = perf_data.Recording()
    recording.comm(10, "make")
    add_job(recording, 11, 1, 9, ["sh", "-c", "echo 'a b'\n\033[2J", ""])
    recording.write()
    assert "sh -c 'echo '\\''a b'\\''\\x0a\\x1b[2J' ''" in perfglass("report", "--tasks").stdout


def test_a_long_chain_of_forks():
    recording = perf_data.Recording()
    for pid in range(2, 50000):
        recording.fork(pid, pid - 1, pid)
    recording.write()
    assert len(report("--tasks")["tasks"]) == 49998


@pytest.mark.usefixtures("one_cpu")
@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_make_as_an_ordinary_user(flags, start):
    """The compilers wait until the recorder has read their arguments."""
    needs_perf_events()
    shutil.copy(program("small_build.c", *flags), "cc")
    pathlib.Path("Makefile").write_text("all: a b\na:\n\t./cc 0.05 quick.c wait\nb:\n\t./cc 0.2 slow.c 'two words' wait\n")
    recorder = start(*unprivileged(), "record", *SMALL_STACKS, *control_options(), "--", tool("make"), "-j2")
    wait_until(lambda: run(tool("pgrep"), "--count", "--session", recorder.pid, "-x", "cc", status=None).stdout == "2\n")
    run("sh", "-c", f"{AWAIT_RECORDER}; touch go")
    assert recorder.wait(120) == 0
    tasks = report("--tasks")["tasks"]
    make = tasks[0]
    assert make["arguments"] == [tool("make"), "-j2"] and make["started"] and make["exited"]
    for line, seconds in (("./cc 0.05 quick.c wait", 0.05), ("./cc 0.2 slow.c 'two words' wait", 0.2)):
        threads = [task for task in tasks if task["command_line"] == line]
        assert [(task["name"], task["parent_pid"]) for task in threads] == [("cc", make["pid"]), ("optimiser", make["pid"])]
        for task in threads:
            assert make["start_ns"] < task["start_ns"] < task["end_ns"] and task["running_ns"] > seconds * 0.9e9
            assert task["running_estimated"] or task["running_ns"] <= task["end_ns"] - task["start_ns"] + MS
    assert sum(task["running_estimated"] for task in tasks) <= 1
    assert re.search(r"thread optimiser", perfglass("report", "--tasks").stdout)


@pytest.mark.usefixtures("one_cpu")
def test_cpu_time_includes_the_kernel_that_an_ordinary_user_cannot_sample():
    needs_perf_events()
    run(*unprivileged(), "record", "--", "sh", "-c", f"{program('phases.c')} main:in_kernel:150000:1; true")
    child = report("--tasks")["tasks"][1]
    assert child["name"] == "phases" and child["running_ns"] > 0.8 * 150 * MS


def test_with_wall_the_states_add_up_to_each_thread_s_life():
    record("--wall", "--", "sh", "-c", f"sleep 0.2; {program('small_build.c')} 0.05; true")
    tasks = report("--tasks")["tasks"]
    assert [task["name"] for task in tasks] == ["sh", "sleep", "small_build", "optimiser"]
    for task in tasks:
        states = task["running_ns"] + task["runnable_ns"] + task["blocked_ns"]
        assert states == pytest.approx(task["end_ns"] - task["start_ns"], abs=MS) and not task["running_estimated"]
    assert tasks[1]["blocked_ns"] + tasks[1]["runnable_ns"] > 190 * MS and tasks[1]["blocked_ns"] and tasks[3]["running_ns"] > 45 * MS
    assert re.search("CPU +Runnable +Blocked", perfglass("report", "--tasks").stdout)


def test_exports_and_pages_hold_arguments_only_when_asked(one_cpu):
    command = ["sh", "-c", f"{program('small_build.c')} 0.1 {SECRET}; true", SECRET]
    record("--", *command)

    def holds_secret(*arguments):
        output = perfglass(*arguments, text=False).stdout
        return b"hunter2" in (gzip.decompress(output) if "pprof" in arguments else output)

    for name in ("folded", "pprof", "chrome", "speedscope", "jsonl", "html", "svg"):
        assert not holds_secret("export", "--format", name)
        assert holds_secret("export", "--format", name, "--command-lines")
    assert not holds_secret("report", "--json", "--sort", "comm") and not holds_secret("script")
    assert holds_secret("report", "--json", "--sort", "comm", "--command-lines")
    assert b"hunter2" not in run(RECORDER, "flame", "-o", "-", "--", *command, text=False).stdout
    assert b"hunter2" in run(RECORDER, "flame", "--command-lines", "-o", "-", "--", *command, text=False).stdout


def test_the_arguments_of_other_processes_are_not_stored(start):
    """Nor are those of the children that they start during the recording."""
    os.mkfifo("gate")
    shell = start("sh", "-c", f"echo; read line <gate; {program('small_build.c')} 0.1 {SECRET}; echo >gate", stdout=subprocess.PIPE)
    shell.stdout.readline()
    record("-p", shell.pid, "sh", "-c", "echo >gate; read line <gate")
    assert b"hunter2" not in pathlib.Path("perf.data").read_bytes()
    tasks = report("--tasks")["tasks"]
    assert {task["arguments"] for task in tasks} == {None} and not tasks[0]["started"]
    assert [task["command_line"] for task in tasks if task["name"] == "optimiser"] == ["small_build"]


@pytest.mark.parametrize("mode", ["--overwrite", "--switch-output"])
def test_each_file_has_the_command_lines_of_those_that_still_run(mode, start):
    command = [program("small_build.c"), "0.05", "wait"]
    recorder = start(RECORDER, "record", mode, "--", *command)
    wait_until(lambda: run("pgrep", "-P", recorder.pid, "small_build", status=None).stdout)
    recorder.send_signal(12)
    wait_until(lambda: len(list(pathlib.Path().glob("perf.data.2*"))) > (mode == "--switch-output"))
    pathlib.Path("go").touch()
    assert recorder.wait() == 0
    files = list(pathlib.Path().glob("perf.data*"))
    assert len(files) == 2
    for path in files:
        assert {task["command_line"] for task in report("--tasks", path=path)["tasks"]} == {" ".join(map(str, command))}


def test_perf_reads_a_file_with_a_command_line_too_long_for_a_record():
    record("--", program("small_build.c"), "0.05", "x" * 100000)
    arguments = report("--tasks")["tasks"][0]["arguments"]
    assert arguments[1] == "0.05" and len(arguments[2]) > 60000 and arguments[3:] == ["..."]
    listed = run(tool("perf"), "script", "-F", "comm").stdout.split()
    assert len(listed) == report()["health"]["samples"] > 0


def test_a_file_of_perf_gives_names_and_estimates():
    perf_record("--", "sh", "-c", f"{program('small_build.c')} 0.1; true")
    shell, main, thread = report("--tasks")["tasks"]
    assert (shell["name"], main["command_line"], main["parent_pid"], thread["name"]) == ("sh", "small_build", shell["pid"], "optimiser")
    assert thread["running_estimated"] and thread["running_ns"] > 50 * MS and thread["started"] and thread["exited"]


def test_the_stored_form_of_command_lines():
    tasks = as_json("report", "--tasks", "-i", ROOT / "tests" / "stored" / "command-lines-1.data")["tasks"]
    assert [task["command_line"] for task in tasks] == ["sh -c 'sleep 0.05; true'", "sleep 0.05"]
