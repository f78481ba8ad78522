"""The health line, which says how far a result can be trusted, and names that stay right when records are lost."""
import glob
import json
import os
import re

import pytest

import perf_data
from support import (AWAIT_RECORDER, NO_STACKS, PERFGLASS, await_cpu_time, control_options, in_guest, notes, perfglass, program, record,
                     record_until, report, run, self_samples, tool, unprivileged)


def test_record_ends_with_the_health_that_report_gives():
    said = record("-e", "cpu-clock", "--call-graph", "none", program("spin.c"), 0.2).stderr
    health = said[said.index("Health: "):]
    assert "of CPU time in" in health and perfglass("report").stdout.endswith(health)


def test_perfs_sparse_file_is_idle_or_under_sampled():
    recording = perf_data.Recording(events=[(0, 0), (0, 0)])
    for i in range(34):
        recording.sample(5, 0x1000, 10**9 + i * 3 * 10**8, event=i % 2)
    recording.write()
    assert "idle or under-sampled" in notes(report())
    assert re.findall(r"(\S+) stats:\n +SAMPLE events: +(\d+)", perfglass("report", "--stats").stdout) == [("cycles", "17")] * 2


def test_our_sparse_file_is_called_out():
    record(*NO_STACKS, program("spin.c"), 0.6)
    data = bytearray(open("perf.data", "rb").read())
    at, size = (int.from_bytes(data[offset:offset + 8], "little") for offset in (40, 48))
    end, seen = at + size, 0
    while at < end:
        if data[at] == perf_data.SAMPLE and (seen := seen + 1) > 34:
            data[at] = 68  # a record that says nothing
        at += int.from_bytes(data[at + 6:at + 8], "little")
    open("perf.data", "wb").write(data)
    assert re.search(r"under-sampled: .* but there are 34\b", notes(report()))


def test_a_period_below_the_timers_floor_is_pointed_out():
    assert "cannot fire more often" in record("-e", "cpu-clock", "-c", 1000, "--call-graph", "none", "true").stderr


def test_short_processes_have_a_row_under_their_name():
    os.symlink(program("spin.c", "-static"), "brief")
    record("-e", "cpu-clock", "-F", 10, program("storm.c"), 40, "./brief", 0.02)
    row = report("--sort", "comm,symbol")["events"][0]["rows"][0]
    assert (row["comm"], row["symbol"]) == ("brief", "[too short to sample]") and row["self_period"] > 5 * 10**8


def plugin(name):
    return program("spin.c", f"-DNAME={name}", "-shared", "-fPIC", "-fno-omit-frame-pointer")


# An ordinary user's locked memory then has room for side-band rings that hold all the records of the stop.
SMALL_RINGS = ("-m", "1M") * (os.geteuid() != 0)


def stormy_script():
    """Short processes and plugins, with the recorder stopped for 0.6 s across an exec.

    The plugins also run once at first, while the rings are empty, so some of their samples are always kept.
    """
    spin, host = program("spin.c", "-fno-omit-frame-pointer"), program("plugin_host.c")
    plugins = f"{plugin('first')} {plugin('second')}"
    return f"""
        {host} 0.01 1 {plugins}; {spin} 0.01
        {program('storm.c')} 200 {spin} 0.001 >/dev/null &
        {host} 0.0002 400 {plugins} &
        {spin} 0.05; kill -STOP $PPID; {spin} 0.6; kill -CONT $PPID; {spin} 0.1; wait"""


def assert_no_name_is_lost(result):
    """A lost mapping leaves samples without a file, and a lost file leaves them without a function. The shell has no symbols."""
    names = self_samples({"events": [{"rows": [row for row in result["events"][0]["rows"] if not row["path"].startswith("[kernel")]}]})
    assert names["work"] and not [name for name in names if re.search(r"^\[unknown\]$|(spin|JIT\]|mapping\])\+0x", name)], names


@pytest.mark.plain
@pytest.mark.parametrize("options", [(), ("--overwrite",), ("--overwrite", "--call-graph", "fp")])
def test_a_stopped_recorder_loses_samples_but_no_names(options):
    record(*options, *SMALL_RINGS, "sh", "-c", stormy_script())
    result = report()
    assert_no_name_is_lost(result)
    assert self_samples(result)["first"] and self_samples(result)["second"]
    assert result["health"]["lost"] > 0 or "fp" in options


@pytest.mark.plain
@pytest.mark.parametrize("mode", ["--overwrite", "--no-overwrite"])
def test_a_stopped_top_loses_no_names(mode):
    assert_no_name_is_lost(json.loads(perfglass("top", mode, *SMALL_RINGS, "--json", "-d", 0.2, "sh", "-c", stormy_script()).stdout))


def test_lost_side_band_records_are_made_up_for(start, one_cpu):
    """The recorder goes on only after the exec, whose records did not fit into the ring."""
    script = f"""
        kill -STOP $PPID; {program('plugin_host.c')} 0 20000 {plugin('first')}
        (until grep -q spinning /proc/$$/comm; do sleep 0.02; done; kill -CONT $PPID) & exec {program('spin.c')} 600 spinning"""
    record_until(start, lambda: self_samples(report(status=None))["work"], "sh", "-c", script, recorder=unprivileged())
    assert "resynchronised from /proc" in notes(report())


def test_a_later_file_of_switch_output_does_not_report_the_losses_of_an_earlier_one(one_cpu):
    script = f"""
        kill -STOP $PPID; {program('plugin_host.c')} 0 20000 {plugin('first')}; kill -CONT $PPID; {AWAIT_RECORDER}; {AWAIT_RECORDER}
        kill -USR2 $PPID; until set -- perf.data.2*; [ $# -ge 2 ]; do sleep 0.02; done"""
    run(*unprivileged(), "record", "--switch-output=signal", *NO_STACKS, *control_options(), "sh", "-c", script)
    first, last = (notes(report(path=name)) for name in sorted(glob.glob("perf.data.2*")))
    assert "resynchronised from /proc" in first and "side-band" not in last


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    os.link(program("spin.c", "-static"), directory / "spin")
    in_guest(directory, f"await_cpu_time='{await_cpu_time('TASK')}'" + """
        set -ex
        perfglass record -a -F 200 -o all.data -- ./spin 1
        perfglass record -C 1 -F 200 --call-graph fp -o one.data -- taskset -c 1 ./spin 0.3
        perfglass record -a -e 'sched:sched_process_e*' -e sched:sched_switch --filter 'next_pid != 0' -o events.data -- ./spin 0.01
        perfglass record -a -e sched:sched_process_exec -o - -- ./spin 0.01 >piped.data
        ./spin 60 outside & outside=$!
        setpriv --reuid 1234 ./spin 60 theirs & theirs=$!
        until grep -q theirs /proc/$theirs/comm; do sleep 0.1; done
        perfglass record -u 1234 -F 200 --call-graph fp -o user.data -- sh -c "${await_cpu_time//TASK/$theirs}"
        perfglass top --stdio -F 200 -d 1 --iterations 2 >top.txt
        perfglass stat -a -e cpu-clock,sched:sched_switch --json -o stat.json -- sleep 0.2
        kill $outside $theirs
        perfglass record -F 500 --call-graph fp -m 1 -o lost.data -- sh -c 'kill -STOP $PPID; ./spin 0.7; kill -CONT $PPID; ./spin 0.2'
        setpriv --reuid 1234 perfglass record -a -o /tmp/no.data true 2>refused.txt || true
        mount -t tmpfs -o size=12k small /root
        perfglass record -o /root/full.data -- sh -c './spin 1; touch finished' 2>full.txt || cp /root/full.data .
        echo 1000 >/proc/sys/kernel/perf_event_max_sample_rate
        perfglass record -a -e cpu-clock -c 100000 --call-graph none -o throttle.data -- ./spin 0.5
        chmod a+r *.data""")
    return directory


def commands_in(path):
    return self_samples(report("--sort", "comm", path=path), "comm")


@pytest.mark.guest
def test_whole_system_recordings(guest):
    result = report(path=guest / "all.data")
    # How many timer ticks the guest gets depends on this machine's load.
    assert self_samples(result)["work"] and "do_idle" in {row["symbol"] for row in result["events"][0]["rows"]}
    assert set(self_samples(report("--sort", "cpu", path=guest / "one.data"), "cpu")) == {1}
    assert set(commands_in(guest / "user.data")) == {"theirs"}
    assert "] work" in (guest / "top.txt").read_text()
    assert all(counter["value"] > 0 for counter in json.loads((guest / "stat.json").read_text())["counters"])
    assert "whole CPUs" in (guest / "refused.txt").read_text() or "anything" in (guest / "refused.txt").read_text()


@pytest.mark.guest
@pytest.mark.full
def test_one_cgroup_is_sampled(tmp_path):
    os.link(program("spin.c", "-static"), tmp_path / "spin")
    in_guest(tmp_path, """
        # Children get the implicit perf_event controller only once some controller has been enabled.
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        mkdir /sys/fs/cgroup/box
        ./spin 60 outside &
        perfglass record -G box -F 200 -o box.data -- sh -c 'echo $$ >/sys/fs/cgroup/box/cgroup.procs; exec ./spin 0.5 inside'
        """)
    assert commands_in(tmp_path / "box.data")["inside"] and not commands_in(tmp_path / "box.data")["outside"]


@pytest.mark.guest
def test_tracepoints_decode_as_in_perf(guest):
    names = [event["name"] for event in report(path=guest / "events.data")["events"]]
    assert names[:3] == ["wall", "sched:sched_process_exec", "sched:sched_process_exit"]
    for name in ("events.data", "piped.data"):
        ours, theirs = ([line.split() for line in run(reader, "script", "-i", guest / name).stdout.splitlines() if "process_exec" in line]
                        for reader in (PERFGLASS, tool("perf")))
        assert ours == theirs and "filename=./spin" in ours[-1]
    assert "next_pid=0 " not in perfglass("script", "-i", guest / "events.data").stdout


@pytest.mark.guest
def test_real_throttling_and_loss_are_counted_as_perf_counts_them(guest):
    result = report(path=guest / "throttle.data")
    stats = run(tool("perf"), "report", "--stats", "-i", guest / "throttle.data").stdout
    assert result["health"]["throttles"] == int(re.search(r" THROTTLE events: +(\d+)", stats)[1]) > 0
    assert "perf_event_max_sample_rate (it was 1,000)" in notes(result)
    lost = re.findall(r"PERF_RECORD_LOST lost (\d+)", run("perf", "script", "--show-lost-events", "-i", guest / "lost.data").stdout)
    assert report(path=guest / "lost.data")["health"]["lost"] == sum(map(int, lost)) > 0


@pytest.mark.guest
def test_a_really_full_disk(guest):
    assert "No space left" in (guest / "full.txt").read_text() and (guest / "finished").exists()
    assert report(path=guest / "full.data", status=3)["health"]["samples"] > 0
