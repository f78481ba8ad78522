"""c2c on real contention, found with timer samples and watchpoints."""
import json
import os
import pathlib
import platform
import pwd

import pytest

from sharing_suite import CASES, DIRECTORY
from support import PERFGLASS, as_json, notes, perfglass, run, tool, unprivileged

pytestmark = [pytest.mark.alone,
              pytest.mark.skipif(platform.machine() != "x86_64" or len(os.sched_getaffinity(0)) < 2, reason="needs two x86-64 CPUs")]
TIMER = ["c2c", "--source", "timer"]
QUICK = ["overwritten_base", "jump_target", "stores_only", "mutexes", "reused_heap", "two_processes", "cpp_atomic", "read_only",
         "forked_private", "taking_turns"]


def built(name, *flags, compiler="gcc"):
    tool(compiler)
    return CASES[name].build(compiler, pathlib.Path(name).absolute(), *flags)


def given_two_cpus(result):
    """Threads cannot contend on a machine that is too busy to run them at once."""
    if result["health"]["cpu_ns"] < 1.2e9:
        pytest.skip("the machine is too busy to give the program two CPUs")
    return result


def examined(*command, program=(PERFGLASS,)):
    """The command should keep two CPUs busy for a second."""
    return given_two_cpus(json.loads(run(*program, *TIMER, "--json", "--types", "--", *command).stdout))


@pytest.mark.parametrize("name, compiler, threads", [
    *((name, "gcc", 2) for name in QUICK),
    *(pytest.param(name, "clang", 4, marks=pytest.mark.full) for name in CASES if name != "sleeping_turns")])
def test_suite(name, compiler, threads):
    result = examined(built(name, compiler=compiler), threads, 1000)
    assert CASES[name].is_met_by(result, threads), result["lines"]


@pytest.mark.parametrize("name", ["heap_plain", *(pytest.param(name, marks=pytest.mark.full) for name in CASES if CASES[name].sharing)])
def test_padded_twins_give_no_finding(name):
    result = examined(built(name, "-DPADDED"), 2, 1000)
    assert result["lines"] == [] and result["totals"]["records"] > 100


@pytest.mark.full
def test_threads_that_sleep_until_their_turn_give_no_finding():
    result = json.loads(perfglass(*TIMER, "--json", "--", built("sleeping_turns"), 2, 1000).stdout)
    assert result["lines"] == [] and result["totals"]["records"] > 100


@pytest.mark.threaded
def test_an_ordinary_user_gets_a_confirmed_answer_and_no_hardware_figures():
    result = examined(built("heap_atomic"), 2, 1000, program=unprivileged())
    assert CASES["heap_atomic"].is_met_by(result) and result["lines"][0]["confirmed"]
    assert result["source"] == "timer"
    assert [result["totals"][key] for key in ("local_hitm", "remote_hitm", "llc_misses")] == [None] * 3
    assert result["types"][0]["type"] == "stats"
    text = perfglass("c2c", "report", "--full", "--types", "-f").stdout
    assert "Pareto" in text and not any(word in text for word in ("HITM", "LLC", "cycles"))


def test_attaching_to_a_running_process(start):
    process = start(built("global_atomic"), 2, 60000)
    perfglass("c2c", "record", "--source", "timer", "-p", process.pid, "--", "sleep", 1)
    assert CASES["global_atomic"].is_met_by(given_two_cpus(as_json("c2c", "report")))


def test_without_the_watchpoint_hits_a_line_is_found_but_not_confirmed():
    examined(built("heap_atomic"), 2, 1000)
    data = pathlib.Path("perf.data").read_bytes()
    pathlib.Path("perf.data").write_bytes(data[:data.rindex(b"PERFGLAS")])
    text = perfglass("c2c", "report", status=3).stdout
    assert "stats.rx, stats.tx" in text and "not confirmed" in text


def test_the_commands_output_stays_out_of_the_json():
    result = perfglass(*TIMER, "--json", "--", "echo", "hello")
    assert json.loads(result.stdout)["lines"] == [] and "hello" in result.stderr


def test_rust():
    with_rustup = {**os.environ, "HOME": pwd.getpwuid(os.getuid()).pw_dir}
    run(tool("rustc"), "-O", "-g", DIRECTORY / "rust_atomic.rs", "-o", "program", env=with_rustup)
    assert sorted(examined("./program")["lines"][0]["members"]) == ["Stats.rx", "Stats.tx"]


@pytest.mark.full
def test_gos_static_variables():
    run(tool("go"), "build", "-o", "program", DIRECTORY / "go_atomic.go")
    assert {"main.Stats.rx", "main.Stats.tx"} <= set(examined("./program")["lines"][0]["members"])


def test_code_that_is_gone_is_not_taken_for_peace():
    perfglass("c2c", "record", "--source", "timer", "--", built("heap_atomic"), 2, 200)
    os.remove("heap_atomic")
    assert "could not be decoded" in notes(as_json("c2c", "report"))


def test_exit_statuses():
    assert "too few" in perfglass(*TIMER, "--", "sh", "-c", "exit 7", status=7).stdout
    perfglass(*TIMER, "--", "./missing", status=127)
    perfglass("c2c", status=2)
    perfglass("c2c", "report", "--stats", "--full", status=2)
