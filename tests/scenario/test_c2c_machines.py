"""c2c's choice between hardware and timer samples on other machines, and what it says when it cannot detect contention."""
import dataclasses
import json
import os
import pathlib
import platform
import signal
import subprocess

import pytest

import memory_samples as memory
from machines import MACHINES, ZEN_4_IBS, amd
from memory_samples import samples
from sharing_suite import CASES
from support import PERFGLASS, as_json, needs_perf_events, needs_root, notes, perfglass, program, run, tool, unprivileged, wait_until
from test_c2c_hardware import HEAP, analysed, written

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="timer samples need x86-64")
SAMPLE_ADDRESS, SAMPLE_DATA_SOURCE = 1 << 3, 1 << 15


def memory_events(machine):
    """The memory events that were opened on a CPU for the command, which leaves out those that only probe."""
    return [request for request in machine.opens() if request["sample_type"] & SAMPLE_DATA_SOURCE and request["result"] == "ok"
            and request["tid"] > 0 and request["cpu"] >= 0 and request["type"] != 1]


@pytest.mark.plain
@pytest.mark.parametrize("name, kernel, reason", [
    ("zen-3", None, "Zen 3) never reports a HITM"), ("zen-4", "5.15", "no addresses before Linux 6.1"),
    ("zen-4", "6.1", "IBS only for whole CPUs"), ("guest-without-pebs", None, "cannot sample precisely"),
    ("guest-without-latency-msr", None, "least load latency"), ("guest-without-pmu", None, "no hardware memory events")])
def test_the_timer_is_used_where_hardware_cannot_show_contention(stand_in, name, kernel, reason):
    needs_root()
    machine = stand_in(name, kernel)
    result = perfglass("c2c", "true", env=machine.env)
    assert reason in result.stderr and "Source: timer" in result.stdout and not memory_events(machine)
    checks = {check["name"]: check for check in as_json("doctor", env=machine.env)["checks"]}
    assert not checks["memory events"]["available"] and reason in checks["memory events"]["detail"]
    if kernel != "5.15":
        assert reason in perfglass("c2c", "--source", "hardware", "true", env=machine.env, status=1).stderr


@pytest.mark.plain
@pytest.mark.parametrize("model, works", [(0x0f, False), (0x10, True), (0x1f, True), (0x21, False), (0x50, False), (0x61, True)])
def test_zen_3_is_distinguished_from_zen_4_by_its_model(stand_in, model, works):
    needs_root()
    machine = stand_in(dataclasses.replace(MACHINES["zen-4"], cpuinfo=amd(model, "AMD")))
    assert ("Source: hardware" in perfglass("c2c", "true", env=machine.env).stdout) == works


@pytest.mark.plain
def test_ibs_for_an_ordinary_user(stand_in):
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("this kernel lets every user sample it")
    result = run(*unprivileged(), "c2c", "true", env=stand_in("zen-4").env)
    assert "perf_event_paranoid=1" in result.stderr and "Source: timer" in result.stdout
    filtering = dataclasses.replace(ZEN_4_IBS, formats={"swfilt": "config2:0"}, traits=("software-filter",))
    machine = stand_in(dataclasses.replace(MACHINES["zen-4"], pmus=(MACHINES["zen-4"].pmus[0], filtering)))
    assert "Source: hardware" in run(*unprivileged(), "c2c", "true", env=machine.env).stdout


@pytest.mark.plain
@pytest.mark.parametrize("name, kernel", [("skylake", "5.10"), ("skylake", None), ("sapphire-rapids", None), ("alder-lake", None)])
def test_loads_and_stores_are_precise_and_have_a_counter_all_the_time(stand_in, name, kernel):
    machine = stand_in(name, kernel)
    perfglass("c2c", "record", program("two_cores.c", "-g"), env=machine.env)
    assert {request["precise_ip"] for request in memory_events(machine)} == {2}
    said = notes(as_json("c2c", "report"))
    assert "No sample is a load" in said and "multiplex" not in said and "counter" not in said


# perf 6.1 adds the bits of ldlat=30 to those of the default in sysfs, and so asks for 31.
SYSFS_LATENCY = 3
AUX_GROUP = "{PMU/mem-loads-aux/,PMU/mem-loads,ldlat=30/}:P,PMU/mem-stores/P"
PLAIN_PAIR = "PMU/mem-loads,ldlat=30/P,PMU/mem-stores/P"


@pytest.mark.plain
@pytest.mark.parametrize("name, events", [
    ("skylake", PLAIN_PAIR.replace("PMU", "cpu")), ("sapphire-rapids", AUX_GROUP.replace("PMU", "cpu")), ("zen-4", "ibs_op//"),
    ("alder-lake", AUX_GROUP.replace("PMU", "cpu_core") + "," + PLAIN_PAIR.replace("PMU", "cpu_atom"))])
def test_the_events_are_those_of_perf(stand_in, name, events):
    """Only the precision differs. perf c2c asks the real CPU for its vendor, so for another vendor's machine it is given that vendor's
    events."""
    needs_root()
    machine = stand_in(name)

    def opened(*command):
        run(*command, "--", "true", env=machine.env)
        requests = memory_events(machine)
        assert requests and all(request["sample_type"] & SAMPLE_ADDRESS for request in requests)
        return {(request["type"], request["config"], request["config1"] | SYSFS_LATENCY, request["cpu"], request["group"] >= 0,
                 request["precise_ip"] > 0, request["freq"], request["sample_period"], request["exclude_kernel"])
                for request in requests}

    is_same_vendor = machine.machine.cpuinfo["vendor_id"] in pathlib.Path("/proc/cpuinfo").read_text()
    perf = ["c2c", "record", "--"] if is_same_vendor else ["record", "-W", "-d", "--phys-data", "--sample-cpu", "-e", events]
    assert opened(PERFGLASS, "c2c", "record") == opened(tool("perf"), *perf, "-N", "--no-bpf-event")


RAM, SNOOP_FORWARDED = 0xd << 33, 1 << 38


@pytest.mark.parametrize("source, counted", [
    (memory.HIT | RAM | memory.REMOTE | memory.SNOOP_HITM, "remote_hitm"),  # Crestmont's 0x0d
    (memory.HIT | RAM | memory.REMOTE | SNOOP_FORWARDED, "remote_hits"),  # Crestmont's 0x0c
    (memory.HIT | RAM | memory.REMOTE | memory.SNOOP_NONE, "remote_dram"),  # Crestmont's 0x0b
    (memory.MISS | memory.L3 | 3 << 33 | memory.SNOOP_HITM, "remote_hitm"),  # Lion Cove's 0x0f
    (memory.HIT | memory.L2 | memory.SNOOP_HITM, "local_hitm")])
def test_a_hitm_counts_whatever_its_level(source, counted):
    result = analysed([samples(9, memory.LOAD | source, HEAP)])
    assert {name: result["totals"][name] for name in ("local_hitm", "remote_hitm", "remote_hits", "remote_dram")
            if result["totals"][name]} == {counted: 9}
    assert len(result["lines"]) == counted.endswith("hitm")


@pytest.mark.parametrize("script, is_blind", [
    ([], True), ([samples(50, memory.L1_LOAD, 0)], True), ([samples(50, 0, HEAP)], True), ([samples(50, memory.LOAD, HEAP)], True),
    ([samples(50, memory.L1_STORE, HEAP)], True), ([samples(50, memory.L1_LOAD, HEAP)], False)])
def test_no_decoded_load_is_no_clean_result(script, is_blind):
    text = perfglass("c2c", "report", "-i", written(script)).stdout
    assert ("No contended cache line was found" in text) != is_blind
    assert ("No sample is a load" in notes(as_json("c2c", "report"))) == is_blind


def test_a_recording_from_zen_3_is_no_clean_result():
    memory.write(PERFGLASS, "perf.data", [samples(50, memory.L1_LOAD, HEAP)], "AuthenticAMD,25,33,0")
    assert "never reports a HITM" in notes(as_json("c2c", "report"))
    assert "cannot show whether" in perfglass("c2c", "report").stdout


@pytest.mark.parametrize("taken", [4, 2])
def test_watchpoints_that_cannot_be_set_are_reported(taken, start):
    """The inner stat holds debug registers in every thread of the program, as a debugger would."""
    needs_perf_events()
    binary = CASES["global_atomic"].build("gcc", pathlib.Path("program").absolute())
    holder = [PERFGLASS, "stat", "-o", os.devnull, "-e", ",".join(f"mem:{0x1000 + 8 * index:#x}/8:w:u" for index in range(taken))]
    said = pathlib.Path("said")
    with said.open("w") as file:
        process = start(PERFGLASS, "c2c", "--source", "timer", "--json", "--", *holder, binary, 2, 10**6, stdout=subprocess.PIPE,
                        stderr=file)
    wait_until(lambda: "holds debug registers" in said.read_text())
    os.killpg(process.pid, signal.SIGINT)
    assert "Setting watchpoints failed" in notes(json.loads(process.communicate(timeout=120)[0]))
    assert said.read_text().count("holds debug registers") == 1
