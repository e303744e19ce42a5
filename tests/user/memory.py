# SPDX-License-Identifier: MIT
"""Looking at mapped memory that may be gone, and at the morsels behind it."""

import contextlib
import ctypes
import errno
import itertools
import os
import random
import signal

import product as lib

PAGE = 4096
OLD, NEW = (random.Random(seed).randbytes(2 * lib.MIB + 2 * PAGE + 5) for seed in (1, 2))

libc = ctypes.CDLL(None, use_errno=True)


def stat(fd):
    result = lib.Stat()
    lib.get_stat(fd, result)
    return result


def present(fd, first, count):
    bitmap = ctypes.create_string_buffer(b"\xff" * ((count + 7) // 8))
    lib.present(fd, first, count, bitmap)
    return [first + i for i in range(count) if bitmap.raw[i // 8] >> i % 8 & 1]


def id_of(fd, rights=lib.READ):
    token = lib.Id()
    lib.get_id(fd, rights, token)
    return token


def peek(address, length=1):
    """The bytes, or None where reading them would raise a signal."""
    reader, writer = os.pipe()
    try:
        copied = libc.write(writer, ctypes.c_void_p(address), length)
        return os.read(reader, length) if copied == length else None
    finally:
        os.close(reader)
        os.close(writer)


def poke(address, data):
    """Whether it could be written."""
    reader, writer = os.pipe()
    try:
        os.write(writer, data)
        return libc.read(reader, ctypes.c_void_p(address), len(data)) == len(data)
    finally:
        os.close(reader)
        os.close(writer)


def hide(pipe, address, pages):
    """Put the frames themselves in a pipe."""
    vector = (ctypes.c_size_t * 2)(address, pages * PAGE)
    assert libc.vmsplice(pipe, vector, 1, 0) == pages * PAGE


def in_child(function):
    """The child's exit status, or its negated signal."""
    child = os.fork()
    if not child:
        try:
            signal.signal(signal.SIGBUS, signal.SIG_DFL)
            function()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def create_named(path, length, **options):
    return lib.create_at(lib.AT_FDCWD, bytes(path), length, lib.CreateOptions(**options))


def holds(fd, data):
    """As a function, so that a failure does not print megabytes."""
    return os.pread(fd, len(data) + 1, 0) == data


def data_of(fd):
    """Each run of data, by its offset."""
    found, end = {}, 0
    with lib.fails(errno.ENXIO, "No such device or address"):
        while True:
            start = os.lseek(fd, end, os.SEEK_DATA)
            end = os.lseek(fd, start, os.SEEK_HOLE)
            found[start] = os.pread(fd, end - start, start)
    return found


def differences(a, b, count=8):
    offset, ranges, found = ctypes.c_uint64(), (lib.Range * count)(), []
    while filled := lib.diff(a, b, offset, ranges, count):
        found += [tuple(item) for item in ranges[:filled]]
    return found


def use_up_tables(store):
    """Pages that lie far apart reach the limit of tables before that of frames."""
    with open(store / "sparse", "wb", buffering=0) as file:
        for stride in 1024 * lib.MIB, 2 * lib.MIB:
            with contextlib.suppress(OSError):
                for offset in itertools.count(0, stride):
                    os.pwrite(file.fileno(), b"x", offset)


def fill_up(store):
    with open(store / "filler", "wb", buffering=0) as file, contextlib.suppress(OSError):
        while True:
            file.write(bytes(lib.MIB))
