"""Vendor events, with libpfm4 forced to a CPU model and the stand-in for that CPU's drivers."""
import dataclasses
import json
import os
import re

import pytest

from machines import MACHINES, SKYLAKE, Pmu
from support import as_json, perfglass, record, report, run, tool

pytestmark = pytest.mark.plain


@pytest.fixture
def cpu(stand_in):
    if not as_json("version")["libpfm"]:
        pytest.skip("this build has no libpfm4")
    if os.uname().machine != "x86_64":
        pytest.skip("libpfm4 has only the tables of its own architecture")

    def make(machine, model):
        made = stand_in(machine)
        made.env["LIBPFM_FORCE_PMU"] = model
        return made

    return make


def codes(machine):
    """Of the hardware events that were opened since the last call."""
    return [(request["type"], request["config"], request["config1"]) for request in machine.opens()
            if request["result"] == "ok" and request["type"] != 1]


def counters(machine, events):
    return json.loads(perfglass("stat", "--json", "-e", events, "true", env=machine.env).stdout)["counters"]


def listed(machine, *patterns):
    return {event["name"]: event for event in as_json("list", *patterns, env=machine.env)["events"]}


COMMON = "mem_load_retired.l3_miss,cycle_activity.stalls_total,uops_issued.any,frontend_retired.dsb_miss,machine_clears.count"


@pytest.mark.parametrize("name, model, cpu_id, events", [
    ("skylake", "skx", "GenuineIntel-6-55-4", COMMON), ("skylake", "icx", "GenuineIntel-6-6A-0", f"{COMMON},ocr.demand_data_rd.l3_hit"),
    ("sapphire-rapids", "spr", "GenuineIntel-6-8F-0", COMMON),
    ("zen-3", "amd64_fam19h_zen3", "AuthenticAMD-25-1-1", "ls_dispatch.ld_dispatch")])
def test_the_encodings_are_perfs(cpu, name, model, cpu_id, events):
    described = MACHINES[name]
    formats = {**described.pmus[0].formats, "frontend": "config1:0-23", "offcore_rsp": "config1:0-63"}
    machine = cpu(dataclasses.replace(described, pmus=(dataclasses.replace(described.pmus[0], formats=formats),)), model)
    assert {counter["state"] for counter in counters(machine, events)} == {"counted"}
    ours = codes(machine)
    run(tool("perf"), "stat", "-e", events, "true", env={**machine.env, "PERF_CPUID": cpu_id})
    assert len(ours) == len(events.split(",")) and set(ours) <= set(codes(machine))


def test_terms_modifiers_groups_and_case(cpu):
    machine = cpu("skylake", "skx")
    events = ["MEM_LOAD_RETIRED.L3_MISS:u", "cpu/uops_issued.any,cmask=2,inv/u", "cpu/cmask=1,cycle_activity.stalls_total/u",
              "uops_issued.any/edge/u", "inst_retired.any:u", "cpu_clk_unhalted.thread:u"]
    assert [counter["name"] for counter in counters(machine, ",".join(events))] == events
    assert codes(machine) == [(4, 0x20d1, 0), (4, 0x280010e, 0), (4, 0x10004a3, 0), (4, 0x4010e, 0), (0, 1, 0), (0, 0, 0)]
    record("-e", "{mem_load_retired.l3_miss/period=100003/upp,mem_load_retired.l3_hit:u}", "true", env=machine.env)
    leader, member = ([request for request in requests if request["config"] == code][-1]
                      for requests in [machine.opens()] for code in (0x20d1, 0x4d1))
    assert (leader["precise_ip"], leader["sample_period"], leader["exclude_kernel"]) == (2, 100003, 1)
    assert member["group"] == leader["descriptor"]
    assert "mem_load_retired.l3_hit:u" in perfglass("report", "--header-only").stdout and report()["health"]["complete"]


def test_every_listed_event_can_be_counted(cpu):
    machine = cpu("sapphire-rapids", "spr")
    events = listed(machine, "vendor")
    assert "L3" in events["mem_load_retired.l3_miss"]["remark"] and len(events) > 300
    assert {counter["state"] for counter in counters(machine, ",".join(events))} <= {"counted", "not counted"}
    assert "mem_load_retired.l3_miss" in listed(machine, "L3_MISS") and "uops_issued.any" not in listed(machine, "l3_miss")


def test_a_code_that_is_known_to_be_wrong_is_never_opened(cpu):
    machine = cpu("sapphire-rapids", "spr")
    result = perfglass("stat", "-e", "topdown.bad_spec_slots", "true", env=machine.env, status=None)
    assert codes(machine) == [(4, 0x4a4, 0)] or "unknown event" in result.stderr


def test_an_event_of_one_kind_of_core_says_so(cpu):
    machine = cpu("alder-lake", "spr")
    assert [counter["name"] for counter in counters(machine, "mem_load_retired.l3_miss:u")] == ["cpu_core/mem_load_retired.l3_miss/u"]
    assert "no term or event" in perfglass("stat", "-e", "cpu_atom/mem_load_retired.l3_miss/", "true", env=machine.env, status=1).stderr


def test_an_uncore_event_goes_to_its_own_pmu(cpu):
    machine = cpu(dataclasses.replace(MACHINES["skylake"], pmus=(SKYLAKE, Pmu("uncore_imc_0", "trace", 17))), "skx_unc_imc0")
    assert "unc_m_cas_count.rd" in listed(machine, "vendor")
    machine.opens()
    counters(machine, "task-clock,unc_m_cas_count.rd")
    assert (17, 0x304) in [(request["type"], request["config"]) for request in machine.opens()]
    assert listed(cpu("skylake", "skx_unc_imc0"), "vendor") == {}


@pytest.mark.parametrize("model, event, message", [
    ("skx", "mem_load_retired.l4_miss", "unknown event.*\nperfglass list"), ("skx", "l1d.replacement.u", "unknown event"),
    ("no_such_model", "mem_load_retired.l3_miss", "does not know this CPU")])
def test_an_unknown_name_is_explained(cpu, model, event, message):
    assert re.search(message, perfglass("stat", "-e", event, "true", env=cpu("skylake", model).env, status=1).stderr)


def test_without_a_pmu_a_known_event_is_not_supported(cpu):
    machine = cpu("guest-without-pmu", "skx")
    assert counters(machine, "mem_load_retired.l3_miss,task-clock")[0]["state"] == "not supported" and listed(machine, "vendor") == {}


def test_only_a_vendor_event_loads_the_library(cpu):
    env = {**cpu("skylake", "skx").env, "LD_DEBUG": "files"}
    for line in ("stat -ddd true", "record true", "c2c record true", "list hw", "stat -e cpu/mem-stores/,cpu/edge/,r1a8 true"):
        assert "libpfm" not in perfglass(*line.split(), env=env).stderr, line
    assert "libpfm" in perfglass("stat", "-e", "uops_issued.any", "true", env=env).stderr
