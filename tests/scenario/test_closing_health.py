"""The health that `record` prints at its end, from its own counts, is the one that `report` prints for the recording."""
import pathlib
import re
import shutil
import subprocess

import pytest

from support import RECORDER, SMALL_STACKS, perfglass, program, record, run, words


def health_in(text):
    """The summary and its notes as one line, without the comment marks of `report`."""
    lines = [line.lstrip("# ") for line in text.splitlines()]
    first = next(i for i, line in enumerate(lines) if line.startswith("Health:"))
    return " ".join(" ".join(lines[first:]).split())


def assert_same_as_report(messages, expected="", path="perf.data"):
    closing = health_in(messages)
    assert closing == health_in(perfglass("report", "--stdio", "-i", path).stdout)
    assert re.search(expected, closing)


def stripped_program():
    run("strip", shutil.copy(program("stacks.c", "-fomit-frame-pointer"), "stripped"))
    return "./stripped"


@pytest.fixture
def jit():
    yield program("tiny_jit.c")
    written = pathlib.Path("maps")
    for path in written.read_text().split() if written.exists() else []:
        pathlib.Path(path).unlink(missing_ok=True)


@pytest.mark.parametrize("options, expected", [
    ("", "Health"),
    ("--call-graph dwarf,256", r"\d truncated stacks"),
    ("--call-graph dwarf,256 --keep-stacks", r"\d truncated stacks"),
    ("--call-graph dwarf,256 --overwrite", r"\d truncated stacks"),
    ("--call-graph fp", r"\d truncated stacks"),
    ("--call-graph none", "Health"),
    ("-e {page-faults,cpu-clock}:S -c 3", "Health"),
])
def test_stacks_of_each_kind(options, expected):
    binary = program("stacks.c", "-fomit-frame-pointer")
    assert_same_as_report(record(*options.split(), binary, 0.15, "recursion").stderr, expected)


def test_unnamed_samples():
    assert_same_as_report(record(stripped_program(), 0.1, "plain").stderr, r"\d unnamed.*stripped have no name")


def test_unseen_time():
    assert_same_as_report(record("-F", 20, "sh", "-c", "for i in $(seq 300); do /bin/true; done").stderr, "for .* of CPU time")


@pytest.mark.parametrize("steps, expected", [
    ("run=0.05", "no perf map or jitdump"),
    ("list=first run=0.05", "Health"),
    ("dump=first run=0.05", "Health"),
    ("run=0.05 dump=late run=0.05", "does not list their address"),
    ("list=first append=second run=0.05", "ambiguous"),
])
def test_jit_code(jit, steps, expected):
    assert_same_as_report(record(*SMALL_STACKS, jit, *steps.split()).stderr, expected)


@pytest.mark.full
def test_the_counts_include_processes_that_were_pruned(jit):
    """The notes differ here, because the recorder no longer knows the map of each process that has exited."""
    closing = record("--call-graph", "fp", jit, "fork=700", "run=0.006").stderr
    summary = next(line for line in closing.splitlines() if line.startswith("Health:"))
    assert "unnamed" in summary and summary in perfglass("report", "--stdio").stdout


def test_a_pipe():
    with open("piped.data", "wb") as copy:
        command = words([RECORDER, "record", "-o", "-", "--call-graph", "fp", stripped_program(), 0.1, "plain"])
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
            shutil.copyfileobj(recorder.stdout, copy)
            messages = recorder.stderr.read().decode()
    assert_same_as_report(messages, r"\d unnamed", path="piped.data")


def test_the_last_of_several_files():
    messages = record("--switch-output=0.1s", stripped_program(), 0.3, "plain").stderr
    assert_same_as_report(messages, path=re.findall(r"Wrote .* to (\S+)", messages)[-1])
