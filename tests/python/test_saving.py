# SPDX-License-Identifier: MIT
"""save() and load(). The library's tests have the format, and all that can go wrong."""

import errno
import fcntl
import os
import signal

import morselfs
import pytest
from support import MIB, PAGE, fails


def test_chain(m, tmp_path, backend):
    full, first, second = (tmp_path / name for name in ("full", "first", "second"))
    os.pwrite(m.fileno(), b"a" * 3 * PAGE, PAGE)
    m.save(full)
    assert full.read_bytes() == m.map().tobytes()
    m.evict(PAGE, PAGE)
    with m.snapshot() as monday:
        monday.save(first, since=full)
        m.resize(2 * MIB + 1)
        m.map()[-1] = 7
        m.save(second, since=monday)
    assert first.stat().st_size < PAGE < second.stat().st_size < 2 * PAGE

    with morselfs.load(full, first, second) as loaded:
        assert (loaded.backend, loaded.stat().frames) == (backend, 3)
        assert loaded.map() == m.map()
    with fails(errno.EINVAL, "does not follow"):
        morselfs.load(full, second)
    with fails(errno.EINVAL, "an increment"):
        morselfs.load(first)
    with morselfs.load(first, verbatim=True) as raw:
        assert raw.map() == first.read_bytes()


def test_load_with_a_name(store, tmp_path):
    file, path = tmp_path / "file", store / "a"
    file.write_bytes(b"old")
    morselfs.load(file, path=path, mode=0o640).close()
    file.write_bytes(b"new")
    with fails(errno.EEXIST, "already exists"):
        morselfs.load(file, path=path)
    assert path.read_bytes() == b"old"
    with morselfs.load(file, path=path, replace=True) as m:
        m.map()[0] = ord("f")
    assert (path.read_bytes(), path.stat().st_mode) == (b"few", 0o100640)


def test_explicit_morsel_is_saved_without_a_snapshot(tmp_path, needs_module):
    with needs_module(), morselfs.create(PAGE, pool=PAGE) as m:
        with fails(errno.EOPNOTSUPP, "explicit"):
            m.save(tmp_path / "file")
        m.save(tmp_path / "file", snapshot=False)
        assert (tmp_path / "file").read_bytes() == bytes(PAGE)


@pytest.mark.parametrize("call", ["save", "load"])
def test_signal_handler_that_raises_cancels(call, store):
    """The handler is due while the library runs, as the directory reports the first read."""
    (store / "from").write_bytes(b"x" * 2 * MIB)
    (store / "to").write_bytes(b"old")
    with morselfs.open(store / "from") as m:
        watched = os.open(store, os.O_RDONLY)
        before = signal.signal(signal.SIGIO, signal.default_int_handler)
        try:
            fcntl.fcntl(watched, fcntl.F_NOTIFY, fcntl.DN_ACCESS)
            with pytest.raises(KeyboardInterrupt):
                if call == "save":
                    m.save(store / "to", snapshot=False)
                else:
                    morselfs.load(store / "from", path=store / "to", replace=True)
        finally:
            os.close(watched)
            signal.signal(signal.SIGIO, before)
    assert (store / "to").read_bytes() == b"old"
    assert sorted(os.listdir(store)) == ["from", "to"]


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("call", ["create", "load"])
def test_huge(call, named, store, tmp_path, needs_module):
    (tmp_path / "file").write_bytes(b"x")
    os.truncate(tmp_path / "file", 2 * MIB)
    source = 2 * MIB if call == "create" else tmp_path / "file"
    path = store / "a" if named else None
    with needs_module(), getattr(morselfs, call)(source, path=path, huge="Within-Size") as m:
        m.map()[0] = 1
        assert (m.huge, m.stat().frames) == (morselfs.Huge.WITHIN_SIZE, 512)


def test_huge_by_default(m, backend):
    assert m.huge == {"morselfs": "never", "tmpfs": None}[backend]


@pytest.mark.parametrize("huge", [True, "", "2M"])
def test_unknown_huge_mode(huge):
    with fails(errno.EINVAL, "'within_size' or 'always'"):
        morselfs.create(PAGE, huge=huge)
