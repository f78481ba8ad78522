"""Stripped Go programs: names, stacks, inlined calls and lines, all from the tables of Go's runtime."""
import os
import pathlib
import re

import pytest

import perf_data
from support import PROGRAMS, ROOT, assert_unwound, folded, folded_without_kernel, record_until, report, run, self_samples, tool

SOURCE = PROGRAMS / "go_calls.go"
FULL = pytest.mark.full
ENVIRONMENT = {"PATH": os.environ["PATH"], "GOCACHE": str(ROOT / "build/go-cache"), "GOPATH": str(ROOT / "build/go-path"),
               "GOTOOLCHAIN": "local", "CC": "gcc"}
CALLERS = {"main.tiny": "main.framed", "runtime.memmove": "main.framed", "main.framed": "main.driver", "main.inner": "main.middle",
           "main.middle": "main.outer", "main.outer": "main.driver", "main.driver": "main.main", "main.main": "runtime.main"}
# One release for each layout of the tables, and for each change of the prologue or of the linker's sections.
RELEASES = [pytest.param(version, marks=FULL) for version in ("1.15", "1.17", "1.21", "1.26")]


def compiler(version):
    if version == "installed":
        return tool("go")
    prefix = ROOT / "build" / "peers" / f"go-{version}"
    if not (prefix / "bin/go").exists():
        run(tool("micromamba"), "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", f"go-nocgo={version}", timeout=900)
    return prefix / "bin/go"


def is_in_runtime(caller, callee):
    """When the runtime preempts the program, its signal handler may call memmove too."""
    return caller.startswith("runtime.") and callee == "runtime.memmove"


def build(version, output, *options, linker="", **environment):
    run(compiler(version), "build", *options, f"-ldflags={linker}", "-o", output, SOURCE, env={**ENVIRONMENT, **environment}, timeout=600)


def without_marks(stacks):
    return {tuple(frame.removesuffix("_[i]") for frame in stack): count for stack, count in stacks.items()}


def has_sampled_every_call():
    stacks = [stack for stack in without_marks(folded(status=None)) if "main.driver" in stack]
    return CALLERS.keys() <= {frame for stack in stacks for frame in stack}


@pytest.mark.plain
@pytest.mark.parametrize("version", ["installed", *RELEASES])
@pytest.mark.parametrize("mode, linker", [("exe", ""), pytest.param("pie", "", marks=FULL),
                                          pytest.param("pie", "-linkmode=external", marks=FULL),
                                          pytest.param("pie", "-linkmode=external -extldflags=-fuse-ld=lld", marks=FULL)])
def test_no_caller_is_skipped(version, mode, linker, start):
    build(version, "app", f"-buildmode={mode}", linker=f"-s -w {linker}", CGO_ENABLED=str(int(mode == "pie")))
    assert not re.search(r"\.symtab|debug_", run("readelf", "-SW", "app").stdout)
    record_until(start, has_sampled_every_call, "./app")
    stacks = without_marks(folded_without_kernel())
    calls = {(caller, callee) for stack in stacks if "main.driver" in stack or "main.tiny" in stack
             for caller, callee in zip(stack, stack[1:]) if callee in CALLERS and not is_in_runtime(caller, callee)}
    assert calls == {(caller, callee) for callee, caller in CALLERS.items()}
    assert_unwound(stacks, "main.driver", "runtime.goexit", "runtime.main", "main.main", "main.driver")
    line = 1 + SOURCE.read_text().partition("// line: inner")[0].count("\n")
    assert self_samples(report("--sort", "srcline"), "srcline")[f"go_calls.go:{line}"] > 0


@pytest.mark.plain
@pytest.mark.parametrize("version", ["installed", *RELEASES[1:]])
@pytest.mark.parametrize("architecture", ["amd64", pytest.param("arm64", marks=FULL), pytest.param("386", marks=FULL)])
def test_the_tables_agree_with_dwarf(version, architecture):
    """LLVM reads the DWARF of the program, and perfglass reads a build without any, at addresses all over Go's runtime."""
    build(version, "whole", linker="-compressdwarf=false", GOARCH=architecture, CGO_ENABLED="0")
    build(version, "app", linker="-s -w", GOARCH=architecture, CGO_ENABLED="0")
    _, start, offset, size = run("readelf", "-SW", "app").stdout.partition(" .text ")[2].split()[:4]
    start, offset, size = (int(number, 16) for number in (start, offset, size))
    addresses = range(start, start + size, 148)
    answers = run(tool("llvm-symbolizer"), "-e", "whole", input="\n".join(map(hex, addresses))).stdout.strip().split("\n\n")
    recording, expected = perf_data.Recording(perf_data.CALLCHAIN), {}
    for pid, (address, answer) in enumerate(zip(addresses, answers, strict=True), 1):
        names, place = answer.splitlines()[::2], re.search(r"([^/]+:\d+):\d+$", answer.splitlines()[1])[1]
        # Assembly has no inlined calls, and the padding between functions has no line.
        # DWARF omits what is inlined into the generated wrapper of a method.
        may_be_wrapper = len(names) == 1 and "(*" in names[0]
        if ".go:" in place and not place.endswith(":0") and not may_be_wrapper:
            expected[f"at-{address:x}"] = (len(names), place)
            recording.comm(pid, f"at-{address:x}", is_exec=True)
            recording.mmap(pid, str(pathlib.Path("app").resolve()), start, size, offset)
            recording.sample(pid, address, pid, [perf_data.IN_USER, address])
    recording.write("perf.data")
    depths = {stack[0]: len([frame for frame in stack[1:] if frame != "[cut]"]) for stack in folded()}
    [event] = report("--sort", "comm,srcline")["events"]
    assert {row["comm"]: (depths[row["comm"]], row["srcline"]) for row in event["rows"] if row["self"]} == expected
    assert sum(depth > 2 for depth, _ in expected.values()) > 20
