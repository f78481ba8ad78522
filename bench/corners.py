"""The cases in which perfglass leads by the least, each beside every version of perf and beside samply."""
import pathlib

import intel_pt
import recordings
import sharing
import untuned
from harness import PERFS, SAMPLY, WORK, Command, Timing, heading, perf_version, race, row
from sweep import Job


def cases() -> list[tuple[str, pathlib.Path, Job]]:
    inputs = {name: make() for name, make in {**recordings.FIVE, **untuned.ALL}.items()}
    inputs.update({"memory samples": sharing.many_samples(), "Intel PT": intel_pt.trace(intel_pt.MEGABYTES)})
    large = ("compilers", "go", "java", "postgres", "threads")
    partial_reads = ("annotate --stdio -s HOT", "report --stdio --time 10%/5", "diff FILE FILE", "script -G")
    jobs = [(Job("report --stdio"), (*large, "jit", "interpreter", "build", "small")),
            (Job("script"), (*large, "jit")),
            (Job("flame -o flame.html", "script"), (*large, "jit", "interpreter", "build")),
            (Job("c2c report --full", "c2c report --stdio"), ("memory samples",)),
            *((Job(command), large) for command in partial_reads),
            (Job("report --stdio --itrace=i1000i"), ("Intel PT",))]
    return [(name, inputs[name], job) for job, names in jobs for name in names]


def corners() -> None:
    heading("The slowest cases", "Command", "Recording", "perfglass", *(f"perf {perf_version(perf)}" for perf in PERFS), "samply")
    known: dict[Command, Timing] = {}
    for name, path, job in cases():
        ours, *peers = job.commands(path)
        if SAMPLY and job.ours == "report --stdio":
            peers.append((SAMPLY, "import", "--save-only", "-o", WORK / "samply.json", path))
        untimed = [peer for peer in peers if peer not in known]
        timing, *others = race([ours, *untimed], may_fail=untimed)
        known.update(zip(untimed, others))
        cells = ["fails" if known[peer].failed else timing.versus(known[peer]) for peer in peers]
        row(f"`{job.ours}`", name, timing, *cells, *[""] * (len(peers) == len(PERFS)))
