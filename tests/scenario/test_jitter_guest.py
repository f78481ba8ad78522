"""jitter in the QEMU guest, where faults with a known answer can be injected from outside."""
import concurrent.futures
import json
import os
import shutil
import signal
import socket
import time

import pytest

from jitter_support import MS, check_sums, total
from support import await_stop, in_guest, program, wait_until

pytestmark = [pytest.mark.guest, pytest.mark.plain]
STALLS, NMIS = 3, 8

PRELUDE = """
taskset -pc 1 $$ >/dev/null
begin() {
    name=$1; shift
    perfglass jitter -C 0 -d 0 --threshold 20us --json --gaps "$@" >/tmp/$name.json & pid=$!
    until [ "$(cat /proc/$pid/task/*/schedstat | awk 'NR == 2 { print ($1 > 1e8) }')" = 1 ]; do sleep 0.1; done
}
end() { kill -TERM $pid; wait $pid; cp /tmp/$name.json .; }
ask() { touch $1; until [ -e $1.done ]; do sleep 0.1; done; }
settings() { (cd /sys/kernel/tracing; ls instances; grep -r . current_tracer tracing_{on,thresh,cpumask} buffer_size_kb set_event \\
    hwlat_detector osnoise/{cpus,options,*_us} | sed 's/.*expanded: \\([0-9]*\\).*/buffer_size_kb:\\1/'); }
"""
SCRIPT = PRELUDE + f"""
begin outside --all-tasks
for number in $(seq {STALLS}); do ask stall-$number; sleep 0.1; done
ask nmis""" + """
for i in $(seq 10); do printf '\\0' | dd of=/dev/port bs=1 seek=178 status=none; sleep 0.05; done
end

echo text >block
for each in /proc/irq/*/smp_affinity_list; do echo 0 2>/dev/null >$each; done
begin inside --all-tasks
taskset -c 0 ./disturb task 100 >/dev/null
./disturb read 100 block >/dev/null
end

echo '+cpu +cpuset' >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/small
echo 0 >/sys/fs/cgroup/small/cpuset.cpus
confined() { (echo $BASHPID >/sys/fs/cgroup/small/cgroup.procs; exec perfglass jitter "$@"); }
confined -C 1 2>cpuset.error
echo '30000 100000' >/sys/fs/cgroup/small/cpu.max
confined -d 1 --threshold 50us --json >throttled.json

echo -1 >/proc/sys/kernel/sched_rt_runtime_us
taskset -c 0 perfglass jitter -d 1 --priority 98 --threshold 50us --json --gaps >realtime.json

idle_limit() { od -An -td4 -N4 /dev/cpu_dma_latency >>idle.limits; }
idle_limit
begin held --dma-latency 7
idle_limit
end
idle_limit
setpriv --reuid=65534 --regid=65534 --clear-groups perfglass jitter --dma-latency 0 2>idle.error

echo 77 >/sys/kernel/tracing/tracing_thresh
settings >before
for tracer in hwlat osnoise timerlat; do perfglass jitter -C 0 --tracer $tracer -d 1 --threshold 20us --json >$tracer.json; done
settings >after

echo 0 >/sys/devices/system/cpu/cpu1/online
perfglass jitter -C 1 2>offline.error
true
"""


def stall(directory):
    qemu = int((directory / "qemu.pid").read_text())
    os.kill(qemu, signal.SIGSTOP)
    await_stop(qemu)
    time.sleep(0.5)
    os.kill(qemu, signal.SIGCONT)


def send_nmis(directory):
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.connect(str(directory / "monitor"))
        for sent in range(NMIS):
            monitor.sendall(b"nmi\n")
            wait_until(lambda: (directory / "console.log").read_bytes().count(b"Dazed and confused") > sent)
            time.sleep(0.05)


def inject_faults(directory, guest):
    """The guest asks for each stall, so it has run between any two of them."""
    for request, inject in [*((f"stall-{number + 1}", stall) for number in range(STALLS)), ("nmis", send_nmis)]:
        wait_until(lambda: guest.done() or (directory / request).exists(), 600)
        if guest.done():
            return
        inject(directory)
        (directory / f"{request}.done").touch()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("jitter")
    shutil.copy(program("disturb.c"), directory)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        guest = pool.submit(in_guest, directory, SCRIPT)
        inject_faults(directory, guest)
        guest.result()
    return directory


def load(directory, name):
    result = json.loads((directory / f"{name}.json").read_text())
    [cpu] = result["cpus"]
    check_sums(cpu)
    return result, cpu


def test_a_stall_from_outside_is_not_blamed_on_the_kernel(results):
    stalls = [gap for gap in load(results, "outside")[0]["gaps"] if gap["ns"] > 480 * MS]
    causes = [max(gap["causes"], key=lambda part: part["ns"])["kind"] for gap in stalls]
    # A stall that comes while another process has the CPU cannot be told from that process's own work.
    assert len(stalls) >= STALLS and {"unknown", "smi"} & set(causes) and set(causes) <= {"unknown", "smi", "task"}, stalls


def test_an_nmi_is_named_and_ten_smis_count_as_ten(results):
    _, cpu = load(results, "outside")
    assert total(cpu, kind="nmi", evidence="traced") > 0 and total(cpu, "events", kind="nmi") == NMIS
    assert total(cpu, "events", kind="smi", evidence="counted") == 10


def test_a_task_and_a_device_are_named(results):
    _, cpu = load(results, "inside")
    assert total(cpu, kind="task", name="disturb") > 0
    devices = [count for count in cpu["counts"] if "virtio" in count["name"]]
    assert sum(count["events"] for count in devices) >= 100
    for count in devices:
        assert total(cpu, "events", name=count["name"], evidence="traced") <= count["events"]
    assert total(cpu, "events", name="virtio", kind="irq", evidence="traced") > 0
    assert "smp_affinity_list" in " ".join(cpu["advice"])


def test_cgroup_throttling_is_the_cause_rather_than_what_ran_meanwhile(results):
    _, cpu = load(results, "throttled")
    longest = max((cause for cause in cpu["causes"] if cause["kind"] == "task"), key=lambda cause: cause["ns"])
    assert (longest["name"], longest["evidence"]) == ("cgroup throttling", "counted")


def test_real_time_priority_leaves_time_for_others(results):
    result, cpu = load(results, "realtime")
    elapsed = result["gaps"][-1]["time"] + result["gaps"][-1]["ns"] - result["gaps"][0]["time"]
    rested = elapsed - cpu["watched_ns"] - cpu["reading_ns"]
    assert rested > 0.03 * (elapsed - cpu["gap_ns"]) > 0


@pytest.mark.parametrize("tracer", ["hwlat", "osnoise", "timerlat"])
def test_the_kernels_detectors_are_driven_and_put_back(results, tracer):
    result, cpu = load(results, tracer)
    assert result["source"] == tracer and cpu["gaps"] and cpu["windows"]
    assert tracer == "hwlat" or total(cpu, "ns", name="local_timer", evidence="traced")
    assert "tracing_thresh:77" in (results / "after").read_text() == (results / "before").read_text()


def test_the_idle_limit_is_held_only_during_the_run(results):
    before, during, after = map(int, (results / "idle.limits").read_text().split())
    assert during == 7 < before == after
    assert "held /dev/cpu_dma_latency at 7 us" in load(results, "held")[1]["advice"][-1]
    assert "sudo" in (results / "idle.error").read_text()


def test_cpus_that_cannot_be_used(results):
    assert "CPU 1 is outside this process's cpuset, which holds 0" in (results / "cpuset.error").read_text()
    assert "CPU 1 is offline" in (results / "offline.error").read_text()


@pytest.mark.full
def test_a_kernel_without_the_detectors(tmp_path):
    output = in_guest(tmp_path, "! perfglass jitter --tracer osnoise", "--flavour", "amd64").stdout
    assert "osnoise" in output and "CONFIG_" in output
