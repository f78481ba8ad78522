"""graph report against trace-cmd. The traces are real ones from the QEMU guest, repeated to 10 M records."""
import json
import pathlib
import re
import shutil
import struct
import subprocess
import sys

from harness import PERFGLASS, ROOT, Command, heading, made, race, row, run

RECORDS = 10_000_000
PAGE = 4096
GUEST = """
work='for i in 1 2 3; do ls -lR /etc/[a-c]* | sort | gzip >/tmp/list; done'
bash -c "$work"
perfglass graph record -o graph.dat -m 64M -- bash -c "$work"
cd /sys/kernel/tracing
echo 2048 >buffer_size_kb; echo 0 >tracing_on; echo $$ >set_ftrace_pid; echo 1 >options/function-fork
echo function_graph >current_tracer; echo 1 >tracing_on; bash -c "$work"; echo 0 >tracing_on
cat trace >/tmp/graph.txt; cd - && cp /tmp/graph.txt .
"""


def record_in_guest(directory: pathlib.Path) -> None:
    directory.mkdir(exist_ok=True)
    (directory / "job.sh").write_text(GUEST)
    run(["env", f"PERFGLASS={PERFGLASS}", ROOT / "tests" / "vm", "--flavour", "amd64", directory, directory / "job.sh"])


def records_in(path: pathlib.Path) -> int:
    return int(json.loads(subprocess.run([PERFGLASS, "graph", "report", "--json", "-i", path], capture_output=True).stdout)["events"])


def repeat_pages(original: pathlib.Path, path: pathlib.Path, copies: int, most_bytes: int = sys.maxsize) -> None:
    """Each copy of a CPU's pages begins an hour after the one before."""
    contents = original.read_bytes()
    table = contents.index(b"flyrecord\0") + 10
    places = [(start, min(size, most_bytes)) for start, size in struct.iter_unpack("QQ", contents[table:table + 32])]
    head, offset = bytearray(contents[:places[0][0]]), places[0][0]
    for cpu, (_, size) in enumerate(places):
        struct.pack_into("QQ", head, table + 16 * cpu, offset, size * copies)
        offset += size * copies
    with path.open("wb") as file:
        file.write(head)
        for start, size in places:
            pages = bytearray(contents[start:start + size])
            for _ in range(copies):
                file.write(pages)
                for page in range(0, size, PAGE):
                    struct.pack_into("Q", pages, page, struct.unpack_from("Q", pages, page)[0] + 3600 * 10**9)


def repeat_text(original: pathlib.Path, path: pathlib.Path, records: int) -> None:
    contents = original.read_bytes()
    with path.open("wb") as file:
        for _ in range(-(-records // records_in(original))):
            file.write(contents)


def guest_traces() -> pathlib.Path:
    return made("graph-guest", record_in_guest)


def long_trace() -> pathlib.Path:
    original = guest_traces() / "graph.dat"
    return made("graph-v6.dat", lambda path: repeat_pages(original, path, -(-RECORDS // records_in(original))))


def short_trace() -> pathlib.Path:
    return made("graph-short.dat", lambda path: repeat_pages(guest_traces() / "graph.dat", path, 1, 64 * PAGE))


def against_trace_cmd() -> None:
    plain = long_trace()
    packed = made("graph-v7.dat", lambda path: run(["trace-cmd", "convert", "-i", plain, "-o", path, "--file-version", 7,
                                                    "--compression", "zstd"]))
    heading("graph report", "trace.dat", "Records", "MB", "View", "perfglass", "Peak MB", "trace-cmd report")
    for name, path in (("version 6", plain), ("version 7, zstd", packed)):
        ours: Command = [PERFGLASS, "graph", "report", "-i", path]
        whole, summary, peer = race([ours, [*ours, "--summary"], ["trace-cmd", "report", "-i", path]])
        for view, timing in (("graph", whole), ("--summary", summary)):
            row(name, f"{records_in(path):,}", path.stat().st_size >> 20, view, timing, f"{timing.megabytes:.0f}", timing.versus(peer))


def texts(guest: pathlib.Path) -> None:
    printed = made("graph-trace-cmd.txt", lambda path: path.write_text(run(["trace-cmd", "report", "-i", guest / "graph.dat"])))
    heading("graph report --summary of text, on one core", "Text", "Records", "MB", "Time", "MB/s", "Peak MB")
    own = guest / "graph.txt"
    short = made("graph-short-lines.txt", lambda path: path.write_text(re.sub(r"(?m)^( *\d+\)).*?\|", r"\1", own.read_text())))
    for name, original, records in (("function_graph", own, RECORDS // 10), ("function_graph", own, RECORDS),
                                    ("function_graph without durations", short, RECORDS),
                                    ("trace-cmd report", printed, RECORDS)):
        path = made(f"{original.stem}-{records}.txt", lambda path: repeat_text(original, path, records))
        timing, = race([["taskset", "-c", 0, PERFGLASS, "graph", "report", "--summary", "-i", path]])
        megabytes = path.stat().st_size / 1e6
        row(name, f"{records_in(path):,}", f"{megabytes:.0f}", timing, f"{megabytes / timing.seconds:.0f}", f"{timing.megabytes:.0f}")


def graph() -> None:
    if not (shutil.which("trace-cmd") and shutil.which("qemu-system-x86_64")):
        print("\ngraph report: not run, since it needs trace-cmd and QEMU.")
        return
    against_trace_cmd()
    texts(guest_traces())
