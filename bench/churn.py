"""The memory of the recorder and of top while processes, threads and names come and go."""
import json
import pathlib

from harness import PERFGLASS, ROOT, WORK, Command, heading, row, run
from live import built

PROCESSES = 4000
# Each process lists as many functions as a small node program does, and runs one of them.
SHORT_JIT: Command = ["list=short", "filler=3000", "run=0.003"]
MOST_MEGABYTES = 100
MODES: dict[str, Command] = {
    "record": ["record", "-q", "-o", "churn.data"],
    "record --overwrite": ["record", "-q", "--overwrite", "-o", "churn.data"],
    "record --switch-output=2s": ["record", "-q", "--switch-output=2s", "-o", "churn.data"],
    "top": ["top", "--stdio"],
}


def peak_megabytes(mode: Command, steps: Command) -> float:
    """Runs tiny_jit under perfglass, and removes the maps that it wrote and the files of --switch-output."""
    program = built(ROOT / "tests" / "programs" / "tiny_jit.c")
    maps, memory = WORK / "maps", WORK / "peak-memory"
    maps.write_text("")
    try:
        run(["/usr/bin/time", "-qf", "%M", "-o", memory, PERFGLASS, *mode, "--", program, *steps])
    finally:
        for path in (*map(pathlib.Path, maps.read_text().split()), *WORK.glob("churn.data.*")):
            path.unlink(missing_ok=True)
    return int(memory.read_text()) / 1024


def jit_samples() -> tuple[int, int]:
    """How many samples of the recording are in JIT code, and how many of those have the right name."""
    rows = json.loads(run([PERFGLASS, "report", "--json", "-i", "churn.data"]))["events"][0]["rows"]
    in_jit = [each for each in rows if each["dso"].startswith("[JIT]")]
    return sum(each["self"] for each in in_jit), sum(each["self"] for each in in_jit if each["symbol"] == "short")


def memory() -> None:
    heading("Peak MB while tasks come and go", "Command", "10 JIT processes", f"{PROCESSES:,} JIT processes", "Their samples with a name",
            "1,000,000 renames", "4,000,000 renames")
    for name, mode in MODES.items():
        few, many = (peak_megabytes(mode, [f"fork={count}", *SHORT_JIT]) for count in (10, PROCESSES))
        total, named = jit_samples() if name in ("record", "record --overwrite") else (0, 0)
        renames = (peak_megabytes(mode, [f"rename={count}"]) for count in (10**6, 4 * 10**6))
        row(f"`{name}`", f"{few:.0f}", f"{many:.0f}", f"{named:,} of {total:,}" if total else "", *(f"{peak:.0f}" for peak in renames))
        if name == "record" and (many >= MOST_MEGABYTES or not total or named < total):
            raise RuntimeError(f"recording {PROCESSES:,} JIT processes must keep all names in under {MOST_MEGABYTES} MB")
