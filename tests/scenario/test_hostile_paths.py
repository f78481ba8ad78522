"""Files that are not what they seem: FIFOs and devices, files that shrink, and other users' links."""
import functools
import os
import pathlib
import shutil
import subprocess

import pytest

import perf_data
from graph_model import Model, TraceDat, as_text
from jitter_support import MS, US, Run
from support import (NOBODY, PERFGLASS, as_json, needs_kernel_symbols, needs_native, needs_perf_events, needs_root, notes, perfglass,
                     program, record, report, run, self_samples, tool, wait_until, while_it_runs)

STRANGER = 1234
BUILD_ID = bytes(range(20))


def in_program(path, samples=1, **identity):
    """A recording of samples all over a program's first pages."""
    recording = perf_data.Recording(perf_data.CALLCHAIN)
    recording.mmap(9, os.path.abspath(path), 0x400000, 1 << 20, **identity)
    for number in range(samples):
        ip = 0x401000 + number * 7 % 0x600
        recording.sample(9, ip, number + 1, [perf_data.IN_USER, ip])
    return recording.write()


def make_special(path, kind):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    if kind == "fifo":
        os.mkfifo(path)
    else:
        os.symlink("/dev/zero", path)


special = pytest.mark.parametrize("kind", ["fifo", "device"])


@special
def test_special_files_at_the_paths_in_a_recording(kind):
    cached = f".debug/.build-id/00/{BUILD_ID[1:].hex()}"
    for path in ["root/app", "root/jit-9.dump", "root/tmp/perf-9.map", *(f"{cached}/{leaf}" for leaf in ("elf", "vdso", "kallsyms"))]:
        make_special(path, kind)
    recording = perf_data.Recording()
    recording.mmap(-1, "[kernel.kallsyms]_text", 2**63, 4096, 2**63, build_id=BUILD_ID)
    for number, path in enumerate(["/app", "/jit-9.dump", "//anon"]):
        recording.mmap(9, path, 4096 * number, 4096, build_id=BUILD_ID if path == "/app" else None)
    for address in (8, 8200, 2**63):
        recording.sample(9, address, 1)
    recording.write()
    assert report("--symfs", "root")["health"]["unnamed"] == 3


@special
@pytest.mark.parametrize("named", ["split", "package", "debuglink", "source"])
def test_special_files_at_the_paths_in_a_binary(kind, named):
    pathlib.Path("app.c").write_text("int main(int count, char **words) { return count * **words; }\n")
    run(tool("gcc"), "-g", "app.c", "-o", "app", *["-gsplit-dwarf"] * (named in ("split", "package")))
    pathlib.Path("app.dwp").touch()
    if named == "debuglink":
        run("objcopy", "--only-keep-debug", "app", "app.debug")
        run("objcopy", "-g", "--add-gnu-debuglink=app.debug", "app")
    [path] = pathlib.Path().glob({"split": "*.dwo", "package": "app.dwp", "debuglink": "app.debug", "source": "app.c"}[named])
    path.unlink()
    make_special(path, kind)
    in_program("app", 200)
    assert self_samples(report("--children"))["main"]
    assert "main" in perfglass("annotate", "main").stdout


@special
def test_a_special_file_in_a_directory_of_perfs(kind):
    make_special("threads/data.0", kind)
    perf_data.of_stacks({("main",): 1}, "threads/data")
    assert "data.0 is not a regular file" in perfglass("report", "-i", "threads", status=1).stderr


@functools.cache
def records():
    return Model(1, syscalls=100).records


def shrinkable_inputs():
    """By name: a function that writes the file and returns its path, and a command that reads it, given it as standard input."""
    def saved(contents):
        pathlib.Path("input").write_bytes(contents)
        return "input"

    def stacks():
        return perf_data.of_stacks({("main", f"function_{number}"): 20 for number in range(1000)})

    def binary():
        in_program(shutil.copy(program("mangled.cc", "-g"), "app"), 20000)
        return "app"

    def jitter_run():
        gaps = Run()
        for number in range(3000):
            gaps.gap(number * MS, 5 * US)
        return gaps.write(3, "input")

    hwlat = b" <...>-77 [001] d... 20.500000: #1 inner/outer(us): 11/12 ts:1500000000.000000001\n"
    return {
        "recording": (stacks, ["script", "-i", "-"]),
        "jitdump": (lambda: stacks() + "-jit/jit-77.dump", ["script"]),
        "binary": (binary, ["script"]),
        "trace.dat": (lambda: saved(TraceDat(records()).version_6()), ["graph", "report", "-i", "-"]),
        "packed trace.dat": (lambda: saved(TraceDat(records()).version_7_zlib()), ["graph", "report", "-i", "-"]),
        "ftrace text": (lambda: saved(as_text(records(), {"cpu", "duration"}).encode()), ["graph", "report", "-i", "-"]),
        "folded": (lambda: saved(b"main;work 1\n" * 9000), ["export", "--format", "folded", "-i", "-"]),
        "hwlat text": (lambda: saved(hwlat * 2000), ["jitter", "-i", "-"]),
        "jitter run": (jitter_run, ["jitter", "-i", "-"]),
    }


def check_shrunk(status, text):
    assert status == 1 or (status == 3 and "shrank" in text) or (status == 0 and " no name: " in text), f"{status}: {text[-500:]}"


@pytest.mark.parametrize("name", shrinkable_inputs())
def test_a_file_that_shrinks_once_it_is_mapped(name):
    needs_native("takes no preloaded library")
    write, command = shrinkable_inputs()[name]
    path = pathlib.Path(write())
    whole = path.read_bytes()
    # The sanitizers expect to be the first library loaded, but also work after a preloaded one.
    environment = {**os.environ, "LD_PRELOAD": str(program("shrink_when_mapped.c", "-shared", "-fPIC")), "SHRINK_PATH": str(path),
                   "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
    for size in (0, 4096, len(whole) // 2):
        path.write_bytes(whole)
        with open(path) as file:
            result = perfglass(*command, env={**environment, "SHRINK_SIZE": str(size)}, stdin=file, status=None)
        assert path.stat().st_size == size
        check_shrunk(result.returncode, result.stdout + result.stderr)


@pytest.mark.parametrize("name", ["recording", "jitdump", "binary", "trace.dat", "ftrace text"])
def test_a_file_that_shrinks_when_output_has_begun(name, start):
    write, command = shrinkable_inputs()[name]
    path = write()
    with open(path) as file:
        process = start(PERFGLASS, *command, stdin=file, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0)
    assert process.stdout.read(1)
    os.truncate(path, 0)
    text = process.stdout.read().decode(errors="replace")
    # It may have read all that it needs by now.
    if process.wait() != 0:
        check_shrunk(process.returncode, text)


def strangers_link(path, target):
    needs_root()
    os.symlink(target, path)
    os.lchown(path, STRANGER, STRANGER)


WRITERS = [("record", "-o", "PATH", "true"), ("export", "--format", "svg", "-o", "PATH"), ("flame", "-i", "perf.data", "-o", "PATH"),
           ("jitter", "-i", "run.data", "--html", "PATH"), ("jitter", "-i", "run.data", "-o", "PATH")]


@pytest.mark.parametrize("command", WRITERS)
def test_root_writes_through_no_strangers_link(command):
    def write(path, **options):
        return perfglass(*(path if word == "PATH" else word for word in command), **options)

    needs_perf_events()
    perf_data.of_stacks({("main",): 1})
    Run().write(1)
    os.mkdir("private")
    pathlib.Path("private/out.html").write_text("precious")
    os.mkfifo("private/fifo")
    for name, target in [("file.html", "private/out.html"), ("fifo.html", "private/fifo"), ("dangling.html", "private/new")]:
        strangers_link(name, target)
        write(name)
        assert not os.path.islink(name) and os.path.getsize(name)
    os.mkfifo("planted.html")
    os.chown("planted.html", STRANGER, STRANGER)
    write("planted.html")
    strangers_link("directory", "private")
    os.symlink("directory", "own")
    for path in ("directory/out.html", "own/out.html"):
        assert "another user's symbolic link" in write(path, status=1).stderr
    assert sorted(os.listdir("private")) == ["fifo", "out.html"] and pathlib.Path("private/out.html").read_text() == "precious"
    write("directory/new.html", env={**os.environ, "SUDO_UID": str(STRANGER)})
    assert os.path.getsize("private/new.html")


def test_root_acknowledges_through_no_strangers_link():
    needs_perf_events()
    os.mkfifo("commands")
    pathlib.Path("precious").touch()
    strangers_link("answers", "precious")
    assert "cannot open answers" in record("--control", "fifo:commands,answers", "true", status=1).stderr


def test_descriptors_and_devices_are_written_in_place():
    perf_data.of_stacks({("main",): 1})
    os.symlink("/dev/null", "nowhere")
    perfglass("export", "--format", "folded", "-o", "nowhere")
    run("sh", "-c", '"$@" /dev/fd/3 3>file', "sh", PERFGLASS, "export", "--format", "folded", "-o")
    assert os.path.islink("nowhere") and pathlib.Path("file").read_text() == "app;main 1\n"


def test_roots_cache_goes_through_no_strangers_link():
    needs_perf_events()
    needs_kernel_symbols()
    os.mkdir("private")
    strangers_link(".cache", "private")
    command = ["dd", "if=/dev/zero", "of=/dev/null", "count=200000"]
    record(*command)
    assert not os.listdir("private")
    os.remove(".cache")
    record(*command)
    assert os.path.exists(".cache/perfglass/kallsyms")


def test_root_reads_no_jitdump_through_a_strangers_link():
    perf_data.of_stacks({("main",): 1})
    assert self_samples(report())["main"]
    os.rename("perf.data-jit", "private")
    strangers_link("perf.data-jit", "private")
    assert not self_samples(report())["main"]
    os.remove("perf.data-jit")
    os.rename("private", "perf.data-jit")
    os.chown("perf.data-jit/jit-77.dump", STRANGER, STRANGER)
    assert "another user" in notes(report())


@pytest.mark.parametrize("owner, trusted", [(65534, True), (STRANGER, False)])
def test_a_running_process_is_named_only_from_its_owners_map(owner, trusted, start):
    needs_root()
    needs_perf_events()
    if os.uname().machine != "x86_64":
        pytest.skip("the loop is x86-64 code")
    loop = ("import ctypes, mmap; code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7); code.write(b'\\xeb\\xfe');"
            "at = ctypes.addressof(ctypes.c_char.from_buffer(code)); print(f'{at:x}', flush=True); ctypes.CFUNCTYPE(None)(at)()")
    process = start(*NOBODY, "/usr/bin/python3", "-c", loop, stdout=subprocess.PIPE, text=True)
    path = pathlib.Path(f"/tmp/perf-{process.pid}.map")
    try:
        path.write_text(f"{wait_until(process.stdout.readline).strip()} 2 jitted\n")
        os.chown(path, owner, owner)
        record("-p", process.pid, *while_it_runs(process.pid))
        result = as_json("report")
    finally:
        path.unlink()
    assert (bool(self_samples(result)["jitted"]), "another user" in notes(result)) == (trusted, not trusted)
