"""The command that perfglass runs is left alone: its signals, its inherited state, its memory, its output and its status."""
import json
import os
import pathlib
import resource
import signal
import subprocess
import sys
import time

import pytest

from support import PERFGLASS, SANITIZER, needs_perf_events, perfglass, program, record, report, run, self_samples, wait_until

LAUNCHERS = {"record": ["record"], "flight": ["record", "--overwrite"], "stat": ["stat"], "flame": ["flame"],
             "top": ["top", "--stdio"], "c2c": ["c2c", "record"]}
launchers = pytest.mark.parametrize("launcher", LAUNCHERS.values(), ids=LAUNCHERS)
# The program in interrupted.c exits with this.
ITS_STATUS = 5


@pytest.fixture(autouse=True)
def perf_events():
    needs_perf_events()


class Interrupted:
    """interrupted.c under perfglass, in a process group of their own."""

    def __init__(self, start, *launcher):
        self.process = start("env", "--default-signal", PERFGLASS, *launcher, program("interrupted.c"), stdin=subprocess.PIPE,
                             stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        self.await_line("ready")

    def await_line(self, beginning):
        return next(line for line in self.process.stderr if line.startswith(beginning))

    def next_signal(self):
        return int(self.await_line("signal ").split()[1])

    def finish(self):
        """Lets the program exit, and checks that it got no further signal."""
        rest = self.process.communicate(timeout=60)[1]
        assert "signal " not in rest and self.process.returncode == ITS_STATUS, rest


@launchers
def test_ctrl_c_reaches_the_command_once_and_nothing_stronger_follows(start, launcher):
    command = Interrupted(start, *launcher, "--")
    for _ in range(2):
        os.killpg(command.process.pid, signal.SIGINT)
        assert command.next_signal() == signal.SIGINT
    if launcher == ["record"]:
        time.sleep(1.5)
    command.finish()
    if launcher[0] == "record":
        assert self_samples(report())["save"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_to_perfglass_alone_finishes_the_file_and_is_passed_on_unchanged(start, number):
    command = Interrupted(start, "record", "-q", "--")
    for _ in range(2):
        command.process.send_signal(number)
        assert command.next_signal() == number
    wait_until(lambda: perfglass("report", status=None).returncode == 0)
    command.finish()


def test_ctrl_c_reaches_a_command_that_has_left_the_process_group(start):
    command = Interrupted(start, "record", "--", "setsid")
    os.killpg(command.process.pid, signal.SIGINT)
    assert command.next_signal() == signal.SIGINT
    command.finish()


def test_a_measurement_that_ends_after_ctrl_c_does_not_terminate_the_command(start):
    os.mkfifo("control")
    command = Interrupted(start, "record", "--control", "fifo:control", "--")
    os.killpg(command.process.pid, signal.SIGINT)
    assert command.next_signal() == signal.SIGINT
    pathlib.Path("control").write_text("stop\n")
    command.await_line("Wrote")
    command.finish()


def test_ctrl_c_ends_the_repeats_of_stat(start):
    command = Interrupted(start, "stat", "-r", 100, "--json", "-o", "counts", "--")
    os.killpg(command.process.pid, signal.SIGINT)
    assert command.next_signal() == signal.SIGINT
    command.finish()
    assert json.loads(pathlib.Path("counts").read_text())["runs"] == 1


def test_a_repl_on_a_terminal_survives_ctrl_c(terminal):
    terminal.start(f"trap : INT; env --default-signal=INT {PERFGLASS} record -- {sys.executable} -q")
    terminal.shows(">>>")
    terminal.shows("asleep\n", "import time; print('a' + 'sleep'); time.sleep(99)", "Enter")
    terminal.shows("KeyboardInterrupt", "C-c")
    terminal.shows("Wrote.*status 4", "time.sleep(1.5); exit(4)", "Enter")


def test_reporting_after_the_command_can_be_interrupted_and_leaves_nothing_behind(start):
    os.mkfifo("unread.svg")
    os.mkdir("temporary")
    process = start("env", "TMPDIR=temporary", PERFGLASS, "flame", "-o", "unread.svg", "--", "touch", "ran")
    wait_until(lambda: os.path.exists("ran") and set(run("ps", "-o", "state=", "--ppid", process.pid, status=None).stdout.split()) <= {"Z"})
    # Just after the command's exit, a signal may still be taken as one for the command.
    wait_until(lambda: process.poll() is not None or os.killpg(process.pid, signal.SIGINT))
    assert process.returncode == -signal.SIGINT and not os.listdir("temporary")


def unusual_start():
    for limit, soft in [(resource.RLIMIT_MEMLOCK, 1 << 20), (resource.RLIMIT_NOFILE, 200)]:
        resource.setrlimit(limit, (soft, resource.getrlimit(limit)[1]))
    for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE, signal.SIGXFSZ, signal.SIGUSR1])
    os.close(0)


@launchers
@pytest.mark.parametrize("prepare", [None, unusual_start])
def test_the_command_inherits_what_perfglass_was_started_with(launcher, prepare):
    def state(*words):
        lines = run(*words, "grep", "-hE", "^(Max|Sig(Blk|Ign))", "/proc/self/limits", "/proc/self/status", preexec_fn=prepare).stdout
        descriptors = run(*words, "sh", "-c", "echo fd /proc/self/fd/*", preexec_fn=prepare).stdout
        # The sanitizers' runtime turns core files off before main.
        return [line for line in (lines + descriptors).splitlines()
                if line.startswith(("Max", "Sig", "fd ")) and not (SANITIZER and "core file" in line)]

    expected = state()
    assert len(expected) > 15 and state(PERFGLASS, *launcher, "--") == expected


def test_messages_do_not_land_in_the_recording_when_standard_error_is_closed():
    run("sh", "-c", '"$@" <&- >&- 2>&-', "sh", PERFGLASS, "record", program("spin.c"), 0.05)
    assert b"Sampling" not in pathlib.Path("perf.data").read_bytes() and report()["health"]["complete"]


@pytest.mark.parametrize("memory", ["userfaultfd", "shared"])
def test_untouched_stack_pages_are_not_read_where_the_program_would_notice(memory):
    lazy_stack = program("lazy_stack.c")
    if resource.getpagesize() != 4096 or run(lazy_stack, memory, status=None).returncode == 77:
        pytest.skip("needs 4 KB pages, and a kernel that lets this user use userfaultfd")
    assert record(lazy_stack, memory).stdout == "0\n"
    assert report()["health"]["cut_stacks"]


@launchers
def test_the_commands_status_is_passed_on(launcher):
    perfglass(*launcher, "--", "sh", "-c", "exit 7", status=7)


def test_top_passes_on_the_status_from_its_screen_too(terminal):
    terminal.start(f"{PERFGLASS} top -- sh -c 'exit 7'")
    terminal.shows("status 7")


@pytest.mark.parametrize("launcher", [("stat", "--json"), ("stat", "--json", "-o", "/dev/stdout"), ("stat", "-x,"), ("top", "--json"),
                                      ("flame", "-o", "-"), ("record", "-o", "/dev/stdout")], ids=" ".join)
def test_the_commands_output_stays_out_of_a_result_that_a_program_reads(launcher):
    result = perfglass(*launcher, "--", "sh", "-c", "echo chat''ter")
    assert result.stdout and "chatter" not in result.stdout and "chatter" in result.stderr


def test_the_command_keeps_standard_output_when_the_result_goes_elsewhere():
    assert perfglass("stat", "--json", "-o", "counts", "--", "echo", "its own").stdout == "its own\n"
