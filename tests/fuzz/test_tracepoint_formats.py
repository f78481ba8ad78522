"""A tracepoint's print format is C source from an untrusted file. Valid ones print as in the kernel, and others do no harm."""
import pathlib
import struct

import pytest

import seeds
from support import perfglass

RAW_FIELDS = "[FAILED TO PARSE] prev_comm=app prev_state=2 name=eth"
HEAD = seeds.TRACEPOINT.partition(b"print fmt")[0]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed(text, **options):
    pathlib.Path("perf.data").write_bytes(seeds.with_tracepoint(text, **options))
    return [line.strip() for line in perfglass("script", "-F", "trace").stdout.splitlines()]


def with_state_two(print_format):
    """The text of an event with prev_comm "app", prev_state 2 and name "eth"."""
    return printed(HEAD + b"print fmt: " + print_format.encode() + b"\n")[1]


def test_a_sound_format_prints():
    first, second, third = printed(seeds.TRACEPOINT)
    assert (first, second) == ("app eth R 0x0 0", "app eth D 0x2 0") and " entry " in third


@pytest.mark.parametrize("print_format, expected", [
    ('"%d %d %d", 1 + REC->prev_state * 3 << 1, 20 - REC->prev_state - 3, REC->prev_state & (1 | 4 | 8)', "14 15 0"),
    ('"%d %d %d", !REC->prev_state, ~REC->prev_state, -REC->prev_state ^ 1', "0 -3 -1"),
    ('"%d", REC->prev_state < (1 < 2 ? 9 : 1)', "1"),
    ('"%s", REC->prev_state == 1 ? "one" : REC->prev_state == 2 ? "t" "wo" : "many"', "two"),
    ('"%x %hhd %lu", (u8)(REC->prev_state + 0x1fd), 255, (unsigned int)-1', "ff -1 4294967295"),
    ('"[%5d|%-4s|%04x|%#x|%.2s|%*d|%c%%]", 7, __get_str(name), 171, 16, REC->prev_comm, 3, 1, \'W\'',
     "[    7|eth |00ab|0x10|ap|  1|W%]"),
    ('"%d %d %d", sizeof(int), sizeof(REC->prev_comm), __get_dynamic_array_len(name)', "4 8 4"),
    ('"%c %x", (REC)->prev_comm[1], ((u16 *)__get_dynamic_array(name))[1]', "p 68"),
    ('"%s", __print_flags(REC->prev_state | 9, "+", { 1 << 1, "B" }, { (gfp_t)1u, "A" }, { UNKNOWN, "U" }, { -1, ((void *)0) })',
     "B+A+0x8"),
    ('"%s %s", __print_symbolic(REC->prev_state, { NET_TX_SOFTIRQ, "tx" }), __print_symbolic(5, { 1, "a" }, { })', "tx 0x5"),
    ('"%s %s", __print_hex(REC->prev_comm, REC->prev_state), __print_array(REC->prev_comm, 2, 2)', "61 70 {0x7061,0x70}"),
    ('"%s %s", __get_bitmask(name), __get_cpumask(name)', "00687465 0,2,5-6,10,12-14,19,21-22"),
    ('"%pI4 %3phC %p %p", __get_dynamic_array(name), REC->prev_comm, REC->prev_state, 0', "101.116.104.0 61:70:70 0x2 (nil)"),
])
def test_expressions_and_conversions(print_format, expected):
    assert with_state_two(print_format) == expected


@pytest.mark.parametrize("arguments", [
    "kernel_function(1)", "1 ? 2 ? 3", "REC->missing", '"unclosed', "", "sizeof(pte_t)", "REC->prev_state[0]",
    "(" * 200000, "-" * 200000 + "1", "REC->prev_state" + " + 1" * 200000, "1 ? 1 : " * 200000 + "1", "(int)" * 200000 + "1",
], ids=lambda text: text[:20])
def test_a_format_that_is_not_understood_prints_the_raw_fields(arguments):
    assert with_state_two('"%d", ' + arguments) == RAW_FIELDS


@pytest.mark.parametrize("print_format", ['"%d %d", 1', '"%n", 1', '"%', '"' + "%4000d" * 1000 + '"' + ", 1" * 1000],
                         ids=lambda text: text[:20])
def test_conversions_that_do_not_fit_print_the_raw_fields(print_format):
    assert with_state_two(print_format) == RAW_FIELDS


def test_nothing_is_read_outside_the_event():
    assert with_state_two('"%d %d", 8 / (REC->prev_state - 2), REC->prev_comm[99999]') == "0 0"
    assert with_state_two('"%s", __print_hex(__get_dynamic_array(name), 1 << 40)') == "65 74 68 00"
    assert printed(seeds.TRACEPOINT.replace(b"offset:8;", b"offset:60000;"))[1] == "eth D 0x2 0"
    assert printed(seeds.TRACEPOINT.replace(b"offset:8;", b"offset:99999999;"))[1] == "[FAILED TO PARSE] prev_state=2 name=eth"


def test_trace_printk_is_printed_from_its_packed_arguments():
    text = (b"name: bprint\nID: 300\nformat:\n\tfield:unsigned long ip;\toffset:8;\tsize:8;\tsigned:0;\n"
            b"\tfield:const char * fmt;\toffset:16;\tsize:8;\tsigned:0;\n\tfield:u32 buf[];\toffset:24;\tsize:0;\tsigned:0;\n\n"
            b'print fmt: "%ps: %s", (void *)REC->ip, REC->fmt\n')
    events = [struct.pack("=H6xQQi4sQ4x", 300, seeds.KERNEL + 1, address, -5, b"ab", 1 << 40) for address in (0x10, 0x20)]
    assert printed(text, system=b"ftrace", events=events) == ["entry: -5 ab 10000000000", "entry: (NO FORMAT FOUND at 20)"]
