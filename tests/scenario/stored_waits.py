"""Reads the switches, waits and facts of a `record --wall` file as docs/formats.md describes them, without perfglass.

The file may still be growing. It must have been recorded with one sampling event, and without the CPU field.
"""
import collections
import dataclasses
import pathlib
import struct

KINDS = ["other", "file", "socket", "pipe", "timer", "child", "page fault", "futex", "lock", "file lock", "poll", "signal", "thread",
         "stopped"]
FACTS = [None, "begin", "end", "state", "run delay", "wake-up", "loss", "polling"]
RUNNING, RUNNABLE, BLOCKED, RUNNING_OR_RUNNABLE = range(4)
YAMA, UNREADABLE, NO_KERNEL_STACKS, NO_WAKE_UPS = 1, 2, 4, 8
COMM, FORK, SAMPLE, SWITCH, EVENT_UPDATE = 3, 7, 9, 14, 78
SWITCH_OUT, PREEMPTED = 1 << 13, 1 << 14

Switch = collections.namedtuple("Switch", "time state")
Fact = collections.namedtuple("Fact", "time type tid values")
Wait = collections.namedtuple("Wait", "time tid kind object chain run_delay other_tid")


def numbers_and_text(raw, count):
    rest = iter(raw)

    def number():
        value = shift = 0
        while (byte := next(rest)) & 128:
            value, shift = value | (byte & 127) << shift, shift + 7
        return value | byte << shift

    numbers = [number() for _ in range(number())]
    return (numbers + [0] * count)[:count], bytes(rest).split(b"\0")[0].decode()


@dataclasses.dataclass
class Stored:
    names: dict = dataclasses.field(default_factory=dict)  # by tid
    switches: dict = dataclasses.field(default_factory=lambda: collections.defaultdict(list))  # by tid, in time order
    waits: list = dataclasses.field(default_factory=list)
    facts: list = dataclasses.field(default_factory=list)

    def tid_of(self, name):
        return next((tid for tid, known in self.names.items() if known == name[:15]), None)

    def last_wait(self, name):
        return max((wait for wait in self.waits if wait.tid == self.tid_of(name)), default=None)

    def facts_of(self, kind, tid=None):
        return [fact for fact in self.facts if fact.type == kind and tid in (None, fact.tid)]

    def limits(self):
        return self.facts_of("polling")[-1].values[3]

    def around(self, wait):
        """The thread's switches before and after a wait's time. Each is None if the recording has none."""
        switches = self.switches[wait.tid]
        return (max((switch for switch in switches if switch.time <= wait.time), default=None),
                min((switch for switch in switches if switch.time > wait.time), default=None))

    def add_sample(self, event, body):
        tid, time = struct.unpack_from("<iQ", body, 20)
        if event == "wait":
            [depth] = struct.unpack_from("<Q", body, 32)
            numbers, text = numbers_and_text(body[44 + 8 * depth:], 7)
            chain = struct.unpack_from(f"<{depth}Q", body, 40)
            self.waits.append(Wait(time, tid, KINDS[numbers[0]], text, chain, numbers[2] - 1, numbers[6]))
        elif event == "wait-fact":
            numbers, _ = numbers_and_text(body[36:], 5)
            self.facts.append(Fact(time, FACTS[numbers[0]], tid, numbers[1:]))


def read(path="perf.data"):
    stored, events = Stored(), {}
    data = pathlib.Path(path).read_bytes() if pathlib.Path(path).exists() else bytes(56)
    position, size = struct.unpack_from("<QQ", data, 40)
    end = min(position + size, len(data))
    while position < end:
        kind, misc, size = struct.unpack_from("<IHH", data, position)
        body = data[position + 8:position + size]
        position += size
        if kind == EVENT_UPDATE:
            events[body[8:16]] = body[16:].split(b"\0")[0].decode()
        elif kind == COMM:
            stored.names[struct.unpack_from("<i", body, 4)[0]] = body[8:].split(b"\0")[0].decode()
        elif kind == SWITCH:
            tid, time = struct.unpack_from("<iQ", body, 4)
            stored.switches[tid].append(Switch(time, RUNNING if not misc & SWITCH_OUT else RUNNABLE if misc & PREEMPTED else BLOCKED))
        elif kind == SAMPLE:
            stored.add_sample(events.get(body[:8]), body)
    for switches in stored.switches.values():
        switches.sort()
    return stored
