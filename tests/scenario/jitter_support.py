"""Writes saved jitter runs from the format's description, and looks into results."""
import pathlib
import struct

from support import as_json

US, MS, SECOND = 1000, 10**6, 10**9
KINDS = ["irq", "softirq", "nmi", "task", "fault", "smi", "frequency", "steal", "outside", "unknown"]
EVIDENCE = ["traced", "counted", "inferred", "none"]
START = 1000 * SECOND


def varints(*numbers):
    out = bytearray()
    for number in map(int, numbers):
        while number >= 128:
            out.append(number & 127 | 128)
            number >>= 7
        out.append(number)
    return bytes(out)


def record(kind, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, 0, 8 + len(body)) + body


class Run:
    """A run on CPU 0, in pipe mode. Gaps may be added in any order."""

    def __init__(self, version=1, source=0):
        self.entries = [varints(1, version, source, US) + b"rdtsc\0"]
        self.causes = {}
        self.gaps = []
        self.counts = []

    def cause(self, kind, evidence, name):
        if (kind, evidence, name) not in self.causes:
            number = self.causes[kind, evidence, name] = len(self.causes)
            self.entries.append(varints(2, number, KINDS.index(kind), EVIDENCE.index(evidence)) + name.encode() + b"\0")
        return self.causes[kind, evidence, name]

    def gap(self, time, length, cause=None, speed=0, thread=()):
        parts = [1, self.cause(*cause), length, 1] if cause else [0]
        self.gaps.append((time, varints(3, 0, START + time, length, speed, *parts, *thread)))

    def count(self, kind, name, events, ns=0, period=0):
        self.counts.append(varints(4, 0, self.cause(kind, "counted", name), 0, events, ns, period))

    def write(self, seconds, path="run.data"):
        interval = varints(5, 0, seconds * SECOND, 1000, 11500, 0, 0, 0, 0, 0)
        entries = [*self.entries, *(entry for _, entry in sorted(self.gaps)), *self.counts, interval]
        attr = struct.pack("<IIQQQ", 1, 64, 9, 1, 1 << 10).ljust(64, b"\0")
        head = b"PERFILE2" + struct.pack("<Q", 16) + record(64, attr + struct.pack("<Q", 1))
        name = record(78, struct.pack("<QQ", 2, 1) + b"jitter-gap\0")
        samples = (record(9, struct.pack("<I", len(entry) + -(len(entry) + 4) % 8) + entry) for entry in entries)
        pathlib.Path(path).write_bytes(head + name + b"".join(samples))
        return path

    def report(self, seconds):
        return as_json("jitter", "-i", self.write(seconds))["cpus"][0]


class ThreadRun(Run):
    """A run of the threads of process 7, each of which was measured for half a second."""

    def __init__(self, name="worker"):
        super().__init__(version=2, source=5)
        self.frames = {}
        self.entries += [varints(10, 7, tid, SECOND // 2) + name.encode() + b"\0" for tid in (7, 8)]

    def gap(self, time, length, cause, tid=7, stack=()):
        frame = 0
        for name in stack:
            if (frame, name) not in self.frames:
                self.frames[frame, name] = len(self.frames) + 1
                self.counts.append(varints(11, len(self.frames), frame, 1) + name.encode() + b"\0")
            frame = self.frames[frame, name]
        super().gap(time, length, cause, thread=(7, tid, frame))


def total(cpu, key="gaps", name="", **wanted):
    """The sum over the causes that have these members, and `name` in their names."""
    return sum(cause[key] for cause in cpu["causes"] if name in cause["name"] and wanted.items() <= cause.items())


def check_sums(cpu):
    assert total(cpu, "ns") == cpu["gap_ns"]
    assert total(cpu, "led") == cpu["gaps"]
