"""The commands evlist, buildid-list and inject, and the flags of record and script that come from perf."""
import os
import pathlib
import re

import pytest

import perf_data
from callers import PERF_VERSIONS, real_perf
from support import as_json, perf_record, perfglass, program, record, report, run, self_samples

FIRST_ID, SECOND_ID = bytes(range(20)), bytes(range(1, 21))
# What perf 6.12 prints besides the values.
EXPLANATIONS = r"# Tip.*\n|, config: 0 \(\w+\)| \((software|PERF_\w+)\)"


def attributes(path="perf.data"):
    return [dict(re.findall(r"(\w+)(?: })?: ([^,]+)", line.split(": ", 1)[1])) for line in
            perfglass("evlist", "-v", "-i", path).stdout.splitlines()]


@pytest.mark.parametrize("version", PERF_VERSIONS)
def test_evlist_and_buildid_list_agree_with_perf(version):
    perf, binary = real_perf(version), program("spin.c")
    perf_record("-e", "{page-faults,task-clock}", "-F", 500, binary, 0.02, output="theirs.data")
    record("-e", "page-faults", "-c", 1, binary, 0, output="ours.data")
    for path in ("theirs.data", "ours.data"):
        for line in ("evlist", "evlist -F", "evlist -g", "evlist -v", "buildid-list"):
            theirs = re.sub(EXPLANATIONS, "", run(*perf, *line.split(), "-i", path).stdout)
            assert theirs and sorted(perfglass(*line.split(), "-i", path).stdout.splitlines()) == sorted(theirs.splitlines()), line
    assert perfglass("buildid-list", "-i", binary).stdout == run(*perf, "buildid-list", "-i", binary).stdout


def test_buildid_list_takes_ids_from_mappings_if_the_header_has_none():
    recording = perf_data.Recording()
    for pid in (7, 8):
        recording.mmap(pid, "/sampled", 0x1000, 0x1000, build_id=FIRST_ID)
        recording.mmap(pid, "/idle\x1b", 0x2000, 0x1000, build_id=SECOND_ID)
    recording.sample(7, 0x1010, 1)
    recording.write()
    sampled = f"{FIRST_ID.hex()} /sampled\n"
    assert perfglass("buildid-list").stdout == f"{sampled}{SECOND_ID.hex()} /idle\\x1b\n"
    assert perfglass("buildid-list", "--with-hits").stdout == sampled
    pathlib.Path("perf.data").write_bytes(recording.to_bytes()[:-8])
    assert "incomplete" in perfglass("buildid-list", status=3).stderr


def test_inject_copies_a_recording_with_its_time_and_destroys_none():
    original = pathlib.Path(perf_data.of_stacks({("main", "compiled"): 3}))
    os.utime(original, (10**9, 10**9))
    pathlib.Path("copy").write_bytes(earlier := perf_data.Recording().to_bytes())
    perfglass("inject", "--jit", "-i", original, "-o", "copy")
    assert self_samples(report(path="copy")) == {"compiled": 3} and os.stat("copy").st_mtime == 10**9
    assert pathlib.Path("copy.old").read_bytes() == earlier
    assert perfglass("inject", "-j", input=original.read_bytes(), text=False).stdout == original.read_bytes()
    assert "not a perf.data file" in perfglass("inject", "--jit", "-o", "other", input="text", status=1).stderr
    assert not os.path.exists("other")


@pytest.mark.parametrize("line, message", [
    ("inject -i perf.data", "only inject --jit"), ("record --all-user --all-kernel true", "exclude each other"),
    ("record --user-regs=sp,nose true", '"nose" is not a register'), ("record --max-size big true", "expected a size"),
    ("record --switch-max-files 2 true", "needs --switch-output"), ("record --switch-output=1s,often true", "expected signal"),
    ("script --reltime --deltatime", "exclude each other"), ("script --reltime --json", "no JSON form"),
    ("evlist perf.data", "goes after -i")])
def test_wrong_usage(line, message):
    assert message in perfglass(*line.split(), status=2).stderr and not os.listdir()


def test_all_user_and_all_kernel_apply_to_every_event():
    record("--all-user", "-e", "cpu-clock:k,page-faults", "true")
    assert [("exclude_kernel" in event, "exclude_user" in event) for event in attributes()] == [(True, False)] * 2
    if os.geteuid() == 0:
        record("--all-kernel", "-e", "cpu-clock", "true")
        assert [("exclude_kernel" in event, "exclude_user" in event) for event in attributes()] == [(False, True)]


def test_strict_freq_refuses_what_would_be_lowered():
    assert "perf_event_max_sample_rate" in record("--strict-freq", "-F", 10**9, "touch", "ran", status=1).stderr
    assert not os.path.exists("ran")
    record("--strict-freq", "-F", 1, "true")


@pytest.mark.parametrize("options", [("--call-graph", "none"), (), ("--wall",)], ids=["no stacks", "unwound", "wall"])
def test_user_regs_are_stored_with_each_sample(options):
    ip = "pc" if os.uname().machine == "aarch64" else "IP"
    record(f"--user-regs=sp,{ip}", *options, "-e", "page-faults:u", "-c", 1, "sleep", 0.01)
    lines = perfglass("script", "-G", "-F", "ip,uregs", "--event", "page-faults:u").stdout.splitlines()
    assert lines and all(f"{ip}:0x{line.split()[0]} " in line for line in lines)
    assert {len(line.split()) == 4 for line in lines} == {"none" in options}
    assert as_json("report")["health"]["complete"]


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_max_size_ends_the_recording_and_its_command(options):
    result = record("--max-size", "4K", *options, "-e", "page-faults:u", "-c", 1, "sh", "-c", "while :; do /bin/true; sleep 0.01; done")
    assert "--max-size" in result.stderr and os.path.getsize("perf.data") >= 4096 and report()["health"]["complete"]


def test_switch_max_files_deletes_only_files_of_its_own_run():
    pathlib.Path("perf.data.1999123123595900").write_text("earlier")
    messages = record("--switch-output", "--switch-max-files", 2, "sh", "-c", """
        newest() { ls perf.data.2* 2>/dev/null | tail -n 1; }
        until [ "$(newest)" ]; do sleep 0.01; done
        for turn in 1 2 3; do
            last=$(newest); kill -USR2 $PPID
            until [ "$(newest)" != "$last" ]; do sleep 0.01; done
        done""").stderr
    written = re.findall(r"Wrote .* to (\S+)", messages)
    assert len(written) > 2 and sorted(map(str, pathlib.Path().glob("perf.data*"))) == ["perf.data.1999123123595900", *written[-2:]]


@pytest.mark.threaded
def test_relative_times_run_on_through_a_long_recording():
    count = 40000
    perf_data.of_stacks({("main",): count})
    assert perfglass("script", "-F", "time", "--deltatime").stdout.split() == ["0.000000:"] + ["0.001000:"] * (count - 1)
    assert perfglass("script", "-F", "time", "--reltime").stdout.split() == [f"{number / 1000:.6f}:" for number in range(count)]
