# SPDX-License-Identifier: MIT
"""morsel stat says why faults are private."""

import ctypes
import mmap

import pytest
from product import MIB, morsel, morsel_json

MAP_FIXED = 0x10


@pytest.fixture
def path(store):
    morsel("create", "--populate", store / "a", "8M")
    return store / "a"


def reasons(path):
    return {entry["reason"]: entry for entry in morsel_json("stat", path)["private_reasons"]}


def test_a_private_mapping_has_no_reason_until_it_writes(path):
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as view:
        assert view[0] == 0
        assert reasons(path) == {}
        assert [mapping["unshared"] for mapping in morsel_json("stat", path)["mappings"]] == [None]
        view[4 * MIB] = 1
        view[6 * MIB] = 1
    assert {name: entry["faults"] for name, entry in reasons(path).items()} == {"map_private": 2}
    assert reasons(path)["map_private"]["remedy"] in morsel("stat", path).stdout


@pytest.mark.parametrize(
    ("reason", "length", "prot", "shift"),
    [
        ("edge", MIB, mmap.PROT_READ, 0),
        ("misaligned", 4 * MIB, mmap.PROT_READ, 4096),
        ("protection", 4 * MIB, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC, 0),
    ],
)
def test_a_mapping_that_shares_nothing(path, reason, length, prot, shift):
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    with open(path, "r+b") as file, mmap.mmap(-1, 8 * MIB, mmap.MAP_PRIVATE) as room:
        start = ctypes.addressof(ctypes.c_char.from_buffer(room))
        start += -start % (2 * MIB) + shift
        flags = mmap.MAP_SHARED | MAP_FIXED
        assert libc.mmap(ctypes.c_void_p(start), length, prot, flags, file.fileno(), 0) == start
        assert ctypes.string_at(start, length) == bytes(length)

        (mapping,) = morsel_json("stat", path)["mappings"]
        assert mapping["unshared"] == reason
        assert list(reasons(path)) == [reason]
        assert f"shares no table ({reason})" in morsel("stat", path).stdout
