"""The page and the terminal browser of c2c report."""
import pathlib
import re

import pytest

from sharing_suite import CASES
from support import PERFGLASS, perfglass
from test_c2c_hardware import HEAP, fight, fight_in, written


@pytest.fixture
def recording():
    return written(fight_in(CASES["heap_atomic"].build("gcc", pathlib.Path("<img src=x>")), HEAP) + fight(HEAP + 4096, HEAP + 4096))


def test_the_page_draws_the_members_and_answers_clicks_and_keys(recording, browser):
    perfglass("c2c", "report", "--html", "page.html")
    tab = browser.open("page.html")
    parts = dict(tab.each(".part", "(part) => [part.title, part.style.cssText]"))
    assert "grid-column: 1 / 9" in parts["stats.rx, 8 bytes: written by 100"]
    assert "grid-column: 17 / 25" in parts["stats.tx, 8 bytes: written by 116"]
    assert len({re.search(r"hsl\(\d+", style)[0] for style in parts.values() if "gradient" in style}) == 2
    assert "2 contended cache lines" in tab.text("main") and "<img src=x>" in tab.text("body") and not tab.texts("img")
    tab.focus(".part:has-text('tx')")
    assert tab.text("#line .status") == "stats.tx, 8 bytes: written by 116"
    tab.click("#lines tbody tr:nth-child(2)")
    assert tab.text("#line h2") == f"Line {HEAP + 4096:#x}: true sharing"


def test_the_browser_at_80_by_24(recording, terminal):
    terminal.start(f"{PERFGLASS} c2c report")
    terminal.shows("long int tx;")
    terminal.shows(r"\+ 2. Line", "Enter", without="long int tx;")
    terminal.shows("padding cannot help", "Down", "Enter")
    terminal.shows("RmtHITM", "p")
    terminal.shows("Total records", "q", "s")
    terminal.shows("stats.rx", "q", "t", without="Total records")
    terminal.shows("status 0", "q", "q")
