"""The page of jitter, against its text and JSON."""
import pathlib
import random
import re

import pytest

import jitter_support
from browser import as_in_text, data_of
from jitter_support import MS, US, Run, ThreadRun
from support import corpus, perfglass

TIMER = ("irq", "traced", "timer")
OSNOISE = """\
# tracer: osnoise
           <...>-859     [000] ....    81.637220: 1000000        190  99.98100       9     18      0   1007     18      1
           <...>-860     [001] ....    81.638154: 1000000        656  99.93440      74     23      0   1006     16      3
           <...>-859     [000] ....    82.638193: 1000000       5675  99.43250     202      6      0   1013     25     21
"""


def write_page(path):
    """Returns the text report."""
    return perfglass("jitter", "-i", path, "--html", "page.html").stdout


def check_against_text(tab, text):
    """Under each choice of a CPU, the totals and the worst gaps are those of the text."""
    assert as_in_text(tab.text("h1")) == text.splitlines()[0]
    sections = re.findall(r"(?ms)^CPU (\d+): ([^;\n]*)(.*?)(?=^CPU |\Z)", text)
    for cpu, totals, section in sections:
        tab.selectOption("#cpu", cpu)
        lost, lengths = as_in_text(tab.text("#totals")).split("; ")
        assert lost == re.sub(r" of (about [\d,]+|[\d,]+ over the threshold)", "", totals) and lengths == section.splitlines()[1]
        worst = re.findall(r"(?m)^ *(\d+\.\d{9}) +(\d+) +(\S+ \w+)  (.*)$", section)
        assert [tuple(map(as_in_text, row)) for row in tab.rows("#worst")] == worst
    assert sections


def ringed_dot(tab):
    """The centre of the ring around the chosen dot, which alone has the colour of the text."""
    points = tab.evaluate("""(() => {
        const canvas = document.querySelector("#gaps"), points = [];
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        for (let at = 0; at < data.length; at += 4)
            if (data[at] === 27 && data[at + 1] === 31 && data[at + 2] === 36)
                points.push([(at / 4) % canvas.width, Math.floor(at / 4 / canvas.width)]);
        return points;
    })()""")
    return {axis: (min(values) + max(values)) / 2 for axis, values in zip("xy", zip(*points))}


@pytest.mark.parametrize("start", [1000 * 10**9, 1_700_000_000_123_456_789], ids=["uptime", "wall-clock"])
def test_the_worst_gaps_have_the_texts_times_and_lead_to_their_dots(browser, monkeypatch, start):
    monkeypatch.setattr(jitter_support, "START", start)
    run = Run()
    for i in range(250):
        run.gap(4 * MS * i + 1, 6 * US, TIMER)
    for time, length in ((101, 10), (501, 300), (901, 40)):
        run.gap(time * MS + 7, length * US, ("task", "traced", "<b>rival"))
    text = write_page(run.write(1))
    tab = browser.open("page.html", width=800)
    check_against_text(tab, text)
    assert text.startswith("Gaps over 1.00 us") and [row[1] for row in tab.rows("#histogram")] == ["250", "1", "0", "1", "0", "0", "1"]
    assert tab.broken_words() == []
    tab.press("#legend button:has-text('<b>rival')", "Enter")
    assert tab.text("#gap").startswith("Gaps drawn: 3, those with task: <b>rival.")
    tab.press("#gaps", "+")
    assert tab.text("#gap").startswith("Gaps drawn: 1,")
    # The second worst gap is now outside the range.
    tab.press("#worst tbody tr:nth-child(2)", "Enter")
    seconds, fraction = divmod(start + 901 * MS + 7, 10**9)
    headline = f"40.0 µs on CPU 0 at {seconds}.{fraction:09} s"
    assert tab.text("#gap") == f"{headline}: task: <b>rival" and tab.box("#gaps")["top"] >= 0
    tab.hover("#gaps", {"position": ringed_dot(tab)})
    assert tab.text("#tooltip strong") == headline
    for key, length in (("ArrowUp", "300 µs"), ("ArrowDown", "40.0 µs"), ("ArrowDown", "10.0 µs"), ("Escape", "Gaps drawn: 253")):
        tab.press("#gaps", key)
        assert tab.text("#gap").startswith(length)


@pytest.mark.full
def test_the_page_agrees_with_the_text_over_the_corpus(browser):
    paths = [path for path in corpus("guest/latency").iterdir() if "rtla" not in path.name]
    for path in paths:
        text = write_page(path)
        tab = browser.open("page.html")
        assert not tab.text("#gap").startswith("Gaps drawn: 0")
        check_against_text(tab, text)
    assert len(paths) > 5


def test_each_cause_in_the_legend_has_a_mark_of_its_own(browser):
    run = Run()
    for i in range(20):
        run.gap(i * MS, (10 + i) * US, ("irq", "traced", f"device {i}"))
    run.gap(50 * MS, 900 * US)
    write_page(run.write(1))
    tab = browser.open("page.html")
    marks = tab.each("#legend .mark", "(mark) => mark.className + mark.style.background")
    assert len(set(marks)) == len(marks) == 18 and tab.text("#legend > :last-child") == "other causes"
    tab.show_all_rows()
    tab.click("#causes tbody tr:last-child")
    assert tab.text("#gap").startswith("Gaps drawn: 1, those with device 0.")


def test_osnoise_without_events_plots_its_windows(browser):
    pathlib.Path("trace").write_text(OSNOISE)
    text = write_page("trace")
    tab = browser.open("page.html")
    assert tab.text("#gap").startswith("Gaps drawn: 3.") and "does not state its threshold" in tab.text("main")
    assert [row[:5] for row in tab.rows("#windows")][0] == ["82.638193", "0", "5.67 ms", "1.00 s", "202 µs"]
    tab.click("#windows tbody tr")
    assert tab.text("#gap") == "202 µs on CPU 0, the longest gap in the window that ends at 82.638193 s"
    check_against_text(tab, text)
    assert tab.text("#gap").startswith("Gaps drawn: 1.")


def test_threads_and_stacks(browser):
    run = ThreadRun()
    run.gap(0, 10 * US, TIMER, stack=["main", "<b>leaf"])
    write_page(run.write(1))
    tab = browser.open("page.html")
    tab.press("#gaps", "ArrowDown")
    assert tab.rows("#worst")[0][-1] == "worker (7) in <b>leaf \u2190 main" and [row[-1] for row in tab.rows("#threads")] == ["worker"] * 2
    assert tab.text("#gap").endswith("timer. It hit worker (7) in <b>leaf \u2190 main")


def test_a_run_without_gaps_has_no_empty_plot(browser):
    write_page(Run().write(1))
    tab = browser.open("page.html")
    assert tab.text("#totals") == "0 gaps, 0 ns lost in 1.00 s (0.000%)" and not tab.texts("canvas, table")


def test_thinning_keeps_the_worst_gaps():
    """All the gaps have nearly the same length, so each worst gap shares its place in the plot with earlier ones."""
    run, lengths = Run(), random.Random(1)
    for i in range(51000):
        run.gap(i * 20 * US, 8200 + lengths.randrange(500), TIMER)
    for i in range(10):
        run.gap((30001 + i) * 20 * US + 9 * US, 8800 + i, TIMER)
    write_page(run.write(2))
    data = data_of("page.html")
    assert data["thinned"] and len(data["points"]) < 2000
    assert [point[1] for point in data["points"] if point[5]] == list(range(8800, 8810))
