"""jitter's lengths in TSC cycles."""
import os
import pathlib

import pytest

from jitter_support import Run
from support import as_json, perfglass
from test_pt_views import STALL_NS, with_jumps

CPU = min(os.sched_getaffinity(0))


def test_a_trace_converts_cycles_at_its_own_rate():
    """Its TSC runs at 2 GHz."""
    with_jumps(timing="cyc")
    result = as_json("jitter", "-i", "perf.data", "--threshold", "24000cycles")
    assert result["threshold_ns"] == 12000 and len(result["jumps"]) == 1
    for cycles, status in [(2 * STALL_NS + 200, 0), (2 * STALL_NS - 200, 1)]:
        perfglass("jitter", "-i", "perf.data", "--fail-above", f"{cycles} cycles", status=status)


def test_a_live_run_converts_cycles():
    sources = pathlib.Path("/sys/devices/system/clocksource/clocksource0/available_clocksource")
    if not sources.exists() or "tsc" not in sources.read_text().split():
        pytest.skip("needs a steady TSC")
    result = as_json("jitter", "-C", CPU, "-d", 0.01, "--threshold", "30000cycles")
    assert 30000 / 6 < result["threshold_ns"] < 30000 / 0.5, "a TSC runs at 0.5 to 6 GHz"
    assert "at least 50 ns" in perfglass("jitter", "--threshold", "5cycles", status=2).stderr


def test_cycles_are_refused_where_their_rate_is_unknown(monkeypatch):
    assert "how long a cycle was" in perfglass("jitter", "-i", Run().write(1), "--fail-above", "30000cycles", status=1).stderr
    monkeypatch.setenv("SYSFS_PATH", os.getcwd())
    assert "no steady TSC" in perfglass("jitter", "--threshold", "30000cycles", status=1).stderr


@pytest.mark.parametrize("arguments", ["--threshold 0cycles", "--threshold cycles", "--threshold -5cycles", "--trigger 9000cycles -i x",
                                       f"--fail-above {10 ** 30}cycles", "--dma-latency soon", "--dma-latency 0 -i x"])
def test_wrong_options(arguments):
    perfglass("jitter", *arguments.split(), status=2)
