"""Flame graphs, exports, and the inputs that are hard to name."""
import pathlib
import struct

import recordings
from harness import PERFGLASS, WORK, Command, against_perf, heading, made, race, row, run

FORMATS = ("folded", "pprof", "speedscope", "jsonl", "chrome", "html", "svg")


def exports() -> None:
    heading("Exports, as multiples of `report`", "Recording", "report", *FORMATS)
    for name, make in recordings.FIVE.items():
        commands: list[Command] = [[PERFGLASS, "export", "--format", each, "-i", make()] for each in FORMATS]
        report, *others = race([[PERFGLASS, "report", "-i", make()], *commands], 3)
        row(name, report, *(f"{other.seconds / report.seconds:.1f}" for other in others))


def flame() -> None:
    heading("Recording to flame graph", "Recording", "flame", "perf script alone")
    for name, make in recordings.FIVE.items():
        ours, perf = against_perf(["flame", "-i", make(), "-o", "flame.html"], ["script", "-i", make()])
        row(name, ours, ours.versus(perf))


def jitdump_of(functions: int) -> pathlib.Path:
    """Records node with a jitdump, while it compiles and runs the given number of small functions."""
    script = WORK / "many.js"
    script.write_text(f"for (let i = 0; i < {functions}; i++) "
                      "new Function(`return function f${i}() { let s = 0; for (let k = 0; k < 2000; k++) s += k; return s; }`)()();")
    return recordings.perf_record("jitdump", ["-g", "-k", "mono"], ["node", "--perf-prof", "--interpreted-frames-native-stack", script])


def loads_in(dump: pathlib.Path) -> int:
    data, at, loads = dump.read_bytes(), 40, 0
    while at + 8 <= len(data):
        kind, size = struct.unpack_from("<II", data, at)
        at, loads = at + size, loads + (kind == 0)
    return loads


def section_bytes(path: str | pathlib.Path, *prefixes: str) -> int:
    return sum(int(line.split()[1]) for line in run(["size", "-A", path]).splitlines() if line.startswith(prefixes))


def large_program(path: pathlib.Path) -> None:
    """One unit of templates, linked many times under different names: real DWARF, without an hour of compiling."""
    unit = WORK / "unit.cc"
    unit.write_text("""
        #include <map>
        #include <regex>
        #include <sstream>
        extern "C" int unit(int turns) {
            std::map<std::string, int> seen;
            std::regex word("[a-z]+[0-9]");
            for (int i = 0; i < turns; i++) {
                std::ostringstream text;
                text << "word" << i % 97;
                seen[text.str()] += std::regex_search(text.str(), word);
            }
            return seen.size();
        }""")
    run(["g++", "-O2", "-g", "-fPIC", "-fno-gnu-unique", "-c", unit, "-o", "unit.o"])
    run(["ld", "-r", "--force-group-allocation", "unit.o", "-o", "flat.o"])
    count = 260_000_000 // section_bytes("flat.o", ".debug_info", ".debug_l", ".debug_r")
    for i in range(count):
        run(["objcopy", "--redefine-sym", f"unit=unit{i}", "--keep-global-symbol", f"unit{i}", "flat.o", f"unit{i}.o"])
    (WORK / "main.c").write_text("".join(f"int unit{i}(int);" for i in range(count)) + "int main(void) {" +
                                 "".join(f"unit{i}(15000);" for i in range(count)) + "}")
    run(["gcc", "main.c", *(f"unit{i}.o" for i in range(count)), "-fuse-ld=lld", "-lstdc++", "-o", path])
    for i in range(count):
        (WORK / f"unit{i}.o").unlink()


def naming() -> None:
    heading("Hard to name", "Recording", "report --stdio", "Peak MB", "perf")
    path = jitdump_of(50000)
    (ours,) = race([[PERFGLASS, "report", "-i", path]])
    row(f"A jitdump of {max(map(loads_in, WORK.glob('jit-*.dump'))):,} functions", ours, f"{ours.megabytes:.0f}", "needs `perf inject`")
    program = made("large", large_program)
    dwarf = section_bytes(program, ".debug")
    path = recordings.perf_record("large", ["--call-graph", "dwarf", "-F", 999], [program])
    ours, perf = against_perf(["report", "--stdio", "-i", path], ["report", "--stdio", "-i", path])
    row(f"C++ with {dwarf // 10**6} MB of DWARF", ours, f"{ours.megabytes:.0f}", ours.versus(perf))
