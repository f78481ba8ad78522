"""The text views of report: the call tree, time, source lines, hierarchies and call chains. Also pprof's lines."""
import collections
import pathlib
import re

import pytest

import perf_data
from placed_samples import MAPPED_AT, SOURCE, Program, line_of
from support import PERFGLASS, perfglass, report, run, self_samples, tool


def call_tree(text):
    """The cut-off, and the share and the rest of each line."""
    cut_off, lines = re.search(r"without branches under (\d+)%\n(.*?)\n\n", text, re.S).groups()
    return int(cut_off), [(float(share), rest) for share, rest in re.findall(r"([\d.]+)%  (.*)", lines)]


def test_a_deep_chain_does_not_crowd_out_a_large_branch(terminal):
    """Each level of the chain keeps some samples, and still outweighs the other branch."""
    chain = tuple(f"level{i}" for i in range(60))
    on_the_way = {("main", *chain[:depth]): 3 for depth in range(1, 60)}
    perf_data.of_stacks({**on_the_way, ("main", *chain): 443, ("main", "side", "inner", "end"): 380})
    cut_off, lines = call_tree(perfglass("report").stdout)
    assert cut_off == 1 and lines[0] == (100, "+ main") and (62, "  + level0") in lines and (38, "  + side") in lines
    skipped = sum(int(count) for _, rest in lines for count in re.findall(r"level\d+ \(via (\d+) frame", rest))
    assert skipped + sum("level" in rest for _, rest in lines) == 60
    terminal.start(f"{PERFGLASS} report --stdio")
    terminal.shows(r"100.00%  \+ main.*44.30% +level59.*38.00% +\+ side.*38.00% +end")


def test_every_branch_above_the_stated_cut_off_is_shown():
    weights = {f"f{i}": i for i in range(1, 41)}
    perf_data.of_stacks({("main", name, f"{name}_middle", f"{name}_end"): weight for name, weight in weights.items()})
    cut_off, lines = call_tree(perfglass("report").stdout)
    large = {name for name, weight in weights.items() if 100 * weight / sum(weights.values()) >= cut_off}
    assert cut_off > 1 and large and {rest.split()[-1] for _, rest in lines if "+ f" in rest} == large


def write_bursts():
    """Three bursts of 100 ms in 3 s, each in a function of its own, above a sample every 100 ms."""
    names = ["idle", "first", "second", "third"]
    dump = pathlib.Path("jit-77.dump").absolute()
    dump.write_bytes(perf_data.jitdump(77, [(0, 0x10000 + 64 * i, 64, name) for i, name in enumerate(names)]))
    recording = perf_data.Recording(perf_data.CALLCHAIN)
    recording.comm(77, "server")
    recording.mmap(77, dump, 0x1000, 0x1000)
    recording.mmap(77, "//anon", 0x10000, 0x100)
    samples = [(ms, 0) for ms in range(0, 3000, 100)]
    samples += [(start + ms, i) for i, (start, length) in enumerate([(500, 60), (1500, 99), (2500, 40)], 1) for ms in range(length)]
    for ms, function in sorted(samples):
        address = 0x10008 + 64 * function
        recording.sample(77, address, 10**10 + ms * 10**6 + 500, [perf_data.IN_USER, address], period=10**6)
    recording.write()


@pytest.mark.parametrize("quantum", [(), ("--time-quantum", "250ms")])
def test_sort_time_has_the_slices_of_perf_in_order(quantum):
    write_bursts()
    options = ["--stdio", "--sort", "time", "-n", "--no-children", *quantum]
    ours = re.findall(r"(\d+) +(\d+\.\d{6})", perfglass("report", *options).stdout)
    theirs = re.findall(r"(\d+) +(\d+\.\d{6})", run(tool("perf"), "report", "-g", "none", *options).stdout)
    assert len(ours) == (12 if quantum else 30) and ours == sorted(theirs, key=lambda row: row[1])


def test_sort_time_with_other_keys_and_limits():
    write_bursts()
    rows = report("--sort", "time,sym", "--percent-limit", 5)["events"][0]["rows"]
    assert [(row["time_ns"], row["symbol"], row["self"]) for row in rows] == [
        (10_500_000_000, "first", 60), (11_500_000_000, "second", 99), (12_500_000_000, "third", 40)]
    assert report("--sort", "overhead,time")["events"][0]["rows"][0]["time_ns"] == 11_500_000_000
    assert "at least 1us" in perfglass("report", "--sort", "time", "--time-quantum", 0, status=2).stderr
    assert "needs a recording" in perfglass("top", "--sort", "time", "true", status=2).stderr


@pytest.mark.parametrize("options, passes", [
    (["--time", "1.1,1.3 1.2,1.35 1.8,"], lambda ms, pid: 100 <= ms <= 350 or ms >= 800),
    (["--time", ",1.25", "--comms", "two"], lambda ms, pid: ms <= 250 and pid == 2), (["--pid", 1], lambda ms, pid: pid == 1)])
def test_filters_are_exact_on_samples_without_stacks(options, passes):
    """Such samples take a fast path for as long as their task stays the same. Each has its own period, so none can be mistaken."""
    samples = [(ms, 1 + ms // 70 % 2) for ms in [*range(0, 1000, 2), *range(1, 1000, 2)]]
    recording = perf_data.Recording()
    recording.comm(1, "one")
    recording.comm(2, "two")
    for ms, pid in samples:
        recording.sample(pid, 0x1000, 10**9 + ms * 10**6, period=1000 + ms)
    recording.write()
    result = report(*options)
    assert result["events"][0]["period"] == sum(1000 + ms for ms, pid in samples if passes(ms, pid))
    assert result["health"]["samples"] == 1000


def test_the_timeline_shows_bursts_and_selects_a_range(terminal):
    write_bursts()
    bars = re.search(r"^Time \|(.*)\| 2.90 s$", perfglass("report").stdout, re.M)[1]
    assert [round(burst.start() / len(bars) * 2.9, 1) for burst in re.finditer(r"[-=+*%#]+", bars)] == [0.5, 1.5, 2.5]
    terminal.start(f"{PERFGLASS} report")
    terminal.shows(r"229 samples.*\nTime \|.*second")
    terminal.shows(r" \^\n", "T")
    terminal.shows(r" \^{12}\n", "Home", "NPage", "Space", "NPage", "Right", "Right", "Right")
    chosen = terminal.shows(r"(\d+) samples[^\n]*\[--time ([\d.,]+)\].*first", "Enter", without="second")
    assert self_samples(report("--time", chosen[2])) == {"first": 60, "idle": int(chosen[1]) - 60}
    terminal.shows(r"229 samples.*second", "Escape", without="--time")


def test_code_without_lines_keeps_its_name():
    Program().write()
    assert self_samples(report("--sort", "srcline"), "srcline") == {"leaf (no line)": 80, "other (no line)": 20}
    assert self_samples(report("--sort", "srcfile"), "srcfile") == {"annotated (no line)": 100}
    Program("-g").write()
    assert self_samples(report("--sort", "srcline"), "srcline")[f"annotated.c:{line_of('in mix')}"] == 50
    assert self_samples(report("--sort", "srcfile"), "srcfile") == {"annotated.c": 100}
    assert self_samples(report("--sort", "srcfile", "--full-source-path"), "srcfile") == {str(SOURCE): 100}


@pytest.mark.parametrize("key", ["srcline", "srcfile", "time"])
def test_text_gives_the_same_rows_as_its_recording(key):
    subject = Program("-g")
    recording = perf_data.Recording()
    subject.map_into(recording, 77)
    for index, address in enumerate([subject.at("leaf", "imul"), subject.at("_start", "xor"), subject.at("register_tm_clones", "sub")]):
        recording.sample(77, address, 10**9 + index * 10**8)
    recording.write()
    pathlib.Path("script.txt").write_text(perfglass("script", "-F", "+srcline").stdout)
    key_in_json = key.replace("time", "time_ns")
    expected = self_samples(report("--sort", key), key_in_json)
    assert len(expected) == (2 if key == "srcfile" else 3)
    assert self_samples(report("--sort", key, path="script.txt"), key_in_json) == expected


def chains(text):
    return [line for line in text.splitlines() if re.match(r"\d", line)]


@pytest.mark.parametrize("options", [["--no-children", "-g", "folded"], ["--no-children", "-g", "folded,25,caller,count"],
                                     ["-g", "folded,0,1,period"]])
def test_folded_call_chains_are_those_of_perf(options):
    Program().write()
    ours = chains(perfglass("report", *options).stdout)
    assert ours and sorted(ours) == sorted(chains(run(tool("perf"), "report", "--stdio", *options).stdout))


@pytest.mark.parametrize("flags", [("-g",), ("-gdwarf-4",), ("-g", "-gsplit-dwarf")])
def test_call_chains_by_line_have_the_lines_of_calls(flags):
    Program(*flags).write()
    text = perfglass("report", "-g", "folded,0,caller,srcline,branch,count", "--no-children", "--full-source-path").stdout
    main, caller, leaf, mix = (f"{SOURCE}:{line_of(comment)}" for comment in ("calls caller", "calls leaf", "calls mix", "in mix"))
    assert chains(text)[0] == f"50 main {main};caller {caller};leaf {leaf};mix {mix} (inlined)"
    assert sum(int(line.split()[0]) for line in chains(text)) == 100
    assert re.findall(r"([\d.]+)% .*\[\.\] (\w+)", text) == [("80.00", "leaf"), ("20.00", "other")]


def test_a_hierarchy_adds_up_and_keeps_heavy_rows_behind_light_ones():
    perf_data.of_stacks({("main", "big"): 57, ("main", "tiny"): 3}, "a.data", comm="first")
    perf_data.of_stacks({("main", "large"): 40}, "b.data", comm="second", pid=78)
    text = perfglass("report", "-i", "a.data", "-i", "b.data", "--hierarchy", "-s", "comm,sym", "-g", "none", "--percent-limit", 5).stdout
    assert re.findall(r"([\d.]+)%  (.*)", text) == [("60.00", "first"), ("57.00", "  [.] big"),
                                                    ("40.00", "second"), ("40.00", "  [.] large")]
    assert "--children" in perfglass("report", "-i", "a.data", "--hierarchy", "--children", status=2).stderr


NAMES = ["f<int, long>", "operator<<", "operator>", "operator<", "a::operator->", "operator< <int, long>", "operator,", "g(int, char)",
         "<fn() -> u8 as T<A, B>>::call", "main.F[int,string]", "less<", "main"]


def test_symbols_are_split_only_between_names():
    perf_data.of_stacks({(name,): 1 for name in [*NAMES, "unwanted"]})
    for names in (NAMES, [NAMES[0]], ["operator<<", "main"], ["operator<", "operator>"]):
        assert self_samples(report("--symbols", ",".join(names))) == dict.fromkeys(names, 1)


def pprof(*arguments):
    return run(tool("go"), "tool", "pprof", *arguments, "out.pprof").stdout


def test_pprof_lists_the_source():
    Program("-g").write()
    perfglass("export", "-o", "out.pprof")
    listed = collections.defaultdict(set)
    for flat, total, line in re.findall(r"^ +([\d.]+) +([\d.]+) +(\d+):", pprof("-list", "."), re.M):
        listed[int(line)] |= {(flat, total)} - {(".", ".")}
    for comment, expected in {"in mix": ("50", "50"), "calls mix": (".", "50"), "stores": ("20", "20"), "calls leaf": (".", "80"),
                              "calls other": (".", "20"), "calls caller": (".", "100")}.items():
        assert listed[line_of(comment)] == {expected}, comment
    assert "mix (inline)" in pprof("-top")


def test_the_main_binary_of_pprof_is_the_program_that_ran_most():
    subject = Program()
    recording = perf_data.Recording(perf_data.CALLCHAIN)
    subject.map_into(recording, 77)
    recording.mmap(77, "/missing/libaaa.so.1", 0x10000, 0x1000)
    recording.mmap(78, "/missing/a_shell", MAPPED_AT, 0x1000)
    for time in range(1, 10):
        recording.sample(77, 0x10010, time, [perf_data.IN_USER, 0x10010, subject.at("main", "call", after=1)])
    recording.sample(78, MAPPED_AT, 10, [perf_data.IN_USER, MAPPED_AT])
    recording.write()
    perfglass("export", "-o", "out.pprof")
    assert pprof("-top").startswith("File: annotated\n")
