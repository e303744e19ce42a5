# SPDX-License-Identifier: MIT
"""Shared memory with snapshots and revocable grants, on morselfs or, without it, on tmpfs.

with morselfs.create(1 << 20) as m, m.map() as view:
    view[:2] = b"ab"
"""

from ._batch import BatchResult, Interface
from ._errors import BusyError, ClosedError
from ._library import PAGE_SIZE, version
from ._morsel import Morsel, create, default_backend, from_fd, load, open, open_id
from ._shared_memory import SharedMemory
from ._types import Backend, GrantInfo, Huge, Range, Rights, Stat

__version__ = version()

__all__ = [
    "PAGE_SIZE",
    "Backend",
    "BatchResult",
    "BusyError",
    "ClosedError",
    "GrantInfo",
    "Huge",
    "Interface",
    "Morsel",
    "Range",
    "Rights",
    "SharedMemory",
    "Stat",
    "create",
    "default_backend",
    "from_fd",
    "load",
    "open",
    "open_id",
]
