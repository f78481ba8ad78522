"""The page of graph report, against --slowest and --summary."""
import pathlib
import re

import pytest

from browser import as_in_text, data_of
from graph_model import Model, as_text
from support import as_json, corpus, perfglass

NESTED = """\
 1.000000 |   1)   job-7    |               |  a<b>c() {
 1.000010 |   1)   job-7    | + 10.000 us   |    first();
 1.000030 |   1)   job-7    | + 20.000 us   |    smp_apic_timer_interrupt();
 1.000060 |   1)   job-7    | + 30.000 us   |    first();
 1.000100 |   1)   job-7    | ! 100.000 us  |  }
"""
TRACES = ["guest/fgraph/*", "guest/function/*", "guest/trace-cmd/*fgraph*", "guest/trace-cmd/*events*.dat", "public/kaiwan/h*",
          "public/lkd-book/p*", "public/perf-tools/f*", "public/linux-docs/funcgraph*"]


def write_page(trace, *options):
    if isinstance(trace, str):
        pathlib.Path("trace").write_text(trace)
        trace = "trace"
    perfglass("graph", "report", "-i", trace, "--html", "page.html", *options)
    return "page.html"


def slowest_by_name(path, options):
    """From each title in the page's words to the first heading of --slowest for it, and the CPU."""
    command = ("graph", "report", "-i", path, "--slowest", "*", "-n", 10**6, "--depth", 1, *options)
    calls = as_json(*command)["slowest"]
    headings = re.findall(r"(?m)^# \d+\. ([^;\n]*)", perfglass(*command).stdout) if calls else []
    assert len(headings) == len(calls)
    expected = {}
    for call, heading in zip(calls, headings):
        kind = "" if call["tree"]["kind"] == "call" else call["tree"]["kind"] + " "
        heading, _, time = heading.partition(" at ")
        cpu = f" on CPU {call['cpu']}" if call["cpu"] >= 0 else ""
        expected.setdefault(kind + call["name"], f"{kind}{heading}{cpu}{time and f' at {time} s'}.")
    return expected


def check_rows_against_slowest(browser, path, *options):
    tab = browser.open(write_page(path, *options))
    expected = slowest_by_name(path, options)
    tab.show_all_rows()
    # Browsers limit how fast a page may add to the history.
    tab.evaluate("void (history.pushState = () => {})")
    rows = tab.each("tbody tr", """(row) => {
        row.click();
        const titles = [...row.closest("table").tHead.rows[0].cells].map((cell) => cell.textContent);
        const cells = Object.fromEntries([...row.cells].map((cell, i) => [titles[i], cell.textContent]));
        return [cells.Function ?? `${cells.Kind} ${cells.Interrupt}`, cells.Max ?? "", document.querySelector("#status").textContent];
    }""")
    assert {title for title, longest, _ in rows if longest} == set(expected), path
    for title, longest, status in rows:
        if not longest:
            assert status.startswith(f"{title}: its duration is not in the trace"), path
            continue
        assert as_in_text(status).split(" It is drawn")[0] == expected[title], path
        is_net = "--no-irqs" in options or re.match("(softirq|hardirq|nmi) ", title)
        assert (f", {longest} net" if is_net else f"{title}: {longest},") in status, path
    return len(rows)


@pytest.mark.parametrize("options", [[], ["--no-irqs"]])
def test_each_row_leads_to_the_call_that_slowest_finds(browser, options):
    pathlib.Path("trace").write_text(as_text(Model(1).records, {"abstime", "cpu", "proc", "flags", "duration"}))
    assert check_rows_against_slowest(browser, pathlib.Path("trace"), *options) > 7


@pytest.mark.full
@pytest.mark.parametrize("pattern", TRACES)
def test_each_row_over_the_corpus(browser, pattern):
    paths = sorted(corpus().glob(pattern))
    assert sum(check_rows_against_slowest(browser, path, *options) for path in paths for options in ([], ["--no-irqs"])) > 0


def test_a_call_that_is_drawn_wider_states_its_own_duration(browser):
    tab = browser.open(write_page(corpus("guest/fgraph/6.12-events-default.txt")), "#search=__x64_sys_sendto", width=800)
    tab.click("#functions tbody tr")
    assert tab.text("#status").startswith("__x64_sys_sendto: 1.04 ms, 532 µs net") and "drawn wider" in tab.text("#status")
    tab.fill("#search", "")
    assert tab.broken_words() == []


def test_the_pointer_and_the_keys_choose_zoom_and_search(browser):
    tab = browser.open(write_page(NESTED))
    assert tab.text("#totals").startswith("4 calls, 1 hard interrupt,")
    tab.hover("#calls", {"position": {"x": 900, "y": 58}})
    assert tab.text("#tooltip strong") == "a<b>c"
    tab.click("#calls", {"position": {"x": 900, "y": 58}})
    assert tab.text("#status") == "a<b>c: 100 µs, 80.0 µs net (20.0 µs in interrupts, 0 ns asleep), in job-7 on CPU 1 at 1.000000 s."
    for key, status, shown in [("ArrowDown", "first: 10.0 µs", "100"), ("ArrowRight", "hardirq local_timer: 20.0 µs", "100"),
                               ("Enter", "hardirq", "22.0"), ("+", "hardirq", "11.0"), ("ArrowUp", "a<b>c", "11.0"),
                               ("Escape", "Click a call", "100"), ("ArrowDown", "a<b>c", "100")]:
        tab.keyboard.press(key)
        assert tab.text("#status").startswith(status) and tab.text("#range") == f"{shown} µs shown", key
    tab.keyboard.press("/")
    tab.keyboard.type("^f.rst|nothing")
    assert tab.text("#matched") == "Matches: 2 calls, 0 interrupts" and [row[-1] for row in tab.rows("main")] == ["first"]
    for time in ("1.000010", "1.000060", "1.000010"):
        tab.keyboard.press("Enter")
        assert tab.text("#status").endswith(f"at {time} s.")
    tab.back()
    tab.waitForSelector("#status:has-text('1.000060')")
    tab.reload()
    assert tab.text("#status").startswith("first: 30.0 µs") and tab.inputValue("#search") == "^f.rst|nothing"


def test_the_chosen_call_is_in_sight_and_marked(browser):
    """It lies 300 calls deep in the last of 12 tasks, and its row is far down the page."""
    names = [f"level_{depth}" for depth in range(300)]
    lines = [f" 0)   job-{tid}    |   5.000 us    |  busy_{i}();" for tid in range(1, 12) for i in range(310)]
    lines += [f" 0)   job-12   |               |  {'  ' * depth}{name}() {{" for depth, name in enumerate(names)]
    lines += [f" 0)   job-12   |   1.{900 - depth} us    |  {'  ' * depth}}}" for depth in reversed(range(len(names)))]
    tab = browser.open(write_page("\n".join(lines) + "\n"))
    tab.show_all_rows()
    tab.press("#functions tbody tr:last-child", "Enter")
    assert tab.text("#status").startswith("level_299: 1.60 µs") and "in job-12 on CPU 0" in tab.text("#status")
    box = tab.box("#calls")
    assert 0 <= box["top"] < box["bottom"] <= tab.box("#functions tbody tr:last-child")["top"] < 720
    outlined = tab.evaluate("""(() => {
        const canvas = document.querySelector("#calls");
        const { data } = canvas.getContext("2d").getImageData(canvas.width / 2, 0, 1, canvas.height);
        return [...Array(canvas.height).keys()].filter((y) => data.slice(4 * y, 4 * y + 4).join() === "27,31,36,255");
    })()""")
    tab.hover("#calls", {"position": {"x": box["width"] / 2, "y": (outlined[0] + outlined[-1]) / 2}})
    assert tab.text("#tooltip strong") == "level_299"


def test_no_time_is_invented(browser):
    tab = browser.open(write_page(as_text(Model(1).records, {"cpu", "proc"})))
    tab.click("#functions tbody tr")
    assert "its duration is not in the trace" in tab.text("#status") and "no times" in tab.text("#totals")
    assert not re.search(r"\d (ns|µs|ms|s)\b", tab.text("body"))


def test_a_filtered_page_says_so(browser):
    tab = browser.open(write_page(NESTED, "--function", "<i>none", "--tid", "7"))
    assert tab.text("main").split("\n\n") == ["Filtered by --function <i>none --tid 7", "No call passes the filters."]


@pytest.mark.parametrize("timed", [True, False])
def test_a_long_trace_keeps_a_call_of_each_name(timed):
    """A page holds 150,000 calls. The short call at the end is the first to go, by either rule."""
    long, short = ("5.000 us |", "0.100 us |") if timed else ("", "")
    data = data_of(write_page("# tracer: function_graph\n" + f" 0) {long}  often();\n" * 160000 + f" 0) {short}  rare();\n"))
    spans = [data["spans"][at:at + 13] for at in range(0, len(data["spans"]), 13)]
    assert len(spans) <= 150001 and sorted(data["names"][span[6]] for span in spans if span[12] & 2) == ["often", "rare"]
    assert ("shorter than" if timed else "after the first 150,000") in data["health"]["notes"][-1]
