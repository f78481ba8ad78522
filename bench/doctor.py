"""doctor --test: its verdicts on this machine, and how long it takes."""
import collections
import json
import subprocess
import time

from harness import PERFGLASS, RUNS, heading, row


def self_test() -> None:
    outcomes: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    details: dict[str, str] = {}
    longest = 0.0
    for _ in range(RUNS):
        began = time.perf_counter()
        answer = subprocess.run([PERFGLASS, "doctor", "--test", "--json"], capture_output=True, text=True).stdout
        longest = max(longest, time.perf_counter() - began)
        for test in json.loads(answer)["tests"]:
            outcomes[test["name"]][test["result"]] += 1
            details[test["name"]] = test["detail"]
    heading(f"doctor --test, {RUNS} runs, of which the longest took {longest:.1f} s", "Test", "Passed", "Failed", "Skipped", "Last run")
    for name, counts in outcomes.items():
        row(name, counts["pass"], counts["fail"], counts["skipped"], details[name])
