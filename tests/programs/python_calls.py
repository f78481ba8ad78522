"""Reaches an action through known callers, one of which is the C library's qsort. The tests find each line by its comment.

    spin SECONDS  uses that much CPU time
    wait FD       blocks a thread, a forked child and a recursion on standard input; after a byte on FD, another thread on the GIL
"""
import ctypes
import os
import sys
import threading
import time

LIBC = ctypes.CDLL(None)
PR_SET_NAME = 15


class Sorter:
    def __init__(self, action):
        self.action = action
        self.sort()  # __init__

    def sort(self):
        compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(self.compare)
        LIBC.qsort((ctypes.c_int * 2)(), 2, ctypes.sizeof(ctypes.c_int), compare)  # sort

    def compare(self, left, right):
        return sum(größe_値(self.action))  # compare


def größe_値(action):
    yield 0
    action()  # größe_値


def spin():
    end = time.thread_time() + float(sys.argv[2])
    while time.thread_time() < end:
        sum(range(20000))  # spin


def wait():
    os.read(0, 1)  # wait


def recurse(depth):
    return recurse(depth - 1) if depth else wait()


def start(name, action):
    def run():
        LIBC.prctl(PR_SET_NAME, name)
        action()
    thread = threading.Thread(target=run)
    thread.start()
    return thread


def want_gil(named):
    LIBC.prctl(PR_SET_NAME, b"wants")
    named.set()
    while not finished:
        pass


def hold_gil():
    """A function of a PyDLL is called with the GIL held."""
    ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)


def wait_in_every_way():
    global finished
    finished = False
    if not os.fork():
        LIBC.prctl(PR_SET_NAME, b"child")
        Sorter(wait)
        os._exit(0)
    threads = [start(b"thread", lambda: Sorter(wait)), start(b"deep", lambda: recurse(60))]
    # The test sends this once those are blocked, as they could not get there without the GIL.
    os.read(int(sys.argv[2]), 1)
    named = threading.Event()
    threads.append(start(b"starting", lambda: want_gil(named)))
    named.wait()
    hold_gil()
    finished = True
    for thread in threads:
        thread.join()
    os.wait()


if sys.argv[1] == "spin":
    print("started", flush=True)
    Sorter(spin)  # <module>
    for shell_code in sys.argv[3:]:
        os.system(shell_code)
        Sorter(spin)
else:
    wait_in_every_way()
