"""A launched node gets the flags that name its functions."""
import json
import os
import pathlib

import pytest

from support import (PERFGLASS, PROGRAMS, SMALL_STACKS, folded, needs_decoder, notes, parse_folded, perfglass, record, report, run, share,
                     tool)

FLAGS = "--perf-basic-prof-only-functions --interpreted-frames-native-stack"
# It waits until its map is private, which it already is unless perfglass was slower than node's start.
SHOW = """const map = `/tmp/perf-${process.pid}.map`, fs = require("fs");
while (fs.existsSync(map) && fs.statSync(map).mode & 0o77 && Date.now() < performance.timeOrigin + 60000 && process.argv[1]);
console.log(JSON.stringify([process.env.NODE_OPTIONS ?? null, map, fs.existsSync(map) && fs.statSync(map).mode & 0o777]))"""
INTERPRETED = """function innerLoop() { let x = 0; for (let i = 0; i < 3e6; i++) x += i; return x; }
function outerCall() { return innerLoop() + 1; }
while (process.cpuUsage().user < 400000) outerCall();"""


def shown(result):
    return json.loads(result.stdout)


def environment(**variables):
    return {**{name: value for name, value in os.environ.items() if name != "NODE_OPTIONS"}, **variables}


@pytest.mark.parametrize("given", [None, "--max-old-space-size=512"])
def test_the_flags_are_appended_and_the_map_is_private_and_removed(given):
    result = record(tool("node"), "-e", SHOW, "wait", env=environment(**{"NODE_OPTIONS": given} if given else {}))
    options, path, mode = shown(result)
    assert options == (f"{given} {FLAGS}" if given else FLAGS)
    assert mode == 0o600 and not os.path.exists(path) and result.stderr.count("to NODE_OPTIONS") == 1
    assert set(os.listdir()) <= {"perf.data", ".cache"}


def test_the_maps_of_children_are_removed_too():
    parent = f"require('child_process').spawnSync(process.execPath, ['-e', {SHOW!r}, 'wait'], {{stdio: 'inherit'}})"
    options, path, mode = shown(record(tool("node"), "-e", parent, env=environment()))
    assert (options, mode) == (FLAGS, 0o600) and not os.path.exists(path)


@pytest.mark.parametrize("how", ["option", "named perf", "not the command"])
def test_otherwise_the_environment_is_left_alone(how):
    os.symlink(PERFGLASS, "perf")
    prefix = {"option": (PERFGLASS, "record", "--no-node-flags"), "named perf": ("./perf", "record"),
              "not the command": (PERFGLASS, "record", "env")}[how]
    result = run(*prefix, tool("node"), "-e", SHOW, env=environment())
    assert shown(result)[0] is None and "to NODE_OPTIONS" not in result.stderr


def test_a_map_that_the_user_asked_for_is_kept():
    options, path, _ = shown(record(tool("node"), "--perf-basic-prof-only-functions", "-e", SHOW, env=environment()))
    assert options is None
    pathlib.Path(path).unlink()


@pytest.mark.parametrize("piped", [False, True])
def test_interpreted_functions_have_names(piped):
    command = (tool("node"), "--no-opt", "--no-sparkplug", "-e", INTERPRETED)
    if piped:
        recording = run(PERFGLASS, "record", *SMALL_STACKS, "-o", "-", *command, text=False, env=environment()).stdout
        stacks = parse_folded(perfglass("export", "--format", "folded", "-i", "-", input=recording, text=False).stdout.decode())
    else:
        record(*SMALL_STACKS, *command, env=environment())
        stacks = folded()
        assert "--interpreted-frames-native-stack" not in notes(report())
    assert any("outerCall" in caller and "innerLoop" in callee for stack in stacks for caller, callee in zip(stack, stack[1:]))


def test_a_stripped_node_skips_no_interpreted_function():
    """Debian's node has no symbols for V8's bytecode handlers, which have neither unwind tables nor frames."""
    needs_decoder()
    run(tool("strip"), "-o", "node", tool("node"))
    record(*SMALL_STACKS, "./node", "--no-opt", "--no-sparkplug", "-e", INTERPRETED, env=environment())
    below_caller = {stack: samples for stack, samples in folded().items() if any("outerCall" in frame for frame in stack)}
    assert share(below_caller, lambda stack: any("innerLoop" in frame for frame in stack)) > 0.95
    output = record(*SMALL_STACKS, "./node", "--perf-basic-prof-only-functions", "--no-opt", "--no-sparkplug", "-e",
                    f"{INTERPRETED};{SHOW}", env=environment())
    pathlib.Path(shown(output)[1]).unlink()
    assert "may be missing from the stacks. To name them, run node with --interpreted-frames-native-stack" in notes(report())


def test_health_names_the_missing_flags():
    record(*SMALL_STACKS, "--no-node-flags", tool("node"), PROGRAMS / "jit.js", env=environment())
    assert FLAGS in notes(report())
    output = record(*SMALL_STACKS, tool("node"), "--perf-basic-prof-only-functions", "--no-opt", "--no-sparkplug", "-e",
                    f"{INTERPRETED};{SHOW}", env=environment())
    pathlib.Path(shown(output)[1]).unlink()
    assert "To name them, run node with --interpreted-frames-native-stack" in notes(report())
