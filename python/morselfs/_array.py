# SPDX-License-Identifier: MIT
"""numpy arrays that pickle as handles. Only this module imports numpy."""

import errno
import fcntl
import math
import operator
import os
import weakref
from collections.abc import Sequence
from multiprocessing.reduction import ForkingPickler
from typing import Any, SupportsIndex, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _mapping, _source
from ._descriptor import Descriptor, Handle, Source, fetch, hold, offer
from ._errors import unsigned
from ._mapping import Mapping

# Arrays that arrive one by one share a mapping too.
_received: weakref.WeakValueDictionary[tuple[int, ...], Mapping] = weakref.WeakValueDictionary()


class Array(np.ndarray[Any, np.dtype[Any]]):
    """Slices and other views keep the class. So do copies, which pickle by value."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        owner: Any = self
        while owner is not None and not isinstance(owner, Mapping):
            owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
        if owner is None or not owner.sources or not self.size:
            return np.asarray(self).__reduce_ex__(protocol)
        offset = self.ctypes.data - np.frombuffer(owner, np.uint8).ctypes.data
        writable = self.flags.writeable
        parcel = owner.parcels.setdefault(
            writable, _Parcel(owner, owner.sources[writable], writable)
        )
        return _rebuild, (parcel, self.shape, self.dtype, offset, self.strides)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from it is an ordinary array, or a scalar."""
        if array is self:
            return array
        return array[()] if array.ndim == 0 else array.view(np.ndarray)


class _Parcel:
    """Pickles as a mapping with an array's rights, once for all the arrays in a pickle."""

    def __init__(self, mapping: Mapping, source: Source, writable: bool) -> None:
        self.mapping, self.source = mapping, source
        self.part = mapping.start, len(mapping), writable

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, (offer(self.source), *self.part)

    def reduce_message(self) -> tuple[Any, ...]:
        # Either keeps the morsel alive. To hold the mapping of an open one would make it busy.
        holder = self.mapping.descriptor() or self.mapping
        return _receive, (hold(self.source, holder), *self.part)


ForkingPickler.register(_Parcel, _Parcel.reduce_message)


def _make_picklable(mapping: Mapping, descriptor: Descriptor) -> None:
    """The descriptor has the sources too, so a plain pickle lasts while the morsel is open."""
    mapping.sources = descriptor.sources = descriptor.sources or _source.sources(descriptor)


def _receive(handle: Handle, start: int, length: int, writable: bool) -> Mapping:
    descriptor = fetch(*handle)
    access = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
    key = *descriptor.identity(), access, start, length, writable
    mapping = _received.get(key)
    if mapping is None:
        mapping = _mapping.attach(descriptor, start, length, writable)
        _make_picklable(mapping, descriptor)
        _received[key] = mapping
    return mapping


def _rebuild(
    mapping: Mapping,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    offset: int,
    strides: tuple[int, ...],
) -> Array:
    return Array(shape, dtype, np.frombuffer(memoryview(mapping), np.uint8), offset, strides)


def make(
    descriptor: Descriptor,
    shape: int | Sequence[int] | None,
    dtype: DTypeLike,
    offset: int | None,
    writable: bool | None,
) -> NDArray[Any]:
    kind = np.dtype(dtype)
    if kind.hasobject or not kind.itemsize:
        raise OSError(
            errno.EINVAL,
            f"dtype {kind} cannot be shared; give one of a fixed size that holds no objects",
        )
    if shape is None:
        memory = _mapping.view(descriptor, offset, None, writable)
        sides = [len(memory) // kind.itemsize]
    else:
        sides = list(shape) if isinstance(shape, Sequence) else [operator.index(shape)]
        length = math.prod(unsigned("a side of the shape", n) for n in sides) * kind.itemsize
        memory = _mapping.view(descriptor, offset, length, writable)
    _make_picklable(cast(Mapping, memory.obj), descriptor)
    return Array(sides, kind, np.frombuffer(memory, np.uint8))
