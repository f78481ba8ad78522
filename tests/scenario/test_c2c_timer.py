"""c2c with timer samples and watchpoints.

Whether threads really contend depends on the scheduler, so the verdicts are tested on simulated recordings of real programs. The tests
that record check only what holds on a machine of any load. `scripts/bench c2c-suite` measures the verdicts on live recordings.
"""
import json
import os
import pathlib
import platform
import re
import shutil
import struct

import pytest

from memory_samples import LOCAL_HITM, mapping, samples
from sharing_suite import CASES, DIRECTORY
from simulated_sharing import BLOCK_WATCH, Simulation
from support import PERFGLASS, as_json, notes, perfglass, program, run, tool, unprivileged, wait_until
from test_c2c_hardware import analysed, locked_instructions, symbol

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="timer samples are decoded only on x86-64")
TIMER = ["c2c", "--source", "timer"]
RECORD = ["c2c", "record", "--source", "timer"]
QUICK = ["overwritten_base", "jump_target", "stores_only", "mutexes", "reused_heap", "two_processes", "cpp_atomic", "read_only",
         "forked_private", "taking_turns"]
# Their threads wait for each other, which those of a simulation cannot do.
HANDING_OVER = ["short_turns", "sleeping_turns"]
MILLISECONDS = 100
# For a program that is really recorded, because a busy machine might give it no CPU time before its wall-clock time is up.
IN_CPU_TIME = "-DCLOCK=CLOCK_THREAD_CPUTIME_ID"
READS, READS_AND_WRITES = 1, 3


def built(name, *flags, compiler="gcc"):
    tool(compiler)
    return CASES[name].build(compiler, pathlib.Path(name).absolute(), *flags)


def examined(*command, **options):
    """The report on a simulated recording, of which every sample and every hit must have been read."""
    simulation = Simulation(*command)
    simulation.write(**options)
    result = as_json("c2c", "report", "--types")
    assert result["totals"]["records"] == sum(len(thread.excerpts) for thread in simulation.threads) > 100
    assert result["watch_hits"] == sum(map(len, simulation.rounds)) and "decoded" not in notes(result)
    return result


@pytest.mark.parametrize("name, compiler, threads", [
    *((name, "gcc", 2) for name in QUICK),
    *(pytest.param(name, "clang", 4, marks=pytest.mark.full) for name in CASES if name not in HANDING_OVER)])
def test_suite(name, compiler, threads):
    result = examined(built(name, compiler=compiler), threads, MILLISECONDS)
    assert CASES[name].is_met_by(result, threads), result["lines"]
    assert [line["confirmed"] for line in result["lines"]] == [True] * bool(CASES[name].sharing)


@pytest.mark.parametrize("name", ["heap_plain", *(pytest.param(name, marks=pytest.mark.full) for name in CASES if CASES[name].sharing)])
def test_padded_versions_give_no_finding(name):
    assert examined(built(name, "-DPADDED"), 2, MILLISECONDS)["lines"] == []


@pytest.mark.parametrize("microseconds", [(200, 200), (600, 100)])
def test_watchpoints_show_turns_that_are_too_short_for_the_timer(microseconds):
    """The turns are those of short_turns.c and sleeping_turns.c."""
    simulation = Simulation(built("heap_plain"), 2, MILLISECONDS)
    simulation.write(watchpoints=False)
    assert CASES["heap_plain"].is_met_by(as_json("c2c", "report"))
    simulation.write(has_turn=lambda cpu, time: cpu == (time // 1000 % sum(microseconds) >= microseconds[0]))
    assert as_json("c2c", "report")["lines"] == []


@pytest.mark.parametrize("name, least_share", [("heap_atomic", 0.01), ("stores_only", 0.003)])
def test_a_line_needs_a_share_of_the_samples_and_plain_stores_a_smaller_one(name, least_share):
    simulation = Simulation(built(name), 2, 20)
    simulation.write()
    result = as_json("c2c", "report")
    weight = result["lines"][0]["samples"] + result["lines"][0]["nearby"] / 4
    for factor, lines in [(1.1, 1), (0.9, 0)]:
        simulation.write(samples_elsewhere=round(weight / (factor * least_share)) - result["totals"]["records"])
        assert len(as_json("c2c", "report")["lines"]) == lines


@pytest.mark.threaded
def test_a_confirmed_answer_has_no_hardware_figures():
    result = examined(built("heap_atomic"), 2, MILLISECONDS)
    assert CASES["heap_atomic"].is_met_by(result) and result["lines"][0]["confirmed"]
    assert result["source"] == "timer"
    assert [result["totals"][key] for key in ("local_hitm", "remote_hitm", "llc_misses")] == [None] * 3
    assert result["types"][0]["type"] == "stats"
    text = perfglass("c2c", "report", "--full", "--types").stdout
    assert "Pareto" in text and not any(word in text for word in ("HITM", "LLC", "cycles"))


def test_without_the_watchpoint_hits_a_line_is_found_but_not_confirmed():
    examined(built("heap_atomic"), 2, MILLISECONDS, watchpoints=False)
    text = perfglass("c2c", "report").stdout
    assert "stats.rx, stats.tx" in text and "not confirmed" in text


@pytest.mark.full
def test_gos_static_variables():
    """Go's threads do not use the C library's clock, so they cannot be simulated. Hardware samples are named in the same way."""
    run(tool("go"), "build", "-o", "program", DIRECTORY / "go_atomic.go")
    stats, ip = symbol("program", "main.stats"), min(locked_instructions("program"))
    script = [mapping(100, 0x400000, 1 << 20, os.path.abspath("program"), code=True),
              *(samples(50, LOCAL_HITM, stats + 8 * cpu, tid=100 + cpu, cpu=cpu, ip=ip) for cpu in range(2))]
    assert {"main.Stats.rx", "main.Stats.tx"} <= set(analysed(script)["lines"][0]["members"])


def read_varint(data, at):
    end = next(end for end in range(at, len(data)) if data[end] < 128) + 1
    return sum((byte & 127) << 7 * place for place, byte in enumerate(data[at:end])), end


def recorded_hits():
    """The instruction, address, tid, size and flags of each hit in perf.data, read as docs/formats.md describes them."""
    frame = pathlib.Path("perf.data").read_bytes().rpartition(b"PERFGLAS\1")[2]
    blocks, at, hits = run(tool("zstd"), "-d", input=frame, text=False).stdout, 0, []
    while at < len(blocks):
        number, at = read_varint(blocks, at)
        size, at = read_varint(blocks, at)
        end = at + size
        while number == BLOCK_WATCH and at < end:
            count, at = read_varint(blocks, at)
            hits += struct.iter_unpack("<8xQQ4xi4xBB", blocks[at:at + 38 * count])
            at += 38 * count
        at = end
    return hits


def hits_of_both_threads(record, instructions):
    """Returns the instruction, address, size and kind of each hit on the lines that these instructions use.

    A thread makes hits only if it has a CPU during a round, so this records until both have had one. Every recording's hits are returned.
    """
    accesses = set()

    def record_more():
        record()
        hits = recorded_hits()
        assert as_json("c2c", "report", "-f")["watch_hits"] == len(hits)
        lines = {address // 64 for ip, address, *_ in hits if ip in instructions}
        hits = [hit for hit in hits if hit[1] // 64 in lines]
        accesses.update((ip, address, size, flags & READS_AND_WRITES) for ip, address, _, size, flags in hits)
        return len({tid for _, _, tid, _, _ in hits}) == 2

    wait_until(record_more)
    return accesses


def addresses_of(instruction, binary):
    listing = run("objdump", "-d", "--no-show-raw-insn", binary).stdout
    return [int(found[1], 16) for found in re.finditer(rf"(?m)^ *(\w+):\t{instruction}", listing)]


@pytest.mark.threaded
def test_an_ordinary_user_records_the_hits_of_both_threads():
    """The load overwrites its own base register, so only the watchpoint knows its address."""
    binary, user = built("overwritten_base", "-no-pie", "-O1"), unprivileged()  # At -O2, gcc 14 unrolls the loop.
    [load], [increment] = addresses_of(r"mov +0x8\((%r\w+)\),\2$", binary), addresses_of("lock", binary)
    hits = hits_of_both_threads(lambda: run(*user, *RECORD, "--", binary, 2, 300), [load, increment])
    assert {(ip, address % 64, size, kind) for ip, address, size, kind in hits} == {
        (load, 8, 8, READS), (increment, 16, 8, READS_AND_WRITES)}


def test_attaching_to_a_running_process(start):
    binary = built("global_atomic", "-no-pie")
    process, increments, stats = start(binary, 2, 10**6), addresses_of("lock", binary), symbol(binary, "stats")
    wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 3)
    hits = hits_of_both_threads(lambda: perfglass(*RECORD, "-p", process.pid, "--", "sleep", 0.3), increments)
    assert sorted(ip for ip, *_ in hits) == increments
    assert {hit[1:] for hit in hits} == {(stats, 8, READS_AND_WRITES), (stats + 16, 8, READS_AND_WRITES)}
    assert {row["member"] for row in as_json("c2c", "report", "--types")["types"]} & {"stats.rx", "stats.tx"}


def test_two_processes_are_watched_at_their_own_addresses():
    binary = built("two_processes", "-no-pie")
    hits = hits_of_both_threads(lambda: perfglass(*RECORD, "--", binary, 2, 300), addresses_of("lock", binary))
    assert {address for _, address, *_ in hits} == {0x10000000 + 16, 0x10100000}
    assert len(re.findall(r"MMAP2 .*rw-s /memfd:stats", perfglass("script", "--show-mmap-events").stdout)) == 2


def test_recording_and_reporting_in_one_step_gives_the_report_of_its_file():
    result = json.loads(run(PERFGLASS, *TIMER, "--json", "--types", "--", built("heap_atomic"), 2, 200).stdout)
    assert result == as_json("c2c", "report", "--types") and result["source"] == "timer"
    data = pathlib.Path("perf.data").read_bytes()
    pathlib.Path("perf.data").write_bytes(data[:data.rindex(b"PERFGLAS")])
    truncated = as_json("c2c", "report", status=3)
    assert truncated["totals"] == result["totals"] and not any(line["confirmed"] for line in truncated["lines"])


def test_the_commands_output_stays_out_of_the_json():
    result = perfglass(*TIMER, "--json", "--", "echo", "hello")
    assert json.loads(result.stdout)["lines"] == [] and "hello" in result.stderr


def test_code_that_is_gone_is_not_taken_for_lack_of_contention():
    perfglass(*RECORD, "--", shutil.copy(program("spin.c"), "./"), 0.05)
    os.remove("spin")
    data = pathlib.Path("perf.data").read_bytes()
    pathlib.Path("perf.data").write_bytes(data[:data.rindex(b"PERFGLAS")])
    assert "could not be decoded" in notes(as_json("c2c", "report", status=3))


def test_exit_statuses():
    assert "too few" in perfglass(*TIMER, "--", "sh", "-c", "exit 7", status=7).stdout
    perfglass(*TIMER, "--", "./missing", status=127)
    perfglass("c2c", status=2)
    perfglass("c2c", "report", "--stats", "--full", status=2)
