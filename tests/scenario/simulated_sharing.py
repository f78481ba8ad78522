"""Writes the recording that c2c would make of a program if each of its threads had a CPU to itself.

step_threads.c supplies the instructions and registers of the real program, and objdump says what memory each instruction accesses.
From those come the timer samples and the watchpoint hits, so neither the scheduler nor perfglass's own decoder affects them.
"""
import collections
import dataclasses
import os
import pathlib
import random
import re
import struct
import subprocess

import perf_data
from jitter_support import MS, US, varints
from support import program, run, tool, words

START = 1000 * 10**9
LINE = 64
# The order of a signal context's registers, and that of a sample's, in which None stands for the flags and the segments.
CONTEXT_ORDER = "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip".split()
SAMPLE_ORDER = [*"rax rbx rcx rdx rsi rdi rbp rsp rip".split(), None, None, None, *CONTEXT_ORDER[:8]]
SAMPLED_REGISTERS = 0xff0fff
STEP = struct.Struct("<QQ17Q16s")
SAMPLE_CPU, BLOCK_WATCH, BLOCK_LINE_SIZE = 1 << 7, 3, 20
SIZES = {"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8, "XMMWORD": 16, "YMMWORD": 32}
# An access to a line that some thread writes draws this many times the samples of any other instruction.
STALL = 30
# As in the recorder: a round lasts 2 ms, and a watchpoint is disabled after 40 hits. A hit takes some microseconds.
ROUND_LENGTH, ROUND_INTERVAL, HITS_PER_ROUND, HIT_INTERVAL = 2 * MS, 4 * MS, 40, 6 * US
WATCHED_LINES = 3

Access = collections.namedtuple("Access", "ip address size reads writes")
Mapping = collections.namedtuple("Mapping", "start end permissions offset inode path")


@dataclasses.dataclass
class Step:
    """The registers before an instruction, and what it then accesses outside the stack."""
    registers: dict
    access: Access = None
    stores: bool = False


def disassemble(codes):
    """The length and the text of the first instruction of each piece of code. Padding between the pieces makes objdump start each at an
    instruction boundary."""
    codes = sorted(codes)
    pathlib.Path("code").write_bytes(b"".join(code.ljust(32, b"\x90") for code in codes))
    listing = run(tool("objdump"), "-Dz", "-b", "binary", "-m", "i386:x86-64", "-M", "intel", "--insn-width=15", "code").stdout
    lines = {int(at, 16): (len(data.split()), text) for at, data, text in re.findall(r"(?m)^ *(\w+):\t(.*)\t([^#\n]*)", listing)}
    return {code: lines[32 * number] for number, code in enumerate(codes)}


def decode(registers, thread_pointer, length, text):
    operand = re.search(r"(\w+) PTR (fs:)?\[?([^],\s]+)", text)
    mnemonic = text.removeprefix("lock ").split()[0]
    if not operand or "nop" in text:
        return Step(registers)
    is_target = "," not in text[:operand.start()]
    writes = mnemonic == "xchg" or (is_target and not re.fullmatch("cmp|test|call|jmp|push|i?div|i?mul", mnemonic))
    reads = not (writes and re.match("mov|set", mnemonic))
    if "rsp" in operand[3]:
        return Step(registers, stores=not reads)
    values = {**registers, "rip": registers["rip"] + length}
    address = thread_pointer * bool(operand[2])
    for sign, base, scale in re.findall(r"([-+]?)(\w+)(?:\*(\d))?", operand[3]):
        address += (values[base] if base in values else int(base, 16)) * int(sign + (scale or "1"))
    return Step(registers, Access(registers["rip"], address % 2**64, SIZES[operand[1]], reads, writes), not reads)


def read_mappings(pid):
    lines = re.findall(r"(?m)^(\w+)-(\w+) (\S+) (\w+) \S+ (\d+) *(.*)", pathlib.Path(f"maps-{pid}").read_text())
    return [Mapping(int(start, 16), int(end, 16), permissions, int(offset, 16), int(inode), path or "//anon")
            for start, end, permissions, offset, inode, path in lines]


class Thread:
    def __init__(self, path, cpu):
        self.pid, self.tid = map(int, path.name.split("-")[1:])
        self.cpu, self.mappings = cpu, read_mappings(self.pid)
        self.shared_mappings = [mapping for mapping in self.mappings if "s" in mapping.permissions]
        rows = list(STEP.iter_unpack(path.read_bytes()))
        instructions = disassemble({row[-1] for row in rows})
        self.excerpts = collections.defaultdict(list)
        for millisecond, thread_pointer, *registers, code in rows:
            self.excerpts[millisecond].append(decode(dict(zip(CONTEXT_ORDER, registers)), thread_pointer, *instructions[code]))

    def line_of(self, address):
        """Returns a key that is the same for every thread that can reach this cache line."""
        for mapping in self.shared_mappings:
            if mapping.start <= address < mapping.end:
                return "file", mapping.inode, (address - mapping.start + mapping.offset) // LINE
        return "process", self.pid, address // LINE

    def accesses(self, millisecond):
        return [step.access for step in self.excerpts.get(millisecond, []) if step.access]

    def sample(self, millisecond, written_lines, chance):
        """A sample lands just after the instruction that stalled. Most of a plain store's stall is sampled at the next store."""
        steps, weights, postponed = self.excerpts[millisecond], [], 0
        for step in steps[:-1]:
            stall = STALL if step.access and self.line_of(step.access.address) in written_lines else 0
            if step.stores:
                stall, postponed = 0.1 * stall + postponed, 0.9 * stall
            weights.append(1 + stall)
        return chance.choices(steps[1:], weights)[0].registers


class TimerRecording(perf_data.Recording):
    """Unlike its base class, it knows threads, CPUs and data mappings, and has registers without a stack."""

    def __init__(self):
        super().__init__(SAMPLE_CPU | perf_data.REGS_USER, registers=SAMPLED_REGISTERS)

    def add_side_band(self, kind, body, pid, time, misc=perf_data.USER_MODE):
        self.add(kind, body + self.pack("iiQQQ", pid, pid, time, 0, 1), misc)

    def add_mapping(self, pid, mapping):
        protection = sum(1 << bit for bit in range(3) if mapping.permissions[bit] != "-")
        is_shared = "s" in mapping.permissions
        body = self.pack("iiQQQ8xQ8xII", pid, pid, mapping.start, mapping.end - mapping.start, mapping.offset, mapping.inode * is_shared,
                         protection, 1 if is_shared else 2)
        is_data = 0 if "x" in mapping.permissions else 1 << 13
        self.add_side_band(perf_data.MMAP2, body + perf_data.padded(mapping.path), pid, 1, perf_data.USER_MODE | is_data)

    def add_sample(self, thread, time, registers, cpu=None):
        cpu = thread.cpu if cpu is None else cpu
        self.add(perf_data.SAMPLE, self.pack("QQiiQQQ", 1, registers["rip"], thread.pid, thread.tid, START + time, cpu, MS) +
                 self.words([2, *(registers.get(name, 0) for name in SAMPLE_ORDER)]))


def appendix(blocks):
    """One zstd frame, whose blocks are stored without compression."""
    contents = b"".join(varints(number, len(block)) + block for number, block in blocks.items())
    pieces = [contents[at:at + 1024] for at in range(0, len(contents), 1024)]
    return b"PERFGLAS\1\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(contents)) + b"".join(
        (len(piece) << 3 | (number == len(pieces))).to_bytes(3, "little") + piece for number, piece in enumerate(pieces, 1))


class Simulation:
    def __init__(self, *command):
        stepper = program("step_threads.c", "-shared", "-fPIC", "-mno-red-zone")
        process = subprocess.Popen(words(command), env={**os.environ, "LD_PRELOAD": str(stepper)})
        assert process.wait() == 0
        # In the order in which they were started, even if the ids wrapped around meanwhile.
        paths = sorted(pathlib.Path().glob("steps-*"), key=lambda path: (int(path.name.split("-")[2]) - process.pid) % 2**32)
        self.threads = [Thread(path, cpu) for cpu, path in enumerate(path for path in paths if path.stat().st_size)]

    def hits(self, start, has_turn):
        """Makes the watchpoint hits of one round. The lines that are used most are watched in turn, even those that have one user or no
        writer."""
        uses = collections.Counter(thread.line_of(access.address) for thread in self.threads for access in thread.accesses(start // MS))
        lines, hits = [line for line, _ in uses.most_common(WATCHED_LINES)] or [None], []
        line = lines[start // ROUND_INTERVAL % len(lines)]
        for thread in self.threads:
            on_line = {millisecond: [access for access in thread.accesses(millisecond) if thread.line_of(access.address) == line]
                       for millisecond in range(start // MS, (start + ROUND_LENGTH) // MS + 1)}
            times = [time for time in range(start + thread.cpu * US, start + ROUND_LENGTH, HIT_INTERVAL)
                     if on_line[time // MS] and has_turn(thread.cpu, time)]
            for number, time in enumerate(times[:HITS_PER_ROUND]):
                access = on_line[time // MS][number % len(on_line[time // MS])]
                hits.append((START + time, access.ip, access.address, thread.pid, thread.tid, thread.cpu, access.size,
                             access.reads | access.writes << 1))
        return sorted(hits)

    def write(self, watchpoints=True, has_turn=lambda cpu, time: True, samples_elsewhere=0, cpu_of=lambda number, millisecond: number,
              line_size=LINE):
        """`has_turn` keeps a thread off the watched line at times. The timer still finds each thread there in every millisecond.

        `cpu_of` places a thread for the timer, and gives None while the thread waits for a CPU.
        """
        recording = TimerRecording()
        for pid, mappings in {thread.pid: thread.mappings for thread in self.threads}.items():
            recording.comm(pid, "program")
            for mapping in mappings:
                recording.add_mapping(pid, mapping)
        written = {thread.line_of(access.address) for thread in self.threads for millisecond in thread.excerpts
                   for access in thread.accesses(millisecond) if access.writes}
        for thread in self.threads:
            recording.comm(thread.pid, f"worker-{thread.cpu}", tid=thread.tid)
            chance = random.Random(thread.cpu)
            for millisecond in thread.excerpts:
                if (cpu := cpu_of(thread.cpu, millisecond)) is not None:
                    recording.add_sample(thread, millisecond * MS + thread.cpu * 150 * US, thread.sample(millisecond, written, chance), cpu)
        end = max(max(thread.excerpts) for thread in self.threads) * MS
        for number in range(1, samples_elsewhere + 1):
            recording.add_sample(self.threads[0], end + number * MS, {"rip": 0})
        self.rounds = [self.hits(start, has_turn) for start in range(ROUND_INTERVAL, end, ROUND_INTERVAL) if watchpoints]
        block = b"".join(varints(len(hits)) + b"".join(struct.pack("<QQQiiiBB", *hit) for hit in hits) for hits in self.rounds)
        pathlib.Path("perf.data").write_bytes(recording.to_bytes() + appendix({BLOCK_WATCH: block, BLOCK_LINE_SIZE: varints(line_size)}))
