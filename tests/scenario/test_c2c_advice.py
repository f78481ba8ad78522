"""What c2c advises, and what it says when the threads did not run at the same time. The recordings are simulated."""
import os
import pathlib
import platform
import pwd
import re

import pytest

from sharing_suite import DIRECTORY
from simulated_sharing import Simulation
from support import PROGRAMS, as_json, notes, perfglass, program, run, tool
from test_c2c_timer import MILLISECONDS, built, examined

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the simulation steps through x86-64 code")
MS = 10**6


def report_text():
    return " ".join(perfglass("c2c", "report").stdout.split())


def examined_again(source, old, new, *flags):
    """Replaces a declaration by the advised one, and returns the report on the changed program."""
    text = source.read_text()
    assert text.count(old) == 1
    pathlib.Path("changed.c").write_text(text.replace(old, new))
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", f"-I{source.parent}", *flags, "changed.c", "-o", "changed")
    for steps in pathlib.Path().glob("steps-*"):
        steps.unlink()
    return examined("./changed", 2, MILLISECONDS)


def test_elements_that_straddle_lines_are_aligned_by_their_type_and_that_ends_the_finding():
    [line] = examined(program("neighbours.c", "-g", "-O0"), 2, MILLISECONDS)["lines"]
    assert line["sharing"] == "false" and {"sums.sum_xy", "sums.input"} <= set(line["members"])
    assert line["advice"][0].startswith("Different threads use neighbouring elements of type sums. Align sums to 64 bytes")
    assert "aligned_alloc(64" in line["advice"][1] and len(line["advice"]) == 2
    place, opening, _, closing = line["fix"]["code"]
    assert (line["fix"]["language"], closing) == ("c", "} sums;") and re.fullmatch(r"/\* neighbours.c:\d+ \*/", place)
    assert not any(member["only_read"] for member in line["touched"] if ".sum_" in member["name"])
    assert examined_again(PROGRAMS / "neighbours.c", "typedef struct {", opening, "-O0")["lines"] == []


def test_a_member_that_is_read_beside_a_shared_counter_is_moved_and_the_counter_remains():
    [line] = examined(program("neighbours.c", "-g", "-DSHARED_COUNTER"), 2, MILLISECONDS)["lines"]
    assert (line["sharing"], line["advice"][0]) == ("mixed", "Move meter.limit to another cache line than meter.total.")
    assert "true sharing of meter.total remains" in line["advice"][-1] and "padding cannot help" not in report_text()
    declaration = "    _Alignas(64) volatile long int limit;"
    assert declaration in line["fix"]["code"]
    [line] = examined_again(PROGRAMS / "neighbours.c", "    volatile long limit;", declaration, "-DSHARED_COUNTER")["lines"]
    assert (line["sharing"], line["members"], line["fix"]) == ("true", ["meter.total"], None)


def test_the_indexes_of_a_ring_are_parted_although_both_threads_read_both():
    [line] = examined(program("neighbours.c", "-g", "-DRING"), 2, MILLISECONDS)["lines"]
    assert (line["sharing"], line["advice"][0]) == ("mixed", "Move ring.tail to another cache line than ring.head.")
    assert "together" not in report_text()


def test_only_watchpoints_prove_that_a_member_is_only_read():
    simulation = Simulation(built("read_mostly"), 2, MILLISECONDS)
    for watchpoints in (True, False):
        simulation.write(watchpoints=watchpoints)
        touched = as_json("c2c", "report")["lines"][0]["touched"]
        assert {member["name"]: member["only_read"] for member in touched} == {"server.limit": watchpoints, "server.requests": False}
        assert ("only read" in report_text().lower()) == watchpoints


@pytest.mark.parametrize("name, language, declaration", [
    ("cpp_atomic", "c++", "    alignas(64) std::atomic<long int> tail_;"),
    ("mutexes", "c", "    _Alignas(64) pthread_mutex_t tail_lock;"),
    pytest.param("global_scalars", "c", "_Alignas(64) long int hits;", marks=pytest.mark.full),
    pytest.param("array_slots", "c", "    _Alignas(64) long int value;", marks=pytest.mark.full),
    pytest.param("cpp_vector", "c++", "struct alignas(64) Tally {", marks=pytest.mark.full)])
def test_the_fix_is_in_the_programs_language(name, language, declaration):
    fix = examined(built(name), 2, MILLISECONDS)["lines"][0]["fix"]
    assert fix["language"] == language and declaration in fix["code"]


def test_the_fix_for_rust_compiles_and_aligns():
    with_rustup = {**os.environ, "HOME": pwd.getpwuid(os.getuid()).pw_dir}
    run(tool("rustc"), "-O", "-g", DIRECTORY / "rust_atomic.rs", "-o", "program", env=with_rustup)
    [line] = examined("./program", MILLISECONDS)["lines"]
    assert sorted(line["members"]) == ["Stats.rx", "Stats.tx"] and line["fix"]["language"] == "rust" and "alignas" not in report_text()
    check = ["use std::sync::atomic::AtomicU64;", "const _: () = assert!(std::mem::align_of::<Stats>() == 64);"]
    pathlib.Path("fix.rs").write_text("\n".join(check + line["fix"]["code"]))
    run("rustc", "--crate-type=lib", "--emit=metadata", "fix.rs", env=with_rustup)


@pytest.mark.full
def test_the_elements_of_a_shared_rust_slice_keep_their_type():
    source = (DIRECTORY / "rust_atomic.rs").read_text()
    for old, new in [("#[repr(align(64))]", ""), ("stats: &Stats", "stats: Arc<[Stats]>"), ("work(&stats", "work(stats.clone()"),
                     ("if thread == 0 { &stats.rx } else { &stats.tx }", "stats[8 + thread as usize].rx"), ("    tx: AtomicU64,", ""),
                     ("stats = Arc::new(Stats::default())", "stats: Arc<[Stats]> = (0..16).map(|_| Stats::default()).collect()")]:
        assert old in source
        source = source.replace(old, new)
    pathlib.Path("slice.rs").write_text(source)
    run(tool("rustc"), "-O", "-g", "slice.rs", env={**os.environ, "HOME": pwd.getpwuid(os.getuid()).pw_dir})
    line = examined("./slice", MILLISECONDS)["lines"][0]
    assert line["members"] == ["Stats.rx"] and line["fix"]["code"][:2] == ["#[repr(align(64))]", "struct Stats {"]


def test_a_load_that_hides_its_address_is_placed_by_one_threads_steady_hits():
    simulation = Simulation(program("neighbours.c", "-g", "-O0", "-DHIDDEN_LOAD"), 2, MILLISECONDS)
    simulation.write(has_turn=lambda cpu, time: cpu == 0)
    [line] = as_json("c2c", "report")["lines"]
    loads = [access for access in line["accesses"] if access["access"] == "read" and access["samples"]]
    assert sorted(access["offset"] for access in loads) == ["0x20", "0x28"] and not line["confirmed"]


def test_stalls_that_nothing_places_get_a_note():
    simulation = Simulation(built("overwritten_base"), 2, MILLISECONDS)
    simulation.write(watchpoints=False, cpu_of=lambda number, millisecond: None if number else 0)
    assert "overwrites its own address" in notes(as_json("c2c", "report"))


def in_slices(number, millisecond):
    return 0 if millisecond // 3 % 2 == number else None


def test_the_overlap_is_reported_and_too_little_of_it_is_no_clean_result():
    simulation = Simulation(built("heap_atomic"), 2, MILLISECONDS)
    both = len(set.intersection(*(set(thread.excerpts) for thread in simulation.threads)))
    simulation.write()
    result = as_json("c2c", "report")
    assert result["overlap_ns"] == both * MS and result["would_contend"] == [] and "same time" not in notes(result)

    simulation.write(watchpoints=False, cpu_of=in_slices)
    result = as_json("c2c", "report")
    assert (result["overlap_ns"], result["lines"], result["health"]["good"]) == (0, [], False) and "on one CPU" in notes(result)
    [line] = result["would_contend"]
    assert (line["sharing"], line["members"], line["contended"]) == ("false", ["stats.rx", "stats.tx"], False) and line["fix"]
    assert "1 line would contend" in report_text() and "No contended cache line" not in report_text()

    # A neighbour takes half of the second thread's CPU.
    simulation.write(watchpoints=False, cpu_of=lambda number, millisecond: None if number and millisecond // 3 % 2 else number)
    result = as_json("c2c", "report")
    assert result["overlap_ns"] == pytest.approx(both * MS / 2, rel=0.1) and "contention may be hidden" in notes(result)

    # One thread finishes before the other starts.
    simulation.write(watchpoints=False, cpu_of=lambda number, millisecond: number if (millisecond >= 50) == number else None)
    result = as_json("c2c", "report")
    assert (result["lines"], result["would_contend"], result["health"]["good"]) == ([], [], False)


def test_a_padded_program_on_one_cpu_lists_nothing_but_gets_the_warning():
    Simulation(built("heap_atomic", "-DPADDED"), 2, MILLISECONDS).write(watchpoints=False, cpu_of=in_slices)
    result = as_json("c2c", "report")
    assert (result["lines"], result["would_contend"]) == ([], []) and "on one CPU" in notes(result)


def test_the_recordings_line_size_decides_what_is_one_line():
    simulation = Simulation(program("neighbours.c", "-g", "-DFAR_APART"), 2, MILLISECONDS)
    simulation.write(line_size=128)
    assert as_json("c2c", "report")["lines"] == []
    simulation.write(line_size=256)
    result = as_json("c2c", "report")
    [line] = result["lines"]
    assert result["line_size"] == 256 and [member["offset"] for member in line["touched"]] == [0, 128]
    assert "    _Alignas(256) long int second;" in line["fix"]["code"]
