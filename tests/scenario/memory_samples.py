"""Makes files of hardware memory samples with tests/tools/write_memory_samples."""
import pathlib
import subprocess

# The fields of perf_mem_data_src, as the kernel's perf_event.h defines them.
LOAD, STORE = 0x2, 0x4
HIT, MISS, L1, FILL_BUFFER, L2, L3, LOCAL_RAM, REMOTE_RAM, _, REMOTE_CACHE, _, _, UNCACHED = (0x2 << 5 + bit for bit in range(13))
_, SNOOP_NONE, SNOOP_HIT, SNOOP_MISS, SNOOP_HITM = (1 << 19 + bit for bit in range(5))
LOCKED = 0x2 << 24
REMOTE = 1 << 37

LOCAL_HITM = LOAD | HIT | L3 | SNOOP_HITM
REMOTE_HITM = LOAD | HIT | REMOTE_CACHE | SNOOP_HITM
L1_LOAD = LOAD | HIT | L1 | SNOOP_NONE
L1_STORE = STORE | HIT | L1
KERNEL_TEXT, KERNEL_DATA = 0xffffffff81000000, 0xffff881fa0000000


def mapping(pid: int, start: int, size: int, path: object = "//anon", offset: int = 0, inode: int = 0, code: bool = False,
            shared: bool = False) -> str:
    return f"map {pid} {start} {size} {offset} {inode} {5 if code else 3} {1 if shared else 2} {path}\n"


def samples(count: int, source: int, address: int, pid: int = 100, tid: int = 100, cpu: int = 0, ip: int = KERNEL_TEXT,
            physical: int = 0, latency: int = 100, lines: int = 1) -> str:
    return f"samples {count} {pid} {tid} {cpu} {ip} {address} {physical} {source} {latency if source & LOAD else 0} {lines}\n"


def write(perfglass: str, path: object, script: list[str], *cpu_id: str) -> None:
    writer = pathlib.Path(perfglass).parent / "tests" / "write_memory_samples"
    subprocess.run([str(writer), str(path), *cpu_id], input="".join(script), text=True, check=True)


def announcement(remote_bit: int = 0) -> list[str]:
    """1,322,047 samples with the totals that Don Zickus posted to linux-kernel with perf c2c on 10 February 2014."""
    kinds = [(148454, L1_LOAD | LOCKED), (57863, LOAD | HIT | FILL_BUFFER | LOCKED), (42351, LOAD | HIT | FILL_BUFFER),
             (15170, LOAD | HIT | L2), (38484, LOAD | HIT | L3 | SNOOP_NONE), (15388, LOCAL_HITM), (26760, REMOTE_HITM | remote_bit),
             (3910, LOAD | HIT | REMOTE_CACHE | SNOOP_HIT | remote_bit), (1030, LOAD | HIT | LOCAL_RAM | SNOOP_HIT),
             (1406, LOAD | HIT | LOCAL_RAM | SNOOP_MISS), (2171, LOAD | HIT | REMOTE_RAM | SNOOP_HIT | remote_bit),
             (1477, LOAD | HIT | REMOTE_RAM | SNOOP_MISS | remote_bit), (590, LOAD | HIT | UNCACHED), (440, LOAD | MISS | L3),
             (915696, L1_STORE), (7695, STORE | MISS | L1)]
    script = [mapping(-1, KERNEL_TEXT, 1 << 24, "[kernel.kallsyms]_text", KERNEL_TEXT, code=True),
              samples(207, L1_LOAD, 0), samples(42931, L1_STORE, 0), samples(24, 0, KERNEL_DATA)]
    pieces = 16
    for piece in range(pieces):
        for number, (total, source) in enumerate(kinds):
            is_shared = bool(source & SNOOP_HITM) or piece < 2
            script.append(samples((total + piece) // pieces, source, KERNEL_DATA + (0 if is_shared else piece << 24) + piece % 8 * 8,
                                  tid=100 + piece % 8, cpu=piece % 8, ip=KERNEL_TEXT + 0x1000 * number + 16 * piece,
                                  latency=30 + 40 * number, lines=1327 if is_shared else 4096))
    return script
