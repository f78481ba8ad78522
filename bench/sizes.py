"""The commands and input formats that have no peer to be timed beside, each on a small input, a large one, and ten times that."""
import pathlib
from typing import Sequence

import growth
import sharing
import untuned
from harness import PERFGLASS, PROGRAMS, heading, made, race, row, run
from importing import converted
from live import built
from sweep import Job

TEXT_BYTES = 50 << 20


def tenfold(path: pathlib.Path) -> pathlib.Path:
    return made(f"{path.stem}-tenfold.data", lambda copy: growth.repeat(path, copy, 10))


def lock_recording(seconds: float) -> pathlib.Path:
    program = built(PROGRAMS / "lock_load.c")
    return made(f"locks-{seconds}.data", lambda path: run([PERFGLASS, "record", "--wall", "-o", path, program, "convoy", str(seconds)]))


def text(recording: pathlib.Path, size: int) -> pathlib.Path:
    """The start of the recording's text, up to its last whole sample."""
    def make(path: pathlib.Path) -> None:
        run(["sh", "-c", f'"$0" script -i "$1" 2>/dev/null | head -c {size} >"$2"', PERFGLASS, recording, path])
        with path.open("r+b") as file:
            file.truncate(file.read().rindex(b"\n\n") + 2)

    return made(f"{recording.stem}-{size}.script", make)


def rows(title: str, inputs: Sequence[pathlib.Path], *commands: str) -> None:
    for command in commands:
        small, large, larger = race([Job(command, None).commands(path)[0] for path in inputs])
        growth_factor = inputs[2].stat().st_size / inputs[1].stat().st_size
        row(f"`{command}`", f"{title}, {inputs[1].stat().st_size / 1e6:.1f} MB", small, large,
            f"{larger.seconds / large.seconds:.1f}x for {growth_factor:.0f}x", f"{large.megabytes:.0f}, {larger.megabytes:.0f}")


def sizes() -> None:
    heading("Small, large, and larger still", "Command", "Large input", "Small", "Large", "Growth of the time", "Peak MB")
    rows("go", [untuned.tiny(), untuned.go(), tenfold(untuned.go())], "report --tasks", "report --sort time", "report --hierarchy",
         "report --sort srcfile", "report -g srcline", "report -g folded", "report --parent main", "script --reltime",
         "annotate --stdio2", "buildid-list", "evlist", "inject --jit -o injected.data")
    rows("locks", [lock_recording(seconds) for seconds in (0.05, 1, 10)], "report", "report --locks", "report --tasks",
         "flame -o flame.html")
    rows("memory samples", [sharing.few_samples(), sharing.many_samples(), tenfold(sharing.many_samples())], "mem report")
    texts = [text(untuned.tiny(), TEXT_BYTES), text(untuned.go(), TEXT_BYTES), text(untuned.go(), 10 * TEXT_BYTES)]
    rows("go as text", texts, "report", "flame -o flame.html", "diff FILE FILE")
    for title, ending, command in (("with gzip", "script.gz", "gzip -1"), ("with zstd", "script.zst", "zstd"),
                                   ("folded", "folded", '"$0" export --format folded -i -'),
                                   ("as pprof", "pprof", '"$0" export --format pprof -i -')):
        rows(f"the same {title}", [converted(path, ending, command) for path in texts], "report")
