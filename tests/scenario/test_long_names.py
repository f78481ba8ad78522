"""Where a name does not fit, each view leaves out its template arguments or its package, and keeps the function's own name."""
import html
import pathlib
import re

import perf_data
from jitter_support import US, ThreadRun
from profile_pages import boxes_of, press
from support import PERFGLASS, perfglass

ARGUMENTS = ", ".join(["std::pair<std::basic_string<char> const, long>"] * 6)
# Each name, with {} for the arguments.
PATTERNS = ["std::map<{}>::operator[]", "std::less<{}>::operator<", "std::operator<< <{}>", "Pointer<{}>::operator->",
            "Tree<{}>::insert<int>", "<Vec<{}> as Drop>::drop", "call<fn() -> {}>"]
NAMES = [pattern.format(ARGUMENTS) for pattern in PATTERNS]


def abbreviated(dots):
    return [pattern.format(dots).replace("fn() -> ", "") for pattern in PATTERNS]


def write_chain():
    """Each name calls the next one and `leaf`. The outermost has the most samples in `leaf`."""
    return perf_data.of_stacks({("main", *NAMES[:depth + 1], "leaf"): 20 - depth for depth in range(len(NAMES))})


def test_the_text_and_the_svg():
    write_chain()
    screen = perfglass("report").stdout
    assert all(f" {name}\n" in screen for name in abbreviated("..."))
    perfglass("flame", "-i", "perf.data", "-o", "flame.svg")
    labels = map(html.unescape, re.findall(r">([^<>]*)</text></g>", pathlib.Path("flame.svg").read_text()))
    assert [label for label in labels if "<" in label][:6] == abbreviated("...")[:6]


def test_the_terminal(terminal):
    write_chain()
    terminal.start(f"{PERFGLASS} report")
    terminal.shows("leaf")
    terminal.shows(".*".join(f"%  {re.escape(name)}\n" for name in abbreviated("...")), "Enter")
    terminal.shows(".*".join(re.escape(f"|{name}") for name in abbreviated("...")[:5]), "f")


def test_the_page(browser):
    perfglass("flame", "-i", write_chain())
    tab = browser.open("flame.html", "#unfolded=1")
    assert [box["name"] for box in boxes_of(tab) if "<" in box["name"]] == abbreviated("…")
    assert sorted(row[3] for row in tab.rows("#functions")) == sorted([*abbreviated("…"), "main", "leaf"])
    tab.click(f'#functions span:text-is("{abbreviated("…")[-1]}")')
    assert tab.text("#whole-name") == NAMES[-1] and tab.rows("#callers")[0][-1] == abbreviated("…")[-2]
    press(tab, "2")
    assert abbreviated("…")[0] in tab.texts(".tree-row .name")


def test_a_stack_in_another_page(browser):
    run = ThreadRun()
    run.gap(0, 10 * US, ("irq", "traced", "timer"), stack=["main", NAMES[0]])
    perfglass("jitter", "-i", run.write(1), "--html", "page.html")
    assert browser.open("page.html").rows("#worst")[0][-1].endswith(" in std::map<…>::operator[] ← main")


def test_go_and_java_lose_their_packages(browser):
    path = "very.long.path" * 20
    names = [f"example.com/{path}/ssa.(*Func).Compile", f"boolean java.{path}.HashSet.add(java.lang.Object)", f"java.{path}.Set.<init>"]
    kept = ["ssa.(*Func).Compile", "HashSet.add", "Set.<init>"]
    perfglass("flame", "-i", perf_data.of_stacks({("main", name): 9 - i for i, name in enumerate(names)}))
    assert re.findall(r"\[\.\] (.*)", perfglass("report").stdout) == [f"...{name}" for name in kept]
    assert [box["name"] for box in boxes_of(browser.open("flame.html"))][-3:] == [f"…{name}" for name in kept]
