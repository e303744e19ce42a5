# SPDX-License-Identifier: MIT
"""Increments, read and written as docs/format.md says, with the XXH64 of libxxhash."""

import ctypes
import struct

PAGE = 4096
MAGIC = b"\x89morsel-incr\r\n\x1a\n"
HEADER, RECORD = struct.Struct("<16s7Q"), struct.Struct("<4Q")
DATA, HOLE = 1, 2

xxh64 = ctypes.CDLL("libxxhash.so.0").XXH64
xxh64.argtypes, xxh64.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64], ctypes.c_uint64


def digest(contents):
    pages = {
        at: contents[at : at + PAGE].ljust(PAGE, b"\0") for at in range(0, len(contents), PAGE)
    }
    return sum(xxh64(page, PAGE, at) for at, page in pages.items() if page != bytes(PAGE)) % 2**64


def sealed(layout, seed, *fields):
    return layout.pack(*fields, xxh64(layout.pack(*fields, 0), layout.size, seed))


def encode(base, result, records, version=1):
    """From the contents on both sides. A record is an offset, a length and a kind."""
    body = b""
    for offset, length, kind in records:
        body += sealed(RECORD, HEADER.size + len(body), offset, length, kind)
        if kind == DATA:
            body += result[offset : offset + length].ljust(length, b"\0")
    sides = len(base), digest(base), len(result), digest(result)
    return sealed(HEADER, 0, MAGIC, version, *sides, HEADER.size + len(body)) + body


def records_of(path):
    increment, position, found = path.read_bytes(), HEADER.size, []
    while position < len(increment):
        offset, length, kind, _ = RECORD.unpack_from(increment, position)
        found.append((offset, length, kind))
        position += RECORD.size + (length if kind == DATA else 0)
    return found
