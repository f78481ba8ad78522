"""Text as people paste it into mails: cut short, and with several excerpts between lines of prose."""
import pathlib

from support import as_json, notes, perfglass

CUT_INTERRUPT = """\
 writer-7 [001] d... 20.000001: smp_call_function_single_interrupt <-call_function_single_interrupt
 writer-7 [001] d... 20.000002: irq_enter <-smp_call_function_single_interrupt
 writer-7 [001] d.h. 20.000004: flush_smp_call_function_queue <-smp_call_function_single_interrupt
"""
ITS_END = " writer-7 [001] d.h. 20.000009: irq_exit <-smp_call_function_single_interrupt\n"
GRAPH = """\
 1)               |  vfs_read() {
 1)   0.500 us    |    rw_verify_area();
 1)   2.000 us    |  }
"""
HWLAT = """\
# tracer: hwlat
# entries-in-buffer/entries-written: {0}/{0}   #P:2
 <...>-77 [001] d... 20.500000: #1 inner/outer(us): 11/120 ts:1500000000.000000001 nmi-total:9 nmi-count:1
 <...>-77 [001] d... 21.500000: #2 inner/outer(us): 14/30 ts:1500000001.000000001
"""


def pasted(text):
    pathlib.Path("mail.txt").write_text(text)
    return "mail.txt"


def test_an_interrupt_that_an_excerpt_cuts_off_is_not_measured():
    for text, total in ((CUT_INTERRUPT, None), (CUT_INTERRUPT + "and so on.\n" + GRAPH, None), (CUT_INTERRUPT + ITS_END, 8000)):
        assert [source["total_ns"] for source in as_json("graph", "report", "-i", pasted(text))["sources"]] == [total]


def test_an_excerpt_does_not_inherit_the_task_of_another():
    [call] = as_json("graph", "report", "-i", pasted(CUT_INTERRUPT + "Another run:\n" + GRAPH), "--slowest", "vfs_read")["slowest"]
    assert call["comm"] != "writer"


def test_lines_that_were_left_out_are_reported():
    shortened = GRAPH.replace("rw_verify_area();\n", "rw_verify_area();\n...\n")
    assert "left out of this text in 1 place." in notes(as_json("graph", "report", "-i", pasted(shortened)))
    assert not notes(as_json("graph", "report", "-i", pasted(GRAPH)))


def test_the_idle_tasks_of_two_cpus_are_told_apart():
    one_cpu = (CUT_INTERRUPT + ITS_END).replace("writer-7", "<idle>-0")
    text = perfglass("graph", "report", "--summary", "-i", pasted(one_cpu + one_cpu.replace("[001]", "[002]"))).stdout
    assert "<idle>-0 on CPU 1" in text and "<idle>-0 on CPU 2" in text


def test_a_list_of_labelled_figures_is_not_taken_for_stacks():
    figures = "Aggregated stats:\n   TOTAL events:   80\n    MMAP events:   42\n    COMM events:    4\n  SAMPLE events:   34\n"
    assert "is not a perf.data file" in perfglass("report", "-i", pasted(figures), status=1).stderr


def test_a_shortened_list_of_windows_passes_no_gate():
    perfglass("jitter", "-i", pasted(HWLAT.format(2)), "--fail-above", "1ms")
    assert "only 2 of the 64 entries" in notes(as_json("jitter", "-i", pasted(HWLAT.format(64)), "--fail-above", "1ms", status=1))


def test_a_cause_that_was_only_counted_shows_no_time():
    [row] = [line.split() for line in perfglass("jitter", "-i", pasted(HWLAT.format(2))).stdout.splitlines() if " counted " in line]
    assert row == ["0", "1", "nmi", "counted", "NMI"]
