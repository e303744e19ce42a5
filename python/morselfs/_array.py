# SPDX-License-Identifier: MIT
"""numpy arrays that pickle as handles. Only this module imports numpy."""

import errno
from collections.abc import Sequence
from typing import Any, SupportsIndex, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _mapping, _parcel
from ._descriptor import Descriptor
from ._mapping import Mapping


class Array(np.ndarray[Any, np.dtype[Any]]):
    """Slices and other views keep the class. So do copies, which pickle by value."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        owner: Any = self
        while owner is not None and not isinstance(owner, Mapping):
            owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
        if owner is None or not owner.sources or not self.size:
            return np.asarray(self).__reduce_ex__(protocol)
        offset = self.ctypes.data - np.frombuffer(owner, np.uint8).ctypes.data
        parcel = _parcel.of(owner, self.flags.writeable)
        return _rebuild, (parcel, self.shape, self.dtype, offset, self.strides)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from it is an ordinary array, or a scalar."""
        if array is self:
            return array
        return array[()] if array.ndim == 0 else array.view(np.ndarray)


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
    memory, sides = _mapping.shaped(descriptor, shape, kind.itemsize, offset, writable)
    _parcel.make_picklable(cast(Mapping, memory.obj), descriptor)
    return Array(sides, kind, np.frombuffer(memory, np.uint8))
