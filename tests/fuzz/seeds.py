"""Makes the fuzzer's seeds, and the files that they refer to, in the current directory. Each run makes the same bytes."""
import collections
import dataclasses
import gzip
import lzma
import pathlib
import re
import struct
import subprocess

import graph_model
import jitter_support
import lock_scripts
import perf_data
import pprof_data
import pt_builder
import schedule_data
import script_texts
from jitter_support import MS, US, record as tool_record, varints
from perf_data import CALLCHAIN, IN_KERNEL, IN_USER, KERNEL_MODE, Recording, padded
from support import PROGRAMS, ROOT

PID, BASE, KERNEL, JIT_CODE, HEAP, STACK = 77, 0x400000, pt_builder.KERNEL_TEXT, 0x10000, 0x7000_0000, 0x7ffd_0000_0000
ADDR, ID, CPU, RAW, WEIGHT, DATA_SRC, PHYS_ADDR = (1 << bit for bit in (3, 6, 7, 10, 14, 15, 19))
X86_REGISTERS = 0xff01ff
TINY = ["-nostdlib", "-Wl,-z,noseparate-code,-z,max-page-size=16,-z,norelro,--hash-style=gnu"]
PERF_MAP = b"10000 40 JS:~first a.js:1\n0x10040 0x40 second\n10040 20 third\n"
KALLSYMS = b"ffffffff81000000 T _text\nffffffff81000001 t entry\nffffffff81000020 W work\t[ext4]\nffffffff81000040 D _etext\n"
PASTED_FOLDED = b"Taken in 2027\na;b 3.5e+09\n\"a;c\"\t12,000\na;d 1'000.25\na;worker 3 7\nTotal 40\n"
FOLDED = b"A title\n\n# note\napp;main;work_[k] 12\r\napp;main;std::map<a, b>::find_[i] 3.5\napp;\xc3\xa9 <b> 1\napp;[cut];main;main 4\n"
EVENTS = ["cycles:u,{cpu-clock,faults}:S", "cpu_core/event=0x1c3,period=77,name='a,b',call-graph=dwarf/upp", "cpu_core/slots/",
          "r1a8:k,mem:0x1000/8:w:u", "sched:sched_*", "L1-dcache-load-misses:P", "faults/freq=9,stack-size=8,no-overwrite/", "slots"]
DETECTORS = [
    b"# tracer: hwlat\n"
    b" <...>-77 [001] dn.. 21.500000: #2 inner/outer(us): 140/30 ts:1500000001.000000001 count:2 nmi-total:9 nmi-count:3\n",
    b" osnoise/2-9 [002] d.h. 5.000110: irq_noise: eth0:tx:31 start 5.000101000 duration 4000 ns\n"
    b" osnoise/2-9 [002] d.s. 5.000110: softirq_noise: TIMER:1 start 5.000106000 duration 400 ns\n"
    b" osnoise/2-9 [002] d.Z. 5.000110: nmi_noise: start 5.000107000 duration 400 ns\n"
    b" my task-8   [002] d... 5.000150: thread_noise:  my task:8 start 5.000110000 duration 30000 ns\n"
    b" osnoise/2-9 [002] .... 5.000151: sample_threshold: start 5.000100000 duration 34000 ns interference 2\n"
    b" osnoise/2-9 [002] .... 6.000000: 1000000 200034 79.99660 200000 0 0 2 0 1\n",
    b" <idle>-0 [000] d.h1 54.029328: #1 context irq timer_latency 932 ns\n"
    b" <...>-867 [000] .... 54.029339: #1 context thread timer_latency 11700 ns\n"]
OTHER_FTRACE = b"""\
CPU:1 [LOST 12 EVENTS]
 1)   ==========> |
 1)               |  do_IRQ() {
 1)               |  /* irq_handler_entry: irq=9 name=acpi */
 1)               |  /* sched_switch: prev_comm=a prev_pid=1 prev_prio=120 prev_state=S ==> next_comm=b next_pid=2 next_prio=120 */
 1) + 12.500 us   |  }
 1)   <========== |
 bash-9 [001] d.h1. 5.000110: kmalloc <-vfs_read
 bash-9 [001] d.h1. 5.000120: local_timer_entry: vector=236
"""
TRACEPOINT = b"""name: sched_switch
ID: 300
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:char prev_comm[8];\toffset:8;\tsize:8;\tsigned:0;
\tfield:long prev_state;\toffset:16;\tsize:8;\tsigned:1;
\tfield:__data_loc char[] name;\toffset:24;\tsize:4;\tsigned:0;

print fmt: "%s %s %s %ps %ld", REC->prev_comm, __get_str(name), REC->prev_state & 3 ? \
__print_flags(REC->prev_state, "|", { 1, "S" }, { 2, "D" }) : "R", (void *)REC->prev_state, (REC->prev_state >> 1) / 2
"""
EVERY_CONVERSION = b"""0x30337830 : "%d %s %pI4 %*llx\\n"
\tfield:char fmt[4];\toffset:0;\tsize:4;\tsigned:0;
\tfield:u32 ip[4];\toffset:8;\tsize:16;\tsigned:0;
\tfield:u32 buf[];\toffset:24;\tsize:0;\tsigned:0;
\tfield:__rel_loc u8[] mask;\toffset:4;\tsize:4;\tsigned:0;
print fmt: "%pM %pI6c %pUl %pISpc %*phC %-8.*s %#06hx %c %pS %s %s %s %s\\n", REC->fmt, REC->ip, REC->ip, __get_rel_sockaddr(mask), 4,
REC->buf, 3, __get_rel_cpumask(mask), (u8)~REC->ip[1] % sizeof(long), 'a', REC->ip[0], __get_rel_bitmask(mask), __print_hex(REC->ip, 3),
__print_array(REC->buf, 2, 4), __print_symbolic(__builtin_expect(!!REC->fmt[0], 0), { HI_SOFTIRQ, "a" }, { 1 << 0, "b" })
"""


def read(path):
    return pathlib.Path(path).read_bytes()


def compiled(compiler, source, output, *flags):
    subprocess.run([compiler, source, "-o", output, f"-ffile-prefix-map={ROOT}=.", f"-ffile-prefix-map={pathlib.Path.cwd()}=.", *TINY,
                    *flags], check=True)
    return read(output)


def elf_files():
    """Builds the ELF seeds. The one with full DWARF is also left as ./program."""
    yield compiled("gcc", ROOT / "tests/fuzz/go_tables.S", "program", "-static", "-s")
    for compiler, *flags in [("clang", "-gdwarf-5"), ("gcc", "-gdwarf-4", "-fdebug-types-section", "-fno-asynchronous-unwind-tables"),
                             ("gcc", "-g", "-gz"), ("gcc", "-g", "-m32"), ("gcc", "-g", "-gsplit-dwarf"), ("gcc", "-g")]:
        yield compiled(compiler, ROOT / "tests/fuzz/subject.cc", "program", "-O2", "-shared", "-fPIC", "-fno-exceptions", *flags)
    subprocess.run(["objcopy", "--only-keep-debug", "program", "program.debug"], check=True)
    pathlib.Path("input").write_bytes(lzma.compress(read("program.debug"), check=lzma.CHECK_NONE))
    for link in ("--add-gnu-debuglink=program.debug", "--add-section=.gnu_debugdata=input"):
        subprocess.run(["objcopy", "--strip-all", link, "program", "stripped"], check=True)
        yield read("stripped")


def dwarf_packages():
    """Builds the packages of both DWARF versions, and leaves as ./packaged a program that has the skeleton of each."""
    for version, source in ((4, ROOT / "tests/fuzz/subject.cc"), (5, PROGRAMS / "split_function.c")):
        compiled("clang", source, f"unit{version}.o", "-c", "-O2", "-fPIC", "-fno-exceptions", f"-gdwarf-{version}", "-gsplit-dwarf", "-w")
        subprocess.run(["llvm-dwp", f"unit{version}.dwo", "-o", "input"], check=True)
        pathlib.Path(f"unit{version}.dwo").unlink()
        yield read("input")
    compiled("clang", "unit4.o", "packaged", "unit5.o", "-shared")
    recording = described(CALLCHAIN)
    recording.mmap(PID, "/packaged", BASE, 1 << 16, time=1)
    for ip in code_addresses("packaged")[::16]:
        recording.sample(PID, ip, 2, [IN_USER, ip])
    recording.write("packaged.data")


def code_addresses(path="program"):
    headers = subprocess.run(["readelf", "-SW", path], capture_output=True, text=True, check=True).stdout
    _, start, _, size = headers.partition(" .text ")[2].split()[:4]
    return range(BASE + int(start, 16), BASE + int(start, 16) + int(size, 16))


def described(fields, **options):
    """Describes a kernel, and a process that has a mapped file, JIT code and a heap."""
    recording = Recording(fields, features={perf_data.HOSTNAME: "far", perf_data.ARCH: "x86_64"}, **options)
    recording.comm(PID, "app", is_exec=True)
    recording.mmap(-1, "[kernel.kallsyms]_text", KERNEL, 1 << 20, KERNEL)
    recording.mmap(PID, "/program", BASE, 1 << 16)
    recording.mmap(PID, "/jit-77.dump", 0x1000, 0x1000)
    recording.mmap(PID, "//anon", JIT_CODE, 0x100)
    return recording


def with_chains(order="<"):
    recording = described(CALLCHAIN | perf_data.BRANCHES, order=order, events=((1, 0), (0, 0)))
    recording.fork(PID + 1, PID, 5)
    arguments = b"PGARGV\0\0" + recording.words([1, 16]) + b"cc1\0-O2\0src/a.c\0"
    recording.add_side_band(8, recording.pack("iiQ", PID, PID, 0) + arguments, PID, 1)
    for number, ip in enumerate([JIT_CODE + 8, JIT_CODE + 0x48, code_addresses()[9], KERNEL + 0x28, KERNEL + 2]):
        chain = [*[IN_KERNEL, ip] * (ip >= KERNEL), IN_USER, JIT_CODE + 0x68, code_addresses()[-9]]
        recording.sample(PID + number % 2, ip, 10 + number, chain, number % 2, branches=[(ip, ip + 2)])
    return recording


def with_locks():
    script = lock_scripts.Script([1, 2])
    script.trace(1)
    script.wait(2, 10, 60, "waiter")
    script.release(1, 50, "holder")
    script.stop(70, lock_scripts.BUDGET)
    script.sleep(2, 80, 900)
    script.catch(2, 100, "main waiter", owner=1)
    return script


def with_every_record():
    recording = with_chains()
    task, words = recording.pack("ii", PID, PID), recording.words
    recording.sample(PID, KERNEL, 20, [IN_KERNEL, KERNEL, perf_data.IN_DEFERRED, 5])
    bodies = {1: task + words([1 << 30, 4096, 0]) + padded("[vdso]"), 2: words([1, 3]), 5: words([21, 1, 1]), 6: words([22, 1, 1]),
              8: task + words([9]), 11: words([0, 8, 1]), 12: task, 13: words([2]), 14: b"", 15: task, 16: task + words([1, 3, 4]),
              17: words([KERNEL + (1 << 30), 64 | 1 << 32]) + padded("bpf_prog_1"), 18: words([1, 2]), 19: words([7]) + padded("/group"),
              20: words([KERNEL, 0x10001]), 22: words([5, 2, IN_USER, JIT_CODE]), 4: task * 2 + words([30])}
    for time, (kind, body) in enumerate(bodies.items(), 21):
        recording.add_side_band(kind, body, PID, time)
    recording.mmap(-1, "/lib/modules/ext4.ko", KERNEL + (1 << 28), 4096, build_id=bytes(range(20)))
    return recording


def with_registers(step, stack=b"", extra=0):
    """Timer samples of two threads, which point every register at one cache line or at the stack."""
    recording = described(perf_data.REGS_USER | perf_data.STACK_USER * bool(stack) | extra, registers=X86_REGISTERS)
    for number, ip in enumerate(code_addresses()[::step]):
        registers = [HEAP + number % 2 * 8] * 6 + [STACK + 16, STACK, ip] + [HEAP] * 8
        recording.add(perf_data.SAMPLE, recording.pack("QQiiQ", 1, ip, PID, PID + number % 2, 10**9 + number * US) +
                      recording.words([number % 2] * bool(extra & CPU) + [1000, 2, *registers]) +
                      (recording.words([len(stack)]) + stack + recording.words([len(stack)]) if stack else b""))
    return recording


def with_stacks(step):
    return with_registers(step, struct.pack("12Q", *[STACK + 48, code_addresses()[-9]] * 6))


def with_memory(step):
    recording = described(ADDR | CPU | WEIGHT | DATA_SRC | PHYS_ADDR, events=((4, 0x1cd),))
    recording.mmap(PID, "//anon", HEAP, 4096)
    for number, ip in enumerate(code_addresses()[::step]):
        address, source = (HEAP, BASE + 0xa00)[number // 4 % 2] + number % 4 * 8, (0x800842, 0x144)[number % 3 == 0]
        recording.add(perf_data.SAMPLE, recording.pack("QQiiQ", 1, ip, PID, PID + number % 2, 10**9 + number) +
                      recording.words([address, number % 2, 1000, 90, source, 0]))
    return recording


def with_counters():
    recording = described(perf_data.READ, events=((1, 0), (1, 2)))
    recording.attr = lambda *event: Recording.attr(recording, *event)[:32] + recording.words([15]) + Recording.attr(recording, *event)[40:]
    for time in (10, 20):
        recording.add(perf_data.SAMPLE, recording.pack("QQiiQ", 1, JIT_CODE, PID, PID, time) +
                      recording.words([1000, 2, time, time, time, 1, 2 * time, 2]))
    return recording


def as_pipe(recording, *tool_records, compress=False):
    def text(value):
        return struct.pack("I", len(padded(value))) + padded(value)

    attrs = [recording.attr(*event) for event in recording.events]
    features = {4: text("6.1.0"), 7: struct.pack("II", 2, 2), 11: struct.pack("I", 1) + text("perf"),
                12: struct.pack("II", 1, 112) + attrs[0] + struct.pack("I", 1) + text("named") + struct.pack("Q", 1),
                14: struct.pack("IIQ", 1, 0, 8) + bytes(8) + text("0-1"), 16: struct.pack("II", 1, 4) + text("cpu"),
                17: struct.pack("I", 1) + text("group") + struct.pack("II", 0, 2), 29: struct.pack("IIQQ", 1, 1, 10**18, 5)}
    records = b"".join(recording.records)
    if compress:
        # One zstd frame with one stored block, so that a change to it is a change to the records.
        frame = b"\x28\xb5\x2f\xfd\x00\x58" + (len(records) << 3 | 1).to_bytes(3, "little") + records
        records = tool_record(83, struct.pack("Q", len(frame)) + frame)
    return b"".join([b"PERFILE2", struct.pack("Q", 16), *(tool_record(64, attr + struct.pack("Q", i + 1)) for i, attr in enumerate(attrs)),
                     *(tool_record(80, struct.pack("Q", number) + body) for number, body in features.items()),
                     tool_record(67, bytes(4) + bytes(range(24)) + padded("/other")), *tool_records, records])


def with_tracepoint(text=TRACEPOINT, system=b"sched", events=None):
    strings = b'0x10 : "%d %s %llx\\n"\n'
    formats = (b"\x17\x08Dtracing0.6\0\0\x08" + struct.pack("I", 4096) + b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8) +
               struct.pack("II", 0, 1) + system + b"\0" + struct.pack("=IQ", 1, len(text)) + text +
               struct.pack("I", len(KALLSYMS)) + KALLSYMS + struct.pack("I", len(strings)) + strings)
    recording = Recording(RAW, events=((2, 300),))
    switches = [struct.pack("HBBi8sQI8s", 300, 0, 0, PID, b"app", state, 4 << 16 | 28, b"eth") for state in (0, 2, KERNEL + 1)]
    for raw in events or switches:
        recording.add(perf_data.SAMPLE, recording.pack("QQiiQQI", 1, KERNEL, PID, PID, 9, 1, len(raw)) + raw, KERNEL_MODE)
    return as_pipe(recording, tool_record(66, struct.pack("I", len(padded(formats)))) + padded(formats))


def schedules():
    """The three forms of wall time: that of record --wall, the scheduler's tracepoints, and perf's --off-cpu."""
    polled = schedule_data.wall_recording()
    polled.born(PID + 1, 5, "worker")
    polled.fact("run delay", 6, 0, tid=PID)
    polled.event("cpu-clock", PID, 8, "main")
    for turn in range(4):
        polled.waits(PID, 10 + 1000 * turn, 90 * turn + 40, "main;read" if turn % 2 else None, "futex", address=turn)
    polled.switch_out(PID + 1, 4000)
    polled.fact("wake-up", 4100, PID, PID, tid=PID + 1)
    polled.fact("run delay", 4200, 9000, tid=PID)
    polled.fact("loss", 4300, schedule_data.nanoseconds(4250))
    polled.exits(PID + 1, 4400)
    polled.fact("polling", 5000, 5, 5 * MS, MS, 1)
    polled.fact("end", 5000)
    traced = schedule_data.Schedule("sched:sched_switch", "sched:sched_waking", switch_records=False)
    for turn in range(4):
        traced.traced_switch(PID + turn % 2, 100 * turn, turn, PID + 1 - turn % 2, "main")
        traced.traced_wake_up(PID, 100 * turn + 50, PID + turn % 2)
    totals = schedule_data.Schedule("cpu-clock", "offcpu-time", switch_records=False)
    totals.event("cpu-clock", PID, 8, "main")
    totals.event("offcpu-time", 0, 0, raw=totals.pack("ii", PID, PID) + totals.words([MS, 2, IN_USER, JIT_CODE]), exact_time=2**64 - 9)
    return [recording.to_bytes() for recording in (polled, traced, totals)]


def appendix(program):
    def stored(kind, path, inode, places, code):
        key = varints(kind) + path + b"\0" + varints(0, 0, 0, inode, 0, 0)
        return varints(len(key)) + key + varints(2, 0, len(places)) + b"".join(places) + varints(len(code)) + b"".join(code)

    first = code_addresses()[0] - BASE
    places = [varints(first, 0, 0, 0) + b"walk\0" + varints(2, 0) + b"bump\0" + varints(1), varints(9, 9, 0, 1, 0), varints(5, 0, 4, 2, 0)]
    names = (stored(1, b"/program", 0, places, []) + stored(4, b"[kernel.kallsyms]", 0, places, []) +
             stored(3, b"/tmp/perf-77.map", 0, [], [varints(JIT_CODE, 64, 1, 3) + b"jit"]))
    hits = b"".join(struct.pack("=QQQIIIBB", 10**9 + n * US, code_addresses()[n * 3], HEAP + n % 2 * 8, PID, PID + n % 2, n % 2, 8, 3)
                    for n in range(10))
    blocks = {1: names, 2: varints(9, 10**9, 10**8, 1, 3, 8192, 1, 1, 1000, 0, 3, 10**9, 10**9, 10**8), 3: 2 * (varints(10) + hits)}
    key, header = varints(1) + b"/program\0" + varints(0, 0, 0, 0, 0, 0), program[:256]
    carried = varints(len(header), 1, 0, len(header)) + header
    blocks |= {20: varints(128), 21: varints(len(key)) + key + 2 * carried}
    return b"".join(varints(number, len(block)) + block for number, block in blocks.items())


def jitter_run():
    run = jitter_support.Run()
    for turn in range(24):
        run.gap(turn * MS, 8 * US, speed=1000 + turn // 20 * 300)
        run.gap(turn * 4 * MS + 300 * US, 3 * US, [("irq", "traced", "timer"), ("task", "traced", "rival"), None][turn % 3])
    run.count("smi", "SMI", 3)
    run.count("irq", "timer", 24, period=4 * MS)
    return read(run.write(1, "input"))


def jitter_run_of_threads():
    run = jitter_support.ThreadRun()
    for turn in range(6):
        run.gap(turn * MS, 8 * US, ("irq", "traced", "timer"), tid=7 + turn % 2, stack=["main", "work", f"leaf{turn % 3}"])
    return read(run.write(1, "input"))


def pt_traces():
    """A loop in vmlinux's own code, which then makes a system call."""
    def step(offset, size, kind):
        return pt_builder.Step(BASE + offset, size, kind)

    pathlib.Path("loop.S").write_text("_start: call work\njne _start\ncall *%rax\nsyscall\nnop\nwork: nop\nret\n")
    compiled("gcc", "loop.S", "loop", "-static", f"-Wl,-Ttext={BASE + 0x100:#x},-e,0,--build-id=none")
    offset = read("loop").index(b"\xe8\x07\0\0\0")
    work = [step(0x10c, 1, "on"), step(0x10d, 1, "ret")]
    turn = [step(0x100, 5, "call"), *work, step(0x105, 2, "jcc")]
    path = [pt_builder.Mapping(BASE + 0x100, 64, offset, "/loop"), *turn * 12, step(0x107, 2, "icall"), *work, step(0x109, 2, "syscall"),
            step(0x10b, 1, "on"), *work]
    incidents = {4: ("write", 5), 8: ("stall", 9000), 16: ("overflow", 4), 24: ("ratio", 12, 9000)}
    for options in [dict(timing=""), dict(timing="cyc", cpus=2, tasks=2, time_slice=30, deferred=True, incidents=incidents),
                    dict(cpus=1, kernel=True, interrupt_every=21, psb_period=32, long_tnt=True)]:
        trace = pt_builder.Trace(path, pt_builder.Options(**options))
        yield read(trace.save("input", trace.whole(64), snapshot="kernel" in options))
    yield bytes(trace.encoders[0].data)


class Small(graph_model.TraceDat):
    PAGE = 512


class WithTracepoints(Small):
    """Each record named "tracepoint" becomes one of these events in turn."""
    EVENTS = {"sched_switch": "next_pid", "irq_handler_entry": "irq", "irq_handler_exit": "irq", "softirq_entry": "vec", "ipi_entry": "x"}

    def event(self, record, delta):
        if record.name != "tracepoint":
            return super().event(record, delta)
        data = self.pack("HBBiLii8s", 20 + record.time % len(self.EVENTS), record.flags, 0, record.tid, 0, 0, record.tid % 8, b"eth0")
        return self.header(len(data) // 4, delta) + data

    def parts(self):
        parts = super().parts()
        parts[2] = self.pack("I", 1) + b"irq\0" + self.pack("I", len(self.EVENTS)) + b"".join(
            self.event_format(name, number, (f"int {field}", 4), ("char name[8]", 8))
            for number, (name, field) in enumerate(self.EVENTS.items(), 20))
        return parts


def traces():
    models = [graph_model.Model(seed, kernel, syscalls=1).records[:70] for seed, kernel in ((3, "x86"), (5, "old-arm64"))]
    columns = ["cpu duration", "abstime cpu proc flags duration tail retval module", "trace-cmd"]
    texts = [graph_model.as_text(records[:40], set(chosen.split())).encode() for records in models for chosen in columns]
    files = [Small(models[0], lost={30: 4}).version_6(), Small(models[1], ">", 4).version_6(), Small(models[0]).version_7_zlib()]
    marked = [dataclasses.replace(record, name="tracepoint") if number % 7 == 3 else record for number, record in enumerate(models[0])]
    only_exits = [record for record in models[0] if record.start >= 0]
    return texts, [*files, WithTracepoints(marked).version_6(), Small(only_exits).version_6()]


def jitdumps():
    loads = perf_data.jitdump(PID, [(1, JIT_CODE, 16, "first"), (2, JIT_CODE + 64, 16, "second"), (12, JIT_CODE + 64, 16, "third")])
    return [loads + struct.pack("<IIQIIQQQQQ", 1, 64, 13, PID, PID, 0, JIT_CODE, JIT_CODE + 96, 16, 0)]


def java_vms():
    """The memory of a VM for use_hotspot: one compiled method with one scope. Every pointer leads to the same structure."""
    header = (ROOT / "src/model/runtimes/hotspot/vm.h").read_text()
    names = re.findall(r"(?m)^    ([A-Z_0-9]+),", header[:header.index("VM_FIELDS")].replace(" = FIRST_FIELD_OF_25", ""))
    names.remove("FIRST_FIELD_OF_25")
    place = {name: 8 * number for number, name in enumerate(names)}
    base, blob, text, pcs, scopes, metadata = 0x10000, place["SIZE_OF_HEAP_BLOCK"], 0x800, 0x900, 0xc00, 0xd00
    memory = bytearray(0x1000)
    values = {"BLOB_NAME": base + text, "BLOB_SIZE": 0x400, "BLOB_FRAME_SIZE": 4, "BLOB_CODE": base + blob, "NMETHOD_COMPILE_ID": 7,
              "NMETHOD_SCOPES": base + scopes, "NMETHOD_PCS": pcs - blob, "NMETHOD_PCS_END": pcs - blob + place["SIZE_OF_PC_DESC"],
              "NMETHOD_METADATA": metadata - blob, "CONST_METHOD_NAME": 1, "POOL_SOURCE_FILE": 1, "CONST_METHOD_CODE_SIZE": 16,
              "CONST_METHOD_FLAGS": 1, "SYMBOL_LENGTH": 2, "SYMBOL_BODY": 0x2f41}
    for name in names:
        struct.pack_into("Q", memory, blob + place[name], values.get(name, base + blob))
    memory[place["HEAP_BLOCK_USED"]] = 1
    memory[text:text + 8] = b"nmethod\0"
    struct.pack_into("I4xI", memory, pcs + place["PC_DESC_OFFSET"], 64, 1)
    memory[scopes + 1:scopes + 4] = b"\0\1\5"
    struct.pack_into("Q", memory, metadata, base + blob)
    return [bytes(memory) + bytes(padding) for padding in range(4)]


def pprof_profiles():
    stacks = [["inner:3 outer:12", "main:5"], [0x400020, "main:6"], []]
    labels = {"comm": "app", "tid": 7, "pid": "6", "cpu": 1}
    dated = [(9, 10**18), (10, 10**9), (13, 1)]
    yield pprof_data.profile([("samples", "count"), ("cpu", "nanoseconds")], [(stack, [3, 30], labels) for stack in stacks], extra=dated)
    yield pprof_data.profile([("objects", "count"), ("space", "bytes"), ("cpu", "nanoseconds")], [(stack, [0, 8, 700]) for stack in stacks],
                             default="space", period=100, packed=False)


def compressed_files():
    zstd = subprocess.run(["zstd", "-c", "--no-check"], input=9 * FOLDED, stdout=subprocess.PIPE, check=True).stdout
    return [2 * gzip.compress(9 * FOLDED, mtime=0), zstd, gzip.compress(zstd, mtime=0), script_texts.MIXED.encode("utf-16"),
            b"     9\ta;b 1\n    10\ta;c 2\n2027-01-02T10:00:00.1Z a;d 3"]


def python_processes():
    """The memory of a process for use_python, in each version: one thread, whose frame is called from a second one."""
    base, interpreter, thread, cframes, frames, code, name, file, lines = 0x10000, 0x80, 0x100, 0x200, 0x280, 0x400, 0x500, 0x580, 0x600
    for table in re.findall(r"\{(\.minor_version.*?)\}", (ROOT / "src/model/runtimes/python/layout.c").read_text(), re.DOTALL):
        at = collections.defaultdict(int, {member: int(value) for member, value in re.findall(r"\.(\w+) = (\d+)", table)})
        version, memory, outer = at["minor_version"], bytearray(0x680), frames + 0x80
        pointers = {8 + at["first_interpreter"]: interpreter, interpreter + at["first_thread"]: thread,
                    frames + at["previous_frame"]: outer,
                    (cframes if at["cframe"] else thread) + at["current_frame"]: frames, thread + at["pthread"]: thread + 0xf0,
                    code + at["name"]: name, code + at["file"]: file, code + at["line_table"]: lines}
        numbers = {0: version, thread + (at["tid"] or 0xf0): 7, code + 8: 0x8000, code + 16: 20, lines + 16: 8, name + 16: 2, file + 16: 2,
                   name + 32: 0x64, file + 32: 0x28, name + at["ascii_text"]: 0x6766, lines + 32: 0x0001d802e80102f0}
        if at["cframe"]:
            pointers |= {thread + at["cframe"]: cframes, cframes + at["previous_cframe"]: cframes + 0x40}
        for frame in frames, outer:
            pointers[frame + at["code"]] = code
            numbers[frame + at["instruction"]] = 4 + (base + code + at["bytecode"] if at["bytecode"] else 0)
        for place, value in (numbers | {place: base + target for place, target in pointers.items()}).items():
            struct.pack_into("Q", memory, place, value)
        if at["owner"]:
            memory[outer + (at["is_entry"] or at["owner"])] = 3
        yield bytes(memory)


def make():
    """Returns each target's seeds."""
    pathlib.Path("tmp").mkdir(exist_ok=True)
    programs = list(elf_files())
    compiled("gcc", PROGRAMS / "pt_kernel.S", "vmlinux", "-static", f"-Wl,-Ttext={KERNEL:#x},-e,_text,--build-id=none")
    pathlib.Path("before.folded").write_bytes(FOLDED)
    with_chains().write("jit.data")
    with_stacks(5).write("program.data")
    with_memory(2).write("memory.data")
    with_registers(3, extra=CPU).write("timer.data")
    texts, trace_files = traces()
    recordings = [with_every_record(), with_chains(">"), with_stacks(40), with_memory(20), with_registers(20, extra=CPU), with_counters(),
                  with_locks()]
    return {
        "perf_data": [*(recording.to_bytes() for recording in recordings), as_pipe(with_chains()), as_pipe(with_chains(), compress=True),
                      with_tracepoint(), *schedules(), read(ROOT / "tests/stored/version-1.data")],
        "trace_dat": trace_files,
        "ftrace_text": [*texts, OTHER_FTRACE, *DETECTORS],
        "jitdump": jitdumps(),
        "perf_map": [PERF_MAP, KALLSYMS],
        "folded": [FOLDED, FOLDED.decode().encode("utf-16"), PASTED_FOLDED],
        "script_text": [text.encode() for text in (
            script_texts.MIXED + script_texts.INLINED_WITH_LINES + script_texts.INLINED, script_texts.text_of(),
            script_texts.text_of("comm pid tid period event sym", stacks=False), script_texts.text_of("sym symoff dso"))],
        "pprof": list(pprof_profiles()),
        "compressed": compressed_files(),
        "event_syntax": [event.encode() for event in EVENTS],
        "tracepoint_format": [TRACEPOINT, EVERY_CONVERSION],
        "hotspot": java_vms(),
        "python": list(python_processes()),
        "intel_pt": list(pt_traces()),
        "own_sections": [appendix(programs[0]), jitter_run(), jitter_run_of_threads()],
        "elf_dwarf": programs,
        "dwarf_package": list(dwarf_packages()),
    }
