"""Each refusal names its one cause, and the remedy that it prints works."""
import errno
import json
import os
import pathlib
import re
import shlex

import pytest

from support import NOBODY, PERFGLASS, in_guest, needs_perf_events, program, run, unprivileged

COMMANDS = [["record", "true"], ["stat", "true"], ["stat", "-e", "cycles", "true"], ["flame", "--", "true"], ["c2c", "true"],
            ["top", "--stdio", "--", "true"]]
CAUSES = ["seccomp", "sandbox", "perf_event_paranoid", "security module", "locked memory"]


def causes_in(text):
    return [cause for cause in CAUSES if cause in text]


def assert_all_commands_blame(cause, *prefix, **options):
    for command in COMMANDS:
        result = run(*prefix, *command, status=1, **options)
        assert causes_in(result.stderr) == [cause] and not result.stdout, command
    reason = result.stderr.splitlines()[0].removeprefix("perfglass: ")
    assert reason in run(*prefix, "list", "sw", **options).stderr
    checks = {check["name"]: check for check in json.loads(run(*prefix, "doctor", "--json", **options).stdout)["checks"]}
    for name in ("own processes", "kernel samples", "whole system", "watchpoints"):
        assert (checks[name]["available"], checks[name]["detail"]) == (False, reason)
        assert checks[name]["remedy"] in result.stderr
    tests = json.loads(run(*prefix, "doctor", "--test", "--json", status=1, **options).stdout)
    assert not tests["passed"] and {test["result"] for test in tests["tests"]} == {"skipped"}
    assert tests["tests"][0]["detail"] == reason


@pytest.mark.parametrize("answer", [errno.EPERM, errno.EACCES, errno.ENOSYS])
@pytest.mark.parametrize("user", [lambda: [PERFGLASS], unprivileged], ids=["this user", "ordinary user"])
def test_a_seccomp_filter_is_blamed(answer, user):
    needs_perf_events()
    assert_all_commands_blame("seccomp", program("deny_perf_events.c"), answer, *user())


@pytest.mark.plain
@pytest.mark.parametrize("answer", [errno.ENODEV, errno.ENOSYS])
def test_a_sandbox_is_blamed(stand_in, answer):
    if "Seccomp:\t2" in pathlib.Path("/proc/self/status").read_text():
        pytest.skip("these tests run under a seccomp filter, which would be blamed")
    assert_all_commands_blame("sandbox", PERFGLASS, env={**stand_in("skylake").env, "STAND_IN_SANDBOX": str(answer)})


def test_jitter_says_why_it_has_no_events():
    needs_perf_events()
    result = run(program("deny_perf_events.c"), errno.EPERM, PERFGLASS, "jitter", "-C", min(os.sched_getaffinity(0)),
                 "--duration", "50ms", "--json")
    assert causes_in(result.stdout) == ["seccomp"]


@pytest.mark.plain
def test_stat_fails_if_it_can_count_nothing(stand_in):
    machine = stand_in("guest-without-pmu")
    result = run(PERFGLASS, "stat", "-e", "cycles,instructions", "touch", "ran", status=1, env=machine.env)
    assert "no hardware PMU" in result.stderr and not os.path.exists("ran")
    assert "<not supported>" in run(PERFGLASS, "stat", "-e", "cycles,task-clock", "true", env=machine.env).stdout


@pytest.mark.plain
def test_a_lowered_sample_rate_is_reported(stand_in):
    machine = stand_in("skylake", files={"proc/sys/kernel/perf_event_max_sample_rate": 100000})
    lower = f"echo 31750 >{machine.directory}/proc/sys/kernel/perf_event_max_sample_rate"
    assert "perf_event_max_sample_rate=100000" in run(PERFGLASS, "record", "sh", "-c", lower, env=machine.env).stderr
    assert "perf_event_max_sample_rate" not in run(PERFGLASS, "record", "true", env=machine.env).stderr


def with_capability(name):
    return f"{shlex.join(NOBODY)} --inh-caps=+{name} --ambient-caps=+{name}"


USER = shlex.join(NOBODY)
CONTAINER_ROOT = "setpriv --bounding-set=-sys_admin,-perfmon,-ipc_lock,-sys_ptrace"
SMALL_LIMIT = f"prlimit --memlock=65536 {USER}"
# The level of perf_event_paranoid, who runs what, and the message. Each remedy ends in a sysctl command.
CURED_BY_SYSCTL = {
    "debian": (3, USER, "record true", "anything: kernel.perf_event_paranoid is 3\n.*sudo.*paranoid=2"),
    "ubuntu": (4, USER, "stat true", "anything: kernel.perf_event_paranoid is 4\n.*paranoid=2"),
    "c2c": (3, USER, "c2c true", r"\Aperfglass: no permission to measure anything"),
    "kernel-at-3": (3, USER, "record -e cpu-clock:k true", "paranoid=1"),
    "cpus-at-3": (3, USER, "record -a true", "paranoid=0"),
    "cpus-at-2": (2, USER, "stat -a true", "whole CPUs: kernel.perf_event_paranoid is 2\n.*paranoid=0"),
    "switches": (2, USER, "stat -e context-switches true", "the kernel: .*paranoid=1"),
    "tracepoint": (2, USER, "record -e sched:sched_switch true", "paranoid=-1"),
    "perfmon": (3, with_capability("perfmon"), "record -a true", "CAP_PERFMON does not lift\n.*paranoid=2"),
    "container": (3, CONTAINER_ROOT, "record true", "--cap-add SYS_ADMIN.*paranoid=2"),
    "container-at-2": (2, CONTAINER_ROOT, "record -a true", "--cap-add PERFMON.*paranoid=0"),
    "rootless": (3, f"{USER} unshare -r", "record true", "user namespace.*on the host.*paranoid=2"),
    "memory": (2, SMALL_LIMIT, "record -m 4M true", r"ulimit -l allow 1,096 KB of locked memory\n.*mlock_kb=\d+"),
}
# The other remedies that those messages name.
ALLOWED = {
    "sudo": (3, "", "record -a true"),
    "sys-admin": (3, with_capability("sys_admin"), "record -a true"),
    "perfmon-at-2": (2, with_capability("perfmon"), "record -a true"),
    "ipc-lock": (2, f"prlimit --memlock=65536 {with_capability('ipc_lock')}", "record -m 4M true"),
}


@pytest.mark.full
@pytest.mark.guest
def test_the_cures_work_on_debian_s_kernel(scratch):
    script = 'sudo() { "$@"; }\nchmod 777 .\nmount -o remount,gid=65534,mode=750 /sys/kernel/tracing\n'
    for name, (level, who, command, *_) in {**CURED_BY_SYSCTL, **ALLOWED}.items():
        attempt = f"(cd $(mktemp -d) && chmod 777 . && {who} perfglass {command})"
        script += f"sysctl -q kernel.perf_event_paranoid={level} kernel.perf_event_mlock_kb=516\n"
        script += f"{attempt} >/dev/null 2>{name}.said; echo $? >{name}.status\n"
        if name in CURED_BY_SYSCTL:
            script += f"eval \"$(grep -o 'sudo sysctl .*' {name}.said)\"; {attempt}; echo $? >>{name}.status\n"
    script += f"sysctl -q kernel.perf_event_paranoid=3; {USER} perfglass doctor --json >doctor.json\n"
    script += f"{USER} perfglass record -o /tmp/foreign.data -p 1 true 2>foreign.said\n"
    many_events = f"{USER} perfglass stat -e {','.join(['task-clock'] * 40)} true"
    script += f"sysctl -q kernel.perf_event_paranoid=2; ulimit -n 30; {many_events} 2>files.said\n"
    script += f"eval \"$(grep -o 'sudo prlimit .*' files.said)\"; {many_events}\n"
    in_guest(pathlib.Path(scratch), script)
    for name, (*_, pattern) in CURED_BY_SYSCTL.items():
        said = pathlib.Path(f"{name}.said").read_text()
        assert re.search(pattern, said, re.S) and len(causes_in(said)) == 1, f"{name}: {said}"
        assert pathlib.Path(f"{name}.status").read_text().split() == ["1", "0"], f"{name}: {said}"
    for name in ALLOWED:
        assert pathlib.Path(f"{name}.status").read_text() == "0\n", pathlib.Path(f"{name}.said").read_text()
    own, kernel, whole = json.loads(pathlib.Path("doctor.json").read_text())["checks"][:3]
    assert own["detail"] in pathlib.Path("debian.said").read_text()
    assert [check["remedy"] for check in (own, kernel, whole)] == [f"sudo sysctl kernel.perf_event_paranoid={level}" for level in (2, 1, 0)]
    assert "ulimit -n is 30" in pathlib.Path("files.said").read_text()
    assert "belongs to user 0" in pathlib.Path("foreign.said").read_text()
