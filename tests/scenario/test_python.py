"""Python frames without flags.

Whether a sample's frames are captured depends on the scheduler, so these tests require only that some are, and bench/python.py
measures how many. A thread that stays blocked is always read, so the exact stacks are checked with --wall.
"""
import os
import pathlib
import re
import shutil
import subprocess

import pytest

import stored_waits
from support import (AWAIT_RECORDER, PERFGLASS, PROGRAMS, as_json, assert_top_shows, conda_prefix, control_options, folded,
                     in_step_with_the_recorder, needs_perf_events, notes, perfglass, record, report, run, tool, unprivileged, wait_until)

pytestmark = pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="this kernel keeps no scheduler statistics")
SOURCE = PROGRAMS / "python_calls.py"
DEBIAN = "/usr/bin/python3"
CHAIN = ["Sorter.__init__", "Sorter.sort", "Sorter.compare", "größe_値"]
VERSIONS = [None, *(pytest.param(f"3.{minor}", marks=pytest.mark.full) for minor in range(9, 15))]


def python(version=None):
    """Debian's Python, or a version from conda-forge."""
    needs_perf_events()
    return conda_prefix("python", version) / "bin" / "python" if version else DEBIAN


def spinning(*command):
    """The last arguments of `record`. The program spins five times, and lets the recorder catch up in between."""
    return *control_options(), *command, "spin", 0.1, *[AWAIT_RECORDER] * 4


def chain_in(version):
    return [name.split(".")[-1] for name in CHAIN] if version in ("3.9", "3.10") else CHAIN


def line_of(name):
    comment = f"# {name.split('.')[-1]}"
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(comment))


def has_chain(stack, chain):
    """Whether a whole stack has the chain, with qsort in its place and none of the interpreter's frames."""
    middle = stack[stack.index(chain[1]):stack.index(chain[2])] if set(chain) <= set(stack) else ()
    return (any("qsort" in frame for frame in middle) and [frame for frame in stack if frame in chain] == chain
            and not {"[cut]", "_PyEval_EvalFrameDefault", "Py_BytesMain"} & set(stack))


def assert_spin_is_seen(stacks, version=None):
    assert any(has_chain(stack, chain_in(version)) and stack[-2:] == (CHAIN[-1], "spin") for stack in stacks), stacks


def record_waits(start, *command):
    """Records until the file shows each thread's last wait."""
    def wait_for(name, kind, thing=""):
        wait_until(lambda: (stored := stored_waits.read()).tid_of(name) and (wait := stored.last_wait(name))
                   and (wait.kind, wait.object) == (kind, thing))
    reader, writer = os.pipe()
    recorder = start(PERFGLASS, "record", "--wall", *command, SOURCE, "wait", reader, stdin=subprocess.PIPE, pass_fds=[reader])
    os.close(reader)
    for name in "child", "thread", "deep":
        wait_for(name, "pipe")
    os.close(writer)
    wait_for("wants", "lock", "GIL")
    recorder.stdin.close()
    assert recorder.wait(120) == 0


def assert_waits_are_right(version):
    stacks, chain = folded(), chain_in(version)
    for name in "child", "thread":
        assert any(stack[0] == name and has_chain(stack, chain) and "wait" in stack for stack in stacks), stacks
    assert any(stack[0] == "deep" and stack.count("recurse") == 61 and "wait" in stack for stack in stacks), stacks
    assert any(stack[0] == "wants" and "want_gil" in stack and "GIL" in stack[-1] for stack in stacks), stacks
    listing = perfglass("script", "--event", "wait", "-c", "child", "-F", "ip,sym,srcline").stdout
    blocked = [stack for stack in listing.split("\n\n") if " wait\n" in stack][-1]
    lines = dict(re.findall(r" (\S+)\n\s*python_calls\.py:(\d+)", blocked))
    assert {name: int(lines[name]) for name in [*chain, "wait"]} == {name: line_of(name) for name in [*chain, "wait"]}


@pytest.mark.threaded
@pytest.mark.parametrize("version", VERSIONS)
def test_blocked_threads_and_forked_workers_have_their_frames_and_lines(start, version):
    record_waits(start, python(version))
    assert_waits_are_right(version)


@pytest.mark.threaded
@pytest.mark.parametrize("version", VERSIONS)
def test_samples_have_python_frames_between_the_native_ones(version):
    record("-F", 999, *spinning(python(version), SOURCE))
    assert_spin_is_seen(folded(), version)
    assert any("spin" in stack and "_PyEval_EvalFrameDefault" in stack and "Py_BytesMain" in stack
               for stack in folded("--interpreter-frames"))


@pytest.mark.full
@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14"])
def test_stacks_pass_through_the_trampolines_of_x_perf(start, version):
    record_waits(start, python(version), "-X", "perf")
    assert_waits_are_right(version)
    assert not [frame for stack in folded() for frame in stack[:-1] if frame.startswith("py::")]
    for pid in re.findall(r"\d+", perfglass("script", "-G", "-F", "pid").stdout):
        pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@pytest.mark.full
@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_a_stripped_interpreter(start, version):
    prefix = conda_prefix("python", version)
    run(tool("strip"), "-o", "python", python(version))
    record_waits(start, "env", f"PYTHONHOME={prefix}", f"LD_LIBRARY_PATH={prefix / 'lib'}", "./python")
    assert_waits_are_right(version)


def test_an_ordinary_user_runs_a_script_of_a_virtual_environment():
    run(python(), "-m", "venv", "--without-pip", "--copies", "environment")
    script = pathlib.Path("script")
    script.write_text(f"#!{os.getcwd()}/environment/bin/python\n{SOURCE.read_text()}")
    script.chmod(0o755)
    assert "at 99 Hz" in run(*unprivileged(), "record", *spinning("./script")).stderr
    assert_spin_is_seen(folded())


def test_a_process_in_a_pid_namespace():
    unshare = tool("unshare"), "--pid", "--fork"
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("this user may not make a pid namespace")
    record("-F", 999, *spinning(*unshare, python(), SOURCE))
    assert_spin_is_seen(folded())


def attach_for_a_while(process):
    """The arguments with which record attaches until the process has done some more work."""
    process.stdout.readline()
    return "-F", 999, *control_options(), "-p", process.pid, "sh", "-c", in_step_with_the_recorder(process.pid)


def test_attaching(start):
    record(*attach_for_a_while(start(python(), SOURCE, "spin", 600, stdout=subprocess.PIPE)))
    assert_spin_is_seen(folded())


def test_top_shows_python_functions(start):
    assert_top_shows(start, "] spin", python(), SOURCE, "spin", 100)


def test_python_frames_can_be_turned_off():
    assert "at 999 Hz" in record("--no-python-frames", python(), SOURCE, "spin", 0.1).stderr
    assert not any("spin" in stack or "[not captured]" in stack for stack in folded())
    assert "Python's functions are not in this recording" in notes(report())


@pytest.mark.full
@pytest.mark.parametrize("package, version, reason", [("python-freethreading", "3.14", "free-threaded"),
                                                      ("python", "3.8", "does not know this version")])
def test_an_unknown_python_gets_native_stacks_and_a_note(package, version, reason):
    needs_perf_events()
    record(*spinning(conda_prefix(package, version) / "bin" / "python", SOURCE))
    assert any("_PyEval_EvalFrameDefault" in stack for stack in folded())
    assert not any("spin" in stack or "[not captured]" in stack for stack in folded())
    result = report()
    assert reason in notes(result) and result["health"]["not_captured"] and not result["health"]["good"]


@pytest.mark.full
def test_a_code_object_at_a_reused_address_gets_its_own_name(start):
    """Each function blocks until the test has seen that wait, and is freed before the next is made."""
    program = """import os
for number in range(4):
    space = {"os": os}
    exec(compile("\\n" * number + f"def made_{number}(): os.read(0, 1)", f"file_{number}.py", "exec"), space)
    space.popitem()[1]()"""
    recorder = start(PERFGLASS, "record", "--wall", python(), "-c", program, stdin=subprocess.PIPE, bufsize=0)
    for count in range(1, 5):
        wait_until(lambda: sum(wait.kind == "pipe" for wait in stored_waits.read().waits) >= count)
        recorder.stdin.write(b"x")
    assert recorder.wait(120) == 0
    listing = perfglass("script", "--event", "wait", "-F", "ip,sym,srcline").stdout
    assert re.findall(r"made_(\d)\n\s*file_(\d)\.py:(\d)", listing) == [(str(n), str(n), str(n + 1)) for n in range(4)]


def test_annotate_shows_the_source_lines():
    record("-F", 999, *spinning(python(), shutil.copy(SOURCE, os.getcwd())))
    [function] = as_json("annotate", "spin")["functions"]
    assert (line_of("spin"), "sum(range(20000))  # spin") in [(line["line"], line["text"].strip()) for line in function["lines"]]
