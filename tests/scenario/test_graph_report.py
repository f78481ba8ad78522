"""graph report on simulated traces whose every time is known."""
import dataclasses
import itertools
import pathlib
import random
import re

import pytest

from graph_model import KERNELS, Model, TraceDat, as_text
from support import as_json, notes, parse_folded, perfglass, run, tool

USUAL = {"cpu", "duration"}
PARTS = ("self_ns", "children_ns", "irq_ns", "sleep_ns")


def saved(contents):
    path = pathlib.Path("trace")
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return path


def graph(contents, *options, **more):
    return perfglass("graph", "report", "-i", saved(contents), *options, **more).stdout


def summary(contents, *options, **more):
    return as_json("graph", "report", "-i", saved(contents), *options, **more)


def by_name(result, keys=("calls", "total_ns", *PARTS)):
    return {row["name"]: {key: row[key] for key in keys} for row in result["functions"]}


def assert_true_to(model, result):
    assert by_name(result) == {name: dict(times) for name, times in model.functions.items()}
    assert result["interrupts"] == {kind: model.interrupts[kind] for kind in ("hardirq", "softirq", "nmi")}
    assert result["events"] == len(model.records) and not result["ambiguous"] and notes(result) == ""


def assert_adds_up(result):
    assert all(row["total_ns"] == sum(row[part] for part in PARTS) for row in result["functions"] if row["measured"])


@pytest.fixture(scope="module")
def model():
    made = Model(1)
    assert min(made.interrupts[kind] for kind in ("hardirq", "softirq", "nmi")) > 1 and made.functions["schedule"]["calls"] > 5
    return made


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_time_equals_the_truth_and_adds_up(kernel):
    for seed in range(12):
        made = Model(seed, kernel, cpus=1 + seed % 4)
        for contents in (as_text(made.records, USUAL), TraceDat(made.records).version_6()):
            result = summary(contents)
            assert_true_to(made, result)
            assert_adds_up(result)


def test_every_combination_of_columns_gives_one_graph(model):
    optional = ["abstime", "proc", "flags", "tail"]
    expected = graph(as_text(model.records, USUAL))
    for count in range(len(optional) + 1):
        for columns in itertools.combinations(optional, count):
            assert graph(as_text(model.records, USUAL | set(columns))) == expected, columns
            bare = summary(as_text(model.records, {"cpu", *columns}))
            assert by_name(bare, ["calls"]) == {name: {"calls": times["calls"]} for name, times in model.functions.items()}
            assert bare["interrupts"] == model.interrupts
    assert graph(as_text(model.records, {"trace-cmd"})) == graph(TraceDat(model.records).version_6()) == expected
    assert_true_to(model, summary(as_text(model.records, {"proc", "duration"})))
    assert_true_to(model, summary(expected))


def test_return_values_and_modules_are_kept(model):
    text = as_text(model.records, USUAL | {"retval", "module"})
    assert_true_to(model, summary(text))
    assert "ext4_file_read_iter [ext4](); /* = 0x0 */" in graph(text) and "} /* x64_sys_call = 0x0 */" in graph(text)


@pytest.mark.parametrize("order, long", [("<", 8), ("<", 4), (">", 8), (">", 4)])
def test_trace_dat_of_any_machine(model, order, long):
    writer = TraceDat(model.records, order, long)
    assert_true_to(model, summary(writer.version_7_zlib()))
    assert_true_to(model, summary(writer.version_6()))
    assert_true_to(model, summary(run(tool("trace-cmd"), "report", "-i", "trace").stdout))


PASTES = {
    "crlf and byte order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "carriage returns": lambda text: text.replace("\n", "\r"),
    "quoted": lambda text: "On Monday, you wrote:\n" + re.sub(r"(?m)^", "> > ", text) + "\nDoes foo() { help?\n}\n",
    "collapsed": lambda text: re.sub(r"(?m)^ ", "", re.sub(" +", " ", text)),
    "no-break spaces": lambda text: text.replace("  ", "\xa0 "),
    "tabs": lambda text: run("unexpand", "-a", input=text).stdout,
    "colours": lambda text: text.replace("kmalloc(", "\x1b[01;31mkmalloc\x1b[m("),
    "double spaced": lambda text: text.replace("\n", "  \n\n"),
    "in markdown": lambda text: "Look:\n```\n" + re.sub(r"(?m)^", "    ", text) + "```",
    "remarks": lambda text: text.replace("kmalloc();", "kmalloc();  <-- here").replace("copy_page() {\n", "copy_page() {\nWhy?\n"),
    "false arrows": lambda text: re.sub(r"(?m)^( \d\) ).*mutex_lock\(\) \{$", r"\1  ==========> |\n\g<0>\n\1  <========== |", text),
}


@pytest.mark.parametrize("paste", PASTES)
def test_pasted_text_gives_the_same_times(model, paste):
    for columns in (USUAL, USUAL | {"abstime", "proc", "flags", "tail"}):
        assert_true_to(model, summary(PASTES[paste](as_text(model.records, columns))))


def test_any_excerpt_keeps_the_times_of_its_whole_calls(model):
    lines, chance = as_text(model.records, USUAL | {"proc", "tail"}).splitlines(), random.Random(2)
    for _ in range(25):
        first = chance.randrange(len(lines) - 200)
        excerpt = "\n".join(lines[first:first + 200])
        result = summary(excerpt)
        assert_adds_up(result)
        assert by_name(summary(PASTES["collapsed"](excerpt))) == by_name(result)
        assert all(row["max_ns"] in model.durations[row["name"]] for row in result["functions"] if row["measured"])
        assert result["interrupts"]["hardirq"] - len(re.findall(r"irq_enter_rcu\(", excerpt)) in (0, 1, 2)
        assert graph(excerpt).count("==========>") == graph(excerpt).count("<==========")


@pytest.mark.parametrize("flags", [False, True])
@pytest.mark.parametrize("radix", ["x", "d", "#x"])
def test_raw_text_of_trace_cmd(model, flags, radix):
    def line(record):
        columns = f"job-{record.tid} [{record.cpu:03}]{f'-{record.flags | 1:#x}' * flags} {record.time / 1e9:.9f}:"
        if record.start < 0:
            return f"{columns} funcgraph_entry: func={record.name} depth={record.depth}\n"
        return (f"{columns} funcgraph_exit: func={record.name} depth={record.depth} overrun=0 "
                f"calltime={record.start:{radix}} rettime={record.time:{radix}}\n")

    assert_true_to(model, summary("".join(map(line, model.records))))


def test_raw_flags_alone_mark_an_interrupt():
    lines = [f"cat-7 [001]-{flags} 1.00000{i}: funcgraph_entry: func=kfree depth={i}\n" for i, flags in enumerate(["0x1", "0x9"])]
    assert summary("".join(lines))["interrupts"]["hardirq"] == 1


@pytest.mark.parametrize("text, note", [
    ("# tracer: function_graph\n", "No function call"), ("cat-7 [001] 1.000000: sched_waking: pid=3\n", "No function call"),
    ("cat-7 [001] 1.000000: funcgraph_entry: a new format\n", "No function call"),
    ("cat-7 [001] 1.000000: kfree <-vfs_read\n", "no durations"), (" 0)  vfs_read() {\n 0)    kfree();\n 0)  }\n", "no durations"),
])
def test_an_input_without_calls_or_durations_is_not_good(text, note):
    result = summary(text)
    assert result["health"]["good"] is False and note in notes(result)
    assert all(row["total_ns"] is row["max_ns"] is None for row in result["functions"])
    for view in ([], ["--summary"]):
        assert note in perfglass("graph", "report", "-i", "trace", *view).stderr


def test_a_named_brace_with_a_duration_is_measured_and_an_open_call_has_no_time():
    text = " 0)   1.000 us |    kfree();\n 0)   9.000 us |  } /* vfs_read */\n" \
           " 0)            |  vfs_write() {\n 0)   2.000 us |    kfree();\n"
    result = summary(text, "--slowest", "vfs_*")
    assert [(call["name"], call["total_ns"]) for call in result["slowest"]] == [("vfs_read", 9000)] and result["health"]["good"]
    rows = by_name(result, ["total_ns", "at_least_ns"])
    assert rows["vfs_read"] == {"total_ns": 9000, "at_least_ns": None} and rows["vfs_write"] == {"total_ns": None, "at_least_ns": 2000}
    assert re.search(r"(?m)^ +1 +2.00 us +vfs_write$", graph(text, "--summary"))


def test_a_wrapped_line_is_reported():
    result = summary(" 0)   1.000 us    |  kfree();\n 0)   2.000 us    |\nkmalloc();\n1) is what I tried first\n")
    assert result["calls"] == 1 and 'truncated: 1. The first is " 0)   2.000 us    |"' in notes(result)


def test_an_elision_keeps_the_interrupt_whole():
    text = "0) | do_IRQ() {\n0) | handle_irq() {\n[...]\n0) 1.000 us | } /* deeper */\n0) 5.000 us | } /* handle_irq */\n" \
           "0) 9.000 us | } /* do_IRQ */\n0) 2.000 us | kfree();\n"
    lines = graph(text).splitlines()
    assert "==========>" in lines[1] and "do_IRQ() {" in lines[2] and "<==========" in lines[-2] and "kfree" in lines[-1]
    assert summary(text)["sources"][0]["total_ns"] == 9000


def test_two_cpus_without_their_column_are_called_ambiguous(model):
    result = perfglass("graph", "report", "-i", saved(as_text(model.records, {"duration"})))
    assert "ambiguous" in result.stderr and "CPU column" in result.stderr
    alone = Model(3, cpus=1)
    assert_true_to(alone, summary(as_text(alone.records, {"duration"})))
    assert summary(as_text(alone.records, set()))["interrupts"] == alone.interrupts


def test_one_task_is_followed_to_another_cpu_without_a_task_column():
    text = " 0)               |  vfs_read() {\n 0)               |    schedule() {\n 1)   1.000 us    |      finish_task_switch();\n" \
           " 1) + 50.000 us   |    }\n 1) + 60.000 us   |  }\n"
    assert by_name(summary(text), ["total_ns", "sleep_ns"])["vfs_read"] == {"total_ns": 60000, "sleep_ns": 49000}


def test_task_switch_tracepoints_time_the_sleep():
    text = """ 1.000000 |   0)  a-1  |               |  vfs_read() {
 1.000010 |   0)  a-1  |               |  /* sched_switch: prev_comm=a prev_pid=1 ==> next_comm=b next_pid=2 next_prio=120 */
 1.000020 |   0)  b-2  |               |  /* reschedule_entry: vector=253 */
 1.000023 |   0)  b-2  |               |  /* reschedule_exit: vector=253 */
 1.000070 |   0)  b-2  |               |  /* sched_switch: prev_comm=b prev_pid=2 ==> next_comm=a next_pid=1 next_prio=120 */
 1.000100 |   0)  a-1  | ! 100.000 us  |  }
"""
    result = summary(text)
    assert by_name(result, ["self_ns", "sleep_ns"]) == {"vfs_read": {"self_ns": 40000, "sleep_ns": 60000}}
    assert [(source["name"], source["net_ns"], source["hit"][0]["comm"]) for source in result["sources"]] == [("reschedule", 3000, "b")]


@pytest.mark.parametrize("flags", ["d.h1", "d.h1.", "d..h1..", "dNLh1.."])
def test_flags_alone_mark_an_interrupt(flags):
    columns = ["." * len(flags), flags] * 2
    lines = [f"  Web Content-7 (  5) [002] {column} 1.00000{i}: kfree <-somewhere" for i, column in enumerate(columns)]
    result = summary("\n".join(lines))
    assert result["interrupts"]["hardirq"] == 2 and result["sources"][0]["hit"][0]["comm"] == "Web Content"


def test_lost_events_are_counted_and_no_call_is_made_up(model):
    kept = [record for i, record in enumerate(model.records) if not (record.cpu == 1 and 300 <= i < 700)]
    after = next(i for i, record in enumerate(kept) if record.cpu == 1 and record.time >= model.records[700].time)
    contents = TraceDat(kept, lost={after: len(model.records) - len(kept)}).version_6()
    result = summary(contents)
    assert result["health"]["lost"] == len(model.records) - len(kept) and "were lost" in notes(result)
    assert all(row["max_ns"] in model.durations[row["name"]] for row in result["functions"] if row["measured"])
    assert "events lost" in graph(contents)
    assert summary(" 0)   1.000 us    |  kfree();\nCPU:0 [LOST 12 EVENTS]\n")["health"]["lost"] == 12


def test_a_threshold_leaves_exits_which_are_nested_again(model):
    long = [record for record in model.records if record.start >= 0 and record.time - record.start > 3000]
    expected = {name: {"calls": len(over), "total_ns": sum(over)} for name, durations in model.durations.items()
                if (over := [duration for duration in durations if duration > 3000])}
    for contents in (TraceDat(long).version_6(), as_text(long, USUAL | {"tail"})):
        assert by_name(summary(contents), ["calls", "total_ns"]) == expected
        assert {stack[1] for stack in parse_folded(graph(contents, "--folded", "--no-irqs"))} == {"x64_sys_call"}


def test_exits_are_nested_across_the_batches_in_which_they_are_sorted():
    model = Model(1, syscalls=150)
    exits = [record for record in model.records if record.start >= 0]
    assert len(exits) > 2 * 8192
    result = summary(TraceDat(exits).version_6())
    keys = ("calls", "total_ns", "irq_ns")
    assert by_name(result, keys) == {name: {key: times[key] for key in keys} for name, times in model.functions.items()}
    assert result["events"] == len(exits) and not result["incomplete_calls"]


def test_a_least_duration_prunes_the_slowest_calls_tree_in_json_too():
    text = " 0)           |  outer() {\n 0)   1.000 us |    brief();\n 0)   8.000 us |    long();\n 0)   9.500 us |  }\n"
    [slowest] = summary(text, "--slowest", "outer", "--min-duration", "5us")["slowest"]
    assert [call["name"] for call in slowest["tree"]["calls"]] == ["long"]


def test_net_time_stands_beside_gross(model):
    rows = re.findall(r"\) . ([\d.]+) us *\|(?:. ([\d.]+) us)? *\|  (?:\} /\* )?x64_sys_call", graph(as_text(model.records, USUAL)))
    truth = model.functions["x64_sys_call"]
    assert round(sum(float(gross) for gross, _ in rows) * 1000) == truth["total_ns"]
    assert round(sum(float(net or gross) for gross, net in rows) * 1000) == truth["total_ns"] - truth["irq_ns"]


def test_filters(model):
    text = as_text(model.records, USUAL)
    assert not re.search("==========|irq_e|softirq|net_rx|nmi_handle", graph(text, "--no-irqs"))
    assert set(re.findall(r"(?m)^ (\d)\)", graph(text, "--cpu", 1))) == {"1"}
    assert by_name(summary(text, "--depth", 1)).keys() == {"x64_sys_call"}
    assert by_name(summary(text, "--function", "sched*")).keys() == {"schedule", "rcu_note_context_switch", "finish_task_switch"}
    own = sum(record.tid == 101 and record.start < 0 for record in model.records)
    assert summary(text, "--tid", 101)["calls"] == summary(text, "--comms", "job 101")["calls"] == own
    long = graph(text, "--min-duration", "5us")
    expected = sorted(duration for durations in model.durations.values() for duration in durations if duration >= 5000)
    assert sorted(round(float(shown) * 1000) for shown in re.findall(r"\) . ([\d.]+) us", long)) == expected
    assert long.count("() {") == long.count("} /*")


def test_percentiles_and_histogram():
    durations = [random.Random(i).randrange(100, 900000) for i in range(3000)]
    for count, tolerance in ((500, 0), (3000, 1 / 64)):
        text = "".join(f" 0)   {duration / 1000:.3f} us |  kfree();\n" for duration in durations[:count])
        result, ranked = summary(text, "--histogram", "kfree"), sorted(durations[:count])
        row = result["functions"][0]
        assert (row["min_ns"], row["max_ns"]) == (ranked[0], ranked[-1])
        for percent in (50, 90, 99):
            assert row[f"p{percent}_ns"] == pytest.approx(ranked[count * percent // 100 - 1], rel=tolerance, abs=0)
        buckets = result["histograms"][0]["buckets"]
        assert [bucket["count"] for bucket in buckets] == [sum(b["from_ns"] <= value < b["below_ns"] for value in ranked) for b in buckets]
        assert sum(bucket["count"] for bucket in buckets) == count and "####" in graph(text, "--histogram", "kfree")


def test_the_slowest_calls_come_with_their_trees(model):
    def check(node):
        assert node["total_ns"] == sum(node[part] for part in PARTS) >= sum(child["total_ns"] for child in node["calls"])
        return 1 + sum(map(check, node["calls"]))

    text = as_text(model.records, USUAL)
    slowest = summary(text, "--slowest", "vfs_read", "-n", 4)["slowest"]
    assert [call["tree"]["total_ns"] for call in slowest] == sorted(model.durations["vfs_read"], reverse=True)[:4]
    assert all(check(call["tree"]) > 1 for call in slowest)
    assert len(re.findall(r"\|  vfs_read\(\) \{", graph(text, "--slowest", "vfs_read"))) == 5
    assert "no_such" in perfglass("graph", "report", "-i", "trace", "--slowest", "no_such", status=1).stderr


def test_folded_stacks_weigh_net_time(model):
    text = as_text(model.records, USUAL)
    stacks, truth = parse_folded(graph(text, "--folded")), model.functions["x64_sys_call"]
    assert sum(time for stack, time in stacks.items() if stack[1] == "x64_sys_call") == truth["total_ns"] - truth["irq_ns"]
    assert sum(time for stack, time in stacks.items() if stack[1].startswith("[")) == truth["irq_ns"]
    assert sum(source["net_ns"] for source in summary(text)["sources"]) == truth["irq_ns"]
    assert parse_folded(perfglass("export", "--format", "folded", "-i", "trace").stdout) == stacks


def test_a_truncated_file_gives_what_is_there(model):
    contents = TraceDat(model.records).version_6()
    result = summary(contents[:-6000], status=3)
    assert 0 < result["events"] < len(model.records) and not result["health"]["complete"]


@pytest.mark.parametrize("contents, message", [
    (b"", "empty"), (b"Dear list,\nno trace here.\n", "neither"), (b"\x1f\x8b\x08", "gzip"), (" 0) | f();".encode("utf-32"), "UTF-32"),
    (b"\x17\x08Dtracing9\0\0\x08\0\x10\0\0", "version 9"), (b"\x17\x08Dtracing6\0\0\x08\0\x10\0\0head", "truncated"),
])
def test_other_files_get_a_message(contents, message):
    assert message in perfglass("graph", "report", "-i", saved(contents), status=1).stderr


def test_damage_never_crashes(model):
    chance = random.Random(5)
    writer = TraceDat(model.records[:600])
    for original in (writer.version_6(), writer.version_7_zlib(), as_text(model.records[:600], USUAL | {"flags", "tail"}).encode()):
        for _ in range(25):
            damaged = bytearray(original)
            for _ in range(chance.choice((2, 40, 400))):
                damaged[chance.randrange(len(damaged))] = chance.choice(b"\0\xff\n }|" + bytes([chance.randrange(256)]))
            options = chance.choice(([], ["--json", "--slowest", "*"], ["--folded"], ["--min-duration", "1"]))
            assert perfglass("graph", "report", "-i", saved(bytes(damaged)), *options, status=None).returncode in (0, 1, 3)


def test_names_stay_text(model):
    records = [dataclasses.replace(record, name="a\x1b[2Jb") for record in model.records[:50]]
    for options in ([], ["--summary"], ["--slowest", "*"], ["--histogram", "*"], ["--folded"]):
        printed = graph(TraceDat(records).version_6(), *options)
        assert "\x1b" not in printed and "a\\x1b" in printed
