"""docs/coming-from-perf.md against the commands and options that perf itself lists: each is supported, or the page names it."""
import re

import pytest

from callers import PERF_VERSIONS, real_perf
from manual import PAGES, commands, flags_in, missing_flags, option_help, options
from support import perfglass, run

pytestmark = pytest.mark.plain

PAGE = PAGES["coming-from-perf"]
# These have no lists of their own: perf passes their options on to record.
WRAPPERS = {"c2c", "c2c record", "mem record"}
# perf help takes no -h.
WITHOUT_OPTIONS = {"help"}


def perf_options(perf, command):
    """The spellings of each option in perf's usage text, such as ["-o", "--output"]."""
    usage = run(*perf, *command.split(), "-h", status=None)
    found = re.findall(r"^ {4}(?:(-\w)(?:, | )| {4}(?=--))(--[\w-]+)?", usage.stdout + usage.stderr, re.M)
    return [[flag for flag in spellings if flag] for spellings in found]


def shared_commands(perf):
    theirs = run(*perf, "--list-cmds").stdout.split()
    return [command for command in commands() if command.split()[0] in theirs and command not in WRAPPERS | WITHOUT_OPTIONS]


def refused(command):
    return {flag for name, flags in missing_flags() if name == command for flag in flags_in(flags)}


@pytest.mark.parametrize("version", PERF_VERSIONS)
def test_each_option_of_perf_is_supported_or_listed(version):
    perf = real_perf(version)
    lists = {command: perf_options(perf, command) for command in shared_commands(perf)}
    assert all(lists.values()) and len(lists["record"]) > 70 and ["-r", "--repeat"] in lists["stat"]
    unlisted = {command: [flag for spellings in found for flag in spellings if flag not in options(command) | refused(command)]
                for command, found in lists.items()}
    assert {command: flags for command, flags in unlisted.items() if flags} == {}


@pytest.mark.parametrize("version", PERF_VERSIONS)
def test_a_letter_with_another_meaning_is_among_the_differences(version):
    perf = real_perf(version)
    differences = PAGE.split("## What is missing")[0]
    for command in shared_commands(perf):
        ours = {heading[:2]: flags_in(f"{heading} {about}".replace("[no-]", "")) for heading, about in option_help(command).items()}
        for letter, name in (spellings for spellings in perf_options(perf, command) if len(spellings) == 2):
            assert letter not in ours or name in ours[letter] or f"`{command} {letter}`" in differences, f"{command} {letter} {name}"


@pytest.mark.parametrize("version", PERF_VERSIONS)
def test_each_command_of_perf_is_supported_or_listed(version):
    listed = re.findall(r"`(\w[\w-]*)`", re.search(r"It lacks these commands:(.*?)\.\s", PAGE, re.S)[1])
    ours = {command.split()[0] for command in commands()}
    assert set(run(*real_perf(version), "--list-cmds").stdout.split()) - ours <= set(listed) and not ours & set(listed)


def test_the_flags_called_missing_are_refused_by_name():
    """When you add one of these flags, take it off the page."""
    assert len(missing_flags()) > 5
    for command, flags in missing_flags():
        for flag in flags_in(flags):
            said = perfglass(*command.split(), flag, status=None).stderr
            assert f"the option {flag} is not supported" in said, f"{command} {flag}: {said}"
