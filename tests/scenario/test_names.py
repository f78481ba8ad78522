"""A name is right, or it is absent."""
import functools
import os
import pathlib
import re
import shutil
import subprocess
import time

import pytest

import perf_data
from support import (AWAIT_RECORDER, PROGRAMS, SMALL_STACKS, assert_unwound, await_cpu_time, control_options, folded, folded_without_kernel,
                     needs_kernel_symbols, needs_root, needs_same_host, notes, perf_record, perfglass, program, record, record_unfinished,
                     report, run, samples_within, self_samples, tool, wait_until, while_it_runs)
from test_reading import code_of

WITH_AND_WITHOUT_ID = pytest.mark.parametrize("link", ["-Wl,--build-id", "-Wl,--build-id=none"])


def build(name, *flags, **options):
    return program("spin.c", f"-DNAME={name}", *flags, **options)


def hottest(*options, **more):
    return self_samples(report(*options, **more)).most_common(1)[0][0]


def record_to_pipe(*command):
    pathlib.Path("perf.data").write_bytes(record(*SMALL_STACKS, *command, output="-", text=False).stdout)


RECORDERS = {
    "ours": lambda *command: record(*SMALL_STACKS, *command),
    "ours compressed": lambda *command: record("-z", *SMALL_STACKS, *command),
    "ours piped": record_to_pipe,
    "ours unfinished": lambda *command: record_unfinished(*SMALL_STACKS, *command),
    "perf": perf_record,
    "perf compressed": lambda *command: perf_record("-z", *command),
    "perf piped": lambda *command: pathlib.Path("perf.data").write_bytes(perf_record(*command, output="-", text=False).stdout),
}
CHANGES = {"rebuilt": "rm app; cp {} app", "overwritten": "cp {} app", "deleted": "rm app"}


def record_script(recorder, *parts):
    """Between the parts, our recorder catches up, and the coarse clock of file times advances."""
    if recorder.startswith("ours"):
        RECORDERS[recorder](*control_options(), "sh", "-c", f"; {AWAIT_RECORDER}; sleep 0.02; ".join(parts))
    else:
        RECORDERS[recorder]("sh", "-c", "; sleep 0.02; ".join(parts))


@WITH_AND_WITHOUT_ID
@pytest.mark.parametrize("when", ["during", "after"])
@pytest.mark.parametrize("recorder", RECORDERS)
def test_a_changed_binary_never_lends_its_names(recorder, when, link):
    if recorder not in ("ours", "ours compressed", "ours piped") and when == "during":
        needs_same_host()
    for change in CHANGES.values():
        shutil.copy(build("ran", link), "app")
        change = change.format(build("never", link))
        record_script(recorder, "./app 0.03", change if when == "during" else ":")
        time.sleep(0.02)
        run("sh", "-c", change if when == "after" else ":")
        result = report()
        assert not self_samples(result)["never"], change
        if recorder in ("ours", "ours compressed", "ours piped"):
            assert samples_within(result, "ran"), change
        else:
            assert re.search("not the one that was mapped|is missing", notes(result)), change
            assert hottest("--dsos", "app").startswith("app+0x"), change


@pytest.mark.parametrize("then, is_named", [(":", True), ("cp {} app", False)])
def test_perfs_hard_link_into_its_cache_is_not_taken_for_a_rewrite(then, is_named):
    needs_same_host()
    shutil.copy(build("ran"), "app")
    perf_record("--buildid-cache", "sh", "-c", "./app 0.05; sleep 0.02; " + then.format(build("never")))
    assert os.stat("app").st_nlink == 2
    result = report()
    assert not self_samples(result)["never"] and bool(samples_within(result, "ran")) == is_named


@WITH_AND_WITHOUT_ID
@pytest.mark.parametrize("change", ["rebuilt", "overwritten"])
@pytest.mark.parametrize("recorder", ["ours", "perf"])
def test_two_builds_from_one_path(recorder, change, link):
    if recorder == "perf":
        needs_same_host()
    first, second = (CHANGES[change].format(build(name, link)) for name in ("first", "second"))
    record_script(recorder, f"touch app; chmod +x app; {first}; chmod +x app; ./app 0.05 one", f"{second}; ./app 0.05 two")
    one, two = (self_samples(report("--comms", name)) for name in ("one", "two"))
    assert not one["second"] and not two["first"] and two["second"]
    assert one["first"] or recorder == "perf"


@pytest.mark.parametrize("recorder", ["ours", "perf"])
def test_a_plugin_reloaded_at_one_address(recorder):
    RECORDERS[recorder](program("plugin_host.c"), 0.05, 2, *(build(name, "-shared", "-fPIC") for name in ("first", "second")))
    lines = [line.split() for line in perfglass("script", "-G", "-F", "ip,sym", "--symbols", "first,second").stdout.splitlines()]
    assert len({address[:-3] for address, _ in lines}) == 1
    assert [name for i, (_, name) in enumerate(lines) if not i or lines[i - 1][1] != name] == ["first", "second"] * 2


@WITH_AND_WITHOUT_ID
@pytest.mark.parametrize("recorder", ["ours", "perf"])
@pytest.mark.parametrize("kind", ["chroot", "namespace"])
def test_an_exited_container_with_another_file_on_the_host(kind, recorder, link):
    if recorder == "perf":
        needs_same_host()
    needs_root()
    path = os.path.abspath("app")
    shutil.copy(build("host", "-static", link), path)
    os.makedirs(f"box{os.getcwd()}")
    shutil.copy(build("boxed", "-static", link), f"box{path}")
    enter = f"chroot box {path} 600" if kind == "chroot" else f"unshare -m sh -c 'mount --bind box{path} {path}; exec {path} 600'"
    record_script(recorder, f"{enter} & until grep -qx app /proc/$!/comm; do sleep 0.02; done; {await_cpu_time('$!', 0.05)}",
                  "kill $!; wait")
    result = report()
    assert not samples_within(result, "host") and (samples_within(result, "boxed") or recorder == "perf")


def test_a_living_containers_files_are_found(start):
    needs_same_host()
    needs_root()
    os.mkdir("box")
    shutil.copy(build("boxed", "-static"), "box/app")
    target = start("unshare", "-m", "sh", "-c", "mount --bind box /mnt; exec /mnt/app 60")
    wait_until(lambda: pathlib.Path(f"/proc/{target.pid}/comm").read_text() == "app\n")
    perf_record("-B", "-p", target.pid, *while_it_runs(target.pid))
    assert hottest() == "boxed"


def test_this_boots_kernel_is_named_and_another_boots_is_not():
    needs_kernel_symbols()
    needs_same_host()
    perf_record("dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "count=50000")
    cold = report()
    assert not hottest().startswith("[") and report() == cold
    assert os.stat(".cache/perfglass/kallsyms").st_mode & 0o777 == 0o600
    data = bytearray(pathlib.Path("perf.data").read_bytes())
    data[data.index(b"[kernel.kallsyms]_") - 6] ^= 0x20
    pathlib.Path("perf.data").write_bytes(data)
    assert hottest().startswith("[kernel.kallsyms]+0x") and "another kernel or boot" in notes(report())


def test_vmlinux_is_relocated_and_checked():
    vmlinux = program("spin.c", "-no-pie", "-Wl,--defsym=_text=main", "-Wl,--build-id=0x" + "ab" * 20)
    symbols = {name: int(value, 16) for value, name in re.findall(r"(\w+) [Tt] (\S+)", run("nm", vmlinux).stdout)}
    slide = 0xffffffff80000000
    for build_id, expected in ((b"\xab" * 20, "work"), (b"\xcd" * 20, "[kernel.kallsyms]+0x")):
        recording = perf_data.Recording()
        recording.mmap(-1, "[kernel.kallsyms]_text", slide + symbols["main"], 1 << 20, slide + symbols["main"], build_id=build_id)
        recording.sample(1, slide + symbols["work"], 1)
        assert hottest("--vmlinux", vmlinux, path=recording.write()).startswith(expected)


def assert_whole_stacks():
    assert_unwound(folded_without_kernel(), "work", "main", "outer", "inlined_middle", "work")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_linkers_and_compilers(compiler, linker):
    tool(f"ld.{linker}")
    perf_record("--call-graph", "dwarf", "-F", 999, program("spin.c", "-g", f"-fuse-ld={linker}", compiler=compiler))
    assert_whole_stacks()


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=bfd -Wl,-z,ibtplt", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold"])
def test_every_instruction_of_a_program_has_a_name(flags):
    """A process runs some of them only once, such as those that bind its PLT stubs, so they get a sample only now and then."""
    if os.uname().machine != "x86_64":
        pytest.skip("these are the flags and the padding of x86-64")
    tool(re.search(r"ld=\w+", flags)[0].replace("=", "."))
    binary = program("spin.c", "-no-pie", "-Wl,-z,lazy", *flags.split())
    offset, address, _ = code_of(binary)
    recording = perf_data.Recording()
    recording.mmap(9, binary, address, 0x10000, offset)
    for at, text in re.findall(r"(?m)^ *(\w+):\t(.*)", run("objdump", "-d", "--no-show-raw-insn", binary).stdout):
        if not re.search("nop|int3|xchg +%ax", text):
            recording.sample(9, int(at, 16), 1)
    names = self_samples(report(path=recording.write()))
    assert names["_PROCEDURE_LINKAGE_TABLE_"] and not [name for name in names if "+0x" in name or name == "[unknown]"]


SPLIT = "objcopy --only-keep-debug app app.debug; strip app; "


@pytest.mark.parametrize("flags, preparation", [
    ("", SPLIT + "objcopy --add-gnu-debuglink=app.debug app"),
    ("-Wl,--build-id=none", SPLIT + "objcopy --add-gnu-debuglink=app.debug app; mkdir .debug; mv app.debug .debug/"),
    ("", "objcopy --compress-debug-sections=zlib app"),
    ("", "objcopy --compress-debug-sections=zlib-gnu app"),
    ("", "objcopy --compress-debug-sections=zstd app"),
    ("", "cp app twin; dwz -m common.debug -M common.debug app twin"),
    ("-gsplit-dwarf", ":"),
    ("-gsplit-dwarf -gdwarf-4", ":"),
])
def test_forms_of_debug_information(flags, preparation):
    run("sh", "-ec", f"gcc -O2 -g {flags} {PROGRAMS / 'spin.c'} -o app; {preparation}")
    perf_record("--call-graph", "dwarf", "-F", 999, "./app")
    assert_whole_stacks()


def test_decompressed_debug_information_is_cached_within_a_limit():
    def cached():
        return {path for path in pathlib.Path(".cache/perfglass").glob("debug-*") if b"member_0_" in path.open("rb").read(4 << 20)}

    def stacks():
        return perfglass("export", "--format", "folded").stdout

    members = "".join(f"int member_{i}_{'x' * 1000};" for i in range(1100))
    pathlib.Path("large.h").write_text(f"struct {{ {members} }} large;")
    run("gcc", "-O2", "-g", "-gz", "-include", "large.h", PROGRAMS / "spin.c", "-o", "app")
    perf_record("--call-graph", "dwarf", "-F", 999, "./app")
    expected = stacks()
    entry, = cached()
    whole, inode = entry.read_bytes(), entry.stat().st_ino
    assert stacks() == expected and entry.stat().st_ino == inode and entry.stat().st_mode & 0o777 == 0o600
    old, other = entry.with_name("debug-old"), entry.with_name("notes")
    for path in (old, other):
        path.touch()
        os.truncate(path, 256 << 20)
        os.utime(path, (1, 1))
    for damaged in (whole[:-8], bytes(len(whole)), b""):
        entry.write_bytes(damaged)
        assert stacks() == expected and entry.read_bytes() == whole
    assert other.exists() and not old.exists()


def test_stripped_files_group_by_function_and_take_no_wrong_debug_file():
    shutil.copy(build("work", "-g"), "app")
    run("sh", "-ec", SPLIT + f"objcopy --add-gnu-debuglink=app.debug app; objcopy --only-keep-debug {build('never', '-g')} app.debug")
    perf_record("./app")
    start = int(re.search(r"(\w+) t work", run("nm", build("work", "-g")).stdout)[1], 16)
    stripped = report()
    run("objcopy", "--only-keep-debug", build("work", "-g"), "app.debug")
    assert self_samples(stripped).most_common(1) == [(f"app+{start:#x}", self_samples(report())["work"])] and "stripped" in notes(stripped)


def test_mini_debug_info():
    shutil.copy(build("work"), "app")
    run("sh", "-ec", SPLIT + "xz app.debug; objcopy --add-section .gnu_debugdata=app.debug.xz app")
    perf_record("./app")
    assert hottest() == "work"


def test_perfs_cache_serves_a_deleted_binary():
    shutil.copy(build("work"), "app")
    run(tool("perf"), "record", "-q", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data", "./app")
    os.remove("app")
    assert hottest() == "work"


@WITH_AND_WITHOUT_ID
def test_symfs(link):
    shutil.copy(build("work", link), "app")
    perf_record("./app")
    os.makedirs(f"root{os.getcwd()}")
    shutil.copy("app", f"root{os.getcwd()}")
    os.remove("app")
    assert hottest("--symfs", "root") == "work" and ("unverified" in notes(report("--symfs", "root"))) == ("none" in link)


@pytest.mark.plain
def test_debuginfod_is_asked_only_on_request(start):
    os.mkdir("served")
    shutil.copy(build("work", "-g"), "served/app")
    run("strip", "-o", "app", "served/app")
    perf_record("./app")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", "app").stdout)[1]
    os.makedirs(f"site/buildid/{build_id}")
    os.link("served/app", f"site/buildid/{build_id}/debuginfo")
    server = start("python3", "-um", "http.server", "--bind", "127.0.0.1", "--directory", "site", 0, stdout=subprocess.PIPE,
                   stderr=subprocess.DEVNULL, text=True)
    url = re.search(r"http://127.0.0.1:\d+", server.stdout.readline())[0]
    environment = {**os.environ, "DEBUGINFOD_URLS": url, "no_proxy": "127.0.0.1"}
    assert hottest(env=environment).startswith("app+0x")
    assert hottest("--debuginfod", env=environment) == "work"


def test_cpp_is_demangled():
    record(program("mangled.cc", "-g"))
    expected = ("main", "shapes::Polygon<double, 5>::refresh", "shapes::Polygon<double, 5>::measure")
    assert_unwound(folded_without_kernel(), expected[-1], *expected)
    assert hottest("--symbols", "shapes::Polygon<double, 5>::measure").endswith("measure")


@pytest.mark.parametrize("scheme", [(), ("-Csymbol-mangling-version=v0",)])
def test_rust_is_demangled(scheme):
    record(program("mangled.rs", "-O", *scheme))
    assert hottest() == "mangled::shapes::measure"


@pytest.fixture
def node():
    """Runs node under a recorder, and removes the map that it leaves in /tmp."""
    def run_node(recorder, *flags):
        recorder("sh", "-c", f"echo $$ >pid; exec {tool('node')} {' '.join(flags)} {PROGRAMS / 'jit.js'}")
        return pathlib.Path(f"/tmp/perf-{open('pid').read().strip()}.map")

    yield run_node
    pathlib.Path(f"/tmp/perf-{open('pid').read().strip()}.map").unlink(missing_ok=True)


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
@pytest.mark.parametrize("recorder", ["ours", "perf"])
def test_node_stacks_pass_through_jit_and_native_frames(node, recorder, flag):
    """At this rate, a ring holds a third of a second, which is long enough for node to start."""
    perf_map = node(functools.partial(record, "-F", 100) if recorder == "ours" else functools.partial(perf_record, "-g", "-k", "mono"),
                    flag)
    if recorder == "ours":
        for path in (perf_map, *pathlib.Path().glob("jit-*.dump")):
            path.unlink(missing_ok=True)
    assert any("hotCompare" in stack[-1] and any("node::Start" in frame for frame in stack) for stack in folded())


def test_node_without_a_map_gets_the_flag_to_add(node):
    node(RECORDERS["ours"])
    assert "--perf-basic-prof-only-functions" in notes(report())


def test_reused_jit_addresses_need_times():
    functions = [(100 * i, 0x5000, 64, f"f{i}") for i in range(120)] + [(0, 0x6000, 64, "alone")]
    recording = perf_data.Recording()
    recording.mmap(9, "//anon", 0x5000, 0x2000)
    for i in range(120):
        recording.sample(9, 0x5008, 100 * i + 50)
    recording.sample(9, 0x6008, 1)
    os.makedirs("root/tmp")
    lines = "".join(f"0x{address:x} {size:x} {name}\r\n" for _, address, size, name in functions)
    pathlib.Path("root/tmp/perf-9.map").write_text("\ufeffA title\r\n\r\n" + lines)
    result = report("--symfs", "root", path=recording.write())
    assert self_samples(result) == {"[JIT]+0x5008": 120, "alone": 1} and "ambiguous" in notes(result)
    pathlib.Path("jit-9.dump").write_bytes(perf_data.jitdump(9, functions))
    recording.mmap(9, os.path.abspath("jit-9.dump"), 0x1000, 0x1000)
    assert self_samples(report(path=recording.write())) == {name: 1 for *_, name in functions}


def test_another_users_map_a_symlink_and_a_fifo_are_not_used():
    needs_root()
    recording = perf_data.Recording()
    recording.mmap(9, "//anon", 0x5000, 0x1000)
    recording.mmap(9, "/fifo", 0x9000, 0x1000)
    for address in (0x5008, 0x5008, 0x9008):
        recording.sample(9, address, 1)
    recording.write()
    os.makedirs("root/tmp")
    os.mkfifo("root/fifo")
    pathlib.Path("root/tmp/perf-9.map").write_text("5000 40 planted\n")
    os.chown("root/tmp/perf-9.map", 1234, 1234)
    assert hottest("--symfs", "root") != "planted" and "another user" in notes(report("--symfs", "root"))
    assert hottest("--symfs", "root", "-f") == "planted"
    os.rename("root/tmp/perf-9.map", "elsewhere")
    os.symlink(os.path.abspath("elsewhere"), "root/tmp/perf-9.map")
    assert hottest("--symfs", "root", "-f") != "planted"


def test_our_recording_reads_the_same_without_its_binaries():
    shutil.copy(build("work", "-g"), "app")
    record("./app")
    before = [perfglass(*command).stdout for command in (("script",), ("report", "--children"))]
    os.remove("app")
    assert [perfglass(*command).stdout for command in (("script",), ("report", "--children"))] == before
    assert_whole_stacks()
