"""The docs against the product: their examples run, and the options that they name exist. test_install.py runs the scripts."""
import os
import pathlib
import re
import shlex
import shutil

import pytest

import perf_data
from manual import FENCED, PAGES, blocks, code_spans, commands, examples, flags_in, missing_flags, options
from simulated_sharing import Simulation
from support import NOBODY, PERFGLASS, ROOT, in_guest, ordinary_user, program, run
from test_c2c_timer import IN_CPU_TIME
from test_pt_record import machine
from test_pt_views import with_jumps

pytestmark = pytest.mark.plain

# Mentions of other programs' options.
NODE_FLAGS = {"--perf-basic-prof-only-functions", "--interpreted-frames-native-stack"}
FOREIGN = {"node": {*NODE_FLAGS, "--perf-prof"}, "names": {"--perf-prof", "--perf-basic-prof"}, "permissions": {"--cap-add"},
           "formats": {"--threads"}, "false-sharing": {"-g"}, "kernel-calls": {"-l", "-R"}, "waiting": {"--trace-offcpu"},
           "limits": {"--long"}}
FOREIGN_IN_MESSAGES = {"--cap-add", "--long", "--nofile", "--perf-prof", "--perf", "--v8-flags", "--yjit-perf", "--profile"}
# Of these pages, every example runs in the guest; of the others, those with sudo.
GUEST_PAGES = ["jitter", "kernel-calls"]
MAILED_GRAPH = """I see this:
> 1)               |  vfs_read() {
> 1)   0.500 us    |    rw_verify_area();
> 1)   2.000 us    |  }
"""


def command_of(words):
    return next((name for name in (" ".join(words[:2]), words[0]) if name in commands()), None)


def our_examples(page):
    return [line for line in examples(page) if re.match("(sudo )?perfglass ", line)]


def runs_in_guest(page, line):
    return page in GUEST_PAGES or line.startswith("sudo ")


def test_no_example_escapes_the_tests():
    for page, text in PAGES.items():
        assert {language for language, _ in FENCED.findall(text)} <= {"sh", "text", *["sql"] * (page == "many-machines")}, page
        assert page in ("README", "install") or examples(page) == our_examples(page), page
        assert page in [*SETTINGS, *GUEST_PAGES] or not examples(page), page


def test_links_lead_somewhere_and_every_page_is_listed():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", text):
            path = (ROOT if page == "README" else ROOT / "docs") / target
            assert path.exists(), f"{page}: {target}"
            assert not anchor or re.search(f"^#+ {anchor.replace('-', '[ -]')}$", path.read_text(), re.M | re.I), f"{page}: {anchor}"
        assert page == "README" or f"(docs/{page}.md)" in PAGES["README"]


def test_the_options_that_the_docs_name_exist():
    refused = set(flags_in(" ".join(flags for _, flags in missing_flags())))
    for page in PAGES:
        mentions = [re.sub("^(sudo )?perfglass ", "", text) for text in code_spans(page) + our_examples(page)]
        topics = {command_of(text.split()) for text in mentions} - {None}
        known = {"--version"}.union(*map(options, topics if page in ("false-sharing", *GUEST_PAGES) else commands()))
        known |= FOREIGN.get(page, set()) | (refused if page == "coming-from-perf" else set())
        for text in mentions:
            command = command_of(text.split())
            if command or text.startswith("-"):
                assert set(flags_in(text.split(" -- ")[0])) <= (options(command) if command else known), f"{page}: {text}"


def test_the_options_that_messages_name_exist():
    known = {"--version", *FOREIGN_IN_MESSAGES}.union(*map(options, commands()))
    texts = [text for path in ROOT.glob("src/**/*.c") for text in re.findall(r'"((?:[^"\\\n]|\\.)*)"', path.read_text())]
    texts.append((ROOT / "docs" / "perfglass.1.scd").read_text())
    named = {flag for text in texts for flag in flags_in(text) if flag.startswith("--")}
    assert "--call-graph" in named and named - known == set()


def test_every_json_key_is_documented():
    """The keys that the sources spell out; others are made from tables of names."""
    sources = "".join(path.read_text() for path in [*ROOT.glob("src/view/**/*.c"), *ROOT.glob("src/cli/**/*.c")]
                      if not re.search("export_|html_|page", path.name))
    sources = re.sub(r"(?s)page_begin\(.*?page_end\(|\w+_to_page\([^;{]*\n\{.*?\n\}", "", sources)
    keys = set(re.findall(r'\b(?:json_\w+\(|table_column\(|table_to_json\([^,]+, )[^,;]+, "([a-z_]\w*)"', sources))
    assert {"cut_stacks", "loop_ns"} <= keys
    assert keys - set(re.findall(r"\w+", " ".join(code_spans("json") + blocks("json", "text")))) == set()


def assert_looks_like_the_page(page, output):
    """The lines of the page's sample output that hold no figures are in the real output."""
    lines = [line.split() for block in blocks(page, "text") for line in block.splitlines() if not re.search(r"\d|\.\.\.|^$", line)]
    assert lines or not blocks(page, "text")
    for words in lines:
        assert " ".join(words) in " ".join(output.split()), output


def for_the_readme(start):
    run("gcc", "-O2", "-g", ROOT / "examples" / "word_count.c", "-o", "program")
    return {"^perfglass report": "% +. main\n.*count_distinct", "flame": "Wrote flame.html"}


def for_slow_code(start):
    shutil.copy(program("spin.c", "-g"), "program")
    perf_data.of_stacks({("main", "parse"): 900, ("main", "emit"): 100}, "before.data")
    perf_data.of_stacks({("main", "parse"): 100, ("main", "emit"): 900}, "after.data")
    branches = perf_data.Recording(perf_data.BRANCHES, branch_type=8)
    branches.mmap(7, "/app", 0x1000, 0x1000)
    branches.sample(7, 0x1010, 1, branches=[(0x1020, 0x1030)])
    branches.write("branches.data")
    os.environ["PID"] = str(start(*ordinary_user(), "./program", 100).pid)
    return {"perfglass record": "Wrote [0-9,]+ sample", "report$|children|script|top|annotate": "work", "diff .*data$": "emit",
            "-b$": "app.0x20 .*app.0x30", "stat ": "task-clock", " -o ": "Wrote"}


def for_the_terminal(start):
    perf_data.of_stacks({("main", "parse"): 900, ("main", "emit"): 100})
    return {"--sort time": r"Time.* 1\.000000", "--hierarchy|annotate": "parse"}


def for_locks(start):
    pathlib.Path("server").write_text(f"#!/bin/sh\nexec {program('held_lock.c', '-g')} 0.7 1000 sleeping\n")
    os.chmod("server", 0o755)
    return {"record": "Wrote [0-9,]+ sample", "--locks": "ledger.mutex: mutex"}


def for_tasks(start):
    shutil.copy(program("small_build.c"), "cc")
    pathlib.Path("Makefile").write_text("all: slow.o a.o b.o c.o d.o;\nslow.o:\n\t./cc 0.2 slow.c\n%.o:\n\t./cc 0.01 $*.c\n")
    return {"record": "Wrote [0-9,]+ sample", "--tasks": "most CPU time\n.*\n.*slow.c", "flame": "Wrote flame.html"}


def for_comparing(start):
    for run_number in (1, 2, 3):
        for side, parse in (("before", 900), ("after", 300)):
            stacks = {("main", "parse"): parse + run_number, ("main", "emit"): 100}
            perf_data.of_stacks(stacks, f"{side}-{run_number}.data", ran_to_end=True)
    return {"diff": "shrank .*parse|Wrote", "--fail-above": "--fail-above passed"}


def for_waiting(start):
    shutil.copy(program("slow_service.cc", "-g"), "service")
    os.environ["PID"] = str(start(*ordinary_user(), "sleep", 1000).pid)
    return {"record": "Wrote [0-9,]+ sample", "report$|state,wait": "lock backend_lock", "--no-idle": "worker +blocked",
            "--event": "cpu-clock", " -o ": "Wrote", "before.data": lambda: os.link("perf.data", "before.data"), "diff": "ask_backend",
            "top": "sleep +(timer|.stack not caught.)"}


def for_events(start):
    shutil.copy(program("spin.c"), "program")
    return {"record": "Wrote [0-9,]+ sample", "--sort pmu": "work"}


def for_counting(start):
    shutil.copy(program("spin.c"), "program")
    for name in ("control", "ack"):
        os.mkfifo(name)
        os.chmod(name, 0o666)
    pathlib.Path("benchmark").write_text(f"#!/bin/sh\nexec {program('sections.c')} control ack enable touch=100 disable\n")
    os.chmod("benchmark", 0o755)
    return {"stat -- ": "task-clock.*peak memory", " -d ": "user_time.*LLC-loads", "--table": "Table of.*3 runs",
            "--control": "with counting enabled"}


def for_false_sharing(start):
    """What a live recording finds depends on the machine's load, so the report is of a simulated one."""
    if os.uname().machine != "x86_64":
        pytest.skip("timer samples are decoded only on x86-64")
    contended = program("sharing/mutexes.c", "-g")
    pathlib.Path("server").write_text(f"#!/bin/sh\nexec {program('sharing/mutexes.c', '-g', IN_CPU_TIME)} 2 100\n")
    os.chmod("server", 0o755)
    return {"-- ./server|record": "Wrote [0-9,]+ sample", "c2c report": lambda: Simulation(contended, 2, 100).write(),
            "mem report": r"pthread_mutex_t\.",
            "c2c report$": "false sharing.*queue.head_lock, queue.tail_lock",
            " -p ": lambda: os.environ.update(PID=str(start(*ordinary_user(), contended, 2, 100000).pid))}


def for_many_machines(start):
    for host in ("web1", "web2"):
        perf_data.of_stacks({("main", f"on_{host}"): 5}, f"{host}.data", host=host)
    return {"report": "web2 .*on_web2", "export": '"host":"web1".*main;on_web1', "flame": "Wrote flame.html"}


def for_intel_pt(start):
    """The stand-in records an empty trace, so a constructed one takes its place."""
    shutil.copy(program("spin.c", "-g"), "server")
    os.environ.update(machine())
    return {"record": "MB of trace", "jitter": lambda: os.remove("perf.data") or with_jumps(timing="cyc"),
            "jitter -i": "no instruction retired", "script": r"\bmov", "^perfglass report": "instructions", "graph": r"leaf\(\)"}


# Each of these functions prepares the files for a page's examples. It returns patterns of commands, each with a pattern of their output or
# with what to do before them.
SETTINGS = {"README": for_the_readme, "slow-code": for_slow_code, "false-sharing": for_false_sharing, "many-machines": for_many_machines,
            "tasks": for_tasks, "locks": for_locks, "waiting": for_waiting, "terminal": for_the_terminal,
            "comparing": for_comparing, "intel-pt": for_intel_pt, "events": for_events, "counting": for_counting,
            "permissions": lambda start: {"doctor": "own processes +yes"},
            "install": lambda start: {"--version": "zydis: .*libipt: .*debuginfod: "}}


@pytest.mark.parametrize("page", SETTINGS)
def test_examples_run_for_an_ordinary_user(page, start, monkeypatch):
    os.mkdir("bin")
    shutil.copy(PERFGLASS, "bin/perfglass")
    monkeypatch.setattr(os, "environ", {**os.environ, "PATH": f"{os.path.abspath('bin')}:{os.environ['PATH']}"})
    cues, outputs, used = SETTINGS[page](start), [], set()
    for line in [line for line in our_examples(page) if not runs_in_guest(page, line)]:
        matching = {pattern: cue for pattern, cue in cues.items() if re.search(pattern, line)}
        used |= set(matching)
        for prepare in filter(callable, matching.values()):
            prepare()
        result = run(*ordinary_user(), "bash", "-c", line, env=os.environ)
        outputs.append(result.stdout + result.stderr)
        assert all(callable(cue) or re.search(cue, outputs[-1], re.S) for cue in matching.values()), f"{line}\n{outputs[-1]}"
    assert used == set(cues)
    assert_looks_like_the_page(page, "".join(outputs))


@pytest.mark.full
@pytest.mark.guest
@pytest.mark.parametrize("page, expected", [
    ("slow-code", ["Wrote [1-9].* samples", "Sampling sched:.*Wrote [1-9]"]),
    ("jitter", ["CPU 1: .* gaps.*traced +timer", "CPU 1: .* gaps", "jitter-snapshot.data", "osnoise", "had a gap of .*, above 20us",
                "1 thread: .* gaps.*timer.*hit program .* in .*main"]),
    ("kernel-calls", ["Wrote [1-9].* events", r"vfs_read\(\) {", "vfs_read", r"vfs_read\(\) {", r"rw_verify_area\(\);"])])
def test_examples_that_need_root_run_in_the_guest(page, expected, scratch):
    lines = [line for line in our_examples(page) if runs_in_guest(page, line)]
    assert len(lines) == len(expected)
    shutil.copy(program("spin.c", "-g"), "program")
    pathlib.Path("pasted-from-a-mail.txt").write_text(MAILED_GRAPH)
    script = "mkdir /run; echo 2 >/proc/sys/kernel/perf_event_paranoid\n"
    for number, line in enumerate(lines):
        script += f"{line.removeprefix('sudo ') if line.startswith('sudo ') else shlex.join(NOBODY) + ' ' + line} >{number}.out 2>&1\n"
        script += f"echo $? >{number}.status\n"
    in_guest(pathlib.Path(scratch), script)
    outputs = [pathlib.Path(f"{number}.out").read_text() for number in range(len(lines))]
    for number, (line, output, pattern) in enumerate(zip(lines, outputs, expected)):
        assert int(pathlib.Path(f"{number}.status").read_text()) == ("--fail-above" in line), f"{line}\n{output}"
        assert re.search(pattern, output, re.S), f"{line}\n{output}"
    assert_looks_like_the_page(page, "".join(outputs))


def test_only_these_pages_need_the_guest():
    assert {page for page in PAGES for line in our_examples(page) if runs_in_guest(page, line)} == {"slow-code", *GUEST_PAGES}
