"""Measures `report --locks` as an ordinary user, against a program that logs its own holds, and what tracing locks costs."""
import json
import os
import pathlib
import statistics

from harness import PERFGLASS, PROGRAMS, Command, heading, row, run
from waits import RUNS, TEST_PROGRAMS, WALL, each_build, output_of, workplace

SECONDS = float(os.environ.get("PERFGLASS_SECONDS", "1.5"))


def errors(place: pathlib.Path, brief_microseconds: int) -> tuple[float, float, float, float]:
    """In percent: the error of the lock's total, that of the long holder's share, the blame on other code, and what was traced."""
    log = json.loads(output_of([*WALL, "./program", str(SECONDS), brief_microseconds], place))
    lock = json.loads(output_of([PERFGLASS, "report", "--locks", "--json"], place))["locks"][0]
    long, brief, everyone = (sum(holder["ns"] for holder in lock["holders"] if any(part in name for name in holder["stack"]))
                             for part in ("hold_long", "hold_briefly", ""))
    return (100 * (lock["wait_ns"] / log["wait_ns"] - 1),
            100 * (long / everyone - log["long_ns"] / (log["long_ns"] + log["brief_ns"])),
            100 * (everyone - long - brief) / lock["wait_ns"], 100 * lock["traced_ns"] / lock["wait_ns"])


def holders() -> None:
    heading(f"Holds of 10 ms and brief ones, worst of {RUNS} runs of {SECONDS:g} s", "Program", "Brief hold", "Traced",
            "Error of the total", "Error of the long holder's share", "Blame outside the lock")
    sources = {"C": TEST_PROGRAMS / "held_lock.c", "C++": TEST_PROGRAMS / "held_lock.c", "Rust": TEST_PROGRAMS / "held_lock.rs"}
    with workplace() as place:
        for title in each_build(place, sources):
            for brief in (500, 50) if "O2" in title else (500,):
                totals, shares, outside, traced = zip(*(errors(place, brief) for _ in range(RUNS)))
                row(title, f"{brief} us", f"{min(traced):.0f}%", f"{max(totals, key=abs):+.1f}%", f"{max(shares, key=abs):+.1f} points",
                    f"{max(outside):.1f}%")


def cost() -> None:
    recorders: dict[str, Command] = {"Not recorded": [], "`record`": WALL[:-1], "`--wall --no-locks`": [*WALL, "--no-locks"],
                                     "`--wall`": WALL}
    loads = {"hot": "Elapsed time of a round on a hot mutex", "convoy": "The same, with holds of 2 us", "sleep": "CPU time of a sleep",
             "create": "CPU time of creating a thread"}
    heading(f"The cost of tracing locks, medians of {RUNS} runs", "Load", *recorders, "perfglass's own CPU use")
    with workplace() as place:
        run(["gcc", "-O2", "-pthread", PROGRAMS / "lock_load.c", "-o", place / "lock_load"])
        for mode, title in loads.items():
            times: dict[str, list[float]] = {name: [] for name in recorders}
            own = []
            for _ in range(RUNS):
                for name, recorder in recorders.items():
                    output = output_of([*recorder, "./lock_load", mode, str(SECONDS / 2)], place)
                    rounds, cpu, recorders_cpu, elapsed = map(int, output.split())
                    times[name].append((cpu if title.startswith("CPU") else elapsed) / rounds)
                own.append(100 * recorders_cpu / elapsed)
            row(title, *(f"{statistics.median(each):,.0f} ns" for each in times.values()), f"{statistics.median(own):.1f}%")
