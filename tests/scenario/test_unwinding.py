"""Stacks without unwind tables, past the copy and across stack switches, and what health says of those that stay truncated."""
import collections
import functools
import os
import pathlib
import platform
import re
import shutil
import subprocess

import pytest

import perf_data
import stepped_stacks
from stepped_stacks import IP, SP
from support import (AWAIT_RECORDER, PERFGLASS, PROGRAMS, RECORDER, assert_unwound, build_directory, control_options, folded,
                     folded_without_kernel, in_step_with_the_recorder, needs_decoder, needs_perf_events, notes, ordinary_user, perf_record,
                     program, record, record_until, report, run, self_samples, tool)
from test_reading import code_of

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="these programs are for x86")

NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
FRAME_POINTERS = "-fno-omit-frame-pointer"
# A size that is given turns the deeper read off, which leaves only the kernel's chain to go beyond the copy.
ONLY_THE_COPY = ("--call-graph", "dwarf,65528")


def stepped(*flags, compiler="gcc", **options):
    """Unwinds frames.c, and the C library's start-up, from every instruction that they run."""
    needs_decoder()
    states, mappings = stepped_stacks.step(program("stack_step.c"), 10**6, program("frames.c", "-static", *flags, compiler=compiler))
    outcome = stepped_stacks.compare(PERFGLASS, states, mappings, **options)
    assert len(states) > 1000 and not outcome.wrong
    return outcome


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ()),
    ("musl-gcc", ("-O0",)),
    ("musl-gcc", ("-s", "-fstack-clash-protection")),
    pytest.param("clang", ("-s",), marks=pytest.mark.full),
    pytest.param("gcc", ("-Os",), marks=pytest.mark.full),
    pytest.param("gcc", ("-s", FRAME_POINTERS), marks=pytest.mark.full),
])
def test_code_without_tables_is_unwound_from_every_instruction(compiler, flags):
    outcome = stepped(*NO_TABLES, *flags, compiler=compiler)
    assert len(outcome.truncated) < len(outcome.whole) / 100


def test_two_registers_are_enough_for_code_with_frame_pointers():
    outcome = stepped(FRAME_POINTERS, "-fstack-clash-protection", registers=[SP, IP])
    for function in ("has_large_array", "allocates", "realigns", "recurses", "sums"):
        assert not [frames for frames in outcome.truncated if frames[-2][1].startswith(function)]
    assert len(outcome.truncated) < len(outcome.whole) / 50


@pytest.mark.parametrize("flag", [FRAME_POINTERS, "-fomit-frame-pointer"])
def test_the_kernels_chain_is_used_only_where_functions_keep_frame_records(flag):
    outcome = stepped(flag, copied=64, chain=stepped_stacks.kernel_chain)
    in_recursion = [any(name.startswith("sums") for _, name in frames) for frames in outcome.whole]
    assert any(in_recursion) == (flag == FRAME_POINTERS)


def test_words_in_the_kernels_chain_that_look_like_markers_are_ignored():
    states, mappings = stepped_stacks.step(program("stack_step.c"), 200, program("frames.c", "-static"))
    garbage = [perf_data.IN_USER, 1, 2**64 - 1, 2, perf_data.IN_KERNEL, 3]
    outcome = stepped_stacks.compare(PERFGLASS, states, mappings, chain=lambda state: garbage)
    assert len(outcome.whole) == len(states) > 20


def callers_of_spin(path="perf.data"):
    """The distinct stacks of the samples in `spin`, without the command and without gcc's suffixes."""
    stacks = [[re.sub(r"\.(constprop|isra|part)\.\d+$", "", frame) for frame in stack] for stack in folded("--no-inline", path=path)]
    found = {tuple(stack[1:-1]) for stack in stacks if stack[-1] == "spin"}
    assert found
    return found


def unprivileged_recorder():
    return *ordinary_user(), shutil.copy(RECORDER, ".")


def record_odd(mode, *flags, compiler=None, options=()):
    """Records as an ordinary user, and returns the one stack that leads to `spin`."""
    needs_decoder()
    run(*unprivileged_recorder(), "record", *options, "--", program("odd_stacks.c", *flags, compiler=compiler), mode)
    [stack] = callers_of_spin()
    return stack


def from_main(stack):
    """The frames from main on, of a stack that must be whole."""
    assert stack[0] == "_start" and len(stack[:stack.index("main")]) in (2, 3), stack
    return stack[stack.index("main"):]


@functools.cache
def runs_32_bit_programs():
    path = f"{build_directory().name}/empty32"
    built = run(tool("gcc"), "-m32", "-xc", "-", "-o", path, input="int main(void) { return 0; }", status=None)
    return not built.returncode and not run("env", path, status=None).returncode


@pytest.fixture(params=["-m64", "-m32"])
def width(request):
    if request.param == "-m32" and not runs_32_bit_programs():
        pytest.skip("this machine cannot build or run 32-bit programs")
    return request.param


def test_frame_pointers_lead_past_a_frame_that_is_larger_than_the_copy(width):
    assert from_main(record_odd("large", width, FRAME_POINTERS, options=ONLY_THE_COPY)) == ("main", "choose", "large_frame")


def test_frame_pointers_lead_to_the_start_of_a_thread():
    stack = record_odd("large-in-thread", FRAME_POINTERS, options=ONLY_THE_COPY)
    assert stack[1:] == ("in_thread", "large_frame") and stack[0] != "[cut]"


def test_the_chain_is_not_followed_through_a_function_without_a_frame_pointer():
    stack = record_odd("large-under-qsort", FRAME_POINTERS, "-static", compiler="musl-gcc", options=ONLY_THE_COPY)
    assert stack[0] == "[cut]" and stack[-2:] == ("compare", "large_frame") and "main" not in stack


def test_frame_pointers_lead_from_a_signal_stack_to_the_threads_own():
    stack = from_main(record_odd("signal-stack", FRAME_POINTERS, options=ONLY_THE_COPY))
    assert stack[:3] == ("main", "choose", "interrupted") and stack[4:] == ("handler",)


def test_a_coroutines_stack_is_whole(width):
    stack = record_odd("coroutine", width)
    assert len(stack) == 2 and stack[0] != "[cut]" and stack[1] == "coroutine"


def test_signal_frames_are_unwound(width, start):
    """The signal trampoline of a 32-bit program is in the vDSO, which the recorder reads from the process while that is alive."""
    needs_decoder()
    record_until_sampled(start, program("odd_stacks.c", width), "signal", 600, recorder=unprivileged_recorder())
    [stack] = map(from_main, callers_of_spin())
    assert stack[:3] == ("main", "choose", "interrupted") and stack[4:] == ("handler",)


def test_the_vdso_is_unwound(width, start):
    """The 32-bit vDSO has unwind tables only for its assembly code. So a sample in one of its C functions may be truncated."""
    needs_decoder()
    leaf = "__kernel_vsyscall" if width == "-m32" else "vdso"

    def has_sampled_the_vdso():
        return self_samples(report("--sort", "dso", status=None), "dso")["[vdso]"] > 100

    record_until(start, has_sampled_the_vdso, program("odd_stacks.c", width), "clock", recorder=unprivileged_recorder())
    stacks = [stack[1:] for stack in folded() if leaf in stack[-1]]
    assert not [stack for stack in stacks if stack[0] == "[cut]"]
    assert {from_main(stack)[:3] for stack in stacks} == {("main", "choose", "read_clock")}


def test_static_musl_is_whole_also_in_a_signal_handler():
    stack = from_main(record_odd("signal", "-static", compiler="musl-gcc"))
    assert stack[:3] == ("main", "choose", "interrupted") and stack[4:] == ("handler",)


@pytest.mark.parametrize("mode, function", [("without-table", "without_table"), ("wrong-table", "with_wrong_table"),
                                            ("described-frame", "describes_its_frame")])
def test_assembly_is_unwound(mode, function):
    assert from_main(record_odd(mode)) == ("main", "choose", function)


@pytest.mark.parametrize("linker", ["lld", "mold"])
def test_an_empty_fde_does_not_hide_the_next_functions_table(linker):
    """A 32-bit program has no other way, because its instructions are not analysed."""
    tool(f"ld.{linker}")
    record(program("empty_function.c", f"-fuse-ld={linker}", *["-m32"] * runs_32_bit_programs(), "-fomit-frame-pointer", compiler="clang"))
    assert [from_main(stack) for stack in callers_of_spin()] == [("main",)]


def test_a_programs_code_keeps_its_names_in_anonymous_memory():
    assert from_main(record_odd("moved")) == ("main", "choose")
    perf_record("--call-graph", "dwarf", program("odd_stacks.c"), "moved", output="by-perf.data")
    assert [from_main(stack) for stack in callers_of_spin("by-perf.data")] == [("main", "choose")]


@pytest.mark.parametrize("attaches", [False, True])
def test_a_librarys_code_keeps_its_names_in_anonymous_memory(attaches, start):
    needs_perf_events()
    command = [program("odd_stacks.c"), "moved-library", 600]
    if attaches:
        process = start(*command, stdout=subprocess.PIPE)
        assert process.stdout.readline() == b"moved\n"
        command = ["-p", process.pid]
    record_until_sampled(start, *command)
    assert [from_main(stack) for stack in callers_of_spin()] == [("main", "choose", "bsearch", "spin_in_callback")]


def record_until_sampled(start, *arguments, **options):
    """Ends the recording, with the program still alive, once the growing file holds samples of `spin`."""
    record_until(start, lambda: any(stack[-1].startswith("spin") for stack in folded(status=None)), *arguments, **options)


@pytest.mark.parametrize("mode", ["jit-without-record", "jit-with-record"])
def test_jit_code_skips_no_caller_that_has_a_frame_pointer(mode, start):
    needs_decoder()
    record_until_sampled(start, program("odd_stacks.c", FRAME_POINTERS), mode, 600)
    [stack] = map(from_main, callers_of_spin())
    assert stack[:3] == ("main", "choose", "run_generated") and len(stack) == 4


def skips_a_caller(stack, names):
    """Whether a stack holds some of `names`, outermost first, but neither all from the first on nor the mark of truncation."""
    found = [name for frame in stack for name in names if re.search(rf"[.:*~^]{name}\b[ (]", frame)]
    first = names.index(found[0]) if found and stack[1] == "[cut]" else 0
    return found != names[first:first + len(found)]


def test_javascript_skips_no_caller_in_prologues_and_epilogues():
    """The recorder reads the code from the living process. node completes its jitdump only if it exits by itself."""
    needs_decoder()
    script = f"""{tool('node')} --no-turbo-inlining --perf-prof {PROGRAMS / 'callers.js'} stop & {in_step_with_the_recorder('$!')}
        echo disable >control; head -c 5 answers; {AWAIT_RECORDER}; touch stop; wait"""
    record(*control_options(), "sh", "-c", script)
    stacks = folded_without_kernel()
    assert any(re.search(r"\*c\b", stack[-1]) and "_start" in stack for stack in stacks)
    assert not [stack for stack in stacks if skips_a_caller(stack, ["a", "b", "c"]) and stack[-1].startswith("JS:*")]


@pytest.mark.full
@pytest.mark.parametrize("sign", "-+")
def test_java_skips_no_caller_in_stored_stack_dumps(sign):
    """The VM is gone when these are unwound, so only the stack itself can show whose frame pointer rbp is."""
    run(tool("javac"), "-d", ".", PROGRAMS / "Callers.java")
    record("--keep-stacks", "--", tool("java"), f"-XX:{sign}PreserveFramePointer", "-XX:CompileCommand=dontinline,Callers::*",
           "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "Callers")
    for path in re.findall(r"/tmp/perf-\d+\.map", str(report())):
        pathlib.Path(path).unlink(missing_ok=True)
    stacks = collections.Counter({stack: count for stack, count in folded_without_kernel().items() if "Callers.d(" in stack[-1]})
    whole = [stack for stack in stacks if stack[1] != "[cut]"]
    assert stacks.total() > 100
    assert all(sum("Callers." in frame or frame == "Interpreter" for frame in stack) >= 5 for stack in whole)
    assert sign == "-" or sum(map(stacks.get, whole)) > 0.9 * stacks.total()


@pytest.mark.parametrize("flag", [FRAME_POINTERS, pytest.param("-fomit-frame-pointer", marks=pytest.mark.full)])
def test_c_that_go_calls_has_its_go_callers(flag):
    """Without frame pointers the C code uses rbp for data, and the goroutine's stack comes from the deeper read."""
    needs_decoder()
    run(tool("go"), "build", "-ldflags=-s -w", "-o", "calls_c", PROGRAMS / "calls_c.go",
        env={**os.environ, "CGO_ENABLED": "1", "CC": "gcc", "CGO_CFLAGS": f"-O2 {flag}",
             "GOCACHE": f"{build_directory().name}/go-cache", "GOFLAGS": "-mod=mod"})
    record("./calls_c")
    callers = collections.Counter()
    for stack, count in folded_without_kernel().items():
        if "main._Cfunc_spin" in stack and "runtime.asmcgocall" in stack:
            callers[stack[1:stack.index("runtime.asmcgocall")]] += count
    outer, inner = ("runtime.goexit", "runtime.main", "main.main"), ("main._Cfunc_spin", "runtime.cgocall")
    assert callers and set(callers) <= {(*outer, "main.heavy", *inner), (*outer, "main.light", *inner)}
    assert_unwound(folded_without_kernel(), "main._Cfunc_spin", *outer)


def cut_notes():
    return [note for note in report()["health"]["notes"] if "[cut]" in note]


# The mode, the flags and the options that truncate; where and why health says it happened; and the flags and options of its cure.
CAUSES = [
    ("large", (), ONLY_THE_COPY, "at large_frame: they are deeper than the 65,528 bytes.*" + FRAME_POINTERS,
     (FRAME_POINTERS,), ONLY_THE_COPY),
    ("signal", (), ("--call-graph", "dwarf,512"), "deeper than the 512 bytes.*has no size", (), ()),
    ("large", (FRAME_POINTERS,), ("--keep-stacks",), "at large_frame: .*without --keep-stacks", (FRAME_POINTERS,), ()),
    ("signal-stack", (), ONLY_THE_COPY, "at interrupted.*another stack.*" + FRAME_POINTERS, (FRAME_POINTERS,), ONLY_THE_COPY),
    ("plain", (), ("--call-graph", "fp"), "at spin.*lacks frame pointers.*by default", (), ()),
]


@pytest.mark.parametrize("mode, flags, options, expected, curing_flags, curing_options", CAUSES)
def test_health_names_the_cause_and_its_cure_works(mode, flags, options, expected, curing_flags, curing_options):
    record(*options, program("odd_stacks.c", *flags), mode)
    assert re.search(expected, cut_notes()[0])
    record(*curing_options, program("odd_stacks.c", *curing_flags), mode)
    assert [stack[0] for stack in callers_of_spin()] == ["_start"]


def test_health_names_an_untouched_page_and_its_cure_works():
    """perf does nothing about such pages, so its recording keeps the fault."""
    perf_record("-m", 128, "-F", 200, "--call-graph", "dwarf,65528", program("odd_stacks.c"), "untouched")
    assert re.search("at untouched_frame.*-fstack-clash-protection", cut_notes()[0])
    perf_record("-m", 128, "-F", 200, "--call-graph", "dwarf,65528", program("odd_stacks.c", "-fstack-clash-protection"), "untouched")
    assert [stack[0] for stack in callers_of_spin()] == ["_start"]


def test_health_names_assembly_that_hides_its_frame():
    assert record_odd("hidden-frame") == ("[cut]", "hides_its_frame")
    assert re.search(r"at hides_its_frame: the code has no unwind table.*\.cfi directives", cut_notes()[0])


def test_health_names_the_kernels_depth_limit():
    if pathlib.Path("/proc/sys/kernel/perf_event_max_stack").read_text() != "127\n":
        pytest.skip("this kernel's chains have another length than usual")
    assert record_odd("deep", FRAME_POINTERS, options=ONLY_THE_COPY) == ("[cut]", *["recurse"] * 126)
    assert re.search("at recurse.*kernel.perf_event_max_stack", cut_notes()[0])


def test_each_stored_cause_gets_a_note_of_its_own_with_the_commonest_first():
    binary, base = program("odd_stacks.c", "-no-pie"), 0x400000
    offset, address, symbols = code_of(binary)
    recording = perf_data.Recording(perf_data.CALLCHAIN)
    recording.mmap(9, binary, address, base, offset)
    recording.mmap(9, "[cut]", 0x10, 0x30)
    for cause, function, count in [(0, "main", 5), (2, "spin", 30), (2, "choose", 10), (5, "handler", 50), (30, "main", 5)]:
        for time in range(count):
            recording.sample(9, symbols[function], time, [perf_data.IN_USER, symbols[function], 0x18 + cause])
    recording.write()
    assert [note.split(":")[0] for note in cut_notes()] == [
        "50 stacks (50.0%) end in [cut] at handler", "40 stacks (40.0%) end in [cut] at spin (30 of them) and 1 other function",
        "10 stacks (10.0%) end in [cut] at main"]
    assert "had not touched" in cut_notes()[1] and "does not say why" in notes(report())
