"""The flags that top shares with perf top."""
import json
import os
import pathlib
import re

import pytest

from support import PERFGLASS, SMALL_STACKS, perfglass, program


def test_a_hierarchy_puts_each_row_below_its_group():
    script = f"{program('spin.c')} 0.2; cp {program('spin.c', '-DNAME=minor')} other; ./other 0.1"
    text = perfglass("top", "--hierarchy", "--raw-trace", "--num-thread-synthesize", 2, "-s", "comm,dso,sym", "-n", "-E", 1000,
                     *SMALL_STACKS, "-d", 600, "--", "sh", "-c", script).stdout
    heading, *lines = text.split("\n\n")[0].splitlines()[1:]
    column = heading.index("Command / Shared Object / Symbol")
    samples, path = {}, []
    for line in lines:
        name = line[column:].lstrip()
        path[(len(line) - column - len(name)) // 2:] = [name]
        samples[tuple(path)] = int(line[:column].split()[-1])
    assert samples["spin", "spin", "[.] work"] and samples["other", "other", "[.] minor"]
    for group in (path for path in samples if len(path) < 3):
        assert samples[group] == sum(count for path, count in samples.items() if path[:-1] == group), group


def test_a_hierarchy_on_a_terminal(terminal):
    terminal.start(f"{PERFGLASS} top -H -d 0.2 -- {program('spin.c')} 60")
    terminal.shows(r"Shared Object / Symbol\n [^\n]*% +spin\n\+[^\n]* work")
    terminal.shows(r"work.*outer.*main", "p", "Down", "Enter")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_force_trusts_a_jit_map_of_another_user():
    code = """
import ctypes, mmap, os, platform, signal
memory = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE, prot=7)
memory.write(bytes.fromhex("ebfe" if platform.machine() == "x86_64" else "00000014"))  # An endless loop.
address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
path = f"/tmp/perf-{os.getpid()}.map"
open("map-path", "w").write(path)
with open(path, "w") as file:
    os.chown(path, 1234, 1234)
    file.write(f"{address:x} 10 foreign_loop\\n")
signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
ctypes.CFUNCTYPE(None)(address)()
"""
    for options in ([], ["--force"]):
        result = perfglass("top", "--json", *options, "-e", "cpu-clock:u", "--", "/usr/bin/python3", "-c", code, status=None)
        os.remove(pathlib.Path("map-path").read_text())
        assert ("foreign_loop" in [row["symbol"] for row in json.loads(result.stdout)["events"][0]["rows"]]) == bool(options)


def test_lost_records_are_not_followed_by_a_denial_of_any_cause():
    script = f"kill -STOP $PPID; {program('spin.c')} 0.5; kill -CONT $PPID; {program('spin.c')} 0.3"
    text = " ".join(perfglass("top", "--stdio", "-m", 16, "-e", "cpu-clock", "--", "sh", "-c", script).stdout.split())
    assert re.search(r"records were lost .* because a ring filled up", text) and "Nothing that the kernel reported" not in text
