"""The page of `flame` in a browser. Under each control, its numbers are compared with those of the command line."""
import collections
import itertools
import pathlib
import re

import pytest

import perf_data
from profile_pages import CRC, INFLATE, LIBRARY, NASTY, RENAMED, WORKER, box_named, boxes_of, choose, press, table_of, write_mix
from schedule_data import PID, Schedule, wall_recording
from support import corpus, folded, perfglass, report
from test_time_account import MS, app


def percent(part, whole):
    return f"{100 * part / whole:.2f}%"


def shown_functions(tab):
    return {row["Symbol"]: (int(row["Samples"].replace(",", "")), row["Total"]) for row in table_of(tab, "#functions")}


def reported_functions(*options, event="cpu-clock"):
    (rows,) = (each["rows"] for each in report("--event", event, "--sort", "symbol", *options)["events"] if each["rows"])
    return {row["symbol"]: (row["self"], percent(row["total"], sum(each["self"] for each in rows))) for row in rows}


def functions_of(stacks):
    """What the table should show for these stacks, whose commands have been removed."""
    return {name: (sum(count for stack, count in stacks if stack[-1] == name),
                   percent(sum(count for stack, count in stacks if name in stack), sum(count for _, count in stacks)))
            for name in {name for stack, _ in stacks for name in stack}}


def exported_stacks(*options):
    return [(stack[1:], count) for stack, count in folded("--event", "cpu-clock", *options).items()]


@pytest.fixture
def mix(browser):
    perfglass("flame", "-i", write_mix())
    return browser.open("flame.html")


def drag(tab, start, end):
    axis = tab.box("#axis")
    tab.mouse.move(axis["x"] + start * axis["width"], axis["bottom"] + 8)
    tab.mouse.down()
    tab.mouse.move(axis["x"] + end * axis["width"], axis["bottom"] + 8)
    tab.mouse.up()


def test_events_threads_and_ranges_select_what_the_command_line_does(mix):
    assert shown_functions(mix) == reported_functions() and NASTY in shown_functions(mix) and not mix.texts("img")
    assert mix.texts(".track .name") == ["All threads", f"app {PID}", f"worker {WORKER}", f"pool → writer {RENAMED}"]
    mix.selectOption("#thread", str(RENAMED))
    assert shown_functions(mix) == reported_functions("--tid", RENAMED)
    mix.click(".track button:has-text('worker')", {"modifiers": ["Shift"]})
    threads = ("--tid", f"{WORKER},{RENAMED}")
    assert shown_functions(mix) == reported_functions(*threads)
    drag(mix, 0.3, 0.6)
    time = mix.inputValue("#time")
    assert [round(float(each), 2) for each in time.split(",")] == [1.3, 1.6]
    assert shown_functions(mix) == reported_functions(*threads, "--time", time) != reported_functions(*threads)
    mix.click("#reset")
    mix.fill("#time", "1.1005,1.2005")
    press(mix, "Enter")
    assert mix.text("#total").startswith(f"{sum(count for _, count in exported_stacks('--time', '1.1005,1.2005'))} samples in 100 ms")
    mix.selectOption("#event", {"label": "page-faults"})
    assert shown_functions(mix) == reported_functions("--time", mix.inputValue("#time"), event="page-faults")


def test_the_table_and_the_search_follow_the_zoom(mix):
    stacks = exported_stacks()

    def assert_matches(text, names, among=stacks):
        mix.fill("#search", text)
        matching = sum(count for stack, count in among if set(stack) & set(names))
        assert mix.text("#matched").startswith(percent(matching, sum(count for _, count in among)))
        assert set(shown_functions(mix)) == set(names)

    assert_matches("SCAN", ["scan"])
    assert_matches("emit|unzip", ["emit", "unzip"])
    assert_matches("^parse", ["parse"])
    assert_matches("operator[]", ["operator[]"])
    assert_matches("(", [NASTY])
    # These are names of threads, of which only the first is also a function.
    assert_matches("app", ["app"])
    assert_matches("worker", [])
    mix.fill("#search", "")
    mix.click(box_named("emit"))
    zoomed = [(stack, count) for stack, count in stacks if stack[:2] == ("main", "emit")]
    assert shown_functions(mix) == functions_of(zoomed)
    assert {box["name"]: round(box["share"], 2) for box in boxes_of(mix)}["emit"] == 1
    assert_matches("scan", ["scan"], zoomed)
    mix.click("#reset")
    mix.click("#invert")
    mix.click(box_named("scan"))
    mix.click(box_named("parse"))
    assert shown_functions(mix) == functions_of([(stack, count) for stack, count in stacks if stack[-2:] == ("parse", "scan")])


def test_callers_and_callees_count_every_level_of_a_recursion(mix):
    stacks = exported_stacks()

    def calls(caller, callee):
        calling = sum(count for stack, count in stacks if (caller, callee) in itertools.pairwise(stack))
        return percent(calling, sum(count for _, count in stacks))

    choose(mix, "walk")
    assert {name: share for share, name in mix.rows("#callees")} == {name: calls("walk", name) for name in ("walk", "visit", "scan")}
    assert {name: share for share, name in mix.rows("#callers")} == {name: calls(name, "walk") for name in ("walk", "visit", "main")}
    choose(mix, "main")
    assert mix.text("#callers") == "None"


def without_recursion(stack, name):
    return stack[:stack.index(name)] + stack[len(stack) - 1 - stack[::-1].index(name):] if name in stack else stack


def test_transforms_reshape_the_stacks_and_back_undoes_them(mix):
    """Each step is checked against the same change made to the exported stacks."""
    steps = [("walk", "r", lambda stack: without_recursion(stack, "walk")),
             (CRC, "C", lambda stack: tuple(LIBRARY if name == INFLATE else name for name in stack if name != CRC)),
             ("scan", "m", lambda stack: tuple(name for name in stack if name != "scan")),
             ("parse", "d", lambda stack: "parse" not in stack and stack),
             ("unzip", "f", lambda stack: "unzip" in stack and stack[stack.index("unzip"):])]
    history = [exported_stacks()]
    for name, key, change in steps:
        choose(mix, name)
        press(mix, key)
        history.append([(change(stack), count) for stack, count in history[-1] if change(stack)])
        assert shown_functions(mix) == functions_of(history[-1]) != functions_of(history[-2])
    assert [box["name"] for box in boxes_of(mix)] == ["all", "unzip", LIBRARY, "callback"]
    mix.back()
    assert shown_functions(mix) == functions_of(history[-2])
    mix.click(".in-force:has-text('Dropped parse')")
    assert shown_functions(mix) == functions_of(history[-3])


def test_the_url_holds_the_whole_view(mix, browser):
    def view():
        return mix.text("main"), mix.each("input, select", "(control) => control.value")

    steps = [lambda: drag(mix, 0.1, 0.8), lambda: mix.selectOption("#thread", str(PID)), lambda: mix.click("#invert"),
             lambda: mix.click(box_named("scan")), lambda: mix.type("#search", "emit"), lambda: mix.click("#tab-tree")]
    views = []
    for step in steps:
        views.append((mix.text("#total"), mix.inputValue("#search"), mix.texts(".frame, .tree-row"), mix.rows("#functions")))
        step()
    last, fragment = view(), mix.evaluate("location.hash")
    for expected in reversed(views):
        mix.back()
        assert (mix.text("#total"), mix.inputValue("#search"), mix.texts(".frame, .tree-row"), mix.rows("#functions")) == expected
    browser.open("flame.html", fragment)
    assert view() == last

    # A page that is written again numbers its functions differently.
    perfglass("flame", "--tid", PID)
    browser.open("flame.html", fragment)
    assert mix.texts(".in-force") == ["Zoomed to scan"]
    browser.open("flame.html",
                 "#event=9&threads=5,x&time=9,3&zoom=zz,&transforms=focus:1,constructor:2,:&tab=x&tracks=constructor&function=%")
    assert shown_functions(mix) == reported_functions("--tid", PID)


def tree_rows(tab):
    return tab.each(".tree-row[role]", "(row) => [+row.ariaLevel, row.querySelector('.name').textContent, row.children[1].textContent]")


def test_the_call_tree_has_the_weight_of_each_path(mix):
    mix.setViewportSize({"width": 1280, "height": 1600})
    for direction in (1, -1):
        expected = collections.Counter()
        for stack, count in folded("--event", "cpu-clock").items():
            expected.update({("all", *stack[::direction][:depth]): count for depth in range(len(stack) + 1)})
        press(mix, "2", "Home", "*")
        shown, path = {}, []
        for level, name, samples in tree_rows(mix):
            path[level - 1:] = [name]
            shown[tuple(path)] = int(samples.replace(",", ""))
        assert shown.items() <= expected.items() and len(shown) >= min(len(expected), 60)
        press(mix, "ArrowLeft")
        assert len(tree_rows(mix)) == 1
        press(mix, "ArrowRight", "ArrowRight")
        assert mix.text(".tree-row[aria-selected=true] .name") == ("app" if direction == 1 else "scan")
        press(mix, "i")


def test_everything_works_by_keyboard(mix):
    def tab_to(selector):
        for _ in range(40):
            press(mix, "Tab")
            if mix.texts(f"{selector}:focus"):
                return
        raise AssertionError(f"Tab does not reach {selector}")

    tab_to("#axis")
    press(mix, "ArrowUp", "ArrowLeft")
    tab_to(".track button")
    press(mix, "ArrowDown", "Enter")
    options = ("--tid", PID, "--time", mix.inputValue("#time"))
    assert [round(float(each), 2) for each in options[-1].split(",")] == [1.15, 1.65]
    assert shown_functions(mix) == reported_functions(*options)
    tab_to("#flame")
    press(mix, "ArrowDown", "ArrowDown", "ArrowDown")
    stacks = exported_stacks(*options)
    whole, total, own = (sum(count for stack, count in stacks if counts(stack)) for counts in (
        lambda stack: True, lambda stack: "walk" in stack, lambda stack: stack == ("main", "walk")))
    assert mix.texts("#tooltip strong, #tooltip dd")[:3] == [
        "walk", f"{percent(total, whole)} ({total} samples)", f"{percent(own, whole)} ({own} samples)"]
    press(mix, "Enter")
    assert mix.texts(".in-force") == ["Zoomed to walk"]
    tab_to("#functions tbody tr")
    press(mix, "ArrowDown", "Enter")
    assert mix.text("#chosen") == mix.rows("#functions")[1][3]
    press(mix, "Escape", "/", "i", "t")
    assert not mix.texts(".in-force") and set(shown_functions(mix)) == {"emit", "visit"}


def test_the_focus_stays_on_the_page_when_its_button_goes(browser):
    perfglass("flame", "-i", perf_data.of_stacks({("main", f"leaf{i}"): 50 - i for i in range(40)}))
    tab = browser.open("flame.html")
    tab.press("#functions .table > button", "Enter")
    assert tab.texts("tr:focus span")[0] == "leaf30"
    press(tab, "Enter", "d")
    tab.press(".in-force", "Enter")
    assert tab.texts(":focus") == ["Flame graph"]


def test_boxes_below_a_pixel_leave_no_blank(browser):
    pathlib.Path("stacks.txt").write_text("main;wide 5000\n" + "".join(f"main;leaf{i} 1\n" for i in range(5000)))
    perfglass("flame", "-i", "stacks.txt")
    tab = browser.open("flame.html")
    main, wide = tab.box(".frame:text-is('main')"), tab.box(".frame:text-is('wide')")
    tab.mouse.move(main["right"] - 10, wide["top"] + 5)
    assert tab.text("#tooltip strong").startswith("leaf") and tab.texts("#tooltip dd")[0] == "0.01% (1 sample)"


def test_the_flame_chart_is_in_time_order(browser):
    recording = Schedule("cpu-clock", switch_records=False)
    phases = [("a", 100), ("b", 200), ("a", 100), (None, 100), ("b", 497), ("c", 1), ("a", 2)]
    for time, name in enumerate(name for name, length in phases for _ in range(length)):
        if name:
            recording.event("cpu-clock", PID, 1000 * time, f"main;{name}")
    perfglass("flame", "-i", recording.write())
    tab = browser.open("flame.html", "#tab=chart")

    def calls():
        return [(box["name"], round(box["share"], 1)) for box in boxes_of(tab, "#chart") if box["row"] > 1]

    assert calls() == [("main", 0.4), ("main", 0.5), ("a", 0.1), ("b", 0.2), ("a", 0.1), ("b", 0.5)]
    tab.click("#chart " + box_named("b"))
    assert set(shown_functions(tab)) == {"main", "b"} and tab.text("#total").startswith("200 samples in 200 ms")
    tab.fill("#time", "1.995,")
    press(tab, "Enter")
    assert [name for name, _ in calls()] == ["main", "b", "c", "a"]


def test_a_call_in_the_flame_chart_goes_on_across_short_gaps(browser):
    recording = Schedule("cpu-clock", switch_records=False)
    for millisecond in range(1000):
        if millisecond % 10 < 5 or millisecond >= 990:
            recording.event("cpu-clock", PID, 1000 * millisecond, "main;preempted")
    perfglass("flame", "-i", recording.write())
    tab = browser.open("flame.html", "#tab=chart")
    assert [box["name"] for box in boxes_of(tab, "#chart") if box["row"] > 1] == ["main", "preempted"]
    tab.hover("#chart " + box_named("preempted"))
    assert tab.texts("#tooltip dd")[1] == "about 505 ms of that"
    tab.fill("#time", "1,1.1")
    press(tab, "Enter")
    assert [box["name"] for box in boxes_of(tab, "#chart")].count("preempted") == 10


def test_the_tracks_show_the_states_and_wall_time_has_the_reports_range(browser):
    recording = wall_recording()
    for time in range(0, 30000, 1000):
        recording.event("cpu-clock", PID, time, "main;compute")
    recording.waits(PID, 30000, 50000, "main;nap;nanosleep")
    recording.switch_out(PID, 80000, preempted=True)
    recording.fact("end", 100000)
    perfglass("flame", "-i", recording.write())
    tab = browser.open("flame.html")
    assert tab.texts(".swatch:visible") == ["running", "runnable", "blocked"]
    colours = tab.each("#timeline .track:not(.axis) canvas:not(.marks)", """(canvas) => [0.15, 0.55, 0.9].map((at) =>
        [...canvas.getContext("2d").getImageData(at * canvas.width, canvas.height - 2, 1, 1).data.slice(0, 3)])""")[0]
    assert ["rgb"[colour.index(max(colour))] for colour in colours] == ["r", "b", "g"]
    tab.click("#tab-chart")
    assert [box["hue"] // 90 for box in boxes_of(tab, "#chart") if box["name"] in ("compute", "nap")] == [0, 2]
    # The page does not divide a CPU sample at the edge of a range, so this range ends in a wait.
    drag(tab, 0, 0.9)
    (rows,) = (event["rows"] for event in report("--time", tab.inputValue("#time"))["events"] if event["name"] == "wall")
    whole = sum(row["self_period"] for row in rows)
    assert {row["Symbol"]: (row["Self"], row["Total"]) for row in table_of(tab, "#functions")} == {
        row["symbol"]: (percent(row["self_period"], whole), percent(row["total_period"], whole)) for row in rows}


def test_a_process_that_execs_has_one_track(browser):
    recording = perf_data.Recording()
    for pid in range(100, 140):
        recording.comm(pid, "sh", time=1)
        recording.sample(pid, 0x1000, 10**9 + pid * 10**6)
        recording.comm(pid, "cc" if pid % 4 else "ld", time=10**9 + pid * 10**6 + 1, is_exec=True)
        recording.sample(pid, 0x1000, 10**9 + pid * 10**6 + 2)
        recording.sample(pid, 0x1000, 3 * 10**9 + pid * 10**6)
    perfglass("flame", "-i", recording.write())
    tab = browser.open("flame.html")
    assert tab.texts(".track .name") == ["All threads", "cc, 30 threads", "ld, 10 threads"]
    tab.selectOption("#tracks", "process")
    tab.click(".track button:has-text('Show more')")
    assert sorted(tab.texts(".track .name")[1:]) == sorted(f"sh → {'cc' if pid % 4 else 'ld'} {pid}" for pid in range(100, 140))


def test_the_first_screen_passes_over_the_start_up_frames(browser):
    start_up = ";".join(f"start_up_{i}" for i in range(40))
    deep = ";".join(f"level_{i}" for i in range(300))
    pathlib.Path("stacks.txt").write_text(f"{start_up};left;{deep} 50\n{start_up};right 45\nstart_up_0;start_up_1;initialise 5\n")
    perfglass("flame", "-i", "stacks.txt")
    tab = browser.open("flame.html", width=800)
    assert [box["name"][:24] for box in boxes_of(tab) if box["row"] < 6] == [
        "▸ 37 rows that nearly al", "all", "start_up_0", "start_up_38", "start_up_39", "left", "right"]
    tab.evaluate("""(async () => { const graph = document.querySelector("#flame");
        while (!graph.textContent.includes("level_299")) { graph.scrollTop += 1000; await new Promise(requestAnimationFrame); }
        graph.scrollTop = 0; })()""")
    tab.click(".frame.fold")
    assert "initialise" in [box["name"] for box in boxes_of(tab)]
    press(tab, "2")
    assert [name for _, name, _ in tree_rows(tab)][:3] == ["start_up_38", "start_up_39", "left"]


def test_the_main_function_of_a_narrower_branch_is_not_folded_away(browser):
    worker = ";".join(f"thread_start_{i}" for i in range(12))
    pathlib.Path("stacks.txt").write_text(f"{worker} 70\n_start;start_main;call_main;main;{';'.join('abcdefgh')} 30\n")
    perfglass("flame", "-i", "stacks.txt")
    assert "main" in [box["name"] for box in boxes_of(browser.open("flame.html"))]


def test_the_total_says_why_it_exceeds_the_number_of_samples(browser):
    recording = app(("alpha", 1000))
    recording.run(10, "beta", 1, period=40 * MS, step=40 * MS)
    recording.finish(1040 * MS)
    perfglass("flame", "-i", "perf.data")
    assert report()["health"]["samples"] == 1001
    assert browser.open("flame.html").text("#total") == "1,040 samples, with those that a late timer missed"


@pytest.mark.full
def test_the_page_has_the_reports_figures_for_other_peoples_recordings(browser):
    compared = 0
    for path in sorted(filter(pathlib.Path.is_file, corpus().rglob("*.data*"))):
        if path.stat().st_size > 2 * 10**6 or perfglass("flame", "-i", path, status=None).returncode:
            continue
        tab = browser.open("flame.html")
        events = [event for event in report("--sort", "dso,symbol", path=path)["events"]
                  if any(row["self_period"] for row in event["rows"])]
        if not events:
            assert tab.text("#total") == "There are no samples."
            continue
        shares = collections.Counter()
        for row in events[0]["rows"]:
            shares[row["symbol"], row["dso"]] += 100 * row["self_period"] / sum(each["self_period"] for each in events[0]["rows"])
        # Samples whose periods differ by up to 1% count as equal in a picture.
        for row in tab.rows("#functions"):
            assert float(row[0][:-1]) == pytest.approx(shares[row[3], row[4]], rel=0.01, abs=0.01), (path, row)
        press(tab, "i", "2", "3")
        compared += 1
    assert compared


@pytest.mark.parametrize("output", ["flame.html", "flame.svg"])
def test_a_picture_says_that_it_is_filtered_and_is_never_empty(output):
    write_mix()
    for option, value in (("--comms", "absent"), ("--symbols", "absent"), ("--tid", 5), ("--time", "7,8")):
        assert f"no sample passes {option} {value}" in perfglass("flame", option, value, "-o", output, status=1).stderr
    assert not pathlib.Path(output).exists()
    perfglass("flame", "--comms", "app,worker", "--time", "1.2,", "-o", output)
    assert re.search(r">perf.data, filtered by --comms app,worker --time 1.2,", pathlib.Path(output).read_text())
