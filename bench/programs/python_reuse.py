"""Makes, runs and frees one function after another, so that their code objects share an address.

A function's name says which checksum it computes, so a stale name shows. The argument is the CPU time in seconds.
"""
import random
import sys
import time
import zlib
from typing import Any

choose, made = random.Random(1).choice, 0
while time.thread_time() < float(sys.argv[1]):
    checksum = choose([zlib.crc32, zlib.adler32])
    space: dict[str, Any] = {"checksum": checksum, "data": bytes(4000)}
    exec(f"def made_{checksum.__name__[:3]}_{made:06}():\n for _ in range(300): checksum(data)", space)
    space.popitem()[1]()
    made += 1
