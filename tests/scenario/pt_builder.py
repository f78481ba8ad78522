"""Intel PT recordings with a known answer: single-stepped paths, run on made-up CPUs and written as perf does.

As a program, `pt_builder.py FILE MEGABYTES COMMAND...` writes a large recording for the benchmark.
"""
import collections
import dataclasses
import functools
import pathlib
import re
import struct
import sys
import tempfile

import pt_encoder
from pt_encoder import FUP, TIP, TIP_PGD, TIP_PGE, Encoder
from support import program, run

Step = collections.namedtuple("Step", "ip size kind")
Mapping = collections.namedtuple("Mapping", "start size offset path")
PMU_TYPE, FIRST_PID, EVENT_ID = 8, 700, 1
START_TICKS, TIME_ZERO = 2_000_000_000_000, 5_000_000_000
KERNEL_TEXT = 0xffffffff81000000
CYC_BIT, MTC_BIT, TSC_BIT, NORETCOMP_BIT, BRANCH_BITS, MTC_PERIOD_BITS = 1 << 1, 1 << 9, 1 << 10, 1 << 11, 0x2001, 0xf << 14
INTERRUPT_TICKS, SYSCALL_TICKS = 8000, 1500


def nanoseconds(ticks):
    return TIME_ZERO + ticks // 2


@functools.cache
def true_path(*command):
    """The Steps that a command takes, with each Mapping before its first use."""
    with tempfile.NamedTemporaryFile("r") as file:
        run(program("pt_step.c", "-lZydis"), file.name, *command, env={})
        path = []
        for words in map(str.split, file):
            if words[0] == "map":
                start, end = (int(bound, 16) for bound in words[1].split("-"))
                path.append(Mapping(start, end - start, int(words[3], 16), words[6]))
            else:
                path.append(Step(int(words[0], 16), int(words[1]), sys.intern(words[2])))
        return path


def vmlinux():
    return program("pt_kernel.S", "-nostdlib", "-static", f"-Wl,-Ttext={KERNEL_TEXT:#x},-e,_text")


def kernel_path(entry):
    """What tests/programs/pt_kernel.S runs for a system call or an interrupt."""
    start, size = (KERNEL_TEXT + 1, 3) if entry == "syscall" else (KERNEL_TEXT + 12, 2)
    work = KERNEL_TEXT + 22
    return [Step(start, 3, "on"), Step(start + 3, 5, "call"), Step(work, 1, "on"), Step(work + 1, 1, "ret"), Step(start + 8, size, "far")]


@dataclasses.dataclass
class Options:
    timing: str = "mtc"  # "", "tsc", "mtc" or "cyc"
    cpus: int = 0  # 0: one trace for each thread
    tasks: int = 1
    kernel: bool = False
    deferred: bool = False
    compress_returns: bool = True
    long_tnt: bool = False
    psb_period: int = 2048
    time_slice: int = 20011
    interrupt_every: int = 0
    only: range = None  # an address filter
    # By step: ("overflow", steps lost), ("stall", ticks), ("ratio", ratio, ticks), ("write", payload), ("interrupt",),
    # and a transaction's ("begin",), ("commit",) or ("abort",)
    incidents: dict = dataclasses.field(default_factory=dict)


class Trace:
    """Runs copies of a path as processes. `truth` has the addresses that each ran, and `happened` the time of each injected incident."""

    def __init__(self, path, options=Options(), start=START_TICKS):
        self.options, self.records, self.happened = options, [], {}
        self.truth = collections.defaultdict(list)
        self.encoders = [Encoder(options.timing, options.deferred, options.compress_returns, options.long_tnt)
                         for _ in range(options.cpus or options.tasks)]
        self.steps, self.mappings = [], collections.defaultdict(list)
        for item in path:
            (self.steps if isinstance(item, Step) else self.mappings[len(self.steps)]).append(item)
        self.ticks, self.interrupts, self.preemptions = start, 0, 0
        # A path that does not end in a system call stops before its last step.
        count = len(self.steps) - (self.steps[-1].kind != "syscall")
        for turn, first in enumerate(range(0, count, options.time_slice)):
            ends = []
            for task in range(options.tasks):
                self.cpu = (turn + task) % options.cpus if options.cpus else task
                self.pid, self.encoder = FIRST_PID + task, self.encoders[self.cpu]
                self.run_slice(first, min(first + options.time_slice, count))
                ends.append(self.encoder.ticks)
            self.ticks = max(ends) + 2 * pt_encoder.MTC_TICKS

    def record(self, kind, misc, body, ticks=None):
        time = nanoseconds(self.encoder.ticks if ticks is None else ticks)
        body += bytes(-len(body) % 8) + struct.pack("IIQIIQ", self.pid, self.pid, time, self.cpu, 0, EVENT_ID)
        self.records.append(struct.pack("IHH", kind, misc, 8 + len(body)) + body)

    def map(self, index):
        for start, size, offset, path in self.mappings.get(index, ()):
            self.record(10, 2, struct.pack("IIQQQ24xII", self.pid, self.pid, start, size, offset, 5, 2) + path.encode() + b"\0")

    def run_slice(self, first, end):
        encoder = self.encoder
        encoder.ticks, self.enabled = max(encoder.ticks + 100, self.ticks), False
        if not first:
            self.record(3, 0x2000, struct.pack("II", self.pid, self.pid) + b"traced%d\0" % self.pid)
            self.record(12, 0, struct.pack("II", self.pid, self.pid))
        self.map(first)
        self.record(14, 0, b"")
        encoder.ticks += 10
        encoder.psb(None)
        index = first
        while index < end:
            index += self.meet_incident(index, end)
            self.run_step(index, index + 1 == end)
            index += 1
        if self.enabled:
            self.preemptions += 1
            encoder.send(FUP, self.steps[end].ip)
            encoder.send(TIP_PGD, None)
        self.record(14, 0x2000, b"", encoder.ticks + 10)

    def enable(self, ip):
        if not self.enabled and (not self.options.only or ip in self.options.only):
            self.encoder.send(TIP_PGE, ip)
            self.enabled = True

    def meet_incident(self, index, end):
        """Returns how many steps the trace loses. An overflow is over before `end`, where the task leaves the CPU."""
        encoder, ip, every = self.encoder, self.steps[index].ip, self.options.interrupt_every
        self.enable(ip)
        kind, *values = self.options.incidents.get(index) or ["interrupt" if every and index % every == every - 1 else ""]
        if kind:
            encoder.flush()
            self.happened[index] = nanoseconds(encoder.ticks)
        if kind == "interrupt" and self.enabled:
            self.interrupts += 1
            encoder.send(FUP, ip)
            self.run_in_kernel("interrupt", INTERRUPT_TICKS, index)
            self.enable(ip)
        elif kind in ("stall", "ratio"):
            encoder.pass_time(values[-1], clock_runs=kind == "stall")
            if kind == "ratio":
                encoder.set_ratio(values[0])
        elif kind in ("begin", "commit", "abort"):
            encoder.transaction(kind, ip)
        elif kind == "write":
            encoder.write(values[0], ip)
        elif kind == "overflow":
            lost = min(values[0], end - 1 - index)
            encoder.overflow(self.steps[index + lost].ip)
            return lost
        return 0

    def run_in_kernel(self, entry, ticks, next_index, maps=False):
        encoder, path = self.encoder, kernel_path(entry)
        traced = self.options.kernel and next_index < len(self.steps)
        encoder.send(TIP if traced else TIP_PGD, path[0].ip if traced else None)
        encoder.pass_time(ticks // 2)
        if maps:
            self.map(next_index)
        encoder.pass_time(ticks // 2)
        if not self.options.timing or self.options.timing == "tsc":
            encoder.psb(path[0].ip if traced else None)
        self.enabled = traced
        for step, target in zip(path, [*path[1:], self.steps[next_index]]) if traced else ():
            self.retire(step, target.ip)

    def retire(self, step, target):
        encoder, behind = self.encoder, step.ip + step.size
        self.truth[self.pid].append(step.ip)
        if step.kind == "icall" or (step.kind == "call" and target != behind):
            encoder.call(behind)
        if self.options.only and target not in self.options.only:
            encoder.returns = encoder.returns[:-1] if step.kind == "ret" else encoder.returns
            encoder.send(TIP_PGD, target)
            self.enabled = False
        elif step.kind == "jcc":
            encoder.bit(target != behind)
        elif step.kind == "ret":
            encoder.ret(target)
        elif step.kind in ("icall", "ijmp"):
            encoder.indirect(target)
        elif step.kind == "far":
            encoder.send(TIP, target)

    def run_step(self, index, ends_slice):
        encoder, step = self.encoder, self.steps[index]
        if len(encoder.data) - encoder.last_psb >= self.options.psb_period:
            encoder.psb(step.ip if self.enabled else None)
        encoder.pass_time(1)
        if not self.enabled:
            self.map(index + 1)
        elif step.kind == "syscall":
            self.truth[self.pid].append(step.ip)
            self.run_in_kernel("syscall", SYSCALL_TICKS, index + 1, maps=not ends_slice)
        else:
            self.retire(step, self.steps[index + 1].ip)

    def config(self):
        timing = self.options.timing
        return (BRANCH_BITS | TSC_BIT * bool(timing) | CYC_BIT * (timing == "cyc") | NORETCOMP_BIT * (not self.options.compress_returns)
                | (MTC_BIT | pt_encoder.MTC_SHIFT << 14) * (timing in ("mtc", "cyc")))

    def auxtrace(self, queue, offset, data):
        data = bytes(data) + bytes(-len(data) % 8)
        tid, cpu = (-1, queue) if self.options.cpus else (FIRST_PID + queue, -1)
        return struct.pack("IHHQQQIiiI", 71, 0, 48, len(data), offset, self.ticks, queue, tid, cpu, 0) + data

    def whole(self, size=30001):
        """Splits all packets into records. If `size` is a multiple of 8, a record may end anywhere. Otherwise it ends at a PSB packet."""
        for queue, encoder in enumerate(self.encoders):
            start, data = 0, encoder.data
            while start < len(data):
                end = start + size if size % 8 == 0 else data.find(pt_encoder.packet(pt_encoder.PSB), start + size) % (len(data) + 1)
                yield self.auxtrace(queue, start, data[start:end])
                start = end

    def save(self, path="perf.data", auxtraces=None, snapshot=False):
        exclusions = 1 << 20 if self.options.kernel else 3 << 5
        flags = exclusions | 1 << 8 | 1 << 9 | 1 << 18 | 1 << 23 | 1 << 24 | 1 << 26
        attr = struct.pack("IIQQQQQ", PMU_TYPE, 112, self.config(), 1, 0x10087, 4, flags).ljust(112, b"\0")
        info = struct.pack("IHHQ17Q", 70, 0, 152, 1, PMU_TYPE, 31, 1 << 30, TIME_ZERO, 1, TSC_BIT, NORETCOMP_BIT,
                           2 * bool(self.options.cpus), snapshot, bool(self.options.cpus), MTC_BIT, MTC_PERIOD_BITS,
                           pt_encoder.TICKS_PER_CRYSTAL, 1, CYC_BIT, pt_encoder.NOMINAL_RATIO, 0)
        name = struct.pack("IHHQQ16s", 78, 0, 40, 2, EVENT_ID, b"intel_pt//" + b"u" * (not self.options.kernel))
        kernel = struct.pack("IHHiIQQQ24s32x", 1, 1, 96, -1, 0, KERNEL_TEXT, 1 << 20, KERNEL_TEXT, b"[kernel.kallsyms]_text")
        data = b"".join([name, info, kernel * self.options.kernel, *(self.whole() if auxtraces is None else auxtraces), *self.records])
        header = struct.pack("8s9Q24x", b"PERFILE2", 104, 128, 112, 128, 240, len(data), 0, 0, 1 << 18)
        empty_index = struct.pack("QQQ", 240 + len(data) + 16, 8, 0)
        pathlib.Path(path).write_bytes(header + struct.pack("Q", EVENT_ID) + attr + struct.pack("QQ", 104, 8) + data + empty_index)
        return path


def write_large(path, megabytes, command):
    """Repeats one run's trace with later times. Its MTC packets stay right, because each copy is shifted by a whole number of wrap-arounds
    of the MTC counter."""
    trace = Trace(true_path(*command), Options(cpus=2, tasks=2, psb_period=16384, interrupt_every=100003, time_slice=200003))
    turn = pt_encoder.TICKS_PER_CRYSTAL << 16
    length = (trace.ticks - START_TICKS) // turn * turn + turn
    switches = [record for record in trace.records if record[0] == 14]
    originals = [bytes(encoder.data) for encoder in trace.encoders]
    stamp = re.compile(b"(?<=" + re.escape(pt_encoder.packet(pt_encoder.PSB)) + b"\x19).{7}", re.DOTALL)
    delay = 0
    for delay in range(length, (megabytes * 10**6 // sum(map(len, originals)) + 1) * length, length):
        for encoder, data in zip(trace.encoders, originals):
            encoder.data += stamp.sub(lambda tsc: (int.from_bytes(tsc[0], "little") + delay).to_bytes(7, "little"), data)
        trace.records += [old[:16] + struct.pack("Q", struct.unpack_from("Q", old, 16)[0] + delay // 2) + old[24:] for old in switches]
    trace.ticks += delay
    trace.save(path, trace.whole(1000001))


if __name__ == "__main__":
    write_large(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
