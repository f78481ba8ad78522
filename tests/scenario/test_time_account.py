"""The time must add up: the rules on constructed recordings, and the same shares in every view."""
import collections
import json
import random
import re
import xml.etree.ElementTree

import pytest

import perf_data
from accounts import CPU_CLOCK, CYCLES, DETACHED, FORBIDDEN, MS, PAGE_FAULTS, AccountedRecording
from support import as_json, folded, notes, perfglass, report, run, tool

KERNEL, TOO_SHORT, LOST, UNEXPLAINED = "[kernel, not sampled]", "[too short to sample]", "[lost samples]", "[unexplained, not sampled]"
SETUID, NO_PERMISSION = "[setuid or unreadable program, not sampled]", "[no permission, not sampled]"


def app(*runs, **options):
    recording = AccountedRecording(**options)
    recording.process(10, "app")
    for function, samples in runs:
        recording.run(10, function, samples)
    return recording


def as_shares(weights):
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items() if weight}


def summed(pairs):
    weights = collections.Counter()
    for name, weight in pairs:
        weights[name] += weight
    return weights


def shares(*options, key="symbol", event=0):
    return as_shares(summed((row[key], row["self_period"]) for row in report(*options)["events"][event]["rows"]))


def unseen(result):
    return {entry["reason"]: entry["ns"] for entry in result["health"]["unseen"]}


def test_samples_that_match_the_totals_are_good():
    app(("alpha", 600), ("beta", 400)).finish(1000 * MS + MS // 2, elapsed_time=1010 * MS)
    result = report()
    assert result["health"]["good"] is True and not result["health"]["notes"] and not unseen(result)
    assert result["health"]["elapsed_ns"] == 1010 * MS and result["events"][0]["unit"] == "ns"
    assert perfglass("report").stdout.splitlines()[-1] == (
        "Health: good. 1,000 samples (1,000 expected) for 1.00 s of CPU time in 1.01 s elapsed; none lost, truncated or unnamed.")


@pytest.mark.parametrize("per_million, is_good", [(20_000, True), (120_000, False)])
def test_samples_in_step_with_a_loop_are_not_good_beyond_sampling_error(per_million, is_good):
    app(("alpha", 1000)).finish(1000 * MS, aliased_per_million=per_million)
    result = report()
    assert result["health"]["good"] is is_good
    assert is_good or re.search(r"fell into step .* at least 12% .* -F 1618\.", notes(result))


def test_an_input_without_totals_is_neither_good_nor_bad():
    perf_data.of_stacks({("main", "alpha"): 100})
    with open("text.folded", "w") as text:
        text.write("main;alpha 100\n")
    assert report()["health"]["good"] is None
    for command in (("report",), ("export", "-i", "text.folded", "-o", "out.svg")):
        result = perfglass(*command)
        line = (result.stderr or result.stdout).splitlines()[-1]
        assert line.startswith("Health: 100 samples") and "not checked" in line and "good" not in line


@pytest.mark.parametrize("missing, good", [(15, True), (60, False), (500, False)])
def test_time_that_nothing_explains_is_a_row_and_spoils_the_result(missing, good):
    app(("alpha", 1000 - missing)).finish(1000 * MS)
    result = report()
    assert result["health"]["good"] is good and ("under-sampled" in notes(result)) is not good
    assert shares()[UNEXPLAINED] == pytest.approx(missing / 1000, abs=0.002) and "lower -F" not in notes(result)


def test_more_samples_than_cpu_time_spoil_the_result():
    app(("alpha", 1000)).finish(500 * MS)
    assert "accounted only 500 ms" in notes(report())


@pytest.mark.parametrize("kernel, good, is_remarked", [(5, True, False), (30, True, True), (75, False, True)])
def test_kernel_time_of_an_ordinary_user(kernel, good, is_remarked):
    # The scheduler's ticks put the kernel's share two points too low. The number of missing samples gives the right share.
    app(("alpha", 1000 - 10 * kernel), user_only=True).finish(1000 * MS, kernel_time=(kernel - 2) * 10 * MS)
    result = report()
    assert unseen(result) == {KERNEL: kernel * 10 * MS} and shares()[KERNEL] == pytest.approx(kernel / 100)
    assert result["health"]["good"] is good and ("perf_event_paranoid was 2" in notes(result)) is is_remarked


def test_the_kernel_is_not_blamed_for_more_than_its_ticks_allow():
    app(("alpha", 500), user_only=True).finish(2000 * MS, kernel_time=10 * MS)
    assert shares()[UNEXPLAINED] > 0.6 and report()["health"]["good"] is False


def with_short_tasks():
    recording = app(("alpha", 490), ("beta", 10))
    for pid in range(100, 1100):
        recording.comm(pid, "brief", time=recording.time)
        recording.time += MS // 2
        recording.task_time(pid, MS // 2)
    recording.task_time(10, 500 * MS, has_ended=False)
    return recording.finish(1000 * MS, threads=1001)


def test_short_tasks_keep_their_share_and_their_name():
    with_short_tasks()
    assert shares() == pytest.approx({"alpha": 0.49, "beta": 0.01, TOO_SHORT: 0.5})
    assert shares("--sort", "comm", key="comm") == pytest.approx({"app": 0.5, "brief": 0.5})
    assert report()["health"]["good"] is False and "Raise the sampling rate" in notes(report())


def test_short_tasks_are_not_blamed_for_more_than_they_reported():
    recording = app(("alpha", 1000))
    for pid in range(100, 500):
        recording.task_time(pid, MS // 4)
    recording.finish(1700 * MS, threads=401)
    assert shares()[UNEXPLAINED] > 0.25


def test_idle_cpus_are_neither_missing_nor_unexpected():
    recording = app(("alpha", 500))
    recording.run(0, "beta", 300)
    recording.finish(500 * MS, is_system_wide=1, cpus=2, cpu_time_error=50 * MS)
    assert "800 samples (800 expected)" in perfglass("report").stdout and not unseen(report())


def test_annotate_gives_a_function_its_share_of_the_true_total():
    app(("alpha", 250), user_only=True).finish(1000 * MS, kernel_time=750 * MS)
    assert "25.00%" in perfglass("annotate", "alpha", status=None).stdout


def test_filters_keep_the_unseen_time_that_is_theirs():
    with_short_tasks()
    assert shares("--comms", "app") == pytest.approx({"alpha": 0.98, "beta": 0.02})
    assert shares("--comms", "brief") == {TOO_SHORT: 1}
    assert shares("--time", "1.25,1.75")[TOO_SHORT] == pytest.approx(0.5, abs=0.01)
    assert shares("--symbols", "alpha") == {"alpha": 1}


def test_processes_without_events_are_rows_under_their_names():
    recording = app(("alpha", 300))
    recording.without_events(DETACHED, 11, "sudo", 1000 * MS)
    recording.without_events(FORBIDDEN, 12, "theirs", 200 * MS)
    recording.finish(2000 * MS, detached_time=1500 * MS, forbidden_time=200 * MS)
    assert shares() == pytest.approx({"alpha": 0.15, SETUID: 0.75, NO_PERMISSION: 0.1})
    assert shares("--sort", "comm", key="comm") == pytest.approx({"app": 0.15, "sudo": 0.75, "theirs": 0.1})
    assert "(sudo, pid 11) executed a setuid" in notes(report()) and "(theirs, pid 12)" in notes(report())


def test_time_beyond_the_counted_losses_is_not_said_to_have_no_cause():
    recording = app(("alpha", 500))
    recording.lose(200)
    recording.finish(1000 * MS)
    said = notes(report())
    assert "200 records were lost" in said and "More were probably lost" in said and "Nothing that the kernel" not in said


def test_lost_and_throttled_samples_are_rows():
    recording = app(("alpha", 500))
    recording.lose(200)
    recording.throttle()
    recording.finish(1000 * MS)
    assert shares() == pytest.approx({"alpha": 0.5, LOST: 0.2, "[throttled, not sampled]": 0.3})
    assert report()["health"]["good"] is False and "under-sampled" not in notes(report())


def test_two_clocks_each_have_their_own_account():
    recording = app(events=(CPU_CLOCK, CPU_CLOCK), user_only=True)
    recording.run(10, "alpha", 800, events=(0, 1))
    recording.finish(1000 * MS, kernel_time=200 * MS)
    assert "good. 1,600 samples (1,600 expected)" in perfglass("report").stdout
    assert shares(event=0) == shares(event=1) == pytest.approx({"alpha": 0.8, KERNEL: 0.2})


@pytest.mark.parametrize("running, rows", [(1000, {"alpha": 0.6, KERNEL: 0.4}),
                                           (500, {"alpha": 0.3, "[no counter, not sampled]": 0.3, KERNEL: 0.4})])
def test_unseen_time_becomes_cycles_at_the_recordings_own_rate(running, rows):
    recording = app(events=(CYCLES,), user_only=True)
    samples = 600 * running // 1000
    recording.run(10, "alpha", samples, period=3 * MS)
    recording.finish(1000 * MS, kernel_time=400 * MS, event={"count": samples * 3 * MS, "running": running * MS})
    result = report()
    assert shares() == pytest.approx(rows) and result["events"][0]["period"] == pytest.approx(3000 * MS)
    assert unseen(result)[KERNEL] == pytest.approx(400 * MS) and result["events"][0]["unit"] == "count"
    assert result["health"]["good"] is (running == 1000)


def test_time_without_ticks_is_split_by_a_clock_and_is_a_note_for_cycles():
    app(("alpha", 250), user_only=True).finish(1000 * MS, unsplit_time=1000 * MS)
    assert shares() == pytest.approx({"alpha": 0.25, KERNEL: 0.75})
    app(("alpha", 250), events=(CYCLES,), user_only=True).finish(1000 * MS, unsplit_time=1000 * MS, event={"count": 250 * MS})
    assert report()["health"]["good"] is False and "may have been in the kernel" in notes(report())


@pytest.mark.parametrize("event, misses_the_kernel", [((0, 1), True), ((4, 0x1a8), True), (PAGE_FAULTS, False)])
def test_a_hardware_count_that_may_not_sample_the_kernel_says_so(event, misses_the_kernel):
    app(("alpha", 250), events=(event,), user_only=True).finish(1000 * MS, kernel_time=750 * MS, event={"count": 250 * MS})
    result = report()
    assert result["health"]["good"] is not misses_the_kernel
    assert ("750 ms (75% of the CPU time) in the kernel" in notes(result)) == misses_the_kernel


def test_unseen_time_has_a_name_when_sorted_by_pmu():
    app(("alpha", 250), user_only=True).finish(1000 * MS, kernel_time=750 * MS)
    assert shares("--sort", "pmu", key="pmu")["[unsampled]"] == pytest.approx(0.75)


@pytest.mark.parametrize("count, good", [(10050, True), (20000, False)])
def test_a_count_gets_a_note_instead_of_a_row(count, good):
    recording = app(events=(PAGE_FAULTS,))
    recording.run(10, "alpha", 100, period=100)
    recording.finish(100 * MS, event={"count": count})
    assert shares() == {"alpha": 1} and report()["health"]["good"] is good
    assert ("counted 20,000 page-faults" in notes(report())) is not good


def test_waiting_is_said_when_it_dominates():
    app(("alpha", 100)).finish(100 * MS, elapsed_time=1000 * MS)
    text = perfglass("report").stdout
    assert "100 ms of CPU time in 1.00 s elapsed, mostly waiting" in text and "only 10% of the elapsed time" in text
    assert "record with --wall" in text


def test_waiting_for_a_cpu_is_reported_separately():
    app(("alpha", 100)).finish(100 * MS, elapsed_time=1000 * MS, runnable_time=880 * MS)
    assert "mostly waiting for a free CPU" in perfglass("report").stdout and not notes(report())


@pytest.mark.parametrize("runnable", [0, 1])
def test_children_that_outlive_the_command_are_mentioned(runnable):
    app(("alpha", 100)).finish(100 * MS, survivors=1, runnable_survivors=runnable)
    assert "1 child process was still running" in notes(report()) and report()["health"]["good"] is (not runnable)


def test_what_was_given_up_to_open_an_event_is_reported():
    gave_up_inherit = 1 << 4
    app(("alpha", 100)).finish(100 * MS, event={"given_up": gave_up_inherit})
    assert report()["health"]["good"] is False and "child processes were not sampled" in notes(report())


@pytest.mark.parametrize("has_totals", [True, False])
@pytest.mark.parametrize("bit", [30, 40, 56, 63])
@pytest.mark.parametrize("has_stacks", [True, False])
def test_a_flipped_bit_in_a_period_is_never_silent(has_totals, bit, has_stacks):
    recording = app()
    recording.fields ^= 0 if has_stacks else perf_data.CALLCHAIN
    recording.run(10, "alpha", 100)
    recording.run(10, "beta", 1, period=MS | 1 << bit)
    recording.run(10, "alpha", 100)
    recording.finish(201 * MS) if has_totals else recording.write()
    is_impossible = has_totals or bit >= 40
    for command in ("report", "script"):
        result = as_json(command, status=3 if is_impossible else 0)
        assert result["health"]["good"] is False and "damaged" in notes(result)
    assert not is_impossible or report(status=3)["events"][0]["period"] == 200 * MS


@pytest.mark.parametrize("has_stacks", [True, False])
@pytest.mark.parametrize("really_lost", [0, 30])
def test_the_sample_of_a_late_timer_is_neither_damaged_nor_lost(has_stacks, really_lost):
    """Some kernels give it the periods that the timer missed, and count those as lost samples as well."""
    recording = app()
    recording.fields ^= 0 if has_stacks else perf_data.CALLCHAIN
    recording.run(10, "alpha", 100)
    recording.run(10, "beta", 20, period=5 * MS, step=5 * MS)
    recording.lose(20 * 4 + really_lost)
    recording.finish((200 + really_lost) * MS)
    result = report()
    assert result["health"]["good"] is (not really_lost) and result["health"]["lost"] == really_lost
    assert shares()["beta"] == pytest.approx(100 / (200 + really_lost))


@pytest.mark.parametrize("paths", [("perf.data", "other.data"), ("other.data", "perf.data")])
def test_the_totals_of_one_input_are_not_given_for_two(paths):
    app(("alpha", 100)).finish(100 * MS)
    app(("alpha", 100)).write("other.data")
    health = report("-i", paths[1], path=paths[0])["health"]
    assert health["samples"] == 200 and "cpu_ns" not in health and "expected_samples" not in health


def test_a_recording_that_was_never_enabled_does_not_blame_the_rate():
    app().finish(0, elapsed_time=1)
    assert "nothing that it measures ran while sampling was enabled" in notes(report())


def test_an_event_that_cannot_be_checked_does_not_deny_the_totals():
    raw_event = (4, 0x1a8)
    app(("alpha", 100), events=(raw_event,)).finish(100 * MS)
    assert report()["health"]["good"] is None
    assert perfglass("report").stdout.endswith("Time not checked: the samples cannot be compared with the totals.\n")


@pytest.mark.parametrize("seed", range(25))
def test_each_share_is_right_or_health_is_not_good(seed):
    """Time is withheld from the samples in random ways, of which only some are noted in the recording."""
    choose = random.Random(seed)
    truth = {function: choose.randrange(100, 1500) for function in ("alpha", "beta", "delta")}
    kernel, lost, hidden = (choose.choice([0, 0, choose.randrange(most)]) for most in (1500, 90, 90))
    user_only = kernel > 0
    recording = app(("alpha", truth["alpha"] - lost), ("beta", truth["beta"] - hidden), ("delta", truth["delta"]), user_only=user_only)
    if lost:
        recording.lose(lost)
    total = sum(truth.values()) + kernel
    recording.finish(total * MS, kernel_time=int(kernel * choose.uniform(0.95, 1.05)) * MS)
    good, found = report()["health"]["good"], shares()
    assert good or lost or hidden or kernel >= total / 2
    for function, samples in truth.items():
        error = 3 * (samples * (1 - samples / total)) ** 0.5 / total
        assert not good or found[function] == pytest.approx(samples / total, abs=max(error, 0.02))


def svg_weights():
    perfglass("flame", "-o", "out.svg")
    boxes = [group for group in xml.etree.ElementTree.parse("out.svg").iter() if group.tag.endswith("}g")]
    return summed((box[0].text.rsplit(" (", 1)[0], float(box[1].get("width"))) for box in boxes
                  if box[0].text.startswith(("alpha", "beta", "[")))


def unpack(text):
    digits, number, shift = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", 0, 0
    for digit in map(digits.index, text):
        number, shift = number | (digit & 31) << shift, shift + 5
        if digit < 32:
            yield number
            number = shift = 0


def frames_of_nodes(data):
    """src/view/page/profile/model/data.js describes the encoding of the nodes and of the buckets."""
    numbers, parents, frames, callees = unpack(data["nodes"]), [0], [0], collections.defaultdict(list)
    for code in numbers:
        parent = len(parents) - 1
        for _ in range(code & 1 and next(numbers)):
            parent = parents[parent]
        frames.append(callees[frames[parent]][code // 2 - 1] if code > 1 else next(numbers))
        parents.append(parent)
        if code <= 1 and parents[parent]:
            callees[frames[parent]].append(frames[-1])
    return frames


def weights_of_nodes(data):
    numbers, node, weight = unpack(data["buckets"]), 0, 0
    for code in numbers:
        if code & 2:
            # The thread and the time slice follow.
            node, _, _ = 0, next(numbers), next(numbers)
        node, weight = node + (code >> 2), next(numbers) if code & 1 else weight
        yield node, weight


def page_weights():
    page = perfglass("export", "--format", "html").stdout
    data = json.loads(re.search(r'id="data">(.*?)</script>', page, re.DOTALL)[1])
    frames = frames_of_nodes(data)
    return summed((data["names"][frames[node]], weight) for node, weight in weights_of_nodes(data))


def exported(name):
    return perfglass("export", "--format", name).stdout


def speedscope_weights():
    data = json.loads(exported("speedscope"))
    return summed((data["shared"]["frames"][stack[-1]]["name"], weight)
                  for profile in data["profiles"] for stack, weight in zip(profile["samples"], profile["weights"]))


def pprof_weights():
    perfglass("export", "-o", "out.pprof")
    lines = run(tool("go"), "tool", "pprof", "-top", "-nodefraction=0", "out.pprof").stdout.splitlines()
    return summed((match[2], float(match[1])) for line in lines if (match := re.match(r" *\S+ +([\d.]+)% +\S+% +\S+ +\S+% +(.*)", line)))


def chrome_slices():
    return [event for event in json.loads(exported("chrome"))["traceEvents"] if event["ph"] == "X" and event["name"] != "main"]


VIEWS = {
    "text": lambda: summed((name, float(share)) for share, name in re.findall(
        r"([\d.]+)% +\[.\] (.*)", perfglass("report", "--no-children", "-g", "none", "--sort", "symbol").stdout)),
    "folded": lambda: summed((stack[-1], count) for stack, count in folded(with_unseen=True).items()),
    "svg": svg_weights,
    "page": page_weights,
    "jsonl": lambda: summed((row["stack"].split(";")[-1], row["period"]) for row in map(json.loads, exported("jsonl").splitlines())),
    "chrome": lambda: summed((event["name"], event["args"]["period"]) for event in chrome_slices()),
    "speedscope": speedscope_weights,
    "pprof": pprof_weights,
    "diff": lambda: summed((row["symbol"], row["after_percent"]) for row in as_json("diff", "perf.data", "perf.data")["events"][0]["rows"]),
}


def with_unequal_counts():
    recording = app(events=(PAGE_FAULTS,))
    recording.run(10, "alpha", 20, period=450)
    recording.run(10, "beta", 100, period=10)
    recording.finish(120 * MS, event={"count": 10000})
    return {"alpha": 0.9, "beta": 0.1}


def with_unequal_cycles_and_kernel_time():
    recording = app(events=(CYCLES,), user_only=True)
    recording.run(10, "alpha", 400, period=4 * MS)
    recording.run(10, "beta", 400, period=MS)
    recording.task_time(10, 1000 * MS, has_ended=False)
    recording.finish(1000 * MS, kernel_time=200 * MS, event={"count": 2000 * MS})
    return {"alpha": 0.64, "beta": 0.16, KERNEL: 0.2}


def with_equal_periods_and_short_tasks():
    with_short_tasks()
    return {"alpha": 0.49, "beta": 0.01, TOO_SHORT: 0.5}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("fixture", [with_unequal_counts, with_unequal_cycles_and_kernel_time, with_equal_periods_and_short_tasks])
def test_every_view_gives_the_same_shares(fixture, view):
    expected = fixture()
    assert as_shares(VIEWS[view]()) == pytest.approx(expected, abs=0.002)


def test_counts_stay_samples_where_all_weigh_the_same():
    with_short_tasks()
    assert folded(with_unseen=True) == {("app", "main", "alpha"): 490, ("app", "main", "beta"): 10, ("brief", TOO_SHORT): 500}
    assert sum(row["weight"] for row in map(json.loads, exported("jsonl").splitlines())) == 1000
    with_unequal_counts()
    assert folded(with_unseen=True) == {("app", "main", "alpha"): 9000, ("app", "main", "beta"): 1000}


@pytest.mark.parametrize("periods, count", [(4, 1), (40, 40)])
def test_a_timer_that_fired_late_does_not_change_the_unit(periods, count):
    recording = app(("alpha", 1000))
    recording.run(10, "beta", 1, period=periods * MS, step=periods * MS)
    recording.finish((1000 + periods) * MS)
    assert folded() == {("app", "main", "alpha"): 1000, ("app", "main", "beta"): count}


def test_chrome_gives_time_its_length():
    with_short_tasks()
    assert as_shares(summed((event["name"], event["dur"]) for event in chrome_slices())) == pytest.approx(shares())
    recording = app(events=(PAGE_FAULTS,))
    recording.run(10, "alpha", 1, period=7)
    data = bytearray(recording.to_bytes())
    frequency = data.index((1000).to_bytes(8, "little"))
    data[frequency:frequency + 8] = (50).to_bytes(8, "little")
    open("perf.data", "wb").write(data)
    assert [event["dur"] for event in chrome_slices()] == [20000]
