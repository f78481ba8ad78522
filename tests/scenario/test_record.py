"""Recording: whole stacks, targets, options, and what happens when things go wrong."""
import json
import os
import pathlib
import re
import signal
import subprocess
import sys
import time

import pytest

from support import (PERFGLASS, SMALL_STACKS, as_json, assert_unwound, folded, folded_without_kernel, notes, perfglass, program, record,
                     record_until, report, run, samples_within, self_samples, tool, unprivileged, wait_until, while_it_runs)


def running(stacks):
    """The samples of the program proper: exec and the loader come before main, and the kernel's clean-up after it."""
    outside = re.compile("_dl_|ld-linux|.*sys_execve|do_exit")
    return {stack: count for stack, count in stacks.items() if not any(map(outside.match, stack))}


# The mode of stacks.c, the flags to build it with, and a function that its stacks must pass through.
STACK_CASES = [
    ("plain", (), "leaf"),
    ("recursion", (), "recurse"),
    ("local", (), "large_local"),
    ("realigned", (), "realigned"),
    ("qsort", (), "compare"),
    ("signal", (), "handler"),
    ("vdso", (), "clock_gettime"),
    ("plt", ("-fno-builtin",), "strlen"),
    ("qsort", ("-static",), "compare"),
    ("signal", ("-static",), "handler"),
    ("plt", ("-fno-builtin", "-no-pie"), "strlen"),
    ("plt", ("-fno-builtin", "-fuse-ld=lld"), "strlen"),
    ("local", ("-g", "-fno-asynchronous-unwind-tables"), "large_local"),
    ("local", ("-fno-asynchronous-unwind-tables", "-O0"), "large_local"),
]


@pytest.mark.parametrize("mode, flags, inside", STACK_CASES)
def test_default_stacks_reach_main(mode, flags, inside):
    record(program("stacks.c", "-fomit-frame-pointer" if "-O0" not in flags else "-O0", *flags), 0.15, mode)
    stacks = folded_without_kernel()
    # The loader has a strlen of its own.
    assert_unwound(running(stacks), inside, "main")
    if mode == "recursion":
        assert {sum(frame.startswith("recurse") for frame in stack) for stack in stacks if "leaf" in stack and "main" in stack} == {201}


def test_a_threads_untouched_stack_pages_truncate_only_its_first_samples(start):
    record_until(start, lambda: any("thread_main" in stack for stack in folded(status=None)), program("stacks.c"), 600, "thread")
    assert_unwound(folded_without_kernel(), "leaf", "thread_main", "large_local", "leaf")


def test_cpython_stacks_reach_their_root():
    record("--no-python-frames", sys.executable, "-c",
           "import json, time\nwhile time.process_time() < 0.3: json.loads(json.dumps([{'a': [1.5] * 50}] * 50))")
    assert_unwound(folded_without_kernel(), "_PyEval_EvalFrameDefault", "Py_BytesMain")


def test_a_stack_deeper_than_the_dump_is_marked_and_counted():
    record("--call-graph", "dwarf,65528", program("stacks.c"), 0.1, "too-deep")
    result = report()
    assert {stack[1] for stack in folded() if "leaf" in stack} == {"[cut]"}
    assert result["health"]["cut_stacks"] == samples_within(result, "[cut]")
    assert "[cut]" in notes(result)
    assert "([cut])" in run(tool("perf"), "script", "--max-stack", 500).stdout


def test_an_ordinary_user_gets_stacks_and_learns_what_went_unsampled():
    user = unprivileged()
    run(*user, "record", "--", program("stacks.c"), 0.15, "recursion")
    assert_unwound(folded_without_kernel(), "recurse", "main")
    run(*user, "record", "-o", "dd.data", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=150")
    if report(path="dd.data")["events"][0]["name"].endswith(":u"):
        assert "in the kernel" in notes(report(path="dd.data"))


@pytest.mark.parametrize("options", [(), ("-z",), ("--keep-stacks",), ("--call-graph", "fp"), ("--call-graph", "none"),
                                     ("-e", "{cpu-clock,task-clock}", "-e", "page-faults"), ("-e", "{cpu-clock,faults}:S"),
                                     ("-d", "--sample-cpu", "--switch-events", "-k", "raw", "-N", "-c", 500000)])
def test_perf_reads_our_files(options):
    script = program("spin.c") if options else f"{program('spin.c')} 0.04; {program('stacks.c')} 0.04 too-deep"
    record(*options, "--", "sh", "-c", script)
    stats = run(tool("perf"), "report", "--stats").stdout
    health = report()["health"]
    assert int(re.search(r"SAMPLE events: +(\d+)", stats)[1]) == health["samples"]
    for command in (("report", "--stdio"), ("script",)):
        result = run("perf", *command)
        # perf rightly warns of lost records.
        assert re.search(r"\bwork\b", result.stdout) and (not result.stderr or health["lost"])


def test_samply_reads_our_files():
    record(program("spin.c"))
    run(tool(os.environ.get("PERFGLASS_SAMPLY", "samply")), "import", "--save-only", "-o", "profile.json", "perf.data")
    threads = json.loads(pathlib.Path("profile.json").read_text())["threads"]
    assert sum(thread["samples"]["length"] for thread in threads) == report()["health"]["samples"]


def test_no_stack_memory_reaches_the_disk():
    record(program("spin.c"), 0.1)
    record("--keep-stacks", program("spin.c"), 0.1, output="raw.data")
    assert b"secret2" in pathlib.Path("raw.data").read_bytes()
    assert b"secret2" not in pathlib.Path("perf.data").read_bytes()
    assert os.stat("perf.data").st_mode & 0o777 == 0o600
    assert "STACK_USER" not in perfglass("report", "--header-only").stdout
    assert_unwound(folded_without_kernel("raw.data"), "work", "main")


def test_g_does_not_undo_the_method_and_cargo_flamegraphs_commands_work():
    perfglass("record", "-F", 997, "--call-graph", "dwarf,64000", "-g", "-o", "F", program("spin.c"))
    assert re.search(r"\n\t +[0-9a-f]+ main\+0x", perfglass("script", "--force", "-i", "F").stdout)
    record("--call-graph", "none", "-g", program("spin.c"))
    assert "CALLCHAIN" not in perfglass("report", "--header-only").stdout


def test_a_pipe_carries_the_recording_and_not_the_commands_output():
    stream = perfglass("record", "-o", "-", "sh", "-c", f"echo noise; {program('spin.c')}", text=False).stdout
    result = as_json("report", "-i", "-", input=stream, text=False)
    assert self_samples(result).most_common(1)[0][0] == "work" and result["health"]["complete"]
    assert b" work" in run(tool("perf"), "script", "-i", "-", input=stream, text=False).stdout


@pytest.mark.parametrize("threads", [4, 1000])
def test_attaching_samples_every_thread_and_ends_with_the_process(start, threads):
    target = start(program("many_threads.c"), threads, 0.003 if threads > 4 else 0.1, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    target.stdout.readline()
    # The hard limit is too low for a side-band event beside each sampling event.
    limits = f"ulimit -Sn 256; ulimit -Hn {(threads + 1) * (os.cpu_count() + 1) + 300} 2>/dev/null"
    recorder = start("sh", "-c", f"{limits}; exec {PERFGLASS} record --call-graph none -p {target.pid}", stderr=subprocess.PIPE)
    recorder.stderr.readline()
    target.stdin.close()
    assert recorder.wait(60) == 0
    result = report("--sort", "tid,symbol")
    assert not result["health"]["lost"]
    assert len({row["tid"] for row in result["events"][0]["rows"] if row["symbol"] == "thread_work" and row["self"]}) > 0.9 * threads


def test_attaching_with_few_descriptors_still_sees_what_starts_later(start):
    script = "import subprocess, sys, threading; [threading.Timer(99, int).start() for _ in range(100)]; print(flush=True); input()"
    target = start(sys.executable, "-c", f"{script}; subprocess.run(['{program('spin.c')}']); import os; os._exit(0)",
                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    target.stdout.readline()
    recorder = start("sh", "-c", f"ulimit -n {101 * (os.cpu_count() + 1) + 60}; exec {PERFGLASS} record -p {target.pid}",
                     stderr=subprocess.PIPE)
    recorder.stderr.readline()
    target.communicate(b"\n")
    assert recorder.wait(60) == 0 and self_samples(report())["work"]


def test_one_thread_is_sampled_alone(start):
    target = start(program("many_threads.c"), 2, 30, stdout=subprocess.PIPE)
    target.stdout.readline()
    tid = max(set(map(int, os.listdir(f"/proc/{target.pid}/task"))) - {target.pid})
    record("-t", tid, *while_it_runs(f"{target.pid}/task/{tid}"))
    assert set(self_samples(report("--sort", "tid"), "tid")) == {tid}


def test_a_command_that_only_sets_the_time_ends_with_the_target(start):
    target = start("cat", stdin=subprocess.PIPE)
    recorder = start(PERFGLASS, "record", "-p", target.pid, "--", "sleep", 600, stderr=subprocess.PIPE)
    recorder.stderr.readline()
    target.stdin.close()
    assert recorder.wait(60) == 0 and report()["health"]["complete"]


def test_low_limits_work_or_name_the_remedy(start):
    # All of a user's recordings share an allowance of locked memory, so this test has a user to itself.
    user = " ".join(unprivileged()).replace("--reuid=65534", "--reuid=65533")
    run("sh", "-c", f"ulimit -l 64; exec {user} record {program('spin.c')}")
    assert_unwound(folded_without_kernel(), "work", "main")
    assert "ulimit -l" in run("sh", "-c", f"ulimit -l 64; exec {user} record -m 64M true", status=1).stderr
    target = start(program("many_threads.c"), 100, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    target.stdout.readline()
    assert "ulimit -n is 64" in run("sh", "-c", f"ulimit -n 64; exec {PERFGLASS} record -p {target.pid}", status=1).stderr


def test_the_commands_status_is_passed_on():
    record("sh", "-c", "exit 7", status=7)
    record("sh", "-c", "kill -SEGV $$", status=128 + signal.SIGSEGV)
    assert "SigBlk:\t0000000000000000" in record("grep", "SigBlk", "/proc/self/status").stdout


@pytest.mark.parametrize("arguments, status, message", [
    (("no-such-command",), 127, "cannot run no-such-command"),
    (("-e", "no-such-event", "true"), 1, 'unknown event "no-such-event"'),
    (("--no-such-flag", "true"), 2, "--no-such-flag is not supported"),
    (("-F", "fast", "true"), 2, "-F fast"),
    (("-p", 4194000), 1, "no process 4194000"),
    (("-C", 4000, "true"), 1, "CPU 4000 is offline"),
    (("-o", "missing/perf.data", "true"), 1, "cannot create missing/perf.data"),
    ((), 2, "record what?"),
])
def test_a_failed_run_says_why_and_leaves_the_earlier_recording(arguments, status, message):
    pathlib.Path("perf.data").write_text("earlier")
    assert message in perfglass("record", *arguments, status=status).stderr
    assert os.listdir() == ["perf.data"] and pathlib.Path("perf.data").read_text() == "earlier"


def test_a_missing_permission_names_the_setting():
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("this kernel lets every user sample it")
    assert "perf_event_paranoid is 2" in run(*unprivileged(), "record", "-e", "cpu-clock:k", "true", status=1).stderr
    in_kernel = run(*unprivileged(), "record", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=200")
    assert "could not be sampled: kernel.perf_event_paranoid was 2" in in_kernel.stderr


def samples_so_far(path="perf.data"):
    result = perfglass("report", "--json", "-i", path, status=None)
    return result.returncode != 1 and json.loads(result.stdout)["health"]["samples"]


def test_ctrl_c_finishes_the_file(start):
    recorder = start(PERFGLASS, "record", program("spin.c"), 60)
    wait_until(samples_so_far)
    os.killpg(recorder.pid, signal.SIGINT)
    assert recorder.wait(30) == 128 + signal.SIGINT
    assert report()["health"]["complete"]


def test_a_killed_recording_is_readable_by_us_and_by_perf(start):
    recorder = start(PERFGLASS, "record", program("spin.c"), 60)
    wait_until(lambda: samples_so_far() > 300)
    recorder.kill()
    recorder.wait()
    result = report(status=3)
    assert not result["health"]["complete"] and "killed" in notes(result)
    assert self_samples(result).most_common(1)[0][0] == "work"
    assert run(tool("perf"), "script", "-F", "tid").stdout.count("\n") > 300


def test_perfs_killed_recording_is_read(start):
    recorder = start(tool("perf"), "record", "-N", "--no-bpf-event", "-e", "cpu-clock", "-m", 8, program("spin.c"), 60)
    wait_until(lambda: os.path.exists("perf.data") and os.stat("perf.data").st_size > 30000)
    os.killpg(recorder.pid, signal.SIGKILL)
    assert self_samples(report(status=3))["work"] > 300


def test_a_full_disk_stops_the_recording_but_not_the_command():
    result = run("sh", "-c", 'ulimit -f 40; exec "$@"', "sh", PERFGLASS, "record", *SMALL_STACKS, "sh", "-c",
                 f"{program('spin.c')} 0.5; touch finished", status=1)
    assert "cannot write perf.data" in result.stderr and os.path.exists("finished")
    assert self_samples(report(status=3))["work"]


def test_control_and_delay(start):
    for name in ("ctl", "ack"):
        os.mkfifo(name)
    spin = program("spin.c")
    # The shell holds the FIFO open, because opening it would block for ever once the recorder has stopped.
    script = f"""
        exec 3<>ack; say() {{ echo $1 >ctl; head -c 5 <&3 >/dev/null; }}
        {spin} 0.1 before; say enable; {spin} 0.1 during; say disable; {spin} 0.1 after; say stop; exec sleep 60"""
    record("-D", -1, "--control", "fifo:ctl,ack", "sh", "-c", script)
    commands = self_samples(report("--sort", "comm"), "comm")
    assert commands["during"] and not commands["before"] and not commands["after"]
    record("-D", 60000, spin)
    assert report()["health"]["samples"] == 0


def test_switch_output_gives_files_that_stand_alone():
    spin = program("spin.c")
    record("--switch-output=100ms", *SMALL_STACKS, "sh", "-c",
           f"{spin} 0.3; until set -- perf.data.2*; [ $# -ge 3 ]; do sleep 0.05; done; {spin} 0.1")
    parts = [report(path=path) for path in pathlib.Path().glob("perf.data.*")]
    assert len(parts) >= 3 and sum(samples_within(part, "work") for part in parts) > 330
    assert not [name for part in parts for name in self_samples(part) if name == "[unknown]" or name.startswith("spin+0x")]


@pytest.mark.parametrize("options", [("--overwrite", *SMALL_STACKS), ("--overwrite", "--call-graph", "fp"),
                                     ("-e", "cpu-clock/overwrite/", *SMALL_STACKS)])
def test_the_flight_recorder_writes_on_a_signal_and_at_exit(options):
    spin = program("spin.c", "-fno-omit-frame-pointer")
    record(*options, "sh", "-c",
           f"{spin} 0.2 first; kill -USR2 $PPID; until ls perf.data.2* 2>/dev/null; do sleep 0.05; done; {spin} 0.2 last")
    (snapshot,) = pathlib.Path().glob("perf.data.2*")
    assert {"first", "last"} & set(self_samples(report("--sort", "comm", path=snapshot), "comm")) == {"first"}
    assert samples_within(report(), "work") > 330
    assert run(tool("perf"), "script", "-i", snapshot).stdout.count(" work+") > 150


@pytest.mark.parametrize("stacks", ["none", "dwarf,512"])
def test_a_small_flight_ring_keeps_the_latest_samples(stacks, one_cpu):
    spin = program("spin.c")
    # Our own ring has that size for each CPU together, and is trimmed once a second.
    seconds = 0.7 if stacks == "none" else 1.5 + os.cpu_count() / 4
    record("--overwrite", "-m", 4, "--call-graph", stacks, "sh", "-c", f"{spin} 0.1 first; {spin} {seconds} last")
    commands = self_samples(report("--sort", "comm"), "comm")
    assert commands["last"] > 100 and not commands["first"]


def test_events_that_overwrite_mix_with_those_that_do_not(one_cpu):
    record("-e", "cpu-clock/overwrite/", "-e", "task-clock/no-overwrite/", "--call-graph", "none", "-m", 2, program("spin.c"), 1)
    kept, streamed = (event["samples"] for event in report()["events"])
    assert 50 < kept < 500 < streamed


@pytest.mark.full
def test_the_flight_recorder_holds_ten_seconds_in_flat_memory(start):
    """The recorder holds the processes of the last 12 s. So the run is repeated if the storm speeds up because other load ends."""
    def watch(recorder, storm, seconds):
        """Returns the recorder's memory afterwards, and the most CPU time that the storm's children used in any 12 s."""
        ticks = []
        for _ in range(seconds):
            ticks.append(sum(map(int, pathlib.Path(f"/proc/{storm}/stat").read_text().split()[15:17])))
            time.sleep(1)
        resident = int(re.search(r"RssAnon:\s+(\d+)", pathlib.Path(f"/proc/{recorder.pid}/status").read_text())[1])
        return resident, max(later - earlier for earlier, later in zip(ticks, ticks[12:]))

    def measure():
        recorder = start(PERFGLASS, "record", "--overwrite", program("storm.c"), 10**7, program("spin.c"), 0.0005)
        storm = int(wait_until(lambda: run(tool("pgrep"), "--parent", recorder.pid, "-x", "storm", status=None).stdout))
        (early, early_speed), (late, late_speed) = watch(recorder, storm, 25), watch(recorder, storm, 50)
        recorder.terminate()
        recorder.wait()
        return late_speed <= 1.25 * early_speed and (early, late)

    early, late = wait_until(measure)
    assert early * 1.3 > late
    times = [sample["time"] for sample in as_json("script")["samples"]]
    assert times[-1] - times[0] >= 10e9 and report()["health"]["unnamed"] <= len(times) / 1000
