"""The page and the terminal browser of c2c report."""
import pathlib

import pytest

from memory_samples import mapping
from sharing_suite import CASES
from support import PERFGLASS, as_json, perfglass, run
from test_c2c_hardware import HEAP, fight, fight_in, symbol, written


@pytest.fixture
def recording():
    return written(fight_in(CASES["heap_atomic"].build("gcc", pathlib.Path("<img src=x>")), HEAP) + fight(HEAP + 4096, HEAP + 4096))


def test_the_page_draws_the_members_and_answers_clicks_and_keys(recording, browser):
    perfglass("c2c", "report", "--html", "page.html")
    lines = as_json("c2c", "report")["lines"]
    tab = browser.open("page.html")
    assert tab.rows("#layout") == [["stats.rx", "0", "8 bytes", "", "100", ""], ["stats.unused", "8", "4 bytes", "", "", ""],
                                   ["hole", "12", "4 bytes", "", "", ""], ["stats.tx", "16", "8 bytes", "", "116", ""]]
    assert bytes_drawn(tab) == [(0, 8), (8, 12), (12, 16), (16, 24)]
    rx, unused, _, tx = tab.each(".part", "(part) => part.style.backgroundImage")
    assert rx and tx and rx != tx and not unused
    assert "2 contended cache lines" in tab.text("main") and "<img src=x>" in tab.text("body") and not tab.texts("img")
    assert [row[1:4] for row in tab.rows("#lines")] == [[f"{line['sharing']} sharing", line["address"], f"{line['share']:.2f}%"]
                                                        for line in lines]
    assert [row[0] for row in tab.rows("#accesses")] == [access["offset"] for access in lines[0]["accesses"]]
    tab.press("#lines tbody tr:nth-child(2)", "Enter")
    assert tab.text("#line h2") == f"Line {HEAP + 4096:#x}: true sharing"
    tab.reload()
    assert tab.text("#line h2").endswith("true sharing")


def bytes_drawn(tab):
    """The bytes of the cache line that each member's bar covers."""
    line = tab.box("#layout tbody .cache-line")
    return [tuple(round((edge - line["left"]) * 64 / line["width"]) for edge in edges)
            for edges in tab.each(".part", "(part) => [part.getBoundingClientRect().left, part.getBoundingClientRect().right]")]


def test_bit_fields_and_long_names_are_drawn_whole(browser):
    pathlib.Path("flags.c").write_text("""
        struct {
            unsigned is_open : 1, is_a_member_with_a_rather_long_name : 3, level : 7;
            char a, b, c, d, e;
            char packets_received_since_the_last_reset;
        } state __attribute__((aligned(64)));
        int main(void) { return state.a; }""")
    run("gcc", "-g", "-no-pie", "flags.c", "-o", "flags")
    address = symbol("flags", "state")
    script = [mapping(100, 0x400000, 1 << 16, pathlib.Path("flags").absolute(), code=True), *fight(address, address + 7, ip=0x401000)]
    perfglass("c2c", "report", "-i", written(script), "--html", "page.html")
    tab = browser.open("page.html", width=800)
    assert [row[:3] for row in tab.rows("#layout")] == [
        ["state.is_open", "0", "1 bit"], ["state.is_a_member_with_a_rather_long_name", "0", "3 bits"], ["state.level", "0", "7 bits"],
        ["state.a, b, c, d, e", "2", "5 bytes"], ["state.packets_received_since_the_last_reset", "7", "1 byte"]]
    assert bytes_drawn(tab) == [(0, 1), (0, 1), (0, 2), *((byte, byte + 1) for byte in range(2, 8))]
    assert tab.broken_words() == []


def test_the_browser_at_80_by_24(recording, terminal):
    terminal.start(f"{PERFGLASS} c2c report")
    terminal.shows("long int tx;")
    terminal.shows(r"\+ 2. Line", "Enter", without="long int tx;")
    terminal.shows("padding cannot help", "Down", "Enter")
    terminal.shows("RmtHITM", "p")
    terminal.shows("Total records", "q", "s")
    terminal.shows("stats.rx", "q", "t", without="Total records")
    terminal.shows("status 0", "q", "q")
