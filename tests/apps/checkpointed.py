# SPDX-License-Identifier: MIT
"""checkpointed.py FILE STATE: a parent and its forked child that share a mapping of FILE.

They create STATE/ready and wait, to be dumped and restored. After STATE/go, each checks the old
data and what the other writes, and the parent creates STATE/done.
"""

import mmap
import os
import sys
import time

LENGTH = 8 << 20
file, state = sys.argv[1:]


def wait_until(condition):
    while not condition():
        time.sleep(0.1)


with open(file, "r+b") as opened:
    opened.truncate(LENGTH)
    # The child touches only the first of these before the dump.
    early, memory = (mmap.mmap(opened.fileno(), LENGTH) for _ in range(2))
memory[:] = b"p" * LENGTH
child = os.fork()
if not child:
    early[LENGTH // 2 :] = b"c" * (LENGTH // 2)
    os.mkdir(f"{state}/ready")

wait_until(lambda: os.path.exists(f"{state}/go"))
assert memory[2:-1] == early[2:-1] == b"p" * (LENGTH // 2 - 2) + b"c" * (LENGTH // 2 - 1)
if child:
    memory[0] = ord("P")
    assert os.waitpid(child, 0) == (child, 0)
    assert memory[-1] == ord("C")
    os.mkdir(f"{state}/done")
else:
    wait_until(lambda: memory[:2] == b"PF")
    memory[-1] = ord("C")
