"""Java frames without flags. How many samples are captured depends on the load, so the benchmark measures that."""
import functools
import os
import pathlib
import re
import shlex
import shutil
import subprocess

import pytest

import stored_waits
from support import (PERFGLASS, PROGRAMS, as_json, assert_top_shows, build_directory, conda_prefix, control_options, folded,
                     in_step_with_the_recorder, parse_folded, perfglass, record, report, run, tool, unprivileged, wait_until, words)

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only HotSpot on x86-64 is read")
SOURCE = PROGRAMS / "Calls.java"
CHAIN = ("Calls.main", "Calls.chain", "Calls.middle", "Calls.inner")
KEEP_INNER = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Calls::inner")
VERSIONS = [None, *(pytest.param(version, marks=pytest.mark.full) for version in (17, 21, 25))]
MODES = {"interpreted": ("-Xint",), "C1": ("-XX:TieredStopAtLevel=1", *KEEP_INNER), "default": KEEP_INNER,
         "frame pointers": ("-XX:+PreserveFramePointer", *KEEP_INNER)}


@functools.lru_cache
def classes():
    directory = pathlib.Path(build_directory().name, "classes")
    run(tool("javac"), "--release", 17, "-d", directory, SOURCE, PROGRAMS / "Waits.java")
    return directory


def java(version=None):
    """Debian's Java, or a version from conda-forge."""
    return conda_prefix("openjdk", version) / "bin" / "java" if version else tool("java")


def calls(*flags, version=None, milliseconds=500):
    return java(version), *flags, "-cp", classes(), "Calls", milliseconds


def while_it_is_read(*flags, **options):
    """The arguments of `record` that run the program. Its frames can be named only while it lives."""
    command = shlex.join(words(calls(*flags, milliseconds=100000, **options)))
    script = f"{command} 2>started & until [ -s started ]; do sleep 0.02; done; {in_step_with_the_recorder('$!')}; kill $!; wait"
    return *control_options(), "sh", "-c", script


def line_of(comment):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(f"// {comment}"))


def assert_chain_is_right(stacks):
    """No caller may be skipped or invented. A truncated stack may only lack the outer ones."""
    whole = 0
    for stack, count in stacks.items():
        ours = tuple(frame for frame in stack if frame in CHAIN)
        if "Calls.inner" in ours:
            assert ours == (CHAIN[-len(ours):] if "[cut]" in stack else CHAIN), stack
            whole += count * ("[cut]" not in stack and "JavaMain" in stack)
    assert whole, stacks


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.xdist_group("java")
def test_methods_have_their_callers_and_lines(mode, version):
    record(*while_it_is_read(*MODES[mode], version=version))
    stacks = folded()
    assert_chain_is_right(stacks)
    assert any("java.util.zip.Deflater.deflateBytesBytes" in stack and "Calls.compress" in stack and "[cut]" not in stack
               and any(frame.startswith("Java_java_util_zip_Deflater") for frame in stack) for stack in stacks)
    lambdas = [stack for stack in stacks if any("Calls.lambda$" in frame for frame in stack) and "[cut]" not in stack]
    assert all("Calls.virtual" in stack for stack in lambdas)
    assert not [frame for stack in stacks for frame in stack if "Lambda" in frame and "0x" in frame]
    listing = perfglass("script", "-F", "ip,sym,srcline").stdout
    for name in ("main", "chain", "middle"):
        above_inner = re.findall(rf"Calls\.inner\n(?:.+\n)*?.*Calls\.{name}\n\s*(\S+)", listing)
        assert set(above_inner) == {f"Calls.java:{line_of(name)}"}


def test_the_names_are_in_the_recording_and_perf_reads_it():
    run(*unprivileged(), "record", *while_it_is_read("-Xint"))
    shutil.copy(SOURCE, ".")
    os.utime(SOURCE.name, (0, 0))
    result = report("-g", "none", "--no-children")
    assert {row["dso"] for row in result["events"][0]["rows"] if row["symbol"] == "Calls.inner"} == {"[java]"}
    [function] = as_json("annotate", "Calls.inner")["functions"]
    assert function["lines"][0]["line"] == line_of("inner") and function["lines"][0]["text"].endswith("// inner")
    assert f"Calls.java:{line_of('inner')}" in perfglass("report", "--stdio", "--sort", "srcline").stdout
    theirs = run(tool("perf"), "script", "-f", "-G", "-F", "dso,ip").stdout
    assert len(theirs.splitlines()) == result["health"]["samples"] and "([java])" in theirs


@pytest.mark.parametrize("options", [(), ("--overwrite",), ("--switch-output=signal",)], ids=" ".join)
def test_attaching_to_a_running_vm(start, options):
    process = start(*calls(*KEEP_INNER, milliseconds=600000), stderr=subprocess.PIPE)
    process.stderr.readline()
    record(*options, *control_options(), "-p", process.pid, "sh", "-c", in_step_with_the_recorder(process.pid))
    assert_chain_is_right(folded(path=max(pathlib.Path().glob("perf.data*"))))


def test_a_pipe_carries_the_names():
    piped = run(PERFGLASS, "record", "-o", "-", *while_it_is_read(*KEEP_INNER), text=False).stdout
    assert_chain_is_right(parse_folded(perfglass("export", "--format", "folded", "-i", "-", input=piped, text=False).stdout.decode()))


def test_top_shows_methods(start):
    assert_top_shows(start, "Calls.inner", *calls(*KEEP_INNER, milliseconds=100000))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.xdist_group("java")
def test_a_blocked_thread_has_its_methods(start, version):
    recorder = start(PERFGLASS, "record", "--wall", java(version), "-cp", classes(), "Waits", stdin=subprocess.PIPE)
    wait_until(lambda: (stored := stored_waits.read()).tid_of("reader") and (wait := stored.last_wait("reader")) and wait.kind == "pipe")
    recorder.stdin.close()
    assert recorder.wait(120) == 0
    methods = ["Waits.run", "Waits.readInput", "java.io.FileInputStream.readBytes"]
    assert [[frame for frame in stack if frame in methods] for stack in folded() if stack[0] == "reader" and "pipe" in stack[-1]
            and "[cut]" not in stack][:1] == [methods]
