"""No command loses a recording: not by overwriting it, not through PATH.old, and not on a full disk."""
import gzip
import os
import pathlib
import re
import shutil
import subprocess

import pytest

import perf_data
from graph_model import Model, TraceDat, as_text
from jitter_support import Run
from support import (PERFGLASS, build_directory, needs_decoder, needs_perf_events, needs_root, perfglass, program, record, report, run,
                     tool, unprivileged, wait_until)


def files():
    return {path.name: path.read_bytes() for path in pathlib.Path().iterdir() if path.is_file()}


def write_inputs():
    perf_data.of_stacks({("main",): 1})
    Run().write(1)
    pathlib.Path("trace.dat").write_bytes(TraceDat(Model(1, syscalls=2).records).version_6())


# The test appends the output's path to each command line. If one starts its workload, that creates the file "ran".
WRITERS = [("flame", "-o"), ("export", "--format", "folded", "-o"), ("diff", "perf.data", "perf.data", "-o"), ("graph", "report", "--html"),
           ("jitter", "-i", "run.data", "--html"), ("jitter", "-d", "600", "--html"), ("c2c", "report", "--html"),
           ("flame", "-o", "touch"), ("stat", "-o", "touch"), ("c2c", "--html", "touch")]
writers = pytest.mark.parametrize("writer", WRITERS, ids=" ".join)


def write_with(writer, path, **options):
    return perfglass(*([*writer[:-1], path, "touch", "ran"] if writer[-1] == "touch" else [*writer, path]), **options)


@writers
def test_no_result_overwrites_a_recording(writer):
    write_inputs()
    for name, source in [("profile", "perf.data"), ("trace", "trace.dat"), ("gaps", "run.data")]:
        pathlib.Path(name).write_bytes(pathlib.Path(source).read_bytes())
    pathlib.Path("packed").write_bytes(gzip.compress(pathlib.Path("perf.data").read_bytes()))
    os.symlink("profile", "symbolic")
    os.link("trace", "hard")
    before = files()
    with open("profile", "r+b") as file:
        for path in ("profile", "trace", "gaps", "packed", "symbolic", "hard", f"/dev/fd/{file.fileno()}"):
            assert "it is a recording" in write_with(writer, path, status=1, pass_fds=[file.fileno()]).stderr
    assert files() == before and os.path.islink("symbolic")


@writers
def test_a_bad_output_is_refused_before_any_work(writer):
    write_inputs()
    os.mkdir("directory")
    before = files()
    for path in ("missing/out", "directory", "directory/", "x" * 300):
        assert "cannot create" in write_with(writer, path, status=1).stderr
    for path in ("out.png", "out.PDF", "out.html.gz"):
        assert path in write_with(writer, path, status=2).stderr
    assert files() == before


@pytest.mark.parametrize("arguments", [("flame", "-o", "out.json"), ("flame", "-o", "new.data"), ("graph", "report", "--html", "out.svg"),
                                       ("export", "-o", "out.json.gz"), ("stat", "-o", "out.html", "true"),
                                       ("c2c", "-o", "out", "--html", "./out", "true"), ("jitter", "-o", "out", "--html", "./out")])
def test_an_output_that_would_not_hold_what_its_name_says_is_refused(arguments):
    perfglass(*arguments, status=2)
    assert not os.listdir()


@pytest.mark.parametrize("arguments", [
    ("export", "-i", "stacks", "--format", "svg", "-o", "./stacks"), ("flame", "-i", "link", "-o", "stacks"),
    ("flame", "-i", "-", "-o", "stacks"), ("diff", "perf.data", "stacks", "-o", "stacks"), ("flame", "--kallsyms", "calls", "-o", "calls"),
    ("graph", "report", "-i", "calls", "--html", "calls"), ("jitter", "-i", "run.data", "-o", "run.data"),
    ("jitter", "-i", "other.old", "-o", "other")], ids=" ".join)
def test_no_command_overwrites_its_input(arguments):
    write_inputs()
    pathlib.Path("stacks").write_text("main;work 1\n")
    pathlib.Path("calls").write_text(as_text(Model(1, syscalls=2).records, {"cpu", "duration"}))
    os.symlink("stacks", "link")
    for name in ("other", "other.old"):
        Run().write(1, name)
    before = files()
    with open("stacks") as stacks:
        assert "it is an input" in perfglass(*arguments, stdin=stacks, status=1).stderr
    assert files() == before


def test_an_earlier_result_is_replaced():
    write_inputs()
    pathlib.Path("OUT.SVG").write_text("earlier")
    perfglass("flame", "-o", "OUT.SVG")
    assert pathlib.Path("OUT.SVG").read_text().endswith("</svg>\n")


def test_a_file_that_cannot_be_read_is_taken_for_a_recording():
    needs_root()
    needs_perf_events()
    record("true")
    before = files()["perf.data"]
    assert "may be a recording" in run(*unprivileged(), "stat", "-o", "perf.data", "true", status=1).stderr
    assert files()["perf.data"] == before


def test_another_users_file_in_a_sticky_directory_is_refused_before_the_run():
    needs_root()
    os.chmod(".", 0o1777)
    pathlib.Path("counts").write_text("root's")
    assert "belongs to another user" in run(*unprivileged(), "stat", "-o", "counts", "touch", "ran", status=1).stderr
    assert not os.path.exists("ran")


def test_a_recording_that_appears_during_the_run_is_not_overwritten_and_flame_keeps_its_own():
    needs_perf_events()
    perf_data.of_stacks({("main",): 1})
    result = perfglass("flame", "-o", "out", "--", "cp", "perf.data", "out", env={**os.environ, "TMPDIR": "."}, status=1)
    assert files()["out"] == files()["perf.data"]
    assert report(path=re.search(r"flame -i (\S+)", result.stderr)[1])["health"]["complete"]


@pytest.fixture
def earlier():
    """Two recordings, as perf.data and perf.data.old, and their contents."""
    needs_perf_events()
    record("true")
    record("true")
    assert sorted(files()) == ["perf.data", "perf.data.old"]
    return files()


modes = pytest.mark.parametrize("mode", [(), ("--overwrite",)], ids=["streaming", "flight"])


@modes
def test_a_good_run_makes_the_earlier_recording_the_old_one(earlier, mode):
    record(*mode, "true")
    assert sorted(files()) == ["perf.data", "perf.data.old"] and files()["perf.data.old"] == earlier["perf.data"]


@modes
def test_commands_that_fail_at_once_lose_no_recording(earlier, mode):
    for _ in range(3):
        result = record(*mode, "false", status=1)
        assert set(earlier.values()) <= set(files().values())
        # On a machine that stalls for seconds, the run is no longer a brief one.
        if "perf.data.failed" in result.stderr:
            assert files()["perf.data"] == earlier["perf.data"] and report(path="perf.data.failed")["health"]["complete"]
            assert files()["perf.data.old"] == earlier["perf.data.old"]
        earlier = {name: files()[name] for name in ("perf.data", "perf.data.old")}


def test_a_command_that_fails_after_real_work_gets_the_name_and_deletes_nothing(earlier):
    result = record("sh", "-c", f"{program('spin.c')} 0.2; exit 3", status=3)
    assert "kept as perf.data.old.1" in result.stderr
    assert (files()["perf.data.old"], files()["perf.data.old.1"]) == (earlier["perf.data"], earlier["perf.data.old"])


def test_many_failing_recorders_at_the_same_time_lose_no_recording(earlier, start):
    for process in [start(PERFGLASS, "record", "-q", "-m", 64, "false", stderr=subprocess.DEVNULL) for _ in range(8)]:
        assert process.wait(60) == 1
    assert set(earlier.values()) <= set(files().values())


def test_a_killed_recorder_loses_no_recording(earlier):
    record("sh", "-c", "until [ -e perf.data.old.1 -a -e perf.data.old ]; do sleep 0.01; done; kill -9 $PPID", status=-9)
    assert set(earlier.values()) <= set(files().values())


def assert_describes_its_own_file(messages):
    count, path = re.search(r"Wrote ([\d,]+) samples? to (\S+)", messages).groups()
    assert report(path=path)["health"]["samples"] == int(count.replace(",", ""))
    return path


def test_a_second_recorder_leaves_the_first_ones_file_alone(earlier, start):
    first = start(PERFGLASS, "record", "sh", "-c", f"{program('spin.c')} 0.1; cat", stdin=subprocess.PIPE,
                  stderr=subprocess.PIPE, text=True)
    wait_until(lambda: os.path.exists("perf.data.old.1") and os.path.exists("perf.data.old") and os.path.exists("perf.data"))
    assert assert_describes_its_own_file(record("true").stderr) == "perf.data.1"
    assert assert_describes_its_own_file(first.communicate(timeout=60)[1]) == "perf.data"
    assert files()["perf.data.old"] == earlier["perf.data"]


@pytest.mark.parametrize("damage, path", [("rm out/perf.data", "out/perf.data"), ("rm -r out; mkdir out", "out/perf.data"),
                                          ("mv other out/perf.data", "out/perf.data.1")])
def test_a_recording_that_the_command_removes_is_saved_again(damage, path):
    needs_perf_events()
    os.mkdir("out")
    perf_data.of_stacks({("main",): 1}, "other")
    script = f"until [ -e out/perf.data ]; do sleep 0.01; done; {damage}; {program('spin.c')} 0.05"
    assert assert_describes_its_own_file(record("sh", "-c", script, output="out/perf.data").stderr) == path


def test_a_recording_that_cannot_be_saved_again_is_a_failure():
    needs_perf_events()
    os.mkdir("out")
    result = record("sh", "-c", "until [ -e out/perf.data ]; do sleep 0.01; done; rm -r out", output="out/perf.data", status=1)
    assert "no copy could be saved" in result.stderr and "Wrote" not in result.stderr and "can still" not in result.stderr


def test_c2c_says_that_it_moves_perf_data_and_deletes_only_its_own_recordings(earlier):
    needs_decoder()
    for _ in range(4):
        assert "The earlier perf.data is now perf.data.old" in perfglass("c2c", "-q", "--", program("spin.c"), 0.02, status=None).stderr
    assert set(earlier.values()) <= set(files().values()) and len(files()) == 4


def with_little_room(blocks, *arguments):
    """Runs perfglass with files limited to so many blocks of 512 bytes. The command that it runs must reach its end."""
    # Without samples in the kernel, the first one comes after the records of the exec. With this path, those fill two blocks.
    directory = pathlib.Path(build_directory().name, *["long" * 60] * 4)
    directory.mkdir(parents=True, exist_ok=True)
    shell = shutil.copy(tool("sh"), directory)
    sampling = ("-e", "cpu-clock:u", "--call-graph", "dwarf,2048")
    result = run("sh", "-c", f'ulimit -f {blocks}; exec "$@"', "sh", PERFGLASS, *arguments, *sampling, "--",
                 shell, "-c", f"{program('spin.c')} 0.35; : >finished", status=1)
    os.remove("finished")
    return result.stderr


@modes
def test_a_full_disk_that_takes_no_samples_leaves_the_earlier_recordings_in_place(earlier, mode):
    assert "No samples were saved" in with_little_room(2, "record", *mode)
    assert files() == earlier


@modes
def test_a_full_disk_keeps_the_samples_that_fitted(earlier, mode):
    assert "can still be reported from perf.data" in with_little_room(40, "record", *mode)
    assert report(status=3)["health"]["samples"] and set(earlier.values()) <= set(files().values())


def test_flame_on_a_full_disk_draws_what_it_has_or_says_that_it_has_nothing():
    needs_perf_events()
    messages = with_little_room(2, "flame", "-o", "out.svg")
    assert "nothing was drawn" in messages and "/proc" not in messages and not files()
    messages = with_little_room(40, "flame", "-o", "out.svg")
    assert "shows only the time until then" in messages and "/proc" not in messages and b"work" in files()["out.svg"]


def test_a_result_that_does_not_fit_leaves_the_earlier_one():
    write_inputs()
    pathlib.Path("flame.html").write_text("earlier")
    before = files()
    assert "cannot write flame.html" in run("sh", "-c", 'ulimit -f 1; exec "$0" flame', PERFGLASS, status=1).stderr
    assert "cannot create counts" in run("sh", "-c", 'ulimit -f 0; exec "$0" stat -o counts touch ran', PERFGLASS, status=1).stderr
    assert files() == before
