"""Recording on other machines' PMUs, through the stand-in for their drivers."""
import gzip
import pathlib

import pytest

from machines import MACHINES, two_cores
from support import as_json, corpus, folded, perfglass, record, report, run, self_samples, tool, unprivileged

pytestmark = pytest.mark.plain

SOFTWARE, DUMMY, FORMAT_LOST, SAMPLE_READ = 1, 9, 16, 16
HYBRIDS = [("alder-lake", None), ("big-little", "6.1"), ("apple-m1", None)]
FALLBACK_NOTICE = "no PMU that can sample cycles, so cpu-clock was sampled instead"


def opened_hardware(machine):
    """The hardware events that were opened on a CPU. Those on no CPU are probes."""
    return [request for request in machine.opens() if request["type"] != SOFTWARE and request["cpu"] >= 0 and request["result"] == "ok"]


def names(events):
    return [event["name"].removesuffix(":u") for event in events]


def has_both_cores(event):
    samples = self_samples({"events": [event]})
    return samples["on_big_core"] and samples["on_small_core"]


def in_full_run(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize("name, kernel", [*HYBRIDS, ("256-cpus", None), *(in_full_run(name, None) for name in MACHINES)])
def test_every_view_shows_all_cores_as_one_profile(stand_in, name, kernel):
    machine = stand_in(name, kernel)
    record(two_cores(), env=machine.env)
    assert {request["cpu"] for request in machine.opens()} >= set(range(machine.machine.cpus))
    (event,) = report()["events"]
    assert names([event]) == ["cycles" if machine.machine.pmus else "cpu-clock"] and has_both_cores(event)
    stacks = folded()
    assert {stack[0] for stack in stacks} == {"two_cores"}
    assert {"on_big_core", "on_small_core"} <= {stack[-1] for stack in stacks}
    views = {kind: perfglass("export", "--format", kind, "-o", "-", text=False).stdout
             for kind in ("svg", "speedscope", "chrome", "jsonl", "pprof")}
    views["pprof"] = gzip.decompress(views["pprof"])
    for command in (["report", "--stdio"], ["script"], ["diff", "perf.data", "perf.data", "--json"]):
        views[command[0]] = perfglass(*command, text=False).stdout
    for kind, output in views.items():
        assert b"on_big_core" in output and b"on_small_core" in output, kind
    for function in ("on_big_core", "on_small_core"):
        assert function in perfglass("annotate", function).stdout


@pytest.mark.parametrize("name, kernel", HYBRIDS[:2])
def test_the_pmu_key_splits_a_hybrid_profile(stand_in, name, kernel):
    machine = stand_in(name, kernel)
    big, small = (pmu.name for pmu in machine.machine.pmus[:2])
    record(two_cores(), env=machine.env)
    (event,) = report("--sort", "pmu,symbol")["events"]
    places = {(row["pmu"], row["symbol"]) for row in event["rows"] if row["self"] and row["symbol"].startswith("on_")}
    assert places == {(big, "on_big_core"), (small, "on_small_core")}


def test_health_names_an_event_of_a_hybrid_cpu_as_its_profile_does(stand_in):
    too_many = "cycles,instructions,branches,branch-misses,cache-misses,cache-references,r1a8,r1a9,r1aa,r1ab,r1ac,r1ad"
    record("-e", too_many, two_cores(), env=stand_in("alder-lake").env)
    result = report()
    multiplexed = {note.split()[0] for note in result["health"]["notes"] if "multiplexed" in note}
    assert multiplexed and multiplexed <= {event["name"] for event in result["events"]}


def test_top_has_one_table_on_a_hybrid_cpu(stand_in):
    output = perfglass("top", "--stdio", "--", two_cores(), env=stand_in("alder-lake").env).stdout
    assert "cpu_atom" not in output and "on_big_core" in output and "on_small_core" in output


@pytest.mark.parametrize("path, name, samples", [("quipper/perf.data.hybrid_topology", "cycles:ppp", 7),
                                                 ("perfparser/cpp-inlining/perf.data", "cycles:Pu", 539)])
def test_hybrid_files_of_perf_are_one_profile(path, name, samples):
    (event,) = report("--sort", "pmu", path=corpus("public") / path)["events"]
    assert (event["name"], [(row["pmu"], row["self"]) for row in event["rows"]]) == (name, [("cpu_core", samples)])


def test_what_perf_records_on_both_kinds_of_core_is_one_profile(stand_in):
    run(tool("perf"), "record", "-N", "--no-bpf-event", "-o", "perf.data", "-e", "cpu_core/cycles/u,cpu_atom/cycles/u", two_cores(),
        env=stand_in("alder-lake").env)
    (event,) = report()["events"]
    assert names([event]) == ["cycles"] and has_both_cores(event)


@pytest.mark.parametrize("events, profiles", [
    ("{cycles,instructions}", ["cycles", "instructions"]), ("r1a8", ["r1a8"]), ("cycles,cycles", ["cycles", "cycles"]),
    ("{cpu-clock,cycles}", ["cpu-clock", "cycles"]), ("cycles/name=mine/", ["mine"]),
    ("cycles/name=same/,cpu-clock/name=same/", ["same", "same"])])
def test_groups_and_raw_events_cover_both_kinds_of_core(stand_in, events, profiles):
    record("-e", events, two_cores(), env=stand_in("alder-lake").env)
    recorded = report()["events"]
    assert names(recorded) == profiles and all(map(has_both_cores, recorded))


@pytest.mark.parametrize("cpu", [0, 1])
def test_a_group_that_is_read_keeps_its_members_when_one_kind_of_core_is_idle(stand_in, cpu):
    run("taskset", "-c", cpu, *unprivileged(), "record", "--no-inherit", "-e", "{cycles,instructions}:S", "-o", "perf.data",
        "awk", "BEGIN { for (i = 0; i < 1000000; i++); }", env=stand_in("alder-lake").env)
    (leader,) = report()["events"]
    assert names([leader, *leader["members"]]) == ["cycles", "instructions"] and leader["members"][0]["period"] > 0


@pytest.mark.parametrize("cpu, pmu", [(0, "cpu_core"), (1, "cpu_atom")])
def test_chosen_cpus_need_only_their_own_pmu(stand_in, start, cpu, pmu):
    spinner = start("taskset", "-c", cpu, "sh", "-c", "while :; do :; done")
    record("-C", cpu, "-p", spinner.pid, "-e", "{cycles,instructions}", "sleep", "0.2", env=stand_in("alder-lake").env)
    assert [event["name"].split("/")[:2] for event in report()["events"]] == [[pmu, "cycles"], [pmu, "instructions"]]


@pytest.mark.parametrize("name, kernel, events, levels", [
    ("skylake", "5.10", "cycles:P", {3}), ("guest-without-pebs", "5.10", "cycles:P", {0}), ("zen-4", None, "instructions:P", {0}),
    ("zen-4", None, "{cycles,instructions}:P", {0}), ("sapphire-rapids", "5.15", "{branches,branch-misses}:P", {3, 2}),
    ("apple-m1", None, "cycles:P", {3})])
def test_precision_falls_only_when_it_is_the_problem(stand_in, name, kernel, events, levels):
    machine = stand_in(name, kernel)
    record("-e", events, "true", env=machine.env)
    assert {request["precise_ip"] for request in opened_hardware(machine)} == levels


def test_a_missing_feature_is_probed_once_on_a_dummy_event(stand_in):
    machine = stand_in("skylake", "5.10")
    record("-e", "cycles,instructions,branches", "true", env=machine.env)
    refused = [request for request in machine.opens() if request["result"] == "EINVAL"]
    assert [(request["type"], request["config"], request["read_format"], request["build_id"]) for request in refused] == [
        (SOFTWARE, DUMMY, FORMAT_LOST, 0), (SOFTWARE, DUMMY, 0, 1)]


def test_a_group_with_s_samples_children_before_linux_6_12(stand_in):
    machine = stand_in("skylake", "6.1")
    record("-e", "{cycles,instructions}:S", "sh", "-c", f"{two_cores()}; true", env=machine.env)
    events = report()["events"]
    assert names(events) == ["cycles", "instructions"] and all(map(has_both_cores, events))
    machine.opens()
    record("--no-inherit", "-e", "{cycles,instructions}:S", "true", env=machine.env)
    assert {request["sample_type"] & SAMPLE_READ for request in opened_hardware(machine)} == {SAMPLE_READ}


@pytest.mark.parametrize("command", [["record", "-o", "perf.data"], ["top", "--stdio"], ["flame"]])
def test_cycles_without_a_pmu_becomes_cpu_clock(stand_in, command):
    result = perfglass(*command, "-e", "cycles:upp", "--", two_cores(), env=stand_in("guest-without-pmu").env)
    assert FALLBACK_NOTICE in result.stderr
    if command[0] == "record":
        (event,) = report()["events"]
        assert event["name"] == "cpu-clock:u" and has_both_cores(event)


def test_other_events_without_a_pmu_are_refused(stand_in):
    result = record("-e", "instructions", "true", env=stand_in("guest-without-pmu").env, status=1)
    assert "instructions" in result.stderr and not pathlib.Path("perf.data").exists()


@pytest.mark.parametrize("name, event", [("graviton", "arm_spe_0//"), ("graviton", "arm_spe//u"), ("big-little", "cs_etm//"),
                                         ("skylake", "intel_bts//u")])
def test_traces_that_we_cannot_record_are_refused_by_name(stand_in, name, event):
    result = record("-e", event, "true", env=stand_in(name).env, status=None)
    assert result.returncode and f"{event.split('/')[0]} writes a hardware trace" in result.stderr


def test_list_has_the_generic_events_of_the_machine(stand_in):
    assert [event["name"] for event in as_json("list", "hw", env=stand_in("apple-m1", "6.1").env)["events"]] == ["cycles", "instructions"]


COMPARED = ["type", "config", "config1", "cpu", "sample_period", "freq", "precise_ip", "pinned", "inherit", "enable_on_exec",
            "exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle", "exclude_host"]
ON_ONE_PMU = "{cycles,instructions}:u,r1a8:u,L1-dcache-load-misses:u,branch-misses/period=5000/Du"


# Debian 12's perf is right about hybrid events only if each names its PMU, and knows no hybrid Arm CPU.
@pytest.mark.parametrize("name, events", [
    ("skylake", ON_ONE_PMU + ",cpu/mem-stores/Pu,cpu/event=0xc4,umask=0x20,cmask=1/ppu"),
    ("alder-lake", "cpu_core/cycles/Pu,cpu_atom/cycles/Pu,{cpu_core/branches/,cpu_core/mem-stores/}:u"),
    ("zen-4", ON_ONE_PMU + ",cpu/event=0x18e,umask=0x1f/u"), ("graviton", ON_ONE_PMU + ",armv8_pmuv3_0/inst_retired/u"),
    *(in_full_run(name, ON_ONE_PMU + ",branches:Pu") for name in ("sapphire-rapids", "guest-without-pebs", "guest-without-latency-msr")),
    *(in_full_run(name, ON_ONE_PMU) for name in ("zen-3", "256-cpus"))])
def test_attributes_are_those_of_perf(stand_in, name, events):
    """Not compared: what each tool puts in its samples, and exclude_guest, which perf sets by default until version 6.13."""
    machine = stand_in(name)

    def attributes():
        requests = [request for request in opened_hardware(machine) if request["sample_period"]]
        return sorted([*(request[key] for key in COMPARED), request["group"] >= 0] for request in requests)

    record("-F", 999, "-e", events, "true", env=machine.env)
    ours = attributes()
    run(tool("perf"), "record", "-vv", "-N", "--no-bpf-event", "-o", "theirs.data", "-F", 999, "-e", events, "true", env=machine.env)
    assert ours and ours == attributes()
