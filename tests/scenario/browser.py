"""Drives the pages in Chromium or Firefox, through Playwright. Starting a browser is slow, so all tests share one, and its one tab."""
import json
import os
import pathlib
import shutil
import subprocess

import pytest

from support import ROOT, tool


class Method:
    """A member of Playwright's page, such as `click` or `keyboard.press`. It takes the arguments that it takes in JavaScript."""

    def __init__(self, browser, path):
        self.browser, self.path = browser, path

    def __getattr__(self, name):
        return Method(self.browser, [*self.path, name])

    def __call__(self, *parameters):
        return self.browser.call(self.path, parameters)


class Tab(Method):
    """Playwright's page, with shortcuts for reading what it shows."""

    def text(self, selector):
        return self.innerText(selector)

    def each(self, selector, function):
        """The results of a JavaScript function for each element that matches."""
        return self.browser.call(["evaluateEach"], [selector, function])

    def texts(self, selector):
        return self.each(selector, "(each) => each.textContent")

    def rows(self, selector):
        """The cells of the table inside this element, without its headings."""
        return self.each(f"{selector} tbody tr", "(row) => [...row.cells].map((cell) => cell.textContent)")

    def box(self, selector):
        """The first match's x, y, width, height, left, right, top and bottom in the window."""
        return self.each(selector, "(each) => each.getBoundingClientRect().toJSON()")[0]

    def back(self):
        """Goes back one step within the page. In Firefox, Playwright's `goBack` hangs if the earlier URL has no fragment."""
        self.evaluate("new Promise((resolve) => { addEventListener('popstate', () => resolve(), { once: true }); history.back(); })")

    def show_all_rows(self):
        self.each(".table > button", "(more) => { while (!more.hidden) more.click(); }")

    def broken_words(self):
        """The words and addresses in table cells that are split over two lines. Also checks that the page is no wider than the window."""
        assert self.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return [word for words in self.each("td, th", """(cell) => {
            const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), range = new Range(), broken = [];
            while (texts.nextNode())
                for (const { 0: word, index } of texts.currentNode.data.matchAll(/\\w+/g)) {
                    range.setStart(texts.currentNode, index);
                    range.setEnd(texts.currentNode, index + word.length);
                    if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word);
                }
            return broken;
        }""") for word in words]


def data_of(path):
    """The data that a page embeds, for the checks that need no browser."""
    return json.loads(pathlib.Path(path).read_text().split('id="data">')[1].split("</script>")[0])


def as_in_text(shown):
    """A page writes microseconds with a Greek letter, and the text views do not."""
    return shown.replace("\u00b5s", "us")


class Browser:
    def __init__(self, name, home):
        (ROOT / "node_modules" / "playwright-core").exists() or pytest.skip("playwright-core is not installed")
        self.name, self.allows_faults = name, False
        executable = (name == "firefox" and shutil.which("firefox-esr")) or tool(name)
        self.server = subprocess.Popen([tool("node"), ROOT / "tests" / "scenario" / "browser_server.js", name, executable], text=True,
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=home, env={**os.environ, "HOME": str(home)})

    def call(self, path, parameters):
        print(json.dumps({"path": path, "parameters": parameters}), file=self.server.stdin, flush=True)
        line = self.server.stdout.readline()
        assert line, f"{self.name} has ended"
        answer = json.loads(line)
        assert self.allows_faults or not answer["faults"], answer["faults"]
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def open(self, path, fragment="", width=1280, height=720, scheme="light", allows_faults=False):
        """Loads a file. From then on a script error or a request fails the test, unless `allows_faults` is set."""
        tab = Tab(self, [])
        # Without this, a URL that differs only in its fragment would not be loaded again.
        tab.goto("about:blank")
        self.allows_faults = allows_faults
        tab.setViewportSize({"width": width, "height": height})
        tab.emulateMedia({"colorScheme": scheme})
        tab.goto(pathlib.Path(path).absolute().as_uri() + fragment)
        return tab

    def check_faults(self):
        """Faults are reported with the next answer, so those of a test's last step need one more call."""
        self.call(["evaluate"], ["0"])

    def close(self):
        self.server.communicate()
