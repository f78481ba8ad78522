"""The profile page's panels of source lines, locks and tasks, against annotate, report --locks and report --tasks."""
import os
import pathlib
import re

import pytest

import perf_data
from browser import as_in_text, data_of
from lock_scripts import Script
from support import as_json, needs_decoder, perfglass, run
from test_tasks import write_build

SOURCE = """\
volatile int sink;
void hot(int count)
{
    for (int i = 0; i < count; i++)
        sink += i; /* <img src=x> a secret */
}
void warm(void) { sink = 1; }
#define TEN(step) step step step step step step step step step step
void long_one(void) { TEN(TEN(TEN(sink = 2;))) }
int main(void) { hot(sink); }
"""
BASE = 0x555500000000


@pytest.fixture
def sampled():
    """Instruction number n of each function has n samples, up to the ninth. Those of `hot` are in process 7, and weigh unequally."""
    needs_decoder()
    pathlib.Path("code.c").write_text(SOURCE)
    run("gcc", "-g", "-pie", "-fPIE", "code.c", "-o", "code")
    recording = perf_data.Recording(events=((1, 0), (1, 2)))
    for pid, names in ((7, ["hot"]), (8, ["warm", "long_one"])):
        recording.comm(pid, "code")
        recording.mmap(pid, os.path.abspath("code"), BASE, 1 << 16)
        for name in names:
            addresses = re.findall(r"(?m)^ +(\w+):\t", run("objdump", f"--disassemble={name}", "--no-show-raw-insn", "code").stdout)
            for n, address in enumerate(addresses[:9]):
                for _ in range(n):
                    recording.sample(pid, BASE + int(address, 16), len(recording.records), period=1000 + (pid == 7) * 100 * n)
            recording.sample(pid, BASE + int(addresses[0], 16), len(recording.records), event=1)
    recording.write()


def open_panel(browser, name, *options, **more):
    perfglass("flame", *options)
    return browser.open("flame.html", f"#tab={name}", **more)


def test_lines_and_instructions_are_those_of_annotate(sampled, browser):
    tab = open_panel(browser, "source", "--source", width=800)
    assert [option.split()[1] for option in tab.texts("#hot-function option")] == ["hot", "long_one", "warm"]
    for name in ("hot", "warm"):
        [function], text = as_json("annotate", name)["functions"], perfglass("annotate", name).stdout
        assert re.search(r"[\d.]+%", text)[0] + f" {name} (code)" in tab.texts("#hot-function option:checked")
        assert sorted(row for row in tab.rows("#source-lines") if row[0]) == sorted(
            [f"{line['percent']:.2f}%", str(line["samples"]), f"code.c:{line['line']}", line["text"]] for line in function["lines"])
        instructions = tab.rows("#instructions")
        assert [[*row[1:3], row[-1]] for row in instructions] == [
            [str(each["samples"] or ""), each["address"], each["text"]] for each in function["instructions"]]
        assert [row[0] for row in instructions if row[0]] == re.findall(r"(?m)^ *([\d.]+%) +\w+:  ", text)
        assert not tab.texts("img") and tab.broken_words() == []
        tab.press("#functions tbody tr:has-text('warm')", "Enter")
    tab.selectOption("#hot-function", {"index": 0})
    tab.press("#source-lines tr:has-text('a secret')", "Enter")
    assert set(tab.texts("#instructions .chosen td:nth-child(4)")) == {"code.c:5"}
    tab.selectOption("#hot-function", {"index": 1})
    assert [row[-1] == "\u2026" for row in tab.rows("#instructions")] == [False] * 12 + [True]


def test_source_text_is_in_a_page_only_on_request(sampled):
    for command in (["flame"], ["export"]):
        plain, asked = (perfglass(*command, *options, "-o", "page.html") and pathlib.Path("page.html").read_text()
                        for options in ([], ["--source"]))
        assert "a secret" in asked and "a secret" not in plain and "/code.c" not in plain
    assert "only an HTML page" in perfglass("flame", "--source", "-o", "flame.svg", status=2).stderr


def test_the_code_follows_the_filters_and_the_event(sampled):
    def code(*options):
        perfglass("flame", *options)
        data = data_of("flame.html")
        return {function["symbol"]: function["samples"] for function in data["code"]["functions"]}, data

    assert code("--pid", 8)[0] == {"long_one": 36, "warm": 15}
    samples, data = code("--event", "page-faults")
    assert samples == {"hot": 1, "long_one": 1, "warm": 1}
    assert {data["names"][int(frame)]: line for frame, line in data["frame_lines"].items()} == {
        "hot": "code.c:3", "warm": "code.c:7", "long_one": "code.c:9"}


def test_locks_are_those_of_the_report(browser):
    script = Script([1, 2, 3])
    script.trace(1)
    script.wait(2, 1000, 10200, "brief")
    script.wait(3, 2000, 10330, "other")
    script.release(1, 10000, "long")
    script.release(2, 10300, "brief")
    script.release(3, 10400, "other")
    script.finish(20000).write()
    for options in ([], ["--tid", "3"]):
        tab = open_panel(browser, "locks", *options)
        text = perfglass("report", "--locks", *options).stdout
        tables = [re.split(r"  +", line.strip().replace(" < ", " \u2190 "))
                  for line in text.splitlines() if re.match(r" *[\d.]+%", line)]
        assert [list(map(as_in_text, row)) for row in tab.rows("#locks")] == tables and len(tables) > 3
        assert as_in_text(tab.text("#locks-summary")) == text.splitlines()[0] + "." and tab.text("#lock") in text
    assert "only --pid, --tid and --comms apply" in open_panel(browser, "locks", "--time", "0%-50%").text("#locks")


def test_tasks_are_those_of_the_report(browser):
    write_build()
    text = perfglass("report", "--tasks").stdout
    tree = re.findall(r"(?m)^ *(\d+) +(earlier|\S+ s) +(\S+ \w+) +(\S+ \w+) +[#.]+ +(.*)", text)
    tab = open_panel(browser, "tasks", "--command-lines", width=800)
    assert [(*row[:4], row[-1]) for row in tab.rows("#tasks")] == tree and len(tree) == 8
    assert tab.text("#tasks-summary") == text.splitlines()[0] + "." and tab.broken_words() == []
    tab = open_panel(browser, "tasks")
    assert [row[-1] for row in tab.rows("#tasks")] == ["make"] + ["cc1"] * 7 and "slow.c" not in tab.content()
    tab.press("#tasks tbody tr:nth-child(2)", "Enter")
    assert "3,999 samples" in tab.text("#total") and tab.texts("#flame:focus")
    tab.click("#tab-tasks")
    assert "do not follow the chosen threads" in tab.text("#tasks")
    # Another compiler gets this one's pid later.
    tab.click("#tasks tbody tr:nth-child(3)")
    assert "498 samples" in tab.text("#total")


def test_a_page_keeps_the_busiest_of_very_many_tasks():
    recording = perf_data.Recording()
    for pid in range(100, 5200):
        recording.fork(pid, 1, pid)
        for _ in range(1 + (pid == 5199)):
            recording.sample(pid, 0x1000, pid + 1)
    perfglass("flame", "-i", recording.write())
    tasks = data_of("flame.html")["tasks"]
    assert len(tasks["rows"]) == 5000 < tasks["row_count"] and tasks["rows"][-1]["id"] == 5199
