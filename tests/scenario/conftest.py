import ctypes
import os
import shutil
import subprocess
import tempfile

import pytest

from browser import Browser
from machines import StandIn
from screens import Terminal
from support import words


@pytest.fixture(autouse=True)
def scratch(monkeypatch):
    """Each test runs in a directory of its own, which is also its home, and which any user may write to."""
    directory = tempfile.mkdtemp(prefix="perfglass-test-")
    os.chmod(directory, 0o777)
    monkeypatch.chdir(directory)
    monkeypatch.setenv("HOME", directory)
    for name in ("DEBUGINFOD_URLS", "XDG_CACHE_HOME", "PERF_BUILDID_DIR"):
        monkeypatch.delenv(name, raising=False)
    yield directory
    shutil.rmtree(directory, ignore_errors=True)


@pytest.fixture
def start():
    """Starts background processes, and ends each one's group with the test."""
    started = []

    def start_process(*command, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        # A shell's background job inherits an ignored SIGINT.
        started.append(subprocess.Popen(["env", "--default-signal=INT", *words(command)], start_new_session=True, **options))
        return started[-1]

    yield start_process
    for process in started:
        # Once a process has been waited for and its group is empty, another test's process can get its id.
        if process.returncode is not None and os.path.exists(f"/proc/{process.pid}"):
            continue
        try:
            os.killpg(process.pid, 9)
        except ProcessLookupError:
            pass
        process.wait()


@pytest.fixture
def one_cpu():
    """Runs the test's processes on one CPU, for tests in which the recorder must keep up with its command.

    On separate CPUs, either can be held up while the other runs on. On one, the scheduler gives them equal shares under any load.
    """
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {ctypes.CDLL(None).sched_getcpu()})
    yield
    os.sched_setaffinity(0, allowed)


@pytest.fixture
def terminal():
    session = Terminal()
    yield session
    session.close()


@pytest.fixture(scope="session")
def running_browsers():
    browsers = {}
    yield browsers
    for each in browsers.values():
        each.close()


@pytest.fixture(params=[pytest.param("chromium", marks=pytest.mark.plain),
                        pytest.param("firefox", marks=[pytest.mark.plain, pytest.mark.full])])
def browser(request, running_browsers, tmp_path_factory):
    """Runs the test in Chromium and, with scripts/test --full, in Firefox too."""
    if request.param not in running_browsers:
        running_browsers[request.param] = Browser(request.param, home=tmp_path_factory.mktemp(request.param))
    yield running_browsers[request.param]
    running_browsers[request.param].check_faults()


@pytest.fixture
def stand_in():
    """Makes a machine with other PMUs, such as stand_in("alder-lake", kernel="5.15"). Mark such tests `plain`."""
    return StandIn


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A module's guest boots once, so its guest tests stay on one worker. They are slow, so they start first."""
    items.sort(key=lambda item: not item.get_closest_marker("guest"))
    for item in items:
        if item.get_closest_marker("guest") and config.pluginmanager.hasplugin("xdist"):
            item.add_marker(pytest.mark.xdist_group(item.module.__name__))
