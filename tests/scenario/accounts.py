"""Writes recordings that carry the kernel's totals, as docs/formats.md describes them, independently of perfglass's writer."""
import pathlib
import struct

import perf_data

MS = 10**6
START = 10**9
CPU_CLOCK, PAGE_FAULTS, CYCLES = (1, 0), (1, 2), (0, 0)
READ = 8
FORBIDDEN, DETACHED = 1, 2
TOTALS = ("cpu_time", "kernel_time", "kernel_refused", "paranoid_plus_one", "stack_size", "lost_side_band", "resynchronisations",
          "max_sample_rate", "is_snapshot", "elapsed_time", "cpu_time_error", "forbidden_time", "detached_time", "eventless_time",
          "stolen_time", "threads", "cpus", "is_system_wide", "ran_to_end", "survivors", "runnable_survivors", "runnable_time",
          "unsplit_time", "deep_stacks_read", "deep_stacks_missed", "deep_stacks_refused", "aliased_per_million", "interpreted_captured",
          "interpreted_missed", "interpreted_refused", "interpreted_unknown_version", "interpreted_unknown_build")
EVENT_TOTALS = ("count", "enabled", "running", "timer_period", "given_up")
FUNCTIONS = ("main", "alpha", "beta", "delta")


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def numbers(values):
    return b"".join(map(varint, [len(values), *values]))


def block(number, contents):
    return varint(number) + varint(len(contents)) + contents


def zstd_frame(contents):
    """One uncompressed block."""
    return struct.pack("<IBI", 0xFD2FB528, 0xA0, len(contents)) + (len(contents) << 3 | 1).to_bytes(3, "little") + contents


class AccountedRecording(perf_data.Recording):
    """Its samples, at 1,000 Hz, are in FUNCTIONS, which a jitdump of each process names."""

    def __init__(self, events=(CPU_CLOCK,), user_only=False):
        super().__init__(perf_data.CALLCHAIN, events=events)
        self.user_only, self.time, self.unsampled = user_only, START, b""

    def attr(self, kind, config):
        attr = bytearray(super().attr(kind, config))
        attr[32] = 7  # read_format: the two times, and the id
        attr[40] |= self.user_only << 5
        return bytes(attr)

    def process(self, pid, name):
        dump = pathlib.Path(f"jit-{pid}.dump").absolute()
        dump.write_bytes(perf_data.jitdump(pid, [(0, 0x10000 + 64 * i, 64, function) for i, function in enumerate(FUNCTIONS)]))
        self.comm(pid, name)
        self.mmap(pid, dump, 0x1000, 0x1000)
        self.mmap(pid, "//anon", 0x10000, 64 * len(FUNCTIONS))

    def run(self, pid, function, samples, period=MS, events=(0,), step=MS):
        leaf = 0x10008 + 64 * FUNCTIONS.index(function)
        for _ in range(samples):
            self.time += step
            for event in events:
                self.sample(pid, leaf, self.time, [perf_data.IN_USER, leaf, 0x10008], event=event, period=period)

    def task_time(self, pid, time, has_ended=True):
        self.add_side_band(READ, self.pack("iiQQQQ", pid, pid, time, time * has_ended, time, 1), pid, self.time)

    def lose(self, count):
        self.add_side_band(perf_data.LOST, self.words([1, count]), -1, self.time)

    def throttle(self):
        self.add_side_band(perf_data.THROTTLE, self.words([self.time, 1, 1]), -1, self.time)

    def without_events(self, cause, pid, name, time):
        self.unsampled += numbers([cause, pid, 1, time]) + name.encode() + b"\0"

    def finish(self, cpu_time, path="perf.data", event=None, **totals):
        """Writes the file. The totals that are not given are those of one busy thread on one CPU."""
        totals = {"cpu_time": cpu_time, "elapsed_time": cpu_time, "threads": 1, "cpus": 1, "ran_to_end": 1, "paranoid_plus_one": 3,
                  "kernel_refused": int(self.user_only), **totals}
        assert set(totals) <= set(TOTALS)
        account = numbers([totals.get(name, 0) for name in TOTALS])
        for kind in self.events:
            counted = {"count": cpu_time, "enabled": cpu_time, "running": cpu_time,
                       "timer_period": MS * (kind == CPU_CLOCK), **(event or {})}
            account += numbers([counted.get(name, 0) for name in EVENT_TOTALS])
        pathlib.Path(path).write_bytes(self.to_bytes() + b"PERFGLAS\1" + zstd_frame(block(2, account) + block(4, self.unsampled)))
        return path
