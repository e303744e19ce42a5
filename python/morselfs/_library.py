# SPDX-License-Identifier: MIT
"""The package's own libmorsel, as morsel.h declares it. A call that fails raises OSError."""

import ctypes
import errno
import os
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, ClassVar

PAGE_SIZE = 4096
AT_FDCWD = -100

POPULATE = 1 << 16
BACKED = 1 << 17
NO_FALLBACK = 1 << 20
NO_SNAPSHOT = 1 << 21
SINCE = 1 << 22
REPLACE = 1 << 23
VERBATIM = 1 << 24
TO_END = 2**64 - 1
ID_SIZE = 20
ID_TEXT_SIZE = 41
REVOKE_COPY = 1
BATCH_RELEASE = 1
OP_POPULATE, OP_EVICT, OP_READ, OP_WRITE_BACK = 1, 2, 3, 4
VECTOR_ENTRIES = 512
ENTRY_MAX_PAGES = 0xFFF
MAX_LENGTH = 1 << 48


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class _Sized(ctypes.Structure):
    _fields_: ClassVar[Sequence[Any]] = _fields(c_uint32, "size flags")

    def __init__(self, **fields: int) -> None:
        super().__init__(size=ctypes.sizeof(self), **fields)


class CreateOptions(_Sized):
    _fields_ = (("address", c_uint64), *_fields(c_uint32, "mode huge"), ("pool", c_uint64))


class AttachOptions(_Sized):
    _fields_ = _fields(c_uint64, "offset length")


class GrantOptions(_Sized):
    _fields_ = _fields(c_uint64, "offset length")


class SnapshotOptions(_Sized):
    _fields_ = _fields(c_uint64, "offset length") + _fields(c_uint32, "mode reserved")


class InterfaceOptions(_Sized):
    _fields_ = (("backing", c_int32), ("reserved", c_uint32), ("backing_offset", c_uint64))


Report = ctypes.CFUNCTYPE(c_int, c_void_p)


class SaveOptions(_Sized):
    _fields_ = (
        *(("since", c_int32), ("reserved", c_uint32)),
        *(("report", Report), ("context", c_void_p)),
    )


class LoadOptions(_Sized):
    _fields_ = (*_fields(c_uint32, "mode huge"), ("report", Report), ("context", c_void_p))


class Stat(_Sized):
    _fields_ = (
        *_fields(c_uint64, "length address frames tables mirror_tables attachments private_faults"),
        *_fields(c_uint32, "order reserved"),
        ("pool", c_uint64),
        *_fields(c_uint32, "bundle interfaces kind rights"),
        *_fields(c_uint64, "start members huge_leaves"),
        *_fields(c_uint32, "huge reserved2"),
    )


class Range(ctypes.Structure):
    _fields_ = _fields(c_uint64, "offset length")


class GrantInfo(ctypes.Structure):
    _fields_ = _fields(c_uint64, "number start length") + _fields(c_uint32, "rights depth")


_dll = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libmorsel.so"), use_errno=True)
_dll.morsel_last_error.restype = c_char_p
_dll.morsel_version.restype = c_char_p
_dll.morsel_backend_name.restype = c_char_p


def _check(result: int | None, *_: object) -> int:
    if result is None or result == -1:
        code = ctypes.get_errno()
        message = os.fsdecode(_dll.morsel_last_error())
        # It quotes paths as they were given.
        raise OSError(code, "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message))
    return result


def _call(name: str, *arguments: Any, result: Any = c_int) -> Callable[..., int]:
    function: Any = _dll[f"morsel_{name}"]
    function.argtypes, function.restype, function.errcheck = arguments, result, _check
    call: Callable[..., int] = function
    return call


_to = ctypes.POINTER

default_backend = _call("default_backend")
get_backend = _call("get_backend", c_int)
create = _call("create", c_uint64, _to(CreateOptions))
create_at = _call("create_at", c_int, c_char_p, c_uint64, _to(CreateOptions))
open_at = _call("open_at", c_int, c_char_p, c_uint32, c_uint32)
get_id = _call("get_id", c_int, c_uint32, c_void_p)
open_id = _call("open_id", c_void_p, c_uint32, c_uint32)
format_id = _call("format_id", c_void_p, c_char_p, result=c_void_p)
parse_id = _call("parse_id", c_char_p, c_void_p)
attach = _call("attach", c_int, c_uint32, _to(AttachOptions), c_void_p, result=c_void_p)
detach = _call("detach", c_void_p, c_size_t)
populate = _call("populate", c_int, c_uint64, c_uint64)
evict = _call("evict", c_int, c_uint64, c_uint64)
unshare = _call("unshare", c_int, c_uint64, c_uint64)
present = _call("present", c_int, c_uint64, c_uint64, c_void_p)
get_stat = _call("get_stat", c_int, _to(Stat))
snapshot = _call("snapshot", c_int, _to(SnapshotOptions))
snapshot_at = _call("snapshot_at", c_int, c_int, c_char_p, _to(SnapshotOptions))
roll_back = _call("roll_back", c_int, c_int)
diff = _call("diff", c_int, c_int, _to(c_uint64), _to(Range), c_uint32)
save = _call("save", c_int, c_char_p, _to(SaveOptions))
load = _call("load", _to(c_char_p), c_size_t, c_char_p, _to(LoadOptions))
grant = _call("grant", c_int, c_uint32, _to(GrantOptions))
revoke = _call("revoke", c_int, c_int, c_uint32)
lower = _call("lower", c_int, c_int, c_uint32, c_uint32)
list_grants = _call("list_grants", c_int, _to(GrantInfo), c_size_t, result=c_int64)
open_interface = _call("open_interface", c_int, _to(InterfaceOptions), _to(_to(c_uint64)))
close_interface = _call("close_interface", c_int, _to(c_uint64))
batch = _call("batch", c_int, c_int, c_uint32, c_uint32, c_uint32)


def version() -> str:
    return os.fsdecode(_dll.morsel_version())


def backend_name(backend: int) -> str:
    return os.fsdecode(_dll.morsel_backend_name(backend))


def string(text: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> bytes:
    """Encode a path or an ID, all of which C is to see."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise OSError(errno.EINVAL, f"{text!r}: has a NUL character; remove it")
    return encoded
