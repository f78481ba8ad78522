"""diff on constructed recordings with known costs: what it compares, its verdicts, --fail-above and its flame graphs."""
import pathlib
import random
import re

import pytest

import perf_data
from support import as_json, control_options, needs_perf_events, notes, perf_record, perfglass, program, record, report, while_it_runs

MS = 10**6
CPU_CLOCK, PAGE_FAULTS = (1, 0), (1, 2)
SLOW = {"sum_matrix": 1200, "hash": 400, "mix": 200}
FAST = {**SLOW, "sum_matrix": 60}


def recording(path, samples, period=MS, event=CPU_CLOCK, whole=True, seconds=None, amend=None):
    """A file like perf's, with that many samples in each function, spread evenly over its duration."""
    dump = pathlib.Path(f"{path}-jit").absolute() / "jit-7.dump"
    dump.parent.mkdir()
    dump.write_bytes(perf_data.jitdump(7, [(0, 0x10000 + 64 * i, 64, name) for i, name in enumerate(samples)]))
    start, total = 10**9, sum(samples.values())
    duration = round(seconds * 10**9) if seconds else total * period
    file = perf_data.Recording(events=[event])
    file.comm(7, "app", start, is_exec=whole)
    file.mmap(7, dump, 0x1000, 0x1000, time=start)
    file.mmap(7, "//anon", 0x10000, 64 * len(samples), time=start)
    addresses = [0x10008 + 64 * i for i, count in enumerate(samples.values()) for _ in range(count)]
    for number, address in enumerate(addresses, 1):
        file.sample(7, address, start + duration * number // total, period=period)
    if whole:
        file.exit(7, start + duration)
    if amend:
        amend(file)
    return file.write(path)


def folded_text(path, counts):
    pathlib.Path(path).write_text("".join(f"main;{name} {count}\n" for name, count in counts.items()))
    return path


def scaled(counts, factor):
    return {name: round(count * factor) for name, count in counts.items()}


def sides(before, after, write=recording):
    return ["--before", *(write(f"before{i}", run) for i, run in enumerate(before)),
            "--after", *(write(f"after{i}", run) for i, run in enumerate(after))]


def event_of(*arguments):
    (event,) = as_json("diff", *arguments)["events"]
    return event


def changed(event):
    return {row["symbol"] for row in event["rows"] if row["significant"]}


def costs(event):
    return {row["symbol"]: (row["before_cost"], row["after_cost"]) for row in event["rows"]}


def gate(*arguments, status, limit=10):
    return as_json("diff", *arguments, "--fail-above", limit, status=status)["gate"]


def test_a_speed_up_leaves_the_other_functions_alone():
    paths = recording("slow", SLOW), recording("fast", FAST)
    event = event_of(*paths)
    assert changed(event) == {"sum_matrix"} and event["significant"]
    assert costs(event) == {name: (SLOW[name] * MS, FAST[name] * MS) for name in SLOW}
    assert (event["before_cost"], event["after_cost"], event["unit"]) == (1800 * MS, 660 * MS, "ns")
    text = perfglass("diff", *paths).stdout
    assert re.search(r"Before .* 1.80 s in 1.80 s elapsed.*\nAfter .* 660 ms .*\nChange +-63.3% .* total cost: shrank", text)
    assert re.search(r"1200.0 +60.0 +-1140.0 +-95% +shrank .* sum_matrix\n +400.0 +400.0 .*~ noise .* hash", text)


@pytest.mark.parametrize("write", [recording, folded_text])
@pytest.mark.parametrize("runs", [(1, 1), (1, 3), (2, 2), (5, 5)])
def test_twice_as_slow_is_not_noise(runs, write):
    drift = [1, 1.04, 0.97, 1.02, 0.95]
    before, after = [scaled(SLOW, each) for each in drift[:runs[0]]], [scaled(SLOW, 2 * each) for each in drift[:runs[1]]]
    event = event_of(*sides(before, after, write))
    assert changed(event) == set(SLOW) and event["significant"] and event["change_percent"] == pytest.approx(100, abs=1)


def test_shares_are_an_option():
    before = recording("before", {"steady": 500, "slow": 100, "gone": 400})
    after = recording("after", {"steady": 1020, "slow": 980})
    rows = event_of(before, after, "--shares")["rows"]
    assert [(row["symbol"], row["before"], round(row["change_points"]), row["significant"]) for row in rows] == [
        ("gone", 400, -40, True), ("slow", 100, 39, True), ("steady", 500, 1, False)]
    assert re.search(r"10.00% +49.00% +\+39.00 +grew .* slow\n.*~ noise", perfglass("diff", before, after, "--shares").stdout)


def test_parts_of_runs_are_compared_per_second():
    before = recording("before", {"serve": 500, "log": 250}, whole=False, seconds=5)
    after = recording("after", {"serve": 2000, "log": 2000}, whole=False, seconds=20)
    result = as_json("diff", before, after)
    assert result["basis"] == "per_second" and changed(result["events"][0]) == {"log"}
    assert costs(result["events"][0]) == {"serve": (100 * MS, 100 * MS), "log": (50 * MS, 100 * MS)}
    assert changed(event_of(before, after, "--total")) == {"serve", "log"}
    assert [run["elapsed_ns"] for run in as_json("diff", before, after, "--time", "0%-50%,25%-75%")["runs"]] == pytest.approx(
        [3750 * MS, 15000 * MS], rel=0.01)


def test_a_command_beside_other_processes_is_no_whole_run():
    """As with perf record -a -- sleep 1."""
    system_wide = recording("system", SLOW, amend=lambda file: file.comm(1, "init"))
    assert [run["ran_to_end"] for run in as_json("diff", recording("whole", SLOW), system_wide)["runs"]] == [True, False]


def test_different_sampling_rates():
    """At 100 Hz, a function of 8 ms may well get no sample, and one of 0.1 ms may get one."""
    coarse = recording("coarse", {"work": 100, "slower": 50, "lucky": 1}, period=10 * MS)
    fine = recording("fine", {"work": 10000, "slower": 10000, "missed": 80, "lucky": 1}, period=MS // 10)
    event = event_of(coarse, fine)
    assert changed(event) == {"slower"} and costs(event)["work"] == (1000 * MS, 1000 * MS)


def test_count_events():
    before = recording("before", {"load": 300, "grow": 100}, period=100, event=PAGE_FAULTS)
    after = recording("after", {"load": 600, "grow": 900}, period=50, event=PAGE_FAULTS)
    event = event_of(before, after)
    assert event["unit"] == "count" and changed(event) == {"grow"} and costs(event) == {"load": (30000, 30000), "grow": (10000, 45000)}
    assert re.search(r"10,000 +45,000 +\+35,000 +\+350% +grew", perfglass("diff", before, after).stdout)
    timed = recording("timed", SLOW)
    assert "the earlier has page-faults, and the later has cpu-clock" in perfglass("diff", before, timed, status=1).stderr
    assert "timed has no samples" in perfglass("diff", "--before", before, timed, "--after", after, status=1).stderr


def test_the_spread_of_the_runs_decides():
    def runs(steady, erratic):
        return [{"steady": steady + i, "erratic": each} for i, each in enumerate(erratic)]
    before = runs(100000, [50000, 90000, 70000, 110000, 60000, 80000])
    after = runs(110000, [100000, 70000, 130000, 90000, 120000, 80000])
    arguments = sides(before, after, folded_text)
    assert changed(event_of(*arguments)) == {"steady"}
    assert changed(event_of("before0", "after0")) == {"erratic"}


def test_a_large_spread_gives_students_interval():
    """Student's t is 2.776 for 4 degrees of freedom, and the standard error is 300,000 * sqrt(2/3)."""
    runs = [{"work": count} for count in (700000, 1000000, 1300000)]
    assert event_of(*sides(runs, runs, folded_text))["margin_percent"] == pytest.approx(2.776 * 30 * (2 / 3) ** 0.5, rel=0.001)


@pytest.mark.parametrize("runs, variation", [(1, 0.03), (2, 0.15)])
def test_many_unchanged_rows_stay_noise(runs, variation):
    """Of 20 tables of 1,000 rows, 0.2 should have a false verdict. Testing each row alone at 1% gives nearly all of them one."""
    chance = random.Random(runs)

    def run():
        means = {f"f{rank}": 50000 / rank * chance.gauss(1, variation) for rank in range(1, 1001)}
        return {name: round(chance.gauss(mean, mean ** 0.5)) for name, mean in means.items()}
    tables = [changed(event_of(*sides([run() for _ in range(runs)], [run() for _ in range(runs)], folded_text))) for _ in range(20)]
    assert sum(map(bool, tables)) <= 1


def test_folded_periods_are_not_taken_for_samples():
    before, after = {"a": 400, "b": 200, "c": 3, "d": 1, "e": 2}, {"a": 800, "b": 210, "c": 1, "d": 4, "e": 2}
    assert changed(event_of(*sides([scaled(before, 10101010)], [scaled(after, 10101010)], folded_text))) == {"a"}


def test_folded_fractions_keep_their_unit():
    event = event_of(folded_text("before", {"a": 2, "b": 1}), folded_text("after", {"a": 2.25, "b": 0.5}))
    assert costs(event) == {"a": (2, 2.25), "b": (1, 0.5)}


def test_folded_text_against_a_recording_compares_shares():
    text, file = folded_text("text", SLOW), recording("file", scaled(SLOW, 2))
    for paths in ((text, file), (file, text)):
        result = as_json("diff", *paths)
        assert result["basis"] == "share" and [len(event["rows"]) for event in result["events"] if event["rows"]] == [3]
        assert not any(map(changed, result["events"]))
    for options in (["--total"], ["--fail-above", 5]):
        assert "no unit" in perfglass("diff", text, file, *options, status=1).stderr


def test_the_gate_fails_on_significant_growth_above_its_limit():
    before, after = recording("before", SLOW), recording("after", scaled(SLOW, 1.3))
    assert gate(before, after, status=1) == {
        "verdict": "failed", "limit_percent": 10, "reason": "The cost in cpu-clock grew by 30.0%, and the limit is 10%."}
    assert gate(before, after, limit="35%", status=0)["verdict"] == "passed"
    assert gate(after, before, limit=0, status=0)["verdict"] == "passed"
    assert gate(before, recording("noise", scaled(SLOW, 1.02)), limit=1, status=0)["verdict"] == "passed"
    assert "--fail-above failed" in perfglass("diff", before, after, "--fail-above", 10, "-o", "diff.svg", status=1).stderr


def test_the_gate_does_not_pass_without_evidence():
    def lose(file):
        file.add_side_band(perf_data.LOST, file.words([1, 900]), 7, 2 * 10**9)
    whole = recording("whole", SLOW)
    pathlib.Path("cut").write_bytes(pathlib.Path(whole).read_bytes()[:-20000])
    erratic = [{"work": count} for count in (500, 1000, 1500)]
    for arguments, status, reason in [
            ([recording("few", {"work": 4}), recording("fewer", {"work": 5})], 1, "cannot rule out"),
            (sides(erratic, erratic), 1, "cannot rule out"),
            ([whole, recording("hung", scaled(SLOW, 5), whole=False)], 1, "hung does not"),
            ([whole, recording("lossy", SLOW, amend=lose)], 1, "lossy were lost"),
            ([whole, "cut"], 3, "incomplete")]:
        verdict = gate(*arguments, status=status)
        assert verdict["verdict"] == "undecided" and reason in verdict["reason"]


@pytest.mark.parametrize("basis", ["--total", "--per-second", "--shares"])
def test_the_picture_agrees_with_the_table(basis):
    arguments = [basis, "--before", recording("b1", SLOW, seconds=2), recording("b2", scaled(SLOW, 0.55), period=2 * MS, seconds=3),
                 "--after", recording("a1", scaled(FAST, 4), period=MS // 4, seconds=1)]
    perfglass("diff", *arguments, "-o", "diff.svg")
    drawn = dict(re.findall(r"<title>(\w+) \(.*; ([-+.\d]+)%\)</title>", pathlib.Path("diff.svg").read_text()))
    for row in event_of(*arguments)["rows"]:
        assert float(drawn[row["symbol"]]) == pytest.approx(row["change_percent"], abs=0.006)


@pytest.mark.parametrize("line, message", [
    ("a a a", "--before FILE... --after FILE..."), ("--before a", "go together"), ("a --before a --after a", "go together"),
    ("--before a ./a --after a", "given twice"), ("a a --total --shares", "only one of"), ("a a --fail-above nan", "a percentage"),
    ("a a --shares --fail-above 5", "does not compare")])
def test_wrong_usage(line, message):
    folded_text("a", SLOW)
    assert message in perfglass("diff", *line.split(), status=2).stderr


def test_real_recordings_say_whether_they_ran_to_the_end(start):
    needs_perf_events()
    spin = program("spin.c")
    record(spin, 0.05, output="ours")
    record("--overwrite", spin, 0.05, output="ours-overwritten")
    perf_record(spin, 0.05, output="perfs")
    perf_record("-D", -1, *control_options(), "sh", "-c", f"echo enable >control; read line <answers; {spin} 0.05; true",
                output="perfs-delayed")
    pid = start(spin, 100).pid
    perf_record("-p", pid, *while_it_runs(pid), output="perfs-attached")
    paths = ["ours", "perfs", "ours-overwritten", "perfs-delayed", "perfs-attached"]
    assert [as_json("diff", path, path)["basis"] for path in paths] == ["total"] * 3 + ["per_second"] * 2


def stripped(path, samples, build, name="/missing/app"):
    """A whole run of a program that is not on disk, with that many samples at each offset."""
    file = perf_data.Recording()
    file.comm(7, "app", is_exec=True)
    file.mmap(7, name, 0x1000, 0x1000, build_id=bytes([build]) * 20)
    for time, offset in enumerate((offset for offset, count in samples.items() for _ in range(count)), 1):
        file.sample(7, 0x1000 + offset, time * MS, period=MS)
    file.exit(7, sum(samples.values()) * MS)
    return file.write(path)


def test_offsets_match_only_within_one_build():
    before = stripped("before", {0x10: 500, 0x20: 500}, build=1)
    assert changed(event_of(before, stripped("same", {0x10: 500, 0x20: 900}, build=1))) == {"app+0x20"}
    rebuilt = event_of(before, stripped("rebuilt", {0x18: 500, 0x28: 500}, build=2))
    assert costs(rebuilt) == {"[unnamed code in app]": (1000 * MS, 1000 * MS)}
    renamed = event_of(before, stripped("renamed", {0x10: 1000}, build=2, name="/missing/app2"))
    assert costs(renamed) == {"[unnamed code in renamed or new files]": (1000 * MS, 1000 * MS)}


def test_functions_are_not_new_because_one_side_lost_its_names():
    result = as_json("diff", stripped("before", {0x10: 1800}, build=1), recording("after", SLOW))
    assert list(costs(result["events"][0]).values()) == [(1800 * MS, 1800 * MS)] and "Only one side has names" in notes(result)


def test_unseen_time_has_rows_and_counts_in_the_totals():
    """The 200 short processes end before their first sample, which at 10 Hz takes 100 ms of CPU time."""
    needs_perf_events()
    spin = program("spin.c", "-static")
    record("-F", 10, spin, 0.25, output="before")
    record("-F", 10, "sh", "-c", f"{spin} 0.25; for i in $(seq 200); do {spin} 0.002; done", output="after")
    (reported,) = report(path="after")["events"]
    unseen = {row["symbol"]: row["self_period"] for row in reported["rows"] if row["self_period"] and not row["self"]}
    event = event_of("before", "after")
    assert "[too short to sample]" in unseen and event["after_cost"] == reported["period"]
    assert {name: costs(event)[name][1] for name in unseen} == unseen
