"""One CPU's trace hardware, as the Intel SDM describes it. libipt's encoder makes the bytes."""
import ctypes
import ctypes.util
import functools
import struct

PAD, PSB, PSBEND, FUP, TIP, TIP_PGE, TIP_PGD, TNT_8, TNT_64, MODE, PIP, VMCS, CBR, TSC, TMA, MTC, CYC, STOP, OVF = range(2, 21)
PTW = 26
# A TSC of 2 GHz, a crystal of 25 MHz, and an MTC packet every 320 ns.
NOMINAL_RATIO, TICKS_PER_CRYSTAL, MTC_SHIFT = 20, 80, 3
MTC_TICKS = TICKS_PER_CRYSTAL << MTC_SHIFT
HARDWARE_STACK = 64


@functools.cache
def libipt():
    library = ctypes.CDLL(ctypes.util.find_library("ipt"))
    library.pt_alloc_encoder.restype = ctypes.c_void_p
    room = ctypes.create_string_buffer(32)
    start = ctypes.addressof(room)
    return library, ctypes.c_void_p(library.pt_alloc_encoder(struct.pack("QQQ", 24, start, start + len(room)))), room


@functools.lru_cache(maxsize=1 << 16)
def packet(kind, layout="", *values):
    """`layout` is that of the packet's member in the union of struct pt_packet."""
    library, encoder, room = libipt()
    library.pt_enc_sync_set(encoder, ctypes.c_uint64(0))
    size = library.pt_enc_next(encoder, struct.pack("Q" + layout, kind, *values).ljust(32, b"\0"))
    assert size > 0, f"libipt refuses packet {kind} {values}"
    return room.raw[:size]


class Encoder:
    def __init__(self, timing, deferred, compress_returns, long_tnt):
        self.timing, self.deferred, self.compress_returns = timing, deferred, compress_returns
        self.tnt_size = 47 if long_tnt else 6
        self.data = bytearray()
        self.bits, self.tips, self.returns = [], [], []
        self.last_ip = self.last_psb = self.ticks = self.cycles = 0
        self.ratio = NOMINAL_RATIO

    def cyc(self):
        if self.timing == "cyc" and self.cycles >= 1:
            self.data += packet(CYC, "Q", int(self.cycles))
            self.cycles %= 1

    def address(self, kind, ip):
        if ip is None:
            self.data += packet(kind, "IQ", 0, 0)
            return
        differing = ip ^ self.last_ip
        form, width = (1, 16) if differing < 1 << 16 else (2, 32) if differing < 1 << 32 else (3, 48)
        self.data += packet(kind, "IQ", form, ip & (1 << width) - 1)
        self.last_ip = ip

    def flush(self):
        if self.bits:
            self.cyc()
            self.data += packet(TNT_8 if len(self.bits) <= 6 else TNT_64, "BQ", len(self.bits), int("".join(self.bits), 2))
        for ip in self.tips:
            self.address(TIP, ip)
        self.bits, self.tips = [], []

    def bit(self, taken):
        self.bits.append("01"[taken])
        if len(self.bits) == self.tnt_size:
            self.flush()

    def send(self, kind, ip):
        self.flush()
        self.cyc()
        self.address(kind, ip)

    def indirect(self, target):
        if self.deferred and self.bits:
            self.tips.append(target)
        else:
            self.send(TIP, target)

    def call(self, behind):
        self.returns = self.returns[1 - HARDWARE_STACK:] + [behind]

    def ret(self, target):
        if self.returns and self.returns.pop() == target and self.compress_returns:
            self.bit(True)
        else:
            self.send(TIP, target)

    def pass_time(self, ticks, clock_runs=True):
        while ticks:
            step = min(ticks, MTC_TICKS - self.ticks % MTC_TICKS)
            ticks -= step
            self.ticks += step
            self.cycles += step * self.ratio / NOMINAL_RATIO * clock_runs
            if self.ticks % MTC_TICKS == 0 and self.timing in ("mtc", "cyc"):
                self.flush()
                self.cyc()
                self.data += packet(MTC, "B", self.ticks // MTC_TICKS & 255)

    def set_ratio(self, ratio):
        self.flush()
        self.cyc()
        self.ratio = ratio
        self.data += packet(CBR, "B", ratio)

    def psb(self, ip):
        """`ip` is None while tracing is off."""
        self.flush()
        self.cyc()
        self.last_psb, self.last_ip, self.returns = len(self.data), 0, []
        self.data += packet(PSB)
        if self.timing:
            self.data += packet(TSC, "Q", self.ticks)
        if self.timing in ("mtc", "cyc"):
            self.data += packet(TMA, "HH", self.ticks // TICKS_PER_CRYSTAL & 0xffff, self.ticks % TICKS_PER_CRYSTAL)
        self.data += packet(CBR, "B", self.ratio) + packet(MODE, "II", 0, 1)
        if ip is not None:
            self.address(FUP, ip)
        self.data += packet(PSBEND) + packet(PAD)

    def overflow(self, ip):
        self.data += packet(OVF) + packet(FUP, "IQ", 6, ip)
        self.last_ip, self.returns = ip, []

    def transaction(self, change, ip):
        """An abort goes on at the address where it happened."""
        self.flush()
        self.data += packet(MODE, "II", 0x20, {"commit": 0, "begin": 1, "abort": 2}[change])
        self.address(FUP, ip)
        if change == "abort":
            self.address(TIP, ip)

    def write(self, payload, ip):
        self.flush()
        self.data += packet(PTW, "QH", payload, 0x101)
        self.address(FUP, ip)
