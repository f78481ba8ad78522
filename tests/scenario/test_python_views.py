"""How stored Python frames are shown. python-1.data is a recording of `python_calls.py spin` with Debian's Python 3.11."""
import pytest

from accounts import MS, AccountedRecording
from support import ROOT, as_json, folded, notes, perfglass, report, run, self_samples, tool

STORED = ROOT / "tests" / "stored" / "python-1.data"
SPIN_SAMPLES = 18


def in_spin(stacks):
    return {stack: count for stack, count in stacks.items() if "spin" in stack}


def test_the_interpreter_is_hidden_and_libraries_are_kept():
    [(stack, count)] = in_spin(folded(path=STORED)).items()
    assert stack[3:7] == ("<module>", "Sorter.__init__", "Sorter.sort", "PyCFuncPtr_call.cold") and "__GI___qsort_r" in stack
    assert stack[-4:] == ("_CallPythonObject", "Sorter.compare", "größe_値", "spin") and count == SPIN_SAMPLES


def test_a_stack_without_python_frames_keeps_the_interpreter():
    assert any(stack[1] == "_start" and "Py_FinalizeEx" in stack for stack in folded(path=STORED))


def test_a_flag_shows_all_frames():
    stacks = in_spin(folded("--interpreter-frames", path=STORED))
    assert sum(stacks.values()) == SPIN_SAMPLES
    assert all(stack[1] == "_start" and stack[stack.index("spin") + 1] == "_PyEval_EvalFrameDefault" for stack in stacks)
    assert self_samples(report("--interpreter-frames", path=STORED))["spin"] == 0


def test_every_view_gives_the_self_time_to_the_python_function():
    assert self_samples(report(path=STORED))["spin"] == SPIN_SAMPLES
    lines = self_samples(report("--sort", "srcline", path=STORED), "srcline")
    assert (lines["python_calls.py:36"], lines["python_calls.py:37"]) == (1, SPIN_SAMPLES - 1)
    flat = perfglass("report", "-i", STORED, "--stdio", "--no-children", "-g", "none", "--sort", "sym").stdout
    assert "32.92%  [.] spin\n" in flat
    assert perfglass("script", "-i", STORED, "-G", "-F", "ip,sym").stdout.count(" spin\n") == SPIN_SAMPLES
    [function] = as_json("annotate", "-i", STORED, "spin")["functions"]
    assert sorted(line["line"] for line in function["lines"]) == [36, 37]


def test_a_function_is_in_the_file_of_its_source():
    files = self_samples(report(path=STORED), "dso")
    assert files["python_calls.py"] == SPIN_SAMPLES and files["ctypes/__init__.py"] == 2
    assert self_samples(report("--dsos", "python_calls.py", path=STORED)) == {"spin": SPIN_SAMPLES}


def test_perf_reads_the_file():
    listing = run(tool("perf"), "script", "-f", "--no-inline", "-i", STORED, "-F", "comm,ip,dso").stdout
    assert len(listing.strip().split("\n\n")) == report(path=STORED)["health"]["samples"] and "([python])" in listing


@pytest.mark.parametrize("cause, words", [("missed", "the thread ran on"), ("refused", "may not read the process"),
                                          ("unknown_version", "does not know this version"), ("unknown_build", "free-threaded")])
@pytest.mark.parametrize("samples", [9, 10])
def test_health_counts_the_samples_without_frames_and_explains_them_from_one_percent(cause, words, samples):
    recording = AccountedRecording()
    recording.process(100, "python3")
    recording.run(100, "alpha", 1000)
    recording.finish(1000 * MS, interpreted_captured=1000 - samples, **{f"interpreted_{cause}": samples})
    result = report()
    assert result["health"]["not_captured"] == samples
    assert (words in notes(result), result["health"]["good"]) == (samples == 10, samples < 10)
