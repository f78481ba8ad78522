"""The page and the terminal browser of c2c report."""
import pathlib
import re

import pytest

from sharing_suite import CASES
from support import PERFGLASS, ROOT, perfglass, run, tool, wait_until
from test_c2c_hardware import HEAP, fight, fight_in, written


@pytest.fixture
def recording():
    return written(fight_in(CASES["heap_atomic"].build("gcc", pathlib.Path("<img src=x>")), HEAP) + fight(HEAP + 4096, HEAP + 4096))


@pytest.mark.plain
def test_the_page_draws_the_members_in_their_writers_colours(recording):
    perfglass("c2c", "report", "--html", "page.html")
    page = run(tool("chromium"), "--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom", "page.html").stdout
    body = page[page.index("<main>"):]
    parts = dict(re.findall(r'<div class="part \w+"[^>]* title="([^"]*)" style="([^"]*)"', body))
    assert "grid-column: 1 / 9" in parts["stats.rx, 8 bytes: written by 100"]
    assert "grid-column: 17 / 25" in parts["stats.tx, 8 bytes: written by 116"]
    assert len({re.search(r"hsl\(\d+", style)[0] for style in parts.values() if "gradient" in style}) == 2
    assert "2 contended cache lines" in body and "<img" not in body and "&lt;img src=x&gt;" in page


CLICKS = """
(async () => {
  const browser = await require("playwright-core").chromium.launch({ executablePath: process.argv[1] });
  const page = await browser.newPage();
  page.on("pageerror", (error) => console.log(error.message));
  await page.goto(process.argv[2]);
  await page.focus(".part:has-text('tx')");
  console.log(await page.textContent("#line .status"));
  await page.click("#lines tbody tr:nth-child(2)");
  console.log(await page.textContent("#line h2"));
  await browser.close();
})();
"""


@pytest.mark.plain
def test_the_page_answers_clicks_and_keys(recording):
    (ROOT / "node_modules" / "playwright-core").exists() or pytest.skip("playwright-core is not installed")
    perfglass("c2c", "report", "--html", "page.html")
    text = run(tool("node"), "-e", CLICKS, tool("chromium"), pathlib.Path("page.html").absolute().as_uri(), cwd=ROOT).stdout
    assert text.splitlines() == ["stats.tx, 8 bytes: written by 116", f"Line {HEAP + 4096:#x}: true sharing"]


def test_the_browser_at_80_by_24(recording, start):
    tmux = [tool("tmux"), "-S", "socket", "-f", "/dev/null"]
    start(*tmux, "-D")
    wait_until(pathlib.Path("socket").exists)
    run(*tmux, "new-session", "-d", "-x", 80, "-y", 24, f"{PERFGLASS} c2c report; echo status $?; sleep 60")

    def press(keys, shown, gone="\0"):
        for key in keys:
            run(*tmux, "send-keys", key)
        wait_until(lambda: shown in (screen := run(*tmux, "capture-pane", "-p").stdout) and gone not in screen)

    press([], "long int tx;")
    press(["Enter"], "+ 2. Line", gone="long int tx;")
    press(["Down", "Enter"], "padding cannot help")
    press(["p"], "RmtHITM")
    press(["q", "s"], "Total records")
    press(["q", "t"], "stats.rx", gone="Total records")
    press(["q", "q"], "status 0")
    run(*tmux, "kill-server")
