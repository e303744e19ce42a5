# SPDX-License-Identifier: MIT
"""Shared by the tests and their workers. Each spawned worker imports it, so it imports little."""

import contextlib
import os
import time

import morselfs

PAGE = 4096
MIB = 1 << 20
PATIENCE = 120


@contextlib.contextmanager
def fails(code, words=""):
    try:
        yield
    except OSError as error:
        assert error.errno == code, error
        assert words in str(error), error
    else:
        raise AssertionError(f"no error {code}")


def held(morsel):
    """A function that lists this process's descriptors and mappings of the morsel."""
    status = os.fstat(morsel.fileno())
    file = f" {os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x} {status.st_ino} "

    def holders():
        with open("/proc/self/maps") as maps:
            found = [line for line in maps if file in line]
        for fd in map(int, os.listdir("/proc/self/fd")):
            with contextlib.suppress(OSError):
                if os.path.samestat(os.fstat(fd), status):
                    found.append(fd)
        return found

    return holders


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def stamp(morsel, offset):
    with morsel, morsel.map() as view:
        view[offset] = 1


def fill(array, value):
    array[...] = value
    return array


def make(text):
    morsel = morselfs.create(len(text))
    morsel.map()[:] = text
    return morsel


def relay(first, inbox, outbox):
    """Exits as soon as it has sent a morsel that nobody else holds."""
    stamp(first, 0)
    stamp(inbox.get(), 1)
    outbox.put(make(b"from the worker"))


def send(outbox):
    segment = morselfs.SharedMemory(create=True, size=1)
    segment.buf[0] = 7
    outbox.put((make(b"morsel"), segment))


def try_writing(morsel):
    """Its rights, and the ways of writing that were not refused."""
    attempts = {
        "view": lambda: morsel.map().__setitem__(0, 1),
        "map": lambda: morsel.map(writable=True),
        "write": lambda: os.pwrite(morsel.fileno(), b"x", morsel.stat().start),
        "evict": morsel.evict,
    }
    worked = []
    for name, attempt in attempts.items():
        with contextlib.suppress(OSError, TypeError):
            attempt()
            worked.append(name)
    return morsel.rights, worked


def can_become_writable(array):
    with contextlib.suppress(ValueError):
        array.setflags(write=True)
    return array.flags.writeable


def stamp_segment(segment):
    segment.buf[0] += 1
    segment.close()
    return segment.name
