"""Every command, view, sort key and export, on tiny and large inputs, beside its peer."""
import dataclasses
import json
import pathlib
import subprocess
from typing import Mapping, Optional, Sequence

import graphs
import intel_pt
import live
import sharing
import untuned
from harness import PERFGLASS, PERFS, Command, Timing, against_perf, heading, made, race, row, run, words
from views import FORMATS


@dataclasses.dataclass
class Job:
    """A command to time. In its arguments, FILE stands for the input and HOT for the input's hottest function."""
    ours: str
    theirs: Optional[str] = ""  # the other tool's arguments: the same if empty; None if no other tool does this
    peers: Sequence[str] = tuple(PERFS)

    def commands(self, path: pathlib.Path) -> list[Command]:
        """Returns perfglass's command, followed by those of the other tools."""
        values = {"FILE": str(path), "HOT": hottest(path) if "HOT" in self.ours else ""}
        ours, theirs = ([values.get(word, word) for word in (text if "FILE" in text else text + " -i FILE").split()]
                        for text in (self.ours, self.theirs or self.ours))
        return [(PERFGLASS, *ours), *((peer, *theirs) for peer in self.peers if self.theirs is not None)]


def hottest(path: pathlib.Path) -> str:
    """Returns the hottest function that is in a file, since kernel and JIT code cannot be annotated."""
    rows = json.loads(run([PERFGLASS, "report", "--json", "-i", path]))["events"][0]["rows"]
    return next(str(row["symbol"]) for row in rows if not row["dso"].startswith("[") and "+0x" not in row["symbol"])


def table(title: str, jobs: Sequence[Job], inputs: Mapping[str, pathlib.Path]) -> None:
    """Prints a table of times. If several jobs are compared with the same command of another tool, that is timed with the first."""
    known: dict[Command, Timing] = {}
    heading(f"{title}: our time, and how many times faster than the peer", "Command", *inputs)
    for job in jobs:
        cells = []
        for path in inputs.values():
            ours, *peers = job.commands(path)
            untimed = [peer for peer in peers if peer not in known]
            timing, *others = race([ours, *untimed], may_fail=untimed)
            known.update(zip(untimed, others))
            cells.append(timing.beside([known[peer] for peer in peers]))
        row(f"`{job.ours}`", *cells)


def profiles() -> None:
    views = ("--children", "--no-children", "-g none", "--no-children -g caller", "-g fractal", "--time 10%/5",
             *(f"-s {key}" for key in ("comm", "pid", "cpu", "dso", "symbol", "srcline")))
    table("Profiles", [
        Job("report --stdio"), Job("report --json", "report --stdio"), *(Job(f"report --stdio {view}") for view in views),
        *(Job(f"report --stdio -s {key}", None) for key in ("tid", "tgid", "inline", "host")),
        Job("report --stats"), Job("report --header-only"), Job("report -D"),
        Job("script"), Job("script -G"), Job("script -F comm,tid,time,ip"), Job("script -F +srcline"), Job("script --json", "script"),
        Job("annotate --stdio -s HOT"), Job("diff FILE FILE"), Job("diff -o diff.html FILE FILE", None),
        Job("flame -o flame.html", "script"), *(Job(f"export --format {each}", "script") for each in FORMATS if each != "html"),
    ], {name: make() for name, make in untuned.ALL.items()})


def traces() -> None:
    peer = "c2c report --stdio"
    table("Cache lines", [Job(f"c2c report {view}", peer) for view in ("--stdio", "--full", "--types", "--json", "--html c2c.html")] +
          [Job("c2c report --stats")], {"tiny": sharing.few_samples(), "large": sharing.many_samples()})
    views = ("--stdio", "--summary", "--json", "--no-irqs", "--folded", "--html graph.html", "--slowest schedule", "--histogram schedule")
    table("Function graphs", [Job(f"graph report {view}", "report", ["trace-cmd"]) for view in views],
          {"tiny": graphs.short_trace(), "large": graphs.long_trace()})
    table("Intel PT", [Job("script --itrace=b"), Job("script --itrace=cr"), Job("script --call-trace"), Job("script --itrace=i100i"),
                       Job("report --stdio --itrace=i1000i"), Job("graph report --summary", None), Job("jitter", None)],
          {"tiny": intel_pt.trace(0), "large": intel_pt.trace(intel_pt.MEGABYTES)})
    measure = [PERFGLASS, "jitter", "--threshold", "100ns", "--duration"]
    jitters = {name: made(f"jitter-{seconds}.data", lambda path: run([*measure, seconds, "-o", path]))
               for name, seconds in (("tiny", "0.1"), ("large", "20"))}
    table("Saved jitter runs", [Job(f"jitter {view}", None) for view in ("--stdio", "--gaps", "--json", "--html jitter.html")], jitters)


def starting() -> None:
    heading("Commands without an input: our time, and how many times faster than perf", "Command", "Time")
    quietly = [*live.PERF_RECORD, "-o", "theirs.data"]
    with subprocess.Popen(words([untuned.many_threads(), 5000, "0"]), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout and target.stdout.readline()
        attach: Command = ["-p", target.pid, "--", "true"]
        pairs: dict[str, tuple[Command, Command]] = {
            "`list`": (["list"], ["list"]), "`version`": (["version"], ["version"]),
            "`record -p`, 5,000 threads": (["record", "-o", "ours.data", *attach], [*quietly, *attach]),
            "`stat -p`, 5,000 threads": (["stat", "-e", "task-clock", *attach], ["stat", "-e", "task-clock", *attach])}
        for name, (own, theirs) in pairs.items():
            ours, perf = against_perf(own, theirs)
            row(name, ours.beside([perf]))
    for command in ("doctor", "flame -o flame.html -- true", "c2c -o ours.data -- true"):
        row(f"`{command}`", *race([[PERFGLASS, *command.split()]]))
