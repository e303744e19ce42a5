# SPDX-License-Identifier: MIT
"""Sources, from which an array gets a descriptor to pass on without holding one.

On morselfs that is an ID, which is good for as long as the array's mapping keeps the morsel. A
memfd cannot be opened from its mapping, so some process must hold a descriptor: this one for the
first few morsels, and a keeper for the rest.
"""

import contextlib
import ctypes
import os
import weakref
from collections.abc import Callable

from . import _keeper
from . import _library as lib
from ._descriptor import SECRET_SIZE, Descriptor, Source
from ._keeper_main import DROP, FETCH
from ._types import Backend, Rights

OWN_DESCRIPTORS = 16

_own: weakref.WeakSet[Descriptor] = weakref.WeakSet()


class _Kept:
    """A descriptor that a keeper holds for as long as this object lives."""

    def __init__(self, descriptor: Descriptor) -> None:
        self.key = os.urandom(SECRET_SIZE)
        self.keeper = _keeper.keep(self.key, descriptor.fd)
        weakref.finalize(self, _drop, self.keeper, self.key).atexit = False  # type: ignore[misc]

    def open(self) -> Descriptor:
        return Descriptor(*self.keeper.ask(FETCH + self.key))


def _drop(keeper: _keeper.Keeper, key: bytes) -> None:
    with contextlib.suppress(OSError):
        keeper.tell(DROP + key)


def _by_id(descriptor: Descriptor) -> tuple[Source, Source]:
    stat, id = lib.Stat(), ctypes.create_string_buffer(lib.ID_SIZE)
    lib.get_stat(descriptor, stat)
    lib.get_id(descriptor, stat.rights & (Rights.READ | Rights.WRITE), id)
    return (
        Source(lambda: Descriptor(lib.open_id(id, Rights.READ, 0))),
        Source(lambda: Descriptor(lib.open_id(id, 0, 0))),
    )


def _hold(descriptor: Descriptor) -> Callable[[], Descriptor]:
    if len(_own) >= OWN_DESCRIPTORS:
        # Where no keeper can start, descriptors still do until they run out.
        with contextlib.suppress(OSError):
            return _Kept(descriptor).open
    own = Descriptor(os.dup(descriptor.fd))
    _own.add(own)
    return lambda: own


def _for_reading(descriptor: Descriptor) -> Descriptor:
    try:
        return Descriptor(os.open(f"/proc/self/fd/{descriptor.fd}", os.O_RDONLY))
    except (PermissionError, FileNotFoundError):
        # It is another user's, or there is no /proc. The receiver still maps it read-only.
        return descriptor


def sources(descriptor: Descriptor) -> tuple[Source, Source]:
    """One that gives the right to read, and one that gives the right to write too."""
    # tmpfs has no IDs, and it takes /dev/morsel to open one.
    with contextlib.suppress(OSError):
        if lib.backend_name(lib.default_backend()) == Backend.MORSELFS:
            return _by_id(descriptor)
    held = _hold(descriptor)
    return Source(lambda: _for_reading(held())), Source(held)
