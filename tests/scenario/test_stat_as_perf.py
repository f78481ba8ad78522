"""stat under the name perf, against perf itself on the same work, and as the programs that parse it read it."""
import json
import os
import pathlib
import re
import shutil

import pytest

from callers import PERF_VERSIONS, real_perf
from support import PERFGLASS, as_perf, in_guest, ordinary_user, perf_link, program, run, tool, wait_until

EVENTS = ["-e", "task-clock,faults"]


def layout(output):
    """The output without what differs between two runs, or between versions of perf: figures, the unit of a rate, and padding."""
    output = re.sub(r"^# started on .*", "# started on DATE", output, flags=re.M)
    output = re.sub(r"[KMG]?/sec", "/sec", output)
    output = re.sub(r'("metric-value" : )"([^"]*)"', r"\1\2", output)
    output = re.sub(r" *\( \+- *[\d.]+% \)|(?<=\) )#+", "", output)
    output = re.sub(r"\([-+]", "(", output)
    output = re.sub(r"\d+(\.\d+)?", lambda number: "N.N" if number[1] else "N", output)
    return [" ".join(line.split()) for line in output.splitlines()]


def without_remarks(said):
    """Whether the time account finds uncounted time depends on the machine's load."""
    return re.sub(r"^.*CPU time\) was not counted.*\n", "", said, flags=re.M)


def work():
    return [program("sections.c"), "-", "-", "touch=100"]


@pytest.mark.parametrize("options", ["", "-x,", "-j", "-r 2 --table", "-r 2 -x \\t", "-r 2 -j", "--log-fd 1", "-o out", "-o out -x;"])
@pytest.mark.parametrize("version", PERF_VERSIONS)
def test_the_streams_and_the_layout_are_perfs(options, version):
    outputs = []
    for perf in ([perf_link()], real_perf(version)):
        result = run(*perf, "stat", *EVENTS, *options.split(), *work(), env={**os.environ, "LC_ALL": "C"})
        written = pathlib.Path("out").read_text() if "-o" in options else ""
        outputs.append([layout(text) for text in (result.stdout, without_remarks(result.stderr), written)])
    assert outputs[0] == outputs[1]


def fields(output):
    """Of each row: the keys in JSON, and otherwise its words. Whether a sleeping task was counted makes no difference."""
    if output.startswith("{"):
        return [list(json.loads(line)) for line in output.splitlines()]
    rows = layout(re.sub(r"<not counted>", "0", output))
    return [re.sub(r"N\.N", "N", re.sub(r"(?<=.) #.*|,[^,]*,[^,]*$", "", row)) for row in rows]


@pytest.mark.parametrize("form", ["", "-x,", "-j"])
@pytest.mark.parametrize("options", ["-I 10 --interval-count 2", "--per-thread --timeout 100"])
@pytest.mark.parametrize("version", PERF_VERSIONS)
def test_intervals_and_threads_have_perfs_fields(start, options, form, version):
    sleeper = start("sleep", 1000)
    wait_until(lambda: "(sleep) S " in pathlib.Path(f"/proc/{sleeper.pid}/stat").read_text())
    ours, theirs = (run(*perf, "stat", *EVENTS, "-p", sleeper.pid, *f"{options} {form}".split(), env={**os.environ, "LC_ALL": "C"}).stderr
                    for perf in ([perf_link()], real_perf(version)))
    assert fields(without_remarks(ours)) == fields(theirs)


def test_rustc_perf_reads_counts_and_its_own_lines_from_standard_output():
    """It skips a count that is not supported, and takes any other for a number that ran all the time."""
    link = pathlib.Path("perf").absolute()
    link.symlink_to(shutil.copy(PERFGLASS, "perfglass"))
    events = "instructions:u,cycles:u,task-clock,cpu-clock,faults,context-switches,branch-misses,cache-misses"
    lines = run(*ordinary_user(), link, "stat", "-x;", "-e", events, "--log-fd", 1, "echo", "!wall-time:1").stdout.splitlines()
    rows = [line.split(";") for line in lines[1:]]
    assert lines[0] == "!wall-time:1" and {len(row) for row in rows} == {7}
    assert [row[2].removesuffix(":u") for row in rows] == events.replace(":u", "").split(",")
    assert all(row[0] in ("<not supported>", "<not counted>") or float(row[0]) >= 0 for row in rows) and rows[2][4] == "100.00"


@pytest.mark.plain
def test_jmh_finds_its_events(stand_in):
    machine = stand_in("sapphire-rapids")
    detailed = ["--log-fd", 2, "--detailed", "--detailed", "--detailed"]
    text = without_remarks(as_perf("stat", *detailed, "-x,", *work(), env=machine.env).stderr)
    theirs = run(tool("perf"), "stat", *detailed, "-x,", *work()).stderr
    ours = {row[2].removesuffix(":u"): row for row in (line.split(",") for line in text.splitlines())}
    assert [name for name in ours if re.search("cache|LLC|TLB", name)] == re.findall(r",,(?:\w+/)?((?:L1|LLC|.TLB)[\w-]+)", theirs)[:12]
    assert [ours[name][6] for name in ("cycles", "instructions", "branch-misses", "L1-dcache-load-misses")] == [
        "GHz", "insn per cycle", "of all branches", "of all L1-dcache accesses"]
    text = as_perf("stat", *detailed, *work(), env=machine.env).stderr
    assert re.search(r"Performance counter stats.*\n +[\d,]+ +cycles(:u)? +# +[\d.]+ GHz", text, re.S)
    assert re.search(r"^ +[\d,]+ +branch-misses(:u)? +# +\d+\.\d\d% of all branches +\(\d+\.\d\d%\)$", text, re.M)
    for probe in (["--delay", 1], ["-D 1"], ["--field-separator", ",", "--interval-print", 100]):
        assert as_perf("stat", "--log-fd", 2, *probe, "echo", 1).stdout == "1\n"
    machine = stand_in("guest-without-pmu")
    missing = as_perf("stat", "--log-fd", 2, "--field-separator", ",", "--event", "cycles", "echo", 1, env=machine.env)
    assert missing.stdout == "1\n" and re.fullmatch(r"<not supported>,,cycles(:u)?,0,100.00,,\n", missing.stderr)


def test_a_note_does_not_break_what_is_parsed():
    said = as_perf("stat", "-x,", "-e", "faults", "-D", -1, "true").stderr.splitlines()
    assert said[0] == "Events disabled" and said[1].startswith("<not counted>,") and said[2].startswith("# Nothing was counted")
    said = as_perf("stat", "-j", "-e", "faults", "-D", -1, "true").stderr.splitlines()
    assert json.loads(said[2])["note"].startswith("Nothing was counted")


@pytest.mark.full
@pytest.mark.guest
def test_cpus_cores_and_sockets(scratch):
    """The guest has two CPUs. A second description of its topology makes them two threads of one core."""
    shutil.copy(program("sections.c"), "sections")
    tool("perf")
    script = """set -ex
        ln -s $(command -v perfglass) /tmp/perf
        count() {
            name=$1; shift
            perfglass stat --json -e cpu-clock,faults,user_time -o $name.json "$@" taskset -c 1 ./sections - - touch=20000
        }
        count cpus -a -A; count cores -a --per-core; count sockets -a --per-socket; count one -C 1 -A
        perfglass stat --json -a --per-thread -e task-clock -o threads.json sleep 0.3
        for cpu in 0 1; do
            place=/tmp/sys/devices/system/cpu/cpu$cpu/topology
            mkdir -p $place; echo 3 >$place/physical_package_id; echo -1 >$place/die_id; echo 5 >$place/core_id
        done
        SYSFS_PATH=/tmp/sys count siblings -a --per-core
        """
    cases = [f"{split} {form} {interval}" for split in ("-A", "--per-core", "--per-socket") for form in ("", "-x,", "-j")
             for interval in ("--timeout 100", "-I 100 --interval-count 1")]
    for number, case in enumerate(cases):
        for whose, perf in (("ours", "/tmp/perf"), ("theirs", "/usr/bin/perf")):
            script += f"{perf} stat -a -e cpu-clock,cs {case} 2>{number}.{whose}\n"
    in_guest(pathlib.Path(scratch), script)
    for number, case in enumerate(cases):
        ours, theirs = (pathlib.Path(f"{number}.{whose}").read_text() for whose in ("ours", "theirs"))
        # perf 6.1 heads a column with "CPU", and perf 6.12 with "cpu".
        assert fields(ours) == fields(theirs.replace(" CPU ", " cpu ")), case

    def faults(name):
        counters = json.loads(pathlib.Path(f"{name}.json").read_text())["counters"]
        return {(counter["scope"], counter.get("cpus")): counter["value"] >= 20000 for counter in counters if counter["name"] == "faults"}

    assert faults("cpus") == {("CPU0", None): False, ("CPU1", None): True} and faults("one") == {("CPU1", None): True}
    assert list(faults("cores").values()) == [False, True] and sum(cpus for _, cpus in faults("sockets")) == 2
    assert faults("siblings") == {("S3-D0-C5", 2): True}
    threads = json.loads(pathlib.Path("threads.json").read_text())["counters"]
    assert all(counter["value"] > 0 for counter in threads) and threads
