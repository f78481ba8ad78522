"""Compares unwound stacks with the true ones, which tests/programs/stack_step.c finds by single-stepping."""
import pathlib
import struct
import subprocess
from typing import Callable, NamedTuple, Optional, Sequence, Union

import perf_data

# perf's numbers of the x86-64 registers that stack_step writes, in its order.
REGISTERS = [*range(9), *range(16, 24)]
BP, SP, IP = 6, 7, 8
# The kernel's default for kernel.perf_event_max_stack.
LONGEST_CHAIN = 127
PID = 9

Mapping = tuple[int, int, int, str]
Word = Union[str, pathlib.Path]
# Each frame is its address and its name, innermost first.
Frames = list[list[str]]


class State(NamedTuple):
    registers: list[int]
    callers: tuple[int, ...]
    stack: memoryview


class Outcome(NamedTuple):
    whole: list[Frames]
    truncated: list[Frames]
    wrong: list[tuple[Frames, list[str]]]


def step(stepper: Word, steps: int, *command: Word) -> tuple[list[State], list[Mapping]]:
    """Returns the command's states, and the start, size, offset and path of each of its code mappings."""
    maps = subprocess.run([stepper, "states", str(steps), *command], capture_output=True, text=True, check=True).stdout
    mappings = []
    for fields in map(str.split, maps.splitlines()):
        start, end = (int(bound, 16) for bound in fields[0].split("-"))
        if "x" in fields[1] and len(fields) == 6:
            mappings.append((start, end - start, int(fields[2], 16), fields[5]))
    data, at, states = memoryview(pathlib.Path("states").read_bytes()), 0, []
    while at < len(data):
        depth, size, *registers = struct.unpack_from(f"<{2 + len(REGISTERS)}Q", data, at)
        at += 8 * (2 + len(REGISTERS) + depth)
        states.append(State(registers, struct.unpack_from(f"<{depth}Q", data, at - 8 * depth), data[at:at + size]))
        at += size
    return states, mappings


def kernel_chain(state: State) -> list[int]:
    """What the kernel finds by following rbp, whatever that holds."""
    chain, offset = [state.registers[IP]], state.registers[BP] - state.registers[SP]
    while len(chain) < LONGEST_CHAIN and 0 <= offset <= len(state.stack) - 16:
        record, address = struct.unpack_from("<QQ", state.stack, offset)
        chain.append(address)
        offset = record - state.registers[SP]
    return [perf_data.IN_USER, *(address for address in chain if address < 2**63)]


def compare(perfglass: str, states: Sequence[State], mappings: Sequence[Mapping], registers: Sequence[int] = REGISTERS,
            copied: Optional[int] = None, chain: Callable[[State], list[int]] = lambda state: []) -> Outcome:
    """Has perfglass unwind each state from these registers and this many bytes. A truncated stack is wrong too if a frame is."""
    recording = perf_data.Recording(perf_data.CALLCHAIN | perf_data.REGS_USER | perf_data.STACK_USER,
                                    registers=sum(1 << number for number in registers), features={perf_data.ARCH: "x86_64"})
    for start, size, offset, path in mappings:
        recording.mmap(PID, path, start, size, offset)
    for time, state in enumerate(states, 1):
        recording.sample(PID, state.registers[IP], time, chain(state), stack=bytes(state.stack[:copied]),
                         registers=[state.registers[REGISTERS.index(number)] for number in registers])
    listing = subprocess.run([perfglass, "script", "-i", recording.write(), "-F", "tid,ip,sym", "--no-inline"], capture_output=True,
                             text=True, check=True).stdout
    outcome = Outcome([], [], [])
    for state, text in zip(states, listing.strip("\n").split("\n\n"), strict=True):
        frames = [line.split(None, 1) for line in text.splitlines()[1:]]
        is_truncated = frames[-1][1] == "[cut]"
        found = [int(address, 16) for address, _ in frames[:len(frames) - is_truncated]]
        truth = [state.registers[IP], *(address - 1 for address in state.callers)]
        if found != (truth[:len(found)] if is_truncated else truth):
            outcome.wrong.append((frames, [hex(address) for address in truth]))
        else:
            (outcome.truncated if is_truncated else outcome.whole).append(frames)
    return outcome
