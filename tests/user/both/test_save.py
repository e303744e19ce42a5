# SPDX-License-Identifier: MIT
"""morsel save and morsel load."""

import os
import signal

import pytest
from memory import PAGE, data_of
from product import GIB, MIB, morsel, morsel_json
from terminal import held_at_progress_bar

PIECES = {PAGE: b"a" * PAGE, 8 * MIB: bytes(range(256)) * 4112, 64 * GIB: b"z" * PAGE}


@pytest.mark.parametrize(
    ("pieces", "length"),
    [({}, 0), (PIECES, 128 * GIB), (PIECES | {65 * GIB: b"end"}, 65 * GIB + 3)],
    ids=["empty", "ends in a hole", "ends within a page"],
)
def test_round_trip_keeps_holes(store, make, keep, tmp_path, backend, pieces, length):
    fd = make("a", b"")
    os.ftruncate(fd, length)
    for offset, data in pieces.items():
        os.pwrite(fd, data, offset)
    file = tmp_path / "file"
    report = {"backend": backend, "file": str(file), "length": length}
    report["bytes"] = sum(map(len, pieces.values()))
    snapshot = {"morselfs": "shared", "tmpfs": "copy"}[backend]

    saved = morsel_json("save", store / "a", file)
    assert saved == report | {"path": str(store / "a"), "snapshot": snapshot}
    assert morsel_json("load", file, store / "b") == report | {"path": str(store / "b")}
    for path in file, store / "b":
        assert path.stat().st_size == length
        assert data_of(keep(os.open(path, os.O_RDONLY))) == pieces


def test_save_says_when_the_snapshot_is_a_copy(store, make, tmp_path, backend):
    make("a", b"new")
    result = morsel("save", store / "a", tmp_path / "file")
    assert not result.stdout
    assert "is a copy" in result.stderr if backend == "tmpfs" else not result.stderr


def test_save_is_of_one_instant(store, make, tmp_path):
    fd = make("a", b"before")
    with held_at_progress_bar("save", store / "a", tmp_path / "file") as save:
        os.pwrite(fd, b"afterwards", 0)
    assert save.returncode == 0
    assert (tmp_path / "file").read_bytes() == b"before"


@pytest.mark.parametrize("command", ["save", "load --replace"])
def test_a_kill_loses_nothing(store, make, command):
    make("a", b"new")
    make("b", b"old")
    with held_at_progress_bar(*command.split(), store / "a", store / "b") as process:
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert {path.name: path.read_bytes() for path in store.iterdir()} == {"a": b"new", "b": b"old"}


def test_load_replaces_only_when_told_to(store, make, tmp_path):
    old = make("a", b"old")
    (store / "a").chmod(0o640)
    (tmp_path / "file").write_bytes(b"newer")
    assert "give --replace" in morsel("load", tmp_path / "file", store / "a", status=1).stderr
    assert (store / "a").read_bytes() == b"old"
    morsel("load", "--replace", tmp_path / "file", store / "a")
    assert (store / "a").read_bytes() == b"newer"
    assert (store / "a").stat().st_mode == 0o100640
    assert os.pread(old, 9, 0) == b"old"
