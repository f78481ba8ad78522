"""A simulated kernel whose calls, interrupts and sleeps are known, and its trace in each format that graph report reads."""
import collections
import dataclasses
import random
import struct
import zlib

FUNCTIONS = ["vfs_read", "ext4_file_read_iter", "kmalloc", "mutex_lock", "tcp_sendmsg.isra.0", "_raw_spin_lock", "copy_page"]
# For each kernel: what wraps an interrupt, and the three calls inside or in place of it.
KERNELS = {
    "x86": (None, "irq_enter_rcu", ["__sysvec_apic_timer_interrupt", "__common_interrupt"], "irq_exit_rcu"),
    "old-x86": (["do_IRQ", "smp_call_function_single_interrupt"], "irq_enter", ["handle_irq"], "irq_exit"),
    "arm64": (None, "irq_enter_rcu", ["do_interrupt_handler"], "irq_exit_rcu"),
    "old-arm64": (["gic_handle_irq"], "irq_enter", ["generic_handle_irq"], "irq_exit"),
}
HARD, SOFT, NMI = 0x08, 0x10, 0x40


@dataclasses.dataclass
class Record:
    time: int
    cpu: int
    tid: int
    flags: int
    depth: int
    name: str
    start: int = -1  # of an exit


@dataclasses.dataclass
class Spent:
    """The time of some calls, divided into its parts."""
    net: int = 0
    irq: int = 0
    sleep: int = 0

    def add(self, other):
        self.net, self.irq, self.sleep = self.net + other.net, self.irq + other.irq, self.sleep + other.sleep

    def total(self):
        return self.net + self.irq + self.sleep


class Model:
    def __init__(self, seed, kernel="x86", cpus=2, syscalls=6):
        self.random, self.kernel, self.now = random.Random(seed), KERNELS[kernel], 5 * 10**9
        self.records, self.interrupts = [], collections.Counter()
        self.functions, self.durations = collections.defaultdict(collections.Counter), collections.defaultdict(list)
        waiting = [(tid, self.task(syscalls)) for tid in range(100, 103 + cpus)]
        running = {cpu: waiting.pop() for cpu in range(cpus)}
        while running:
            self.cpu = self.random.choice(list(running))
            self.tid, steps = running[self.cpu]
            self.now += self.random.randrange(20, 400)
            step = next(steps, "end")
            if step == "switch":
                waiting.append(running[self.cpu])
            if step and waiting:
                running[self.cpu] = waiting.pop(0)
            elif step:
                del running[self.cpu]

    def task(self, syscalls):
        for _ in range(syscalls):
            yield from self.call("x64_sys_call", 0, 0, self.work)

    def call(self, name, depth, flags, body=None, exit_flags=None):
        start = self.now
        self.records.append(Record(start, self.cpu, self.tid, flags, depth, name))
        yield
        inside = (yield from body(depth + 1, flags)) if body else Spent()
        self.records.append(Record(self.now, self.cpu, self.tid, flags if exit_flags is None else exit_flags, depth, name, start))
        own = self.now - start - inside.total()
        spent = Spent(inside.net + own * (name != "schedule"), inside.irq, inside.sleep + own * (name == "schedule"))
        self.functions[name].update(calls=1, total_ns=spent.total(), self_ns=spent.net - inside.net, children_ns=inside.net,
                                    irq_ns=spent.irq, sleep_ns=spent.sleep)
        self.durations[name].append(spent.total())
        yield
        return spent

    def work(self, depth, flags):
        spent = Spent()
        for _ in range(self.random.randrange(5 if depth < 5 else 1) if flags == 0 else self.random.randrange(3 if depth < 9 else 1)):
            chance = self.random.random()
            if chance < 0.12 and not flags & (HARD | NMI):
                spent.irq += yield from self.hardirq(depth, flags)
            elif chance > 0.97 and not flags & NMI:
                self.interrupts["nmi"] += 1
                spent.irq += (yield from self.call("nmi_handle", depth, flags | NMI | HARD, self.work)).total()
            elif chance > 0.85 and not flags:
                spent.add((yield from self.call("schedule", depth, 0, self.sleep)))
            else:
                spent.add((yield from self.call(self.random.choice(FUNCTIONS), depth, flags, self.work)))
        return spent

    def sleep(self, depth, flags):
        spent = yield from self.call("rcu_note_context_switch", depth, flags)
        yield "switch"
        spent.add((yield from self.call("finish_task_switch", depth, flags)))
        return spent

    def hardirq(self, depth, flags):
        self.interrupts["hardirq"] += 1
        if self.kernel[0]:
            return (yield from self.call(self.random.choice(self.kernel[0]), depth, flags, self.three_calls)).total()
        return (yield from self.three_calls(depth, flags)).total()

    def three_calls(self, depth, flags):
        _, opener, handlers, closer = self.kernel
        spent = yield from self.call(opener, depth, flags, exit_flags=flags | HARD)
        spent.add((yield from self.call(self.random.choice(handlers), depth, flags | HARD, self.work)))
        spent.add((yield from self.call(closer, depth, flags | HARD, self.softirq, exit_flags=flags)))
        return spent

    def softirq(self, depth, flags):
        if flags & SOFT or self.random.random() < 0.5:
            return Spent()
        self.interrupts["softirq"] += 1
        spent = yield from self.call("__do_softirq", depth, 0, lambda below, _: self.call("net_rx_action", below, SOFT, self.work))
        return Spent(irq=spent.total())


def lines_of(records):
    """Each record with its duration, or None; a leaf's entry stands for its exit too, as in the kernel's text."""
    following, latest, joined = {}, {}, set()
    for index, record in enumerate(records):
        following[latest.get(record.cpu)] = latest[record.cpu] = index
    for index, record in enumerate(records):
        after = records[following[index]] if index in following else None
        if record.start < 0 and after and after.start == record.time and after.tid == record.tid:
            joined.add(following[index])
            yield record, after.time - after.start
        elif index not in joined:
            yield record, record.time - record.start if record.start >= 0 else None


def duration_column(duration):
    if duration is None:
        return " " * 14 + "|  "
    mark = " +!#*@$"[sum(duration > 10**power for power in range(4, 10))]
    return f"{mark} {f'{duration // 1000}.{duration % 1000:03}'[:8] + ' us':12}|  "


def as_text(records, columns):
    """`columns` is a set of: abstime cpu proc flags duration tail retval module trace-cmd."""
    lines, tasks = ["# tracer: function_graph", "#"], {}
    for record, duration in lines_of(records):
        name = record.name + (" [ext4]" if "module" in columns and record.name.startswith("ext4") else "")
        result = " = 0x0" if "retval" in columns else ""
        if record.start >= 0:
            body = f"}} /* {name}{result} */" if "tail" in columns or result else "}"
        else:
            body = f"{name}() {{" if duration is None else f"{name}();" + (f" /*{result} */" if result else "")
        stamp, task = f"{record.time // 10**9:5}.{record.time % 10**9 // 1000:06}", f"job {record.tid}-{record.tid}"
        context = "Z" if record.flags & NMI else ".hsH"[record.flags >> 3 & 3]
        if "trace-cmd" in columns:
            event = "funcgraph_exit: " if record.start >= 0 else "funcgraph_entry:"
            lines.append(f"{task:>22} [{record.cpu:03}] {stamp}: {event}      {duration_column(duration)}{'  ' * record.depth}{body}")
            continue
        if tasks.setdefault(record.cpu, task) != task:
            lines += [" " + "-" * 42, f" {record.cpu}) {tasks[record.cpu]:^14} => {task:^14}", " " + "-" * 42, ""]
        tasks[record.cpu] = task
        parts = {"abstime": f"{stamp} |  ", "cpu": f" {record.cpu}) ", "proc": f"{task:^14} | ", "flags": f" d.{context}1. | ",
                 "duration": duration_column(duration)}
        lines.append("".join(text for column, text in parts.items() if column in columns) + "  " * record.depth + body)
    return "\n".join(lines) + "\n"


class TraceDat:
    """Writes records as trace-cmd.dat.v6(5) and v7(5) describe. `lost` maps a record's index to the events lost before it."""
    PAGE = 4096

    def __init__(self, records, order="<", long=8, lost=None):
        self.order, self.long, self.word = order, long, "Q" if long == 8 else "I"
        self.addresses = {name: 0xc1000000 + 0x100 * i for i, name in enumerate(sorted({record.name for record in records}))}
        self.tids = sorted({record.tid for record in records})
        self.cpus = [self.pages([(record, (lost or {}).get(i, 0)) for i, record in enumerate(records) if record.cpu == cpu])
                     for cpu in range(max(record.cpu for record in records) + 1)]

    def pack(self, layout, *values):
        return struct.pack(self.order + layout.replace("L", self.word), *values)

    def header(self, kind, delta):
        return self.pack("I", delta << 5 | kind if self.order == "<" else kind << 27 | delta)

    def event(self, record, delta):
        data = self.pack("HBBiLi", 11 if record.start < 0 else 10, record.flags, 0, record.tid, self.addresses[record.name], record.depth)
        data += self.pack("IQQ", 0, record.start, record.time) if record.start >= 0 else b""
        extension = self.header(30, delta & (1 << 27) - 1) + self.pack("I", delta >> 27) if delta >> 27 else b""
        return extension + self.header(len(data) // 4, 0 if extension else delta) + data

    def pages(self, records):
        pages, previous = [], 0
        for record, lost in records:
            if not pages or lost or len(pages[-1][2]) > self.PAGE - 100:
                pages.append([previous := record.time, lost, b""])
            pages[-1][2] += self.event(record, record.time - previous)
            previous = record.time
        return b"".join((self.pack("QL", time, len(data) | (3 << 30 if lost else 0)) + data + self.pack("L", lost)).ljust(self.PAGE, b"\0")
                        for time, lost, data in pages)

    def sized(self, layout, text):
        return self.pack(layout, len(text)) + text.encode()

    def event_format(self, name, number, *own):
        fields, offset = "", 0
        for declaration, size in [("unsigned short common_type", 2), ("unsigned char common_flags", 1),
                                  ("unsigned char common_preempt_count", 1), ("int common_pid", 4),
                                  ("unsigned long func", self.long), ("int depth", 4), *own]:
            fields += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:0;\n" + "\n" * declaration.endswith("pid")
            offset += size
        return self.sized("Q", f'name: {name}\nID: {number}\nformat:\n{fields}\nprint fmt: "%d", REC->depth\n')

    def parts(self):
        page = (f"\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                f"\tfield: local_t commit;\toffset:8;\tsize:{self.long};\tsigned:1;\n"
                f"\tfield: char data;\toffset:{8 + self.long};\tsize:{self.PAGE - 8 - self.long};\tsigned:1;\n")
        times = [("unsigned int overrun", 4), ("unsigned long long calltime", 8), ("unsigned long long rettime", 8)]
        return [b"header_page\0" + self.sized("Q", page) + b"header_event\0" + self.sized("Q", "\n"),
                self.pack("I", 2) + self.event_format("funcgraph_entry", 11) + self.event_format("funcgraph_exit", 10, *times),
                self.pack("I", 0), self.sized("I", "".join(f"{at:x} T {name}\n" for name, at in self.addresses.items())),
                self.pack("I", 0), self.sized("Q", "".join(f"{tid} job {tid}\n" for tid in self.tids))]

    def preamble(self, version):
        return b"\x17\x08Dtracing" + version + b"\0" + self.pack("BBI", self.order == ">", self.long, self.PAGE)

    def version_6(self):
        head = self.preamble(b"6") + b"".join(self.parts()) + self.pack("I", len(self.cpus)) + b"flyrecord\0"
        offset = start = -(-(len(head) + 16 * len(self.cpus)) // self.PAGE) * self.PAGE
        for data in self.cpus:
            head += self.pack("QQ", offset, len(data))
            offset += len(data)
        return head.ljust(start, b"\0") + b"".join(self.cpus)

    def deflated(self, data):
        return self.pack("II", len(packed := zlib.compress(data)), len(data)) + packed

    def version_7_zlib(self):
        head, body, options = self.preamble(b"7") + b"zlib\0001\0", b"", b""
        start = len(head) + 8
        for number, part in enumerate(self.parts(), 16):
            options += self.pack("HIQ", number, 8, start + len(body))
            body += self.pack("HHIQ", number, 1, 0, len(packed := self.deflated(part))) + packed
        buffer = self.pack("Q", start + len(body)) + b"\0local\0" + self.pack("II", self.PAGE, len(self.cpus))
        body += self.pack("HHIQ", 3, 1, 0, 0)
        for cpu, data in enumerate(self.cpus):
            chunks = [self.deflated(data[at:at + 2 * self.PAGE]) for at in range(0, len(data), 2 * self.PAGE)]
            buffer += self.pack("IQQ", cpu, start + len(body), sum(map(len, chunks)))
            body += self.pack("I", len(chunks)) + b"".join(chunks)
        options += self.pack("HI", 3, len(buffer)) + buffer + self.pack("HIQ", 0, 8, 0)
        return head + self.pack("Q", start + len(body)) + body + self.pack("HHIQ", 0, 0, 0, len(options)) + options
