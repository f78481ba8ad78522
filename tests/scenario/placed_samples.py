"""Constructs recordings of tests/programs/annotated.c, with samples at instructions that objdump finds."""
import platform
import re

import pytest

import perf_data
from support import PROGRAMS, program, run, tool

SOURCE = PROGRAMS / "annotated.c"
MAPPED_AT = 0x7000_0000


def line_of(comment):
    return next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if f"/* {comment} */" in text)


class Program:
    def __init__(self, *flags):
        if platform.machine() != "x86_64":
            pytest.skip("the samples are placed at x86-64 instructions")
        self.path = program("annotated.c", *flags)
        self.listing = run(tool("objdump"), "-d", "--no-show-raw-insn", self.path).stdout
        self.first_address = 0x400000 if "-no-pie" in flags else 0
        self.build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run(tool("readelf"), "-n", self.path).stdout)[1])

    def at(self, function, pattern, after=0):
        """The run-time address of a function's first instruction that matches, or of a later one."""
        body = self.listing.split(f"<{function}>:\n")[1].split("\n\n")[0]
        instructions = re.findall(r"(\w+):\t(.*)", body)
        index = next(i for i, (_, text) in enumerate(instructions) if re.search(pattern, text))
        return int(instructions[index + after][0], 16) - self.first_address + MAPPED_AT

    def map_into(self, recording, pid):
        recording.comm(pid, "annotated")
        recording.mmap(pid, self.path, MAPPED_AT, 0x10000, build_id=self.build_id)

    def write(self, path="perf.data"):
        """Of 100 samples, leaf has 50 in its multiplication, 20 in its store and 10 in its loop's jump. `other` has 20."""
        in_main = self.at("main", "call.*<caller>", after=1)
        to_leaf = [self.at("caller", "call.*<leaf>", after=1), in_main]
        stacks = [(50, [self.at("leaf", "imul"), *to_leaf]), (20, [self.at("leaf", "counters"), *to_leaf]),
                  (10, [self.at("leaf", r"\b(jg|jl) "), *to_leaf]),
                  (20, [self.at("other", "idiv"), self.at("caller", r"call +\*", after=1), in_main])]
        recording = perf_data.Recording(perf_data.CALLCHAIN)
        self.map_into(recording, 77)
        chains = [chain for count, chain in stacks for _ in range(count)]
        for index, chain in enumerate(chains):
            recording.sample(77, chain[0], 10**9 + index * 10**6, [perf_data.IN_USER, *chain], period=10**6)
        return recording.write(path)
