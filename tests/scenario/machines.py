"""Machines for the stand-in in tests/programs/stand_in, and the files through which a program sees each.

On a machine with two kinds of core, CPU 0 is the big one and CPU 1 the small one.
"""
import dataclasses
import json
import os
import pathlib
import tempfile

import pytest

from support import PROGRAMS, needs_perf_events, program

ANY_CPU = -1


@dataclasses.dataclass(frozen=True)
class Pmu:
    name: str
    driver: str
    type: int
    counters: int = 1
    precision: int = 0
    only_cpu: int = ANY_CPU
    gigahertz: float = 3
    traits: tuple = ()  # names of special behaviours, which drivers.c checks for
    formats: dict = dataclasses.field(default_factory=dict)
    events: dict = dataclasses.field(default_factory=dict)
    caps: dict = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Machine:
    cpuinfo: dict
    pmus: tuple
    cpus: int = 2


X86_FORMATS = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23", "cmask": "config:24-31"}
INTEL_EVENTS = {"cpu-cycles": "event=0x3c", "instructions": "event=0xc0", "mem-loads": "event=0xcd,umask=0x1,ldlat=3"}
SKYLAKE = Pmu("cpu", "intel", 4, counters=4, precision=3, formats={**X86_FORMATS, "ldlat": "config1:0-15"},
              events={**INTEL_EVENTS, "mem-stores": "event=0xd0,umask=0x82"}, caps={"pmu_name": "skylake"})
GOLDEN_COVE = dataclasses.replace(
    SKYLAKE, counters=8, traits=("ppp-needs-counter-0", "loads-need-aux"), caps={"pmu_name": "sapphire_rapids"},
    events={**INTEL_EVENTS, "mem-stores": "event=0xcd,umask=0x2", "mem-loads-aux": "event=0x03,umask=0x82"})
P_CORE = dataclasses.replace(GOLDEN_COVE, name="cpu_core", only_cpu=0, caps={"pmu_name": "alderlake_hybrid"})
E_CORE = dataclasses.replace(
    P_CORE, name="cpu_atom", type=10, counters=6, only_cpu=1, gigahertz=2, traits=("ppp-needs-counter-0",),
    events={**INTEL_EVENTS, "mem-loads": "event=0xd0,umask=0x5,ldlat=3", "mem-stores": "event=0xd0,umask=0x6"})
ZEN = Pmu("cpu", "amd", 4, counters=6, precision=2, formats={**X86_FORMATS, "event": "config:0-7,32-35"},
          events={"cpu-cycles": "event=0x76", "instructions": "event=0xc0"})
ZEN_3_IBS = Pmu("ibs_op", "ibs", 11, formats={"cnt_ctl": "config:19"})
ZEN_4_IBS = dataclasses.replace(ZEN_3_IBS, formats={"cnt_ctl": "config:19", "l3missonly": "config:16"},
                                caps={"zen4_ibs_extensions": "1"})
ARM = Pmu("armv8_pmuv3_0", "arm", 10, counters=6, formats={"event": "config:0-15", "long": "config1:0"},
          events={"cpu_cycles": "event=0x0011", "inst_retired": "event=0x0008", "br_mis_pred": "event=0x0010",
                  "br_retired": "event=0x0021", "l1d_cache": "event=0x0004", "l1d_cache_refill": "event=0x0003"})
BIG = dataclasses.replace(ARM, name="armv8_cortex_a76", only_cpu=0)
LITTLE = dataclasses.replace(ARM, name="armv8_cortex_a55", type=11, only_cpu=1, gigahertz=2)
FIRESTORM = Pmu("apple_firestorm_pmu", "apple", 10, counters=8, only_cpu=0, formats={"event": "config:0-7"},
                events={"cycles": "event=0x02", "instructions": "event=0x8c"})
ICESTORM = dataclasses.replace(FIRESTORM, name="apple_icestorm_pmu", type=11, only_cpu=1, gigahertz=2)


def tracer(name):
    """A PMU that writes a trace to an AUX area, and no samples."""
    return Pmu(name, "trace", 12)


def intel(model, name, flags="arch_perfmon pebs"):
    return {"vendor_id": "GenuineIntel", "cpu family": 6, "model": model, "model name": name, "stepping": 4, "flags": flags}


def amd(model, name):
    return {"vendor_id": "AuthenticAMD", "cpu family": 25, "model": model, "model name": name, "stepping": 1, "flags": "ibs"}


def arm(implementer, part):
    return {"CPU implementer": implementer, "CPU architecture": 8, "CPU part": part}


GUEST_CPU = intel(85, "Intel Xeon Processor (Skylake)", "arch_perfmon hypervisor")
MACHINES = {
    "skylake": Machine(intel(85, "Intel(R) Xeon(R) Gold 6130"), (SKYLAKE, tracer("intel_bts"))),
    "alder-lake": Machine(intel(154, "12th Gen Intel(R) Core(TM) i7-1260P"), (P_CORE, E_CORE)),
    "sapphire-rapids": Machine(intel(143, "Intel(R) Xeon(R) Platinum 8480+"), (GOLDEN_COVE,)),
    "zen-3": Machine(amd(1, "AMD EPYC 7763"), (ZEN, ZEN_3_IBS)),
    "zen-4": Machine(amd(17, "AMD EPYC 9654"), (ZEN, ZEN_4_IBS)),
    "graviton": Machine(arm("0x41", "0xd40"), (ARM, tracer("arm_spe_0"))),
    "big-little": Machine(arm("0x41", "0xd0b"), (BIG, LITTLE, tracer("cs_etm"))),
    "apple-m1": Machine(arm("0x61", "0x023"), (FIRESTORM, ICESTORM)),
    "guest-without-pebs": Machine(GUEST_CPU, (dataclasses.replace(SKYLAKE, precision=0),)),
    "guest-without-latency-msr": Machine(GUEST_CPU, (dataclasses.replace(SKYLAKE, traits=("no-latency-msr",)),)),
    "guest-without-pmu": Machine(GUEST_CPU, ()),
    "256-cpus": Machine(amd(160, "AMD EPYC 9754"), (ZEN, ZEN_4_IBS), cpus=256),
}


def pmu_files(pmu, all_cpus):
    files = {"type": pmu.type, "perf_event_mux_interval_ms": 4}
    if pmu.only_cpu != ANY_CPU:
        files["cpus"] = pmu.only_cpu
    elif pmu.driver == "arm":
        files["cpus"] = all_cpus
    if pmu.driver in ("intel", "amd"):
        files["caps/max_precise"] = pmu.precision if pmu.driver == "intel" else 0
    for directory, entries in (("format", pmu.formats), ("events", pmu.events), ("caps", pmu.caps)):
        files.update({f"{directory}/{name}": text for name, text in entries.items()})
    return {f"sys/bus/event_source/devices/{pmu.name}/{name}": text for name, text in files.items()}


def machine_files(machine, kernel):
    all_cpus = f"0-{machine.cpus - 1}"
    description = [f"{kernel} {machine.cpus}"] + [
        f"{pmu.driver} {pmu.type} {pmu.only_cpu} {pmu.counters} {pmu.precision} {pmu.gigahertz} ,{','.join(pmu.traits)},"
        for pmu in machine.pmus]
    cpuinfo = ["".join(f"{label}\t: {value}\n" for label, value in {"processor": cpu, **machine.cpuinfo}.items())
               for cpu in range(machine.cpus)]
    files = {"description": "\n".join(description), "proc/cpuinfo": "\n".join(cpuinfo),
             "sys/bus/event_source/devices/software/type": 1, "sys/bus/event_source/devices/breakpoint/type": 5,
             **{f"sys/devices/system/cpu/{name}": all_cpus for name in ("online", "possible", "present")}}
    for pmu in machine.pmus:
        files.update(pmu_files(pmu, all_cpus))
    return files


class StandIn:
    """A machine, by name or as a Machine. Commands that are given `env` run on it.

    `kernel` is a version such as "5.10". `files` adds or replaces files, by paths such as "proc/version".
    """

    def __init__(self, machine, kernel=None, files=None):
        needs_perf_events()
        if not {0, 1} <= os.sched_getaffinity(0):
            pytest.skip("the stand-in needs CPUs 0 and 1")
        self.machine = MACHINES[machine] if isinstance(machine, str) else machine
        self.directory = pathlib.Path(tempfile.mkdtemp(prefix="machine-", dir=os.getcwd()))
        self.directory.chmod(0o755)
        for name, text in {**machine_files(self.machine, kernel or "6.12"), **(files or {})}.items():
            (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / name).write_text(f"{text}\n")
        for name in ("kernel", "fs", "module"):
            (self.directory / "sys" / name).symlink_to(f"/sys/{name}")
        for pmu in self.machine.pmus:
            (self.directory / "sys/devices" / pmu.name).symlink_to(f"../bus/event_source/devices/{pmu.name}")
        self.log = self.directory / "opens"
        self.log.touch()
        self.log.chmod(0o666)
        first, *others = sorted((PROGRAMS / "stand_in").glob("*.c"))
        library = program(f"stand_in/{first.name}", *others, "-shared", "-fPIC", "-Wl,-Bsymbolic")
        self.env = {**os.environ, "LD_PRELOAD": str(library), "STAND_IN": str(self.directory),
                    "SYSFS_PATH": str(self.directory / "sys"), **({"STAND_IN_RELEASE": f"{kernel}.0"} if kernel else {})}

    def opens(self):
        """Each perf_event_open since the last call: its attributes and arguments, and "ok" or an errno's name as "result"."""
        requests = [json.loads(line) for line in self.log.read_text().splitlines()]
        self.log.write_text("")
        return requests


def two_cores():
    """A program that spends a tenth of its time on the small core, in on_small_core, and the rest in on_big_core."""
    return program("two_cores.c", "-g")
