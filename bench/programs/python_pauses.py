"""Reads the clock in a loop below 30 distinct Python frames, and prints the share of the time that was taken from it.

The arguments are the seconds to run and the number of threads. All threads but one are idle.
"""
import sys
import threading
import time
from typing import Any

SHORTEST_PAUSE_NS = 4000


def spin() -> None:
    # This lets the profiler find the process.
    time.sleep(0.3)
    start = last = time.perf_counter_ns()
    end, lost = start + float(sys.argv[1]) * 1e9, 0
    while last < end:
        now = time.perf_counter_ns()
        if now - last > SHORTEST_PAUSE_NS:
            lost += now - last
        last = now
    print(f"lost {lost / (last - start)}")


for _ in range(int(sys.argv[2]) - 1):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
space: dict[str, Any] = {"level_0": spin}
for level in range(1, 30):
    exec(f"def level_{level}(): level_{level - 1}()", space)
space["level_29"]()
