"""c2c on hardware samples, which are written here, and its choice of events from sysfs trees."""
import os
import pathlib
import re

import pytest

import memory_samples as memory
from memory_samples import L1_LOAD, L1_STORE, LOCAL_HITM, REMOTE_HITM, mapping, samples
from sharing_suite import CASES
from support import PERFGLASS, PROGRAMS, as_json, corpus, needs_decoder, needs_perf_events, perfglass, record, run, tool

LOAD_BASE, HEAP = 0x555500000000, 0x7f0000000000


def written(script, path="perf.data"):
    memory.write(PERFGLASS, path, script)
    return path


def analysed(script, *options):
    return as_json("c2c", "report", "-i", written(script), *options)


def totals_in(text):
    return dict(re.findall(r"^  (\S.*?\S) +:? +([\d.]+%?)$", text, re.MULTILINE))


def assert_counts_equal_perfs(path):
    ours = totals_in(perfglass("c2c", "report", "--stats", "-i", path).stdout)
    theirs = totals_in(run(tool("perf"), "c2c", "report", "--stats", "-f", "-i", path).stdout)
    common = ours.keys() & theirs.keys()
    assert len(common) >= 37
    assert {name: ours[name] for name in common} == {name: theirs[name] for name in common}


@pytest.mark.threaded
@pytest.mark.parametrize("remote_bit", [0, memory.REMOTE])
def test_the_announcements_totals(remote_bit):
    totals = totals_in(perfglass("c2c", "report", "--stats", "-i", written(memory.announcement(remote_bit))).stdout)
    assert (totals["Total records"], totals["Load LLC Misses"], totals["Total Shared Cache Lines"]) == ("1322047", "36754", "1327")
    assert [share for name, share in totals.items() if name.startswith("LLC Misses to")] == ["6.6%", "9.9%", "10.6%", "72.8%"]


@pytest.mark.threaded
def test_the_full_report_lists_every_line_in_order_with_any_number_of_threads():
    path = written([mapping(100, HEAP, 1 << 20), samples(1400, LOCAL_HITM, HEAP, lines=700),
                    samples(1400, L1_STORE, HEAP + 8, tid=101, lines=700)])
    one, many = (perfglass("c2c", "report", "--full", "-i", path, env={**os.environ, "PERFGLASS_THREADS": count}).stdout for count in "15")
    assert one == many
    assert re.findall(r"^(\d+)\. Line 0x", many, re.MULTILINE) == [str(rank) for rank in range(1, 701)]


@pytest.mark.plain
def test_counts_equal_perfs_on_a_written_file():
    assert_counts_equal_perfs(written(memory.announcement()))


def test_counts_equal_perfs_on_real_pebs_samples():
    assert_counts_equal_perfs(corpus("public/rcppthread/perf.data"))


def test_level_numbers_alone_are_enough():
    any_cache, ram = 0xb << 33, 0xd << 33
    totals = analysed([samples(5, memory.LOAD | any_cache | memory.REMOTE | memory.SNOOP_HITM, HEAP),
                       samples(7, memory.LOAD | ram, HEAP)])["totals"]
    assert (totals["remote_hitm"], totals["local_dram"], totals["remote_dram"], totals["llc_misses"]) == (5, 7, 0, 12)


def fight(address, other_address, other_pid=100, **options):
    return [samples(40, LOCAL_HITM, address, **options), samples(40, L1_STORE, address, **options),
            samples(30, REMOTE_HITM, other_address, pid=other_pid, tid=200, cpu=5, **options)]


def test_private_pages_never_merge():
    script = [mapping(pid, HEAP, 4096) for pid in (100, 200)] + fight(HEAP, HEAP + 8, 200, physical=0x5000)
    assert [{access["pid"] for access in line["accesses"]} for line in analysed(script)["lines"]] == [{100}, {200}]


def test_shared_memory_merges_across_addresses_and_paths():
    script = [mapping(100, HEAP, 8192, "/dev/shm/a", inode=7, shared=True),
              mapping(200, 2 * HEAP >> 2, 4096, "/other/a", offset=4096, inode=7, shared=True)]
    [line] = analysed(script + fight(HEAP + 4096, (2 * HEAP >> 2) + 8, 200))["lines"]
    assert (line["sharing"], line["local_hitm"], line["remote_hitm"], line["nodes"]) == ("false", 40, 30, "0-1")


@pytest.mark.parametrize("offsets, kind", [([8], "false"), ([0], "true"), ([0, 8], "mixed")])
def test_kinds_of_sharing(offsets, kind):
    script = [samples(50, source, HEAP) for source in (LOCAL_HITM, L1_STORE)]
    script += [samples(50, L1_STORE, HEAP + offset, tid=101, cpu=1) for offset in offsets]
    assert [line["sharing"] for line in analysed(script)["lines"]] == [kind]


def test_latency_statistics():
    latencies = [(1000, 40), (900, 60), (100, 2000), (1, 9000)]
    result = analysed([samples(count, L1_LOAD, HEAP + cycles * 64, latency=cycles) for count, cycles in latencies] + fight(HEAP, HEAP + 8))
    overall, extremes, selected = result["unshared_latency"]
    assert [overall[key] for key in ("samples", "minimum", "maximum", "mode", "median")] == [2001, 40, 9000, 40, 60]
    assert overall["mean"] == pytest.approx(303000 / 2001, abs=0.01)
    assert (extremes["samples"], selected["samples"], selected["deviation"]) == (101, 1, None)
    assert [(load["line"], load["maximum"]) for load in result["slow_loads"]] == [(hex(HEAP + 9000 * 64), 9000)]
    assert [(row["samples"], row["mean"]) for row in result["latency_by_source"] if "HITM" in row["name"]] == [(40, 100), (30, 100)]
    assert [node["records"] for node in result["nodes"]] == [2081, 30]


@pytest.mark.parametrize("script", [[], fight(HEAP, HEAP + 8)])
def test_every_table_is_printed_without_nonsense(script):
    text = perfglass("c2c", "report", "--full", "--types", "-i", written(script)).stdout
    for title in ("Trace Event", "Non Shared Memory", "Excessive", "By Source", "Global Shared", "Line Table", "NUMA", "Object Name"):
        assert title in text
    assert ("Pareto" in text) == bool(script)
    assert not re.search(r"nan\b|\binf\b| -1\b|18446744073709551615", text)


def locked_instructions(binary):
    listing = run("objdump", "-d", "--no-show-raw-insn", binary).stdout
    return {int(address, 16): text for address, text in re.findall(r"^ *(\w+):\s+lock (.*)", listing, re.MULTILINE)}


def symbol(binary, name):
    return int(re.search(rf"^(\w+) \w {name}$", run("nm", binary).stdout, re.MULTILINE)[1], 16)


def fight_in(binary, address):
    """Makes contended samples for the two counting instructions. Each accesses the offset that its own operand gives."""
    script = [mapping(100, LOAD_BASE, 1 << 16, os.path.abspath(binary), code=True)]
    for number, (ip, text) in enumerate(locked_instructions(binary).items()):
        offset = 16 * bool(re.search(r"0x10\(|\+0x10>", text))
        script.append(samples(50, LOCAL_HITM, address + offset, tid=100 + offset, cpu=number, ip=LOAD_BASE + ip))
    return script


@pytest.mark.parametrize("compiler, flags", [("gcc", []), ("gcc", ["-gdwarf-4"]), ("gcc", ["-gsplit-dwarf"]), ("gcc", ["-flto"]),
                                             ("clang", [])])
@pytest.mark.parametrize("name", ["heap_atomic", "through_calls"])
def test_heap_members_are_named_from_the_instruction(name, compiler, flags):
    needs_decoder()
    binary = CASES[name].build(tool(compiler) and compiler, pathlib.Path(name), *flags)
    [line] = analysed(fight_in(binary, HEAP))["lines"]
    assert (line["sharing"], line["members"]) == ("false", ["stats.rx", "stats.tx"])


@pytest.mark.parametrize("words", [3, 7])
def test_an_index_that_is_multiplied_by_shifts_and_sums_keeps_the_elements_type(words):
    needs_decoder()
    pathlib.Path("slots.c").write_text(f"struct slot {{ long spare[{words - 1}]; _Atomic long count; }};\n"
                                       "void tally(struct slot *slots, int thread) { slots[thread].count++; }")
    run(tool("gcc"), "-O0", "-g", "-shared", "slots.c", "-o", "slots.so")
    [ip] = locked_instructions("slots.so")
    script = [mapping(100, LOAD_BASE, 1 << 16, os.path.abspath("slots.so"), code=True),
              *(samples(50, LOCAL_HITM, HEAP + 8 * words * cpu, tid=100 + cpu, cpu=cpu, ip=LOAD_BASE + ip) for cpu in range(2))]
    [line] = analysed(script)["lines"]
    assert line["members"] == ["slot.count"] and "struct __attribute__((aligned(64))) slot {" in line["fix"]["code"]


def test_the_verdict_draws_the_struct_within_100_columns():
    needs_decoder()
    binary = CASES["global_atomic"].build("gcc", pathlib.Path("program" * 20))
    text = perfglass("c2c", "report", "-i", written(fight_in(binary, LOAD_BASE + symbol(binary, "stats")))).stdout
    assert re.search(r"long int rx; +0 +8 +100\n +int unused; +8 +4\n +/\* hole \*/ +12 +4\n +long int tx; +16 +8 +116\n", text)
    assert "Move stats.tx to another cache line than stats.rx" in text and "global_atomic.c:" in text
    assert max(map(len, text.splitlines())) <= 100


def test_without_debug_information_there_is_symbol_and_offset():
    binary = CASES["global_atomic"].build("gcc", pathlib.Path("program"), "-g0")
    assert analysed(fight_in(binary, LOAD_BASE + symbol(binary, "stats")))["lines"][0]["members"] == ["stats+0x0", "stats+0x10"]


def test_types_are_ranked_by_latency_shared_or_not():
    binary = CASES["global_atomic"].build("gcc", pathlib.Path("program"))
    script = fight_in(binary, LOAD_BASE + symbol(binary, "stats"))
    script.append(samples(9, memory.LOAD | memory.HIT | memory.LOCAL_RAM, LOAD_BASE + symbol(binary, "stats") + 8, latency=900))
    rows = [(row["member"], row["misses"], row["cycles"]) for row in analysed(script, "--types")["types"]]
    assert rows == [(None, 109, 18100), ("stats.unused", 9, 8100), ("stats.rx", 50, 5000), ("stats.tx", 50, 5000)]


def test_inlined_library_code_is_shown_at_its_call():
    needs_decoder()
    binary = CASES["cpp_atomic"].build("gcc", pathlib.Path("program"))
    [line] = analysed(fight_in(binary, HEAP))["lines"]
    assert {access["source"].partition(":")[0] for access in line["accesses"]} == {"cpp_atomic.cc"}
    assert sorted(line["members"]) == ["Ring.head_", "Ring.tail_"]


def test_kernel_members_come_from_vmlinux():
    needs_decoder()
    run(tool("gcc"), "-O2", "-g", "-mcmodel=kernel", "-fno-pie", "-static", "-nostdlib", f"-Wl,-Ttext={memory.KERNEL_TEXT:#x},-e_text",
        PROGRAMS / "sharing_kernel.c", "-o", "vmlinux")
    slide = 0x5000000
    text = symbol("vmlinux", "_text") + slide
    script = [mapping(-1, text, 1 << 20, "[kernel.kallsyms]_text", text, code=True)]
    for ip in locked_instructions("vmlinux"):
        script += [samples(60, LOCAL_HITM, memory.KERNEL_DATA + 8, pid=pid, tid=pid, ip=ip + slide) for pid in (100, 200)]
    script += fight(symbol("vmlinux", "run_queue") + slide, symbol("vmlinux", "run_queue") + slide + 8, 200, ip=text + 0x8000)
    lines = analysed(script, "--vmlinux", "vmlinux")["lines"]
    assert [(line["sharing"], line["members"]) for line in lines] == [("true", ["inode.users"]), ("false", ["queue.length", "queue.clock"])]


def test_a_truncated_file_is_reported_as_incomplete():
    path = pathlib.Path(written(fight(HEAP, HEAP + 8)))
    path.write_bytes(path.read_bytes()[:4000])
    assert 0 < as_json("c2c", "report", status=3)["totals"]["records"] < 110


def test_an_ordinary_recording_is_refused():
    record("true")
    assert "perfglass c2c record" in perfglass("c2c", "report", status=1).stderr


PEBS = {"format/event": "config:0-7", "format/umask": "config:8-15", "format/ldlat": "config1:0-15",
        "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3", "events/mem-stores": "event=0xd0,umask=0x82"}
AUX = {"events/mem-loads-aux": "event=0x03,umask=0x82"}


def with_sysfs(pmus, *arguments, **options):
    for pmu, files in pmus.items():
        for name, text in files.items():
            path = pathlib.Path("sys/bus/event_source/devices", pmu, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
    return perfglass("c2c", *arguments, env={**os.environ, "SYSFS_PATH": "sys"}, **options)


@pytest.mark.parametrize("pmus, options, events", [
    ({"cpu": {"type": "4", **PEBS}}, [], ["4 0x1cd 0x1e 0", "4 0x82d0 0x0 1"]),
    ({"cpu": {"type": "4", **PEBS, **AUX}}, ["--ldlat", "64", "-u"], ["4 0x8203 0x0 0", "4 0x1cd 0x40 0", "4 0x82d0 0x0 2"]),
    ({"cpu_core": {"type": "4", "cpus": "0-7", **PEBS, **AUX}, "cpu_atom": {"type": "10", "cpus": "8-15", **PEBS}}, ["-k"],
     ["10 0x1cd 0x1e 0", "10 0x82d0 0x0 1", "4 0x8203 0x0 2", "4 0x1cd 0x1e 2", "4 0x82d0 0x0 4"]),
    ({"cpu": {"type": "4"}, "ibs_op": {"type": "11"}}, [], ["11 0x0 0x0 0"]),
    ({"ibs_op": {"type": "11", "format/ldlat": "config1:0-11", "format/swfilt": "config2:0"}}, ["-u", "-l", "128"], ["11 0x0 0x80 0"]),
    ({"cpu": {"type": "4", "format/event": "config:0-7"}}, [], []),
])
def test_events_are_chosen_from_sysfs(pmus, options, events):
    lines = with_sysfs(pmus, "record", "--list-events", *options).stdout.splitlines()
    assert [" ".join(re.findall(r" \w+=(\w+)", line)) for line in lines] == events


@pytest.mark.parametrize("pmus, option, message", [
    ({}, ["--ldlat", "50"], "--ldlat needs hardware"), ({}, ["-k"], "-k needs hardware"), ({"ibs_op": {"type": "11"}}, ["-k"], "AMD IBS")])
def test_what_the_machine_cannot_do_is_refused(pmus, option, message):
    assert message in with_sysfs(pmus, "record", *option, "--", "true", status=1).stderr


def test_events_that_cannot_be_opened_give_way_to_the_timer():
    needs_perf_events()
    result = with_sysfs({"cpu": {"type": "4000", **PEBS, **AUX}}, "--", "true")
    assert "refuses cpu/mem-loads-aux/" in result.stderr and "Source: timer" in result.stdout
