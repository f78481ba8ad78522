"""What gets installed, and the ways to install it. The slow tests build the last commit, not the working tree."""
import json
import os
import pathlib
import re
import shutil
import subprocess

import pytest

from manual import blocks, commands, examples, option_help, options
from support import PERFGLASS, ROOT, as_json, in_guest, needs_root, ordinary_user, perfglass, program, run, self_samples, tool, wait_until
from test_c2c_timer import IN_CPU_TIME
from test_pt_decode import trace

pytestmark = pytest.mark.plain

HOUR = 3600


def install(build):
    run(tool("meson"), "install", "--no-rebuild", "-C", build, "--destdir", os.path.abspath("installed"))
    return pathlib.Path("installed/usr/local").absolute()


@pytest.fixture
def prefix():
    return install(os.path.dirname(PERFGLASS))


def test_the_link_named_perf_has_a_directory_of_its_own(prefix):
    (link,) = prefix.rglob("perf")
    assert list(link.parent.iterdir()) == [prefix / "libexec/perfglass/perf"] and link.resolve() == prefix / "bin/perfglass"
    assert run(link, "--version").stdout.startswith("perf version ")


def test_every_version_number_agrees():
    version = as_json("version")["version"]
    assert re.search("^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] == version
    assert (ROOT / "debian" / "changelog").read_text().startswith(f"perfglass ({version})")


def test_the_systemd_unit_bounds_its_files(prefix):
    unit = dict(re.findall(r"^(\w+)=(.*)", (prefix / "lib/systemd/system/perfglass.service").read_text(), re.M))
    os.mkdir("state")
    earlier = [f"perf.data.20270101{minute:08}" for minute in range(100)]
    for name in ("notes", *earlier):
        pathlib.Path("state", name).touch()
    run("sh", "-c", unit["ExecStartPre"].replace("$$", "$"), cwd="state")
    assert sorted(os.listdir("state")) == ["notes", *earlier[-60:]]
    # Only a guest may record the whole system.
    program, *arguments = unit["ExecStart"].replace(" -a ", " ").split()
    assert program == "/usr/local/bin/perfglass" and "--switch-max-files" in arguments
    run(PERFGLASS, *arguments, "true", cwd="state")
    assert len(os.listdir("state")) == 62


def test_help_shows_every_option_of_the_tables():
    sources = "".join(path.read_text() for path in ROOT.glob("src/cli/**/*.c"))
    names = re.findall(r'OPTION(?:\(\w+, |_ALWAYS\(|_[A-Z]+,\s+\.name = )"([\w|-]+)"', sources)
    shown = {flag for command in commands() for flag in options(command) if flag.startswith("--")}
    negations = {f"--no-{name}" for name in re.findall(r'OPTION\(CHOICE, "([\w-]+)"', sources)}
    assert {"--help", *negations, *(f"--{name}" for spellings in names for name in spellings.split("|"))} == shown


def test_the_manual_page_has_exactly_each_commands_options(prefix):
    shown = run(tool("man"), "--warnings", "-l", prefix / "share/man/man1/perfglass.1",
                env={**os.environ, "MANWIDTH": "300", "LC_ALL": "C"})
    assert not shown.stderr
    _, *sections = re.split(r"^   (\w[\w -]*)\n", shown.stdout.split("\nCOMMANDS\n")[1], flags=re.M)
    assert sections[::2] == commands()
    for command, text in zip(sections[::2], sections[1::2]):
        entries = re.findall(r"^ {7}(-.*)\n +(.*)", text, re.M)
        assert {heading: " ".join(about.split()) for heading, about in entries} == option_help(command)


# Each shell finds the installed script by itself.
SHELLS = {
    "bash": ("bash --norc", ". /usr/share/bash-completion/bash_completion"),
    "zsh": ("zsh -f", "fpath+=($XDG_DATA_DIRS/zsh/site-functions); autoload compinit; compinit -u -D"),
    "sourced zsh": ("zsh -f", "autoload compinit; compinit -u -D; source <(perfglass completion zsh)"),
    "fish": ("fish", "true")}
COMPLETIONS = [("ann", "annotate"), ("report --perc", "report --percent-limit"), ("graph rep", "graph report"),
               ("graph report --slo", "graph report --slowest"), ("c2c report --s --ty", "c2c report --s --types"),
               ("c2c report --sta --sy", "c2c report --sta --symfs"), ("report --no-ch", "report --no-children"),
               ("report -i unus", "report -i unusual.data"), ("help jit", "help jitter"), ("completion z", "completion zsh"),
               ("record -- ./x --cal", "record -- ./x --cal")]


@pytest.mark.parametrize("shell", SHELLS)
def test_completion_in_the_shell_itself(shell, prefix, terminal):
    command, setup = SHELLS[shell]
    tool(command.split()[0])
    if shell == "bash" and not os.path.exists(setup.split()[1]):
        pytest.skip("bash-completion is not installed")
    pathlib.Path("unusual.data").touch()
    # Without this folder, fish begins to generate completions from every manual page.
    os.makedirs(".local/share/fish/generated_completions")
    terminal.start(f"env -u XDG_DATA_HOME -u XDG_CONFIG_HOME PATH={prefix}/bin:$PATH XDG_DATA_DIRS={prefix}/share {command}")
    terminal.shows("\nready", f"{setup}; echo; echo ready", "Enter")
    for number, (typed, completed) in enumerate(COMPLETIONS):
        # Keys that come before the shell's prompt are echoed as typed, so only the completed line ends the wait.
        terminal.shows(rf"perfglass {re.escape(completed)} ?@{number}@", "C-u", f"perfglass {typed}", "Tab", f"@{number}@")


@pytest.fixture
def clone():
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    run(tool("git"), "clone", "-q", ROOT.as_uri(), "clone")
    return pathlib.Path("clone").absolute()


def build_as_documented(clone, command):
    assert command in examples("install")
    return run("sh", "-c", command, cwd=clone, timeout=HOUR).stdout.strip()


def assert_does_the_main_job(installed):
    """An ordinary user finds a program's time in `work`, below the right callers."""
    user = [*ordinary_user(), installed]

    def record_enough():
        """A recorder that the disk holds up can lose most of this short run."""
        run(*user, "record", "--", program("spin.c", "-g"), 0.3)
        result = json.loads(run(*user, "report", "--json").stdout)
        return result["health"]["samples"] > 100 and result

    result = wait_until(record_enough)
    assert self_samples(result)["work"] > 0.8 * result["health"]["samples"]
    assert "main;outer;inlined_middle;work " in run(*user, "export", "--format", "folded").stdout
    assert "inlined_middle" in run(*user, "flame", "-o", "-").stdout


@pytest.mark.full
def test_a_build_from_a_clone(clone):
    build_as_documented(clone, "scripts/build")
    assert "work" in run(clone / "scripts" / "demo", program("spin.c", "-g")).stdout
    prefix = install(clone / "build")
    shutil.rmtree(clone)
    assert_does_the_main_job(prefix / "bin" / "perfglass")


@pytest.mark.full
def test_the_debian_package(clone):
    tool("apt-get")
    package = clone / build_as_documented(clone, "scripts/package deb")
    assert "libdw1" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("dpkg-deb", "--extract", package, "unpacked")
    for path in ("man/man1/perfglass.1.gz", "bash-completion/completions/perfglass.bash", "zsh/vendor-completions/_perfglass",
                 "fish/vendor_completions.d/perfglass.fish", "doc/perfglass/copyright", "doc/perfglass/docs/slow-code.md"):
        assert os.path.getsize(f"unpacked/usr/share/{path}")
    assert [str(path) for path in pathlib.Path("unpacked").rglob("perf")] == ["unpacked/usr/libexec/perfglass/perf"]
    assert os.path.samefile("unpacked/usr/libexec/perfglass/perf", "unpacked/usr/bin/perfglass")
    shutil.rmtree(clone)
    assert_does_the_main_job("unpacked/usr/bin/perfglass")


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    tool("apt-get")
    return shutil.copy(ROOT / build_as_documented(ROOT, "scripts/package static"), tmp_path_factory.mktemp("static"))


@pytest.mark.full
@pytest.mark.xdist_group("static")
def test_the_static_program_says_what_it_lacks(static):
    assert "INTERP" not in run("readelf", "--program-headers", static).stdout
    assert_does_the_main_job(shutil.copy(static, "./"))
    assert re.search(r"\(static\).*zydis: no.*capstone: no.*libipt: no.*libpfm: no.*debuginfod: no",
                     run(static, "--version").stdout, re.S)
    assert "no disassembler" in run(static, "annotate").stdout
    assert "static build" in run(static, "report", f"--debuginfod=file://{os.getcwd()}", status=1).stderr
    mutexes = program("sharing/mutexes.c", "-g", IN_CPU_TIME)
    assert "no watchpoints" in run(static, "c2c", "record", "--source", "timer", mutexes, 2, 500).stderr
    assert "without Zydis" in run(static, "c2c", "report", status=1).stderr
    assert as_json("c2c", "report")["totals"]["records"] > 100
    trace("cyc").save()
    assert "cannot decode Intel PT" in run(static, "script", "--itrace=b", status=1).stderr


@pytest.mark.full
@pytest.mark.xdist_group("static")
def test_the_static_program_makes_every_kind_of_recording(static, scratch):
    shutil.copy(program("spin.c", "-g"), "spin")
    in_guest(pathlib.Path(scratch), """set -e; mkdir /run
        perfglass record -o system.data -a -z ./spin
        perfglass record -o flight.data --overwrite -e sched:sched_process_exec ./spin
        perfglass graph record -T vfs_read -- cat /etc/passwd
        perfglass jitter -C 1 --duration 1 -o spin.data
        perfglass jitter -C 1 --duration 2 --tracer osnoise -o osnoise.data""", perfglass=static)
    assert self_samples(as_json("report", "-i", "system.data"))["work"] > 0
    assert "filename=./spin" in perfglass("script", "-i", "flight.data").stdout
    assert [function["name"] for function in as_json("graph", "report")["functions"]].count("vfs_read") == 1
    assert "traced" in {cause["evidence"] for cause in as_json("jitter", "-i", "spin.data")["cpus"][0]["causes"]}
    assert as_json("jitter", "-i", "osnoise.data")["source"] == "osnoise"


def in_fresh_debian(release, *arguments):
    """The output is also left in build/debian-RELEASE.log, to watch or to read later."""
    log = ROOT / "build" / f"debian-{release}.log"
    with open(log, "w") as file:
        status = subprocess.run([ROOT / "tests" / "fresh-debian", release, *arguments], stdin=subprocess.DEVNULL, stdout=file,
                                stderr=file, timeout=2 * HOUR).returncode
    assert status == 0, log.read_text()[-20000:]
    return log.read_text()


@pytest.mark.full
@pytest.mark.parametrize("release", ["12", "13"])
def test_the_documented_commands_in_a_fresh_debian(clone, release):
    needs_root()
    ordinary_user()
    tool("debootstrap")
    demo, test = (line for line in examples("README") if line.startswith("scripts/"))
    assert re.search(r"% +. main\n.*count_distinct.*Health: ", in_fresh_debian(release, demo), re.S)
    assert re.search(r"\n\d{3,} passed, 0 failed, \d+ skipped\n$", in_fresh_debian(release, "--again", test))
    ways = [block for block in blocks("install", "sh") if block.startswith("scripts/")]
    for block, installed in zip(ways, ("/usr/local/bin", "/usr/bin", "~/perfglass/build/static"), strict=True):
        job = f"cd; {installed}/perfglass record perfglass/build/word_count; {installed}/perfglass report"
        assert "count_distinct" in in_fresh_debian(release, "--again", f"set -e\n{block}{job}")
