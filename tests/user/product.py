# SPDX-License-Identifier: MIT
"""The library, through ctypes, and the command, as they are in build/.

The numbers and layouts are those of the first release, written out so that a change to the
headers fails here as it would in a program that is already built.
"""

import contextlib
import ctypes
import functools
import itertools
import json
import os
import subprocess
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = ROOT / "build/bin/morsel"
CHECKPOINT = ROOT / "build/examples/checkpoint"
PIPELINE = ROOT / "build/examples/pipeline"
MAPPER_SPY = ROOT / "build/tests/mapper-spy"
LAYOUT_DRIVER = ROOT / "build/tests/layout-driver"
COUNTERS = Path("/sys/fs/morselfs")
NOBODY = 65534

without_module = pytest.mark.skipif(COUNTERS.exists(), reason="this host has morselfs loaded")

KIB, MIB, GIB, TIB = (1 << shift for shift in (10, 20, 30, 40))
READ, WRITE, GRANT, SNAPSHOT = 1, 2, 4, 8
INHERIT, SCAN, POPULATE, BACKED, SYNC = 1, 2, 1 << 16, 1 << 17, 1 << 18
OP_POPULATE, OP_EVICT, OP_READ, OP_WRITE_BACK = 1, 2, 3, 4
RELEASE = 1
COPY, WINDOW, LAZY = 1, 2, 1 << 19
NO_FALLBACK, NO_SNAPSHOT, SINCE, REPLACE = (1 << shift for shift in range(20, 24))
MORSELFS, TMPFS = 1, 2
KIND_PLAIN, KIND_GRANT, KIND_WINDOW = 0, 1, 2
HUGE_DEFAULT, HUGE_NEVER, HUGE_WITHIN_SIZE, HUGE_ALWAYS = 0, 1, 2, 3
EXTENT_UNKNOWN = 1
TO_END = 2**64 - 1
AT_FDCWD = -100


def typed(kind, names):
    return [(name, kind) for name in names.split()]


def structure(*runs):
    """A structure of size, flags, then runs of named fields: 64-bit and 32-bit in turn."""
    fields = [("size", c_uint32), ("flags", c_uint32)]
    for names, kind in zip(runs, itertools.cycle([c_uint64, c_uint32]), strict=False):
        fields += typed(kind, names)

    class Structure(ctypes.Structure):
        _fields_ = fields

        def __init__(self, **values):
            super().__init__(**{"size": ctypes.sizeof(self), **values})

    return Structure


CreateOptions = structure("address", "mode huge", "pool")
AttachOptions = structure("offset length")
SnapshotOptions = structure("offset length", "mode reserved")
Stat = structure(
    "length address frames tables mirror_tables attachments private_faults",
    "order reserved",
    "pool",
    "bundle interfaces kind rights",
    "start members huge_leaves",
    "huge reserved2",
)
InterfaceOptions = structure("", "backing reserved", "backing_offset")
Counters = structure(
    "morsels frames tables mirror_tables attachments private_faults flushes"
    " cleared_frames late_clears faults"
)
GrantOptions = structure("offset length")
MapperOptions = structure("length")
Id = ctypes.c_uint8 * 20
Range = c_uint64 * 2
Vector = POINTER(c_uint64)


class GrantInfo(ctypes.Structure):
    _fields_ = typed(c_uint64, "number start length") + typed(c_uint32, "rights depth")


class Extent(ctypes.Structure):
    _fields_ = typed(c_uint64, "offset length physical") + typed(c_uint32, "flags reserved")


class Placement(ctypes.Structure):
    _fields_ = typed(c_uint64, "offset length member_offset") + typed(c_int, "member rights")


class Progress(ctypes.Structure):
    _fields_ = typed(c_uint64, "done total bytes length context")


Report = ctypes.CFUNCTYPE(c_int, POINTER(Progress))
CALLBACK = [("report", Report), ("context", c_void_p)]


class SaveOptions(ctypes.Structure):
    _fields_ = typed(c_uint32, "size flags since reserved") + CALLBACK


class LoadOptions(ctypes.Structure):
    _fields_ = typed(c_uint32, "size flags mode huge") + CALLBACK


library = ctypes.CDLL(ROOT / "build/lib/libmorsel.so.1", use_errno=True)
library.morsel_last_error.restype = c_char_p


def bind(name, *arguments, returns=c_int):
    def check(result, *_):
        if result in (-1, None):
            raise OSError(ctypes.get_errno(), os.fsdecode(library.morsel_last_error()))
        return result

    function = library[f"morsel_{name}"]
    function.argtypes, function.restype, function.errcheck = arguments, returns, check
    return function


get_backend = bind("get_backend", c_int)
default_backend = bind("default_backend")
backend_name = library.morsel_backend_name
backend_name.restype = c_char_p
create = bind("create", c_uint64, POINTER(CreateOptions))
create_at = bind("create_at", c_int, c_char_p, c_uint64, POINTER(CreateOptions))
open_at = bind("open_at", c_int, c_char_p, c_uint32, c_uint32)
get_id = bind("get_id", c_int, c_uint32, POINTER(Id))
open_id = bind("open_id", POINTER(Id), c_uint32, c_uint32)
format_id = bind("format_id", POINTER(Id), c_char_p, returns=c_char_p)
parse_id = bind("parse_id", c_char_p, POINTER(Id))
attach = bind(
    "attach", c_int, c_uint32, POINTER(AttachOptions), POINTER(c_size_t), returns=c_void_p
)
detach = bind("detach", c_void_p, c_size_t)
map_heap = bind("map_heap", c_void_p, c_size_t, c_int, c_int, returns=c_void_p)
populate = bind("populate", c_int, c_uint64, c_uint64)
evict = bind("evict", c_int, c_uint64, c_uint64)
set_address = bind("set_address", c_int, c_uint64)
set_huge = bind("set_huge", c_int, c_uint32)
collapse = bind("collapse", c_int, c_uint64, c_uint64, POINTER(c_uint64))
list_extents = bind("list_extents", c_int, POINTER(c_uint64), POINTER(Extent), c_uint32)
snapshot = bind("snapshot", c_int, POINTER(SnapshotOptions))
snapshot_at = bind("snapshot_at", c_int, c_int, c_char_p, POINTER(SnapshotOptions))
snapshot_mapped = bind(
    "snapshot_mapped", c_void_p, c_size_t, c_uint32, c_uint32, POINTER(c_int), returns=c_void_p
)
roll_back = bind("roll_back", c_int, c_int)
diff = bind("diff", c_int, c_int, POINTER(c_uint64), POINTER(Range), c_uint32)
unshare = bind("unshare", c_int, c_uint64, c_uint64)
raw_save = bind("save", c_int, c_char_p, POINTER(SaveOptions))
raw_load = bind("load", POINTER(c_char_p), c_size_t, c_char_p, POINTER(LoadOptions))
set_pool = bind("set_pool", c_int, c_uint64)
open_interface = bind("open_interface", c_int, POINTER(InterfaceOptions), POINTER(Vector))
close_interface = bind("close_interface", c_int, Vector)
batch = bind("batch", c_int, c_int, c_uint32, c_uint32, c_uint32)
prepare_batch = bind("prepare_batch", c_void_p, c_int, c_int, c_uint32, c_uint32, c_uint32)
present = bind("present", c_int, c_uint64, c_uint64, c_char_p)
attach_tables = bind("attach_tables", c_int, POINTER(c_size_t), returns=c_void_p)
grant = bind("grant", c_int, c_uint32, POINTER(GrantOptions))
revoke = bind("revoke", c_int, c_int, c_uint32)
lower = bind("lower", c_int, c_int, c_uint32, c_uint32)
list_grants = bind("list_grants", c_int, POINTER(GrantInfo), c_size_t, returns=ctypes.c_int64)
place = bind("place", c_int, POINTER(Placement), c_size_t, POINTER(c_size_t))
mapper_open = bind("mapper_open", POINTER(MapperOptions), returns=c_void_p)
mapper_map = bind("mapper_map", c_void_p, c_int, c_uint32, c_uint64, c_size_t, returns=c_void_p)
mapper_unmap = bind("mapper_unmap", c_void_p, c_void_p, c_size_t)
mapper_flush = bind("mapper_flush", c_void_p)
get_stat = bind("get_stat", c_int, POINTER(Stat))
get_counters = bind("get_counters", POINTER(Counters))
parse_size = bind("parse_size", c_char_p, POINTER(c_uint64))
format_size = bind("format_size", c_uint64, c_char_p, returns=c_char_p)
persist = library.morsel_persist
persist.argtypes, persist.restype = [c_void_p, c_size_t], None
mapper_close = library.morsel_mapper_close
mapper_close.argtypes, mapper_close.restype = [c_void_p], None


def save(fd, file, flags=0, **values):
    flags |= SINCE if "since" in values else 0
    raw_save(fd, os.fsencode(file), SaveOptions(ctypes.sizeof(SaveOptions), flags, **values))


def load(files, path=None, **values):
    names = (c_char_p * len(files))(*map(os.fsencode, files))
    options = LoadOptions(ctypes.sizeof(LoadOptions), **values)
    return raw_load(names, len(files), path and os.fsencode(path), options)


@contextlib.contextmanager
def fails(error, message):
    with pytest.raises(OSError, match=message) as caught:
        yield
    assert caught.value.errno == error


def morsel(*arguments, status=0, **options):
    result = subprocess.run(
        [COMMAND, *arguments], capture_output=True, text=True, timeout=60, **options
    )
    assert result.returncode == status, result.stderr
    return result


def run_sbin(name, *arguments, status=0, **options):
    """All that it prints."""
    command = [ROOT / f"build/sbin/{name}.morselfs", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


mkfs, fsck = (functools.partial(run_sbin, name) for name in ("mkfs", "fsck"))


def fsck_json(*arguments, **options):
    return json.loads(fsck("--json", *arguments, **options).splitlines()[0])


def morsel_json(*arguments, **options):
    return json.loads(morsel(*arguments, "--json", **options).stdout)
