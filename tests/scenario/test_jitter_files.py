"""jitter -i: inference on runs with a known answer, and the kernel detectors' text."""
import json
import pathlib
import random
import re

import pytest

from jitter_support import MS, SECOND, US, Run, check_sums, total
from support import as_json, corpus, notes, perfglass

TIMER = ("irq", "traced", "timer")


def scatter(run, chance, count, seconds, length):
    for _ in range(count):
        run.gap(chance.uniform(0, seconds * SECOND), length())


def grid(run, chance, period, seconds, length, phase=0, spread=US, **options):
    points = int(seconds * SECOND / period)
    for point in range(points):
        run.gap(phase + point * period + abs(chance.gauss(0, spread)), length * chance.uniform(0.9, 1.1), **options)
    return points


@pytest.mark.parametrize("periodic_smis", [False, True])
def test_smis_by_their_count_and_gaps_without_any_event_are_two_causes(periodic_smis):
    run, chance = Run(), random.Random(1)
    grid(run, chance, 4 * MS, 10, 3 * US, cause=TIMER)
    scatter(run, chance, 1000, 10, lambda: chance.uniform(15 * US, 17 * US))
    if periodic_smis:
        grid(run, chance, 250 * MS, 10, 150 * US, phase=MS)
    else:
        scatter(run, chance, 40, 10, lambda: chance.uniform(150 * US, 230 * US))
    run.count("smi", "SMI", 40)
    cpu = run.report(10)
    check_sums(cpu)
    assert sorted((cause["kind"], cause["evidence"], cause["gaps"]) for cause in cpu["causes"]) == [
        ("irq", "traced", 2500), ("smi", "counted", 40), ("unknown", "none", 1000)]
    assert re.fullmatch(r"about 1[56]\.\d us, with no period", cpu["causes"][0]["name"])


def test_a_count_that_fits_no_group_of_gaps_explains_none():
    run, chance = Run(), random.Random(2)
    scatter(run, chance, 100, 2, lambda: 150 * US)
    run.count("smi", "SMI", 60)
    cpu = run.report(2)
    assert (total(cpu, kind="smi"), total(cpu, "events", kind="smi"), total(cpu, kind="unknown")) == (0, 60, 100)


@pytest.mark.parametrize("period, seconds, noise", [(999985, 6, 3000), (100 * US, 1, 500), (33333333, 6, 1000), (4 * SECOND, 100, 50)])
def test_a_period_is_found_among_random_gaps(period, seconds, noise):
    run, chance = Run(), random.Random(3)
    points = grid(run, chance, period, seconds, 8 * US, phase=12345)
    scatter(run, chance, noise, seconds, lambda: chance.uniform(2 * US, 30 * US))
    cpu = run.report(seconds)
    [found] = [cause for cause in cpu["causes"] if cause["kind"] != "unknown"]
    assert (found["kind"], found["evidence"]) == ("outside", "inferred")
    assert found["period_ns"] == pytest.approx(period, rel=1e-4)
    assert found["gaps"] == pytest.approx(points, rel=0.02)


def test_a_flood_of_tiny_gaps_does_not_hide_a_period():
    run, chance = Run(), random.Random(11)
    points = grid(run, chance, 10 * MS, 1, 30 * US)
    scatter(run, chance, 100, 1, lambda: chance.uniform(20 * US, 40 * US))
    scatter(run, chance, 15000, 1, lambda: chance.uniform(100, 900))
    assert total(run.report(1), kind="outside") == pytest.approx(points, rel=0.05)


def test_two_periods_are_two_causes_and_the_text_says_inference():
    run, chance = Run(), random.Random(4)
    grid(run, chance, 999985, 3, 8 * US)
    grid(run, chance, 7300 * US, 3, 40 * US, phase=300 * US)
    text = perfglass("jitter", "-i", run.write(3)).stdout
    assert re.search(r"[78]\.\d\d us, 1000\.0 times a second, outside this kernel", text)
    assert "137.0 times a second" in text and "It is an inference" in text


WAITS = {
    "poisson": lambda chance, mean: chance.expovariate(1 / mean),
    "uniform": lambda chance, mean: chance.uniform(0.5, 1.5) * mean,
    "bursts": lambda chance, mean: chance.expovariate(1 / mean) * (10 if chance.random() < 0.1 else 0.02),
}


@pytest.mark.parametrize("wait", WAITS)
@pytest.mark.parametrize("seeds", [12, pytest.param(400, marks=pytest.mark.full)])
def test_random_gaps_stay_unknown(wait, seeds):
    for seed in range(seeds):
        run, chance, time = Run(), random.Random(seed), 0
        mean = chance.choice([30 * US, 300 * US, 3 * MS, 100 * MS])
        for _ in range(chance.choice([12, 50, 400, 4000])):
            run.gap(time := time + 10 * US + WAITS[wait](chance, mean), chance.uniform(7 * US, 9 * US))
        assert {(cause["kind"], cause["evidence"]) for cause in run.report(10)["causes"]} == {("unknown", "none")}, seed


def test_random_points_of_a_grid_are_not_given_one_of_its_multiples():
    for seed in range(30):
        run, chance = Run(), random.Random(seed)
        for point in chance.sample(range(250), 65):
            run.gap(point * 4 * MS + chance.uniform(0, US), 8 * US)
        assert total(run.report(1), evidence="inferred") == 0, seed


@pytest.mark.parametrize("tick_phase, host_phase", [(0, 400 * US), (0, 970 * US), (1234 * US, 600 * US)])
def test_untraced_ticks_are_distinguished_from_the_hosts_by_timing(tick_phase, host_phase):
    run, chance = Run(), random.Random(5)
    ticks = grid(run, chance, 4 * MS, 2, 12 * US, phase=tick_phase)
    grid(run, chance, 999995, 2, 8 * US, phase=host_phase)
    run.count("irq", "timer", ticks, period=4 * MS)
    cpu = run.report(2)
    assert total(cpu, name="timer tick", evidence="inferred") == pytest.approx(ticks, abs=1)
    assert total(cpu, "ns", name="timer tick") == pytest.approx(ticks * 12 * US, rel=0.01)
    assert total(cpu, kind="outside") >= 1990


def test_periodic_gaps_that_an_untraced_interrupt_accounts_for_are_not_from_outside():
    run = Run()
    run.count("irq", "IRQ 9: acpi", grid(run, random.Random(6), 3 * MS, 2, 5 * US))
    assert [(cause["name"], cause["evidence"]) for cause in run.report(2)["causes"]] == [("IRQ 9: acpi", "counted")]


def test_a_gap_between_two_speeds_is_a_frequency_change():
    run = Run()
    for time, speed in [(1, 1000), (5, 1000), (6, 1300), (14, 1301), (19, 1300)]:
        run.gap(time * MS, 15 * US + time, speed=speed)
    assert total(run.report(1), "ns", kind="frequency", evidence="counted") == 15 * US + 5


def test_percentiles_histogram_worst_gaps_and_gate():
    run, chance = Run(), random.Random(7)
    for length in range(1, 1001):
        run.gap(chance.uniform(0, 10 * SECOND), length * US, TIMER)
    cpu = run.report(10)
    assert cpu["percentiles"] == pytest.approx({"p50": 500 * US, "p90": 900 * US, "p99": 990 * US, "p99.9": 999 * US}, rel=0.01)
    assert cpu["percentiles"]["p99.9"] == 999 * US
    assert all(row["gaps"] == sum(row["from_ns"] <= n * US < row["to_ns"] for n in range(1, 1001)) for row in cpu["histogram"])
    assert [gap["ns"] for gap in cpu["worst"]] == [length * US for length in range(1000, 990, -1)]
    assert cpu["loop_ns"] == 11.5
    for limit, status in [("1ms", 0), ("999us", 1), ("500ns", 1), ("5.1%", 0), ("5%", 1)]:
        result = perfglass("jitter", "-i", "run.data", "--fail-above", limit, status=status)
        assert "1,000 gaps" in result.stdout and (limit in result.stderr) == bool(status)


def test_a_long_list_is_whole_and_in_order():
    run, chance = Run(), random.Random(8)
    for number in range(250000):
        run.gap(number * 20 * US, 2 * US + number % 7, TIMER)
    scatter(run, chance, 100, 5, lambda: 5 * US)
    lines = perfglass("jitter", "-i", run.write(5), "--gaps").stdout.partition("Every gap\n")[2].splitlines()[1:]
    times = [float(line.split()[0]) for line in lines]
    assert len(times) == 250100 and times == sorted(times)


def test_names_stay_text():
    run = Run()
    run.gap(0, 5 * US, ("task", "traced", "\x1b[2J\n</script>"))
    assert "\x1b" not in perfglass("jitter", "-i", run.write(1), "--html", "page.html").stdout
    assert pathlib.Path("page.html").read_text().count("</script>") == 2


def test_damaged_runs_give_a_result_or_a_message():
    run, chance = Run(), random.Random(9)
    grid(run, chance, MS, 0.05, 8 * US)
    grid(run, chance, 4 * MS, 0.05, 8 * US, cause=TIMER)
    run.count("irq", "timer", 12, period=4 * MS)
    whole = pathlib.Path(run.write(1)).read_bytes()
    pathlib.Path("cut.data").write_bytes(whole[:-300 - 3])
    assert "is incomplete" in notes(as_json("jitter", "-i", "cut.data", status=3))
    assert "newer perfglass" in perfglass("jitter", "-i", Run(version=3).write(1), status=1).stderr
    for _ in range(100):
        damaged = bytearray(whole)
        for _ in range(8):
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 255, 128, chance.randrange(256)])
        pathlib.Path("damaged.data").write_bytes(damaged)
        result = perfglass("jitter", "-i", "damaged.data", "--gaps", status=None)
        assert result.returncode in (0, 1, 3) and "Sanitizer" not in result.stderr and "runtime error" not in result.stderr


HWLAT = """\
# tracer: hwlat
           <...>-77  [001] d... 20.500000: #1     inner/outer(us):   11/12    ts:1500000000.000000001 count:6
           <...>-77  [001] dn.. 21.500000: #2     inner/outer(us):  140/30    ts:1500000001.000000001 count:2 nmi-total:9 nmi-count:3
           <...>-77  [001] dn.. 22.500000: #3     inner/outer(us):   40/3     ts:1500000002.000000001 count:1 nmi-total:39 nmi-count:1
"""
FORMS = {
    "as printed": lambda text: text,
    "CRLF and a byte order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR alone": lambda text: text.replace("\n", "\r"),
    "wrapped at every blank": lambda text: re.sub(" +", "\n", text),
    "quoted in a reply": lambda text: "Hi [1],\n" + re.sub("(?m)^", ">> ", re.sub(" +(inner|nmi-count)", r"\n\1", text)) + "\n42 thanks",
    "from a web page": lambda text: text.replace(" ", "\u00a0"),
    "from trace-cmd": lambda text: re.sub(r" d\S{3} (\S+)", r" \1 hwlat: ", text),
}


@pytest.mark.parametrize("form", FORMS)
def test_hwlat_text(form):
    [cpu] = as_json("jitter", "-i", "-", input=FORMS[form](HWLAT))["cpus"]
    assert [[window[key] for key in ("inner_ns", "outer_ns", "count", "nmi_ns", "nmi_count")] for window in cpu["windows"]] == [
        [11 * US, 12 * US, 6, 0, 0], [140 * US, 30 * US, 2, 9 * US, 3], [40 * US, 3 * US, 1, 39 * US, 1]]
    assert (cpu["cpu"], total(cpu, "ns", kind="outside"), total(cpu, "ns", kind="nmi"), total(cpu, "events", kind="nmi")) == (
        1, 152 * US, 40 * US, 4)


def test_hwlat_lines_in_a_real_mail():
    result = as_json("jitter", "-i", corpus("../background/os-jitter.txt"))
    windows = sorted((window for cpu in result["cpus"] for window in cpu["windows"]), key=lambda window: window["sequence"])
    assert [window["inner_ns"] // US for window in windows] == [165, 185, 173, 229, 181, 17, 211, 20, 153]
    assert (windows[0]["outer_ns"], windows[0]["nmi_ns"], windows[0]["nmi_count"]) == (223 * US, 9 * US, 1)


def test_osnoise_events_split_gaps_and_a_stall_is_not_the_interrupts():
    text = """\
 osnoise/2-9 [002] d.h. 5.000110: irq_noise: eth0:tx:31 start 5.000101000 duration 4000 ns
 my task-8   [002] d... 5.000150: thread_noise:  my task:8 start 5.000110000 duration 30000 ns
 osnoise/2-9 [002] .... 5.000151: sample_threshold: start 5.000100000 duration 34000 ns interference 2
 osnoise/2-9 [002] d.h. 5.300000: irq_noise: local_timer:236 start 5.299990000 duration 5000 ns
 osnoise/2-9 [002] .... 5.300001: sample_threshold: start 5.100000000 duration 200000000 ns interference 1
 osnoise/2-9 [002] .... 6.000000: 1000000 200034 79.99660 200000 0 0 2 0 1
"""
    [cpu] = as_json("jitter", "-i", "-", input=text)["cpus"]
    check_sums(cpu)
    assert (cpu["gaps"], cpu["watched_ns"], total(cpu, "ns", name="eth0:tx"), total(cpu, "ns", name="my task")) == (2, SECOND, 4000, 30000)
    assert total(cpu, "ns", kind="unknown") > 199.9 * MS


@pytest.mark.parametrize("folder", ["guest/latency", "public/linux-docs"])
def test_real_detector_text_agrees_with_a_plain_reading(folder):
    paths = [path for path in corpus(folder).glob("*.txt") if re.search("hwlat|osnoise|timerlat", path.name) and "rtla" not in path.name]
    assert paths
    for path in paths:
        text = path.read_text()
        if "hwlat" in path.name:
            expected = sum(max(map(int, pair)) * US for pair in re.findall(r"\(us\): +(\d+)/(\d+)", text))
        elif "timerlat" in path.name:
            expected = sum(map(int, re.findall(r"thread timer_latency +(\d+)", text)))
        else:
            expected = sum(map(int, re.findall(r"sample_threshold.* duration (\d+)", text))) or \
                sum(int(noise) * US for noise in re.findall(r"(?m)^[^#].*\d: \d+ +(\d+) ", text))
        cpus = as_json("jitter", "-i", path)["cpus"]
        assert sum(cpu["gap_ns"] for cpu in cpus) == expected, path
        for cpu in cpus:
            check_sums(cpu)


def test_text_can_be_saved_and_narrowed_to_a_cpu():
    text = HWLAT + HWLAT.replace("[001]", "[004]")
    both = as_json("jitter", "-i", "-", "-o", "saved.data", input=text)
    assert as_json("jitter", "-i", "saved.data") == both
    narrowed = json.loads(perfglass("jitter", "-i", "saved.data", "-C", 4, "--gaps", "--json").stdout)
    assert narrowed["cpus"] == both["cpus"][1:] and [gap["cpu"] for gap in narrowed["gaps"]] == [4, 4, 4]


@pytest.mark.parametrize("contents, status, message", [
    (b"", 1, "empty"), (b"Dear all,\n[001] is a note.\n", 1, "neither"), (HWLAT.encode("utf-32"), 1, "UTF-32"),
    (HWLAT[:-75].encode(), 3, "1 truncated or damaged line was"),
    (HWLAT.replace("140", "9" * 30).encode(), 3, "1 truncated or damaged line was")])
def test_other_input_is_named(contents, status, message):
    pathlib.Path("input").write_bytes(contents)
    result = perfglass("jitter", "-i", "input", status=status)
    assert message in result.stderr + result.stdout
