"""Recording Intel PT without the hardware: a sysfs tree, and rings that the tests fill as the kernel documents."""
import itertools
import mmap
import os
import pathlib
import re
import signal
import struct
import subprocess

import pytest

from pt_builder import FIRST_PID, TIME_ZERO, Options, Trace, true_path
from support import PERFGLASS, notes, perfglass, program, report, run, tool, wait_until
from test_pt_decode import instructions, is_same, needs_libipt

pytestmark = pytest.mark.plain

FORMATS = dict(pt="0", cyc="1", pwr_evt="4", fup_on_ptw="5", mtc="9", tsc="10", noretcomp="11", ptw="12", branch="13",
               mtc_period="14-17", cyc_thresh="19-22", psb_period="24-27")
SKYLAKE = dict(psb_cyc="1", mtc="1", ptwrite="0", mtc_periods="249", cycle_thresholds="3fff", psb_periods="3f")
BROADWELL = dict(psb_cyc="0", mtc="0", ptwrite="0", mtc_periods="0", cycle_thresholds="0", psb_periods="0")
AS_BUILT = "intel_pt/cyc=0,mtc_period=3/u"
PAGE, DATA_HEAD, AUX_HEAD, AUX_TAIL, AUX_OFFSET, AUX_SIZE = 4096, 1024, 1056, 1064, 1072, 1080


def machine(caps=SKYLAKE):
    """The environment of a machine with such a CPU."""
    files = {"type": "4242", "tsc_art_ratio": "80:1", "max_nonturbo_ratio": "20", "nr_addr_filters": "2",
             **{f"format/{term}": f"config:{bits}" for term, bits in FORMATS.items()},
             **{f"caps/{cap}": text for cap, text in caps.items()}}
    for name, text in files.items():
        path = pathlib.Path("sys/bus/event_source/devices/intel_pt", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    if not os.path.exists("sys/devices"):
        os.symlink("/sys/devices", "sys/devices")
    return {**os.environ, "SYSFS_PATH": os.path.abspath("sys"), "LD_PRELOAD": str(program("pt_fake_kernel.c", "-shared", "-fPIC"))}


def requests(kind):
    return [words[1:] for words in map(str.split, pathlib.Path("requests").read_text().splitlines()) if words[0] == kind]


def waits():
    return program("pt_waits.c", "-static")


@pytest.mark.parametrize("caps, event, config, levels", [
    (SKYLAKE, "intel_pt//", 0x3002603, "11"), (BROADWELL, "intel_pt//u", 0x2401, "10"),
    (SKYLAKE, "intel_pt/cyc=0,mtc_period=6,psb_period=0,noretcomp/k", 0x1ae01, "01"), (SKYLAKE, "intel_pt/mtc=0/:u", 0x3002403, "10"),
    ({**SKYLAKE, "ptwrite": "1", "mtc_periods": "248"}, "intel_pt/ptw/", 0x300f623, "11")])
def test_terms_and_the_finest_timing(caps, event, config, levels):
    perfglass("record", "-e", event, "true", env=machine(caps))
    assert {(int(words[0], 16), words[3], words[4]) for words in requests("open")} == {(config, levels, "0")}
    assert len(requests("aux")) == len(requests("open")) == os.cpu_count()


@pytest.mark.parametrize("caps, arguments, message", [
    (BROADWELL, ["-e", "intel_pt/cyc/"], "cannot do cyc=1"), (SKYLAKE, ["-e", "intel_pt/mtc_period=2/"], "mtc_period=0, 3, 6, 9"),
    (SKYLAKE, ["-e", "intel_pt/ptw/"], "cannot do ptw=1"), (SKYLAKE, ["--snapshot"], "needs -e intel_pt//"),
    (SKYLAKE, ["-e", "intel_pt//", "-k", "mono"], "-k cannot"),
    (SKYLAKE, ["-e", "intel_pt//", "--per-thread", "-a"], "--per-thread cannot"),
    (SKYLAKE, ["-e", "intel_pt//", "--filter", "filter nothing @ /bin/true"], "no function nothing"),
    (SKYLAKE, ["-e", "intel_pt//", "--filter", "filter 1/1, start 2, stop 3"], "has 2 address filters")])
def test_what_cannot_be_done_is_refused(caps, arguments, message):
    result = perfglass("record", *arguments, "true", env=machine(caps), status=None)
    assert result.returncode in (1, 2) and message in result.stderr and not os.path.exists("perf.data")


def test_samples_beside_a_trace():
    record = ["record", "-e", "intel_pt//u", "-e", "cpu-clock/period=100000/", "sh", "-c", "for i in $(seq 20000); do :; done"]
    perfglass(*record, env=machine())
    assert report()["health"]["samples"] == perfglass("script", "-G").stdout.count("cpu-clock") > 0
    assert "only perfglass record can store" in perfglass("top", "-e", "intel_pt//u", "-p", os.getpid(), env=machine(), status=2).stderr


def test_absent_hardware():
    os.mkdir("sys")
    result = perfglass("record", "-e", "intel_pt//u", "true", env={**os.environ, "SYSFS_PATH": "sys"}, status=None)
    assert result.returncode and "this machine has no Intel PT: " in result.stderr


def test_address_filters_name_functions():
    perfglass("record", "-e", "intel_pt//u", "--filter", f"filter step @ {waits()}, tracestop 0x10/32@{waits()}", waits(), env=machine())
    start, size = (int(word, 16) for word in re.search(r"(\w+) (\w+) T step\n", run(tool("nm"), "-S", waits()).stdout).groups())
    assert " ".join(requests("filter")[0]) == f"filter {start - 0x400000:#x}/{size:#x}@{waits()},stop 0x10/0x20@{waits()}"


@pytest.mark.parametrize("per_thread", [False, True])
def test_threads_share_a_cpu_s_buffer_or_have_their_own(start, per_thread):
    process = start(waits(), "two", stdin=subprocess.PIPE)
    wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 2)
    perfglass("record", "-e", "intel_pt//u", "-p", process.pid, *["--per-thread"] * per_thread, "true", env=machine())
    assert (len(requests("aux")), len(requests("join"))) == ((2, 0) if per_thread else (os.cpu_count(), os.cpu_count()))
    assert all((words[2] == "-1") == per_thread for words in requests("open"))


class Driver:
    """Runs `record` on a waiting program, and does the kernel's part for its first ring."""

    def __init__(self, start, *arguments):
        needs_libipt()
        self.process = start(PERFGLASS, "record", "-e", AS_BUILT, *arguments, waits(), env=machine(), stdin=subprocess.PIPE,
                             stderr=subprocess.PIPE, text=True)
        self.pid, time = wait_until(self.last_mapping)
        self.trace = Trace(true_path(waits()), Options(psb_period=512, time_slice=1 << 30), start=2 * (time - TIME_ZERO))
        self.data, self.truth = bytes(self.trace.encoders[0].data), self.trace.truth[FIRST_PID]
        with open("ring-0", "r+b") as file:
            self.ring = mmap.mmap(file.fileno(), 0)
        self.time, self.size = time, self.word(AUX_SIZE)
        self.announce(12, struct.pack("II", self.pid, self.pid))

    def last_mapping(self):
        assert self.process.poll() is None, f"record gave {self.process.returncode}:\n{self.process.communicate('', timeout=60)[1]}"
        result = perfglass("script", "-i", "perf.data", "--no-itrace", "--show-mmap-events", "--ns", status=None)
        # pytest shows this if the mapping never comes.
        print(result.returncode, result.stdout, result.stderr)
        found = re.search(r"(\d+) +(?:\[\d+\] +)?(\d+)\.(\d+): .*\[vdso\]", result.stdout)
        return found and (int(found[1]), int(found[2] + found[3]))

    def word(self, offset):
        return struct.unpack_from("Q", self.ring, offset)[0]

    def announce(self, kind, body):
        cpu = struct.pack("II", 0, 0) * ("--per-thread" not in self.process.args)
        body += struct.pack("IIQ", self.pid, self.pid, self.time) + cpu + struct.pack("Q", 0)
        head = self.word(DATA_HEAD)
        self.ring[PAGE + head:PAGE + head + 8 + len(body)] = struct.pack("IHH", kind, 0, 8 + len(body)) + body
        struct.pack_into("Q", self.ring, DATA_HEAD, head + 8 + len(body))

    def write(self, position, data):
        for at, byte in enumerate(data, position):
            self.ring[self.word(AUX_OFFSET) + at % self.size] = byte

    def deliver(self, data, truncated=False):
        head = self.word(AUX_HEAD)
        self.write(head, data)
        self.announce(11, struct.pack("QQQ", head, len(data), truncated))
        struct.pack_into("Q", self.ring, AUX_HEAD, head + len(data))
        wait_until(lambda: self.word(AUX_TAIL) == head + len(data))

    def overwrite_up_to(self, end):
        self.write(0, self.data[:end])
        struct.pack_into("Q", self.ring, AUX_HEAD, end % self.size)

    def finish(self):
        stderr = self.process.communicate("", timeout=60)[1]
        assert self.process.returncode == 0, stderr
        return stderr

    def decoded_by_perf(self):
        result = run(tool("perf"), "script", "-i", "perf.data", "--itrace=i1i", "-F", "ip")
        return [int(ip, 16) for ip in result.stdout.split()]


@pytest.mark.parametrize("mode", [[], ["--per-thread"], ["-z"]])
def test_a_whole_trace_wraps_around_and_perf_decodes_it(start, mode):
    driver = Driver(start, "-m", ",1", *mode)
    assert len(driver.data) > 2 * driver.size
    # The kernel hands over whole packets.
    cuts = [found.start() for found in re.finditer(b"(\x02\x82){8}", driver.data)][::7]
    for first, end in zip(cuts, [*cuts[1:], None]):
        driver.deliver(driver.data[first:end])
    assert "MB of trace" in driver.finish()
    assert is_same(instructions()[driver.pid], driver.truth)
    assert is_same(driver.decoded_by_perf(), driver.truth)


@pytest.mark.parametrize("kernel_reports_it", [True, False])
def test_truncation_is_reported_and_tracing_goes_on(start, kernel_reports_it):
    """An event that finds the buffer exactly full when it starts is stopped without a record."""
    driver = Driver(start, "-m", ",1")
    driver.deliver(driver.data[:driver.size], truncated=kernel_reports_it)
    wait_until(lambda: requests("enable"))
    driver.deliver(driver.data[-2000:])
    assert "overflowed its buffer 1 time." in driver.finish()
    assert "overflowed" in notes(report())
    assert perfglass("script", "-i", "perf.data", "--itrace=e").stdout.count("Lost trace data") == 1
    assert instructions()[driver.pid][-1000:] == driver.truth[-1000:]


def test_snapshots_on_signal_on_control_and_at_exit(start):
    os.mkfifo("control")
    driver = Driver(start, "--snapshot=8K", "--control", "fifo:control")
    assert requests("aux")[0] == ["8192", "overwrites"] and len(driver.data) > 9001
    triggers = [lambda: driver.process.send_signal(signal.SIGUSR2), lambda: pathlib.Path("control").write_text("snapshot\n")]
    # Each snapshot overlaps the one before. How many it takes depends on the C library's start-up code.
    for taken, (end, trigger) in enumerate(zip(range(3001, len(driver.data), 6000), itertools.cycle(triggers)), 1):
        driver.overwrite_up_to(end)
        trigger()
        wait_until(lambda: len(requests("enable")) == taken * os.cpu_count())
    driver.overwrite_up_to(len(driver.data))
    driver.finish()
    assert is_same(instructions()[driver.pid], driver.truth)
    assert driver.decoded_by_perf()[-1000:] == driver.truth[-1000:]


def test_jitter_s_snapshot_is_a_trace_where_there_is_one():
    needs_libipt()
    perfglass("jitter", "-C", min(os.sched_getaffinity(0)), "--snapshot=caught.data", "--trigger", "1us", "--duration", "20", env=machine())
    assert requests("aux")[-1][1] == "overwrites"
    assert "intel_pt//" in perfglass("report", "-i", "caught.data", "--header-only").stdout
