"""The ways in which Intel's CPUs get the packets around an overflow wrong, by the names of their errata."""
import pytest

from pt_builder import FIRST_PID, Options, Trace
from pt_encoder import FUP, MODE, OVF, PSB, PSBEND, TIP, TIP_PGD, TIP_PGE, TNT_8, Encoder, packet
from test_pt_decode import after_branch, instructions, is_same, paths, script

ELSEWHERE = 0x7e0000001000


def whole(kind, ip):
    return packet(kind, "IQ", 6, ip)


def compressed(kind, ip):
    return packet(kind, "IQ", 1, ip & 0xffff)


BITS = packet(TNT_8, "BQ", 3, 5)
# For each, the packets in place of OVF and a FUP with the address at which tracing goes on.
ERRATA = {
    "SKD007": lambda ip: b"\x37" + packet(OVF) + whole(FUP, ip),
    "SKD010, target": lambda ip: packet(OVF) + whole(TIP, ip),
    "SKD010, bits": lambda ip: packet(OVF) + BITS + whole(TIP, ip),
    "SKD010, compressed target": lambda ip: packet(OVF) + compressed(TIP, ip + 1) + BITS + whole(TIP, ip),
    "SKD010, interrupt": lambda ip: packet(OVF) + BITS + whole(FUP, ip + 1) + packet(TIP_PGD, "IQ", 0, 0) + compressed(TIP_PGE, ip),
    "APL11": lambda ip: packet(OVF) + whole(TIP_PGD, ELSEWHERE) + whole(TIP_PGE, ip),
    "APL12": lambda ip: packet(OVF) + whole(FUP, ELSEWHERE) + whole(TIP_PGE, ip),
    "APL12, header": lambda ip: (packet(OVF) + whole(FUP, ELSEWHERE) + packet(PSB) + packet(MODE, "II", 0, 1) + packet(PSBEND)
                                 + whole(TIP_PGE, ip)),
}


@pytest.mark.parametrize("erratum", ERRATA)
def test_decoding_goes_on_as_after_any_overflow(erratum, monkeypatch):
    def overflow(encoder, ip):
        encoder.data += ERRATA[erratum](ip)
        encoder.last_ip, encoder.returns = ip, []

    path = paths()[:after_branch("leaf") + 3000]
    monkeypatch.setattr(Encoder, "overflow", overflow)
    trace = Trace(path, Options(incidents={after_branch("leaf"): ("overflow", 700)}))
    trace.save()
    assert is_same(instructions()[FIRST_PID], trace.truth[FIRST_PID])
    assert ["Overflow" in line for line in script("--itrace=e").splitlines()] == [True]
    assert f"{ELSEWHERE:x}" not in script("--itrace=b", "-F", "ip,addr")
