"""What all commands have in common: help, refusals, exit statuses, and pipes."""
import json
import os
import pathlib
import subprocess

import pytest

import perf_data
from manual import commands, options
from support import PERFGLASS, as_json, perfglass, run

READERS = ["report", "script", "flame", "annotate", "diff", "export", "c2c report", "graph report", "jitter"]
RUNNERS = ["record", "stat", "flame", "top", "c2c", "c2c record"]
# The others write files, or text for another program.
WITHOUT_RESULT = {"record", "c2c record", "mem record", "graph record", "flame", "export", "help", "completion",
                  "evlist", "buildid-list", "inject"}


def test_every_command_has_help_and_refuses_unknown_options_by_name():
    assert {*READERS, *RUNNERS, *WITHOUT_RESULT} <= set(commands())
    for command in commands():
        words = command.split()
        assert perfglass(*words, "--help").stdout.startswith(f"Usage: perfglass {command} ")
        assert perfglass("help", *words).stdout == perfglass(*words, "-h").stdout
        for flag in ("--no-such-flag", "-Y"):
            result = perfglass(*words, flag, status=2)
            assert f"{flag} is not supported" in result.stderr and f"{command} --help" in result.stderr and not result.stdout
        assert ("--json" in options(command)) == (command not in WITHOUT_RESULT), command


def test_help_of_a_family_shows_its_members():
    assert "Usage: perfglass graph report" in perfglass("graph", "--help").stdout
    assert "Usage: perfglass c2c report" in perfglass("c2c", "--help").stdout


@pytest.mark.parametrize("line, message", [
    ("reprot", '"reprot" is not a command'), ("help reprot", '"reprot" is not a command'), ("graph", 'needs "record" or "report"'),
    ("report perf.data", "goes after -i"), ("doctor all", 'argument "all"\n'), ("report --s", "short for several"),
    ("record -F", "-F needs a value"), ("report --stdio=1", "takes no value"), ("record", "record what?"), ("stat", "count what?"),
    ("flame -o flame.png true", ".html or .svg"), ("diff -o diff.html --json", "for the table"), ("report --stats --pid 1", "no filter"),
    ("script --header-only --json", "no JSON form"), ("annotate --max-stack 1", "--max-stack is not"), ("completion csh", "bash, zsh"),
    # In perf these letters mean something that we lack.
    ("diff -c ratio", "-c is not supported"), ("graph record -D 100 true", "-D is not supported")])
def test_wrong_usage_says_what_is_wrong(line, message):
    result = perfglass(*line.split(), status=2)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize("line, status, advice", [
    ("flame saved", 127, "flame -i FILE"), ("flame ./saved", 126, "flame -i FILE"), ("jitter saved", 127, "jitter -i FILE"),
    ("c2c saved", 127, "c2c report -i FILE"), ("c2c record saved", 127, None),
    ("record script.sh", 127, "write ./script.sh"), ("stat script.sh", 127, "write ./script.sh"),
    ("record saved", 127, None), ("flame absent", 127, None)])
def test_a_file_in_place_of_a_command_gets_advice(line, status, advice):
    pathlib.Path("saved").write_text("main 1\n")
    pathlib.Path("script.sh").touch(mode=0o755)
    _, after = perfglass(*line.split(), status=status).stderr.split("cannot run ")
    assert advice in after if advice else len(after.splitlines()) == 1


@pytest.mark.parametrize("command", READERS)
def test_readers_take_the_common_flags_and_name_a_bad_input(command):
    pathlib.Path("prose").write_text("Dear reader,\n")
    further = {"diff": ["prose"], "export": ["--format", "folded"]}.get(command, [])
    for path in ("absent", "prose"):
        result = perfglass(*command.split(), "-f", "--stdio", "-i", path, *further, status=1)
        assert result.stderr.startswith("perfglass: ") and path in result.stderr and not result.stdout


@pytest.mark.parametrize("command", RUNNERS)
def test_a_command_that_cannot_run_gives_a_shells_status(command):
    pathlib.Path("text").touch()
    assert "./absent" in perfglass(*command.split(), "--", "./absent", status=127).stderr
    perfglass(*command.split(), "--", "./text", status=126)


def test_flame_finds_a_bad_output_before_it_runs_the_command():
    assert "absent/flame.html" in perfglass("flame", "-o", "absent/flame.html", "touch", "ran", status=1).stderr
    assert not os.path.exists("ran")


def test_diff_takes_perfs_letter_for_commands():
    perf_data.of_stacks({("main", "parse"): 9})
    assert as_json("diff", "-C", "app", "perf.data", "perf.data")["events"][0]["before"] == 9
    perfglass("diff", "-C", "other", "perf.data", "perf.data", status=1)


@pytest.mark.parametrize("line", ["--help", "--version", "report", "report --json", "report -D", "script", "export --format folded",
                                  "flame -o -", "diff perf.data perf.data", "list sw", "completion fish", "stat -e task-clock true"])
def test_a_closed_pipe_ends_quietly_and_a_full_disk_does_not(line):
    perf_data.of_stacks({("main", "parse"): 500})
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        result = subprocess.run([PERFGLASS, *line.split()], stdin=subprocess.DEVNULL, stdout=closed, stderr=subprocess.PIPE, timeout=60)
    assert result.returncode == 0 and b"perfglass:" not in result.stderr
    assert "No space left" in run("sh", "-c", f'"$0" {line} >/dev/full', PERFGLASS, status=1).stderr


def test_the_version_lists_the_optional_features():
    version = json.loads(perfglass("--version", "--json").stdout)
    text = perfglass("--version").stdout
    assert text.startswith(f"perfglass {version['version']}")
    for feature in ("zydis", "capstone", "libipt", "libpfm", "debuginfod"):
        assert f"{feature}: {'yes' if version[feature] else 'no'} " in text
