"""doctor --test. Whether its sampling tests pass depends on the machine's load, so the benchmark checks that."""
import dataclasses
import json
import os
import pathlib
import shutil
import signal

import pytest

from machines import E_CORE, MACHINES, P_CORE
from support import PERFGLASS, needs_perf_events, ordinary_user, perfglass, run, tool, wait_until

NAMES = ["CPU split", "call stacks", "false sharing", "padded twin", "page faults", "instructions", "branches"]


def verdicts(result):
    answer = json.loads(result.stdout)
    outcomes = [test["result"] for test in answer["tests"]]
    assert [test["name"] for test in answer["tests"]] == NAMES and all(test["detail"] for test in answer["tests"])
    assert answer["passed"] == (result.returncode == 0) == ("pass" in outcomes and "fail" not in outcomes)
    return {test["name"]: (test["result"], test["detail"]) for test in answer["tests"]}


@pytest.mark.plain
def test_a_stripped_binary_tests_itself_for_an_ordinary_user_and_leaves_no_file():
    needs_perf_events()
    run(tool("strip"), shutil.copy(PERFGLASS, "perfglass"))
    command = [*ordinary_user(), tool("taskset"), "-c", min(os.sched_getaffinity(0)), "./perfglass", "doctor", "--test", "--json"]
    found = verdicts(run(*command, status=None, env={**os.environ, "TMPDIR": os.getcwd()}))
    assert found["page faults"][0] == "pass" and float(found["call stacks"][1].partition("% reach the known caller")[0]) > 0
    assert found["false sharing"] == ("skipped", "this process may use only one CPU")
    assert os.listdir() == ["perfglass"]


@pytest.mark.plain
def test_drivers_that_lie_fail(stand_in):
    """The stand-in gives no data source. Here one kind of core never gets a counter, and the other counts far too much."""
    cores = (dataclasses.replace(P_CORE, traits=(*P_CORE.traits, "counters-taken")), dataclasses.replace(E_CORE, gigahertz=500))
    machine = stand_in(dataclasses.replace(MACHINES["alder-lake"], pmus=cores))
    found = verdicts(perfglass("doctor", "--test", "--json", status=1, env=machine.env))
    assert found["CPU split"][0] == found["false sharing"][0] == found["instructions"][0] == found["branches"][0] == "fail"
    assert "one of the two CPUs" in found["CPU split"][1] and "No sample is a load" in found["false sharing"][1]
    assert (found["padded twin"][0], found["page faults"][0]) == ("skipped", "pass")


def test_an_interrupted_test_has_no_verdict_and_leaves_no_file(start):
    needs_perf_events()
    os.mkdir("temporary")
    with open("said", "w") as said:
        process = start(PERFGLASS, "doctor", "--test", stdout=said, stderr=said, env={**os.environ, "TMPDIR": "temporary"})
    wait_until(lambda: pathlib.Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 1
    assert "interrupted" in pathlib.Path("said").read_text() and "passed" not in pathlib.Path("said").read_text()
    assert not os.listdir("temporary")


@pytest.mark.parametrize("arguments", [["--workload", "other"], ["--workload", "idle", "--test"]])
def test_a_wrong_workload_is_a_usage_error(arguments):
    assert "--workload" in perfglass("doctor", *arguments, status=2).stderr
