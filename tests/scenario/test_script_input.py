"""The text of `perf script` as an input: every layout, real samples from other projects, and the way back from a recording."""
import collections
import csv
import gzip
import itertools
import json
import lzma
import os
import pathlib
import re

import pytest

import perf_data
from placed_samples import Program
from script_texts import ALL_FIELDS, CPP, INLINED, INLINED_WITH_LINES, MIXED, SAMPLES, text_of
from support import PERFGLASS, as_json, corpus, folded, notes, parse_folded, perfglass, report, run, self_samples, tool


def saved(text, path="input"):
    pathlib.Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def rows(result, *keys):
    return {tuple(row[key] for key in keys) for event in result["events"] for row in event["rows"] if row["self"]}


@pytest.mark.parametrize("stacks", [True, False])
@pytest.mark.parametrize("fields", [
    ALL_FIELDS, "comm tid time period event sym symoff dso", "comm tid cpu time event sym dso", "comm pid tid time sym dso",
    "comm tid event sym dso", "comm tid period event sym symoff dso", "comm pid tid cpu period event sym", "comm tid time period sym",
    "comm tid sym dso", "comm pid tid period sym symoff", "tid time event sym dso", "time sym", "period event sym dso", "event sym dso",
    "comm time period event sym dso", "sym symoff dso", "sym"])
def test_any_choice_of_fields(fields, stacks):
    for id_width in (5, 7):
        path, has = saved(text_of(fields, stacks, id_width)), fields.split()
        keys = [key for key in ("comm", "tid", "cpu") if key in has]
        result = report("-s", ",".join([*keys, "symbol"]), path=path)
        assert rows(result, *keys, "symbol", "self", "self_period") == {
            (*({"comm": comm, "tid": tid, "cpu": cpu}[key] for key in keys), frames[0][1], 1, period if "period" in has else 1)
            for comm, tid, cpu, _, period, frames in SAMPLES}
        assert [event["name"] for event in result["events"]] == ["cycles:u" if "event" in has else "samples"]
        assert sum(row["total"] for row in result["events"][0]["rows"] if row["symbol"] == "main") == 2 * stacks
        assert result["health"]["good"] is None and result["health"]["elapsed_ns"] == (1999999000 if "time" in has else None)


@pytest.mark.parametrize("stacks", [True, False])
@pytest.mark.parametrize("frame", ["sym", "sym dso"])
def test_each_header_without_a_time_and_an_event(frame, stacks):
    """Those two are the fields that no other line has. The commands here end as source lines do."""
    samples = [(comm, *sample[1:]) for comm, sample in zip(["app", "kworker/0:1", "pool[3]", "app"], SAMPLES)]
    for has in itertools.product(["", "comm"], ["", "tid", "pid tid"], ["", "cpu"], ["", "period"]):
        keys = [key for key in ("comm", "tid", "cpu") if key in " ".join(has)]
        path = saved(text_of(" ".join([*has, frame]), stacks, samples=samples))
        assert rows(report("-s", ",".join([*keys, "symbol"]), path=path), *keys, "symbol", "self", "self_period") == {
            (*({"comm": comm, "tid": tid, "cpu": cpu}[key] for key in keys), frames[0][1], 1, period if "period" in has else 1)
            for comm, tid, cpu, _, period, frames in samples}, has


def test_the_latency_format_has_a_cpu_without_brackets():
    text = "worker 2   25304  11  4303.529376: 5 cpu-clock:  401120 f+0x1 (/bin/app)\n"
    assert rows(report("-s", "comm,tid,cpu", path=saved(text)), "comm", "tid", "cpu") == {("worker 2", 25304, 11)}


def test_files_have_the_names_that_they_have_in_a_recording():
    frames = [(0xffffffffc0001000, "nat", "/lib/modules/6.1/nf-nat.ko.xz"), (0x8c3453, "tcp", "/boot/vmlinux-6.1"),
              (0x4000, "[unknown]", "/lib/libz.so.1"), (0x10, "[unknown]", "[unknown]"), (0x5000, "f", "/tmp/perf-9.map"),
              (0xffffffff81aebbfe, "start_kernel", "[kernel.kallsyms].init.text"), (0x6000, "g", "/lib/libm.so (deleted)")]
    path = saved(text_of("comm tid time event sym dso", samples=[("app", 1, 0, 1, 1, [frame]) for frame in frames]))
    result = report(path=path)
    assert rows(result, "symbol", "dso") == {
        ("nat", "[nf_nat]"), ("tcp", "[kernel.kallsyms]"), ("[libz.so.1]", "libz.so.1"), ("[unknown]", "[unknown]"), ("f", "[JIT] tid 9"),
        ("start_kernel", "[kernel.kallsyms]"), ("g", "libm.so (deleted)")}
    assert result["health"]["unnamed"] == 2 and "no name" in notes(result)
    assert sorted(re.findall(r"\[k\] (\w+)", perfglass("report", "-i", path, "-g", "none").stdout)) == ["nat", "start_kernel", "tcp"]


def test_a_function_called_as_its_file_is_not_code_without_a_name():
    result = report(path=saved("app 1 1.000000: cycles: 401120 spin+0x20 (/bin/spin)\n"
                               "app 1 1.000001: cycles: 40a020 spin+0xa000 (/bin/spin)\n"))
    assert self_samples(result) == {"spin": 1, "spin+0xa000": 1} and result["health"]["unnamed"] == 1


@pytest.mark.parametrize("text", [INLINED, INLINED_WITH_LINES], ids=["plain", "with lines"])
def test_inlined_frames_belong_to_the_frame_at_their_address(text):
    path = saved(text)
    assert self_samples(report(path=path)) == {"outer": 1}
    assert rows(report("-s", "dso,inline", path=path), "symbol", "dso", "inlined") == {("inner", "app", True)}
    assert folded(path=path) == {("app", "_start", "__libc_start_main_impl", "outer", "inner"): 1}
    assert folded("--no-inline", path=path) == {("app", "_start", "__libc_start_main_impl", "outer"): 1}
    assert folded("--max-stack", 1, path=path) == {("app", "[cut]", "outer", "inner"): 1}


@pytest.mark.parametrize("stack, leaf", [
    ("app;_start;__libc_start_main_impl;outer;inner", "inner"), ("_start;__libc_start_main_impl;outer_[j];inner_[i]", "inner"),
    ("app;_start;__libc_start_main_impl;outer_[k]", "outer")])
def test_folded_text_of_the_same_samples_shows_no_change(stack, leaf):
    paths = saved(f"{stack} 100\n", "folded"), saved(100 * INLINED)
    for sides in (paths, paths[::-1]):
        for options, names in (([], {leaf}), (["--children"], {"_start", "__libc_start_main_impl", "outer", leaf})):
            (event,) = (event for event in as_json("diff", *options, *sides)["events"] if event["rows"])
            assert {row["symbol"]: (row["before_cost"], row["after_cost"]) for row in event["rows"]} == dict.fromkeys(names, (100, 100))
    perfglass("diff", *paths, "-o", "diff.svg")
    assert re.findall(r"<title>(app|outer|inner)", pathlib.Path("diff.svg").read_text()) == sorted({"outer", leaf}, reverse=True)
    assert "is a pipe" in notes(as_json("diff", "-", "input", input=f"{stack} 100\n"))


def test_source_lines():
    path = saved(INLINED_WITH_LINES + "  app 1 2.000000: 1 cycles:  1080 _start+0x20 (/bin/app)\n  app[1080]\n"
                                      "  app 1 3.000000: 1 cycles:  1190 outer+0x0 (/bin/app)\n  app.c:10\n|10  int outer(void)\n")
    assert self_samples(report("-s", "srcline", path=path), "srcline") == {"inner.h:3": 1, "_start (no line)": 1, "app.c:10": 1}
    assert self_samples(report("-s", "srcfile", path=path), "srcfile") == {"inner.h": 1, "app (no line)": 1, "app.c": 1}
    assert "libc-start.c:360" in perfglass("report", "-g", "srcline", "--no-children", "-i", path).stdout


def test_several_events_payloads_and_other_records():
    result = report(path=saved(MIXED))
    assert {event["name"]: (event["unit"], event["period"], event["rows"][0]["symbol"]) for event in result["events"]} == {
        "sched:sched_switch": ("count", 1, "__schedule"), "printk:console": ("count", 1, "[unknown]"),
        "kmem:kfree": ("count", 1, "[unknown]"),
        "cpu-clock": ("ns", 250000, "nap"), "page-faults": ("count", 2, "fill"), "branches": ("count", 1, "jump"),
        "cycles": ("count", 42, "fill")}
    assert (result["health"]["samples"], result["health"]["lost"], result["health"]["complete"]) == (8, 17, True)
    assert rows(report("--event", "cycles", "-s", "host,pmu", path="input"), "host", "pmu", "self_period") == {
        ("db7", "cpu_core", 30), ("db7", "cpu_atom", 12)}


@pytest.mark.parametrize("trailer",
                         [" ABI:2    AX:0x0    BX:0x1 ", " 0x4005b1/0x400400/P/-/-/0  f+0x1/g+0x2/M/-/-/3 ", " ilen: 1 insn: c3"])
def test_fields_after_the_frames_are_ignored(trailer):
    for stacks, ending in ((True, "\n\n"), (False, "\n")):
        clean = text_of("comm tid time event sym", stacks)
        assert folded(path=saved(clean.replace(ending, ending[1:] + trailer + "\n"))) == folded(path=saved(clean))


def test_tracepoints_alone_are_counted_by_task():
    text = "".join(f"{comm:>16} {tid:7} [000] 9.10000{tid}: sched:sched_switch: prev_comm={comm} prev_pid={tid} prev_prio=120 prev_state=S"
                   " ==> next_comm=swapper/0 next_pid=0 next_prio=120\n" for comm, tid in [("a b", 1), ("c", 2), ("c", 3)])
    assert self_samples(report("-s", "comm", path=saved(text)), "comm") == {"a b": 1, "c": 2}
    assert "no wall time" in perfglass("report", "-s", "state", "-i", "input", status=1).stderr


@pytest.mark.parametrize("options, periods", [
    (["-c", "cc1"], [20]), (["--tid", "7,12"], [20, 4000]), (["--pid", "8"], [20]), (["-C", "1"], [1, 4000]), (["-d", "app"], [300]),
    (["-S", CPP], [300]), (["--time", "100.4,101.3"], [1, 20]), (["--time", "50%-100%"], [1, 4000])])
def test_filters(options, periods):
    assert sorted(period for period, in rows(report(*options, path=saved(text_of())), "self_period")) == periods


@pytest.mark.parametrize("options, cure", [
    (["-s", "cpu"], "+cpu"), (["-C", "0"], "+cpu"), (["--pid", "7"], "+pid"), (["-s", "tgid"], "+pid"), (["--time", "1,2"], "+time"),
    (["-d", "app"], "+dso"), (["-s", "srcline"], "+srcline"), (["-s", "host"], "--header"), (["-b"], "needs a recording"),
    (["--header"], "needs a recording"), (["--command-lines"], "needs a recording"), (["--tasks"], "needs a recording"),
    (["--stats"], "needs a recording"), (["-s", "time"], "+time"), (["-s", "srcfile"], "+srcline"), (["-g", "srcline"], "+srcline")])
def test_what_the_text_lacks_is_refused(options, cure):
    result = perfglass("report", "-i", saved(text_of("comm tid event sym")), *options, status=None)
    assert result.returncode in (1, 2) and cure in result.stderr and not result.stdout


def test_the_default_columns_are_those_that_the_text_has():
    assert re.search(r"Self +Total +Symbol\n", perfglass("report", "-i", saved(text_of("sym"))).stdout)
    assert re.search(r"Self +Command +Symbol\n", perfglass("report", "--children", "-i", saved(text_of("comm tid sym"))).stdout)


def test_formats_with_a_timeline():
    path = saved(text_of())
    os.utime(path, (5000, 5000))
    lines = [json.loads(line) for line in perfglass("export", "--format", "jsonl", "-i", path).stdout.splitlines()]
    assert sorted((line["time"] // 10**9, line["period"]) for line in lines) == [(4998, 20), (4998, 300), (4999, 1), (5000, 4000)]
    events = json.loads(perfglass("export", "--format", "chrome", "-i", path).stdout)["traceEvents"]
    assert {event["tid"] for event in events if event["name"] == "main"} == {25607, 12}
    assert '"slice_ns":16384,' in perfglass("flame", "-o", "-", "-i", path).stdout, "so few samples keep their order"
    saved(text_of("comm tid event sym"))
    assert "each sample's time" in perfglass("export", "--format", "chrome", "-i", path, status=1).stderr


SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "byte order mark": lambda text: "\ufeff" + text,
    "double spacing": lambda text: text.replace("\n", "\n\n"),
    "no blank lines": lambda text: re.sub("\n+", "\n", text),
    "tabs as blanks": lambda text: text.expandtabs(),
    "trimmed": lambda text: "\n".join(line.strip() for line in text.splitlines()),
    "squeezed": lambda text: re.sub("[ \t]+", " ", text),
    "no-break spaces": lambda text: text.expandtabs().replace("  ", "\u00a0 "),
    "quoted mail": lambda text: "Ann wrote:\n" + "".join("> " + line for line in text.splitlines(True)),
    "indented": lambda text: "".join("\t" + line for line in text.splitlines(True)),
    "prompts": lambda text: "ann@db7:~$ perf script | head -n 20\n" + text + "ann@db7:~$ \n",
    "cat -n": lambda text: "$ cat -n out\n" + "".join(f"{number:6}\t{line}" for number, line in enumerate(text.splitlines(True), 1)),
    "log": lambda text: "".join(f"2027-01-02T10:00:00.1234567Z {line}" for line in text.splitlines(True)),
    "title, prompt and fence": lambda text: "Run 3 results:\n\n```\n$ perf script\n" + text + "$ \n```\n",
}


@pytest.mark.parametrize("stacks", [True, False])
@pytest.mark.parametrize("fields", ["comm tid cpu time period event sym symoff dso", "comm pid tid event sym dso"])
def test_pasted_text_reads_like_the_clean_one(fields, stacks):
    def read(text):
        return perfglass("report", "--json", "-s", "comm,tid,dso,sym", "-i", saved(text), status=None).stdout

    text = text_of(fields, stacks)
    clean = read(text)
    assert json.loads(clean)["health"]["samples"] == len(SAMPLES)
    assert [form for form, change in SAVED.items() if read(change(text)) != clean] == []


@pytest.mark.parametrize("change, samples, line", [
    (lambda text: text.partition("\n")[2], 3, 1), (lambda text: text[:text.rindex("ain+")], 4, 14),
    (lambda text: text.replace("100.500000:", "[...]"), 3, 5)], ids=["no start", "no end", "damaged header"])
def test_a_damaged_line_is_named_and_joins_no_other_sample(change, samples, line):
    result = report(path=saved(change(text_of())), status=3)
    assert result["health"]["samples"] == samples and f"line {line}." in notes(result)
    assert set(folded(path="input", status=3)) - set(folded(path=saved(text_of()))) <= {("a [3] b:", "Stub: call 12 at: x")}


def test_text_without_periods_is_not_mixed_with_periods():
    saved(text_of(event="cpu-clock"), "with")
    saved(text_of("comm tid time event sym dso", event="cpu-clock"), "without")
    assert report(path="without")["events"][0]["unit"] == "count"
    assert "no periods" in perfglass("report", "-i", "with", "-i", "without", status=1).stderr
    assert "no periods" in perfglass("diff", "--total", "with", "without", status=1).stderr
    assert perfglass("diff", "with", "without").stdout == perfglass("diff", "--shares", "with", "without").stdout


def test_a_stack_past_the_limit_is_refused():
    assert "100,000 frames" in perfglass("report", "-i", saved("a 1 1.000000: cycles:\n" + "\t10 f+0x1\n" * 100001), status=1).stderr


def by_function(result, totals=True):
    """Sums the rows that text cannot tell apart: those of one name in one file."""
    keys = ["self", "self_period", *["total", "total_period"] * totals]
    sums = collections.Counter()
    for event in result["events"]:
        for row in event["rows"]:
            for key in keys if row["path"] != "[unsampled]" else ():
                sums[event["name"], row["dso"], row["symbol"], row["inlined"], key] += row[key]
    return +sums


def test_our_own_text_gives_the_recordings_report():
    stacks = {("main", "a b", CPP): 3, ("main", "a b"): 2, ("main", "x (y)", "main"): 1}
    path = perf_data.of_stacks(stacks)
    text = perfglass("script", "-i", path).stdout
    assert by_function(as_json("report", "-i", "-", input=text)) == by_function(report(path=path))
    assert folded(path=saved(text)) == {("app", *stack): count for stack, count in stacks.items()}
    assert as_json("diff", "--total", path, "input")["events"] == as_json("diff", "--total", path, path)["events"]


def test_the_timeline_and_the_sort_key_time_are_the_recordings():
    path = perf_data.of_stacks({("main", "first"): 3000, ("main", "second"): 500})
    saved(perfglass("script", "-i", path).stdout)
    for options in ([], ["-s", "time,sym", "-g", "none"]):
        from_text, from_recording = (perfglass("report", "-i", each, *options).stdout.partition("Health")[0] for each in ("input", path))
        assert from_text == from_recording and "second" in from_text


def test_the_browser_selects_a_range_of_text_from_a_pipe(terminal):
    saved(perfglass("script", "-i", perf_data.of_stacks({("main", "first"): 3000, ("main", "second"): 500})).stdout)
    terminal.start(f"bash -c '{PERFGLASS} report -i <(gzip <input)'")
    terminal.shows(r"3,500 samples.*\nTime \|.*second")
    terminal.shows(r" \^\n", "T")
    terminal.shows(r"--time.*first", "Home", "Space", "Right", "Enter", without="second")
    terminal.shows(r"3,500 samples.*second", "Escape", without="--time")


def test_perfs_text_gives_the_recordings_functions_and_lines():
    Program("-g").write()
    for command in (PERFGLASS, tool("perf")):
        saved(run(command, "script", "-F", "+srcline", "-i", "perf.data").stdout.replace("cpu-clock:HG", "cpu-clock"))
        assert by_function(report(path="input"), totals=False) == by_function(report(), totals=False) != {}
        assert self_samples(report("-s", "srcline", path="input"), "srcline") == self_samples(report("-s", "srcline"), "srcline")


@pytest.mark.parametrize("name", ["systemwide", "throttle", "lost", "overwrite"])
def test_perfs_text_gives_the_recordings_kernel_functions(name):
    path = corpus(f"guest/perf/{name}.data")
    saved(lzma.decompress(corpus("guest/perf/kallsyms.xz").read_bytes()), "kallsyms")
    saved(run(tool("perf"), "script", "-f", "--kallsyms", "kallsyms", "-i", path).stdout)
    from_text, recorded = (report("-d", "[kernel.kallsyms]", "--kallsyms", "kallsyms", path=each) for each in ("input", path))
    assert by_function(from_text, totals=False) == by_function(as_in_text(recorded), totals=False) != {}


def corpus_recordings():
    listed = csv.DictReader(corpus("public/MANIFEST.tsv").open(), delimiter="\t")
    paths = [corpus("public") / row["path"] for row in listed if row["samples"].isdigit() and int(row["samples"])]
    return [*paths, *sorted(corpus("guest/perf").glob("*.data"))]


def as_in_text(result):
    """In text, the counters of a group are events of their own, and there is no wall time."""
    return {"events": [each for event in result["events"] if event["name"] != "wall" for each in (event, *event.get("members", []))]}


@pytest.mark.full
def test_our_text_of_each_corpus_file_gives_its_report():
    different = []
    for path in corpus_recordings():
        text = perfglass("script", "--no-itrace", "-F", "+period,+ip,+sym,+symoff,+dso", "-i", path, text=False).stdout
        expected = as_in_text(report("--no-itrace", path=path))
        if by_function(report(path=saved(text))) != by_function(expected):
            different.append(path.name)
    assert different == []


@pytest.mark.full
def test_perfs_text_of_each_corpus_file_gives_its_samples_and_periods():
    """perf finds other names than perfglass, so the reference is perf's own text in a form that needs no parser."""
    compared = 0
    for path in corpus_recordings():
        options = [tool("perf"), "script", "-f", "--no-itrace", "--symfs", ".", "-i", path]
        text, plain = (run(*options, *more, status=None) for more in (["-F", "+period,+ip,+sym,+dso"], ["-G", "-F", "period,event"]))
        if text.returncode or plain.returncode or not text.stdout:
            continue
        periods = [int(line.split()[0]) for line in plain.stdout.splitlines()]
        result = report(path=saved(text.stdout.encode(errors="surrogateescape")))
        assert (result["health"]["samples"], sum(event["period"] for event in result["events"])) == (len(periods), sum(periods)), path
        compared += 1
    assert compared > 30


def peer_samples():
    """Pairs each sample of FlameGraph and inferno with the folded stacks that its project expects."""
    root = pathlib.Path(os.environ.get("PERFGLASS_PEERS") or pytest.skip("PERFGLASS_PEERS is not set"))
    inferno = root / "inferno/tests/data/collapse-perf"
    for directory in (root / "FlameGraph/test", root / "inferno/flamegraph/test", inferno):
        for path in [*directory.glob("*.txt"), *[root / "FlameGraph/example-perf-stacks.txt.gz"] * (directory == inferno)]:
            stem = path.name.partition(".")[0]
            found = [result for suffix in ("", "-jit", "-kernel")
                     if (result := directory / f"results/{stem}-collapsed{suffix}.txt").exists()]
            if found and path.stat().st_size:
                yield path, parse_folded(found[0].read_text())


def test_the_samples_of_flamegraph_and_inferno_give_their_totals():
    samples = list(peer_samples())
    assert len(samples) >= 34
    for path, expected in samples:
        by_command = collections.Counter()
        for stack, count in expected.items():
            by_command[stack[0]] += count
        text = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())
        assert report(path=path)["health"]["samples"] == len(re.findall(rb"(?m)^ *[^#\s].* \d+[ /].*[a-zH]:(?: *$|  )", text)), path
        # stackcollapse-perf.pl loses the last sample of a file that does not end in a blank line. inferno's copy of it does not.
        if path.match("FlameGraph/test/*"):
            text = text[:text.rindex(b"\n\n")]
        # Both projects keep only the first event, and inferno takes cycles:u for cycles.
        events = report("-s", "comm", path=saved(text))["events"]
        ours = collections.Counter()
        for event in events:
            for row in event["rows"] if event["name"].split(":")[0] == events[0]["name"].split(":")[0] else ():
                ours[row["comm"].replace(" ", "_")] += row["self_period"]
        assert +ours == by_command, path
