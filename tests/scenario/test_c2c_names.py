"""c2c's names for members behind C++ library types, and for threads."""
import platform
import re

import pytest

from support import perfglass, program
from test_c2c_timer import MILLISECONDS, examined

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="timer samples are decoded only on x86-64")


def contended_line(*flags):
    return examined(program("held_counters.cc", "-g", "-std=gnu++20", *flags), 2, MILLISECONDS)["lines"][0]


@pytest.mark.parametrize("holder", ["UNIQUE_POINTER", "EMPTY_MEMBER"])
def test_an_empty_member_does_not_hide_the_pointer_beside_it(holder):
    assert sorted(contended_line(f"-D{holder}")["members"]) == ["Counters.received", "Counters.sent"]


def test_an_array_of_atomics_has_no_library_internals_and_threads_have_names():
    line = contended_line("-DARRAY")
    assert sorted(line["members"]) == [f"array<std::atomic<int>, 16>[{index}]" for index in range(2)]
    assert {access["comm"] for access in line["accesses"]} == {"worker-0", "worker-1"}
    assert re.search(r"Threads: \d+ \(worker-\d\), \d+ \(worker-\d\)", perfglass("c2c", "report").stdout)


@pytest.mark.parametrize("level, reason", [("-g0", "compile with -g"), ("-g1", "has line information")])
def test_debug_information_is_blamed_only_if_it_is_missing(level, reason):
    contended_line(level)
    assert reason in " ".join(perfglass("c2c", "report").stdout.split())
