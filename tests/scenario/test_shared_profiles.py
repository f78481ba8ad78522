"""pprof as an input, and what all formats share: each command, compression, standard input and the limits."""
import collections
import gzip
import json
import pathlib
import re
import zlib

import pytest

import perf_data
from pprof_data import message, profile
from support import PROGRAMS, as_json, folded, notes, perfglass, report, run, self_samples, tool

CPU = [("samples", "count"), ("cpu", "nanoseconds")]
HEAP = [("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_objects", "count"), ("inuse_space", "bytes")]
STACKS = {("main", "parse", "read"): 30, ("main", "parse"): 20, ("main", "draw"): 10}


def saved(contents, path="input"):
    pathlib.Path(path).write_bytes(contents)
    return path


def zstd(contents):
    return run(tool("zstd"), "-c", input=contents, text=False).stdout


def in_each_format():
    path = perf_data.of_stacks(STACKS)
    return {"perf.data": pathlib.Path(path).read_bytes(), "script": perfglass("script", text=False).stdout,
            "folded": "".join(f"{';'.join(stack)} {count}\n" for stack, count in STACKS.items()).encode(),
            "pprof": gzip.decompress(perfglass("export", "--format", "pprof", text=False).stdout)}


@pytest.mark.parametrize("name", ["perf.data", "script", "folded", "pprof"])
def test_each_command_reads_each_format_in_each_packing(name):
    contents = in_each_format()[name]
    half = len(contents) // 2
    plain = saved(contents, "plain")
    for packed in (contents, gzip.compress(contents), zstd(contents), zstd(gzip.compress(contents)),
                   gzip.compress(contents[:half]) + gzip.compress(contents[half:]), zstd(contents[:half]) + zstd(contents[half:])):
        assert {stack[stack.index("main"):]: count for stack, count in folded(path=saved(packed)).items()} == STACKS
        result = json.loads(perfglass("report", "--json", input=packed, text=False).stdout)
        assert self_samples(result) == {"read": 30, "parse": 20, "draw": 10} and result["health"]["good"] is None
    assert "parse" in perfglass("flame", "-o", "-", "-i", "input").stdout
    assert re.search(r"50.00% +50.00% .*read", perfglass("report", "-i", "input").stdout)
    assert "Health: 120 samples" in perfglass("diff", plain, "input").stdout
    assert self_samples(report("-S", "parse,draw", path="input")) == {"parse": 20, "draw": 10}
    assert {stack[-2:] for stack in folded("--max-stack", 1, path="input")} == {("[cut]", leaf) for leaf in ("read", "parse", "draw")}
    perfglass("export", "-i", "input", "-o", "again.pprof")
    assert self_samples(report(path="again.pprof")) == {"read": 30, "parse": 20, "draw": 10}
    assert self_samples(report("-i", plain, path="input"))["read"] == 60


@pytest.mark.parametrize("option", [["-s", "dso"], ["-s", "comm"], ["-c", "app"], ["--time", "1,2"]])
def test_folded_stacks_refuse_what_they_lack(option):
    assert "holds folded stacks without" in perfglass("report", "-i", saved(b"a;b 1\n"), *option, status=2).stderr


def test_folded_counts_are_not_added_to_a_recordings_periods():
    events = report("-i", saved(b"main;draw 5\n"), path=perf_data.of_stacks(STACKS))["events"]
    assert {event["name"]: event["period"] for event in events} == {"cpu-clock": 60 * 10**6, "samples": 5}


@pytest.mark.parametrize("pack", [gzip.compress, zstd], ids=["gzip", "zstd"])
def test_a_truncated_download_gives_its_first_part(pack):
    packed = pack("".join(f"main;f{number * 7919 % 100003} 1\n" for number in range(40000)).encode())
    result = report(path=saved(packed[:len(packed) // 2]), status=3)
    assert 5000 < result["health"]["samples"] < 25000 and "end of input is missing" in notes(result)


def test_a_wrong_checksum_is_refused():
    packed = gzip.compress(b"a;b 1\n", compresslevel=0).replace(b"a;b 1", b"a;b 2")
    assert "gzip, but damaged" in perfglass("report", "-i", saved(packed), status=1).stderr


def test_padding_after_the_last_frame_is_no_damage():
    assert folded(path=saved(zstd(b"a;b 1\n") + b"\n" + bytes(100))) == {("a", "b"): 1}
    assert "but damaged" in perfglass("report", "-i", saved(zstd(b"a;b 1\n") + b"\0 and more"), status=1).stderr


@pytest.mark.parametrize("contents, cure", [(b"\x28\xb5\x2f\xfd\x00\xa8\x09\0\0a", "--long=31"), (b"\x04\x22\x4d\x18d@", "lz4cat")])
def test_other_compression_is_refused_with_its_cure(contents, cure):
    assert cure in perfglass("report", "-i", saved(contents), status=1).stderr


@pytest.mark.parametrize("text, cure", [
    (b"# Total Lost Samples: 0\n#\n# Samples: 82  of event 'cycles'\n    84.15%  app  [.] main\n", "perf script"),
    (b"heap profile: 1: 16 [2: 32] @ heap/1048576\n1: 16 [2: 32] @ 0x40 0x50\n", "pprof -proto"),
    (b"--- mutex:\ncycles/second=2000\nsampling period=1\n9 1 @ 0x40\n", "pprof -proto"),
    (b'<?xml version="1.0"?>\n<svg version="1.1">\n</svg>\n', "drawn from")])
def test_a_view_of_a_profile_is_refused_with_what_to_give_instead(text, cure):
    assert cure in perfglass("report", "-i", saved(text), status=1).stderr.splitlines()[-1]


def test_bombs_are_refused_early():
    """Each would unpack to 100 GB or more, so no test could wait for its end."""
    packer = zlib.compressobj(9, wbits=31)
    start, block = (packer.compress(b"\n" * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    run_of_newlines = (2**17 << 3 | 2).to_bytes(3, "little") + b"\n"
    for bomb in (b"\x28\xb5\x2f\xfd\x00\x58" + run_of_newlines * 2**20, gzip.compress(start + block * 2000) * 50):
        assert "times its size, which is the limit" in perfglass("report", "-i", saved(bomb), status=1).stderr
    nested = b"a;b 1\n"
    for _ in range(4):
        nested = gzip.compress(nested)
    assert "more than 3 times" in perfglass("report", "-i", saved(nested), status=1).stderr


@pytest.mark.parametrize("packed", [True, False])
def test_pprof_frames_lines_and_labels(packed):
    path = saved(profile(CPU, [(["inner:3 outer:12", "main:5"], [3, 30], {"comm": "app", "tid": 7, "pid": "6"}),
                               ([0x400020, "main:6"], [1, 10], {"comm": "other"})], extra=[(9, 5 * 10**9), (10, 2000)], packed=packed))
    result = report(path=path)
    assert [(event["name"], event["unit"], event["samples"], event["period"]) for event in result["events"]] == [("cpu", "ns", 4, 40)]
    assert (result["health"]["samples"], result["health"]["unnamed"], result["health"]["elapsed_ns"]) == (4, 1, 2000)
    assert self_samples(result) == {"outer": 3, "app+0x1020": 1} and self_samples(result, "dso") == {"app": 4}
    assert self_samples(report("-s", "srcline", "--pid", 6, "--tid", 7, path=path), "srcline") == {"inner.go:3": 3}
    assert folded(path=path) == {("app", "main", "outer", "inner"): 3, ("other", "main", "app+0x1020"): 1}
    assert {json.loads(line)["time"] for line in perfglass("export", "--format", "jsonl", "-i", path).stdout.splitlines()} == {5 * 10**9}
    assert "each sample's time" in perfglass("export", "--format", "chrome", "-i", path, status=1).stderr


def test_each_sample_type_of_pprof_is_an_event():
    samples = [(["a:1"], [4, 4096, 1, 1024]), (["b:1"], [2, 16, 0, 0])]
    path = saved(profile(HEAP, samples))
    assert [(event["name"], event["period"]) for event in report(path=path)["events"]] == [
        ("inuse_space", 1024), ("alloc_objects", 6), ("alloc_space", 4112), ("inuse_objects", 1)]
    assert folded("--event", "alloc_space", path=path) == {("a",): 4096, ("b",): 16}
    perfglass("export", "-i", path, "-o", "again.pprof")
    assert all("alloc_space: 4,112 bytes" in perfglass("report", "-i", each).stdout for each in (path, "again.pprof"))
    assert report(path=saved(profile(HEAP, samples, default="alloc_space")))["events"][0]["name"] == "alloc_space"
    assert report(path=saved(profile([("wall", "milliseconds")], [(["a:1"], [7])])))["events"][0]["period"] == 7 * 10**6
    assert report(path=saved(profile(CPU[1:], [(["a:1"], [700])], period=100)))["events"][0]["samples"] == 7


@pytest.mark.parametrize("contents, cause", [
    (lambda: profile(CPU, [(["a:1"], [1, -5])]), "negative value"), (lambda: profile(CPU, [(["a:1"], [1])]), "one value for each"),
    (lambda: profile(CPU, [(["a:1"], [1, 1])])[:-3], "truncated or damaged"),
    (lambda: profile(CPU, [], extra=[(2, message((1, 5), (2, 1), (2, 1)))]), "lacks a name or a location"),
    (lambda: profile(CPU, [(["a:1"], [1, 2**62])] * 2), "2^63"), (lambda: profile(CPU, [(["a:1 " * 1001] * 100, [1, 1])]),
                                                                  "100,000 frames"),
    (lambda: profile(CPU, [(["a:1 " * 1000] * 100, [1, 1])] * 500), "frames for each of its bytes")])
def test_bad_pprof_is_refused(contents, cause):
    assert cause in perfglass("report", "-i", saved(contents()), status=1).stderr


def pprof_top(path, sample_type, *options):
    """Each function's flat and cumulative value, as Go's pprof prints them."""
    text = run(tool("go"), "tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none", "-unit=ns", f"-sample_index={sample_type}",
               *options,
               path).stdout
    rows = re.findall(r"(?m)^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \((?:partial-)?inline\))?$", text)
    return +collections.Counter({(name, key): int(value) for flat, total, name in rows for key,
                                 value in (("self", flat), ("total", total))})


def our_top(path, event, *options):
    sums = collections.Counter()
    for row in report("--event", event, "-s", "inline", *options, path=path)["events"][0]["rows"]:
        sums[row["symbol"], "self"] += row["self_period"]
    # A function that is both inlined and called has two rows in a report, and one in a comparison.
    for row in as_json("diff", "--children", "--total", "--event", event, *options, path, path)["events"][0]["rows"]:
        sums[row["symbol"], "total"] += round(row["before_cost"])
    return +sums


@pytest.mark.full
def test_pprof_gives_the_same_table_for_gos_profiles_and_ours():
    run(tool("go"), "run", PROGRAMS / "go_profiles.go", timeout=600)
    perfglass("export", "-o", "ours.pprof", "-i", perf_data.of_stacks(STACKS))
    for path, event in [("cpu.pprof", "cpu"), ("mutex.pprof", "delay"), ("mutex.pprof", "contentions"), ("ours.pprof", "cpu-clock"),
                        *(("heap.pprof", name) for name, _ in HEAP)]:
        expected = pprof_top(path, event)
        assert expected and our_top(path, event) == expected, (path, event)
        assert our_top(path, event, "--no-inline") == pprof_top(path, event, "-noinlines"), (path, event)
        perfglass("export", "-o", "again.pprof", "-i", path)
        assert pprof_top("again.pprof", event) == expected, (path, event)
