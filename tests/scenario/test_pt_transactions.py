"""script --itrace=x, and the command line that lists every instruction around a gap."""
from pt_builder import FIRST_PID, Options, Trace
from support import as_json, run, tool
from test_pt_decode import after_branch, paths, script, steps

CHANGES = ["begin", "commit", "begin", "abort"]


def with_transactions():
    places = [after_branch("leaf", occurrence) for occurrence in range(20, 20 + len(CHANGES))]
    traced = Trace(paths(), Options(psb_period=1 << 30, incidents={place: (change,) for place, change in zip(places, CHANGES)}))
    traced.save()
    return traced, [steps()[place].ip for place in places]


def test_transactions_are_listed_where_they_happened():
    _, addresses = with_transactions()
    samples = as_json("script", "-i", "perf.data", "--itrace=x")["samples"]
    assert [sample["transaction"] for sample in samples] == CHANGES
    assert [int(line, 16) for line in script("--itrace=x", "-F", "ip").split()] == addresses
    assert "transactions" not in script("--itrace=b", "-F", "event")


def test_perf_lists_the_same_transactions():
    with_transactions()
    arguments = ["--itrace=xe", "-F", "tid,period,event,ip"]
    assert script(*arguments).split() == run(tool("perf"), "script", "-i", "perf.data", *arguments).stdout.split()


def test_every_instruction_with_its_disassembly():
    traced, _ = with_transactions()
    text = script("--itrace=i0nsxe", "-F", "event,ip,asm")
    assert text == script("--itrace=i1ixe", "-F", "event,ip,disasm")
    lines = [line.split() for line in text.splitlines() if "instructions" in line]
    assert [int(words[1], 16) for words in lines] == traced.truth[FIRST_PID] and all(words[2:] for words in lines)
