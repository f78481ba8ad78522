"""How quickly the profile page opens and answers in Chromium."""
import json
import pathlib
import shutil
import statistics

import growth
import recordings
import untuned
from harness import PERFGLASS, ROOT, RUNS, WORK, heading, made, row, run

STEPS = ("Open", "Zoom", "Search", "Range", "Invert", "Merge", "Flame chart")
# Four copies of each recording with deep stacks have over a million samples.
COPIES = 4


def time_page(name: str, recording: pathlib.Path) -> None:
    page = WORK / "timed.html"
    run([PERFGLASS, "flame", "-i", recording, "-o", page])
    data = json.loads(page.read_text().split('id="data">')[1].split("</script>")[0])
    runs = json.loads(run(["node", ROOT / "bench" / "page_timing.js", shutil.which("chromium") or "chromium", RUNS, page]))
    row(name, f"{data['health']['samples']:,}", f"{data['node_count']:,}", f"{page.stat().st_size / 1e6:.1f}",
        *(f"{statistics.median(times[step] for times in runs):.0f} ms" for step in STEPS))


def responsiveness() -> None:
    heading("The profile page", "Recording", "Samples", "Tree nodes", "MB", *STEPS)
    for recording in (untuned.go, untuned.java, recordings.jit):
        copies = made(f"{recording.__name__}-copies.data", lambda path: growth.repeat(recording(), path, COPIES))
        time_page(f"{recording.__name__}, {COPIES} copies", copies)
    time_page("flat", recordings.flat())
    time_page("interpreter", recordings.interpreter())
