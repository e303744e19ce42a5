# SPDX-License-Identifier: MIT
"""morsel save --since, and the chains that morsel load makes of its files."""

import ctypes
import os
import random

import product as lib
import pytest
from increments import DATA, HOLE, encode, records_of
from memory import PAGE, data_of, holds
from product import GIB, MIB, morsel, morsel_json
from terminal import held_at_progress_bar

START = random.Random(1).randbytes(8 * PAGE + 5)

# What is done to a morsel that holds START, and the records that follow from it.
CHANGES = {
    "nothing": (lambda fd: None, []),
    "the same bytes": (lambda fd: os.pwrite(fd, START, 0), []),
    "a write": (lambda fd: os.pwrite(fd, b"ab", 2 * PAGE - 1), [(PAGE, 2 * PAGE, DATA)]),
    "zeroes": (lambda fd: os.pwrite(fd, bytes(PAGE), PAGE), [(PAGE, PAGE, DATA)]),
    "a punch": (
        lambda fd: lib.evict(fd, PAGE + 9, 3 * PAGE - 9),
        [(PAGE, PAGE, DATA), (2 * PAGE, 2 * PAGE, HOLE)],
    ),
    "growth by a hole": (lambda fd: os.ftruncate(fd, MIB + 1), []),
    "growth by data": (
        lambda fd: os.pwrite(fd, b"x" * (2 * MIB + 1), MIB),
        [(MIB, 2 * MIB + PAGE, DATA)],
    ),
    "shrinking": (
        lambda fd: os.ftruncate(fd, PAGE + 7),
        [(PAGE, PAGE, DATA), (2 * PAGE, 7 * PAGE, HOLE)],
    ),
    "emptying": (lambda fd: os.ftruncate(fd, 0), [(0, 9 * PAGE, HOLE)]),
}


@pytest.mark.parametrize("name", CHANGES)
def test_increment(name, store, make, keep, tmp_path):
    change, records = CHANGES[name]
    fd, full, increment = make("a", START), tmp_path / "full", tmp_path / "increment"
    keep(lib.snapshot_at(fd, lib.AT_FDCWD, bytes(store / "base"), None))
    full.write_bytes(START)
    change(fd)
    expected = encode(START, (store / "a").read_bytes(), records)

    # The second time morselfs knows the digest of the base, and goes by the frames.
    for base in store / "base", store / "base", full:
        lib.save(fd, increment, since=keep(os.open(base, os.O_RDONLY)))
        assert records_of(increment) == records
        assert holds(keep(os.open(increment, os.O_RDONLY)), expected)
    loaded = keep(lib.load([full, increment], store / "b"))
    assert (os.fstat(loaded).st_size, data_of(loaded)) == (os.fstat(fd).st_size, data_of(fd))


def test_commands_and_their_reports(store, make, keep, tmp_path, backend, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fd = make("a", START)
    os.pwrite(fd, b"far", 64 * GIB)
    morsel("snapshot", store / "a", store / "monday")
    morsel("save", store / "monday", "full")
    os.pwrite(fd, b"further", 65 * GIB)

    saved = morsel_json("save", "--since", store / "monday", store / "a", "1")
    assert saved["since"] == str(store / "monday")
    assert (saved["length"], saved["bytes"]) == (65 * GIB + 7, PAGE)
    assert saved["compared"] < MIB
    assert morsel_json("load", "full", "1", store / "b") == {
        "path": str(store / "b"),
        "backend": backend,
        "file": "full",
        "increments": ["1"],
        "length": 65 * GIB + 7,
        "bytes": 9 * PAGE + 3 + PAGE,
    }
    assert data_of(keep(os.open(store / "b", os.O_RDONLY))) == data_of(fd)


@pytest.mark.parametrize("seed", range(3))
def test_every_link_of_a_random_chain(seed, holding, keep, view, tmp_path):
    chance = random.Random(seed)
    fd = holding(START, 3 * MIB)
    address, previous = view(fd, lib.READ | lib.WRITE), keep(lib.snapshot(fd, None))
    chain = [tmp_path / "full"]
    lib.save(previous, chain[0])
    for step in range(8):
        length = os.fstat(fd).st_size
        start = chance.randrange(length)
        size = chance.randint(1, min(length - start, 80 * PAGE))
        ctypes.memmove(address + start, chance.randbytes(size), size)
        lib.evict(fd, chance.randrange(length // 2), chance.randint(1, length // 8))
        if step % 2:
            os.ftruncate(fd, chance.randint(MIB, 3 * MIB))
        snapshot = keep(lib.snapshot(fd, None))
        chain.append(tmp_path / str(step))
        lib.save(snapshot, chain[-1], since=previous)
        previous = snapshot

        loaded = keep(lib.load(chain))
        assert os.fstat(loaded).st_size == os.fstat(fd).st_size
        assert data_of(loaded) == data_of(snapshot)


def test_increment_is_of_one_instant(store, make, tmp_path):
    fd = make("a", b"before")
    make("base", b"old")
    with held_at_progress_bar("save", "-s", store / "base", store / "a", tmp_path / "1") as save:
        os.pwrite(fd, b"afterwards", 0)
    assert save.returncode == 0
    assert (tmp_path / "1").read_bytes() == encode(b"old", b"before", [(0, PAGE, DATA)])
