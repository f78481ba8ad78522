"""The arm64 decoder against objdump, and what c2c and annotate make of arm64 programs on any machine."""
import collections
import os
import pathlib
import re

import pytest

import perf_data
from memory_samples import LOCAL_HITM, mapping, samples
from support import PERFGLASS, perfglass, run, tool
from test_c2c_hardware import HEAP, LOAD_BASE, analysed

pytestmark = pytest.mark.full

Examined = collections.namedtuple("Examined", "flow target written is_sum size reads writes base index scale displacement step")
NO_REGISTER, LOAD_BIAS = 255, 32
FLOWS = {"b": 1, "b.|cbn?z|tbn?z|b\\..*": 2, "bl": 3, "br": 4, "blr": 5, "ret": 6, "svc|brk": 7}
WIDTHS = {"b": 1, "h": 2, "w": 4, "s": 4, "x": 8, "d": 8, "q": 16}
ATOMIC = "cas|swp|ld(add|clr|eor|set|[su]m(ax|in))"
# These need no heap, no C library and no C++ compiler, so the bare cross compiler builds them.
SOURCE = """
struct slot { long spare[6]; _Atomic long count; };
struct stats { long rx, unused, tx; };
struct server { long id; struct stats *stats; struct slot *slots; };
void receive(struct server *server) { __atomic_fetch_add(&server->stats->rx, 1, __ATOMIC_RELAXED); }
void transmit(struct server *server) { __atomic_fetch_add(&server->stats->tx, 1, __ATOMIC_RELAXED); }
void tally(struct server *server, int thread) { server->slots[thread].count++; }
"""


def listing(path):
    text = run(tool("aarch64-linux-gnu-objdump"), "-d", path).stdout
    return [(int(address, 16), word, mnemonic, operands.strip())
            for address, word, mnemonic, operands in re.findall(r"(?m)^ *(\w+):\t(\w{8}) \t(\S+)\t?([^/<\n]*)", text)]


def number_of(register):
    return {"sp": 31, "wsp": 31}.get(register) or (int(register[1:]) if re.fullmatch(r"[wx]\d+", register) else NO_REGISTER)


def expected_access(mnemonic, operands):
    """The size, direction and address of an access, as objdump's text gives them."""
    registers, inside, after = re.fullmatch(r"(.*), \[(.*)\](.*)", operands).groups()
    registers, (base, *offset) = registers.split(", "), inside.split(", ")
    is_atomic = bool(re.match(ATOMIC, mnemonic))
    suffix = re.search(r"(?:r|rs|ps|a|l|cas|swp|add|clr|eor|set)([bhw])$", mnemonic)
    size = WIDTHS[suffix[1] if suffix else registers[-1][0]] * (2 if re.match(r"(ld|st)(n|a?x|lx)?p|casp", mnemonic) else 1)
    constant = int(offset[0][1:], 0) if offset and offset[0][0] == "#" else 0
    index = number_of(offset[0]) if offset and offset[0][0] != "#" else NO_REGISTER
    step = constant if after == "!" else int(after[3:] or "0", 0)
    return size, is_atomic or mnemonic[:2] == "ld", is_atomic or mnemonic[:2] == "st", number_of(base), index, constant, step


def expected_written(mnemonic, operands):
    registers = [number_of(name) for name in re.sub(r"\[.*", "", operands).split(", ")]
    if re.match(r"casp|ld(n|a?x)?p", mnemonic):
        return registers[:2]
    if re.match(ATOMIC, mnemonic):
        return registers[:1] if mnemonic.startswith("cas") else registers[1:2]
    writes_nothing = re.match(r"st(?!l?x)|cm[pn]|ccm|tst|[ct]bn?z|br$|ret|msr|prfm", mnemonic)
    return {"bl": [30], "blr": [30], "svc": [0], "brk": [0]}.get(mnemonic, [] if writes_nothing else registers[:1])


def test_every_instruction_of_the_c_library_and_the_atomics_agrees_with_objdump():
    compiler = tool("aarch64-linux-gnu-gcc")
    libraries = [run(compiler, f"-print-file-name={name}").stdout.strip() for name in ("libc.so.6", "libatomic.so.1")]
    # The decoder does not follow SVE and memory tagging.
    rows = [row for library in libraries for row in listing(library)
            if not re.search(r"\b[zp]\d", row[3]) and not re.match(r"\.inst|udf|(st|ld)z?2?g|cnt[bhwd]", row[2])]
    examiner = pathlib.Path(PERFGLASS).parent / "tests" / "examine_arm64"
    answers = run(examiner, input="".join(f"{row[0]:x} {row[1]}\n" for row in rows)).stdout
    wrong, accesses = [], 0
    for (_, _, mnemonic, operands), answer in zip(rows, answers.splitlines(), strict=True):
        found = Examined(*map(int, answer.split()))
        flow = next((flow for pattern, flow in reversed(FLOWS.items()) if re.fullmatch(pattern, mnemonic)), 0)
        is_right = found.flow == flow and (flow not in (1, 2, 3) or found.target == int(operands.split()[-1], 16))
        if "{" not in operands:
            is_right &= found.written == sum({1 << number for number in expected_written(mnemonic, operands) if number != NO_REGISTER})
        if re.match(f"ld|st|{ATOMIC}", mnemonic) and "[" in operands and "{" not in operands:
            accesses += 1
            is_right &= expected_access(mnemonic, operands) == (*found[4:9], found.displacement, found.step)
        elif mnemonic == "adrp":
            is_right &= (found.base, found.displacement) == (LOAD_BIAS, int(operands.split()[-1], 16))
        elif sum_ := re.fullmatch(r"(add|sub) \w+, (\w+), #(\w+)(, lsl #12)?", f"{mnemonic} {operands}"):
            constant = int(sum_[3], 0) * (4096 if sum_[4] else 1) * (1 if sum_[1] == "add" else -1)
            is_right &= (found.is_sum, found.base, found.displacement) == (True, number_of(sum_[2]), constant)
        wrong += [] if is_right else [(mnemonic, operands, found)]
    assert accesses > 50000 and wrong[:5] == []


def library(*flags):
    """Returns the address of the atomic instruction in each function."""
    pathlib.Path("library.c").write_text(SOURCE)
    run(tool("aarch64-linux-gnu-gcc"), "-g", "-march=armv8.1-a", "-shared", "-nostdlib", *flags, "library.c", "-o", "library.so")
    return [address for address, _, mnemonic, _ in listing("library.so") if mnemonic.startswith("ldadd")]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_members_are_named_from_arm64_instructions(level):
    receive, transmit, tally = (LOAD_BASE + address for address in library(level))
    accesses = [(receive, 0, 100), (transmit, 16, 101), (tally, 4096, 100), (tally, 4096 + 56, 101)]
    script = [mapping(100, LOAD_BASE, 1 << 16, os.path.abspath("library.so"), code=True),
              *(samples(50, LOCAL_HITM, HEAP + offset, tid=tid, cpu=tid - 100, ip=ip) for ip, offset, tid in accesses)]
    stats, slots = analysed(script)["lines"]
    assert (stats["sharing"], stats["members"]) == ("false", ["stats.rx", "stats.tx"])
    assert (slots["sharing"], slots["members"]) == ("false", ["slot.count"]) and "Align slot to 64 bytes" in slots["advice"][0]


def test_annotate_disassembles_arm64_with_its_atomics():
    receive = library("-O2")[0]
    recording = perf_data.Recording()
    recording.mmap(7, os.path.abspath("library.so"), LOAD_BASE, 1 << 16)
    recording.sample(7, LOAD_BASE + receive, 1)
    recording.write("perf.data")
    text = perfglass("annotate", "--stdio").stdout
    assert re.search(r"ldr x\d, \[x0, #8\]", text) and re.search(r"100.*ldadd x\d, x\d, \[x\d\]", text) and "ret" in text


def test_annotate_names_the_globals_behind_adrp():
    pathlib.Path("globals.c").write_text("long first[600], second[4];\nlong _start(void) { return second[2] + first[1]; }\n")
    run(tool("aarch64-linux-gnu-gcc"), "-O2", "-fno-section-anchors", "-fno-pic", "-static", "-nostdlib", "globals.c", "-o", "globals")
    start = listing("globals")[0][0]
    recording = perf_data.Recording()
    recording.mmap(7, os.path.abspath("globals"), 0x400000, 1 << 16)
    recording.sample(7, start, 1)
    recording.write("perf.data")
    text = perfglass("annotate", "--stdio").stdout
    assert sorted(re.findall(r"ldr .*<(.*)>", text)) == ["first+0x8", "second+0x10"] and not re.search("adrp.*<", text)
