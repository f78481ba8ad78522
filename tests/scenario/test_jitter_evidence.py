"""jitter passes no limit without evidence, and says what it counted."""
import pathlib
import re

import pytest

from jitter_support import US, Run, varints
from pt_builder import Options, Trace
from support import as_json, notes, perfglass
from test_jitter_files import HWLAT
from test_pt_decode import after_branch, paths, trace
from test_pt_views import with_jumps

OSNOISE = "osnoise/2-9 [002] .... 7.000000: 1000000 200 99.98000 150 1 0 2 0 1\n"
TIMERLAT = """\
<idle>-0     [000] d.h1 54.029328: #1 context    irq timer_latency   932 ns
timerlat/0-8 [000] .... 54.029339: #1 context thread timer_latency 11700 ns
"""


def check_refused(path, reason, limits=("1s", "100%")):
    """The verdict is the same for a saved copy of the run."""
    assert as_json("jitter", "-i", path, "-o", "copy.data")["health"]["good"] is False
    assert as_json("jitter", "-i", "copy.data")["health"]["good"] is False
    for each in (path, "copy.data"):
        for limit in limits:
            assert reason in perfglass("jitter", "-i", each, "--fail-above", limit, status=1).stderr


def test_a_trace_in_which_nothing_decodes():
    Trace([item for item in paths() if not hasattr(item, "offset")], Options(timing="cyc")).save()
    check_refused("perf.data", "nothing was measured")
    text = perfglass("jitter", "-i", "perf.data").stdout
    assert "nothing was measured" in text and "0 gaps" not in text


def test_a_trace_without_packets():
    trace("thread").save(auxtraces=[trace("thread").auxtrace(0, 0, bytes(64))])
    check_refused("perf.data", "nothing was measured")


def test_a_trace_passes_only_if_all_of_it_decodes():
    with_jumps(timing="cyc")
    for limit in ("1s", "100%"):
        perfglass("jitter", "-i", "perf.data", "--fail-above", limit)
    Trace(paths(), Options(incidents={after_branch("leaf"): ("overflow", 700)})).save()
    check_refused("perf.data", "lost or not decoded")
    assert "dropped packets" in notes(as_json("jitter", "-i", "copy.data"))


def test_a_limit_finer_than_the_timestamps():
    Trace(paths(), Options(timing="mtc", time_slice=1 << 30)).save()
    result = perfglass("jitter", "-i", "perf.data", "--threshold", "100ns", "--fail-above", "100%", status=1)
    assert "timestamps are up to 320 ns apart" in result.stderr


@pytest.mark.parametrize("text, reason", [
    *((f"# tracer: {tracer}\n", "nothing was measured") for tracer in ("hwlat", "osnoise", "timerlat")),
    (OSNOISE + "CPU:3 [LOST 5 EVENTS]\n", "nothing was measured on CPU 3"),
    (OSNOISE + "CPU:2 [LOST 5 EVENTS]\n", "lost or not decoded"),
    ("# entries-in-buffer/entries-written: 1/9\n" + OSNOISE, "lost or not decoded")])
def test_tracer_text_without_evidence(text, reason):
    pathlib.Path("text").write_text(text)
    check_refused("text", reason)


def test_a_saved_run_needs_measured_time_and_the_lengths_of_its_gaps():
    run = Run()
    assert as_json("jitter", "-i", run.write(1), "--fail-above", "5us")["health"]["good"] is True
    run.entries.append(varints(5, 0, 0, 0, 0, 0, 7, 900 * US, 0, 0))
    check_refused(run.write(1), "gaps of unknown length", ["5us"])
    run.entries[-1] = varints(5, 1, 0, 0, 0, 0, 0, 0, 0, 0)
    check_refused(run.write(1), "nothing was measured on CPU 1")
    assert [cpu["measured"] for cpu in as_json("jitter", "-i", "run.data")["cpus"]] == [True, False]


@pytest.mark.parametrize("text, unit, summary", [(HWLAT, "window", "CPU 1: 3 windows had gaps, at least 192 us lost"),
                                                 (OSNOISE, "interference", "CPU 2: 4 interferences, 200 us lost"),
                                                 (TIMERLAT, "wake-up", "CPU 0: 1 wake-up, 11.7 us lost")])
def test_the_summary_says_what_was_counted(text, unit, summary):
    assert summary in perfglass("jitter", "-i", "-", "--fail-above", "1ms", input=text).stdout
    assert as_json("jitter", "-i", "-", input=text)["cpus"][0]["unit"] == unit


def test_an_absent_count_of_gaps_is_not_zero():
    old = re.sub(r" count:\d+", "", HWLAT)
    assert [window["count"] for window in as_json("jitter", "-i", "-", input=old)["cpus"][0]["windows"]] == [None] * 3
    assert re.search("Outer +In NMIs", perfglass("jitter", "-i", "-", input=old).stdout)
    assert re.search("Outer +Gaps +In NMIs", perfglass("jitter", "-i", "-", input=HWLAT).stdout)
