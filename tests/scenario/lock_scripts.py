"""Writes recordings of `record --wall` with known lock waits, as docs/formats.md describes them. Times are microseconds."""
import pathlib

import perf_data
from perf_data import CALLCHAIN, IN_USER, SAMPLE

PID, RAW, SWITCH, EVENT_UPDATE, SWITCH_OUT = 77, 1 << 10, 14, 78, 1 << 13
WAIT, WAIT_FACT, LOCK_FACT = 2, 3, 4
BEGIN, END, STATE, FUTEX_WAIT, FUTEX_WAKE, UNTRACED, TRACING = 1, 2, 3, 8, 9, 10, 11
TIMER, LOCK = 4, 8
BUDGET, REGISTERS_TAKEN = 1, 7
MUTEX, WAIT_PRIVATE, WAKE_PRIVATE = 0x5000000, 128, 129


def leb128(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + leb128(number >> 7)


class Script(perf_data.Recording):
    def __init__(self, tids):
        super().__init__(CALLCHAIN | RAW, events=((1, 0), (1, 9), (1, 9), (1, 9)))
        self.functions = []
        for event, name in ((WAIT, "wait"), (WAIT_FACT, "wait-fact"), (LOCK_FACT, "lock-fact")):
            self.add(EVENT_UPDATE, self.words([2, event]) + perf_data.padded(name), 0)
        self.comm(PID, "app")
        self.mmap(PID, pathlib.Path(f"jit-{PID}.dump").absolute(), 0x1000, 0x1000)
        self.mmap(PID, "//anon", 0x10000, 0x10000)
        self.event(WAIT_FACT, 0, 0, [BEGIN])
        for tid in tids:
            self.comm(PID, "app", tid=tid)
            self.event(WAIT_FACT, tid, 0, [STATE, 0])

    def attr(self, kind, config):
        attr = bytearray(super().attr(kind, config))
        attr[43] |= (config == 9) << 2  # context_switch
        return bytes(attr)

    def event(self, event, tid, time, numbers, stack=""):
        """`stack` has the functions' names, outermost first."""
        self.functions += [name for name in dict.fromkeys(stack.split()) if name not in self.functions]
        chain = [0x10008 + 64 * self.functions.index(name) for name in reversed(stack.split())]
        raw = b"".join(map(leb128, [len(numbers), *numbers])) + b"\0"
        raw += bytes(-(len(raw) + 4) % 8)
        body = self.pack("QQiiQQ", event, (chain or [0])[0], PID if tid else 0, tid, 10**9 + time * 1000, 1)
        self.add(SAMPLE, body + self.words([len(chain) + 1, IN_USER, *chain]) + self.pack("I", len(raw)) + raw)

    def sleep(self, tid, start, end):
        for time, misc in ((start, SWITCH_OUT), (end, 0)):
            self.add(SWITCH, self.pack("iiQQ", PID, tid, 10**9 + time * 1000, WAIT), misc)

    def ask(self, tid, time, function, mutex=MUTEX):
        self.event(LOCK_FACT, tid, time, [FUTEX_WAIT, mutex, WAIT_PRIVATE, 2, 1], f"main {function} pthread_mutex_lock")

    def wait(self, tid, start, end, function):
        self.ask(tid, start, function)
        self.sleep(tid, start + 1, end)

    def release(self, tid, time, function, mutex=MUTEX):
        self.event(LOCK_FACT, tid, time, [FUTEX_WAKE, mutex, WAKE_PRIVATE, 1, 1], f"main {function} pthread_mutex_unlock")

    def catch(self, tid, time, stack, owner=None):
        self.event(WAIT, tid, time, [LOCK, 10**6, 0, MUTEX, WAIT_PRIVATE, 2, owner] if owner else [TIMER, 10**6], stack)

    def trace(self, time):
        self.event(LOCK_FACT, 0, time, [TRACING])

    def stop(self, time, cause):
        self.event(LOCK_FACT, 0, time, [UNTRACED, cause])

    def finish(self, time):
        self.event(WAIT_FACT, 0, time, [END])
        entries = [(0, 0x10000 + 64 * index, 64, name) for index, name in enumerate(self.functions)]
        pathlib.Path(f"jit-{PID}.dump").write_bytes(perf_data.jitdump(PID, entries))
        return self
