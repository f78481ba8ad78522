"""The flags of `report` that come from perf, and its layout under that name, against perf itself on a constructed recording."""
import os
import pathlib
import re
import shutil

import pytest

import perf_data
from callers import PERF_VERSIONS, real_perf
from support import as_perf, perfglass, program, record, report, run, wait_until

# Each event's stacks, outermost first, with their counts. No two functions have the same weight, so the rows have one order.
STACKS = [{("main", "three_quarters"): 1100, ("main", "one_quarter"): 500, ("main", "one_quarter", "three_quarters"): 200, ("main",): 70},
          {("main", "one_quarter"): 30, ("_start",): 10}]
UNNAMED = 0x7000010


def write_recording(events=1, with_unnamed=False):
    binary = program("known_split.c", "-no-pie", "-g")
    address = {name: int(value, 16) + 2 for value, name in re.findall(r"(\w+) [tT] (\w+)", run("nm", binary).stdout)}
    recording = perf_data.Recording(perf_data.CALLCHAIN, events=[(1, 0), (1, 2)][:events])
    recording.comm(7, "app")
    recording.mmap(7, binary, 0x400000, 0x4000)
    recording.mmap(7, "/absent/library.so", 0x7000000, 0x1000)
    for event, stacks in enumerate(STACKS[:events]):
        for stack, count in {**stacks, **({("main", None): 40, ("main", None, "one_quarter"): 20} if with_unnamed else {})}.items():
            chain = [address.get(name, UNNAMED) for name in reversed(stack)]
            for _ in range(count):
                recording.sample(7, chain[0], 10**9 + len(recording.records), [perf_data.IN_USER, *chain], event=event)
    recording.write()
    return binary


def parsed(text):
    """What a parser of perf's report reads: the words of each event's heading, of the columns' titles, and of the rows and graphs."""
    kept = re.compile(r"# (Samples|Event count|Total Lost)|# +(Children|Overhead|Samples|Period|Pid)\b|\s*[^#\s]")
    return [re.split(r"[\s,]+", line.replace(":HG", "").strip()) for line in text.splitlines() if kept.match(line)]


def rows(*arguments):
    return [line.split() for line in perfglass("report", "-g", "none", "-q", *arguments).stdout.splitlines() if line]


@pytest.mark.parametrize("version", PERF_VERSIONS)
@pytest.mark.parametrize("events, with_unnamed, lines", [
    (1, False, ["-g none", "--no-children", "--no-children -g caller", "--no-children -g callee -s dso,sym", "-q -g none -n",
                "-g none --show-total-period -s dso,sym --no-children", "-g none -t , -n", "--tui -g none",
                "-F sample,overhead,sym --no-children -g none", "-F pid,comm --no-children -g none",
                "-F +sample -g none",
                "--no-children -g none -p quarter", "--no-children -g folded,caller -p quarter -s parent,sym",
                "--no-children -g none -p one_ -x -s sym,parent", "--no-children -g none -s parent",
                "--no-children -g folded,0,caller,count"]),
    (2, False, ["-g none --no-children", "--group -g none --no-children -n"]),
    (1, True, ["-U -g none --no-children -n"])], ids=["one event", "two events", "unnamed code"])
def test_under_the_name_perf_the_report_has_its_fields(version, events, with_unnamed, lines):
    perf = real_perf(version)
    write_recording(events, with_unnamed)
    for line in lines:
        ours, theirs = (parsed(result.stdout) for result in (as_perf("report", *line.split(), "--stdio"),
                                                             run(*perf, "report", *line.split(), "--stdio")))
        assert theirs and ours == theirs, line


def test_under_the_name_perf_the_columns_are_where_perf_has_them():
    write_recording()
    assert """
# Samples: 1K of event 'cpu-clock'
# Event count (approx.): 1870000
#
# Children      Self  Command  Shared Object  Symbol
# ........  ........  .......  .............  ..................
#
   100.00%     3.74%  app      known_split    [.] main
            |
            ---main
               |
               |--58.82%--three_quarters
               |
                --37.43%--one_quarter
                          |
                           --10.70%--three_quarters

""" in as_perf("report", "--stdio").stdout


def test_perfanno_finds_the_source_lines():
    """These are its patterns, for the report with stacks and for the one without."""
    write_recording()
    text = as_perf("report", "-g", "folded,0,caller,srcline,branch,count", "--no-children", "--full-source-path", "--stdio").stdout
    assert re.search(r"# Samples: \d+[KMB]?\s+of event '(.*)'", text)
    stacks = {tuple(re.fullmatch(r"(.*?)\s*/.*/known_split\.c:\d+", frame)[1] for frame in frames.split(";")): int(count)
              for count, frames in re.findall(r"^(\d+) (.*)$", text, re.M)}
    assert stacks == STACKS[0]
    text = as_perf("report", "-g", "none", "-F", "sample,srcline,symbol", "--stdio", "--full-source-path").stdout
    assert re.findall(r"^\s*(\d+)\s+/.*/known_split\.c:\d+\s+\[\.\]\s*(.*)", text, re.M) == [
        ("1300", "three_quarters"), ("500", "one_quarter"), ("70", "main")]


def test_group_keeps_a_row_that_reaches_the_limit_in_any_event():
    write_recording(events=2)
    assert rows("--group", "--no-children", "-s", "sym", "--percent-limit", 26.8) == [
        ["69.52%", "0.00%", "[.]", "three_quarters"], ["26.74%", "75.00%", "[.]", "one_quarter"]]
    assert rows("--group", "-F", "sym,sample")[-1] == ["[.]", "_start", "0", "10"]


def test_hide_unresolved_drops_unnamed_samples_and_frames():
    write_recording(with_unnamed=True)
    (event,) = report("-U")["events"]
    assert event["samples"] == sum(STACKS[0].values()) + 20 and {row["dso"] for row in event["rows"]} == {"known_split"}


def test_parent_is_a_key_in_json_too():
    write_recording()
    (event,) = report("--parent", "^one", "--sort", "comm")["events"]
    assert {row["parent"]: row["self"] for row in event["rows"]} == {"one_quarter": 700, "[other]": 1170}


def test_the_flags_work_on_text_too():
    pathlib.Path("stacks").write_text("main;parse;copy 3\nmain;emit;copy 1\n")
    assert rows("-i", "stacks", "-p", "parse|emit", "-F", "parent,sample") == [["parse", "3"], ["emit", "1"]]
    assert "without the samples' CPUs" in perfglass("report", "-i", "stacks", "-F", "sample,cpu,sym", status=2).stderr


def test_sort_keys_follow_the_fields_that_lack_them():
    write_recording()
    assert rows("-F", "period,sym", "-s", "comm,sym")[0] == ["1300000", "[.]", "three_quarters", "app"]


def test_a_separator_occurs_only_between_cells():
    perf_data.of_stacks({("pair<a, b>::swap",): 1})
    assert perfglass("report", "-t", ",", "-q", "-g", "none", "-F", "sample,sym").stdout == "1,[.] pair<a. b>::swap\n\n"
    assert perfglass("report", "-t", "::", "-q", "-g", "none", "-F", "sample,sym").stdout == "1::[.] pair<a, b>.swap\n\n"


def test_verbose_gives_paths_and_quiet_still_tells_of_damage():
    binary = write_recording()
    assert rows("-v", "-F", "dso") == [[str(binary)]]
    path = pathlib.Path("perf.data")
    path.write_bytes(path.read_bytes()[:-100])
    result = perfglass("report", "-q", status=3)
    assert "#" not in result.stdout and "Health" in result.stderr


def test_no_demangle_shows_the_symbols_of_the_file_although_the_recording_has_names():
    binary = shutil.copy(program("mangled.cc"), ".")
    name, symbol = "shapes::Polygon<double, 5>::measure", "_ZN6shapes7PolygonIdLi5EE7measureEd"
    wait_until(lambda: record(binary) and name in perfglass("script").stdout)
    for command in ("report", "script"):
        text = perfglass(command, "--no-demangle").stdout
        assert symbol in text and name not in text
    os.remove(binary)
    assert name in perfglass("script", "--no-demangle").stdout


@pytest.mark.parametrize("line, message", [
    ("report -F overhead_sys", '"overhead_sys" is not'), ("report -F ,", "at least one"), ("report --group --json", "--json"),
    ("report -t , --hierarchy", "--hierarchy"), ("report --field-separator=", "empty"), ("report -p (", "regular expression"),
    ("report -b -U", "branches"), ("report --tasks --group", "of its own"), ("top --sort parent true", "only for report")])
def test_wrong_usage(line, message):
    write_recording()
    result = perfglass(*line.split(), status=2)
    assert message in result.stderr and not result.stdout
