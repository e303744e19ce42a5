# SPDX-License-Identifier: MIT
"""torch tensors that multiprocessing passes as handles. Only this module imports torch."""

import ctypes
import errno
import math
import weakref
from collections.abc import Sequence
from multiprocessing.reduction import ForkingPickler
from typing import Any, cast

import torch
from torch.multiprocessing.reductions import reduce_storage

from . import _mapping, _parcel
from ._descriptor import Descriptor
from ._mapping import Mapping

# By the address of each storage in them. While a mapping lives, nothing else has its addresses.
_mappings: weakref.WeakValueDictionary[int, Mapping] = weakref.WeakValueDictionary()


def _wrap(memory: memoryview, dtype: torch.dtype) -> torch.Tensor:
    """torch keeps a reference to `memory`, and so to the mapping."""
    tensor = torch.frombuffer(memory, dtype=dtype)
    _mappings[tensor.data_ptr()] = cast(Mapping, memory.obj)
    return tensor


def _reduce(storage: torch.UntypedStorage) -> Any:
    """torch's own way would move the storage off the morsel, in the sender too."""
    mapping = _mappings.get(storage.data_ptr()) if storage.device.type == "cpu" else None
    if mapping is None or not storage.nbytes():
        return reduce_storage(storage)
    offset = storage.data_ptr() - ctypes.addressof(ctypes.c_char.from_buffer(mapping))
    return _rebuild, (_parcel.of(mapping, mapping.writable), offset, storage.nbytes())


def _rebuild(mapping: Mapping, offset: int, length: int) -> torch.UntypedStorage:
    return _wrap(memoryview(mapping)[offset : offset + length], torch.uint8).untyped_storage()


ForkingPickler.register(torch.UntypedStorage, _reduce)


def make(
    descriptor: Descriptor,
    shape: int | Sequence[int] | None,
    dtype: torch.dtype | str,
    offset: int | None,
    writable: bool | None,
) -> torch.Tensor:
    kind = getattr(torch, dtype.removeprefix("torch."), None) if isinstance(dtype, str) else dtype
    if not isinstance(kind, torch.dtype):
        raise OSError(
            errno.EINVAL, f"dtype {dtype!r} is not torch's; give one such as torch.float32"
        )
    if offset and offset % kind.itemsize:
        raise OSError(
            errno.EINVAL,
            f"offset {offset} is misaligned for {kind}; give a multiple of {kind.itemsize}",
        )
    memory, sides = _mapping.shaped(
        descriptor, shape, kind.itemsize, offset, writable, or_private=True
    )
    length = math.prod(sides) * kind.itemsize
    if not length:
        return torch.empty(sides, dtype=kind, device="cpu")
    _parcel.make_picklable(cast(Mapping, memory.obj), descriptor)
    return _wrap(memory[:length], kind).view(sides)
