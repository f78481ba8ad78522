"""The programs that the tests of the name perf run: other versions of perf, and the tools that tests/fetch-callers has unpacked."""
import os
import shutil

import pytest

from support import ROOT, perf_link, run

FETCHED = ROOT / "build" / "callers"
# 6.1 is Debian 12's, and 6.12 is in its backports.
PERF_VERSIONS = ["6.1", pytest.param("6.12", marks=pytest.mark.full)]


def fetched(name, pattern):
    """The start of a command line that runs a fetched program, with its own libraries and with our link as its perf."""
    found = next((FETCHED / name).glob(pattern), None) or pytest.skip(f"tests/fetch-callers has not fetched {name}")
    libraries = [*(FETCHED / name).glob("usr/lib/*-linux-gnu"), *(FETCHED / name).glob("usr/lib/llvm-*/lib")]
    return ["env", f"LD_LIBRARY_PATH={':'.join(map(str, libraries))}", f"PATH={path_with_link()}", found]


def path_with_link():
    return f"{perf_link().parent}:{os.environ['PATH']}"


def real_perf(version):
    """The start of a command line that runs this version of perf."""
    installed = shutil.which("perf")
    if installed and run(installed, "--version").stdout.startswith(f"perf version {version}."):
        return [installed]
    return fetched(f"perf-{version}", "usr/bin/perf")
