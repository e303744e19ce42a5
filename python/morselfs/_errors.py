# SPDX-License-Identifier: MIT
"""The errors that the package finds itself. Like those of the library, they are OSErrors."""

import errno
import operator


class BusyError(OSError, BufferError):
    """EBUSY: a view, an array, a tensor or an Arrow buffer still uses the memory."""


class ClosedError(OSError, ValueError):
    """EBADF: the object has been closed."""


def unsigned(what: str, value: int, *, least: int = 0, most: int = 2**63 - 1) -> int:
    """Check an integer on its way to C, where ctypes would let it wrap."""
    value = operator.index(value)
    if not least <= value <= most:
        raise OSError(errno.EINVAL, f"{what} is {value}; give one from {least} to {most}")
    return value
