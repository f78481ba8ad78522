"""Reading perf script text, folded stacks and pprof, against the tools that people use for them."""
import os
import pathlib
import resource
import shutil
import statistics

import recordings
from harness import PERFGLASS, PERFS, RUNS, Command, heading, made, race, row, run, time_once

INFERNO = shutil.which(os.environ.get("PERFGLASS_INFERNO", "inferno-collapse-perf"))
STACKCOLLAPSE = shutil.which(os.environ.get("PERFGLASS_STACKCOLLAPSE", "stackcollapse-perf.pl"))
ONE_CORE: Command = ["taskset", "-c", "0"]
# Each text is cut to this size, at which the slowest peer takes about ten seconds.
TEXT_BYTES = 200 << 20


def text_of(name: str) -> pathlib.Path:
    def make(path: pathlib.Path) -> None:
        # perf 6.1 takes many minutes to find the inlined frames of DWARF stacks.
        script = f'"$0" script --no-inline -i "$1" 2>/dev/null | head -c {TEXT_BYTES} | sed \'$d\' >"$2"'
        run(["sh", "-c", script, PERFS[0], recordings.FIVE[name](), path])

    return made(f"{name}.script", make)


def converted(source: pathlib.Path, ending: str, command: str) -> pathlib.Path:
    return made(f"{source.stem}.{ending}", lambda path: run(["sh", "-c", f'{command} <"$1" >"$2"', PERFGLASS, source, path]))


def fold(path: pathlib.Path) -> Command:
    return [*ONE_CORE, PERFGLASS, "export", "--format", "folded", "-i", path]


def speed(size: int, command: Command, runs: int = RUNS) -> str:
    """Divides by the median CPU time, which other programs on the same core do not add to."""
    def cpu_seconds() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        time_once(command, False)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return f"{size / 1e6 / statistics.median(cpu_seconds() for _ in range(runs)):,.0f} MB/s"


def text() -> None:
    heading("perf script text to folded stacks, on one core", "Text", "MB", "perfglass", "Peak MB", "From gzip", "From zstd", "inferno",
            "stackcollapse-perf.pl")
    for name in ("flat", "jit", "interpreter", "build"):
        path = text_of(name)
        size = path.stat().st_size
        packed = [converted(path, "script.gz", "gzip"), converted(path, "script.zst", "zstd")]
        ours, from_gzip, from_zstd = (speed(size, fold(each)) for each in (path, *packed))
        inferno = speed(size, [*ONE_CORE, INFERNO, "-n", 1, path]) if INFERNO else "not run"
        perl = speed(size, [*ONE_CORE, STACKCOLLAPSE, path], 1) if STACKCOLLAPSE and name != "flat" else "not run"
        row(name, f"{size / 1e6:.0f}", ours, f"{time_once(fold(path), True).megabytes:.0f}", from_gzip, from_zstd, inferno, perl)


def summed() -> None:
    heading("report on folded stacks and pprof", "Profile", "Folded MB", "From folded", "pprof MB", "From pprof", "go tool pprof -top")
    for name in ("jit", "interpreter", "build"):
        folded, pprof = (converted(text_of(name), form, f'"$0" export --format {form} -i -') for form in ("folded", "pprof"))
        from_folded, from_pprof, peer = race([[PERFGLASS, "report", "-i", folded], [PERFGLASS, "report", "-i", pprof],
                                              ["go", "tool", "pprof", "-top", "-symbolize=none", pprof]])
        row(name, f"{folded.stat().st_size / 1e6:.1f}", from_folded, f"{pprof.stat().st_size / 1e6:.1f}", from_pprof,
            from_pprof.versus(peer))
