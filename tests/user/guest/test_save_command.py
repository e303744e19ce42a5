# SPDX-License-Identifier: MIT
"""Saving and loading with the module: full filesystems, refused snapshots, and what is read."""

import ctypes
import errno
import os

import product as lib
import pytest
from memory import OLD, PAGE, holds, stat
from product import MIB, morsel, morsel_json


def test_full_disk(store, mount):
    disk = mount("size=1m", kind="tmpfs")
    (disk / "file").write_bytes(b"old")
    (store / "a").write_bytes(b"x" * 2 * MIB)
    before = os.statvfs(disk), os.statvfs(store)
    assert "make room" in morsel("save", store / "a", disk / "file", status=1).stderr
    assert (disk / "file").read_bytes() == b"old"
    assert (os.statvfs(disk), os.statvfs(store)) == before


def test_full_store(mount, tmp_path):
    store = mount("size=1m")
    (store / "a").write_bytes(b"old")
    (tmp_path / "file").write_bytes(b"x" * 2 * MIB)
    before = os.statvfs(store)
    assert "make room" in morsel("load", "-r", tmp_path / "file", store / "a", status=1).stderr
    assert (store / "a").read_bytes() == b"old"
    assert os.statvfs(store) == before


def test_save_copies_no_frame_in_the_store(store, tmp_path):
    (store / "a").write_bytes(b"x" * 12 * MIB)
    morsel("save", store / "a", tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == b"x" * 12 * MIB


def test_explicit_morsel(store, tmp_path):
    morsel("create", "--pool", "64K", store / "a", "1M")
    refusal = morsel("save", store / "a", tmp_path / "file", status=1).stderr
    assert "explicit" in refusal
    assert "--no-snapshot" in refusal
    morsel("save", "--no-snapshot", store / "a", tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == bytes(MIB)


def test_load_with_huge_leaves(store, tmp_path, keep, view):
    (tmp_path / "file").write_bytes(OLD)
    morsel("load", "--huge", "within_size", tmp_path / "file", store / "a")
    fd = keep(os.open(store / "a", os.O_RDONLY))
    assert ctypes.string_at(view(fd), 9) == OLD[:9]
    assert (stat(fd).huge, stat(fd).huge_leaves) == (lib.HUGE_WITHIN_SIZE, 1)


def test_later_increments_read_only_what_has_changed(store, make, tmp_path, keep):
    fd = make("a", OLD)
    morsel("snapshot", store / "a", store / "0")
    morsel("save", store / "0", tmp_path / "0")
    compared = []
    for day in 1, 2, 3:
        os.pwrite(fd, b"new", day * PAGE)
        base, snapshot = store / str(day - 1), store / str(day)
        morsel("snapshot", store / "a", snapshot)
        compared.append(morsel_json("save", "-s", base, snapshot, tmp_path / str(day))["compared"])
        base.unlink()
    assert compared == [len(OLD) - 5 + PAGE, PAGE, PAGE]
    loaded = keep(lib.load([tmp_path / name for name in "0123"]))
    assert holds(loaded, (store / "a").read_bytes())


@pytest.mark.parametrize("keeps_time", [False, True], ids=["new time", "old time"])
@pytest.mark.parametrize("way", ["write", "punch", "roll back", "mapping", "old mapping", "grant"])
def test_digest_is_forgotten_when_the_base_changes(way, keeps_time, holding, keep, view, tmp_path):
    """If not, the last increment would pass for a link of the chain, and lack that change."""
    first, base = holding(b"first", 2 * PAGE), holding(b"base", 2 * PAGE)
    chain = [tmp_path / name for name in "012"]
    target = keep(lib.grant(base, lib.READ | lib.WRITE, None)) if way == "grant" else base
    address = view(target, lib.READ | lib.WRITE)
    if way in ("old mapping", "grant"):
        ctypes.memmove(address, b"b", 1)
    lib.save(first, chain[0])
    lib.save(base, chain[1], since=first, flags=lib.NO_SNAPSHOT)

    before = os.fstat(base)
    if way == "write":
        os.pwrite(base, b"c", 0)
    elif way == "punch":
        lib.evict(base, 0, PAGE)
    elif way == "roll back":
        lib.roll_back(base, first)
    else:
        ctypes.memmove(address, b"c", 1)
    if keeps_time:
        os.utime(base, ns=(before.st_atime_ns, before.st_mtime_ns))
    lib.save(keep(lib.snapshot(base, None)), chain[2], since=base)
    with lib.fails(errno.EINVAL, "2: does not follow"):
        lib.load(chain)


def test_base_in_another_store(store, make, mount, tmp_path, keep):
    make("base", OLD, elsewhere := mount())
    fd = make("a", OLD)
    os.pwrite(fd, b"new", PAGE)
    # The second time the digest of the base is known.
    for _ in range(2):
        saved = morsel_json("save", "-s", elsewhere / "base", store / "a", tmp_path / "1")
        assert saved["bytes"] == PAGE
        assert holds(
            keep(lib.load([elsewhere / "base", tmp_path / "1"])),
            OLD[:PAGE] + b"new" + OLD[PAGE + 3 :],
        )
