"""Checks the shares that perfglass reports against generated workloads that measure where their own time goes."""
import collections
import dataclasses
import json
import math
import os
import pathlib
import random
import re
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
    # These two print something else, which `READERS` turns into a result.
    "`flame`": "./perfglass flame -o flame.svg {events} " + WORKLOAD + " 2>&1 && cat flame.svg",
    # bash reports the CPU time that wait4 gave it, which is independent of the counters.
    "`stat`": "./perfglass stat --json -o stat.json {events} bash -c 'TIMEFORMAT=\"%3U %3S\"; time ./phases {phases} >truth.json' "
              "2>stderr && head -1 stderr && cat stat.json",
}
# `stat` has no sampling error. This allows for the counters being off while tasks exit, and for the shell around the workload.
COUNTING_ERROR = 0.03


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


def measure(programs: pathlib.Path, user: str, script: str) -> tuple[str, dict[str, int]]:
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        for name in ("perfglass", "phases"):
            os.symlink(programs / name, f"{directory}/{name}")
        output = subprocess.check_output(f"{user}sh -c {shlex.quote(script)}", shell=True, cwd=directory, text=True)
        return output, json.loads(pathlib.Path(directory, "truth.json").read_text())


@dataclasses.dataclass
class Outcome:
    is_good: bool
    notes: list[str]
    errors: list[tuple[float, float]]  # the error of each share, and the error that is allowed

    def is_wrong(self) -> bool:
        return any(error > allowed for error, allowed in self.errors)


def share_errors(shares: dict[str, float], samples: int, truth: dict[str, int], whole: float) -> list[tuple[float, float]]:
    """Three standard deviations of the sampling error are allowed."""
    # An ordinary user gets one row for all kernel time, which includes starting and ending the tasks.
    if truth.get("in_kernel") and KERNEL_ROW in shares and shares[KERNEL_ROW] > shares.get("in_kernel", 0):
        shares = {**shares, "in_kernel": shares.get("in_kernel", 0) + shares[KERNEL_ROW]}
        truth = {**truth, "in_kernel": truth["in_kernel"] + int(whole) - sum(truth.values())}
    true_shares = {name: amount / whole for name, amount in truth.items() if amount}
    return [(abs(shares.get(name, 0) - share), 3 * math.sqrt(share * (1 - share) / max(samples, 1))) for name, share in true_shares.items()]


def shares_in_report(result: Json) -> dict[str, float]:
    event = result["events"][0]
    shares: dict[str, float] = collections.defaultdict(float)
    for each in event["rows"]:
        shares[each["symbol"]] += each["total_period"] / event["period"]
    return shares


def read_report(output: str, truth: dict[str, int], is_time: bool) -> Outcome:
    result = json.loads(output)
    health = result["health"]
    # Starting and ending tasks takes time that the workload does not measure, so the total is taken from the kernel.
    whole = health["cpu_ns"] if is_time else sum(truth.values())
    errors = share_errors(shares_in_report(result), result["events"][0]["samples"], truth, whole)
    return Outcome(health["good"] is True, health["notes"], errors)


def read_flame(output: str, truth: dict[str, int], is_time: bool) -> Outcome:
    said, picture = output.split("<", 1)
    shares: dict[str, float] = collections.defaultdict(float)
    for name, percent in re.findall(r"<title>(.*?) \([^()]*, ([\d.]+)%\)", picture):
        shares[name] += float(percent) / 100
    [(samples, time, unit)] = re.findall(r"([\d,]+) samples? (?:\(.*?\) )?for ([\d.]+) (ms|s) of CPU time", said)
    whole = float(time) * (1e9 if unit == "s" else 1e6) if is_time else sum(truth.values())
    return Outcome("Health: good" in said, said.splitlines(), share_errors(shares, int(samples.replace(",", "")), truth, whole))


def read_stat(output: str, truth: dict[str, int], is_time: bool) -> Outcome:
    times, counts = output.split("\n", 1)
    result = json.loads(counts)
    whole = 1e9 * sum(map(float, times.split())) if is_time else sum(truth.values())
    unseen = sum(each["ns"] for each in result["health"]["unseen"]) if is_time else 0
    error = abs((result["counters"][0]["value"] + unseen) / whole - 1)
    return Outcome(result["health"]["good"] is True, result["health"]["notes"], [(error, COUNTING_ERROR)])


READERS = {"`flame`": read_flame, "`stat`": read_stat}


def property_test() -> None:
    heading(f"Shares against the truth, for {SEEDS} workloads", "Mode", "User", "Good", "Ordinary, but not good", "Good, but wrong",
            "Worst error under good")
    users = {"root": "", "ordinary": NOBODY} if os.geteuid() == 0 else {"ordinary": ""}
    failures = []
    with tempfile.TemporaryDirectory() as directory:
        programs = stage(directory)
        for mode, script in MODES.items():
            if not re.search(os.environ.get("PERFGLASS_MODES", ""), mode):
                continue
            for name, user in users.items():
                good = spoiled = wrong = 0
                worst = 0.0
                for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
                    workload = KINDS[seed % len(KINDS)](random.Random(seed))
                    event = "page-faults" if workload.pages else "cpu-clock"
                    output, truth = measure(programs, user, script.format(phases=" ".join(workload.phases), event=event,
                                                                          events=f"-e {event}"))
                    outcome = READERS.get(mode, read_report)(output, workload.pages or truth, not workload.pages)
                    is_wrong = outcome.is_good and outcome.is_wrong()
                    is_spoiled = workload.is_ordinary and not outcome.is_good
                    good, wrong, spoiled = good + outcome.is_good, wrong + is_wrong, spoiled + is_spoiled
                    worst = max([worst, *(error for error, _ in outcome.errors if outcome.is_good)])
                    if is_wrong or is_spoiled:
                        failures.append(f"seed {seed}, {mode}, {name}: {workload.phases}: {outcome.errors}, {outcome.notes}")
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
                output, truth = measure(programs, "", script + REPORT)
                result = json.loads(output)
                found = shares_in_report(result)[function]
                true_share = truth.get(function, truth["locked"] / 2) / result["health"]["cpu_ns"]
                outcomes.append((abs(found - true_share), true_share))
            error, true_share = max(outcomes)
            row(title, f"{100 * true_share:.0f}%", f"{100 * error:.1f} points")


def aliasing() -> None:
    heading("A parent whose cycle is near the period, for 25 cycles", "Recorded", "Good", "Good, but wrong", "Worst error under good")
    outcomes: dict[str, list[Outcome]] = {"at the default rate": [], "again, as health advises": []}
    with tempfile.TemporaryDirectory() as directory:
        programs = stage(directory)
        for work in range(740, 990, 10):
            rate = ""
            for each in outcomes.values():
                script = MODES["plain"].format(phases=f"spawner:alpha:{work}:400 main:beta:400000:1", events=f"-e cpu-clock {rate}")
                each.append(read_report(*measure(programs, "", script), is_time=True))
                rate = "".join(re.findall(r"fell into step .* (-F \d+)", " ".join(each[-1].notes)))
                if not rate:
                    break
    for title, each in outcomes.items():
        good = [outcome for outcome in each if outcome.is_good]
        worst = max((error for outcome in good for error, _ in outcome.errors), default=0)
        row(title, f"{len(good)} of {len(each)}", sum(outcome.is_wrong() for outcome in good), f"{100 * worst:.1f} points")


def switch_cost() -> None:
    heading("CPU time of a context switch", "Events as on", "Not recorded", "perfglass", "perf")
    with tempfile.TemporaryDirectory() as directory:
        place = pathlib.Path(directory)
        run(["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", PROGRAMS / "switch_cost.c", "-o", place / "switch_cost"])
        recorders: list[list[str]] = [[], [PERFGLASS, "record", "-q", "-e", "cpu-clock"],
                                      [PERFS[0], "record", "-q", "-N", "-o", "theirs.data", "-g", "-F999", "-e", "cpu-clock"]]
        for cpus in (os.cpu_count() or 1, 16):
            times = [statistics.median(int(run([*recorder, "./switch_cost", cpus], place).split()[0]) for _ in range(5))
                     for recorder in recorders]
            row(f"{cpus} CPUs", *(f"{time / 1000:.1f} us" for time in times))
