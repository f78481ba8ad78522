"""Decoding Intel PT against perf, on a trace built from a single-stepped run of sort."""
import json
import pathlib
import random
import shutil
import sys

from harness import PERFGLASS, ROOT, WORK, Command, against_perf, heading, made, race, row, run

MEGABYTES = 10


def build(path: pathlib.Path, megabytes: int) -> None:
    chance = random.Random(1)
    lines = WORK / "pt-lines.txt"
    lines.write_text("".join(f"{chance.random()}\n" for _ in range(500)))
    run([sys.executable, ROOT / "tests" / "scenario" / "pt_builder.py", path, megabytes, str(shutil.which("sort")), "--parallel=1", lines])


def trace(megabytes: int) -> pathlib.Path:
    return made(f"pt-{megabytes}.data", lambda path: build(path, megabytes))


def decoding() -> None:
    path = trace(MEGABYTES)
    instructions = json.loads(run([PERFGLASS, "report", "--json", "-i", path]))["health"]["samples"]
    heading(f"Intel PT: {path.stat().st_size / 1e6:.1f} MB, {instructions:,} instructions", "Command", "perfglass", "Peak MB",
            "Peak MB at 4x the size", "One core", "perf")
    for words in (["script", "--itrace=b"], ["report", "--stdio", "--itrace=i1000i"]):
        arguments: Command = [*words, "-i", path]
        ours, perf = against_perf(arguments, arguments)
        one_core, = race([["taskset", "-c", "0", PERFGLASS, *arguments]], runs=3)
        large, = race([[PERFGLASS, *words, "-i", trace(4 * MEGABYTES)]], runs=0)
        row(" ".join(words), ours, f"{ours.megabytes:.0f}", f"{large.megabytes:.0f}", one_core, ours.versus(perf))
