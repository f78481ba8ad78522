"""The full-screen views in tmux, and the commands that count and list."""
import csv
import json
import pathlib
import re

import pytest

import perf_data
from support import PERFGLASS, SMALL_STACKS, as_json, perfglass, program, record, run, tool, unprivileged, while_it_runs


def test_the_browser_expands_searches_and_draws_flames(terminal):
    perf_data.of_stacks({("main", "parse", "scan"): 50, ("main", "emit", "scan"): 30, ("main", "emit", "write"): 20})
    terminal.start(f"{PERFGLASS} report")
    terminal.shows(r"100 samples.*\+ 80.00% .* scan")
    terminal.shows(r"- 80.00% [^\n]*scan\n[^\n]*50.00%  parse.*30.00%  emit", "Enter")
    terminal.shows(r"\+ +100.00% .* main", "Enter", "o")
    terminal.shows(r"50.00%  emit.*50.00%  parse", "c", "Enter")
    terminal.shows(r"/wri\n", "/", "wré", "BSpace", "i")
    terminal.shows(r"\|all.*\|main.*\|emit +\|parse", "Enter", "f")
    terminal.shows(r"\|emit\s+\|scan +\|write", "Down", "Down", "Enter")
    terminal.shows("annotate this function", "?")
    terminal.shows("status 0", "q", "q")


def test_the_browser_zooms_switches_events_and_annotates(terminal):
    record(*SMALL_STACKS, "-e", "cpu-clock,page-faults", "sh", "-c",
           f"{program('spin.c', '-g')} 0.2; {program('spin.c', '-DNAME=minor')} 0.1")
    terminal.start(f"{PERFGLASS} report")
    terminal.shows(r"cpu-clock.* work.* minor")
    terminal.shows(r"\[thread \d+\].* work", "t", without="minor")
    terminal.shows(r"\[file spin\]", "t", "d")
    terminal.shows(r"^work \(spin\).*BURN", "a")
    terminal.shows(r"^page-faults", "q", "Tab")


def test_top_on_a_terminal(terminal):
    terminal.start(f"{PERFGLASS} top -d 0.2 -- sh -c '{program('spin.c')} 60 & wait'")
    terminal.shows(r"dropping 0 .*Symbol\n\+[^\n]* work")
    terminal.shows(r"\[paused\]", "p")
    terminal.shows(r"work.*outer.*main", "Enter")
    terminal.shows(r"\[filter: nothing\]", "p", "F", "nothing", "Enter")
    run(*terminal.tmux, "resize-window", "-x", 120, "-y", 12)
    terminal.shows(r"Command", "F", "Enter", "s")
    terminal.shows("Help.*move", "?")
    terminal.shows("status 0", "q", "q")


def test_top_obeys_a_signal_while_it_shows_a_page(terminal):
    terminal.start(f"trap : INT; {PERFGLASS} top -- sleep 600")
    terminal.shows("dropping")
    terminal.shows("Help.*move", "?")
    terminal.shows("status 130", "C-c")


def test_colour_and_the_pager_come_only_on_a_terminal(terminal):
    perf_data.of_stacks({("main", "work"): 5})
    assert "\x1b" not in perfglass("report").stdout
    terminal.start(f"PAGER='cat >colour' {PERFGLASS} report --stdio -n; NO_COLOR=1 PAGER='cat >plain' {PERFGLASS} report --stdio -n")
    terminal.shows("status 0")
    assert "\x1b[31m" in pathlib.Path("colour").read_text()
    # Only the health line differs, as a terminal wraps it.
    assert pathlib.Path("plain").read_text().split("Health")[0] == perfglass("report", "-n").stdout.split("Health")[0]
    assert "\x1b" not in pathlib.Path("plain").read_text()


def test_top_as_text_and_its_rule_for_overwriting():
    text = perfglass("top", "--stdio", "-d", 0.2, "--iterations", 3, "-e", "cpu-clock/overwrite/", program("spin.c"), 60).stdout
    assert text.count("dropping") == 3 and "] work" in text and "Health" in text
    for events in ("cpu-clock/overwrite/,task-clock/no-overwrite/", "cpu-clock,task-clock/no-overwrite/"):
        assert "agree" in perfglass("top", "-e", events, "true", status=2).stderr


def test_stat_agrees_with_the_program_and_with_perf():
    result = json.loads(perfglass("stat", "--json", "-r", 3, "-e", "task-clock,page-faults", program("spin.c"), 0.1).stdout)
    clock, faults = result["counters"]
    theirs = int(run(tool("perf"), "stat", "-x,", "-e", "page-faults", program("spin.c"), 0.1).stderr.split(",")[0])
    assert result["runs"] == 3 and clock["value"] >= 0.95e8 and clock["stddev"] >= 0 and faults["value"] == pytest.approx(theirs, rel=0.2)
    assert clock["ratio"] == pytest.approx(clock["value"] / result["elapsed_ns"], rel=0.01)
    perfglass("stat", "-r", 2, "sh", "-c", "test -e ran || { touch ran; exit 9; }", status=9)


def test_stat_intervals_as_separated_values(start):
    target = start(program("spin.c"), 60)
    perfglass("stat", "-p", target.pid, "-I", 50, "--interval-count", 4, "-x,", "-e", "software/config=1,name='=sum'/", "-o", "out.csv")
    rows = list(csv.reader(open("out.csv")))
    assert len(rows) == 4 and {row[3].removesuffix(":u") for row in rows} == {"'=sum"}
    rows = csv.reader(perfglass("stat", "-p", target.pid, "-I", 50, "-x,", "-e", "task-clock", *while_it_runs(target.pid, 0.2))
                      .stdout.splitlines())
    assert any(row[1][0].isdigit() and float(row[1]) > 0 for row in rows)


def test_a_counter_that_cannot_be_read_is_never_zero():
    if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("this kernel lets every user count it")
    assert re.search(r"<not permitted> +context-switches", run(*unprivileged(), "stat", "sleep", 0.01).stdout)
    checks = {check["name"]: check for check in json.loads(run(*unprivileged(), "doctor", "--json").stdout)["checks"]}
    assert checks["own processes"]["available"] and checks["whole system"]["remedy"].endswith("perf_event_paranoid=0")


def test_what_list_offers_can_be_counted():
    names = [event["name"] for event in as_json("list", "sw", "hw")["events"] if not event["remark"]]
    assert "cpu-clock" in names
    assert {counter["state"] for counter in json.loads(perfglass("stat", "--json", "-e", ",".join(names), "true").stdout)["counters"]} <= {
        "counted", "not counted"}
