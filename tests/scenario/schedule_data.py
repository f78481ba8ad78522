"""Writes recordings in which threads run and wait at known times, in each form that is read as wall time. Times are microseconds."""
import pathlib
import struct

import perf_data
from perf_data import CALLCHAIN, IDENTIFIER, IN_USER, IP, PERIOD, TID, TIME, padded

RAW = 1 << 10
SWITCH, ATTR, TRACING_DATA, EVENT_UPDATE = 14, 64, 66, 78
SWITCH_OUT, PREEMPTED = 1 << 13, 1 << 14
INHERIT, SAMPLE_ID_ALL, USE_CLOCKID, CONTEXT_SWITCH = (1 << bit for bit in (1, 18, 25, 26))
PID, START, CODE = 77, 10**9, 0x10000
# The values of sched_switch's prev_state since Linux 4.14.
PREEMPTION, SLEEPING, UNINTERRUPTIBLE = 0x100, 1, 2
KINDS = ["other", "file", "socket", "pipe", "timer", "child", "page fault", "futex", "lock", "file lock", "poll", "signal", "thread"]
FACTS = [None, "begin", "end", "state", "run delay", "wake-up", "loss", "polling"]
RUNNING, RUNNABLE, BLOCKED, RUNNING_OR_RUNNABLE = range(4)
# Each event's type, config and period.
EVENTS = {"cpu-clock": (1, 0, 10**6), "page-faults": (1, 2, 1), "context-switches": (1, 3, 1), "wait": (1, 9, 1), "wait-fact": (1, 9, 1),
          "offcpu-time": (1, 10, 1), "sched:sched_switch": (2, 300, 1), "sched:sched_waking": (2, 301, 1)}
COMMON_FIELDS = "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n\n"
FORMATS = [f"name: {name}\nID: {number}\nformat:\n{COMMON_FIELDS}" +
           "".join(f"\tfield:int {field};\toffset:{8 + 4 * i};\tsize:4;\tsigned:1;\n" for i, field in enumerate(fields)) +
           '\nprint fmt: "-"\n'
           for name, number, fields in [("sched_switch", 300, ["prev_pid", "prev_state", "next_pid"]), ("sched_waking", 301, ["pid"])]]


def varints(*numbers):
    data = bytearray()
    for number in numbers:
        while number >= 128:
            data.append(number % 128 | 128)
            number //= 128
        data.append(number)
    return bytes(data)


def nanoseconds(time):
    return START + round(time * 1000)


def tool_record(kind, body):
    return struct.pack("<IHH", kind, 0, 8 + len(body)) + body


class Schedule(perf_data.Recording):
    """A recording of one process. Stacks are strings such as "main;read", whose names come from a jitdump."""

    def __init__(self, *events, switch_records=True, raw=True):
        super().__init__(CALLCHAIN | RAW * raw)
        self.names, self.switch_records, self.functions = list(events), switch_records, {}
        self.comm(PID, "app")

    def side_band(self, kind, body, tid, time, misc=0):
        self.add(kind, body + self.pack("iiQQ", PID, tid, nanoseconds(time), 1), misc)

    def name(self, tid, name):
        self.comm(PID, name, tid=tid)

    def born(self, tid, time, name=None):
        self.side_band(perf_data.FORK, self.pack("iiiiQ", PID, PID, tid, PID, nanoseconds(time)), tid, time)
        if name:
            self.side_band(perf_data.COMM, self.pack("ii", PID, tid) + padded(name), tid, time)

    def exits(self, tid, time):
        self.side_band(perf_data.EXIT, self.pack("iiiiQ", PID, 1, tid, 1, nanoseconds(time)), tid, time)

    def switch_in(self, tid, time):
        self.side_band(SWITCH, b"", tid, time)

    def switch_out(self, tid, time, preempted=False):
        self.side_band(SWITCH, b"", tid, time, SWITCH_OUT | PREEMPTED * preempted)

    def chain(self, stack):
        names = stack.split(";") if stack else []
        addresses = [CODE + 64 * self.functions.setdefault(name, len(self.functions)) + 8 for name in reversed(names)]
        return [IN_USER, *addresses] if addresses else []

    def event(self, name, tid, time, stack="", raw=b"", period=None, exact_time=None):
        chain, raw = self.chain(stack), raw + bytes(-(len(raw) + 4) % 8)
        body = self.pack("QQiiQQ", self.names.index(name) + 1, chain[1] if chain else 0, PID * bool(tid), tid,
                         exact_time or nanoseconds(time), period or EVENTS[name][2])
        self.add(perf_data.SAMPLE, body + self.words([len(chain), *chain]) + (self.pack("I", len(raw)) + raw if self.fields & RAW else b""))

    def traced_switch(self, tid, time, state, next_tid, stack="", kernel_tid=None):
        self.event("sched:sched_switch", tid, time, stack, self.pack("8xiii", kernel_tid or tid, state, next_tid))

    def traced_wake_up(self, waker, time, woken, in_interrupt=False):
        self.event("sched:sched_waking", waker, time, raw=self.pack("2xB5xi", 8 * in_interrupt, woken))

    def fact(self, name, time, *values, tid=0):
        self.event("wait-fact", tid, time, raw=varints(1 + len(values), FACTS.index(name), *values))

    def catch(self, tid, time, stack, kind, target="", interval=1000, address=0):
        self.event("wait", tid, time, stack, varints(4, KINDS.index(kind), interval * 1000, 0, address) + target.encode() + b"\0")

    def waits(self, tid, start, length, stack=None, kind="timer", **details):
        """One blocked interval, which a poll catches if it has a stack. Returns its end."""
        self.switch_out(tid, start)
        if stack is not None:
            self.catch(tid, start + length / 2, stack, kind, **details)
        self.switch_in(tid, start + length)
        return start + length

    def attr(self, name):
        kind, config, period = EVENTS[name]
        flags = INHERIT | SAMPLE_ID_ALL | USE_CLOCKID | CONTEXT_SWITCH * self.switch_records
        return self.pack("IIQQQQQ44xi16x", kind, 112, config, period, IDENTIFIER | IP | TID | TIME | PERIOD | self.fields, 0, flags, 1)

    def to_bytes(self):
        """The form of a pipe, in which the events' names and the tracepoints' formats are records too."""
        formats = (b"\x17\x08Dtracing0.6\0\0\x08" + self.pack("I", 4096) + b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8) +
                   self.pack("II", 0, 1) + b"sched\0" + self.pack("I", len(FORMATS)) +
                   b"".join(self.pack("Q", len(text)) + text.encode() for text in FORMATS) + bytes(16))
        head = [b"PERFILE2", self.pack("Q", 16)]
        for number, name in enumerate(self.names, 1):
            head.append(tool_record(ATTR, self.attr(name) + self.pack("Q", number)))
            head.append(tool_record(EVENT_UPDATE, self.pack("QQ", 2, number) + padded(name)))
        return b"".join([*head, tool_record(TRACING_DATA, self.pack("I", len(padded(formats)))), padded(formats), *self.records])

    def write(self, path="perf.data"):
        dump = pathlib.Path(f"{path}-jit").absolute() / f"jit-{PID}.dump"
        dump.parent.mkdir(exist_ok=True)
        dump.write_bytes(perf_data.jitdump(PID, [(0, CODE + 64 * i, 64, name) for name, i in self.functions.items()]))
        self.mmap(PID, dump, 0x1000, 0x1000)
        self.mmap(PID, "//anon", CODE, 64 * len(self.functions) + 64)
        return super().write(path)


def wall_recording(*other_events, state=RUNNING):
    """The start of a file from record --wall, with its main thread."""
    recording = Schedule("cpu-clock", "wait", "wait-fact", *other_events)
    recording.fact("begin", 0)
    recording.fact("state", 0, state, tid=PID)
    return recording
