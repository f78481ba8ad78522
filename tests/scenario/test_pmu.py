"""Recording and counting on other machines' PMUs, through the stand-in for their drivers."""
import pytest

from machines import MACHINES
from support import program, record, report, self_samples

pytestmark = pytest.mark.plain


def two_cores():
    return program("two_cores.c", "-g")


@pytest.mark.parametrize("name", MACHINES)
def test_the_default_recording_has_both_cores(stand_in, name):
    machine = stand_in(name)
    record(two_cores(), env=machine.env)
    samples = self_samples(report())
    assert samples["on_big_core"] > samples["on_small_core"] > 0
    assert {request["cpu"] for request in machine.opens()} >= set(range(machine.machine.cpus))
