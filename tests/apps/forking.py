# SPDX-License-Identifier: MIT
"""Workers that multiprocessing has forked read what their parent held then, and change nothing."""

import hashlib
import multiprocessing
from pathlib import Path

WORKERS = 3


def counter(name):
    return int(Path("/sys/fs/morselfs", name).read_text())


def digest():
    return hashlib.md5(large + b"".join(small.values())).hexdigest()


def overwrite():
    large[::4096] = b"x" * (len(large) // 4096)
    small.update(dict.fromkeys(range(0, len(small), 7), b"changed"))


def work():
    overwritten.wait()
    seen = digest()
    large[1::4096] = b"y" * (len(large) // 4096)
    results.put((seen, counter("heaps")))


large = bytearray(b"0123456789abcdef") * (1 << 20)
small = {n: b"%d" % n * 20 for n in range(20000)}
assert counter("frames") * 4096 > len(large)
at_fork = digest()

context = multiprocessing.get_context("fork")
overwritten, results = context.Event(), context.Queue()
workers = [context.Process(target=work) for _ in range(WORKERS)]
for worker in workers:
    worker.start()
overwrite()
afterwards = digest()
overwritten.set()
seen, heaps = zip(*(results.get() for _ in workers), strict=True)
for worker in workers:
    worker.join()

assert set(seen) == {at_fork}
assert digest() == afterwards != at_fork
assert max(heaps) > 1
