"""The page of `diff` in a browser, compared with the text of `diff`."""
import pathlib
import random
import re

import pytest

import perf_data
from profile_pages import INFLATE, LIBRARY, WithLibrary, box_named, boxes_of, press
from schedule_data import PID
from support import as_json, perfglass, program, record

BEFORE = {("main", "steady"): 600, ("main", "wobbles"): 300, ("main", "reader", "copy"): 400, ("main", "writer", "copy"): 400,
          ("main", "vanishes"): 200, ("main", "halves"): 600}
AFTER = {("main", "steady"): 600, ("main", "wobbles"): 312, ("main", "reader", "copy"): 405, ("main", "writer", "copy"): 900,
         ("main", "appears"): 150, ("main", "halves"): 300}


def rows_of_text(*arguments):
    """The cells of each row of the text's table up to the verdict, by the last cell."""
    text = perfglass("diff", *arguments, "--percent-limit", 0).stdout
    rows = re.finditer(r"^ *([-+\d.,% new]+) (~ noise|grew|shrank) .*?(\S+)$", text, re.M)
    return {row[3]: [*row[1].split(), row[2]] for row in rows if not row[0].startswith("Change")}


def rows_of_page(tab):
    tab.show_all_rows()
    rows = tab.rows("#functions")
    verdicts = [next(i for i, cell in enumerate(row) if cell in ("~ noise", "grew", "shrank")) for row in rows]
    return {row[verdict + 1]: row[:verdict + 1] for row, verdict in zip(rows, verdicts)}


def open_diff(browser, *arguments):
    perfglass("diff", *arguments, "-o", "diff.html")
    return browser.open("diff.html")


def tints(tab):
    return [(box["name"], "blue" if box["hue"] else "red") for box in boxes_of(tab) if not box["isGrey"]]


@pytest.mark.parametrize("basis", ["--total", "--per-second", "--shares"])
def test_the_totals_and_the_table_are_those_of_the_text(browser, basis):
    arguments = (perf_data.of_stacks(BEFORE, "before.data"), perf_data.of_stacks(AFTER, "after.data"), basis)
    tab = open_diff(browser, *arguments)
    assert perfglass("diff", *arguments).stdout.startswith(tab.text("#totals") + "\n\n")
    assert list(rows_of_page(tab).items()) == list(rows_of_text(*arguments).items()) and "vanishes" in rows_of_page(tab)
    tab.click("#children")
    assert rows_of_page(tab) == rows_of_text(*arguments, "--children")


def test_the_svg_has_the_totals_and_tints_what_the_page_does():
    arguments = (perf_data.of_stacks(BEFORE, "before.data"), perf_data.of_stacks(AFTER, "after.data"), "--total")
    perfglass("diff", *arguments, "-o", "diff.svg")
    picture = pathlib.Path("diff.svg").read_text()
    boxes = re.findall(r'<title>(\w+) .*?width="([\d.]+)".*?fill="#(..)..(..)"', picture)
    assert sorted((name, "red" if red > blue else "blue") for name, _, red, blue in boxes if red != blue) == [
        ("appears", "red"), ("copy", "red"), ("halves", "blue"), ("vanishes", "blue"), ("writer", "red")]
    widths = {name: float(width) for name, width, _, _ in boxes}
    assert widths["vanishes"] / widths["all"] == pytest.approx(200 / (sum(BEFORE.values()) + sum(AFTER.values())), abs=0.001)
    assert all(f">{line}<" in picture for line in perfglass("diff", *arguments).stdout.splitlines()[:3])


def test_only_what_changed_beyond_the_noise_is_tinted(browser):
    tab = open_diff(browser, perf_data.of_stacks(BEFORE, "before.data"), perf_data.of_stacks(AFTER, "after.data"), "--total")
    assert tints(tab) == [("writer", "red"), ("halves", "blue"), ("vanishes", "blue"), ("appears", "red"), ("copy", "red")]
    tab.click(box_named("writer"))
    assert rows_of_page(tab) == {"copy": ["400.0", "900.0", "+500.0", "+125%", "grew"]}
    tab.click("#invert")
    assert sorted(tints(tab)[:4]) == [("appears", "red"), ("copy", "red"), ("halves", "blue"), ("vanishes", "blue")]
    assert "reader" not in dict(tints(tab))


def write_run(seed, unsteady=0):
    """Twelve functions, each with many callers, of which a run meets only some."""
    choices = random.Random(seed)
    stacks = {("main", f"caller{caller}", f"leaf{leaf}"): 4 for leaf in range(12) for caller in choices.sample(range(200), 25)}
    return perf_data.of_stacks({**stacks, ("main", "a", "unsteady"): unsteady, ("main", "b", "unsteady"): unsteady // 20}, f"{seed}.data")


def test_inverted_the_earlier_side_has_the_stacks_that_vanished(browser):
    tab = open_diff(browser, write_run(1), write_run(2), "--total")
    tab.click("#invert")
    assert tints(tab) == []
    press(tab, "2")
    rows = tab.each(".tree-row[aria-level='2']", "(row) => [...row.querySelectorAll('.figure')].map((cell) => cell.textContent)")
    assert rows == [["100.0", "100.0", "+0.0", "~ noise"]] * 12


def test_a_function_that_varies_between_runs_is_not_tinted(browser):
    runs = [write_run(seed, unsteady) for seed, unsteady in enumerate([20, 900, 100, 1300, 60, 1200])]
    arguments = ("--total", "--before", *runs[:3], "--after", *runs[3:])
    tab = open_diff(browser, *arguments)
    assert rows_of_page(tab) == rows_of_text(*arguments) and rows_of_page(tab)["unsteady"][-2:] == ["+151%", "~ noise"]
    assert tints(tab) == []


def write_events(path, events, stacks):
    recording = WithLibrary(*events)
    for time, stack in enumerate(stack for stack, count in stacks.items() for _ in range(count)):
        for event in events:
            recording.event(event, PID, 1000 * time, stack)
    return recording.write(path)


def test_an_event_that_one_side_lacks_is_named_and_the_next_is_drawn(browser):
    arguments = (write_events("before.data", ["page-faults", "cpu-clock"], {"main;work": 100}),
                 write_events("after.data", ["cpu-clock"], {"main;work": 300}), "--total")
    tab = open_diff(browser, *arguments)
    assert "page-faults is not compared, because only the earlier side has samples of it." in tab.text("#totals")
    assert rows_of_page(tab) == rows_of_text(*arguments) and ("work", "red") in tints(tab) and "NaN" not in tab.text("main")
    perfglass("diff", *arguments, "-o", "diff.svg")
    assert "<title>work (" in pathlib.Path("diff.svg").read_text()


def test_sorted_by_dso_it_draws_files(browser):
    arguments = (write_events("before.data", ["cpu-clock"], {"main;work": 300, f"main;unzip;{INFLATE}": 100}),
                 write_events("after.data", ["cpu-clock"], {"main;other": 300, f"main;unzip;{INFLATE}": 400}), "--total", "--sort", "dso")
    tab = open_diff(browser, *arguments)
    assert [box["name"] for box in boxes_of(tab)] == ["all", f"[JIT] tid {PID}", LIBRARY]
    assert list(rows_of_page(tab).values()) == list(rows_of_text(*arguments).values()) and rows_of_page(tab)[LIBRARY][-1] == "grew"
    perfglass("diff", *arguments, "--comms", "app", "-o", "diff.svg")
    picture = pathlib.Path("diff.svg").read_text()
    assert f"<title>{LIBRARY} (" in picture and "unzip" not in picture and "filtered by --comms app" in picture


@pytest.mark.full
def test_a_real_programs_inlined_code_counts_as_in_the_text(browser):
    """Whatever the two recordings hold, the page and the text must agree about it."""
    for path in ("before.data", "after.data"):
        record(program("spin.c", "-g"), 0.2, output=path)
    tab = open_diff(browser, "before.data", "after.data")
    rows = as_json("diff", "before.data", "after.data")["events"][0]["rows"]
    assert {name: row[-1] != "~ noise" for name, row in rows_of_page(tab).items()} == {row["symbol"]: row["significant"] for row in rows}
