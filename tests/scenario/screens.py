"""Drives the full-screen views in tmux."""
import os
import re

from support import run, tool, wait_until


class Terminal:
    def __init__(self):
        self.tmux = [tool("tmux"), "-u", "-S", os.path.abspath("tmux.socket"), "-f", "/dev/null"]

    def start(self, command):
        run(*self.tmux, "new-session", "-d", "-x", 80, "-y", 24, f"{command}; echo status $?; sleep 100")

    def shows(self, pattern, *keys, without="\0"):
        """Presses the keys, and waits until the screen matches."""
        def matches():
            screen = run(*self.tmux, "capture-pane", "-p").stdout
            return without not in screen and re.search(pattern, screen, re.S)

        if keys:
            run(*self.tmux, "send-keys", *keys)
        try:
            return wait_until(matches)
        except AssertionError as error:
            raise AssertionError(f"{pattern} is not on the screen:\n{run(*self.tmux, 'capture-pane', '-p').stdout}") from error

    def close(self):
        run(*self.tmux, "kill-server", status=None)
