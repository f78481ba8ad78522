"""Folded text as other tools and people write it: the right counts, or a message that names the line."""
import pathlib
import re

import pytest

from support import parse_folded, perfglass, run

STACKS = "main;a 30\nmain;b 10\n"
READ = {"main;a": 30, "main;b": 10}


def export(text, status=0):
    return perfglass("export", "--format", "folded", "-i", "-", input=text, status=status)


def counts(result):
    return {";".join(stack): count for stack, count in parse_folded(result.stdout).items()}


@pytest.mark.parametrize("written, value", [
    ("3.5e+09", 3500000000), ("1E3", 1000), ("12,000", 12000), ("1,234,567", 1234567), ("1.234.567", 1234567), ("12,34,567", 1234567),
    ("12'000", 12000), ("12_000", 12000), ("12\u00a0000", 12000), ("12\u202f000", 12000), ("1,200.00", 1200), ("1.200,00", 1200),
    ("+7", 7), ("7.", 7), ("7.0", 7), ("007", 7), ("1,5e3", 1500), ("9007199254740993", 2**53 + 1), ("7\u00a0", 7)])
def test_a_count_is_read_as_written(written, value):
    result = export(f"main;first {written}\nmain;b 10\n")
    assert counts(result) == {"main;first": value, "main;b": 10} and "line" not in result.stderr


@pytest.mark.parametrize("written, values", [
    ("0.4 0.45 .6", [40, 45, 60]), ("0,4 1,250 2", [400, 1250, 2000]), ("1e-9 2.5e-9", [10, 25]), ("1.250 0.5 3", [1250, 500, 3000]),
    ("0.30000000000000004 0.1", [300000, 100000]), ("1.500 2.250", [1500, 2250]), ("1.500 2.000.000", [1500, 2000000])])
def test_fractions_keep_their_proportions(written, values):
    assert list(counts(export("".join(f"main;f{i} {count}\n" for i, count in enumerate(written.split())))).values()) == values


def test_neighbours_that_begin_alike():
    stacks = {"a;b": 1, "a;bc": 2, "a;bc;d": 3, "a;b;d": 4, "a": 5, "ab;c": 6}
    assert counts(export("".join(f"{stack} {count}\n" for stack, count in stacks.items()) + "ab;;c; 1\nab;; 2\n")) == {
        **stacks, "ab;c": 7, "ab": 2}


def test_merged_inputs_share_one_scale():
    pathlib.Path("whole").write_text("main;a 2\n")
    pathlib.Path("half").write_text("main;b 0.5\n")
    for first, second in (("whole", "half"), ("half", "whole")):
        result = perfglass("export", "--format", "folded", "-i", first, "-i", second)
        assert counts(result) == {"main;a": 20, "main;b": 5} and "multiplied by 1e1" in result.stderr


@pytest.mark.parametrize("title", ["Profile taken 2 Jan 2027", "January 2027", "Profile of run 3", "Samples: 40", "Total 40",
                                   "My profile (release build) 2", "Web server; taken in 2027"])
def test_a_title_is_no_stack(title):
    result = export(f"{title}\n{STACKS}")
    assert counts(result) == READ and f'line 1 ("{title}")' in result.stderr


@pytest.mark.parametrize("footer, is_named", [
    ("Total 40", False), ("total 40", False), ("TOTAL:\t40", False), ("Grand total 40.0", False), ("sum 40", False), ("Total 99", True),
    ("total 99", True), ("Total samples: 99", True), ("Gesamt 40", True), ("Page 1 of 3", True), ("Exported 2 Jan 2027", True)])
def test_a_footer_is_no_stack(footer, is_named):
    result = export(f"{STACKS}{footer}\n")
    assert counts(result) == READ and ("line 3" in result.stderr) == is_named


def test_titles_and_totals_of_joined_files_and_of_flat_ones():
    assert counts(export(f"Taken in 2027\n{STACKS}Total 40\n" * 2)) == {"main;a": 60, "main;b": 20}
    assert counts(export("Taken in 2027\na 3\nb c 4\nTotal 7\n")) == {"a": 3, "b c": 4}


@pytest.mark.parametrize("line", ["main 2027", "idle 40", "sum 7", "Idle 5", "operator new(unsigned long) 2027", "[too short to sample] 9",
                                  "Total::add 3", "total_size 40", "main;Total 40", "main;in 2 Jan 2027x 5"])
def test_a_stack_that_resembles_one_is_kept(line):
    name, count = line.rsplit(" ", 1)
    for text in (f"{line}\n{STACKS}", f"{STACKS}{line}\n"):
        assert counts(export(text)) == {**READ, name: int(count)}


def test_a_root_with_a_blank_and_a_marked_total_are_stacks():
    assert counts(export("Web Content 2027\nWeb Content;a 3\nTotal; 5\n")) == {"Web Content": 2027, "Web Content;a": 3, "Total": 5}


def test_cells_from_a_spreadsheet():
    assert counts(export('"main;a"\t30\nmain;b\u00a010\n')) == READ
    assert counts(export("My profile;;\n;;\nmain; a 30\nmain ;b 10\n------\nTotal 40\n")) == READ


@pytest.mark.parametrize("text, line, cause", [
    ("# two runs\nmain;a 30 50\nmain;b 10 50\n", 2, "two numbers"), ("main;a\t0.3\t0.5\nmain;b\t1\t2\nmain;c\t3\n", 1, "two numbers"),
    (STACKS + "main;c 12 000\n", 3, "space inside"), (STACKS + "main;c 12 345\n", 3, "space inside"),
    (STACKS + "main;c 12.000\n", 3, "thousands separator"), ("a;b 0.5\na;c 0,5\na;d 1,000\n", 3, "thousands separator"),
    ("main;c -5\n" + STACKS, 1, "negative"), (STACKS + "main;c 1e30\n", 3, "the limit"), ("a;b 9e18\na;c 9e18\n", 2, "the limit"),
    ("Total 40\n", 1, "no stacks"), ("\nmain;a 30ms\nmain;b 10ms\n", 2, "without a unit"), ("main;a,30\nmain;b,10\n", 1, "a blank")])
def test_a_refusal_names_the_line(text, line, cause):
    message = export(text, status=1).stderr
    assert re.search(rf"[Ll]ine {line}\b", message) and cause in message


@pytest.mark.parametrize("line", ["main;c 12ms", "main;c", "main;c NaN", "main;c 1,2,3", "main;c 0x10", "main;c 40%", "main 12ms"])
def test_a_first_line_without_a_count_is_named(line):
    result = export(f"{line}\n{STACKS}", status=3)
    assert counts(result) == READ and "line 1." in result.stderr


def test_a_name_may_end_in_a_number():
    result = export(STACKS + "main;worker 3 7\n")
    assert counts(result) == {**READ, "main;worker 3": 7} and "line 3" in result.stderr
    result = export("main;worker 3\t7\n")
    assert counts(result) == {"main;worker 3": 7} and "line" not in result.stderr


def test_the_remedy_for_two_counts_works():
    text = "main;a b 30 50\nmain;c 10 50\n"
    scripts = re.findall(r"sed -E '(.*?)'", export(text, status=1).stderr)
    assert [counts(export(run("sed", "-E", script, input=text).stdout)) for script in scripts] == [
        {"main;a b": 30, "main;c": 10}, {"main;a b": 50, "main;c": 50}]
