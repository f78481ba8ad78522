"""Drives the full-screen views in tmux, and the pages in Chromium."""
import os
import pathlib
import re

import pytest

from support import ROOT, run, tool, wait_until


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
        return wait_until(matches)

    def close(self):
        run(*self.tmux, "kill-server", status=None)


def drive_page(path, steps):
    """Runs Playwright statements on `page`. Returns the texts that they passed to show(selector), and any errors."""
    (ROOT / "node_modules" / "playwright-core").exists() or pytest.skip("playwright-core is not installed")
    script = f"""(async () => {{
        const browser = await require("playwright-core").chromium.launch({{ executablePath: process.argv[1] }});
        const page = await browser.newPage();
        page.on("pageerror", (error) => console.log(error.message));
        const show = async (selector) => console.log(await page.textContent(selector));
        await page.goto(process.argv[2]);
        {steps}
        await browser.close();
    }})();"""
    return run(tool("node"), "-e", script, tool("chromium"), pathlib.Path(path).absolute().as_uri(), cwd=ROOT).stdout.splitlines()
