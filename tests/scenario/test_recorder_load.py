"""The recorder with a backlog of samples: its further workers, and the guards that empty its rings.

Which of them ran depends on the machine, so these tests require only what must hold either way.
"""
import os
import re
import shutil

import pytest

from support import folded, in_guest, perfglass, program, record, report, self_samples

pytestmark = pytest.mark.threaded

# Small copies let an ordinary user's rings hold enough samples for two workers.
MANY_SAMPLES = ("-e", "cpu-clock", "-F", 4000, "--call-graph", "dwarf,1024", "-m", "1M")


def sample_keys(path):
    return perfglass("script", "-i", path, "-G", "--ns", "-F", "tid,time").stdout.splitlines()


@pytest.mark.parametrize("options", [(), ("--overwrite",)])
def test_workers_share_a_backlog(options, monkeypatch):
    monkeypatch.setenv("PERFGLASS_THREADS", "4")
    names = [f"work{cpu}" for cpu in sorted(os.sched_getaffinity(0))[:4]]
    for name in names:
        shutil.copy(program("spin.c", f"-DNAME={name}"), name)
    script = "kill -STOP $PPID; " + "".join(f"taskset -c {name[4:]} ./{name} 0.2 & " for name in names) + "wait; kill -CONT $PPID"
    said = record(*MANY_SAMPLES, *options, "sh", "-c", script).stderr
    # The recorder has merged the workers' counts, and stored the names that each of them needs.
    assert perfglass("report").stdout.endswith(said[said.index("Health: "):])
    for name in names:
        os.unlink(name)
    assert all(self_samples(report())[name] for name in names)
    assert all(stack[0] == stack[-1] and "main" in stack for stack in folded() if stack[-1] in names and "[cut]" not in stack)
    keys = sample_keys("perf.data")
    assert len(set(keys)) == len(keys) == int(re.search(r"Wrote ([\d,]+) samples", said)[1].replace(",", ""))


def test_no_sample_is_written_twice_while_guards_cover_a_change_of_files():
    record("-e", "cpu-clock", "-F", 4000, "-m", "1M", "--switch-output=0.05s", program("spin.c"), 0.3)
    files = [name for name in os.listdir() if name.startswith("perf.data.")]
    keys = [key for name in files for key in sample_keys(name)]
    assert len(files) > 1 and len(set(keys)) == len(keys) > 0


@pytest.mark.full
@pytest.mark.guest
@pytest.mark.plain
def test_sixteen_cpus_and_the_whole_system(tmp_path):
    shutil.copy(program("spin.c", "-static"), tmp_path / "spin")
    in_guest(tmp_path, """
        set -e
        echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
        perfglass record -a -F 500 --call-graph dwarf,2048 -m 4M -o /tmp/all.data -- sh -c '
            kill -STOP $PPID; for cpu in $(seq 0 15); do taskset -c $cpu ./spin 0.3 & done; wait; kill -CONT $PPID' 2>said
        cp /tmp/all.data .
        """, "--cpus", 16)
    said, path = (tmp_path / "said").read_text(), tmp_path / "all.data"
    keys = perfglass("script", "-i", path, "-G", "--ns", "-F", "cpu,time").stdout.splitlines()
    assert len(set(keys)) == len(keys) == int(re.search(r"Wrote ([\d,]+) samples", said)[1].replace(",", "")) >= 1024
    rows = report("--sort", "cpu,symbol", path=path)["events"][0]["rows"]
    assert len({row["cpu"] for row in rows if row["symbol"] == "work"}) == 16
    assert all("main" in stack for stack in folded(path=path) if stack[-1] == "work" and "[cut]" not in stack)
