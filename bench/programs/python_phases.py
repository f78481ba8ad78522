"""Two phases of tiny alternating calls, for the given seconds of CPU time. It prints each phase's time as JSON.

Each function has only one caller, so a stack that mixes two moments shows as impossible.
"""
import json
import sys
import time
import zlib

DATA = bytes(600)


def leaf_a(x: int) -> int:
    return x * 3 + 1


def leaf_b(x: int) -> int:
    return x * 5 + 2


def outer_a(x: int) -> int:
    return leaf_a(x) + 1


def outer_b(x: int) -> int:
    return leaf_b(x) + 1


def tiny() -> None:
    for _ in range(9000):
        outer_a(7)
        outer_b(7)


def call_crc() -> int:
    return zlib.crc32(DATA)


def call_adler() -> int:
    return zlib.adler32(DATA)


def native() -> None:
    for _ in range(1500):
        call_crc()
        call_adler()


def main() -> None:
    spent = {"tiny": 0.0, "native": 0.0}
    while sum(spent.values()) < float(sys.argv[1]):
        for phase in tiny, native:
            start = time.thread_time()
            phase()
            spent[phase.__name__] += time.thread_time() - start
    print(json.dumps(spent))


main()
