"""Unwinding arm64 stack dumps that are written here, word by word. test_kernels.py has real ones, from an emulated machine."""
import functools
import struct

import pytest

import perf_data
from support import build_directory, folded, run, tool
from test_reading import code_of

# Only the call frame information (CFI) matters, since nothing runs this. A return address is the function's address plus CALL.
SOURCE = """
    .macro function name; .globl \\name; .type \\name, %function; .balign 128; \\name:; .endm
    .macro end name; nop; nop; nop; nop; .size \\name, . - \\name; .endm
    .macro with_cfi name; function \\name; .cfi_startproc; .endm
    .macro end_cfi name; end \\name; .cfi_endproc; .endm
    // As gcc lays it out, with the frame record at the bottom of a 64-byte frame.
    .macro framed name; with_cfi \\name; .cfi_negate_ra_state; .cfi_def_cfa_offset 64; .cfi_offset x29, -64; .cfi_offset x30, -56
        end_cfi \\name; .endm
    with_cfi _start; .cfi_undefined x30; end_cfi _start
    framed outer
    framed inner
    with_cfi leaf; end_cfi leaf
    with_cfi handler; end_cfi handler
    // As in glibc's _dl_runtime_resolve, the return address lies above the frame.
    with_cfi resolver; .cfi_offset x30, 8; .cfi_def_cfa_offset 32; end_cfi resolver
    function no_cfi; end no_cfi
    function padding; end padding
    function trampoline; end trampoline
"""
CALL = 8
FRAME = 64
# struct rt_sigframe, as the kernel's asm/sigcontext.h and asm/ucontext.h give it.
SIGINFO, UCONTEXT_HEAD, RESERVED, FPSIMD_MAGIC = 128, 176, 4096, 0x46508001


@functools.cache
def binary():
    path = f"{build_directory().name}/arm64-frames"
    run(tool("clang"), "--target=aarch64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld", "-x", "assembler", "-", "-o", path,
        input=SOURCE)
    return path


class Thread:
    """The registers and the stack of a thread in which _start has called outer, and outer has called inner."""

    def __init__(self, address_bits=48):
        self.offset, address, symbols = code_of(binary())
        # As under Linux, the program lies at two thirds of the address space, and the stack at its top.
        self.load_address = (2**address_bits // 3 * 2 & ~0xffff) + address % 0x10000
        self.addresses = {name: value - address + self.load_address for name, value in symbols.items()}
        self.signature = 2**55 - 2**address_bits
        self.sp, self.fp, self.lr, self.stack = 2**address_bits - 0x10000, 0, 0, b""
        self.call_from("_start")
        for name in ("outer", "inner"):
            self.push_frame()
            self.call_from(name)

    def push(self, data):
        self.stack = data + self.stack
        self.sp -= len(data)

    def call_from(self, name):
        self.lr = self.addresses[name] + CALL

    def push_frame(self):
        self.push(struct.pack("<QQ", self.fp, self.lr | self.signature).ljust(FRAME, b"\0"))
        self.fp = self.sp

    def registers(self, name):
        return [0] * 29 + [self.fp, self.lr, self.sp, self.addresses[name] + 4]

    def deliver_signal(self, interrupted, extra_state=0):
        context = struct.pack("<Q33QQ8x", 0, *self.registers(interrupted), 0)
        self.push(struct.pack("<QQ", self.fp, self.lr))
        self.fp = self.sp
        self.push(bytes(SIGINFO + UCONTEXT_HEAD) + context + struct.pack("<II", FPSIMD_MAGIC, 528).ljust(RESERVED + extra_state, b"\0"))
        self.lr = self.addresses["trampoline"]

    def chain(self, name):
        """What the kernel finds by following the frame pointers."""
        chain, frame = [perf_data.IN_USER, self.addresses[name] + 4], self.fp
        while frame:
            frame, address = struct.unpack_from("<QQ", self.stack, frame - self.sp)
            chain.append(address & ~self.signature)
        return chain

    def sampled_in(self, name, method="dwarf"):
        """The functions that perfglass finds above _start, outer and inner."""
        if method == "dwarf":
            fields, mask, content = perf_data.STACK_USER, 2**33 - 1, {"registers": self.registers(name), "stack": self.stack}
        else:
            fields, mask, content = 0, 1 << 30, {"registers": [self.lr], "chain": self.chain(name)}
        recording = perf_data.Recording(perf_data.CALLCHAIN | perf_data.REGS_USER | fields, registers=mask,
                                        features={perf_data.ARCH: "aarch64"})
        recording.mmap(9, binary(), self.load_address, 0x1000, self.offset)
        recording.sample(9, self.addresses[name] + 4, 1, **content)
        [stack] = folded(path=recording.write())
        assert stack[:4] == (":9", "_start", "outer", "inner")
        return stack[4:]


@pytest.mark.parametrize("address_bits", [36, 39, 42, 47, 48, 52])
def test_signatures_are_removed_whatever_the_size_of_the_address_space(address_bits):
    assert Thread(address_bits).sampled_in("leaf") == ("leaf",)


@pytest.mark.parametrize("extra_state", [0, 8192])
def test_a_signal_frame_leads_to_the_interrupted_function(extra_state):
    thread = Thread()
    thread.deliver_signal("leaf", extra_state)
    assert thread.sampled_in("handler") == ("leaf", "trampoline", "handler")
    assert thread.sampled_in("trampoline") == ("leaf", "trampoline")


def test_a_signal_may_interrupt_a_handler_and_a_handler_may_have_no_cfi():
    thread = Thread()
    thread.deliver_signal("leaf")
    thread.deliver_signal("handler")
    thread.push_frame()
    assert thread.sampled_in("no_cfi") == ("leaf", "trampoline", "handler", "trampoline", "no_cfi")


@pytest.mark.parametrize("method", ["dwarf", "fp"])
def test_the_caller_of_a_function_without_cfi_is_found_at_each_stage(method):
    thread = Thread()
    assert thread.sampled_in("no_cfi", method) == ("no_cfi",)
    thread.push(bytes(32))
    assert thread.sampled_in("no_cfi", method) == ("no_cfi",)
    thread.push_frame()
    assert thread.sampled_in("no_cfi", method) == ("no_cfi",)
    thread.call_from("no_cfi")
    assert thread.sampled_in("leaf", method) == ("no_cfi", "leaf")
    assert thread.sampled_in("no_cfi", method) == ("no_cfi",)


def test_the_link_register_completes_a_chain_only_in_a_function_without_a_frame():
    thread = Thread()
    assert thread.sampled_in("inner", "fp") == ()
    thread.lr |= thread.signature
    assert thread.sampled_in("leaf", "fp") == ("leaf",)


def test_the_words_that_lazy_binding_pushes_are_skipped():
    thread = Thread()
    thread.push(bytes(32) + struct.pack("<QQ", 0, thread.lr))
    thread.call_from("resolver")
    assert thread.sampled_in("leaf") == ("resolver", "leaf")
