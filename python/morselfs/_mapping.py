# SPDX-License-Identifier: MIT
"""Mappings, which views and arrays share.

Nothing closes a mapping: it ends with its last reference. Counting buffer exports would not do,
because numpy.ndarray(buffer=...) keeps the address and a reference, but no export.

A mapping holds no descriptor. It keeps the morsel alive by itself.
"""

import ctypes
import errno
import gc
import math
import mmap
import operator
import os
import sys
import threading
import time
import weakref
from collections.abc import Sequence
from typing import Any

from . import _library as lib
from ._descriptor import Descriptor, Source
from ._errors import unsigned
from ._types import Rights

# Up to this length a morsel is mapped whole, and one mapping serves all its views.
WHOLE = 1 << 40
GRACE_SECONDS = 0.2
MAP_NORESERVE = 0x4000


class Mapping(mmap.mmap):
    descriptor: weakref.ref[Descriptor]
    start: int
    writable: bool
    # Only if it is not writable: it takes writes all the same, which go to copies of the pages.
    private: bool
    pid: int
    # Only for arrays and tensors, which can be pickled. Both are indexed by the right to write.
    sources: tuple[Source, Source] | None = None
    parcels: weakref.WeakValueDictionary[bool, Any]

    def exported(self) -> bool:
        """Whether anything holds a buffer of it. resize() checks that before its argument."""
        try:
            self.resize(-1)
        except (BufferError, ValueError, TypeError) as error:
            return isinstance(error, BufferError)
        raise AssertionError("a mapping took a negative length")


if sys.version_info >= (3, 13):

    def _map(fd: int, length: int, flags: int, prot: int, start: int) -> Mapping:
        return Mapping(fd, length, flags, prot, offset=start, trackfd=False)

else:

    class _MmapObject(ctypes.Structure):
        """The start of mmap_object, after its header, in CPython 3.11 and 3.12."""

        _fields_ = (
            *((name, ctypes.c_ssize_t) for name in ("data", "size", "pos", "offset", "exports")),
            ("fd", ctypes.c_int),
        )

    def _map(fd: int, length: int, flags: int, prot: int, start: int) -> Mapping:
        """Do what trackfd=False does. No other class both unmaps last and can be read-only."""
        mapping = Mapping(fd, length, flags, prot, offset=start)
        if sys.implementation.name == "cpython":
            fields = _MmapObject.from_address(id(mapping) + object.__basicsize__)
            if (fields.size, fields.offset) == (length, start):
                duplicate, fields.fd = fields.fd, -1
                os.close(duplicate)
        return mapping


def mappings(descriptor: Descriptor) -> list[Mapping]:
    """The live ones of this process. Those that a fork copied are the parent's business."""
    live = (reference() for reference in descriptor.mappings.valuerefs())
    return [mapping for mapping in live if mapping is not None and mapping.pid == os.getpid()]


def in_use(descriptor: Descriptor) -> bool:
    """Whether a mapping is left once the references that the caller cannot drop are gone.

    Those are in garbage, and in the threads of a pool, which deliver a result before they let go
    of its arguments.
    """
    if not mappings(descriptor):
        return False
    gc.collect()
    deadline = time.monotonic() + GRACE_SECONDS
    while mappings(descriptor):
        if threading.active_count() == 1 or time.monotonic() > deadline:
            return True
        time.sleep(0.001)
    return False


def attach(
    descriptor: Descriptor, start: int, length: int, writable: bool, private: bool = False
) -> Mapping:
    wanted = start, length, writable, private
    for mapping in mappings(descriptor):
        if (mapping.start, len(mapping), mapping.writable, mapping.private) == wanted:
            return mapping
    flags = mmap.MAP_PRIVATE | MAP_NORESERVE if private else mmap.MAP_SHARED
    prot = mmap.PROT_READ | (mmap.PROT_WRITE if writable or private else 0)
    try:
        mapping = _map(descriptor.fd, length, flags, prot, start)
    except (OSError, ValueError):
        # The library fails in the same way, and says why.
        rights = Rights.READ | Rights.WRITE if writable else Rights.READ
        options = lib.AttachOptions(offset=start, length=length)
        try:
            lib.detach(lib.attach(descriptor, rights, options, None), length)
        except OSError as explained:
            raise explained from None
        raise
    mapping.descriptor, mapping.start, mapping.writable = weakref.ref(descriptor), start, writable
    mapping.private, mapping.pid = private, os.getpid()
    mapping.parcels = weakref.WeakValueDictionary()
    descriptor.mappings[id(mapping)] = mapping
    return mapping


def view(
    descriptor: Descriptor,
    offset: int | None,
    length: int | None,
    writable: bool | None,
    or_private: bool = False,
) -> memoryview:
    """With `or_private`, a view that is not to write the morsel is private, and not read-only."""
    stat = lib.Stat()
    lib.get_stat(descriptor, stat)
    start, end = stat.start, max(stat.start, stat.length)
    offset = start if offset is None else unsigned("the offset", offset)
    length = max(end - offset, 0) if length is None else unsigned("the length", length)
    if writable is None:
        writable = bool(stat.rights & Rights.WRITE)
    if start == end:
        raise OSError(errno.EINVAL, f"descriptor {descriptor.fd}: nothing to map; resize it first")
    if offset < start or offset + length > end:
        raise OSError(
            errno.EINVAL,
            f"descriptor {descriptor.fd}: {length} bytes at {offset} are out of its reach; stay"
            f" between {start} and {end}",
        )
    if end - start > WHOLE:
        start = min(offset, end - 1) // lib.PAGE_SIZE * lib.PAGE_SIZE
        end = max(offset + length, start + 1)
    mapping = attach(descriptor, start, end - start, bool(writable), or_private and not writable)
    return memoryview(mapping)[offset - start : offset - start + length]


def shaped(
    descriptor: Descriptor,
    shape: int | Sequence[int] | None,
    itemsize: int,
    offset: int | None,
    writable: bool | None,
    or_private: bool = False,
) -> tuple[memoryview, list[int]]:
    """A view for the items of an array, and its sides. With no shape, there are as many as fit."""
    if shape is None:
        memory = view(descriptor, offset, None, writable, or_private)
        return memory, [len(memory) // itemsize]
    sides = list(shape) if isinstance(shape, Sequence) else [operator.index(shape)]
    length = math.prod(unsigned("a side of the shape", n) for n in sides) * itemsize
    return view(descriptor, offset, length, writable, or_private), sides
