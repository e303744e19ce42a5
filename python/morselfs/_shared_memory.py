# SPDX-License-Identifier: MIT
"""A stand-in for multiprocessing.shared_memory.SharedMemory.

The standard resource tracker would not do. It removes a name even if the segment is in use or the
name has become another's, and it cannot take a name with a colon, or one that is not ASCII.
"""

import contextlib
import errno
import os
import warnings
from multiprocessing import resource_tracker
from typing import Any

from . import _keeper, _mapping
from . import _library as lib
from ._descriptor import Descriptor
from ._errors import BusyError, ClosedError, unsigned
from ._keeper_main import PROBE, SEGMENTS, TRACK
from ._types import Backend


def _has_standard_tracker() -> bool:
    return getattr(resource_tracker._resource_tracker, "_fd", None) is not None


def _tracker(name: str) -> _keeper.Keeper | None:
    try:
        keeper = _keeper.send(lambda keeper: keeper.tell(PROBE))
    except OSError as error:
        warnings.warn(
            f"segment {name!r}: no keeper starts to track it ({error}); be sure to unlink it",
            RuntimeWarning,
            stacklevel=3,
        )
        return None
    # Then a standard segment would outlast even a worker that is killed.
    if _has_standard_tracker():
        keeper.outlast_parent()
    return keeper


class SharedMemory:
    """A segment that is the file `name` in /dev/shm, and so a morsel if that is a store.

    One that is created with `track` is removed once the program that created it has ended and
    nobody has it open. Without, it stays until unlink(). To open a segment never tracks it.
    """

    def __init__(
        self, name: str | None = None, create: bool = False, size: int = 0, *, track: bool = True
    ) -> None:
        # The standard class raises ValueError for these.
        if size < 0 or (create and not size):
            raise ValueError(f"'size' is {size}; give a positive number")
        if name is None and not create:
            raise ValueError("'name' can only be None if create=True")
        name = f"psm_{os.urandom(12).hex()}" if name is None else name.lstrip("/")
        if not name or "/" in name:
            raise OSError(errno.EINVAL, "a name is not empty, and has no slash within", name)
        self._name = name
        path = lib.string(SEGMENTS + name)
        if not create:
            self._attach(Descriptor(os.open(path, os.O_RDWR | os.O_NOFOLLOW)))
            return
        # A keeper takes a while to start, and a kill must not find the segment untracked meanwhile.
        keeper = _tracker(name) if track else None
        descriptor = Descriptor(lib.create_at(lib.AT_FDCWD, path, unsigned("the size", size), None))
        try:
            if keeper:
                keeper.tell(TRACK + b"%s/%d" % (os.fsencode(name), descriptor.identity()[1]))
            self._attach(descriptor)
        except BaseException:
            os.unlink(path)
            raise

    def _attach(self, descriptor: Descriptor) -> None:
        self._backend = Backend(lib.backend_name(lib.get_backend(descriptor)))
        self._size = os.fstat(descriptor.fd).st_size
        if not self._size:
            raise ValueError(f"segment {self._name!r} is empty; let its creator give it a size")
        mapping = _mapping.attach(descriptor, 0, self._size, True)
        self._open: tuple[_mapping.Mapping, memoryview] | None = mapping, memoryview(mapping)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._name, False, self._size)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name!r}, size={self._size})"

    @property
    def name(self) -> str:
        return self._name

    @property
    def size(self) -> int:
        return self._size

    @property
    def backend(self) -> Backend:
        """That of /dev/shm."""
        return self._backend

    @property
    def buf(self) -> memoryview:
        if state := self._open:
            return state[1]
        raise ClosedError(errno.EBADF, "the segment is closed; open it again", self._name)

    def close(self) -> None:
        """Raises BusyError, and stays open, where the standard class raises BufferError.

        That misses numpy.ndarray(buffer=...). Here such an array keeps its memory.
        """
        if not (state := self._open):
            return
        mapping, buf = state
        with contextlib.suppress(BufferError):
            buf.release()
            if not mapping.exported():
                self._open = None
                return
            self._open = mapping, memoryview(mapping)
        raise BusyError(
            errno.EBUSY,
            "cannot close the segment while a view of it is alive; release or delete that",
            self._name,
        )

    def unlink(self) -> None:
        """Remove the name. Those who have the segment open keep it."""
        name = self._name
        os.unlink(SEGMENTS + name)
        # If the standard class has had it open, its tracker would remove the next of this name.
        # That complains of a name that it does not know, so tell it first.
        if _has_standard_tracker() and name.isascii() and name.isprintable() and ":" not in name:
            resource_tracker.register(f"/{name}", "shared_memory")
            resource_tracker.unregister(f"/{name}", "shared_memory")
