# SPDX-License-Identifier: MIT
"""Snapshots, through the library, the command, cp and the example."""

import ctypes
import mmap
import os
import signal
import subprocess
from errno import EACCES, EBADF, EEXIST, EFAULT, EINVAL, ENOSPC, EROFS, EXDEV

import product as lib
import pytest
from memory import NEW, OLD, PAGE, differences, fill_up, holds, use_up_tables
from product import AT_FDCWD, INHERIT, MIB, NOBODY, READ, TO_END, WRITE, fails, morsel, morsel_json


@pytest.fixture
def fd(make):
    return make("a", OLD)


@pytest.fixture
def attach(view):
    return lambda fd: view(fd, READ | WRITE)


def test_snapshot_shares_until_written(snapshot, fd, store):
    free = os.statvfs(store).f_bfree
    copy = snapshot(fd)
    assert free - os.statvfs(store).f_bfree < 8
    os.pwrite(fd, OLD[:1], 0)
    assert differences(fd, copy) == [(0, PAGE)]


def test_failed_snapshot_changes_nothing(snapshot, fd, store, keep):
    use_up_tables(store)
    before = os.statvfs(store)
    for options, error, message in [
        ({"offset": 1}, EINVAL, "offset 1 is misaligned"),
        ({"length": 5}, EINVAL, "length 5 is misaligned"),
        ({"length": 4 * MIB}, EINVAL, "past the end"),
        ({"flags": lib.POPULATE}, EINVAL, "unknown flags"),
        ({"reserved": 1}, EINVAL, "reserved"),
        ({}, ENOSPC, "too full .* size="),
    ]:
        with fails(error, message):
            snapshot(fd, **options)
    with fails(EBADF, "not open for reading"):
        snapshot(keep(os.open(store / "a", os.O_WRONLY)))
    assert sorted(os.listdir(store)) == ["a", "sparse"]
    assert os.statvfs(store) == before
    assert holds(fd, OLD)


def test_named_snapshot_needs_a_free_name_in_the_store(fd, make, store, mount):
    taken, elsewhere = make("b", b"mine"), mount()
    with fails(EEXIST, "b: already exists"):
        lib.snapshot_at(fd, AT_FDCWD, bytes(store / "b"), None)
    with fails(EXDEV, "b: the source is in another store"):
        lib.snapshot_at(fd, AT_FDCWD, bytes(elsewhere / "b"), None)
    assert holds(taken, b"mine")
    assert not os.listdir(elsewhere)


def test_a_reader_may_not_take_room(fd, store, keep, cleanup):
    reader = keep(os.open(store / "a", os.O_RDONLY))
    store.chmod(0o755)
    os.seteuid(NOBODY)
    cleanup.callback(os.seteuid, 0)
    with fails(EACCES, "MORSEL_WRITE"):
        lib.snapshot(reader, None)


def test_a_read_only_id_may_not_take_room(fd, keep):
    token = lib.Id()
    lib.get_id(fd, READ, token)
    with fails(EROFS, "read-only ID"):
        lib.snapshot(keep(lib.open_id(token, 0, 0)), None)


@pytest.fixture
def referenced(make, attach, keep):
    """A morsel and its address. A pipe refers to the page at 2 MiB, which a scan or a reader finds:
    the module always looks through the first table, and through those that a range cuts.
    """
    fd = make("a", OLD)
    os.ftruncate(fd, 6 * MIB)
    address, (_, writer) = attach(fd), map(keep, os.pipe())
    assert ctypes.CDLL(None).vmsplice(writer, lib.Range(address + 2 * MIB, 1), 1, 0) == 1
    return fd, address


SCANS = pytest.mark.parametrize(("flags", "copied"), [(0, []), (lib.SCAN, [(2 * MIB, PAGE)])])


@SCANS
def test_scan(snapshot, referenced, flags, copied):
    fd, _ = referenced
    copy = snapshot(fd, flags=flags, length=4 * MIB)
    assert differences(fd, copy) == copied
    assert holds(copy, OLD.ljust(4 * MIB, b"\0"))
    assert differences(fd, copy) == [(2 * MIB, PAGE)]


@SCANS
def test_mapped_scan(referenced, keep, flags, copied):
    (fd, address), copy = referenced, ctypes.c_int()
    lib.detach(lib.snapshot_mapped(address, 4 * MIB, READ, flags, copy), 4 * MIB)
    assert differences(fd, keep(copy.value)) == copied


@pytest.mark.parametrize(("options", "copied"), [([], 0), (["--scan"], PAGE)])
def test_scan_command(referenced, store, options, copied):
    morsel("snapshot", *options, "a", "b", cwd=store)
    assert morsel_json("diff", "a", "b", cwd=store)["bytes"] == copied


def test_mapped_snapshot(fd, attach, keep):
    address, shared, length = attach(fd), ctypes.c_int(-1), len(OLD) - PAGE
    image = lib.snapshot_mapped(address + PAGE, length, READ | WRITE, INHERIT, shared)
    ctypes.memset(address + PAGE, 0, PAGE)
    ctypes.memmove(image, b"cp", 2)
    assert ctypes.string_at(image, PAGE) == b"cp" + OLD[PAGE + 2 : 2 * PAGE]
    lib.detach(image, length)
    assert holds(keep(shared.value), b"cp" + OLD[PAGE + 2 :])
    assert os.get_inheritable(shared.value)
    assert holds(fd, OLD[:PAGE] + bytes(PAGE) + OLD[2 * PAGE :])


def test_mapped_snapshot_goes_with_its_mapping(keep, attach):
    address = attach(keep(lib.create(MIB, None)))
    ctypes.memmove(address, b"old", 3)
    image = lib.snapshot_mapped(address, 3, READ, 0, None)
    ctypes.memmove(address, b"new", 3)
    assert ctypes.string_at(image, 3) == b"old"
    lib.detach(image, 3)


def test_failed_mapped_snapshot(fd, attach):
    address, shared = attach(fd), ctypes.c_int(-1)
    with fails(EFAULT, "mapping at 0x1000: not one run of one morsel"):
        lib.snapshot_mapped(PAGE, PAGE, READ, 0, shared)
    with fails(EFAULT, "not one run of one morsel"):
        lib.snapshot_mapped(address, len(OLD) + PAGE, READ, 0, shared)
    os.ftruncate(fd, PAGE)
    with fails(EINVAL, "past the end of the morsel, after 4096 bytes"):
        lib.snapshot_mapped(address, PAGE + 1, READ, 0, shared)
    assert shared.value == -1


def test_mappers_keep_what_stays(make):
    length = 2 * PAGE + 5
    sources = [make("old", OLD[:length]), make("new", NEW[: 4 * PAGE]), make("odd", NEW)]
    live = make("live", OLD[:length])
    reading, writing = os.pipe()
    with mmap.mmap(live, length) as view:
        child = os.fork()
        if not child:
            try:
                # The handler of pytest takes so long that SIGKILL would come first.
                signal.signal(signal.SIGBUS, signal.SIG_DFL)
                os.write(writing, b"!")
                while view[length - 1] in (OLD[length - 1], NEW[length - 1]):
                    pass
            finally:
                os._exit(1)
        try:
            os.read(reading, 1)
            for source in sources * 40:
                lib.roll_back(live, source)
                assert view[-5:] == os.pread(source, 5, length - 5)
        finally:
            os.kill(child, signal.SIGKILL)
            status = os.waitpid(child, 0)[1]
            os.close(reading)
            os.close(writing)
    assert os.waitstatus_to_exitcode(status) == -signal.SIGKILL


def test_refused_roll_back_changes_nothing(fd, make, store, mount, keep):
    def reopen(name, how):
        return keep(os.open(store / name, how))

    short = make("short", b"odd")
    for live, source, error, message in [
        (fd, make("short", b"odd", mount()), EXDEV, "the snapshot is in another store"),
        (fd, reopen("short", os.O_WRONLY), EBADF, "not open for reading"),
        (fd, reopen("short", os.O_PATH), EBADF, "not open for reading"),
        (reopen("a", os.O_RDONLY), short, EBADF, "not open for writing"),
        (reopen("a", os.O_RDWR | os.O_APPEND), short, EBADF, "without O_APPEND"),
    ]:
        with fails(error, message):
            lib.roll_back(live, source)
    assert holds(fd, OLD)


def test_roll_back_in_a_full_store(fd, make, store, keep):
    empty, short = make("empty", b""), make("short", b"odd")
    keep(lib.snapshot(fd, None))
    use_up_tables(store)
    with fails(ENOSPC, "too full to hold the snapshot's tables"):
        lib.roll_back(empty, fd)
    (store / "sparse").unlink()
    fill_up(store)
    with fails(ENOSPC, "too full to copy the shared frame"):
        lib.roll_back(fd, short)
    assert holds(empty, b"")
    assert holds(fd, OLD)


def test_bad_diff(fd, make, mount):
    with fails(EXDEV, "in another store"):
        differences(fd, make("a", b"", mount()))
    with fails(EINVAL, "count above zero"):
        differences(fd, fd, 0)
    with fails(EINVAL, "misaligned"):
        lib.diff(fd, fd, ctypes.c_uint64(1), lib.Range(), 1)


def test_unshare_reserves_the_copies(fd, store, keep):
    copy = keep(lib.snapshot(fd, None))
    lib.unshare(fd, PAGE, 2 * PAGE)
    assert differences(fd, copy) == [(PAGE, 2 * PAGE)]
    fill_up(store)
    with fails(ENOSPC, "too full to unshare 2.0 MiB"):
        lib.unshare(fd, 0, TO_END)
    with fails(EINVAL, "past the end"):
        lib.unshare(fd, 0, 4 * MIB)
    with fails(ENOSPC, "too full to copy the shared frames"):
        lib.evict(fd, 1, 1)
    assert holds(fd, OLD)
    assert os.pwrite(fd, bytes(2 * PAGE), PAGE) == 2 * PAGE
    assert holds(copy, OLD)


def test_commands_name_the_path(fd, make, store, mount):
    elsewhere = mount()
    make("b", b"odd", elsewhere)
    for line, message in [
        (["snapshot", "a", "a"], "morsel: a: already exists"),
        (["rollback", "a", elsewhere / "b"], "morsel: a: the snapshot is in another store"),
        (["rollback", "missing", "a"], "morsel: missing: cannot open it"),
        (["diff", "a", "missing"], "morsel: missing: cannot open it"),
    ]:
        result = morsel(*line, "--json", status=1, cwd=store)
        assert message in result.stderr
        assert not result.stdout
    assert os.listdir(store) == ["a"]
    assert holds(fd, OLD)


def test_cp_reflink(fd, store, keep):
    subprocess.run(["cp", "--reflink=always", "a", "b"], cwd=store, check=True, timeout=60)
    copy = keep(os.open(store / "b", os.O_RDONLY))
    os.pwrite(fd, b"x", PAGE)
    assert differences(fd, copy) == [(PAGE, PAGE)]
    assert holds(copy, OLD)


def test_checkpoint_example():
    output = subprocess.check_output([lib.CHECKPOINT, "--size", "8M"], text=True, timeout=60)
    rows = {row[0]: row[1:] for row in map(str.split, output.splitlines()[-3:])}
    for name in ["snapshot", "fork"]:
        pause, _, cut, _, _, verified = rows[name][:6]
        assert float(pause) >= float(cut) > 0
        assert verified == "3"
    assert rows["fork"][6:] == ["8", "MiB,", "8", "MiB,", "8", "MiB"]
    assert rows["snapshot"][6:8] == ["8", "MiB,"]
    assert rows["snapshot"][-2:] != ["8", "MiB"]
