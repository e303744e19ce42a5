# SPDX-License-Identifier: MIT
"""Pickling the mapping under an array or a tensor as a handle."""

import fcntl
import os
import weakref
from multiprocessing.reduction import ForkingPickler
from typing import Any

from . import _mapping, _source
from ._descriptor import Descriptor, Handle, Source, fetch, hold, offer
from ._mapping import Mapping

# Arrays that arrive one by one share a mapping too.
_received: weakref.WeakValueDictionary[tuple[int, ...], Mapping] = weakref.WeakValueDictionary()


class _Parcel:
    """Pickles as a mapping with an array's rights, once for all the arrays in a pickle."""

    def __init__(self, mapping: Mapping, source: Source, writable: bool) -> None:
        self.mapping, self.source = mapping, source
        self.part = mapping.start, len(mapping), writable, mapping.private

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, (offer(self.source), *self.part)

    def reduce_message(self) -> tuple[Any, ...]:
        # Either keeps the morsel alive. To hold the mapping of an open one would make it busy.
        holder = self.mapping.descriptor() or self.mapping
        return _receive, (hold(self.source, holder), *self.part)


ForkingPickler.register(_Parcel, _Parcel.reduce_message)


def make_picklable(mapping: Mapping, descriptor: Descriptor) -> None:
    """The descriptor has the sources too, so a plain pickle lasts while the morsel is open."""
    mapping.sources = descriptor.sources = descriptor.sources or _source.sources(descriptor)


def of(mapping: Mapping, writable: bool) -> object:
    """What to pickle in place of a mapping that has been made picklable."""
    assert mapping.sources
    parcel = _Parcel(mapping, mapping.sources[writable], writable)
    return mapping.parcels.setdefault(writable, parcel)


def _receive(handle: Handle, start: int, length: int, writable: bool, private: bool) -> Mapping:
    descriptor = fetch(*handle)
    access = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
    key = *descriptor.identity(), access, start, length, writable, private
    mapping = _received.get(key)
    if mapping is None:
        mapping = _mapping.attach(descriptor, start, length, writable, private)
        make_picklable(mapping, descriptor)
        _received[key] = mapping
    return mapping
