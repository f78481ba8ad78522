"""Times this build beside another one, such as the last release, to show that a change has made nothing slower."""
import os

import graphs
import intel_pt
import recordings
import sharing
from harness import PERFGLASS, Command, heading, race, row


def against_baseline() -> None:
    baseline = os.environ.get("PERFGLASS_BASELINE")
    if not baseline:
        print("\nSet PERFGLASS_BASELINE to another build of perfglass to compare with it.")
        return
    commands: list[Command] = [[*view.split(), "-i", make().name] for make in recordings.FIVE.values()
                               for view in ("report --stdio", "script", "flame -o flame.html")]
    commands += [["c2c", "report", "--stdio", "-i", sharing.many_samples().name],
                 ["graph", "report", "--summary", "-i", graphs.long_trace().name],
                 ["script", "--itrace=b", "-i", intel_pt.trace(intel_pt.MEGABYTES).name],
                 ["record", "-o", "ours.data", "true"], ["stat", "true"]]
    heading("This build beside the baseline", "Command", "Baseline", "This build", "Ratio of the times")
    for command in commands:
        before, after = race([[baseline, *command], [PERFGLASS, *command]])
        row(f"`{' '.join(map(str, command))}`", before, after, f"{after.seconds / before.seconds:.2f}")
