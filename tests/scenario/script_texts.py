"""Texts as `perf script` prints them, written independently of perfglass's own script command."""

# Command, tid, CPU, time, period, and frames from the innermost. The commands look like addresses, ids, CPUs and events.
CPP = "std::function<void (int, char)>::operator()(int) const"
SAMPLES = [
    ("V8 Worker 12", 25607, 0, 100.000001, 300, [(0x4005b1, CPP, "/opt/My App (x86)/app"), (0x400400, "main", "/opt/My App (x86)/app")]),
    ("cc1", 7, 3, 100.5, 20, [(0xffffffff81000010, "do_idle", "[kernel.kallsyms]"), (0x7f0000001000, "add", "/lib/libm.so (deleted)")]),
    ("kworker/0:1", 1234567, 1, 101.25, 1, [(0x7f0000002000, "Ljava/util/Map;::get", "/tmp/perf-9.map")]),
    ("a [3] b:", 12, 1, 102.0, 4000, [(0x7f0000003000, "Stub: call 12 at: x", "/tmp/perf-9.map"), (0x400400, "main", "/bin/dd")]),
]
ALL_FIELDS = "comm pid tid cpu misc time period event sym symoff dso"


def text_of(fields=ALL_FIELDS, stacks=True, id_width=7, samples=SAMPLES, event="cycles:u"):
    """Prints the samples with the formats of perf's builtin-script.c."""
    fields, lines = fields.split(), []
    for comm, tid, cpu, time, period, frames in samples:
        ids = f"{tid + 1:{id_width}}/{tid:<{id_width}} " if "pid" in fields else f"{tid:{id_width}} "
        parts = {"comm": f"{comm} " if stacks else f"{comm:>16} ", "tid": ids, "cpu": f"[{cpu:03}] ", "misc": "U     ",
                 "time": f"{time:12.6f}: ", "period": f"{period:10} ", "event": f"{event}: "}
        header = "".join(part for name, part in parts.items() if name in fields)
        shown = [f"{address:16x} {name}{'+0x1c' * ('symoff' in fields)}{f' ({path})' * ('dso' in fields)}" for address, name,
                 path in frames]
        lines += [header, *("\t" + frame for frame in shown), ""] if stacks else [f"{header} {shown[0]}"]
    return "\n".join(lines) + "\n"


INLINED = """app 1 1.000000: 1 cycles:
\t            11a0 inner+0x10 (inlined)
\t            11a0 outer+0x10 (/bin/app)
\t           27304 __libc_start_main_impl+0x84 (inlined)
\t            1080 _start+0x20 (/bin/app)

"""
INLINED_WITH_LINES = """app 1 1.000000: 1 cycles:
\t            11a0 inner+0x10
  inner.h:3 (inlined)
\t            11a0 outer+0x10 (/bin/app)
  app.c:12
\t           27304 __libc_start_main_impl+0x84
  libc-start.c:360 (inlined)
\t            1080 _start+0x20 (/bin/app)
  app[1080]

"""
MIXED = """# ========
# hostname : db7
# ========
#
perf 5 [000] 9.000000: PERF_RECORD_COMM exec: app:5/5
app 5 [000] 9.000001: PERF_RECORD_MMAP2 5/5: [0x400000(0x1000) @ 0 08:01 12 0]: r-xp /bin/app
PERF_RECORD_FINISHED_ROUND
app 5 [000] 9.000002: 1 wait:
\t            1190 nap+0x4 (/bin/app)

app 5 [000] 9.100000: sched:sched_switch: prev_comm=app prev_pid=5 prev_prio=120 prev_state=S ==> next_comm=a 1.000000: b next_pid=0
\tffffffff81a00010 __schedule+0x2f ([kernel.kallsyms])
\t            1190 nap+0x4 (/bin/app)

             app     5 [000] 9.200000:   printk:console: first line
second line
             app     5 [000] 9.200001:   kmem:kfree: call_site ffffffff81000010 ptr=(nil)
             app     5 [000] 9.300000:     250000 cpu-clock:              1190 nap+0x4 (/bin/app) ABI:2    AX:0x0    BX:0x1
             app     5 [000] 9.300000:     metric:    0.50  insn per cycle
             app     5 [000] 9.400000:          2 page-faults:     7f0000001000 table+0x0 (/bin/app)             11b0 fill+0x8 (/bin/app)
             app     5 [000] 9.500000:          1 branches:              11c0 jump+0x1 (/bin/app) =>             11b0 fill+0x0 (/bin/app)
             app     5 [000] 9.600000:         30 cpu_core/cycles/:              11b0 fill+0x8 (/bin/app)
             app     5 [001] 9.700000:         12 cpu_atom/cycles/:              11b0 fill+0x8 (/bin/app)
             app     5 [000] 9.800000: PERF_RECORD_LOST lost 17
"""
