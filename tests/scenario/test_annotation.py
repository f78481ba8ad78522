"""Annotation, as text and in the terminal, and the browser's other keys."""
import re

import pytest

import perf_data
from placed_samples import Program, line_of
from support import PERFGLASS, as_json, needs_decoder, needs_perf_events, perfglass, program, run, wait_until


def instructions(function, *options):
    needs_decoder()
    return "\n".join(each["text"] for each in as_json("annotate", function, *options)["functions"][0]["instructions"])


def selects(terminal, pattern, *keys):
    """Presses the keys, and waits until the line at the cursor matches. That and the title are in reverse video."""
    def matches():
        lines = run(*terminal.tmux, "capture-pane", "-p", "-e").stdout.splitlines()[1:]
        return any(re.search(r"\x1b\[(\d;)*7m", line) and re.search(pattern, re.sub(r"\x1b\[[\d;]*m", "", line)) for line in lines)

    if keys:
        run(*terminal.tmux, "send-keys", *keys)
    wait_until(matches)


@pytest.mark.parametrize("flags", [(), ("-no-pie", "-fno-pic")])
def test_globals_are_named_in_both_syntaxes(flags):
    Program(*flags).write()
    att, intel = instructions("leaf"), instructions("leaf", "-M", "intel")
    assert re.search(r"mov %r\w+, \S+ <counters\+0x18>", att) and re.search(r"mov \S+, %r\w+ <turns>", att)
    assert re.search(r"mov qword ptr \[\S+\], r\w+ <counters\+0x18>", intel) and "%" not in intel
    assert instructions("leaf", "-M", "att") == att
    assert "intel or att" in perfglass("annotate", "-M", "motorola", status=2).stderr


def test_slots_of_the_global_offset_table_are_named():
    subject = Program("-fPIC", "-fno-plt")
    recording = perf_data.Recording()
    subject.map_into(recording, 77)
    recording.sample(77, subject.at("main", "call"), 1)
    recording.write()
    assert re.search(r"<stderr@got>.*call[^\n]*<fprintf@got>", instructions("main"), re.S)


def test_print_line_and_stdio2():
    needs_decoder()
    Program("-g").write()
    assert re.findall(r"([\d.]+)% .*// annotated.c:(\d+)", perfglass("annotate", "-l").stdout)[::2] == [
        ("62.50", str(line_of("in mix"))), ("25.00", str(line_of("stores")))]
    text = perfglass("annotate", "--stdio2").stdout
    labels, targets = re.findall(r"^.{8} +([0-9a-f]+): ", text, re.M), re.findall(r" [v^] j\w+ (\w+)$", text, re.M)
    assert labels and set(labels) == set(targets) and re.search(r"12.50% +\^ j", text) and "< ret" in text


def test_annotation_steps_between_hot_spots_and_follows_jumps(terminal):
    needs_decoder()
    Program("-g").write()
    terminal.start(f"{PERFGLASS} annotate")
    selects(terminal, "62.50% +imul")
    selects(terminal, r"25.00% .*<counters\+0x18>", "Tab")
    selects(terminal, r"12.50% +\^ j", "Tab")
    label = terminal.shows(r"12.50% +\^ j\w+ (\w+)")[1]
    selects(terminal, f" {label}: ", "Enter")
    selects(terminal, "12.50%", "Left")
    selects(terminal, r"25.00% .*mov qword ptr", "BTab", "i")
    selects(terminal, "62.50%", "H")
    terminal.shows(r"62.50% +50 +annotated.c:\d+ +return value \* turns", "l")
    terminal.shows("status 0", "q", "q")


def test_a_callers_line_opens_that_caller_at_its_call(terminal):
    needs_decoder()
    Program("-g").write()
    terminal.start(f"{PERFGLASS} report")
    selects(terminal, "leaf")
    selects(terminal, "20.00% +caller", "Down", "Enter", "Down")
    selects(terminal, r"20.00% +> call", "a")
    terminal.shows(r"^caller \(annotated\): 0 samples.*80.00% +> call \S+ <leaf>")
    selects(terminal, "100.00% +idiv", "Enter")  # Only the stacks tell where this indirect call leads.
    selects(terminal, "80.00% +> call", "Left", "H")
    selects(terminal, "62.50% +imul", "Enter")
    terminal.shows(r"50.00% .* mix \(inlined\)", "q", "o")
    selects(terminal, r"mix \(inlined\)", "/", "mix", "Enter")
    terminal.shows(r"^leaf \(annotated\): 80 samples", "a")


def test_top_annotates_and_filters_by_names_with_commas(terminal):
    needs_decoder()
    needs_perf_events()
    spin = program("spin.c", "-g", "-DNAME=_Z1fIilEvv")
    terminal.start(f"{PERFGLASS} top -d 0.1 --symbols 'operator<<,f<int, long>,main' -- {spin} 600")
    terminal.shows("f<int, long>")
    selects(terminal, "f<int, long>", "F", "f<int", "Enter")
    terminal.shows(r"^f<int, long> \(spin\): [1-9].*spin.c:\d+", "a")
    selects(terminal, r"^ *[\d.]+% ")
    terminal.shows("status 0", "q", "q")


def test_all_rows_expand_and_collapse(terminal):
    perf_data.of_stacks({("main", "parse", "scan"): 50, ("main", "emit", "scan"): 30, ("main", "emit", "write"): 20})
    terminal.start(f"{PERFGLASS} report")
    terminal.shows("scan")
    terminal.shows(r"- 80.00%.*- +50.00%  parse.*main.*- +30.00%  emit.*main.*- 20.00%.*emit.*main", "E")
    terminal.shows(r"\+ 80.00%[^\n]*\n- 20.00%", "Enter")
    terminal.shows(r"\+ 80.00%[^\n]*\n\+ 20.00%", "C", without="emit")
    terminal.shows("The selected line is not a function", "s", "a")  # The rows are now files.


def test_a_health_note_is_shown_whole(terminal):
    recording = perf_data.Recording()
    recording.mmap(77, "/a/directory/with/a/rather/long/name/that/does/not/exist/program", 0x10000, 0x1000)
    recording.sample(77, 0x10010, 1)
    recording.write()
    note = as_json("report")["health"]["notes"][0]
    assert len(note) > 80
    terminal.start(f"{PERFGLASS} report")
    terminal.shows(r"\s+".join(map(re.escape, note.split())))
