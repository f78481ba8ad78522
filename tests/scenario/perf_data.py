"""Writes perf.data and jitdump files with known contents, independently of perfglass's own writer."""
import pathlib
import struct

IP, TID, TIME, READ, CALLCHAIN, PERIOD, BRANCHES, REGS_USER, STACK_USER, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 4, 5, 8, 11, 12, 13, 16))
MMAP, LOST, COMM, EXIT, THROTTLE, UNTHROTTLE, FORK, SAMPLE, MMAP2, DEFERRED = 1, 2, 3, 4, 5, 6, 7, 9, 10, 22
KERNEL_MODE, USER_MODE = 1, 2
IN_KERNEL, IN_USER, IN_DEFERRED = (2**64 - n for n in (128, 512, 640))
HOSTNAME, OS_RELEASE, ARCH = 3, 4, 6


def padded(text):
    data = text if isinstance(text, bytes) else str(text).encode()
    return data + bytes(8 - len(data) % 8)


class Recording:
    def __init__(self, fields=0, order="<", events=((1, 0),), registers=0, branch_type=0, features=None):
        """`events` are pairs of type and config. Each has the id of its position plus one."""
        self.order, self.events, self.registers, self.branch_type = order, events, registers, branch_type
        self.fields = IDENTIFIER | IP | TID | TIME | PERIOD | fields
        self.features = features or {}
        self.records = []

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def add(self, kind, body, misc=USER_MODE):
        self.records.append(self.pack("IHH", kind, misc, 8 + len(body)) + body)

    def add_side_band(self, kind, body, pid, time, misc=USER_MODE):
        self.add(kind, body + self.pack("iiQQ", pid, pid, time, 1), misc)

    def comm(self, pid, name, time=0, is_exec=False, tid=None):
        self.add_side_band(COMM, self.pack("ii", pid, tid or pid) + padded(name), pid, time, 1 << 13 if is_exec else 0)

    def fork(self, pid, parent, time):
        self.add_side_band(FORK, self.pack("iiiiQ", pid, parent, pid, parent, time), pid, time, 0)

    def exit(self, pid, time):
        self.add_side_band(EXIT, self.pack("iiiiQ", pid, 1, pid, 1, time), pid, time, 0)

    def mmap(self, pid, path, start, size, offset=0, time=0, build_id=None):
        identity = self.pack("B3x20s", len(build_id), build_id) if build_id else bytes(24)
        body = self.pack("iiQQQ", pid, pid, start, size, offset) + identity + self.pack("II", 5, 2) + padded(path)
        self.add_side_band(MMAP2, body, pid, time, (KERNEL_MODE if pid == -1 else USER_MODE) | (1 << 14 if build_id else 0))

    def sample(self, pid, ip, time, chain=(), event=0, period=1000, branches=(), registers=(), stack=b""):
        body = self.pack("QQiiQQ", event + 1, ip, pid, pid, time, period)
        if self.fields & CALLCHAIN:
            body += self.words([len(chain), *chain])
        if self.fields & BRANCHES:
            body += self.words([len(branches), *(word for source, target in branches for word in (source, target, 0))])
        if self.fields & REGS_USER:
            body += self.words([2, *registers])
        if self.fields & STACK_USER:
            body += self.words([len(stack)]) + stack + self.words([len(stack)])
        self.add(SAMPLE, body, KERNEL_MODE if ip >> 63 else USER_MODE)

    def attr(self, kind, config):
        flags = bytearray(8)
        for bit in (10, 18, 25):  # freq, sample_id_all, use_clockid
            flags[bit // 8] |= 1 << bit % 8 if self.order == "<" else 0x80 >> bit % 8
        return (self.pack("IIQQQQ", kind, 112, config, 1000, self.fields, 0) + flags +
                self.pack("24xQQIi16x", self.branch_type, self.registers, 8192 if self.registers else 0, 1))

    def to_bytes(self):
        count = len(self.events)
        attrs = b"".join(self.attr(*event) + self.words([104 + 8 * i, 8]) for i, event in enumerate(self.events))
        start, data = 104 + 8 * count + len(attrs), b"".join(self.records)
        table, sections = b"", b""
        for _, text in sorted(self.features.items()):
            section = self.pack("I", len(padded(text))) + padded(text)
            table += self.words([start + len(data) + 16 * len(self.features) + len(sections), len(section)])
            sections += section
        magic = int.from_bytes(b"PERFILE2", "little")
        header = self.words([magic, 104, 128, 104 + 8 * count, len(attrs), start, len(data), 0, 0,
                             sum(1 << feature for feature in self.features), 0, 0, 0])
        return header + self.words(range(1, count + 1)) + attrs + data + table + sections

    def write(self, path="perf.data"):
        pathlib.Path(path).write_bytes(self.to_bytes())
        return path


def jitdump(pid, functions):
    """`functions` are tuples of time, address, size and name."""
    records = [struct.pack("<IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, pid, 0, 0)]
    for index, (time, address, size, name) in enumerate(functions):
        body = struct.pack("<IIQQQQ", pid, pid, address, address, size, index) + name.encode() + b"\0" + bytes(size)
        records.append(struct.pack("<IIQ", 0, 16 + len(body), time) + body)
    return b"".join(records)


def of_stacks(stacks, path="perf.data", pid=77, comm="app", host=None, ran_to_end=False, period=10**6):
    """A recording with these stacks, given outermost first with their counts, and named by a jitdump beside it.

    With `ran_to_end`, it also holds the command's exec and exit.
    """
    names = sorted({name for stack in stacks for name in stack})
    address = {name: 0x10000 + 64 * i for i, name in enumerate(names)}
    dump = pathlib.Path(f"{path}-jit").absolute() / f"jit-{pid}.dump"
    dump.parent.mkdir(exist_ok=True)
    dump.write_bytes(jitdump(pid, [(0, address[name], 64, name) for name in names]))
    recording = Recording(CALLCHAIN, features={HOSTNAME: host} if host else None)
    recording.comm(pid, comm, is_exec=ran_to_end)
    recording.mmap(pid, dump, 0x1000, 0x1000)
    recording.mmap(pid, "//anon", 0x10000, 64 * len(names))
    time = 10**9
    for stack, count in stacks.items():
        chain = [address[name] + 8 for name in reversed(stack)]
        for _ in range(count):
            time += period
            recording.sample(pid, chain[0], time, [IN_USER, *chain], period=period)
    if ran_to_end:
        recording.exit(pid, time)
    return recording.write(path)
