"""stat --topdown through the stand-in drivers, with the events that the kernel lists in sysfs for each kind of Intel core."""
import dataclasses
import json

import pytest

from machines import E_CORE, GOLDEN_COVE, MACHINES, P_CORE, SKYLAKE
from support import as_perf, perfglass

pytestmark = pytest.mark.plain

ON_BOTH_CPUS = ["sh", "-c", "taskset -c 0 true; taskset -c 1 true"]
LEVEL_1 = {"retiring": "retiring", "bad-spec": "bad speculation", "fe-bound": "frontend bound", "be-bound": "backend bound"}
LEVEL_2 = {"heavy-ops": "heavy operations", "br-mispredict": "branch mispredict", "fetch-lat": "fetch latency", "mem-bound": "memory bound"}


def with_metrics(pmu, names):
    events = {f"topdown-{name}": f"event=0x00,umask={0x80 + index:#x}" for index, name in enumerate(names)}
    return dataclasses.replace(pmu, traits=(*pmu.traits, "perf-metrics"), events={**pmu.events, "slots": "event=0x00,umask=0x4", **events})


def with_early_events(total_slots):
    """The stand-in counts each of these once a nanosecond, so the scales give them their sizes."""
    codes = {"total-slots": (total_slots, 20), "slots-issued": ("event=0xe,umask=0x1", 9), "slots-retired": ("event=0xc2,umask=0x2", 8),
             "fetch-bubbles": ("event=0x9c,umask=0x1", 4), "recovery-bubbles": ("event=0xd,umask=0x3,cmask=1", 1)}
    events = {f"topdown-{name}{suffix}": text for name, pair in codes.items() for suffix, text in zip(("", ".scale"), pair)}
    return dataclasses.replace(SKYLAKE, counters=8, formats={**SKYLAKE.formats, "any": "config:21"}, events=events)


ATOM = dataclasses.replace(E_CORE, events={f"topdown-{name}": f"event={code:#x}" for name, code in zip(LEVEL_1, (0xc2, 0x73, 0x71, 0x74))})


def machine_with(stand_in, *pmus):
    return stand_in(dataclasses.replace(MACHINES["skylake"], pmus=pmus))


def topdown(machine, *options):
    result = json.loads(perfglass("stat", "--json", "--topdown", *options, *ON_BOTH_CPUS, env=machine.env).stdout)
    return {counter["name"].removesuffix(":u").replace("/u", "/"): counter for counter in result["counters"]}


def assert_shares(counts, pattern, shares):
    total = sum(counts[pattern.format(name)]["value"] for name in LEVEL_1)
    for name, meaning in shares.items():
        count = counts[pattern.format(name)]
        assert count["ratio"] == pytest.approx(100 * count["value"] / total, rel=1e-3) and count["ratio_unit"] == f"% {meaning}"


def test_slots_lead_the_group_and_each_event_is_a_share(stand_in):
    machine = machine_with(stand_in, with_metrics(GOLDEN_COVE, [*LEVEL_1, *LEVEL_2]))
    counts = topdown(machine)
    assert list(counts) == ["task-clock", "slots", *(f"topdown-{name}" for name in LEVEL_1)]
    assert_shares(counts, "topdown-{}", LEVEL_1)
    slots, *metrics = [request for request in machine.opens() if request["type"] == 4 and request["result"] == "ok"]
    assert [(request["config"], request["group"]) for request in metrics] == [(0x8000 + 0x100 * i, slots["descriptor"]) for i in range(4)]
    assert_shares(topdown(machine, "--td-level", 2, "-e", "cycles"), "topdown-{}", {**LEVEL_1, **LEVEL_2})
    assert "% backend bound" in as_perf("stat", "--topdown", "true", env=machine.env).stderr


def test_each_kind_of_core_has_its_own_shares(stand_in):
    counts = topdown(machine_with(stand_in, with_metrics(P_CORE, [*LEVEL_1, *LEVEL_2]), ATOM), "--td-level", 0)
    assert_shares(counts, "cpu_core/topdown-{}/", {**LEVEL_1, **LEVEL_2})
    assert_shares(counts, "cpu_atom/topdown-{}/", LEVEL_1)


def test_before_ice_lake_the_shares_are_derived(stand_in):
    counts = topdown(machine_with(stand_in, with_early_events("event=0x3c")))
    names = ("total-slots", "slots-issued", "slots-retired", "fetch-bubbles", "recovery-bubbles")
    total, issued, retired, bubbles, recovery = (counts[f"topdown-{name}"]["value"] for name in names)
    slots = {"retiring": retired, "bad speculation": issued - retired + recovery, "frontend bound": bubbles,
             "backend bound": total - issued - recovery - bubbles}
    shares = {count["ratio_unit"]: count["ratio"] for count in counts.values() if (count["ratio_unit"] or "").startswith("%")}
    assert shares == pytest.approx({f"% {name}": max(100 * part / total, 0) for name, part in slots.items()}, abs=0.01)


@pytest.mark.parametrize("pmus, options, message", [
    ((), [], "has no PMU"), ((SKYLAKE,), [], "PMU has none"), ((with_early_events("event=0x3c,any=1"),), [], "only for whole cores"),
    ((with_metrics(GOLDEN_COVE, LEVEL_1),), ["--td-level", 2], "level 1 only")])
def test_a_machine_without_the_events_is_refused(stand_in, pmus, options, message):
    assert message in perfglass("stat", "--topdown", *options, "true", status=1, env=machine_with(stand_in, *pmus).env).stderr
