"""report and script against perf and samply."""
import json
import pathlib

import recordings
from harness import PERFGLASS, PERFS, SAMPLY, WORK, Command, against_perf, heading, made, race, row, run


def samples_in(path: pathlib.Path) -> int:
    return int(json.loads(run([PERFGLASS, "report", "--stats", "--json", "-i", path]))["health"]["samples"])


def report() -> None:
    heading("report --stdio", "Recording", "Samples", "MB", "perfglass", "Peak MB", "All rows and trees", "perf", "samply import")
    for name, make in recordings.FIVE.items():
        path = make()
        arguments: Command = ["report", "--stdio", "-i", path]
        samply: list[Command] = [[SAMPLY, "import", "--save-only", "-o", WORK / "samply.json", path]] if SAMPLY else []
        ours, whole, *peers = race([[PERFGLASS, *arguments], [PERFGLASS, *arguments, "--children"],
                                    *([perf, *arguments] for perf in PERFS), *samply])
        perf = min(peers[:len(PERFS)], key=lambda timing: timing.seconds)
        row(name, f"{samples_in(path):,}", path.stat().st_size >> 20, ours, f"{ours.megabytes:.0f}", whole, ours.versus(perf),
            ours.versus(peers[-1] if SAMPLY else None))


def script() -> None:
    heading("script", "Recording", "perfglass", "Peak MB", "perf")
    for name, make in recordings.FIVE.items():
        ours, perf = against_perf(["script", "-i", make()], ["script", "-i", make()])
        row(name, ours, f"{ours.megabytes:.0f}", ours.versus(perf))


def first_run() -> None:
    heading("report, with and without the cached kernel symbols", "With", "Without")
    path = made("kernel.data", lambda path: run([PERFS[0], "record", "-N", "--no-bpf-event", "-e", "cpu-clock", "-o", path, "--", "dd",
                                                 "if=/dev/zero", "of=/dev/null", "count=100000"]))
    cache = WORK / "first-run-cache"
    cache.mkdir(exist_ok=True)
    command: Command = ["env", f"XDG_CACHE_HOME={cache}", PERFGLASS, "report", "--stdio", "-i", path]
    row(*race([["sh", "-c", f'rm -f "$0/perfglass/{name}"; exec "$@"', cache, *command] for name in ("nothing", "kallsyms")]))


def scaling() -> None:
    heading("Cores", "Recording", "Command", "Two cores", "One core")
    for name, make in recordings.FIVE.items():
        for command in ("report", "script"):
            two, one = race([["taskset", "-c", cpus, PERFGLASS, command, "-i", make()] for cpus in ("0,1", "0")])
            row(name, command, two, two.versus(one))
    heading("Size", "Recording", "Command", "Samples", "Time", "Peak MB")
    for name, usual, tenth in (("flat", recordings.flat(), recordings.flat("flat-tenth", 40)),
                               ("interpreter", recordings.interpreter(), recordings.interpreter("interpreter-tenth", 1.25))):
        for command in ("report", "script"):
            large, small = race([[PERFGLASS, command, "-i", path] for path in (usual, tenth)])
            row(name, command, f"{samples_in(usual) / samples_in(tenth):.1f}x", f"{large.seconds / small.seconds:.1f}x",
                f"{small.megabytes:.0f} to {large.megabytes:.0f}")
