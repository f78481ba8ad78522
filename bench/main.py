"""Runs the named parts of the benchmark, or all of them."""
import os
import sys
from typing import Callable

import accounting
import baseline
import churn
import comparing
import corners
import doctor
import graphs
import growth
import importing
import intel_pt
import jitter
import live
import locks
import python
import pages
import reading
import recorder_load
import runtimes
import sharing
import sizes
import stacks
import sweep
import views
import waits
import wall_time
import whole_stacks
from harness import WORK

PARTS: dict[str, Callable[[], None]] = {
    "report": reading.report,
    "script": reading.script,
    "first-run": reading.first_run,
    "scaling": reading.scaling,
    "text": importing.text,
    "folded-and-pprof": importing.summed,
    "growth": growth.growth,
    "baseline": baseline.against_baseline,
    "corners": corners.corners,
    "sizes": sizes.sizes,
    "sweep": sweep.profiles,
    "sweep-traces": sweep.traces,
    "sweep-starting": sweep.starting,
    "record": live.record,
    "top": live.top,
    "deeper-read": whole_stacks.deeper_read,
    "survey": whole_stacks.survey,
    "stack-shares": stacks.shares,
    "stack-truth": stacks.truth,
    "accounting": accounting.property_test,
    "biases": accounting.biases,
    "aliasing": accounting.aliasing,
    "workers": recorder_load.workers,
    "losses": recorder_load.losses,
    "small-rings": recorder_load.small_rings,
    "thread-cost": recorder_load.thread_cost,
    "always-on": recorder_load.always_on,
    "switch-cost": accounting.switch_cost,
    "waits": waits.kinds,
    "waits-split": waits.split,
    "waits-own-cpu": waits.own_threads,
    "waits-switch": waits.switch_cost,
    "locks": locks.holders,
    "locks-cost": locks.cost,
    "wall-reading": wall_time.reading,
    "wall-postgres": wall_time.postgres,
    "churn": churn.memory,
    "naming": views.naming,
    "java": runtimes.java,
    "java-cost": runtimes.java_cost,
    "node": runtimes.node,
    "python": python.accuracy,
    "python-cost": python.cost,
    "python-programs": python.programs,
    "flame": views.flame,
    "page": pages.responsiveness,
    "exports": views.exports,
    "diff": comparing.verdicts,
    "graph": graphs.graph,
    "jitter": jitter.loop,
    "jitter-causes": jitter.causes,
    "jitter-threads": jitter.threads,
    "jitter-cost": jitter.threads_cost,
    "jitter-rtla": jitter.against_rtla,
    "pt": intel_pt.decoding,
    "c2c": sharing.speed,
    "c2c-suite": sharing.suite,
    "c2c-weakest": sharing.weakest_cases,
    "c2c-published": sharing.published,
    "c2c-tables": sharing.tables,
    "c2c-languages": sharing.languages,
    "c2c-overhead": sharing.overhead,
    "c2c-names": sharing.names,
    "doctor": doctor.self_test,
}


def main() -> None:
    unknown = [name for name in sys.argv[1:] if name not in PARTS]
    if unknown:
        sys.exit(f"There is no part {unknown[0]}. The parts are: {' '.join(PARTS)}")
    WORK.mkdir(parents=True, exist_ok=True)
    # Neither tool may benefit from the ~/.debug cache of an earlier run.
    os.environ["HOME"] = str(WORK)
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
