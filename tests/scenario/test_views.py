"""Flame graphs, exports, annotate and diff, each checked with its real reader where there is one."""
import collections
import json
import os
import pathlib
import re
import xml.etree.ElementTree

import pytest

import clickhouse
import perf_data
from support import (ROOT, USERS_ENVIRONMENT, as_json, folded, needs_decoder, needs_perf_events, parse_folded, perfglass, program, record,
                     report, run, self_samples, tool)

NASTY = "</script><img src=x onerror=alert(1)>&\"'<!--"
STACKS = {("main", "parse", "scan"): 500, ("main", "parse"): 100, ("main", "emit", "scan"): 300, ("main", "emit", NASTY): 100}


def export(name):
    return perfglass("export", "--format", name).stdout


def test_folded_and_jsonl_hold_every_stack():
    perf_data.of_stacks(STACKS, host="alpha")
    assert folded() == {("app", *stack): count for stack, count in STACKS.items()}
    rows = [json.loads(line) for line in export("jsonl").splitlines()]
    assert {tuple(row) for row in rows} == {("host", "time", "event", "process", "stack", "weight", "period")}
    assert rows[0]["host"] == "alpha"
    assert parse_folded("".join(f"{row['process']};{row['stack']} {row['weight']}\n" for row in rows)) == folded()


@pytest.mark.plain
def test_pprof_reads_our_export():
    perf_data.of_stacks(STACKS)
    perfglass("export", "-o", "profile.pb.gz")
    text = run(tool("go"), "tool", "pprof", "-top", "profile.pb.gz", env=USERS_ENVIRONMENT).stdout
    assert "of 1000 total" in text and re.search(r"800 +80.00% .* 800 +80.00% +scan", text) and re.search(r"600 +60.00% +parse", text)


def test_chrome_slices_nest_and_add_up():
    perf_data.of_stacks(STACKS)
    slices = [event for event in json.loads(export("chrome"))["traceEvents"] if event["ph"] == "X"]
    totals = collections.Counter()
    for event in slices:
        totals[event["name"]] += event["args"]["samples"]
        assert event["dur"] == 1000 * event["args"]["samples"]
    assert totals == {row["symbol"]: row["total"] for row in report()["events"][0]["rows"]}


def test_svg_is_well_formed_and_keeps_names_as_text():
    perfglass("flame", "-i", perf_data.of_stacks(STACKS), "-o", "flame.svg")
    titles = [title.text for title in xml.etree.ElementTree.parse("flame.svg").iter("{http://www.w3.org/2000/svg}title")]
    assert "all (1,000 samples, 100.00%)" in titles and f"{NASTY} (100 samples, 10.00%)" in titles


@pytest.mark.parametrize("depth", [5, 300])
def test_an_svg_opens_on_its_wide_frames(depth):
    spike = ";".join(f"level{i}" for i in range(depth))
    perfglass("flame", "-i", "-", "-o", "flame.svg", input=f"main;wide 990\nmain;{spike} 10\n")
    picture = xml.etree.ElementTree.parse("flame.svg").getroot()
    tops = {box[0].text.split()[0]: int(box[1].get("y")) for box in picture.iter("{http://www.w3.org/2000/svg}g")}
    notes = [int(line.get("y")) for line in picture.findall("{http://www.w3.org/2000/svg}text")]
    assert max(tops["all"], tops["wide"], *notes) < 300 and (tops["wide"] < tops["all"]) == (depth == 5)
    assert len(set(tops.values())) == depth + 2 and max(tops.values()) + 16 <= int(picture.get("height"))
    assert not any(top < note < top + 28 for top in tops.values() for note in notes)


@pytest.mark.parametrize("text", ["a;b 3\na;c d 4\n", "\ufeffa;b 3\r\na;c d 4\r\n", "Run 7\n\n# comment\n  a;b\t3 \n\na;c d 4"])
def test_folded_text_as_people_save_it(text):
    assert folded(path="-", input=text) == {("a", "b"): 3, ("a", "c d"): 4}


def test_text_that_is_no_profile_is_refused():
    assert "not a perf.data file" in perfglass("flame", "-i", "-", input="Dear reader,\nthis is prose.\n", status=1).stderr
    assert "line 2" in perfglass("flame", "-i", "-", input="a;b 1\na;c\na;d 2\n", status=3).stderr


def test_several_inputs_merge_by_name():
    one, two = perf_data.of_stacks(STACKS, "one.data"), perf_data.of_stacks({("main", "aaa"): 5, ("main", "parse"): 7}, "two.data")
    assert folded("-i", two, path=one) == folded(path=one) + folded(path=two)
    assert {row["symbol"]: row["self"] for row in report("-i", two, path=one)["events"][0]["rows"]}["parse"] == 107


def test_flame_records_and_draws_in_one_step():
    needs_perf_events()
    perfglass("flame", "--", "sh", "-c", f"{program('spin.c')}; exit 5", status=5)
    assert '"work"' in pathlib.Path("flame.html").read_text() and not pathlib.Path("perf.data").exists()


def test_annotate_finds_the_hot_line_and_objdumps_instructions():
    needs_decoder()
    binary = program("spin.c", "-g")
    record(binary, 0.2)
    (function,) = as_json("annotate")["functions"]
    assert function["symbol"] == "work" and "BURN" in function["lines"][0]["text"]
    assert sum(each["samples"] for each in function["instructions"]) == function["samples"] == self_samples(report())["work"]
    listed = re.findall(r"^ +(\w+):\t", run("objdump", "--disassemble=work", "--no-show-raw-insn", binary).stdout, re.M)
    assert [each["address"] for each in function["instructions"]] == [f"0x{address}" for address in listed]
    assert 'Did you mean "work"' in perfglass("annotate", "wor", status=1).stderr


def test_speedscope_reads_our_export(browser):
    browser.name == "chromium" or pytest.skip("speedscope needs WebGL, which only Chromium has without a GPU")
    perfglass("export", "-i", perf_data.of_stacks(STACKS), "-o", "profile.speedscope.json")
    tab = browser.open(ROOT / "node_modules" / "speedscope" / "dist" / "release" / "index.html", allows_faults=True)
    tab.setInputFiles("input[type=file]", os.path.abspath("profile.speedscope.json"))
    tab.click("text=Sandwich")
    assert re.search(r"800 \(80%\)\s+800 \(80%\)", tab.text("tr:has-text('scan')"))


@pytest.mark.full
def test_a_fleets_flame_graph_equals_the_local_merge(start):
    periods = (10**6, 50 * 10**6)
    paths = [perf_data.of_stacks({**STACKS, ("main", f"only\\{i}'"): 9}, f"{i}.data", host=f"host{i}", period=period)
             for i, period in enumerate(periods)]
    record("--wall", "-o", "wall.data", "sleep", "0.2")
    ports = clickhouse.start_shards(start, 2)
    create, distribute, insert, cpu, wall = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "many-machines.md").read_text(), re.S)
    expected = collections.Counter()
    for port, path, period in zip(ports, paths, periods):
        clickhouse.query(port, create)
        for exported in (path, "wall.data"):
            clickhouse.query(port, insert + perfglass("export", "--format", "jsonl", "-i", exported).stdout)
        expected.update({stack: samples * period for stack, samples in folded(path=path).items()})
    clickhouse.query(ports[0], distribute)
    assert folded(path="-", input=clickhouse.query(ports[0], cpu)) == expected
    [wall_time] = [event["period"] for event in report(path="wall.data")["events"] if event["name"] == "wall"]
    fleet = folded(path="-", input=clickhouse.query(ports[0], wall), with_unseen=True)
    assert sum(fleet.values()) == pytest.approx(2 * wall_time, rel=1e-6)
