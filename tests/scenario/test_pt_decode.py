"""Intel PT: script and report on traces with a known answer, and on the corpus's real ones."""
import bisect
import collections
import ctypes.util
import functools
import json
import os
import pathlib
import random
import shutil
import struct

import pytest

from pt_builder import FIRST_PID, Mapping, Options, Step, Trace, true_path, vmlinux
from support import as_json, corpus, folded, needs_decoder, notes, perfglass, program, report, run, self_samples, tool

ROUNDS = 3
BRANCH_FIELDS = ["--ns", "-F", "comm,tid,time,period,event,flags,ip,addr"]


@functools.cache
def needs_libipt():
    """Where the library and its header are installed, the build must have found them."""
    needs_decoder()
    if not ctypes.util.find_library("ipt") or run(tool("gcc"), "-E", "-", input="#include <intel-pt.h>\n", status=None).returncode:
        pytest.skip("needs libipt")


@functools.cache
def paths():
    needs_libipt()
    plugins = [program("pt_plugin.c", "-shared", "-fPIC", f"-DNAME={name}", f"-DTURNS={turns}") for name, turns in (("one", 3), ("two", 9))]
    return true_path(program("pt_paths.cc", "-static-libstdc++", "-static-libgcc"), *plugins)


@functools.cache
def steps():
    return [item for item in paths() if isinstance(item, Step)]


@functools.cache
def functions():
    """The program's functions by name, each as the range of its addresses."""
    start, _, offset, path = next(item for item in paths() if isinstance(item, Mapping))
    lines = map(str.split, run(tool("nm"), "-S", "--defined-only", path).stdout.splitlines())
    return {words[3]: range(start - offset + int(words[0], 16), start - offset + int(words[0], 16) + int(words[1], 16))
            for words in lines if len(words) == 4 and words[2] in "tT"}


def after_branch(function, occurrence=20):
    """A step that comes straight after a conditional branch, where the trace says exactly how far the CPU came."""
    return [index + 1 for index, step in enumerate(steps()) if step.kind == "jcc" and step.ip in functions()[function]][occurrence]


def variants():
    overflows = {after_branch("leaf"): ("overflow", 700), after_branch("recurse"): ("overflow", 33),
                 after_branch("leaf", 500): ("write", 0x6968)}
    return {
        "thread": Options(),
        "timeless": Options(timing="", tasks=2, compress_returns=False, long_tnt=True),
        "tsc": Options(timing="tsc", cpus=2, tasks=2, interrupt_every=7001, psb_period=256),
        "cyc": Options(timing="cyc", cpus=2, tasks=2, interrupt_every=7001, deferred=True),
        "kernel": Options(cpus=2, tasks=2, kernel=True, interrupt_every=5003, deferred=True, long_tnt=True, incidents=overflows),
        "filter": Options(only=range(functions()["leaf"].start, functions()["recurse"].stop)),
    }


@functools.cache
def trace(name):
    return Trace(paths(), variants()[name])


def script(*arguments, path="perf.data", **options):
    return perfglass("script", "-i", path, *arguments, **options).stdout


def instructions(*arguments, **options):
    found = collections.defaultdict(list)
    for line in script("--itrace=i1i", "-F", "tid,ip", *arguments, **options).splitlines():
        tid, ip = line.split()
        found[int(tid)].append(int(ip, 16))
    return found


def by_task(text):
    """Groups by task, because perf orders events of equal time differently."""
    return sorted((line.split() for line in text.splitlines()), key=lambda words: words[words.index("tid") + 1 if "tid" in words else 1])


def without_times(lines):
    return [[word for word in words if not word.startswith("1005.")] for words in lines]


def is_same(ours, theirs):
    """Compares in a function, so that pytest does not try to print a diff of two huge lists."""
    differing = next(((i, a, b) for i, (a, b) in enumerate(zip(ours, theirs)) if a != b), None)
    assert differing is None and len(ours) == len(theirs)
    return True


@pytest.mark.parametrize("name", ["thread", "tsc", "cyc", "kernel", "filter"])
def test_instructions_are_the_true_ones(name):
    trace(name).save()
    found = instructions("-k", vmlinux())
    assert found.keys() == trace(name).truth.keys()
    assert all(is_same(found[tid], truth) for tid, truth in trace(name).truth.items())


def test_without_time_the_last_mappings_serve():
    trace("timeless").save()
    first_plugin = next(item for item in paths() if isinstance(item, Mapping) and item.size == 4096)
    truth = trace("timeless").truth[FIRST_PID]
    count = next(index for index, ip in enumerate(truth) if 0 <= ip - first_plugin.start < 4096)
    assert all(is_same(found[:count], truth[:count]) for found in instructions().values())


@pytest.mark.parametrize("name", ["thread", "tsc", "cyc", "kernel"])
def test_branches_are_those_of_perf(name):
    trace(name).save()
    arguments = ["script", "-i", "perf.data", "-k", vmlinux(), "--itrace=be", *BRANCH_FIELDS]
    ours, theirs = by_task(perfglass(*arguments).stdout), by_task(run(tool("perf"), *arguments).stdout)
    assert len(ours) > 10000
    # perf 6.1 does not mark the end of tracing at an interrupt as async.
    assert is_same(*([[word for word in words if word != "async"] for words in without_times(lines)] for lines in (ours, theirs)))
    times = [[float(words[2].rstrip(":")) for words in lines if words[0] != "instruction"] for lines in (ours, theirs)]
    assert max(abs(a - b) for a, b in zip(*times)) <= (10e-6 if name == "tsc" else 330e-9)


@pytest.mark.parametrize("letters", ["c", "r", "i1000i", "w"])
def test_lines_are_those_of_perf(letters):
    trace("kernel").save()
    arguments = ["script", "-i", "perf.data", "-k", vmlinux(), f"--itrace={letters}", "--tid", FIRST_PID, "-F", "-time,-sym,-symoff,+dso"]
    arguments += ["-F", "+addr"] * (letters in "cr")
    ours = by_task(perfglass(*arguments).stdout)
    assert ours and is_same(ours, by_task(run(tool("perf"), *arguments).stdout))


@pytest.mark.threaded
@pytest.mark.parametrize("command", [["script", "--itrace=bei100i"], ["script", "--call-ret-trace"], ["export", "--format", "folded"]])
def test_any_number_of_threads_gives_the_same(command):
    trace("cyc").save(auxtraces=trace("cyc").whole(4000))
    one, two, many = (perfglass(*command, "-i", "perf.data", env={**os.environ, "PERFGLASS_THREADS": count}).stdout for count in "127")
    assert one and one == two == many


def test_cpus_are_merged_by_time():
    trace("cyc").save()
    times = [line.split()[0] for line in script("--itrace=b", "--ns", "-F", "time").splitlines()]
    assert times == sorted(times)


@pytest.mark.parametrize("name", ["tsc", "cyc"])
def test_report_counts_each_instruction(name):
    trace(name).save()
    addresses = sorted(ip for truth in trace(name).truth.values() for ip in truth)
    counts = self_samples(report())
    assert sum(counts.values()) == len(addresses) == sum(self_samples(report("--sort", "srcline,symbol")).values())
    for function in ("leaf", "recurse", "tail_first", "one_round", "on_signal", "by_retpoline", "main"):
        extent = functions()[function]
        assert counts[function] == bisect.bisect_left(addresses, extent.stop) - bisect.bisect_left(addresses, extent.start) > 0
    assert counts["one"] == 2 * 4 and counts["two"] == 2 * 10
    assert abs(sum(self_samples(report("--itrace=i1000i")).values()) - len(addresses) // 1000) <= 1


@pytest.mark.parametrize("name", ["tsc", "cyc", "thread"])
def test_stacks_survive_tail_calls_longjmp_exceptions_and_signals(name):
    trace(name).save()
    stacks = folded()
    callers = collections.defaultdict(set)
    for stack in stacks:
        if "main" in stack:
            callers[stack[-1]].add(tuple(frame.removesuffix(".cold") for frame in stack[stack.index("main"):-1]))
    for function in ("tail_first", "tail_second", "after_jump", "after_throw", "after_signal", "by_pointer"):
        assert callers[function] == {("main", "one_round")}
    assert callers["leaf"] == {("main", "one_round"), ("main", "one_round", *["recurse"] * 71)}
    assert callers["by_retpoline"] == {("main", "one_round", "call_through_thunk")}
    assert [stack[:3] for stack in callers["on_signal"]] == [("main", "one_round", "raise")]
    assert not any("[cut]" in stack for stack in stacks)


def test_kernel_code_comes_from_vmlinux_or_kcore():
    trace("kernel").save()
    stacks = folded("-k", vmlinux())
    assert any(stack[-2:] == ("entry_SYSCALL_64", "do_work") and "raise" in stack for stack in stacks)
    interrupted = sum(count for stack, count in stacks.items() if stack[-2:] == ("asm_sysvec_apic_timer_interrupt", "do_work"))
    assert interrupted == 2 * trace("kernel").interrupts
    assert is_same(instructions("--kcore", vmlinux())[FIRST_PID], trace("kernel").truth[FIRST_PID])
    pathlib.Path("saved/kcore_dir").mkdir(parents=True)
    shutil.copy("perf.data", "saved/data")
    shutil.copy(vmlinux(), "saved/kcore_dir/kcore")
    assert is_same(instructions(path="saved")[FIRST_PID], trace("kernel").truth[FIRST_PID])
    assert "--kcore or --vmlinux" in notes(report())


def test_insn_trace_and_call_trace():
    trace("thread").save()
    lines = [line.split(None, 5) for line in script("--insn-trace", "-S", "by_pointer").splitlines()]
    assert len(lines) == 2 * 20 * ROUNDS and len(lines[0][2]) == len("1005.000000000:")
    assert [(int(words[3], 16), words[4], words[5].split("\t")[-1].split()[0]) for words in lines[:2]] == [
        (functions()["by_pointer"].start, "by_pointer+0x0", "movl"), (functions()["by_pointer"].stop - 1, "by_pointer+0xa", "ret")]
    calls = [line.split("\t")[1] for line in script("--call-trace").splitlines() if "\t" in line and "[interrupt]" not in line]
    start = next(index for index, call in enumerate(calls) if call.strip() == "one_round")
    margin = calls[start].index("one_round")
    assert [call[margin:] for call in calls[start:start + 4]] == ["one_round", "    tail_first", "    recurse", "        recurse"]
    samples = as_json("script", "-i", "perf.data", "--itrace=i1ig", "-S", "after_jump")["samples"]
    assert [frame["symbol"] for frame in samples[0]["frames"][:3]] == ["after_jump", "one_round", "main"]


def test_time_decodes_only_what_it_needs():
    whole = trace("cyc")
    whole.save()
    lines = script("--itrace=b", "--ns").splitlines()
    first, last = (lines[len(lines) * tenth // 10].split()[3].rstrip(":") for tenth in (8, 9))
    wanted = [line for line in lines if first <= line.split()[3].rstrip(":") <= last]
    assert is_same(script("--itrace=b", "--ns", "--time", f"{first},{last}").splitlines(), wanted)
    # Without the loader's code, decoding the start of the trace would fail, and say so.
    data = pathlib.Path("perf.data").read_bytes().replace(b"ld-linux", b"no-linux")
    pathlib.Path("perf.data").write_bytes(data)
    assert "no-linux" in notes(report())
    start = next(line for line in lines if "recurse" in line).split()[3].rstrip(":")
    assert "no-linux" not in notes(report("--time", f"{start},{start}"))


def test_a_missing_binary_is_reported_in_place_and_decoding_resumes():
    trace("tsc").save()
    pathlib.Path("perf.data").write_bytes(pathlib.Path("perf.data").read_bytes().replace(b"libc.so", b"gone.so"))
    lines = script("--itrace=be", "--tid", FIRST_PID).splitlines()
    failed = next(index for index, line in enumerate(lines) if f"tid {FIRST_PID} " in line and "code 5: Failed to get instruction" in line)
    assert "gone.so" in next(line for line in reversed(lines[:failed]) if "=>" in line).split("=>")[1]
    assert any("pt_paths" in line and "=>" in line for line in lines[failed:])
    assert "gone.so.6" in notes(report())


def is_stretch_of(part, truth):
    return struct.pack(f"{len(part)}Q", *part) in struct.pack(f"{len(truth)}Q", *truth)


def test_snapshots_start_anywhere_and_overlap():
    whole = trace("thread")
    data, truth = whole.encoders[0].data, whole.truth[FIRST_PID]
    copies = [data[3001:9003], data[5000:9003], data[6001:]]
    whole.save(auxtraces=[whole.auxtrace(0, 0, copy) for copy in copies], snapshot=True)
    found = instructions()[FIRST_PID]
    assert len(truth) / 2 < len(found) < len(truth) and is_same(found, truth[-len(found):])
    assert "[cut]" in notes(report()) and "skipped" not in notes(report())


def test_lost_data_is_reported_and_never_bridged():
    whole = trace("thread")
    data = whole.encoders[0].data
    whole.save(auxtraces=[whole.auxtrace(0, 0, data[:4000]), whole.auxtrace(0, 6003, data[6003:])])
    before, after = script("--itrace=i1ie", "-F", "ip").split("code 8: Lost trace data\n")
    assert is_stretch_of([int(ip, 16) for ip in before.splitlines()[:-1]], whole.truth[FIRST_PID])
    assert is_stretch_of([int(ip, 16) for ip in after.splitlines()], whole.truth[FIRST_PID])


@pytest.mark.threaded
def test_a_long_stretch_without_psb_packets():
    start = after_branch("leaf")
    loop = steps()[start:next(index for index in range(start + 1, len(steps())) if steps()[index] == steps()[start])]
    path = [item for item in paths() if isinstance(item, Mapping)][:1] + loop * 150000 + [loop[0]]
    looping = Trace(path, Options(psb_period=1 << 30, time_slice=1 << 30))
    looping.save()
    assert sum(self_samples(report("--sort", "srcline,symbol")).values()) == len(looping.truth[FIRST_PID])


def test_damaged_packets_are_errors_and_no_worse():
    whole, chance = trace("cyc"), random.Random(1)
    for _ in range(12):
        damaged = [bytearray(encoder.data) for encoder in whole.encoders]
        for _ in range(60):
            data = chance.choice(damaged)
            data[chance.randrange(len(data))] = chance.randrange(256)
        whole.save(auxtraces=[whole.auxtrace(cpu, 0, data) for cpu, data in enumerate(damaged)])
        assert "error type 1" in script("--call-ret-trace")
        assert "skipped to the next PSB" in notes(report())


def test_raw_streams_and_wrong_options():
    whole = trace("filter")
    pathlib.Path("raw.pt").write_bytes(whole.encoders[0].data)
    start, _, offset, path = next(item for item in paths() if isinstance(item, Mapping))
    assert is_same(instructions("--binary", f"{path}@{start - offset:#x}", path="raw.pt")[1], whole.truth[FIRST_PID])
    assert "--binary FILE" in perfglass("script", "-i", "raw.pt", status=1).stderr
    assert "give its load address" in perfglass("script", "-i", "raw.pt", "--binary", path, status=2).stderr
    whole.save()
    assert "--symfs" in perfglass("script", "-i", "perf.data", "--binary", path, status=1).stderr
    assert '"q" is not supported' in perfglass("script", "-i", "perf.data", "--itrace=bq", status=2).stderr
    assert "not decoded" in notes(report("--no-itrace"))
    assert "no Intel PT" in perfglass("script", "-i", corpus("public/quipper/perf.data.singleprocess-3.8"), "--itrace=b", status=1).stderr


def traced_binaries(path):
    """The corpus's manifest says where they are published, and where below this directory each belongs."""
    return pathlib.Path(os.environ.get("PERFGLASS_PT_BINARIES") or pytest.skip("PERFGLASS_PT_BINARIES is not set")) / path


def test_corpus_ptwrites_in_aux_samples():
    arguments = ["script", "-i", corpus("public/memgaze/ptwrite/perf.data"), "--itrace=we", "-F", "tid,cpu,event,synth,ip"]
    ours, theirs = ([line.split() for line in result.stdout.splitlines() if "ptwrite:" in line or " error " in line]
                    for result in (perfglass(*arguments), run(tool("perf"), *arguments[:-2], "-F", "-comm,-time,-sym,-symoff,-dso")))
    assert len(ours) == 85859 and is_same(ours, theirs)


@pytest.mark.parametrize("stream, binary, count, first, last, errors", [
    ("intelpt-multi-core-trace/cores/45.intelpt_trace", "intelpt-multi-core-trace/modules/m.out", 61825, "0x400bdb", "0x400bd7", 1),
    ("intelpt-multi-core-trace/cores/51.intelpt_trace", "intelpt-multi-core-trace/modules/m.out", 19521, "0x400ba7", "0x400ba7", 3),
    ("intelpt-trace/3842849.trace", "intelpt-trace/a.out", 21, "0x400511", "0x40052d", 0)])
def test_corpus_raw_streams(stream, binary, count, first, last, errors):
    text = script("--binary", traced_binaries("lldb") / binary, "--itrace=i1ie", "--json", path=corpus("public/lldb") / stream)
    samples = json.loads(text)["samples"]
    addresses = [sample["frames"][0]["address"] for sample in samples if sample["event"] != "error"]
    assert (len(addresses), addresses[0], addresses[-1], len(samples) - len(addresses)) == (count, first, last, errors)


def test_corpus_trace_without_its_binaries():
    text = script("--itrace=be", path=corpus("public/quipper/perf.data.intel_pt-4.14"))
    assert text.count(" cycles") == 15 and "code 5: Failed to get instruction" in text and "code 3" not in text
