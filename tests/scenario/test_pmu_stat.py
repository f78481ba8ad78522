"""Counting on other machines' PMUs, through the stand-in for their drivers.

There, a big core runs at 3 GHz and a small one at 2 GHz, and each runs 2 instructions a cycle. Counts are checked against
the task-clock of the same run, so they do not depend on the load.
"""
import csv
import dataclasses
import json
import re

import pytest

from machines import ARM, MACHINES, two_cores
from support import perfglass, while_it_runs

pytestmark = pytest.mark.plain

# More events than any PMU has counters. The stand-in counts these once a nanosecond.
CROWD = ",".join(f"r{code:x}" for code in range(0x20, 0x2c))


def stat_json(machine, *arguments):
    return json.loads(perfglass("stat", "--json", *arguments, env=machine.env).stdout)


def counters(machine, events, *options):
    result = stat_json(machine, "-e", f"task-clock,{events}", *options, two_cores())
    return {re.sub(":?u$", "", counter["name"]): counter for counter in result["counters"]}


def near(value):
    return pytest.approx(value, rel=0.03)


@pytest.mark.parametrize("name, kernel, event", [
    ("graviton", None, "armv8_pmuv3_0/inst_retired/"), ("skylake", None, "instructions"), ("alder-lake", None, "instructions"),
    ("big-little", "6.1", "instructions"), ("big-little", None, "inst_retired")])
def test_multiplexed_counts_are_scaled(stand_in, name, kernel, event):
    counts = counters(stand_in(name, kernel), f"{CROWD},{event}")
    time = counts["task-clock"]["value"]
    assert counts["r20"]["value"] == near(time) and counts["r20"]["running_ns"] < 0.7 * time
    assert 4 * time < counts[event]["value"] < 6.1 * time
    assert all(counts[name]["scaled"] and counts[name]["ratio_scaled"] for name in ("r20", event))
    assert not counts["task-clock"]["scaled"]


@pytest.mark.parametrize("name, kernel", [("alder-lake", None), ("big-little", "6.1"), ("apple-m1", None)])
def test_time_on_the_other_kind_of_core_is_not_multiplexing(stand_in, name, kernel):
    machine = stand_in(name, kernel)
    big, small = (f"{pmu.name}/cycles/" for pmu in machine.machine.pmus[:2])
    counts = counters(machine, f"{{cycles,instructions,cpu-clock}},{big},{small}")
    assert list(counts) == ["task-clock", "cycles", "instructions", "cpu-clock", big, small]
    assert not any(count["scaled"] for count in counts.values())
    assert counts["cycles"]["value"] == near(counts[big]["value"] + counts[small]["value"])
    assert counts["cpu-clock"]["value"] == near(counts["task-clock"]["value"])
    assert [counts[name]["ratio"] for name in (big, small, "instructions")] == near([3, 2, 2])
    assert 2.1 < counts["cycles"]["ratio"] < 3


def test_counts_on_chosen_cpus_are_scaled(stand_in, start):
    spinner = start("taskset", "-c", 1, "sh", "-c", "while :; do :; done")
    result = stat_json(stand_in("skylake"), "-C", 1, "-p", spinner.pid, "-e", f"task-clock,{CROWD}", *while_it_runs(spinner.pid, 0.3))
    clock, first, *_ = result["counters"]
    assert first["scaled"] and first["running_ns"] == near(first["enabled_ns"] / 3) and first["value"] == near(first["enabled_ns"])
    assert not clock["scaled"]


@pytest.mark.parametrize("options", [[], ["-I", 100], ["-r", 2]])
def test_every_format_marks_scaled_counts(stand_in, options):
    machine = stand_in("graviton")

    def stat(*more):
        return ["stat", "-e", f"r11:uD,r8:u,{CROWD.rsplit(',', 1)[0]}", *options, *more, two_cores()]

    lines = [line for line in perfglass(*stat(), env=machine.env).stdout.splitlines() if " r8:u" in line]
    assert "(scaled from 50.00% of the time)" in lines[0]
    rows = [row for row in csv.reader(perfglass(*stat("-x,"), env=machine.env).stdout.splitlines()) if "r8:u" in row]
    assert rows[0][-3] == "50.00"
    result = stat_json(machine, *stat()[1:])
    for counts in [result, *result.get("intervals", [])[:1]]:
        assert [counter["scaled"] for counter in counts["counters"][:2]] == [False, True]


def test_a_ratio_to_a_scaled_count_is_marked(stand_in):
    machine = stand_in("skylake")
    arguments = ["stat", "-e", f"instructions:uD,cycles:u,{CROWD}"]
    text = perfglass(*arguments, "true", env=machine.env).stdout
    assert re.search(r"instructions:uD .* insn per cycle +\(ratio to a scaled count\)", text)
    assert "insn per cycle (ratio to a scaled count)" in perfglass(*arguments, "-x,", "true", env=machine.env).stdout
    first = stat_json(machine, *arguments[1:], "true")["counters"][0]
    assert first["ratio_scaled"] and not first["scaled"]


def test_a_counter_that_never_gets_a_turn_is_not_zero(stand_in):
    busy = dataclasses.replace(MACHINES["graviton"], pmus=(dataclasses.replace(ARM, traits=("counters-taken",)),))
    count = counters(stand_in(busy), "armv8_pmuv3_0/inst_retired/")["armv8_pmuv3_0/inst_retired/"]
    assert (count["state"], count["value"]) == ("not counted", None)
