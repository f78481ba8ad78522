"""What holds for every page: its tables fit the window without breaking a word, and the keyboard reaches whatever can be clicked."""
import pathlib

import pytest

import perf_data
from jitter_support import US, ThreadRun
from support import perfglass
from test_c2c_hardware import HEAP, fight, written

LONG_NAME = ("std::_Rb_tree<std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >, std::pair<std::__cxx11::"
             "basic_string<char> const, std::vector<long> >, std::_Select1st<long> >::_M_get_insert_hint_unique_pos")
STACKS = {("main", "update_all_the_tables", LONG_NAME): 70, ("main", "flush"): 30}


def write_profile():
    perfglass("flame", "-i", perf_data.of_stacks(STACKS), "-o", "page.html")


def write_diff():
    perfglass("diff", perf_data.of_stacks(STACKS), perf_data.of_stacks({("main", LONG_NAME): 9}, "after.data"), "-o", "page.html")


def write_graph():
    pathlib.Path("trace").write_text(" 0)               |  __x64_sys_clock_nanosleep() {\n"
                                     " 0) + 20.000 us   |    smp_call_function_single_interrupt();\n 0) ! 100.000 us  |  }\n")
    perfglass("graph", "report", "-i", "trace", "--html", "page.html")


def write_jitter():
    run = ThreadRun()
    run.gap(0, 10 * US, ("irq", "traced", "call_function_single"), stack=["main", LONG_NAME])
    perfglass("jitter", "-i", run.write(1), "--html", "page.html")


def write_c2c():
    perfglass("c2c", "report", "-i", written(fight(HEAP, HEAP + 8)), "--html", "page.html")


@pytest.mark.parametrize("write", [write_profile, write_diff, write_graph, write_jitter, write_c2c])
def test_tables_and_keyboard(browser, write):
    write()
    tab = browser.open("page.html", scheme="dark")
    for width in (1920, 1280, 800):
        tab.setViewportSize({"width": width, "height": 720})
        assert tab.texts("td") and tab.broken_words() == [], width
    # A list has one tab stop, from which the arrow keys reach its other items.
    assert set(tab.each("body *", """(each) => {
        const isReached = each.tabIndex >= 0 || each.closest("[tabindex='0']")
            || each.parentElement.querySelector(":scope > [tabindex='0']");
        return (each.onclick || each.matches("canvas")) && each.checkVisibility() && !isReached ? each.outerHTML : null;
    }""")) == {None}
