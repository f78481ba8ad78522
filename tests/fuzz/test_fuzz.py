"""Runs the libFuzzer targets of the build that $PERFGLASS belongs to. A finding is left in that build's tests directory."""
import collections
import itertools
import os
import pathlib
import random
import re
import shutil

import pytest

import seeds
from support import PERFGLASS, ROOT, run

RUNS = 1500
LONG_RUN_SECONDS = int(os.environ.get("PERFGLASS_FUZZ_SECONDS", "600"))
FUZZER = pathlib.Path(PERFGLASS).parent / "tests" / "fuzzer"
# The number of each target's uses.
TARGETS = collections.Counter(re.findall(r'\{\.target = "(\w+)",', (ROOT / "tests/fuzz/fuzz.c").read_text()))
ENVIRONMENT = {"PERFGLASS_THREADS": "1", "SYSFS_PATH": str(ROOT / "tests/unit/sysfs"), "HOME": ".", "TMPDIR": ".",
               "PATH": os.environ["PATH"], "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1", "ASAN_OPTIONS": "quarantine_size_mb=16"}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    """Writes the files that the seeds refer to. Below `seeds`, writes each seed once for each use (see fuzz.c)."""
    FUZZER.exists() or pytest.skip("this build has no fuzzer: set it up with CC=clang and -Dfuzzer=true")
    os.uname().machine == "x86_64" or pytest.skip("the seeds hold x86-64 code")
    directory = tmp_path_factory.mktemp("stage")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        made = seeds.make()
    assert made.keys() == TARGETS.keys()
    for target, files in made.items():
        (directory / "seeds" / target).mkdir(parents=True)
        for (number, seed), use in itertools.product(enumerate(files), range(TARGETS[target])):
            (directory / "seeds" / target / f"{number}-{use}").write_bytes(seed + bytes([use]))
    return directory


@pytest.fixture
def fuzz(stage, tmp_path):
    def run_target(target, *options, **environment):
        shutil.copytree(stage, tmp_path, dirs_exist_ok=True)
        # libFuzzer's entropic scheduling would take most of the time in a program of this size.
        return run(FUZZER, "-entropic=0", "-reload=0", "-print_funcs=0", "-max_len=16384", "-timeout=60", "-malloc_limit_mb=1100",
                   f"-artifact_prefix={FUZZER.parent}/{target}-", *options, f"seeds/{target}", cwd=tmp_path, timeout=LONG_RUN_SECONDS + 900,
                   env={**ENVIRONMENT, "FUZZ_TARGET": target, **environment}).stderr

    return run_target


@pytest.mark.parametrize("target", TARGETS)
def test_each_command_accepts_some_seed(target, fuzz):
    """Otherwise a renamed option would leave a target fuzzing a usage message."""
    statuses = re.findall(r"(?m)^status (\d): (.*)", fuzz(target, "-runs=0", FUZZ_VERBOSE="1"))
    assert {command for _, command in statuses} == {command for status, command in statuses if status == "0"}


def changed(chance, seed):
    """Mutates a seed: replaces a few numbers, or removes or doubles a piece. The last byte, which selects the use, is kept."""
    data = bytearray(seed[:-1])
    for _ in range(chance.choice([1, 1, 2, 8])):
        size = chance.choice([1, 1, 2, 4, 8])
        at = chance.randrange(len(data) // size + 1) * size
        value = chance.choice([0, 1, -1, 2**(8 * size - 1), chance.randrange(128), chance.getrandbits(64)])
        piece = data[at:at + chance.randrange(1, 200)]
        end, new = chance.choice([(at + size, (value % 256**size).to_bytes(size, "little"))] * 8 + [(at + len(piece), b""), (at, piece)])
        data[at:end] = new
    return data + seed[-1:]


@pytest.mark.parametrize("target", TARGETS)
def test_a_short_seeded_run(target, fuzz, stage, tmp_path):
    """libFuzzer's own choices follow coverage, which varies with addresses even under one -seed. These inputs never vary."""
    chance, originals = random.Random(1), [path.read_bytes() for path in sorted((stage / "seeds" / target).iterdir())]
    (tmp_path / "changed").mkdir()
    for number in range(RUNS):
        (tmp_path / "changed" / str(number)).write_bytes(changed(chance, chance.choice(originals)))
    assert int(re.search(r"Done (\d+) runs", fuzz(target, "-seed=1", "-runs=0", "-close_fd_mask=3", "changed"))[1]) >= RUNS


@pytest.mark.full
@pytest.mark.parametrize("target", TARGETS)
def test_a_long_run(target, fuzz):
    assert "Done" in fuzz(target, f"-max_total_time={LONG_RUN_SECONDS}", "-close_fd_mask=3")
