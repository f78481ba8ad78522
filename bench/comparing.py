"""How often diff's verdicts are wrong on real runs, where one function of three was made faster."""
import itertools
import json
import pathlib
from typing import Any, Sequence

from harness import PERFGLASS, PROGRAMS, WORK, heading, row, run

RUNS = 20
CHANGED = "sum_matrix"
UNTOUCHED = ("hash", "mix")
# The arguments of the program: how many rounds it runs, and whether it reads the matrix in memory order.
VERSIONS = {"slow": (20, 0), "fast": (20, 1), "doubled": (40, 0)}


def compare(before: Sequence[pathlib.Path], after: Sequence[pathlib.Path]) -> tuple[bool, set[str]]:
    """Whether the total changed significantly, and the functions that did."""
    event: dict[str, Any] = json.loads(run([PERFGLASS, "diff", "--json", "--before", *before, "--after", *after]))["events"][0]
    return event["significant"], {each["symbol"] for each in event["rows"] if each["significant"]}


def tally(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)}"


def verdicts() -> None:
    run(["gcc", "-O2", "-g", PROGRAMS / "three_costs.c", "-o", "three_costs"])
    paths = {version: [WORK / f"{version}-{number}.data" for number in range(RUNS)] for version in VERSIONS}
    for number, (version, arguments) in itertools.product(range(RUNS), VERSIONS.items()):
        run([PERFGLASS, "record", "-o", paths[version][number], "./three_costs", *arguments])
    heading("diff's verdicts", "Runs for each side", "Same program: total changed", "Same program: any row changed",
            "Speed-up found", "Untouched function changed", "Doubling found in all")
    for size in (1, 2, 5):
        # The runs of the sets are interleaved, as the manual advises, so that a change in the machine's speed affects all sets.
        count = RUNS // size
        sets = {version: [each[start::count] for start in range(count)] for version, each in paths.items()}
        same = [compare(*pair) for version in VERSIONS for pair in itertools.combinations(sets[version], 2)]
        faster = [compare(*pair)[1] for pair in itertools.product(sets["slow"], sets["fast"])]
        doubled = [compare(*pair) for pair in itertools.product(sets["slow"], sets["doubled"])]
        row(size, tally([total for total, _ in same]), tally([bool(rows) for _, rows in same]),
            tally([CHANGED in rows for rows in faster]), tally([not rows.isdisjoint(UNTOUCHED) for rows in faster]),
            tally([total and rows >= {CHANGED, *UNTOUCHED} for total, rows in doubled]))
