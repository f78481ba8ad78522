"""The files in tests/stored were written by a release, one for each format. Every later version must open them whole."""
import os

import pytest

from support import ROOT, as_json, needs_decoder, perfglass, run, tool

STORED = ROOT / "tests" / "stored"


def test_appendix_1_with_names():
    assert perfglass("script", "-i", STORED / "version-1.data").stdout == (STORED / "version-1.txt").read_text()


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the recorded program is x86-64 code")
def test_appendix_1_with_watchpoint_hits():
    needs_decoder()
    os.makedirs("root/opt")
    run(tool("gcc"), "-nostdlib", "-static", STORED / "contended.S", "-o", "root/opt/contended",
        "-Wl,--build-id=0x0123456789abcdef,-z,separate-code,-Ttext=0x401000,-Tdata=0x402000")
    result = as_json("c2c", "report", "-i", STORED / "watchpoints-1.data", "--symfs", "root")
    assert (result["totals"]["records"], result["watch_rounds"], result["watch_hits"]) == (51, 9, 320)
    assert result["health"]["complete"] and result["health"]["cpu_ns"] == 52670849
    [line] = result["lines"]
    assert (line["address"], line["sharing"], line["confirmed"]) == ("0x402000", "false", True)
    assert [[access[key] for key in ("member", "tid", "instruction", "access", "samples", "hits")] for access in line["accesses"]] == [
        ["counters+0x0", 798, "0x401038", "update", 25, 160], ["counters+0x8", 801, "0x401038", "update", 26, 160]]


def test_appendix_1_with_copied_files_and_watchpoint_failures():
    """It recorded contended.S too. No file on disk is needed."""
    needs_decoder()
    result = as_json("c2c", "report", "-i", STORED / "files-1.data")
    assert (result["totals"]["records"], result["watch_hits"], result["line_size"], result["health"]["complete"]) == (99, 1, 64, True)
    assert any("failed in 1 of 2 attempts" in note and "debug registers" in note for note in result["health"]["notes"])
    [line] = result["lines"] + result["would_contend"]
    assert {(access["member"], access["tid"], access["source"]) for access in line["accesses"]} == {
        ("counters+0x0", 173, "contended.S:27"), ("counters+0x8", 175, "contended.S:27")}


def test_waits_1():
    """tests/programs/wait_kinds.cc made it. The lengths are those between the switch records."""
    lines = perfglass("export", "--format", "folded", "-i", STORED / "waits-1.data").stdout.splitlines()
    for function, wait, length in (("wait_mutex", "lock config_lock", 116839806), ("wait_timer", "timer", 100130463),
                                   ("wait_pipe", "pipe", 103829630)):
        [stack] = [line for line in lines if f";measure;{function};" in line and "[blocked" in line]
        assert stack.startswith(f"{function};clone3;start_thread;") and stack.endswith(f";[blocked: {wait}] {length}")


def test_jitter_run_1():
    """What is inferred on reading may change between versions. What was measured may not."""
    result = as_json("jitter", "-i", STORED / "jitter-1.data", "--gaps")
    [cpu] = result["cpus"]
    assert (result["source"], result["counter"], result["threshold_ns"], result["health"]["complete"]) == ("spin", "rdtsc", 30000, True)
    assert [cpu[key] for key in ("cpu", "gaps", "gap_ns", "watched_ns", "reading_ns")] == [0, 182, 478594421, 598543896, 1456103]
    assert {cause["name"]: (cause["kind"], cause["events"], cause["ns"]) for cause in cpu["causes"] if cause["evidence"] == "traced"} == {
        "timer": ("irq", 89, 25640251), "ksoftirqd/0": ("task", 6, 1909573), "ktimers/0": ("task", 3, 1129739)}
    assert {count["name"]: count["events"] for count in cpu["counts"]} == {"timer": 113, "IPI: reschedule": 5, "IPI: function call": 5}
    assert len(cpu["advice"]) == 3 and "nohz_full=0" in cpu["advice"][1]
    listing = run(tool("perf"), "script", "-f", "--ns", "-i", STORED / "jitter-1.data", "-F", "time,period,event").stdout
    rows = [line.split() for line in listing.splitlines() if "jitter-gap" in line]
    assert [(gap["time"] + gap["ns"], gap["ns"]) for gap in result["gaps"]] == [
        (int(end.rstrip(":").replace(".", "")), int(length)) for end, length, _ in rows]


def test_jitter_run_1_with_blind_spots():
    """It was saved from the text of hwlat, of whose 5 entries 2 had been overwritten."""
    result = as_json("jitter", "-i", STORED / "jitter-blind-1.data")
    [cpu] = result["cpus"]
    assert (result["source"], result["health"]["complete"]) == ("hwlat", True)
    assert (cpu["cpu"], cpu["gaps"], cpu["gap_ns"], [window["count"] for window in cpu["windows"]]) == (1, 3, 192000, [6, 2, 1])
    assert "were lost" in perfglass("jitter", "-i", STORED / "jitter-blind-1.data", "--fail-above", "1s", status=1).stderr


def test_jitter_run_2_of_threads():
    result = as_json("jitter", "-i", STORED / "jitter-threads-2.data", "--gaps")
    [thread] = result["threads"]
    assert (result["source"], result["health"]["complete"], thread["name"], thread["gaps"]) == ("threads", True, "victim", 40)
    assert {cause["name"] for cause in result["total"]["causes"]} >= {"disturb", "timer"} and thread["watched_ns"] > thread["gap_ns"]
    assert result["total"]["worst"][0]["stack"] == ["_start", "__libc_start_main", "__libc_start_call_main", "main", "compute"]
    listing = run(tool("perf"), "script", "-f", "-i", STORED / "jitter-threads-2.data", "-F", "tid,period,event").stdout
    rows = [line.split() for line in listing.splitlines() if "jitter-gap" in line]
    assert sorted((gap["tid"], gap["ns"]) for gap in result["gaps"]) == sorted((int(tid), int(length)) for tid, length, _ in rows)


def test_appendix_1_with_a_program_that_had_no_events():
    result = as_json("report", "-i", STORED / "unsampled-1.data", "--sort", "comm,symbol")
    assert [result["health"][key] for key in ("complete", "samples", "cpu_ns", "elapsed_ns")] == [True, 40, 3221767671, 4215988829]
    row = result["events"][0]["rows"][0]
    assert (row["comm"], row["symbol"], row["self_period"]) == ("protected", "[setuid or unreadable program, not sampled]", 1194318867)


def test_appendix_1_with_java_methods():
    stacks = perfglass("export", "--format", "folded", "-i", STORED / "java-1.data").stdout
    assert ";[call_stub];Calls.main;Calls.chain;Calls.middle;Calls.inner 2\n" in stacks
    result = as_json("report", "-i", STORED / "java-1.data", "--sort", "srcline")
    lines = {row["srcline"]: row["self"] for row in result["events"][0]["rows"] if row["self"] and row["srcline"].startswith("Calls.")}
    assert lines == {"Calls.java:12": 9, "Calls.java:30": 5, "Calls.java:16": 2}
    assert (result["health"]["complete"], result["health"]["samples"], result["health"]["unnamed"]) == (True, 20, 0)
