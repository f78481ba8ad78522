"""Inputs of the kinds that once crashed or hung perfglass."""
import os
import pathlib
import struct

import pytest

import seeds
from support import perfglass

UNPRINTABLE = "[libtraceevent cannot print these fields]"
x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the seeds hold x86-64 code")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # libtraceevent leaks where it gives up.
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0:exitcode=99")


def printed(text):
    pathlib.Path("perf.data").write_bytes(seeds.with_tracepoint(text))
    return [line.strip() for line in perfglass("script", "-F", "trace").stdout.splitlines()]


def test_a_sound_format_prints():
    first, second, third = printed(seeds.TRACEPOINT)
    assert (first, second) == ("app eth R 0x0 0", "app eth D 0x2 0") and " entry " in third


@pytest.mark.parametrize("arguments", [b"sizeof(int)", b"REC->prev_state ? unknown(1) : 2", b"(" * 200000, b"1 ? 2 ? 3"],
                         ids=["sizeof", "unknown function", "nesting", "no colon"])
def test_a_format_that_libtraceevent_cannot_parse(arguments):
    """What it makes of these depends on its version."""
    lines = printed(seeds.TRACEPOINT.partition(b"print fmt")[0] + b'print fmt: "%d", ' + arguments + b"\n")
    assert len(lines) == 3 and all(lines)


def test_data_that_libtraceevent_cannot_print():
    head = seeds.TRACEPOINT.partition(b"print fmt")[0]
    assert printed(head + b'print fmt: "%d", 8 / REC->prev_state\n')[1] == "4"
    assert printed(head + b'print fmt: "%s", __print_hex(REC->prev_comm, REC->prev_state)\n')[1] == "61 70"
    assert printed(seeds.TRACEPOINT.replace(b"offset:8;", b"offset:99999999;")) == [UNPRINTABLE] * 3


@x86
def test_a_trace_of_a_cpu_beyond_any_machines():
    whole = list(seeds.pt_traces())[1]
    at = whole.index(struct.pack("IHH", 71, 0, 48)) + 40
    pathlib.Path("perf.data").write_bytes(whole[:at] + struct.pack("I", 0x8204) + whole[at + 4:])
    assert "FUNCTION CALLS" in perfglass("graph", "report", "-i", "perf.data", "--symfs", ".").stdout


@x86
def test_a_symbol_larger_than_its_file():
    pathlib.Path("huge.S").write_text(".type huge, @function\nhuge: .fill 64, 1, 0x90\n.size huge, 0xf0000000\n")
    seeds.compiled("gcc", "huge.S", "program", "-shared")
    seeds.with_stacks(5).write()
    assert 64 < len(perfglass("annotate", "huge", "--symfs", ".").stdout.splitlines()) < 1000
