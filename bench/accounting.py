"""Checks the shares that perfglass reports against generated workloads that measure where their own time goes."""
import collections
import dataclasses
import json
import math
import os
import pathlib
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from typing import Any, Callable

from harness import PERFGLASS, PERFS, PROGRAMS, ROOT, heading, row, run

SEEDS = int(os.environ.get("PERFGLASS_SEEDS", "12"))
FIRST_SEED = int(os.environ.get("PERFGLASS_FIRST_SEED", "0"))
NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups "
KERNEL_ROW = "[kernel, not sampled]"
Json = dict[str, Any]

# Each way of recording leaves the workload's own figures in truth.json, and prints a JSON report.
WORKLOAD = "sh -c 'exec ./phases {phases} >truth.json'"
REPORT = " && ./perfglass report --json"
MODES = {
    "plain": "./perfglass record -q {events} " + WORKLOAD + REPORT,
    "`--overwrite`": "./perfglass record -q --overwrite {events} " + WORKLOAD + REPORT,
    "piped": "./perfglass record -q -o - {events} " + WORKLOAD + " | ./perfglass report -i - --json",
    # The workload waits at the FIFO until the recorder's own command opens it.
    "`-p`": "mkfifo gate; sh -c 'read x <gate; exec ./phases {phases} >truth.json' & ./perfglass record -q {events} -p $! "
            "sh -c 'echo >gate; until [ -s truth.json ]; do sleep 0.01; done'" + REPORT,
    "group": "./perfglass record -q -e '{{{event},minor-faults}}:S' " + WORKLOAD + REPORT,
    "`top`": "./perfglass top --json --children {events} " + WORKLOAD,
}


@dataclasses.dataclass
class Workload:
    phases: list[str]
    is_ordinary: bool = True  # health must be good
    pages: dict[str, int] = dataclasses.field(default_factory=dict)  # if any, page faults are sampled instead of time


def steady(chance: random.Random, places: list[str]) -> list[str]:
    return [f"{chance.choice(places)}:{work}:{chance.randrange(50, 150) * 1000}:{chance.randrange(1, 4)}"
            for work in ("alpha", "beta", "delta")]


def faulting(chance: random.Random) -> Workload:
    pages = {"fault_slowly": chance.randrange(4000, 9000), "fault_fast": chance.randrange(20, 60) * 2000}
    return Workload([f"main:fault_slowly:{pages['fault_slowly']}:1", f"main:fault_fast:2000:{pages['fault_fast'] // 2000}"], False, pages)


KINDS: list[Callable[[random.Random], Workload]] = [
    lambda chance: Workload(steady(chance, ["beside", "thread", "main"])),
    lambda chance: Workload(steady(chance, ["fork", "main"])),
    lambda chance: Workload([f"main:in_kernel:{chance.randrange(20, 120) * 1000}:1", *steady(chance, ["main", "fork"])]),
    lambda chance: Workload([f"main:in_kernel:{chance.randrange(300, 900) * 1000}:1", "main:alpha:200000:1"], False),
    lambda chance: Workload([f"{chance.choice(['thread', 'fork'])}:alpha:{chance.randrange(200, 4000)}:{chance.randrange(10, 200)}",
                             "main:beta:400000:1"], False),
    lambda chance: Workload([f"spawner:alpha:{chance.randrange(200, 900)}:400", "main:beta:400000:1"], False),
    faulting,
]


def stage(directory: str) -> pathlib.Path:
    """Puts the programs where any user can run them."""
    os.chmod(directory, 0o755)
    shutil.copy(PERFGLASS, directory)
    run(["gcc", "-O2", "-g", "-pthread", ROOT / "tests" / "programs" / "phases.c", "-o", f"{directory}/phases"])
    return pathlib.Path(directory)


def measure(programs: pathlib.Path, user: str, script: str) -> tuple[Json, dict[str, int]]:
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        for name in ("perfglass", "phases"):
            os.symlink(programs / name, f"{directory}/{name}")
        output = subprocess.run(f"{user}sh -c {shlex.quote(script)}", shell=True, cwd=directory, check=True, stdout=subprocess.PIPE).stdout
        return json.loads(output), json.loads(pathlib.Path(directory, "truth.json").read_text())


def errors_of(result: Json, truth: dict[str, int], is_time: bool) -> list[tuple[float, float]]:
    """Returns, for each function, the error in its share, and three standard deviations of the sampling error."""
    event = result["events"][0]
    found: collections.Counter[str] = collections.Counter()
    for each in event["rows"]:
        found[each["symbol"]] += each["total_period"]
    # Starting and ending tasks takes time that the workload does not measure, so the total is taken from the kernel.
    whole = result["health"]["cpu_ns"] if is_time else sum(truth.values())
    if truth.get("in_kernel") and event["name"].endswith(":u"):
        found["in_kernel"] += found[KERNEL_ROW]
        truth = {**truth, "in_kernel": truth["in_kernel"] + whole - sum(truth.values())}
    errors = []
    for name, amount in truth.items():
        share = amount / whole
        if amount:
            errors.append((abs(found[name] / event["period"] - share), 3 * math.sqrt(share * (1 - share) / max(event["samples"], 1))))
    return errors


def property_test() -> None:
    heading(f"Shares against the truth, for {SEEDS} workloads", "Mode", "User", "Good", "Ordinary, but not good", "Good, but wrong",
            "Worst error under good")
    users = {"root": "", "ordinary": NOBODY} if os.geteuid() == 0 else {"ordinary": ""}
    failures = []
    with tempfile.TemporaryDirectory() as directory:
        programs = stage(directory)
        for mode, script in MODES.items():
            for name, user in users.items():
                good = spoiled = wrong = 0
                worst = 0.0
                for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
                    workload = KINDS[seed % len(KINDS)](random.Random(seed))
                    event = "page-faults" if workload.pages else "cpu-clock"
                    result, truth = measure(programs, user, script.format(phases=" ".join(workload.phases), event=event,
                                                                          events=f"-e {event}"))
                    errors = errors_of(result, workload.pages or truth, not workload.pages)
                    is_good = result["health"]["good"] is True
                    is_wrong = is_good and any(error > allowed for error, allowed in errors)
                    good, wrong = good + is_good, wrong + is_wrong
                    spoiled += workload.is_ordinary and not is_good
                    worst = max([worst, *(error for error, _ in errors if is_good)])
                    if is_wrong or (workload.is_ordinary and not is_good):
                        failures.append(f"seed {seed}, {mode}, {name}: {workload.phases}: {errors}, {result['health']['notes']}")
                row(mode, name, good, spoiled, wrong, f"{100 * worst:.1f} points")
    if failures:
        sys.exit("\n".join(["The property does not hold:", *failures]))


def biases() -> None:
    heading("Workloads that bias a sampler, worst of 5 runs", "Workload", "True share", "Error")
    cases = {
        "A parent that starts a thread every 0.4 ms": ("", "spawner:alpha:400:500 main:beta:1000000:1", "alpha"),
        "The same on one CPU, as a grandchild": ("taskset -c 0 ", "spawner:alpha:400:500 main:beta:1000000:1", "alpha"),
        "A loop with the period of 999 Hz": ("", "main:locked:1000000:1", "first_half"),
    }
    with tempfile.TemporaryDirectory() as directory:
        programs = stage(directory)
        for title, (prefix, phases, function) in cases.items():
            outcomes = []
            for _ in range(5):
                ending = "; true" if prefix else ""
                script = f"./perfglass record -q {prefix}sh -c './phases {phases} >truth.json{ending}'"
                result, truth = measure(programs, "", script + REPORT)
                event = result["events"][0]
                found = sum(each["total_period"] for each in event["rows"] if each["symbol"] == function) / event["period"]
                true_share = truth.get(function, truth["locked"] / 2) / result["health"]["cpu_ns"]
                outcomes.append((abs(found - true_share), true_share))
            error, true_share = max(outcomes)
            row(title, f"{100 * true_share:.0f}%", f"{100 * error:.1f} points")


def switch_cost() -> None:
    heading("CPU time of a context switch", "Events as on", "Not recorded", "perfglass", "perf")
    with tempfile.TemporaryDirectory() as directory:
        place = pathlib.Path(directory)
        run(["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", PROGRAMS / "switch_cost.c", "-o", place / "switch_cost"])
        recorders: list[list[str]] = [[], [PERFGLASS, "record", "-q", "-e", "cpu-clock"],
                                      [PERFS[0], "record", "-q", "-N", "-o", "theirs.data", "-g", "-F999", "-e", "cpu-clock"]]
        for cpus in (os.cpu_count() or 1, 16, 64, 256):
            times = [statistics.median(int(run([*recorder, "./switch_cost", cpus], place).split()[0]) for _ in range(5))
                     for recorder in recorders]
            row(f"{cpus} CPUs", *(f"{time / 1000:.1f} us" for time in times))
