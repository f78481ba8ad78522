"""perf's options for c2c, `mem record` and `mem report`, and the files that a c2c recording carries."""
import os
import pathlib
import platform
import shutil

import pytest

import memory_samples as memory
from memory_samples import KERNEL_TEXT, L1_LOAD, L1_STORE, LOCAL_HITM, REMOTE_HITM, samples
from simulated_sharing import Simulation
from support import as_json, notes, perfglass, run, tool, wait_until
from test_c2c_hardware import HEAP, PEBS, analysed, with_sysfs, written
from test_c2c_timer import IN_CPU_TIME, RECORD, built

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it depends on the code that the compiler makes for x86-64")


@pytest.mark.parametrize("fields, rows", [
    ("pid", [(100, None, None, 45)]),
    ("tid", [(100, 100, None, 15), (100, 101, None, 30)]),
    ("iaddr", [(None, None, hex(KERNEL_TEXT), 15), (None, None, hex(KERNEL_TEXT + 4), 30)]),
    ("dso", [(None, None, None, 45)])])
def test_coalesce_merges_the_accesses_that_agree_in_its_fields(fields, rows):
    script = [samples(5 * (1 + thread) * (1 + code), LOCAL_HITM, HEAP, tid=100 + thread, cpu=thread, ip=KERNEL_TEXT + 4 * code)
              for thread in range(2) for code in range(2)]
    [line] = analysed(script, "--coalesce", fields)["lines"]
    assert [(row["pid"], row["tid"], row["instruction"], row["samples"]) for row in line["accesses"]] == rows
    assert "LclHITM" in perfglass("c2c", "report", "-c", fields).stdout


@pytest.mark.parametrize("kind, lines", [("tot", [0, 64]), ("lcl", [0, 64]), ("rmt", [64]), ("peer", [])])
def test_display_chooses_the_hitms_that_count(kind, lines):
    script = [samples(50, LOCAL_HITM, HEAP), samples(10, LOCAL_HITM, HEAP + 64), samples(20, REMOTE_HITM, HEAP + 64)]
    result = analysed(script, "-d", kind)
    assert [int(line["address"], 16) - HEAP for line in result["lines"]] == lines
    assert sum(line["share"] for line in result["lines"]) == pytest.approx(100 * bool(lines), abs=0.1)


@pytest.mark.parametrize("words", [["c2c", "report", "-c", "cpu"], ["c2c", "report", "-c", ","], ["c2c", "report", "-d", "all"],
                                   ["mem", "report", "--sort", "tlb"], ["mem", "-t", "fetch", "report"]])
def test_an_unknown_value_is_refused_with_the_known_ones(words):
    message = perfglass(*words, status=2).stderr
    assert any(known in message for known in ("iaddr", "rmt", "srcline", "store"))


def test_mem_report_ranks_by_latency_and_takes_perfs_options_before_its_second_word():
    written([samples(100, L1_LOAD, HEAP, latency=5), samples(10, memory.LOAD | memory.HIT | memory.LOCAL_RAM, HEAP + 64, latency=450),
             samples(30, L1_STORE, HEAP)])
    rows = as_json("mem", "report", "--sort=mem")["accesses"]
    assert [(row["samples"], row["cycle_share"]) for row in rows] == [(10, 90), (100, 10), (30, 0)]
    assert ["DRAM" in rows[0]["level"], "L1" in rows[1]["level"], rows[2]["level"]] == [True, True, "Store, L1 hit"]
    assert [row["samples"] for row in as_json("mem", "-t", "load", "report", "-s", "dso")["accesses"]] == [110]
    assert "Memory access" in perfglass("mem", "report", "--stdio").stdout


@pytest.mark.parametrize("operation, event", [("load", "mem-loads"), ("store", "mem-stores")])
def test_mem_record_samples_the_chosen_operation(operation, event):
    with_sysfs({"cpu": {"type": "4", **PEBS}}, "record", "--list-events")
    listed = perfglass("mem", "-t", operation, "record", "--list-events", env={**os.environ, "SYSFS_PATH": "sys"}).stdout
    assert event in listed and len(listed.splitlines()) == 1


@on_x86
def test_mem_record_names_the_members_without_a_pmu():
    perfglass("mem", "record", "--source", "timer", "--", built("heap_atomic", IN_CPU_TIME), 2, 100)
    rows = as_json("mem", "report")["accesses"]
    assert rows[0]["member"] in ("stats.rx", "stats.tx") and rows[0]["level"] == "Load and store"


def all_lines(result):
    return result["lines"] + result["would_contend"]


@on_x86
@pytest.mark.threaded
def test_call_stacks_show_who_called_the_contending_code():
    """The line is listed whether or not the threads got a CPU each, once each has had some time slices."""
    binary = built("mutexes")
    line = wait_until(lambda: perfglass(*RECORD, "-g", "--", binary, 2, 300) and all_lines(as_json("c2c", "report")))[0]
    assert sum(caller["samples"] for caller in line["callers"]) >= line["samples"] + line["nearby"]
    assert all({"run_job", "work"} <= set(caller["stack"]) for caller in line["callers"])
    assert "<- work <- run_job" in " ".join(perfglass("c2c", "report").stdout.split())
    assert all_lines(as_json("c2c", "report", "--call-graph", "none"))[0]["callers"] == []
    assert "run_job" in run(tool("perf"), "script", "-f").stdout


@on_x86
def test_a_recording_without_stacks_or_hitms_says_so():
    Simulation(built("heap_atomic"), 2, 20).write()
    result = perfglass("c2c", "report", "-g", "-d", "rmt")
    assert "c2c record -g" in result.stderr and "--display has no effect" in result.stdout


@on_x86
@pytest.mark.parametrize("has_debug_file", [False, True])
def test_a_recording_reads_the_same_after_a_rebuild_and_holds_none_of_the_programs_data(has_debug_file):
    binary = built("heap_atomic", IN_CPU_TIME)
    if has_debug_file:
        run("objcopy", "--only-keep-debug", binary, "separate.debug")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=separate.debug", binary)
    perfglass(*RECORD, "--", binary, 2, 100)
    before = as_json("c2c", "report", "--types")
    assert {row["member"] for row in before["types"]} & {"stats.rx", "stats.tx"}
    shutil.copy(built("mutexes"), binary)
    pathlib.Path("separate.debug").unlink(missing_ok=True)
    after = as_json("c2c", "report", "--types")
    assert after == before and "decoded" not in notes(after)
    blocks = run(tool("zstd"), "-d", input=pathlib.Path("perf.data").read_bytes().partition(b"PERFGLAS\1")[2], text=False).stdout
    assert b"rate %f" in binary.read_bytes() and b"rate %f" not in blocks and b"run_job" in blocks
