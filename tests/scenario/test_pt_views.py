"""Intel PT through graph report and jitter -i."""
import pathlib

import pytest

from pt_builder import INTERRUPT_TICKS, Mapping, Options, Step, Trace, vmlinux
from pt_encoder import MTC_TICKS
from support import as_json, perfglass
from test_pt_decode import ROUNDS, after_branch, paths, steps, trace

STALL_NS, HALT_NS = 15000, 10000


def test_graph_counts_calls_and_marks_interrupts():
    traced = trace("kernel")
    traced.save()
    result = as_json("graph", "report", "-i", "perf.data", "-k", vmlinux())
    functions = {function["name"]: function for function in result["functions"]}
    for name, calls in (("by_pointer", 20), ("after_jump", 1), ("after_throw", 1), ("on_signal", 1), ("jump_inner", 1)):
        assert functions[name]["calls"] == 2 * ROUNDS * calls
    assert result["interrupts"] == {"hardirq": traced.interrupts + traced.preemptions, "softirq": 0, "nmi": 0}
    assert "asm_sysvec_apic_timer_interrupt" in perfglass("graph", "report", "-i", "perf.data", "-k", vmlinux(), "--stdio").stdout


def test_graph_takes_an_untraced_interrupt_out_of_the_time():
    Trace(paths(), Options(timing="cyc", time_slice=1 << 30, incidents={after_branch("leaf"): ("interrupt",)})).save()
    result = as_json("graph", "report", "-i", "perf.data")
    leaf = next(function for function in result["functions"] if function["name"] == "leaf")
    assert result["interrupts"]["hardirq"] == 1
    assert leaf["calls"] == 2 * ROUNDS and abs(leaf["irq_ns"] - INTERRUPT_TICKS / 2) <= 2 and leaf["self_ns"] < INTERRUPT_TICKS / 2


def with_jumps(**options):
    incidents = {after_branch("leaf"): ("stall", 2 * STALL_NS), after_branch("recurse"): ("ratio", 25, 2 * HALT_NS),
                 after_branch("leaf", 400): ("interrupt",)}
    Trace(paths(), Options(time_slice=1 << 30, incidents=incidents, **options)).save()
    return list(incidents)


@pytest.mark.parametrize("options, resolution", [(dict(timing="cyc"), 1), (dict(timing="mtc", cpus=1), 320),
                                                 (dict(timing="cyc", cpus=1, kernel=True), 1)])
def test_jitter_distinguishes_a_stall_from_an_interrupt_and_a_new_frequency(options, resolution):
    places = with_jumps(**options)
    result = as_json("jitter", "-i", "perf.data", "-k", vmlinux())
    stall, halt, interrupt = result["jumps"]
    assert [jump["verdict"] for jump in result["jumps"]] == ["stall", "frequency", "interrupt"]
    assert (halt["old_mhz"], halt["new_mhz"]) == (2000, 2500)
    assert ("timer_interrupt" in interrupt["name"], interrupt["instructions"]) == ((True, 5) if "kernel" in options else (False, 0))
    for jump, length, place in zip(result["jumps"], (STALL_NS, HALT_NS, INTERRUPT_TICKS / 2), places):
        assert jump["resolution_ns"] == (320 if jump is halt else resolution) and abs(jump["ns"] - length) <= jump["resolution_ns"] + 25
        around = [int(instruction["address"], 16) for instruction in jump["before"] + jump["after"]]
        assert any(around == [step.ip for step in steps()[place + late - 8:place + late + 8]] for late in range(8))
    assert {cause["kind"]: cause["gaps"] for cause in result["cpus"][0]["causes"]} == {"unknown": 1, "frequency": 1, "irq": 1}
    assert len(as_json("jitter", "-i", "perf.data", "-k", vmlinux(), "--threshold", "12us")["jumps"]) == 1
    assert "no instruction retired; no interrupt ran" in perfglass("jitter", "-i", "perf.data", "-k", vmlinux()).stdout


def test_a_halt_does_not_lengthen_the_next_stall():
    """The cycle count does not advance in a halt. The MTC packets after it set the clock right, even those without a CYC."""
    loop = [item for item in paths() if isinstance(item, Mapping)] + steps()[after_branch("leaf") - 10:after_branch("leaf", 400)]
    branches = [index + 1 for index, step in enumerate(item for item in loop if isinstance(item, Step)) if step.kind == "jcc"]
    for halt in range(2 * HALT_NS, 2 * HALT_NS + MTC_TICKS, 40):
        incidents = {branches[5]: ("ratio", 25, halt), branches[-5]: ("stall", 2 * STALL_NS)}
        Trace(loop, Options(timing="cyc", psb_period=1 << 20, incidents=incidents)).save()
        assert abs(as_json("jitter", "-i", "perf.data")["jumps"][0]["ns"] - STALL_NS) <= 25


def test_jitter_says_when_the_timing_is_too_coarse():
    Trace(paths(), Options(timing="tsc", time_slice=1 << 30, psb_period=256, incidents={after_branch("leaf"): ("stall", 200000)})).save()
    result = as_json("jitter", "-i", "perf.data")
    assert [jump["verdict"] for jump in result["jumps"]] == ["unresolved"] and result["jumps"][0]["resolution_ns"] >= 100000
    trace("timeless").save()
    assert "has no times" in perfglass("jitter", "-i", "perf.data", status=1).stderr


def test_jitter_follows_a_thread_across_cpus():
    trace("cyc").save()
    verdicts = [jump["verdict"] for jump in as_json("jitter", "-i", "perf.data", "--threshold", "200ns")["jumps"]]
    assert verdicts.count("interrupt") == trace("cyc").interrupts and set(verdicts) == {"interrupt", "switch"}


@pytest.mark.parametrize("command", [["graph", "report", "--html"], ["jitter", "--html"], ["flame", "-o"]])
def test_pages(command):
    with_jumps()
    perfglass(*command, "page.html", "-i", "perf.data")
    assert ("no instruction retired" if command[0] == "jitter" else "one_round") in pathlib.Path("page.html").read_text()
