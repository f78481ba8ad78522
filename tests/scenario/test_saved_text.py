"""Every text input, as people save it: it reads like the clean one, or a message names the cause."""
import gzip
import lzma
import os
import pathlib

import pytest

import perf_data
from graph_model import Model, as_text
from support import perfglass

KERNEL = 0xffffffff81000000
JIT = ["report", "--symfs", "."]
# By name: the text, where it goes, and the command that reads it.
INPUTS = {
    "folded": ("app;main;parse 3\napp;main;é b 4\napp;idle 1\n", "input", ["export", "--format", "folded", "-i", "input"]),
    "ftrace": (as_text(Model(2, syscalls=1).records, {"cpu", "duration", "flags"}).partition("#\n")[2], "input",
               ["graph", "report", "--json", "-i", "input"]),
    "hwlat": ("<...>-77 [001] d... 20.500000: #1 inner/outer(us): 11/12 ts:1500000000.000000001\n"
              "<...>-77 [001] d... 21.500000: #2 inner/outer(us): 40/3 ts:1500000001.000000001\n", "input",
              ["jitter", "--json", "-i", "input"]),
    "osnoise": ("osnoise/2-9 [002] .... 6.000000: 1000000 134 99.98660 100 0 0 2 0 1\n"
                "osnoise/2-9 [002] .... 7.000000: 1000000 200 99.98000 150 1 0 2 0 1\n", "input", ["jitter", "--json", "-i", "input"]),
    "timerlat": ("<idle>-0 [000] d.h1 54.029328: #1 context irq timer_latency 932 ns\n"
                 "<...>-867 [000] .... 54.029339: #1 context thread timer_latency 11700 ns\n", "input",
                 ["jitter", "--json", "-i", "input"]),
    "perf map": ("5000 40 first one\n5040 40 second\n", "tmp/perf-9.map", [*JIT, "--json", "-s", "sym", "-d", "[JIT] tid 9"]),
    "kallsyms": (f"{KERNEL:x} T _text\n{KERNEL + 16:x} t inner\n{KERNEL + 64:x} T outer\n{KERNEL + 128:x} T _etext\n", "input",
                 [*JIT, "--json", "--kallsyms", "input", "-d", "[kernel.kallsyms]"]),
}
EXPECTED = {"folded": "app;main;é b 4\n", "ftrace": '"x64_sys_call"', "hwlat": '"gap_ns":52000', "osnoise": '"gap_ns":334000',
            "timerlat": '"gap_ns":11700', "perf map": '"first one"', "kallsyms": '"inner"'}
ALIKE = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "CRLF twice": lambda text: text.replace("\n", "\r\r\n"),
    "byte order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n\n" + text.replace("\n", "\n\n"),
    "title": lambda text: "Taken on the test box, run 3\n\n" + text,
    "prompt": lambda text: "$ cat the-file\n" + text + "$ \n",
    "prompt with a host": lambda text: "ann@db7:~/my src$ head -n 100\n" + text + "ann@db7:~/my src$ \n",
    "prompt of root": lambda text: "[root@db7 ~]# head -n 100\n" + text + "[root@db7 ~]#\n",
    "prompt of zsh": lambda text: "ann@mac src % head -n 100\n" + text + "ann@mac src % \n",
    "prompt of PowerShell": lambda text: "PS C:\\Users\\ann> gc x -Head 100\n" + text + "PS C:\\Users\\ann>\n",
    "no last line end": lambda text: text.rstrip("\n"),
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
    "indented": lambda text: "".join("    " + line for line in text.splitlines(True)),
    "code fence": lambda text: "```\n" + text + "```\n",
    "code fence of tildes": lambda text: "~~~\n" + text + "~~~\n",
}
ENCODED = {
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip and a line end": lambda text: gzip.compress(text.encode()) + b"\r\n",
    "cat -n": lambda text: "".join(f"{number:6}\t{line}" for number, line in enumerate(text.splitlines(True), 99)).encode(),
    "log": lambda text: "".join(f"2027-01-02T10:00:00.1234567Z {line}" for line in text.splitlines(True)).encode("utf-8-sig"),
}


def read(name, contents, status=0):
    _, path, command = INPUTS[name]
    recording = perf_data.Recording()
    recording.mmap(9, "//anon", 0x5000, 0x1000)
    recording.mmap(-1, "[kernel.kallsyms]_text", KERNEL, 128, KERNEL)
    for address in (0x5008, 0x5048, KERNEL + 20, KERNEL + 70):
        recording.sample(9, address, 1)
    recording.write()
    os.makedirs("tmp", exist_ok=True)
    pathlib.Path(path).write_bytes(contents)
    return perfglass(*command, status=status)


@pytest.mark.parametrize("name", INPUTS)
def test_it_reads_like_the_clean_text(name):
    text = INPUTS[name][0]
    clean = read(name, text.encode()).stdout
    assert EXPECTED[name] in clean
    results = {form: read(name, change(text).encode(), status=None) for form, change in ALIKE.items()}
    assert [form for form, result in results.items() if (result.returncode, result.stdout) != (0, clean)] == []


@pytest.mark.parametrize("name", sorted(INPUTS.keys() - {"perf map"}))
def test_it_may_be_compressed_or_utf_16_or_have_a_margin(name):
    text = INPUTS[name][0]
    clean = read(name, text.encode()).stdout
    assert [form for form, change in ENCODED.items() if read(name, change(text)).stdout != clean] == []


@pytest.mark.parametrize("text", ["7\tw;a 1\n9\tw;b 2\n", "7:w;a 1\n8:w;b 2\n", "a@plt 1\nb$ 2\nf@v1;g$ 3\n"])
def test_a_stack_may_resemble_a_margin_or_a_prompt(text):
    assert read("folded", text.encode()).stdout == text.replace("\t", "\\x09")


@pytest.mark.parametrize("name", INPUTS)
def test_a_message_names_the_cause(name):
    result = read(name, lzma.compress(9 * INPUTS[name][0].encode()), status=0 if name in ("perf map", "kallsyms") else 1)
    assert "compressed" in result.stdout + result.stderr


def test_a_perf_map_is_read_as_its_runtime_writes_it():
    assert "UTF-16" in read("perf map", INPUTS["perf map"][0].encode("utf-16")).stdout


def test_kallsyms_copied_without_privilege():
    assert "again as root" in read("kallsyms", b"0000000000000000 T _text\n0000000000000000 t inner\n").stdout
