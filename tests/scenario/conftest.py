import os
import re
import shutil
import subprocess
import tempfile

import pytest

from support import run, tool, wait_until, words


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
        try:
            os.killpg(process.pid, 9)
        except ProcessLookupError:
            pass
        process.wait()


class Terminal:
    def __init__(self):
        self.tmux = [tool("tmux"), "-S", os.path.abspath("tmux.socket")]

    def start(self, command):
        run(*self.tmux, "new-session", "-d", "-x", 80, "-y", 24, f"{command}; echo status $?; sleep 100")

    def shows(self, pattern, *keys):
        if keys:
            run(*self.tmux, "send-keys", *keys)
        return wait_until(lambda: re.search(pattern, run(*self.tmux, "capture-pane", "-p").stdout, re.S), 30)


@pytest.fixture
def terminal():
    session = Terminal()
    yield session
    run(*session.tmux, "kill-server", status=None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A module's guest boots once, so its guest tests stay on one worker. They are slow, so they start first."""
    items.sort(key=lambda item: not item.get_closest_marker("guest"))
    for item in items:
        if item.get_closest_marker("guest") and config.pluginmanager.hasplugin("xdist"):
            item.add_marker(pytest.mark.xdist_group(item.module.__name__))
