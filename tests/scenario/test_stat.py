"""stat as a benchmark: repeated runs, hooks, counted sections, threads, tool events, and where the result goes."""
import csv
import json
import os
import pathlib
import re
import shutil
import statistics
import sys

import pytest

from support import NOBODY, PERFGLASS, needs_root, notes, perf_link, perfglass, program, run, unprivileged, wait_until

MS = 1_000_000
CHANNEL = ["--control", "fifo:control,ack"]
TIMES = "duration_time,user_time,system_time"
# The faults that a program takes besides those that it is told to. They come from its start, and from its first use of a function.
OTHER_FAULTS = 500


def stat(*arguments, **options):
    return json.loads(perfglass("stat", "--json", *arguments, **options).stdout)


def values(result):
    return {counter["name"].removesuffix(":u"): counter["value"] for counter in result["counters"]}


def sections(*steps):
    for name in ("control", "ack"):
        if not os.path.exists(name):
            os.mkfifo(name)
            os.chmod(name, 0o666)
    return [program("sections.c"), "control", "ack", *steps]


def text_of(path):
    return pathlib.Path(path).read_text()


def test_hooks_surround_every_run_and_warm_ups_are_left_out():
    """Only the warm-up runs touch much memory."""
    script = f"echo run >>log; [ $(grep -c run log) -gt 2 ] || exec {program('sections.c')} - - touch=20000"
    result = stat("-e", "faults", "--warmup", 2, "-r", 3, "--sync", "--pre", "echo pre >>log; echo noise", "--post", "echo post >>log",
                  "sh", "-c", script)
    assert text_of("log").split() == ["pre", "run", "post"] * 5
    assert (result["runs"], result["warmup_runs"]) == (3, 2)
    assert values(result)["faults"] < 2000 and result["peak_memory_bytes"] < 20000 * 4096


def test_the_spread_of_the_elapsed_time():
    result = stat("-n", "-r", 4, "true")
    times = result["elapsed_runs_ns"]
    assert len(times) == 4 and result["counters"] == []
    assert [result[f"elapsed{key}_ns"] for key in ("", "_stddev", "_min", "_median", "_max")] == pytest.approx(
        [statistics.mean(times), statistics.stdev(times), min(times), statistics.median(times), max(times)], abs=1.5)
    assert stat("true")["elapsed_stddev_ns"] is None
    text = perfglass("stat", "-r", 3, "--table", "true").stdout
    rows = [[float(number) for number in row] for row in re.findall(r"^ +([\d.]+) \(([-+][\d.]+)\) #+$", text, re.M)]
    mean = float(re.search(r"([\d.]+) \+- [\d.]+ seconds time elapsed", text)[1])
    assert len(rows) == 3 and [time - distance for time, distance in rows] == pytest.approx([mean] * 3, abs=3e-9)
    assert float(re.search(r"([\d.]+) seconds median", text)[1]) == sorted(rows)[1][0] and "MB peak memory" in text


def test_peak_memory_is_that_of_the_largest_process_in_any_run():
    pages = 30000
    script = f"test -e ran || {{ touch ran; {program('sections.c')} - - touch={pages}; }}"
    peak = stat("-r", 2, "sh", "-c", script)["peak_memory_bytes"]
    # The kernel adds up each CPU's share of the resident set in batches.
    assert 0.8 < peak / (pages * os.sysconf("SC_PAGESIZE")) < 1.3


def test_a_failing_hook_ends_the_runs_and_keeps_the_results_so_far():
    failed = perfglass("stat", "--pre", "exit 7", "touch", "ran", status=7)
    assert "--pre failed with status 7" in failed.stderr and not failed.stdout and not os.path.exists("ran")
    failed = perfglass("stat", "--json", "-o", "out", "-r", 5, "--post", "test ! -e once && touch once", "true", status=1)
    assert "--post failed" in failed.stderr and json.loads(text_of("out"))["runs"] == 2


@pytest.mark.parametrize("options, steps, counted", [
    (["-D", -1], ["touch=8000", "enable", "touch=1000", "disable", "touch=8000", "ping", "enable", "enable", "touch=2000"], 3000),
    (["--delay=-1", "--warmup", 1, "-r", 2], ["touch=8000", "enable", "touch=1000", "disable", "touch=8000"], 1000),
    (["-D", 1000000], ["touch=8000", "enable", "touch=1000"], 1000),
    ([], ["touch=1000", "disable", "touch=8000"], 1000)])
def test_only_the_enabled_sections_are_counted(options, steps, counted):
    result = json.loads(run(*unprivileged(), "stat", "--json", "-e", "{task-clock,faults},duration_time", *CHANNEL, *options,
                            *sections(*steps)).stdout)
    assert counted <= values(result)["faults"] < counted + OTHER_FAULTS
    assert values(result)["duration_time"] == pytest.approx(result["counted_ns"], abs=1)
    assert (result["counted_ns"] < result["elapsed_ns"]) == ("disable" in steps)
    assert result["counters"][0]["ratio"] == pytest.approx(values(result)["task-clock"] / result["counted_ns"], rel=1e-4)


def test_a_child_that_starts_while_counting_is_off_is_counted_later():
    command = sections("touch=8000", "enable", "touch=1000", "disable")
    result = stat("-e", "faults", "-D", -1, *CHANNEL, "sh", "-c", '"$@"; true', "sh", *command)
    assert 1000 <= values(result)["faults"] < 1000 + OTHER_FAULTS


def test_control_through_descriptors_stops_and_reports_what_it_ignores():
    command = sections("snapshot", "stop", "burn=100000")
    result = run("bash", "-c", 'exec "$@" 8<>control 9<>ack', "bash", PERFGLASS, "stat", "--control", "fd:8,9", *command)
    assert "task-clock" in result.stdout and "a command was ignored" in result.stderr


def test_time_that_was_left_out_on_purpose_is_not_missing():
    result = stat("-e", f"task-clock,{TIMES}", "-D", -1, *CHANNEL, *sections("burn=150", "enable", "disable", "burn=150"))
    assert result["health"]["unseen"] == [] and result["health"]["good"] is True
    assert result["user_ns"] + result["system_ns"] >= 300 * MS > 3 * (values(result)["user_time"] + values(result)["system_time"])


@pytest.mark.parametrize("order, is_missed", [(("protected", "enable"), False), (("enable", "protected"), True)])
def test_a_program_that_counters_cannot_follow_matters_only_in_a_counted_section(order, is_missed):
    needs_root()
    os.chmod(shutil.copy(program("sections.c"), "protected"), 0o711)
    steps = {"protected": "./protected - - burn=150", "enable": " ".join(map(str, sections("enable")))}
    result = run(*unprivileged(), "stat", "--json", "-D", -1, *CHANNEL, "sh", "-c", "; ".join(steps[step] for step in order) + "; true")
    assert ("setuid or unreadable" in notes(json.loads(result.stdout))) == is_missed


def test_a_delay_ends_by_itself():
    script = f"until grep -q 'Events enabled' said; do sleep 0.01; done; exec {program('sections.c')} - - touch=5000"
    run("sh", "-c", '"$@" 2>said', "sh", perf_link(), "stat", "-x,", "-e", "faults", "-D", 5, "-o", "out", "sh", "-c", script)
    assert text_of("said").startswith("Events disabled\nEvents enabled\n")
    assert int(text_of("out").splitlines()[-1].split(",")[0]) >= 5000


@pytest.mark.parametrize("delay, cause", [(1000000, "ended before --delay did"), (-1, "none came")])
def test_counting_that_never_began_gives_no_zeroes(delay, cause):
    result = stat("-e", f"faults,{TIMES}", "-D", delay, "true")
    assert {counter["state"] for counter in result["counters"]} == {"not counted"}
    assert result["health"]["good"] is False and cause in notes(result)


def test_a_timeout_ends_each_run_of_a_command_but_not_a_process(start):
    result = stat("--timeout", 20, "-D", 10, "-r", 2, "sleep", 1000)
    assert result["runs"] == 2 and result["elapsed_min_ns"] >= 20 * MS
    sleeper = start("sleep", 1000)
    assert stat("--timeout", 20, "-p", sleeper.pid)["elapsed_ns"] >= 20 * MS and sleeper.poll() is None
    perfglass("stat", "--timeout", 1000000, "false", status=1)


def test_tool_events_agree_with_the_times_of_the_run():
    result = json.loads(run(*unprivileged(), "stat", "--json", "-e", f"{{{TIMES},faults}}", *sections("burn=30")).stdout)
    assert [counter["name"] for counter in result["counters"][:3]] == TIMES.split(",")
    assert {counter["unit"] for counter in result["counters"][:3]} == {"ns"}
    duration, user, system = (values(result)[name] for name in TIMES.split(","))
    assert duration == result["elapsed_ns"] and 29 * MS <= user + system <= result["user_ns"] + result["system_ns"] + 2000
    in_parts = stat("-e", TIMES, "-I", 5, *sections("burn=30"))
    assert {name: sum(values(interval)[name] for interval in in_parts["intervals"]) for name in TIMES.split(",")} == values(in_parts)
    assert "only stat measures it" in perfglass("record", "-e", "duration_time", "true", status=2).stderr
    assert "duration_time" in perfglass("list", "tool").stdout


def test_the_time_of_a_process_that_is_gone_is_not_zero(start):
    start("sh", "-c", "sleep 1000 & echo $! >pid; wait")
    pid = wait_until(lambda: os.path.exists("pid") and text_of("pid").strip())
    command = sections("ping")
    result = stat("-e", "user_time", "-p", pid, *CHANNEL, "sh", "-c",
                  f'"$@"; kill {pid}; while [ -e /proc/{pid} ]; do sleep 0.01; done', "sh", *command)
    assert result["counters"][0]["state"] == "not counted"


THREADS = """
import mmap, pathlib, threading
def work(name, pages):
    pathlib.Path("/proc/thread-self/comm").write_text(name)
    area = mmap.mmap(-1, pages * mmap.PAGESIZE)
    area.madvise(mmap.MADV_NOHUGEPAGE)
    ready.wait()
    go.wait()
    area[::mmap.PAGESIZE] = bytes(pages)
    ready.wait()
    threading.Event().wait()
ready, go = threading.Barrier(3), threading.Event()
for name, pages in (("=few,pages", 1000), ("many", 4000)):
    threading.Thread(target=work, args=(name, pages)).start()
ready.wait()
print(flush=True)
open("go").read()
go.set()
ready.wait()
open("done", "w").close()
"""


def test_each_thread_has_its_own_counts(start):
    os.mkfifo("go")
    os.mkfifo("done")
    process = start(sys.executable, "-c", THREADS, stdout=-1)
    process.stdout.readline()
    options = ["--per-thread", "-p", process.pid, "-e", "faults,duration_time,user_time"]
    counters = stat(*options, "sh", "-c", ": >go; cat done")["counters"]
    tids = sorted(int(tid) for tid in os.listdir(f"/proc/{process.pid}/task"))
    faults = {counter["scope"].rsplit("-", 1)[0]: counter["value"] for counter in counters[:3]}
    assert sorted(counter["tid"] for counter in counters[:3]) == tids
    assert 1000 <= faults["=few,pages"] < 1000 + OTHER_FAULTS and 4000 <= faults["many"] < 4000 + OTHER_FAULTS
    assert [counter["name"] for counter in counters[3:]] == ["duration_time", *["user_time"] * 3]
    rows = list(csv.reader(perfglass("stat", *options, "-x,", "true").stdout.splitlines()))
    assert {len(row) for row in rows} == {8} and any(row[0].startswith("'=few,pages-") for row in rows)
    assert re.search(r"^many-\d+ +[\d,]+ +faults", perfglass("stat", *options, "-r", 2, "true").stdout, re.M)


def test_all_user_and_all_kernel_divide_the_faults():
    needs_root()
    user, kernel = (values(stat(option, "-e", "faults", *sections("touch=2000")))["faults"] for option in ("--all-user", "--all-kernel"))
    assert kernel < OTHER_FAULTS and user >= 2000


def test_appending():
    for _ in range(2):
        perfglass("stat", "-x,", "-e", "faults", "-o", "out", "--append", "true")
    assert len(text_of("out").splitlines()) == 2
    pathlib.Path("recording").write_text("PERFILE2")
    assert "it is a recording" in perfglass("stat", "-o", "recording", "--append", "true", status=1).stderr


def test_root_does_not_append_through_another_users_link():
    needs_root()
    pathlib.Path("precious").write_text("mine\n")
    run(*NOBODY, "ln", "-s", "precious", "out")
    assert "another user's symbolic link" in perfglass("stat", "-o", "out", "--append", "true", status=1).stderr
    assert text_of("precious") == "mine\n"


def test_a_log_descriptor_leaves_the_commands_output_alone():
    result = run("sh", "-c", '"$@" 5>log', "sh", PERFGLASS, "stat", "--json", "--log-fd", 5, "echo", "its own")
    assert result.stdout == "its own\n" and json.loads(text_of("log"))["runs"] == 1
    assert "not open for writing" in perfglass("stat", "--log-fd", 99, "touch", "ran", status=1).stderr and not os.path.exists("ran")


@pytest.mark.parametrize("options, message", [
    ("--table", "needs -r"), ("--warmup 1 -I 10", "--warmup repeats"), ("--warmup x", "number of runs"), ("-o x --log-fd 1", "one of them"),
    ("--per-thread", "needs -p"), ("-A", "need -a or -C"), ("--per-core -p 1", "need -a or -C"), ("-A --per-socket", "only one of"),
    ("--timeout 0", "at least 1"), ("-D -2", "-1 to wait"), ("--control x", "expected fifo:"), ("--td-level 2", "needs --topdown"),
    ("--topdown --td-level 3", "expected 1, 2")])
def test_contradictions_are_refused_before_anything_runs(options, message):
    assert message in perfglass("stat", *options.split(), "touch", "ran", status=2).stderr and not os.path.exists("ran")
