"""graph report on real traces: against their own flags, each other, and trace-cmd."""
import collections
import pathlib
import re

import pytest

from support import as_json, corpus, perfglass, run, tool

BUFFER = ["fgraph/6.12-default.txt", "fgraph/6.12-latency.txt", "fgraph/6.12-abstime-proc.txt", "fgraph/6.12-abstime-proc-latency.txt",
          "fgraph/6.12-tail.txt", "fgraph/6.12-noduration.txt", "trace-cmd/6.12-fgraph.v7.dat", "trace-cmd/6.12-fgraph.report.txt"]
# The kernel's interrupt flags are set and cleared inside these functions.
EDGES = {"irq_enter_rcu", "irq_exit_rcu", "handle_softirqs", "__do_softirq"}
HANDLERS = "^__sysvec|^__common_interrupt|_softirq$|_action$"


def graph(path, *options):
    return perfglass("graph", "report", "-i", path, *options).stdout


def summary(path):
    return as_json("graph", "report", "-i", path)


def entries_with_contexts(text):
    """For each CPU and entered function: its name, the open interrupts, and whether the call lies at an edge."""
    entries, interrupts, callers = (collections.defaultdict(list) for _ in range(3))
    for cpu, columns, indent, body in re.findall(r"(?m)^ *(\d+)\)(.*)\|( +)(.*)$", text):
        if "==========>" in columns:
            interrupts[cpu].append(body.split()[1].rstrip(","))
        elif "<==========" in columns:
            interrupts[cpu].pop()
        elif name := re.match(r"([\w.]+)( \[\w+\])?\(", body):
            callers[cpu] = [(depth, caller) for depth, caller in callers[cpu] if depth < len(indent)] + [(len(indent), name[1])]
            decisive = [caller for _, caller in callers[cpu] if caller in EDGES or re.search(HANDLERS, caller)]
            entries[cpu].append((name[1], set(interrupts[cpu]), interrupts[cpu][-1:], bool(decisive) and decisive[-1] in EDGES))
    return entries


@pytest.mark.parametrize("buffer", ["6.12", "6.12-events", "6.1-events"])
def test_text_without_flags_gets_the_contexts_of_the_flags(buffer):
    flagged, text = collections.defaultdict(list), corpus(f"guest/fgraph/{buffer}-latency.txt").read_text()
    for cpu, flag, name in re.findall(r"(?m)^ (\d)\)  ..(.).*\| +([\w.]+)(?: \[\w+\])?\(", text):
        flagged[cpu].append((name, flag))
    compared = agreeing = 0
    for cpu, entries in entries_with_contexts(graph(corpus(f"guest/fgraph/{buffer}-default.txt"))).items():
        assert [entry[0] for entry in entries] == [name for name, _ in flagged[cpu]]
        for (name, kinds, innermost, at_edge), (_, flag) in zip(entries, flagged[cpu]):
            ours = "." if not kinds else "s" if innermost == ["softirq"] else "H" if "softirq" in kinds else "h"
            assert ours == flag or at_edge, name
            compared += ours == flag != "."
            agreeing += ours == flag
    print(f"{buffer}: {agreeing:,} of {sum(map(len, flagged.values())):,} calls agree")
    assert compared > 500


def test_every_format_of_one_buffer_gives_one_tree():
    def tree(name):
        lines = re.findall(r"(?m)^ (\d\))(?:.*\|)( +.*)$", graph(corpus("guest/" + name)))
        # trace-cmd prints no modules, a few addresses for names, and no names for the exits of calls that began earlier.
        return [(cpu, re.sub(r" \[\w+\]|, (?:at least )?[\d.]+ .s|(?<=\}).*", "", body)) for cpu, body in lines]

    expected = tree(BUFFER[0])
    for name in BUFFER:
        for cpu in ("0)", "1)"):
            lines, wanted = ([body for where, body in each if where == cpu] for each in (tree(name), expected))
            assert len(lines) == len(wanted), name
            for line, right in zip(lines, wanted):
                assert re.sub(r"f{8}\w{8}", re.search(r"[\w.]*(?=\()|$", right)[0], line) == right, name
        assert summary(corpus("guest/" + name))["interrupts"] == {"hardirq": 34, "softirq": 16, "nmi": 0}


def test_text_without_the_cpu_column_is_called_ambiguous():
    assert [path.name for path in corpus("guest/fgraph").iterdir() if summary(path)["ambiguous"]] == ["6.12-noduration-nocpu.txt"]


def test_the_mail_thread():
    path = corpus("../background/function-graph-and-interrupts.txt")
    lines, handler = graph(path).splitlines(), r" (do_IRQ|smp_apic_timer_interrupt|smp_call_function_single_interrupt)\b"
    entries = [i for i, line in enumerate(lines) if re.search(handler + r"\(", line)]
    exits = [i for i, line in enumerate(lines) if re.search(r"\} /\*" + handler, line)]
    assert len(entries) == len(re.findall(handler + r"(\(\) \{| <-call)", path.read_text())) == 7 and len(exits) == 5
    assert all("==========> " in lines[i - 1] and "hardirq" in lines[i - 1] for i in entries)
    assert all("<==========" in lines[i + 1] for i in exits)
    assert summary(path)["interrupts"] == {"hardirq": 7, "softirq": 1, "nmi": 0}
    [note] = summary(path)["health"]["notes"]
    assert note.startswith("Lines were left out of this text in 2 places.")
    assert ("smp_call_function_single_interrupt", {"hardirq", "softirq"}, ["hardirq"]) in \
        [entry[:3] for entry in entries_with_contexts("\n".join(lines))["10"]]


def test_the_mail_thread_has_calls_without_entries_and_interrupts_without_ends():
    path = corpus("../background/function-graph-and-interrupts.txt")
    assert "sd_setup_read_write_cmnd: 42.8 us" in graph(path, "--slowest", "sd_setup_read_write_cmnd")
    [timer] = [source for source in summary(path)["sources"] if source["name"] == "local_timer"]
    assert timer["net_ns"] is None and timer["at_least_ns"] > 32904 and " 0 ns" not in graph(path, "--summary").split("Function")[0]


@pytest.mark.parametrize("name", ["6.12-fgraph.v7.dat", "6.12-events.v7.dat"])
@pytest.mark.parametrize("options", [[], ["-l"]])
def test_raw_text_gives_the_results_of_its_trace_dat(name, options):
    path = corpus("guest/trace-cmd/" + name)
    text = run(tool("trace-cmd"), "report", "-R", "-t", *options, "-i", path).stdout
    # Only trace-cmd 3.3 prints the flags without -l, and then the CPU has brackets.
    for variant in {text, re.sub(r" (\d)(-0x\w+ )", r" [00\1]\2", text)}:
        pathlib.Path("raw.txt").write_text(variant)
        ours, expected = summary("raw.txt"), summary(path)
        for key in ("calls", "events", "interrupts"):
            assert ours[key] == expected[key], key
        # trace-cmd prints no modules, and addresses for a few names.
        times = [sorted([row[key] or 0 for key in ("calls", "total_ns", "self_ns", "irq_ns")] for row in result["functions"])
                 for result in (ours, expected)]
        if "-0x" not in variant and not ours["calls"]:
            # Without flags or calls, the nesting of interrupts is a guess. It must be the same guess as for the usual text.
            pathlib.Path("usual.txt").write_text(run(tool("trace-cmd"), "report", "-N", "-t", "-i", path).stdout)
            expected = summary("usual.txt")
        sources = [[(row["name"], row["count"], row["net_ns"]) for row in result["sources"]] for result in (ours, expected)]
        assert times[0] == times[1] and sources[0] == sources[1]


@pytest.mark.threaded
def test_event_counts_equal_those_of_trace_cmd():
    files = sorted(corpus().glob("**/*.dat"))
    assert len(files) >= 10
    for path in files:
        text = run(tool("trace-cmd"), "report", "-R", "-i", path).stdout
        ours = {row["name"]: row["count"] for row in summary(path)["event_counts"]}
        # Now and then trace-cmd prints an old file's times as bare nanoseconds, with no space before them.
        assert ours == collections.Counter(re.findall(r"(?m)^.*?-\d+ +\[\d+\](?:-0x\w+ )? *[\d.]+: (\w+):", text)), path
        assert graph(path)


def test_every_line_of_every_text_is_read():
    patterns = ["guest/fgraph/*", "guest/function/*", "guest/events/*", "guest/trace-cmd/*.txt", "public/kaiwan/h*", "public/lkd-book/p*",
                "public/perf-tools/f*", "public/linux-docs/funcgraph*", "public/pm-graph/s*", "public/tracecompass/t*"]
    for path in (path for pattern in patterns for path in corpus().glob(pattern)):
        lines = [line for line in path.read_text().splitlines()
                 if line.strip() and not re.match(r"#| ---|cpus=|CPU \d+ is empty|\[\.\.\.\]| *\d+\) +\S+ +=> ", line)]
        lines = [line for line in lines if "==========" not in line]
        result = summary(path)
        assert result["events"] == len(lines) + sum(bool(re.search(r"\(\);", line)) for line in lines), path
        assert all(row["total_ns"] == row["self_ns"] + row["children_ns"] + row["irq_ns"] + row["sleep_ns"]
                   for row in result["functions"] if row["measured"])


def test_the_function_tracer_is_marked_as_its_flags_say():
    path = corpus("guest/function/6.12-function.txt")
    for cpu, entries in entries_with_contexts(graph(path)).items():
        flagged = re.findall(rf"\[00{cpu}\] ..(.).* ([\w.]+) (?:\[\w+\] )?<-", path.read_text())
        assert [entry[0] for entry in entries] == [name for _, name in flagged]
        assert all(bool(kinds) == (flag != ".") or at_edge for (_, kinds, _, at_edge), (flag, _) in zip(entries, flagged))
    assert summary(path)["interrupts"]["hardirq"] == path.read_text().count(": irq_enter_rcu <-")
