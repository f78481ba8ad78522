"""The command lines with which other tools call perf, through the link of that name. test_real_callers.py runs the tools themselves."""
import json
import os
import pathlib
import re
import shutil
import signal
import struct

import pytest

import perf_data
from callers import PERF_VERSIONS, real_perf
from support import as_perf, corpus, in_guest, perf_link, perfglass, program, run, wait_until

SCRIPT_LINES = {
    "cargo flamegraph": ["--force", "--force --no-inline"],
    "0x": [""],
    "gProfiler": ["-F +pid"],
    "JMH": ["--fields time,event,ip,sym,dso"],
    "perf2bolt": ["-F pid,event,ip -f", "--show-mmap-events --no-itrace -f", "--show-task-events --no-itrace -f"],
    "llvm-profgen": ["--show-mmap-events -F comm,pid"],
    "people": ["--reltime", "--deltatime --ns", "--reltime --show-task-events"]}
BASE = 0x400000


def write_known_recording(with_stacks):
    """Samples in two functions of a real program, and in a library that does not exist. Returns the program."""
    binary = program("known_split.c", "-no-pie")
    address = {name: int(value, 16) + 4 for value, name in re.findall(r"(\w+) [tT] (\w+)", run("nm", binary).stdout)}
    recording = perf_data.Recording(perf_data.CALLCHAIN * with_stacks)
    recording.comm(7, "app", 10**9, is_exec=True)
    recording.mmap(7, binary, BASE, 0x4000, time=10**9 + 1)
    recording.mmap(7, "/absent/library.so", 0x7000000, 0x1000, time=10**9 + 2)
    for number, leaf in enumerate([address["three_quarters"]] * 3 + [address["one_quarter"], 0x7000010]):
        recording.sample(7, leaf, 2 * 10**9 + number**2 * 1500, [perf_data.IN_USER, leaf, address["main"], address["_start"]])
    recording.exit(7, 3 * 10**9)
    recording.write()
    return binary


def fields(text):
    """The words of each line. perf 6.1 pads ids to another width, and in stacks it prints offsets into the file.

    perf adds :HG to the name of an event that a constructed file leaves unnamed.
    """
    return [re.sub(r"^\t *[0-9a-f]+", "ADDRESS", line).split() for line in text.replace(":HG", "").splitlines()]


@pytest.mark.parametrize("version", PERF_VERSIONS)
@pytest.mark.parametrize("with_stacks", [False, True])
def test_script_has_the_fields_of_perf(version, with_stacks):
    perf = real_perf(version)
    write_known_recording(with_stacks)
    for line in sum(SCRIPT_LINES.values(), []):
        ours = as_perf("script", *line.split(), "-i", "perf.data").stdout
        theirs = run(*perf, "script", *line.split(), "-i", "perf.data").stdout
        assert len(theirs.splitlines()) >= 5 and fields(ours) == fields(theirs), line


@pytest.mark.parametrize("version", PERF_VERSIONS)
def test_llvm_profgen_gets_the_branches_of_perf(version):
    path = corpus("public/quipper/perf.data.branch-4.14")
    pid = as_perf("script", "-F", "pid", "-i", path).stdout.split()[-1]
    line = ["script", "--show-mmap-events", "-F", "ip,brstack", "-f", "-i", path, "--pid", pid]
    ours, theirs = ([re.findall(r"^ *\w+|0x\w+/0x\w+/\S/\S/\S/\d+", text) for text in output.splitlines() if "PERF_RECORD" not in text]
                    for output in (as_perf(*line).stdout, run(*real_perf(version), *line).stdout))
    assert len(theirs[0]) > 1 and ours == theirs


def test_only_under_the_name_perf_is_unnamed_code_unknown():
    write_known_recording(with_stacks=False)
    assert "[unknown] (/absent/library.so)" in as_perf("script").stdout
    assert "library.so+0x10 (/absent/library.so)" in perfglass("script").stdout


def test_a_missing_address_is_refused_in_the_words_that_perf2bolt_looks_for():
    write_known_recording(with_stacks=False)
    error = as_perf("script", "-F", "pid,event,addr,ip", "-f", "-i", "perf.data", status=1).stderr
    assert re.search("Samples for '.*' event do not have ADDR attribute set. Cannot print 'addr' field.", error)


@pytest.mark.parametrize("line, has_stacks, frequency", [
    (["-F", "997", "--call-graph", "dwarf,64000", "-g", "-z=3", "-o", "F"], True, 997),
    (["-o", "F", "--call-graph", "dwarf,8192", "--aio", "-z", "--sample-cpu", "--mmap-pages", "256K", "--switch-events"], True, 4000),
    (["-q", "-F 99", "-g", "-o", "F", "--"], True, 99),
    (["--freq", "1000", "--event", "cpu-clock", "--output", "F"], False, 1000),
    (["-s", "-v", "-o", "F"], False, 4000)], ids=["cargo flamegraph", "hotspot", "0x", "JMH", "defaults"])
def test_record_lines_have_the_defaults_of_perf(line, has_stacks, frequency):
    result = as_perf("record", *line, "echo", "output")
    assert result.stdout == "output\n"
    summary = re.search(r"^\[ perf record: Captured and wrote \d+\.\d{3} MB F \(\d+ samples\) \]$", result.stderr, re.M)
    assert bool(summary) != ("-q" in line)
    attributes = as_perf("evlist", "-v", "-i", "F").stdout
    frequency = min(frequency, int(pathlib.Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text()))
    assert ("CALLCHAIN" in attributes) == has_stacks and f"sample_freq }}: {frequency}," in attributes


@pytest.mark.plain
def test_the_record_lines_that_need_a_pmu(stand_in):
    env = stand_in("skylake").env
    as_perf("record", "--call-graph=dwarf", "--output=F", "--freq=299", "--event=cycles:u,instructions:u", "true", env=env)
    assert as_perf("evlist", "-F", "-i", "F").stdout == "cycles:u: sample_freq=299\ninstructions:u: sample_freq=299\n"
    as_perf("c2c", "record", "-o", "F", "echo", "1", env=env)
    assert "mem-loads" in as_perf("evlist", "-i", "F").stdout


@pytest.mark.plain
def test_switch_records_do_not_wake_the_recorder(stand_in):
    """hotspot asks for them. A recorder that woke at each would preempt its target, and so cause the next one."""
    machine = stand_in("skylake")
    for options in ([], ["--switch-events"]):
        as_perf("record", *options, "true", env=machine.env)
        assert (1 in {request["wakeup_watermark"] for request in machine.opens()}) == (not options)


def test_a_flag_and_its_number_may_be_one_argument():
    """JMH probes perf in this way."""
    assert "task-clock" in as_perf("stat", "-D 1", "-e", "task-clock", "echo", "1").stderr


def test_hotspot_finds_the_features_that_it_looks_for():
    features = as_perf("version", "--build-options").stdout
    assert re.match(r"perf version \d+\.\d+ ", features)
    assert all(f" {name}: [ on  ]" in features for name in ("zstd", "aio", "libtraceevent"))
    assert all(flag in as_perf("record", "--help").stdout for flag in ("--sample-cpu", "--switch-events"))


def test_a_compressed_file_has_the_only_compression_version_that_hotspot_reads():
    as_perf("record", "-z", "true")
    data = pathlib.Path("perf.data").read_bytes()
    start, size, _, _, features = struct.unpack_from("<5Q", data, 40)
    compressed = 1 << 27
    (section,) = struct.unpack_from("<Q", data, start + size + 16 * bin(features & compressed - 1).count("1"))
    assert features & compressed and struct.unpack_from("<II", data, section) == (0, 1)


def test_gprofiler_finds_each_file_only_once_it_is_complete(start):
    """It waits for F to exist, signals, and takes any F.* for a finished recording. Its -a and -m 129 run in the guest, below."""
    target = start("sleep", 1000)
    recorder = start(perf_link(), "record", "-F", 11, "-g", "-o", "F", "--switch-output=1000s,signal", "--switch-max-files=1",
                     "-m", 33, "--pid", target.pid, "-k", 1)
    wait_until(lambda: os.path.exists("F"))
    assert not list(pathlib.Path().glob("F.*"))
    seen = set()
    for _ in range(2):
        recorder.send_signal(signal.SIGUSR2)
        (newest,) = wait_until(lambda: set(pathlib.Path().glob("F.*")) - seen)
        seen.add(newest)
        as_perf("inject", "--jit", "-o", "injected", "-i", newest)
        as_perf("script", "-F", "+pid", "-i", "injected")
    recorder.terminate()
    recorder.wait()
    (last,) = pathlib.Path().glob("F*")
    assert last not in seen and re.fullmatch(r"F\.\d{16}", last.name)


@pytest.mark.parametrize("command, instead", [("trace", "syscalls:"), ("probe", "graph record"), ("sched", "--wall"), ("lock", "--locks"),
                                              ("kvm", "inside the guest")])
def test_a_command_that_we_lack_is_refused_with_the_nearest_one(command, instead):
    for result in (as_perf(command, "record", status=2), perfglass("help", command, status=2)):
        assert f'"{command}" is not supported' in result.stderr and instead in result.stderr and not result.stdout


@pytest.mark.full
@pytest.mark.guest
def test_the_lines_that_need_root_run_in_the_guest(scratch):
    """hotspot gives no -F, but the emulator cannot take 4,000 samples a second."""
    shutil.copy(program("spin.c", "-g"), "spin")
    in_guest(pathlib.Path(scratch), """set -e; mkdir -p /run/link; ln -s "$(command -v perfglass)" /run/link/perf; PATH=/run/link:$PATH
        [ ! -d /usr/lib/debug ] || mount -t tmpfs empty /usr/lib/debug  # The emulator takes minutes to decompress these files.
        perf record -F 99 -a -g -o flamegraph.data -- ./spin 1
        perf script -F comm,pid,tid,cpu,time,event,ip,sym,dso,trace -i flamegraph.data >flamegraph.txt

        perf record -F 99 -g -o F --switch-output=1000s,signal --switch-max-files=1 -m 129 -a -k 1 &
        until [ -e F ]; do sleep 0.1; done
        ./spin 1; kill -USR2 $!
        until ls F.* 2>/dev/null; do sleep 0.1; done
        perf inject --jit -o injected -i F.*; kill $!; wait
        perf script -F +pid -i injected >gprofiler.txt

        mkfifo /run/control /run/ack
        perf record -F 99 -o hotspot.data --call-graph dwarf,8192 --aio -z --sample-cpu --mmap-pages 8M --event cpu-clock --switch-events \\
            --event sched:sched_switch --control fifo:/run/control,/run/ack -D -1 -- \\
            sh -c 'echo enable >/run/control; head -c 4 /run/ack; sleep 0.1; ./spin 0.2'
        perf script --show-switch-events -i hotspot.data >hotspot.txt
        perfglass report --json -i hotspot.data >hotspot.json""")
    stack = r"(\t +[0-9a-f]+ .* \(.*\)\n)*?\t +[0-9a-f]+ work\S* \(.*/spin\)\n"
    assert re.search(rf"^spin +\d+/\d+ +\[\d{{3}}\] +\d+\.\d+: cpu-clock: *\n{stack}", pathlib.Path("flamegraph.txt").read_text(), re.M)
    assert re.search(rf"^spin +\d+/\d+ +\[\d{{3}}\] +\d+\.\d+: +\d+ cpu-clock: *\n{stack}", pathlib.Path("gprofiler.txt").read_text(), re.M)
    assert all(text in pathlib.Path("hotspot.txt").read_text() for text in ("sched:sched_switch:", "PERF_RECORD_SWITCH", " work+"))
    assert json.loads(pathlib.Path("hotspot.json").read_text())["health"]["complete"]
