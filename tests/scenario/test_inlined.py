"""Inlined calls at every address of a program, against LLVM's reading of the same DWARF."""
import pathlib
import shutil

import pytest

import perf_data
from support import PROGRAMS, ROOT, USERS_ENVIRONMENT, folded, run, tool

SOURCES = [PROGRAMS / "spin.c", ROOT / "tests/fuzz/subject.cc"]


def stacks_by_address(path="app", step=1):
    """Records one sample at each address of .text, and returns its frames, outermost first."""
    _, start, offset, size = run("readelf", "-SW", path).stdout.partition(" .text ")[2].split()[:4]
    start, offset, size = (int(number, 16) for number in (start, offset, size))
    recording = perf_data.Recording(perf_data.CALLCHAIN)
    for pid, address in enumerate(range(start, start + size, step), 1):
        recording.comm(pid, hex(address), is_exec=True)
        recording.mmap(pid, str(pathlib.Path(path).resolve()), start, size, offset)
        recording.sample(pid, address, pid, [perf_data.IN_USER, address])
    recording.write("perf.data")
    return {stack[0]: [frame for frame in stack[1:] if frame != "[cut]"] for stack in folded()}


def llvm_frames(addresses, path="app"):
    """The names and places at each address, innermost first."""
    answers = run(tool("llvm-symbolizer"), "-e", path, input="\n".join(addresses)).stdout.strip().split("\n\n")
    return {address: list(zip(answer.splitlines()[::2], answer.splitlines()[1::2]))
            for address, answer in zip(addresses, answers, strict=True)}


def depths(stacks):
    return {address: len(frames) for address, frames in stacks.items()}


def build_split(compiler, *flags):
    for source in SOURCES:
        run(tool(compiler), "-O2", "-g", "-gsplit-dwarf", "-fPIC", "-fno-exceptions", *flags, "-c", source)
    run(compiler, "-shared", *(source.stem + ".o" for source in SOURCES), "-o", "app")


def remove_split_files():
    for path in pathlib.Path().glob("*.dwo"):
        path.unlink()


# Neither packer can read gcc's DWARF 5 in Debian 12.
@pytest.mark.parametrize("compiler, flags, packer", [
    ("gcc", "-gdwarf-4", "dwp"), ("gcc", "-gdwarf-4 -ffunction-sections", "llvm-dwp"),
    ("clang", "-gdwarf-4", "llvm-dwp"), ("clang", "-gdwarf-5", "llvm-dwp"), ("clang", "-gdwarf-5 -ffunction-sections", "llvm-dwp")])
def test_a_package_gives_the_inlined_calls_of_an_ordinary_build(compiler, flags, packer):
    build_split(compiler, *flags.split(), "-gno-split-dwarf")
    ordinary = stacks_by_address()
    assert ["outer", "inlined_middle"] in ordinary.values() and depths(ordinary) == depths(llvm_frames(ordinary))
    build_split(compiler, *flags.split())
    run(tool(packer), *pathlib.Path().glob("*.dwo"), "-o", "app.dwp")
    remove_split_files()
    assert stacks_by_address() == ordinary


def test_a_package_of_another_build_is_not_used():
    build_split("gcc", "-DNAME=other")
    run(tool("llvm-dwp"), "spin.dwo", "-o", "app.dwp")
    build_split("gcc")
    remove_split_files()
    assert set(depths(stacks_by_address()).values()) == {1}


def test_a_compressed_package_beside_the_debug_file():
    build_split("gcc", "-gdwarf-4")
    run(tool("dwp"), "-e", "app", "-o", "app.debug.dwp")
    remove_split_files()
    run("sh", "-ec", "objcopy --compress-debug-sections app.debug.dwp; objcopy --only-keep-debug app app.debug; "
                     "objcopy -g --add-gnu-debuglink=app.debug app")
    assert ["outer", "inlined_middle"] in stacks_by_address().values()


@pytest.mark.full
def test_rusts_packed_debug_information():
    shutil.copy(PROGRAMS / "sharing/rust_atomic.rs", "app.rs")
    run(tool("rustc"), "-O", "-g", "-Csplit-debuginfo=packed", "-Cprefer-dynamic", "app.rs", env=USERS_ENVIRONMENT)
    stacks = stacks_by_address(step=3)
    assert max(depths(stacks).values()) > 5 and depths(stacks) == depths(llvm_frames(stacks))


def test_only_a_real_recursion_shows_a_function_inlined_into_itself():
    run(tool("gcc"), "-O2", "-g", "-shared", "-fPIC", "-fno-semantic-interposition", PROGRAMS / "split_function.c", "-o", "app")
    stacks = stacks_by_address()
    if not any([name for name, _ in frames] == ["guarded"] * 2 for frames in llvm_frames(stacks).values()):
        pytest.skip("this gcc does not split the function and join it again")
    repeated = {caller for frames in stacks.values() for caller, callee in zip(frames, frames[1:]) if caller == callee}
    assert repeated == {"fibonacci"}
