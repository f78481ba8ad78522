"""Malformed inputs that are likely to crash or hang a reader. perfglass must do neither."""
import os
import pathlib
import struct

import pytest

import seeds
from support import perfglass

x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the seeds hold x86-64 code")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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
