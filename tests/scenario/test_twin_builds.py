"""Two builds that share a build id and differ in a name are distinguished by their inodes."""
import shutil
import time

import pytest

from support import AWAIT_RECORDER, SMALL_STACKS, control_options, needs_same_host, notes, program, record, report, run, self_samples, tool


def twin(name):
    """Builds that have one build id, and differ only in the name of their busy function."""
    return program("spin.c", f"-DNAME={name}", "-Wl,--build-id=0x" + "ab" * 20)


@pytest.mark.parametrize("change", ["rm app; cp {} app", "cp {} app", "cp {} new; mv new app"])
def test_two_builds_with_one_build_id_keep_their_own_names(change):
    shutil.copy(twin("first"), "app")
    second, first = (change.format(twin(name)) for name in ("other", "first"))
    record(*SMALL_STACKS, *control_options(), "sh", "-c",
           f"./app 0.05 one; {AWAIT_RECORDER}; {second}; ./app 0.05 two; {AWAIT_RECORDER}; {first}; ./app 0.05 three")
    for comm, right, wrong in (("one", "first", "other"), ("two", "other", "first"), ("three", "first", "other")):
        names = self_samples(report("--comms", comm))
        assert names[right] and not names[wrong], comm


@pytest.mark.parametrize("change", ["rm app; cp {} app", "cp {} app"])
@pytest.mark.parametrize("cached", [False, True])
def test_a_later_build_with_the_same_build_id_lends_no_names_to_perfs_recording(cached, change):
    needs_same_host()
    shutil.copy(twin("first"), "app")
    run(tool("perf"), "record", "-q", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data", *["-N"] * (not cached), "./app", 0.05)
    time.sleep(0.02)
    run("sh", "-c", change.format(twin("other")))
    result = report()
    # perf's cache holds a hard link, which overwriting changes too.
    is_kept = cached and change.startswith("rm")
    assert not self_samples(result)["other"] and bool(self_samples(result)["first"]) == is_kept
    assert is_kept or "not the one that was mapped" in notes(result)
    assert self_samples(report("--symfs", "/"))["other"]
