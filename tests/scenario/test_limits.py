"""The limits of docs/limits.md: input at one is read, and input beyond it is refused, with little time and memory."""
import pathlib
import resource
import struct

import pytest

import perf_data
from graph_model import Model, TraceDat
from jitter_support import record
from support import PERFGLASS, SANITIZER, folded, needs_native, notes, perfglass, report, run

MB = 1 << 20
TEXT_READERS = [("export", "-o", "out.svg"), ("graph", "report"), ("jitter",)]


def cap():
    """Limits CPU time rather than elapsed time, so that load does not matter. Memory is not limited under a sanitizer, which reserves
    terabytes."""
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    resource.setrlimit(resource.RLIMIT_FSIZE, (256 * MB, 256 * MB))
    if not SANITIZER:
        resource.setrlimit(resource.RLIMIT_DATA, (256 * MB, 256 * MB))


@pytest.fixture(autouse=True)
def few_threads(monkeypatch):
    needs_native("needs memory of its own")
    monkeypatch.setenv("PERFGLASS_THREADS", "2")


def capped(contents, *command, status=1):
    pathlib.Path("input").write_bytes(contents)
    return perfglass(*command, "-i", "input", status=status, preexec_fn=cap)


def zeroes_in_zstd(size):
    """A frame that states its size, of blocks that each repeat one byte 131,072 times."""
    block = 1 << 17
    return (b"\x28\xb5\x2f\xfd\xc0\x38" + struct.pack("<Q", size) +
            b"".join((block << 3 | 2 | (at + block == size)).to_bytes(3, "little") + b"\0" for at in range(0, size, block)))


def pipe(events=1):
    return b"PERFILE2" + struct.pack("<Q", 16) + record(64, perf_data.Recording().attr(1, 0)) * events


@pytest.mark.parametrize("command", TEXT_READERS)
def test_a_line_over_the_limit(command):
    assert "a line of more than 16 MB" in capped(b"a;b 1\n" + b"x" * (16 * MB - 1) + b" 1\na;c 1\n", *command).stderr


def test_a_line_at_the_limit():
    pathlib.Path("input").write_bytes(b"a;b 1\n" + b"x" * (16 * MB - 2) + b" 2\na;c 4\n")
    assert sorted(folded(path="input", preexec_fn=cap).values()) == [1, 2, 4]


@pytest.mark.parametrize("command", [("report",), *TEXT_READERS])
def test_an_endless_stream_and_a_device(command):
    endless = run("sh", "-c", 'cat /dev/zero | "$@" -i -', "sh", PERFGLASS, *command, status=1, preexec_fn=cap)
    assert "the limit" in endless.stderr
    assert "a device" in perfglass(*command, "-i", "/dev/zero", status=1, preexec_fn=cap).stderr


def test_a_folded_stack_over_the_limit():
    assert "more than 100,000 frames" in capped(b"a;" * 100000 + b"a 1\n", "export", "-o", "out.svg").stderr


@pytest.mark.parametrize("form", ["folded", "svg", "html", "pprof", "speedscope"])
def test_a_folded_stack_at_the_limit(form):
    capped(b"a;b;" * 50000 + b" 1\n", "export", "--format", form, "-o", "out", status=0)
    assert pathlib.Path("out").stat().st_size > 200


def test_a_recorded_stack_is_truncated_at_the_limit():
    perf_data.of_stacks({("main", *["deep"] * 7999): 2, ("main", *["deep"] * 8100): 1})
    stacks = folded(preexec_fn=cap)
    assert sorted((len(stack), stack[1], count) for stack, count in stacks.items()) == [(8001, "main", 2), (8002, "[cut]", 1)]
    assert report("--children", preexec_fn=cap)["health"]["cut_stacks"] == 1
    perfglass("report", "-g", preexec_fn=cap)


def test_events():
    for count, status in [(65535, 0), (65536, 1)]:
        recording = perf_data.Recording(events=[(1, 0)] * count)
        recording.sample(1, 1, 1, event=count - 1)
        for contents in (recording.to_bytes(), pipe(count)):
            assert ("more than 65,535 events" in capped(contents, "report", status=status).stderr) == bool(status)
    assert "more than 8192 events" in perfglass("stat", "-e", ",".join(["cs"] * 8193), "true", status=None, preexec_fn=cap).stderr


def test_records_that_unpack_without_end():
    frame = zeroes_in_zstd(64 << 30)
    packed = b"".join(record(81, frame[at:at + 32768]) for at in range(0, len(frame), 32768))
    assert "10,000 times its size" in capped(pipe() + packed, "report").stderr


def test_stored_names_that_unpack_without_end():
    whole = pathlib.Path(perf_data.of_stacks({("main",): 3}, host="far")).read_bytes()
    pathlib.Path("perf.data").write_bytes(whole + b"PERFGLAS\1" + zeroes_in_zstd(900 * MB))
    result = report(status=3, preexec_fn=cap)
    assert "the limit" in notes(result) and result["health"]["samples"] == 3


@pytest.mark.parametrize("part", ["section", "chunk"])
def test_a_trace_that_unpacks_without_end(part):
    class Swollen(TraceDat):
        def deflated(self, data):
            is_chunk = len(data) % self.PAGE == 0 and data
            honest = super().deflated(data)
            return honest[:4] + self.pack("I", 400 * MB) + honest[8:] if bool(is_chunk) == (part == "chunk") else honest

    assert "the limit" in capped(Swollen(Model(1).records).version_7_zlib(), "graph", "report").stderr
