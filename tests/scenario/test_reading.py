"""Reading perf.data from perf and other writers gives the same counts and text as perf, in every variant of the format."""
import collections
import csv
import json
import lzma
import os
import pathlib
import re
import struct
import sys

import pytest

import perf_data
from perf_data import IN_DEFERRED, IN_KERNEL, IN_USER
from support import (PERFGLASS, as_json, assert_unwound, corpus, folded, folded_without_kernel, needs_perf_events, needs_same_host, notes,
                     perf_record, perfglass, program, record, report, run, self_samples, tool)

PYTHON_WORK = (sys.executable, "-c", "import ast, inspect\nfor _ in range(4): ast.unparse(ast.parse(inspect.getsource(inspect)))")


def test_every_corpus_file_gives_its_sample_count():
    rows = [row for row in csv.DictReader(corpus("public/MANIFEST.tsv").open(), delimiter="\t") if row["samples"].isdigit()]
    assert len(rows) > 50
    for row in rows:
        path = corpus("public") / row["path"]
        stats = as_json("report", "--stats", "-i", path)
        assert stats["health"]["samples"] == sum(event["samples"] for event in stats["events"]) == int(row["samples"]), path
        assert report(path=path)["health"]["samples"] == int(row["samples"]), path
        assert sum(self_samples(report("--no-itrace", path=path)).values()) == int(row["samples"]), path
        assert len(as_json("script", "--no-itrace", "-i", path)["samples"]) >= int(row["samples"]), path
    assert "CoreSight" in notes(report(path=corpus("public/simpleperf/perf_etm.data")))


@pytest.mark.parametrize("name", ["systemwide", "throttle", "lost", "overwrite", "tracepoints"])
def test_stats_are_perfs(name):
    path = corpus(f"guest/perf/{name}.data")
    expected = path.with_suffix(".stats.txt").read_text()
    assert perfglass("report", "--stats", "-i", path).stdout == expected
    dump = perfglass("report", "-D", "-i", path).stdout
    assert dump.count("PERF_RECORD_") == int(re.search(r"TOTAL events: +(\d+)", expected)[1]) and dump.endswith(expected)
    times = [sample["time"] for sample in as_json("script", "-i", path)["samples"]]
    assert times == sorted(times)


def test_losses_and_throttles_of_the_corpus():
    assert report(path=corpus("guest/perf/lost.data"))["health"]["lost"] == 302
    result = report(path=corpus("guest/perf/throttle.data"))
    assert result["health"]["throttles"] == 240 and "1 never ended" in notes(result)


def test_another_machines_kernel_is_named_only_from_its_own_symbols():
    path = corpus("guest/perf/systemwide.data")
    assert all(row["symbol"].startswith("[kernel.kallsyms]+0x")
               for row in report(path=path)["events"][0]["rows"] if row["dso"] == "[kernel.kallsyms]")
    pathlib.Path("kallsyms").write_bytes(lzma.decompress(corpus("guest/perf/kallsyms.xz").read_bytes()))
    ours = report("--kallsyms", "kallsyms", path=path)
    assert in_kernel(ours) == perfs_counts("--kallsyms", "kallsyms", "-i", path, "--dsos", "[kernel.kallsyms]")


def in_kernel(result):
    return collections.Counter({row["symbol"]: row["self"] for row in result["events"][0]["rows"]
                                if row["dso"] == "[kernel.kallsyms]" and row["self"]})


def perfs_counts(*options):
    text = run(tool("perf"), "report", "--stdio", "--no-children", "--no-inline", "-g", "none", "-n", "--sort", "symbol", *options).stdout
    counts = collections.Counter()
    for count, name in re.findall(r"^ +\S+% +(\d+) +\[.\] (\S+)", text, re.M):
        counts[name] += int(count)
    return counts


@pytest.mark.parametrize("options", [(), ("-g",), ("--call-graph", "dwarf,128"), ("-z",), ("--threads",), ("--overwrite",)])
def test_samples_per_symbol_agree_with_perf(options):
    if "-z" in options:
        needs_same_host()  # the file lists no build id for the kernel
    perf_record(*options, *PYTHON_WORK)
    ours, theirs = self_samples(report()), perfs_counts()
    # perf shows addresses where we show file and offset, and misnames stubs in files that have .plt.got or IFUNCs.
    named = {name: count for name, count in theirs.items() if not re.search(r"^0x|^0+$|@|^\*ABS", name)}
    assert sum(ours.values()) == sum(theirs.values()) > 200
    assert sum(abs(count - ours[name]) for name, count in named.items()) <= 0.01 * sum(ours.values())


def test_perfs_stack_dumps_unwind_to_perfs_frames():
    perf_record("--call-graph", "dwarf", "-F", 500, program("stacks.c"), 0.3, "qsort")
    ours, theirs = (run(reader, "script", "--no-inline", "-F", "ip,sym").stdout.split("\n\n") for reader in (PERFGLASS, tool("perf")))

    def names(sample):
        return [re.sub(r"@.*|\.part.*|^__GI_", "", line.split()[1]) for line in sample.strip().splitlines()]

    agreeing = [len(names(a)) == len(names(b)) and "main" in names(a) for a, b in zip(ours, theirs)
                if "main" in names(b) and re.search("compare|msort", names(b)[0])]
    assert len(ours) == len(theirs) and agreeing and all(agreeing)


@pytest.mark.parametrize("options", [(), ("--ns", "-F", "+pid"), ("-F", "-period,-dso"), ("-F", "comm,tid,time,ip,sym"),
                                     ("--show-task-events", "--show-mmap-events", "-F", "comm,pid,time")])
def test_script_prints_perfs_text(options):
    perf_record("-e", "task-clock:u", program("spin.c", "-static"))
    ours, theirs = (run(reader, "script", *options).stdout.splitlines() for reader in (PERFGLASS, tool("perf")))

    def comparable(lines):
        return sorted(line.split("PERF_RECORD")[-1].split() for line in lines if "work" in line or "PERF_RECORD" in line)

    assert len(ours) == len(theirs) and comparable(ours) == comparable(theirs) != []


@pytest.mark.threaded
def test_output_is_the_same_at_any_thread_count():
    perf_record("--call-graph", "dwarf", "sh", "-c", f"{program('stacks.c', '-g')} 0.2 qsort & {program('mangled.cc', '-g')}; wait")
    commands = [("script",), ("report",), ("report", "--children"), ("report", "--json", "--sort", "srcline"), ("annotate",)]
    commands += [("export", "--format", name) for name in ("folded", "pprof", "chrome", "speedscope", "jsonl", "html", "svg")]
    for command in commands:
        outputs = {perfglass(*command, env={**os.environ, "PERFGLASS_THREADS": str(threads)}, text=False).stdout for threads in (1, 2, 7)}
        assert len(outputs) == 1, command


@pytest.mark.threaded
def test_the_recorder_names_on_several_threads():
    needs_perf_events()
    record("--no-python-frames", *PYTHON_WORK, env={**os.environ, "PERFGLASS_THREADS": "4"})
    assert_unwound(folded_without_kernel(), "_PyEval_EvalFrameDefault", "Py_BytesMain")


def test_perfs_pipe_is_read_from_standard_input():
    stream = perf_record("-g", program("spin.c"), output="-", text=False).stdout
    assert self_samples(json.loads(perfglass("report", "--json", input=stream, text=False).stdout))["work"] > 200


def test_truncation_at_any_byte_keeps_all_whole_records():
    record(program("spin.c"), 0.03)
    data = pathlib.Path("perf.data").read_bytes()
    at, size = struct.unpack_from("<QQ", data, 40)
    start, sample_ends = at, []
    while at < start + size:
        kind, length = struct.unpack_from("<I2xH", data, at)
        at += length
        sample_ends += [at] * (kind == perf_data.SAMPLE)
    for cut in {*range(0, len(data), len(data) // 60), sample_ends[3], sample_ends[3] - 1, start + size, len(data) - 1}:
        pathlib.Path("cut.data").write_bytes(data[:cut])
        result = perfglass("report", "--json", "-i", "cut.data", status=None)
        if cut >= start:
            assert result.returncode == 3 and json.loads(result.stdout)["health"]["samples"] == sum(end <= cut for end in sample_ends)
        else:
            assert result.returncode in (1, 3)


@pytest.mark.parametrize("contents, message",
                         [(None, "No such file"), (b"", "is empty"), (b"\x7fELF" + bytes(200), "not a perf.data file")])
@pytest.mark.parametrize("command", ["report", "script", "annotate"])
def test_bad_inputs_get_one_message(command, contents, message):
    if contents is not None:
        pathlib.Path("input").write_bytes(contents)
    result = perfglass(command, "-i", "input", status=1)
    assert message in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def code_of(path):
    """The executable segment's offset and address, and the addresses of the symbols."""
    offset, address = re.search(r"LOAD +(\S+) (\S+) .* R E", run("readelf", "-lW", path).stdout).groups()
    symbols = {name: int(value, 16) for value, name in re.findall(r"(\w+) [Tt] (\S+)", run("nm", path).stdout)}
    return int(offset, 16), int(address, 16), symbols


@pytest.mark.parametrize("order", ["<", ">"])
def test_byte_orders_deferred_chains_branches_and_unknown_records(order):
    binary = program("spin.c", "-no-pie")
    offset, address, symbols = code_of(binary)
    work, outer, main = (symbols[name] + 2 for name in ("work", "outer", "main"))
    recording = perf_data.Recording(perf_data.CALLCHAIN | perf_data.BRANCHES, order, branch_type=8)
    recording.comm(9, "app")
    recording.mmap(9, binary, address, 0x1000, offset)
    recording.fork(10, 9, 5)
    recording.sample(10, 2**63 + 5, 10, [IN_KERNEL, 2**63 + 5, IN_DEFERRED, 4242], branches=[(outer, work), (main, outer), (outer, work)])
    recording.add(55, bytes(16))
    recording.sample(9, work, 11, [IN_USER, work, outer, main])
    recording.add_side_band(perf_data.DEFERRED, recording.words([4242, 2, outer, main]), 10, 12)
    recording.write()
    assert folded() == {("app", "main", "outer", "work"): 1, ("app", "main", "outer", "[kernel.kallsyms]+0x8000000000000005"): 1}
    assert {(row["symbol_from"], row["symbol_to"]): row["self"] for row in report("-b")["events"][0]["rows"]} == {
        ("outer", "work"): 2, ("main", "outer"): 1}
    assert "1 record of an unknown type" in notes(report()) and "unverified" in notes(report())


def test_lbr_call_stacks():
    binary = program("spin.c", "-no-pie")
    offset, address, symbols = code_of(binary)
    recording = perf_data.Recording(perf_data.CALLCHAIN | perf_data.BRANCHES, branch_type=1 << 11)
    recording.mmap(9, binary, address, 0x1000, offset)
    recording.sample(9, symbols["work"], 1, [IN_USER, symbols["work"], 0xbad], branches=[(symbols["outer"], 0), (symbols["main"], 0)])
    assert folded(path=recording.write()) == {(":9", "main", "outer", "work"): 1}


def test_arm64_stack_dumps_unwind():
    pathlib.Path("arm.s").write_text("""
        .macro function name; .globl \\name; .type \\name, %function; \\name: .cfi_startproc; .endm
        .macro end name; .cfi_endproc; .size \\name, . - \\name; .endm
        function _start; .cfi_undefined x30; bl signer; nop; end _start
        function signer; hint #25; .cfi_negate_ra_state; str x30, [sp, -32]!; .cfi_def_cfa_offset 32; .cfi_offset x30, -32
            bl leaf; nop; end signer
        function leaf; nop; ret; end leaf
        """)
    run(tool("clang"), "--target=aarch64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld", "arm.s", "-o", "arm")
    offset, address, symbols = code_of("arm")
    recording = perf_data.Recording(perf_data.CALLCHAIN | perf_data.REGS_USER | perf_data.STACK_USER, registers=2**33 - 1,
                                    features={perf_data.ARCH: "aarch64"})
    recording.mmap(9, os.path.abspath("arm"), address, 0x1000, offset)
    registers = [0] * 30 + [symbols["signer"] + 12, 0x7000, symbols["leaf"]]
    recording.sample(9, symbols["leaf"], 1, registers=registers, stack=recording.words([0x2a << 48 | symbols["_start"] + 4, 0, 0, 0]))
    assert folded(path=recording.write()) == {(":9", "_start", "signer", "leaf"): 1}


STACKS = {("main", "parse", "scan"): 50, ("main", "parse"): 10, ("main", "emit", "emit", "scan"): 30, ("main", "emit", "write"): 10}


def test_rows_trees_and_limits_of_a_known_profile():
    perf_data.of_stacks(STACKS)
    assert {row["symbol"]: (row["self"], row["total"]) for row in report()["events"][0]["rows"]} == {
        "scan": (80, 80), "parse": (10, 60), "write": (10, 10), "emit": (0, 40), "main": (0, 100)}
    callers = perfglass("report", "--no-children", "-n", "--sort", "sym", "--percent-limit", 20).stdout
    assert re.search(r"80.00% +80 +\[.\] scan\n +80.00% +scan\n +50.00% +parse\n +main\n +30.00% +emit\n +emit\n +main\n\n\n#", callers)
    tree = r"100.00% +0.00% .* main\n +100.00% +main\n +60.00% +parse\n +50.00% +scan\n"
    assert re.search(tree, perfglass("report", "--children").stdout)
    assert re.search(r"scan\n +80.00% +main\n +50.00% +parse\n +scan\n", perfglass("report", "--no-children", "-g", "caller").stdout)
    assert folded("--max-stack", 1) == {("app", "[cut]", "scan"): 80, ("app", "[cut]", "parse"): 10, ("app", "[cut]", "write"): 10}


def test_the_default_report_fits_a_screen_and_opens_on_the_work():
    record("--no-python-frames", *PYTHON_WORK)
    lines = perfglass("report").stdout.splitlines()
    assert len(lines) <= 40 and max(len(line) for line in lines if "%  " in line) <= 120
    assert not any(line.endswith(" _start") for line in lines) and "_PyEval_EvalFrameDefault" in "".join(lines)


def test_filters():
    spin = program("spin.c")
    record("--sample-cpu", "sh", "-c", f"{spin} 0.1 one; {spin} 0.1 two")
    samples = as_json("script")["samples"]
    middle = samples[len(samples) // 2]
    cases = {
        ("--comms", "one"): lambda sample: sample["comm"] == "one",
        ("--pid", middle["pid"]): lambda sample: sample["pid"] == middle["pid"],
        ("--tid", middle["tid"]): lambda sample: sample["tid"] == middle["tid"],
        ("--cpu", middle["cpu"]): lambda sample: sample["cpu"] == middle["cpu"],
        ("--dsos", "spin"): lambda sample: sample["frames"][0]["dso"] == str(spin),
        ("--symbols", "work,absent"): lambda sample: sample["frames"][0]["symbol"] == "work",
        ("--time", f"{middle['time'] // 10**9}.{middle['time'] % 10**9:09},"): lambda sample: sample["time"] >= middle["time"],
    }
    for options, passes in cases.items():
        assert as_json("script", *options)["samples"] == [sample for sample in samples if passes(sample)], options
        assert report(*options)["events"][0]["samples"] == sum(map(passes, samples)), options
    assert sum(report("--time", f"50%/{half}")["events"][0]["samples"] for half in (1, 2)) == len(samples)


@pytest.mark.parametrize("name", [b"a b;c", b"new\nline", b"\xff\xfe", b"\x1b[2J\x07", b"#hash", b" blank"])
def test_odd_names_lose_no_sample_and_add_no_frame(name):
    os.mkdir(b"dir" + name)
    path = b"dir" + name + b"/x" + name
    run("cp", program("spin.c"), path)
    record(path, 0.1, name)
    total = report()["health"]["samples"]
    stacks = folded_without_kernel()
    # The sample of a timer that fired late can count for several.
    assert sum(stacks.values()) >= total
    assert {stack[1] for stack in stacks if stack[-1] == "work"} == {"_start"}
    assert len(re.findall(r"^[^\s#].*cpu-clock", perfglass("script").stdout, re.M)) == total
    for command in (("script", "--header", "--show-mmap-events", "--show-task-events"), ("report",), ("report", "-D"), ("annotate",),
                    ("report", "--json", "--sort", "comm,symbol"), ("export", "--format", "svg")):
        assert not re.search("[\x00-\x08\x0b-\x1f]", perfglass(*command, text=False).stdout.decode())


def test_a_closed_pipe_ends_quietly_and_a_full_disk_does_not():
    perf_data.of_stacks({("main", "work"): 50000})
    result = run("bash", "-o", "pipefail", "-c", f"{PERFGLASS} script | head -n 1")
    assert result.stdout.count("\n") == 1 and not result.stderr
    assert "No space left" in run("sh", "-c", f"{PERFGLASS} script >/dev/full", status=1).stderr
