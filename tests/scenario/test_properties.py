"""Properties of random inputs: what is written is read back, and the number of threads changes nothing."""
import collections
import json
import os
import pathlib
import random

import pytest

import memory_samples
import perf_data
from graph_model import Model, TraceDat, as_text
from jitter_support import MS, SECOND, US, Run
from support import RECORDER, as_json, folded, needs_perf_events, parse_folded, perfglass, program, record, report, self_samples

ALPHABET = "abcXYZ019_:<>,&*()[]{}'\"\\/ é漢🙂"


def seeds(few, many):
    return pytest.mark.parametrize("seed", [*range(few), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(few, many))])


def random_stacks(chance, count):
    names = [f"f{''.join(chance.choices(ALPHABET, k=chance.choice([0, 3, 20, 300])))}{number}" for number in range(chance.randint(1, 60))]
    return {tuple(chance.choices(names, k=chance.choice([1, 2, 9, 70]))): chance.choice([1, 1, 2, 30]) for _ in range(count)}


def saved(contents, path="input"):
    pathlib.Path(path).write_bytes(contents)
    return path


@seeds(4, 60)
def test_stacks_survive_a_recording_folded_text_and_speedscope(seed):
    stacks = random_stacks(random.Random(seed), 100)
    expected = {("app", *stack): count for stack, count in stacks.items()}
    text = perfglass("export", "--format", "folded", "-i", perf_data.of_stacks(stacks)).stdout
    assert parse_folded(text) == expected
    assert perfglass("export", "--format", "folded", "-i", saved(text.encode())).stdout == text
    perfglass("export", "-i", "input", "-o", "out.speedscope.json")
    document, found = json.loads(pathlib.Path("out.speedscope.json").read_text()), collections.Counter()
    for profile in document["profiles"]:
        for stack, weight in zip(profile["samples"], profile["weights"]):
            found[tuple(document["shared"]["frames"][frame]["name"] for frame in stack)] += weight
    assert found == expected


@seeds(3, 40)
def test_samples_survive_either_byte_order_and_any_order_of_records(seed):
    chance = random.Random(seed)
    samples = [(chance.randrange(1, 2**22), chance.randrange(2**47), time, chance.randrange(1, 2**50))
               for time in sorted(chance.sample(range(1, 2**60), 1500))]
    recording = perf_data.Recording(order=chance.choice("<>"))
    for pid, ip, time, period in chance.sample(samples, len(samples)):
        recording.sample(pid, ip, time, period=period)
    listed = as_json("script", "-i", recording.write())["samples"]
    assert [(each["pid"], int(each["frames"][0]["address"], 16), each["time"], each["period"]) for each in listed] == samples


def functions_of(path):
    return {each["name"]: (each["calls"], each["total_ns"]) for each in as_json("graph", "report", "-i", path)["functions"]}


@seeds(2, 40)
def test_calls_survive_every_trace_format_and_our_own_text(seed):
    chance = random.Random(seed)
    model = Model(seed, cpus=chance.randint(1, 3), syscalls=2)
    expected = {name: (sums["calls"], sums["total_ns"]) for name, sums in model.functions.items()}
    writer = TraceDat(model.records, chance.choice("<>"), chance.choice([4, 8]))
    for contents in (writer.version_6(), writer.version_7_zlib(), as_text(model.records, {"cpu", "proc", "duration", "flags"}).encode()):
        assert functions_of(saved(contents)) == expected
    assert functions_of(saved(perfglass("graph", "report", "-i", "input", text=False).stdout)) == expected


def random_run(chance, gaps):
    run, causes = Run(), [("irq", "traced", "timer"), ("task", "traced", "a b"), ("softirq", "traced", "é"), None]
    for number in range(gaps):
        run.gap(number * MS + chance.randrange(500 * US), chance.randrange(US, 400 * US), chance.choice(causes))
    return run.write(1 + gaps * MS // SECOND)


@seeds(2, 30)
def test_a_jitter_run_survives_being_saved_again(seed):
    first = as_json("jitter", "-i", random_run(random.Random(seed), 300), "--gaps", "-o", "again.data")
    assert len(first["gaps"]) == 300 and as_json("jitter", "-i", "again.data", "--gaps") == first


def test_our_recorder_keeps_every_stack_in_a_pipe_and_compressed():
    needs_perf_events()
    for options in ([], ["-z"]):
        stream = record(*options, program("spin.c"), 0.1, output="-", text=False).stdout
        listed = as_json("script", "-i", saved(stream))
        assert len(listed["samples"]) == listed["health"]["samples"] > 0
        assert {stack[-1] for stack in folded("--no-inline", path="input")} == set(self_samples(report("--no-inline", path="input")))


def check_any_thread_count(path, *commands):
    for command in commands:
        results = [perfglass(*command, "-i", path, env={**os.environ, "PERFGLASS_THREADS": count}, text=False) for count in "138"]
        assert results[0].stdout and len({(result.stdout, result.stderr) for result in results}) == 1, command


@pytest.mark.threaded
@seeds(1, 12)
def test_a_profile_is_the_same_at_any_thread_count(seed):
    """Many rows tie, and ties are where the order of work would show."""
    chance = random.Random(seed)
    names = [f"function_{number % 150}" for number in range(200)]
    saved(perf_data.jitdump(7, [(0, 0x10000 + 64 * i, 64, name) for i, name in enumerate(names)]), "jit-7.dump")
    recording = perf_data.Recording(perf_data.CALLCHAIN, events=((1, 0), (1, 2)))
    recording.mmap(7, os.path.abspath("jit-7.dump"), 0x1000, 0x1000)
    recording.mmap(7, "//anon", 0x10000, 64 * 210)
    for pid in range(8, 20):
        recording.fork(pid, 7, 1)
        recording.comm(pid, f"worker {pid % 5}", chance.randrange(2, 3000))
    for _ in range(6000):
        chain = [0x10008 + 64 * chance.randrange(215) for _ in range(chance.randint(1, 4))]
        recording.sample(chance.randrange(7, 20), chain[0], chance.randrange(2, 3000), [perf_data.IN_USER, *chain], chance.randrange(2))
    check_any_thread_count(recording.write(), ["script"], ["script", "--json"], ["report", "-g"],
                           ["report", "--json", "-s", "comm,tid,sym"],
                           *(["export", "-o", "-", "--format", form] for form in ("folded", "pprof", "chrome", "html", "svg")))


@pytest.mark.threaded
@seeds(1, 12)
def test_cache_lines_are_the_same_at_any_thread_count(seed):
    chance = random.Random(seed)
    sources = [memory_samples.LOCAL_HITM, memory_samples.REMOTE_HITM, memory_samples.L1_STORE]
    script = [memory_samples.samples(20, chance.choice(sources), 0x10000 + 8 * chance.randrange(400), tid=100 + cpu, cpu=cpu,
                                     ip=memory_samples.KERNEL_TEXT + chance.randrange(9), lines=2)
              for cpu in chance.choices(range(8), k=400)]
    memory_samples.write(RECORDER, "perf.data", [memory_samples.mapping(100, 0x10000, 0x10000), *script])
    check_any_thread_count("perf.data", ["c2c", "report", "--full"], ["c2c", "report", "--json"])


@pytest.mark.threaded
def test_calls_and_gaps_are_the_same_at_any_thread_count():
    trace = TraceDat(Model(1, syscalls=20).records).version_7_zlib()
    check_any_thread_count(saved(trace), ["graph", "report"], ["graph", "report", "--json"])
    check_any_thread_count(random_run(random.Random(1), 2000), ["jitter", "--gaps"])
