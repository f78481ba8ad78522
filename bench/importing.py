"""Reading perf script text, folded stacks and pprof, against the tools that people use for them."""
import os
import pathlib
import shutil
from typing import Optional

import recordings
from harness import PERFGLASS, PERFS, Command, Timing, heading, made, race, row, run

INFERNO = shutil.which(os.environ.get("PERFGLASS_INFERNO", "inferno-collapse-perf"))
STACKCOLLAPSE = shutil.which(os.environ.get("PERFGLASS_STACKCOLLAPSE", "stackcollapse-perf.pl"))
ONE_CORE: Command = ["taskset", "-c", "0"]
# Each text is cut to this size, at which the slowest peer takes about ten seconds.
TEXT_BYTES = 200 << 20


def text_of(name: str) -> pathlib.Path:
    def make(path: pathlib.Path) -> None:
        run(["sh", "-c", f'"$0" script -i "$1" 2>/dev/null | head -c {TEXT_BYTES} | sed \'$d\' >"$2"', PERFS[0], recordings.FIVE[name](),
             path])

    return made(f"{name}.script", make)


def converted(source: pathlib.Path, ending: str, command: str) -> pathlib.Path:
    return made(f"{source.stem}.{ending}", lambda path: run(["sh", "-c", f'{command} <"$1" >"$2"', PERFGLASS, source, path]))


def fold(path: pathlib.Path) -> Command:
    return [*ONE_CORE, PERFGLASS, "export", "--format", "folded", "-i", path]


def text() -> None:
    heading("perf script text to folded stacks, on one core", "Text", "MB", "perfglass", "Peak MB", "From gzip", "From zstd", "inferno",
            "stackcollapse-perf.pl")
    for name in ("flat", "jit", "interpreter", "build"):
        path = text_of(name)
        megabytes = path.stat().st_size / 1e6

        def speed(timing: Optional[Timing]) -> str:
            return f"{megabytes / timing.seconds:,.0f} MB/s" if timing else "not run"

        packed = [converted(path, "script.gz", "gzip"), converted(path, "script.zst", "zstd")]
        ours, from_gzip, from_zstd = race([fold(each) for each in (path, *packed)])
        inferno = race([[*ONE_CORE, INFERNO, "-n", 1, path]])[0] if INFERNO else None
        perl = race([[*ONE_CORE, STACKCOLLAPSE, path]])[0] if STACKCOLLAPSE and name != "flat" else None
        row(name, f"{megabytes:.0f}", speed(ours), f"{ours.megabytes:.0f}", speed(from_gzip), speed(from_zstd), speed(inferno), speed(perl))


def summed() -> None:
    heading("report on folded stacks and pprof", "Profile", "Folded MB", "From folded", "pprof MB", "From pprof", "go tool pprof -top")
    for name in ("jit", "interpreter", "build"):
        folded, pprof = (converted(text_of(name), form, f'"$0" export --format {form} -i -') for form in ("folded", "pprof"))
        from_folded, from_pprof, peer = race([[PERFGLASS, "report", "-i", folded], [PERFGLASS, "report", "-i", pprof],
                                              ["go", "tool", "pprof", "-top", "-symbolize=none", pprof]])
        row(name, f"{folded.stat().st_size / 1e6:.1f}", from_folded, f"{pprof.stat().st_size / 1e6:.1f}", from_pprof,
            from_pprof.versus(peer))
