"""What the README, docs/ and --help say, for the tests that check them against the program."""
import functools
import re

from support import ROOT, perfglass

PAGES = {path.stem: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


def blocks(page, language):
    return [text for found, text in FENCED.findall(PAGES[page]) if found == language]


def examples(page):
    """The page's shell commands, without their comments."""
    return [line.split(" #")[0].strip() for block in blocks(page, "sh") for line in block.splitlines()]


def code_spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", FENCED.sub("", PAGES[page]))]


@functools.cache
def commands():
    return re.findall(r"^  (\w[\w-]*(?: \w+)?)  ", perfglass("--help").stdout, re.M)


@functools.cache
def option_help(command):
    """Each option's heading in --help, with its description."""
    own = perfglass(*command.split(), "--help").stdout.split("\nUsage:")[0]
    return dict(re.findall(r"^(?:  | {6})(-\S+(?: \S+)*)\s+(.+)", own, re.M))


@functools.cache
def options(command):
    """Every spelling of the command's options."""
    text = " ".join(f"{heading} {' '.join(re.findall(r'also (--[a-z-]+)[)]', about))}" for heading, about in option_help(command).items())
    return {"-h", "--help", *flags_in(text.replace("[no-]", "")), *flags_in(text.replace("[no-]", "no-"))}


def flags_in(text):
    return re.findall(r"(?<![\w%\[<-])(--[a-zA-Z][a-z0-9_-]*|-[a-zA-Z](?![\w-]))", text)


def missing_flags():
    """The rows of the table of refused flags: a command, and the text that names its flags."""
    return re.findall(r"^\| `([a-z2 -]+)` \| (.*?) \|", PAGES["coming-from-perf"].split("## What is missing")[1], re.M)
