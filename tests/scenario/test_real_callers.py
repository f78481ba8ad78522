"""Tools that call perf or read its files, with our link as their perf. Each must give the counts that perfglass gives for the same file."""
import collections
import json
import os
import pathlib
import re
import struct

import pytest

from callers import fetched, path_with_link
from support import as_json, as_perf, parse_folded, program, report, run, self_samples, tool, wait_until

pytestmark = [pytest.mark.full, pytest.mark.plain]

FUNCTIONS = ("three_quarters", "one_quarter")


def record_known_split(*options, flags=()):
    """Returns the program, and the samples in its two functions."""
    binary = program("known_split.c", *flags)

    def record_both_functions():
        as_perf("record", *options, binary, 60)
        samples = {name: self_samples(report())[name] for name in FUNCTIONS}
        return all(samples.values()) and samples

    return binary, wait_until(record_both_functions)


def counted_stacks(path="perf.data"):
    """Counts each sample once, as the tools do. Folded text would count the periods that a late timer missed too."""
    return collections.Counter((sample["comm"], *(frame["symbol"] for frame in reversed(sample["frames"])))
                               for sample in as_json("script", "-i", path)["samples"])


def test_perf2bolt():
    perf2bolt = fetched("bolt", "usr/lib/llvm-*/bin/perf2bolt")
    binary, expected = record_known_split(flags=["-Wl,--emit-relocs"])
    assert "matched build-id and file name" in run(*perf2bolt, "-nl", "-p", "perf.data", "-o", "profile", binary).stdout
    samples = collections.Counter()
    for name, count in re.findall(r"^1 (\w+)\S* \w+ (\d+)$", pathlib.Path("profile").read_text(), re.M):
        samples[name] += int(count)
    assert {name: samples[name] for name in FUNCTIONS} == expected


def test_create_gcov():
    """Debian's version reads no DWARF 5. It counts only the hottest instruction of each source line."""
    create, dump = (fetched("autofdo", f"usr/bin/{name}_gcov") for name in ("create", "dump"))
    binary, expected = record_known_split(flags=["-gdwarf-4"])
    run(*create, f"--binary={binary}", "--profile=perf.data", "--gcov=profile", "--use_lbr=false", "-gcov_version=1")
    totals = dict(re.findall(r"^(\w+) total:(\d+)", run(*dump, "-gcov_version=1", "profile").stdout, re.M))
    instructions = collections.Counter(tuple(line.split()) for line in as_perf("script", "-F", "ip,sym").stdout.splitlines())
    for name in FUNCTIONS:
        assert max(count for place, count in instructions.items() if place[1] == name) <= int(totals[name]) <= expected[name]


def hotspot_stacks(stream):
    """Decodes the output of hotspot's parser: a header, then messages in Qt's big-endian encoding, each after its length."""
    location, symbol, string, sample = 3, 4, 5, 13
    strings, names, parents, stacks = {}, {}, {-1: None}, collections.Counter()

    def name_of(place):
        return strings.get(names[place], "?") if place in names else name_of(parents[place]) if place >= 0 else "?"

    offset = len(b"QPERFSTREAM\0") + 4
    while offset < len(stream):
        (size,) = struct.unpack_from("<I", stream, offset)
        kind, body = stream[offset + 4], stream[offset + 5:offset + 4 + size]
        offset += 4 + size
        if kind == string:
            strings[struct.unpack_from(">i", body)[0]] = body[8:].decode()
        elif kind == location:
            number, parent = struct.unpack_from(">i24xi", body)
            parents[number] = parent
        elif kind == symbol:
            number, name = struct.unpack_from(">ii", body)
            names[number] = name
        elif kind == sample:
            (count,) = struct.unpack_from(">20xI", body)
            stacks[tuple(map(name_of, struct.unpack_from(f">24x{count}i", body)))] += 1
    return stacks


def test_hotspots_parser():
    """hotspot adds -z only if its parser can decompress, which Debian's cannot."""
    parser = fetched("hotspot", "usr/lib/**/hotspot-perfparser")
    _, expected = record_known_split("--call-graph", "dwarf,8192", "--aio", "--sample-cpu", "--mmap-pages", "256K", flags=["-g"])
    run(*parser, "--input", "perf.data", "--output", "parsed")
    stacks = hotspot_stacks(pathlib.Path("parsed").read_bytes())
    assert sum(stacks.values()) == report()["health"]["samples"]
    assert {name: sum(count for stack, count in stacks.items() if stack[:2] == (name, "main")) for name in FUNCTIONS} == expected


def test_flamegraphs_scripts():
    """No distribution that we use has a package of them, so they must be in the PATH."""
    collapse, draw = tool("stackcollapse-perf.pl"), tool("flamegraph.pl")
    record_known_split("-F", 99, "-g", "--sample-cpu")
    text = as_perf("script", "-F", "comm,pid,tid,cpu,time,event,ip,sym,dso,trace").stdout
    collapsed = run(collapse, input=text).stdout
    theirs, ours = ({stack: count for stack, count in stacks.items() if stack[-1] in FUNCTIONS}
                    for stacks in (parse_folded(collapsed), counted_stacks()))
    assert len(theirs) == 2 and theirs == ours
    assert "<title>three_quarters (" in run(draw, input=collapsed).stdout


def test_0x():
    """It runs perf through sudo, which would reset the PATH, and leaves its recording in /tmp."""
    zero_x = fetched("0x", "node_modules/0x/cmd.js")[-1]
    os.mkdir("bin")
    pathlib.Path("bin/sudo").write_text('#!/bin/sh\n[ "$1" != -E ] || shift\necho "$@" >>calls\nexec "$@"\n')
    os.chmod("bin/sudo", 0o755)
    pathlib.Path("busy.js").write_text("""
        function inner() { let x = 1; for (let i = 0; i < 1e6; i++) x = (x * 31 + 7) | 0; return x; }
        require("fs").writeFileSync("pid", `${process.pid}`);
        while (process.cpuUsage().user < 1e6) inner();""")
    run(tool("node"), zero_x, "--kernel-tracing", "--write-ticks", "--output-dir", "out", "--", "node", "--no-turbo-inlining", "busy.js",
        env={**os.environ, "PATH": f"{os.path.abspath('bin')}:{path_with_link()}"})
    (recording,) = re.findall(r"^perf script -i (.*)", pathlib.Path("calls").read_text(), re.M)
    ours = counted_stacks(recording)
    os.remove(recording)
    os.remove(f"/tmp/perf-{pathlib.Path('pid').read_text()}.map")
    ticks = [[frame["name"] for frame in tick] for tick in json.loads(pathlib.Path("out/ticks.json").read_text())]
    assert len(ticks) == sum(ours.values())
    called = re.compile(r"InterpreterEntryTrampoline;.*inner .*busy\.js")
    assert sum(bool(called.search(";".join(tick))) for tick in ticks) == sum(
        count for stack, count in ours.items() if called.search(";".join(stack))) > 0
    assert "inner" in pathlib.Path("out/flamegraph.html").read_text()
