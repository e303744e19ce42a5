# SPDX-License-Identifier: MIT
"""Pools, interfaces, batches and presence, through the library and the command."""

import ctypes
import mmap
import os
import struct
from errno import (
    EBADF,
    EBUSY,
    EEXIST,
    EINVAL,
    EMEDIUMTYPE,
    ENOBUFS,
    ENOMEM,
    ENOSPC,
    EOPNOTSUPP,
    EPERM,
    ERANGE,
)

import product as lib
import pytest
from memory import PAGE, libc, present, stat, use_up_tables
from product import AT_FDCWD, BACKED, MIB, NOBODY, READ, WRITE, fails, morsel, morsel_json


class Interface:
    def __init__(self, fd, **options):
        self.vector = lib.Vector()
        given = lib.InterfaceOptions(**options) if options else None
        self.fd = lib.open_interface(fd, given, self.vector)

    def close(self):
        lib.close_interface(self.fd, self.vector)

    def run(self, operation, *runs, flags=0):
        """Take (page, pages) for each entry, and return its (pages done, error)."""
        for i, (page, pages) in enumerate(runs, 3):
            self.vector[i] = page << 24 | pages << 12
        failed = lib.batch(self.fd, operation, 3, len(runs), flags)
        results = [(entry >> 12 & 0xFFF, entry & 0xFFF) for entry in self.vector[3 : 3 + len(runs)]]
        assert failed == sum(error != 0 for _, error in results)
        return results


@pytest.fixture
def interface(cleanup):
    def open_interface(fd, **options):
        opened = Interface(fd, **options)
        cleanup.callback(opened.close)
        return opened

    return open_interface


@pytest.fixture
def create(store, keep):
    def create_named(name, length, **options):
        path = bytes(store / name)
        return keep(lib.create_at(AT_FDCWD, path, length, lib.CreateOptions(**options)))

    return create_named


@pytest.fixture
def fd(create):
    """1024 pages, with a pool of 256 frames."""
    return create("a", 4 * MIB, pool=MIB)


def test_create_with_a_pool(create, keep):
    options = {"pool": MIB + 1, "flags": lib.POPULATE}
    for fd in create("a", MIB, **options), keep(lib.create(MIB, lib.CreateOptions(**options))):
        assert (stat(fd).pool, stat(fd).frames) == (257, 256)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"pool": 17 * MIB}, ENOSPC, "too full to set aside a pool of 17 MiB: 16 MiB is free"),
        ({"pool": 2**64 - 1}, ENOMEM, "no room for a pool of 16.0 EiB"),
        ({"pool": MIB, "flags": lib.POPULATE}, ENOSPC, "of 1 MiB is too small to populate 4 MiB"),
    ],
)
def test_failed_create_leaves_nothing(create, store, options, error, message):
    before = os.statvfs(store)
    with fails(error, message):
        create("a", 4 * MIB, **options)
    assert not os.listdir(store)
    assert os.statvfs(store) == before


def test_set_pool_says_what_is_in_the_way(create, store, keep):
    fd = create("a", MIB)
    with fails(EINVAL, "cannot be empty"):
        lib.set_pool(fd, 0)
    with fails(EBADF, "MORSEL_WRITE"):
        lib.set_pool(keep(os.open(store / "a", os.O_RDONLY)), 1)
    with mmap.mmap(fd, 0), fails(EBUSY, "detach it"):
        lib.set_pool(fd, 1)
    opened = Interface(fd)
    with fails(EBUSY, "close its interfaces"):
        lib.set_pool(fd, 1)
    opened.close()
    lib.populate(fd, 0, 1)
    with fails(EBUSY, "evict its frames"):
        lib.set_pool(fd, 1)
    lib.evict(fd, 0, lib.TO_END)
    lib.set_pool(fd, 1)
    with fails(EBUSY, "has a pool already"):
        lib.set_pool(fd, MIB)
    assert stat(fd).pool == 1


def test_populate_blames_the_pool(fd, interface):
    lib.populate(fd, 0, MIB // 2)
    with fails(ENOSPC, "pool of 1 MiB is too full to populate 1 MiB: 512 KiB is free"):
        lib.populate(fd, MIB, MIB)
    keeper = interface(fd)
    keeper.run(lib.OP_EVICT, (0, 1))
    with fails(ENOSPC, "MORSEL_BATCH_RELEASE"):
        lib.populate(fd, 0, MIB)
    keeper.run(lib.OP_EVICT, flags=lib.RELEASE)
    lib.populate(fd, 0, MIB)


def test_populate_blames_the_store_for_tables(fd, store):
    use_up_tables(store)
    with fails(ENOSPC, "the store is too full to populate 4 KiB"):
        lib.populate(fd, 0, PAGE)


def test_batches(fd, interface):
    opened = interface(fd)
    assert not os.get_inheritable(opened.fd)
    assert os.get_inheritable(interface(fd, flags=lib.INHERIT).fd)
    results = opened.run(lib.OP_POPULATE, (5, 2), (4, 2), (1023, 2))
    assert results == [(2, 0), (1, EEXIST), (1, ERANGE)]
    assert opened.run(lib.OP_EVICT, (5, 1)) == [(1, 0)]
    assert present(fd, 3, 1030) == [4, 6, 1023]
    assert opened.run(lib.OP_POPULATE, (100, 300)) == [(253, ENOBUFS)]


def test_closing_frees_the_interface_and_its_frames(fd):
    first = Interface(fd)
    first.run(lib.OP_POPULATE, (0, 1))
    inherited = os.dup(first.fd)
    first.close()
    lib.populate(fd, 0, MIB)
    os.close(inherited)
    assert stat(fd).interfaces == 0


def test_read_and_write_back(fd, interface, tmp_path):
    path = tmp_path / "backing"
    path.write_bytes(b"head" + b"a" * PAGE + b"b" * PAGE)
    with open(path, "r+b") as file:
        opened = interface(fd, flags=BACKED, backing=file.fileno(), backing_offset=4)
    assert opened.run(lib.OP_READ, (1, 1)) == [(1, 0)]
    assert os.pread(fd, PAGE, PAGE) == b"b" * PAGE
    os.pwrite(fd, b"c" * PAGE, PAGE)
    assert opened.run(lib.OP_WRITE_BACK, (1, 1)) == [(1, 0)]
    assert path.read_bytes() == b"head" + b"a" * PAGE + b"c" * PAGE

    with fails(EBADF, "no backing file is open for reading"):
        interface(fd).run(lib.OP_READ, (0, 1))
    with open(path, "rb") as file, fails(EBADF, "no backing file is open for writing"):
        interface(fd, flags=BACKED, backing=file.fileno()).run(lib.OP_WRITE_BACK, (1, 1))


def test_batch_through_io_uring(fd, interface, keep):
    setup, enter, get_events, sqes_offset = 425, 426, 1, 0x10000000
    params = (ctypes.c_uint32 * 30)()
    ring = keep(libc.syscall(setup, 1, params))
    sq_tail, cqes = params[11], params[25]
    opened, sqe = interface(fd), ctypes.create_string_buffer(b"x" * 64, 64)
    opened.vector[8] = opened.vector[9] = 7 << 24 | 1 << 12
    lib.prepare_batch(sqe, opened.fd, lib.OP_POPULATE, 8, 2, 0)
    with mmap.mmap(ring, PAGE) as rings, mmap.mmap(ring, PAGE, offset=sqes_offset) as sqes:
        sqes[:64] = sqe.raw
        struct.pack_into("I", rings, sq_tail, 1)
        assert libc.syscall(enter, ring, 1, 1, get_events, None, None) == 1
        assert struct.unpack_from("8si", rings, cqes) == (b"x" * 8, 1)
    assert present(fd, 0, 16) == [7]


def test_rights_and_ranges(fd, store, keep):
    reader, writer = (keep(os.open(store / "a", how)) for how in (os.O_RDONLY, os.O_WRONLY))
    for other in reader, writer:
        with fails(EBADF, "reading and writing"):
            Interface(other)
    with fails(EBADF, "MORSEL_READ"):
        present(writer, 0, 1)
    with fails(EBADF, "MORSEL_READ"):
        lib.attach_tables(writer, None)
    with fails(EINVAL, "past 256 TiB"):
        present(reader, 2**36 - 1, 2)
    with fails(EMEDIUMTYPE, "not an interface"):
        lib.batch(fd, lib.OP_EVICT, 0, 1, 0)


def test_tables(fd, create, interface, cleanup):
    length = ctypes.c_size_t()
    address = lib.attach_tables(fd, length)
    cleanup.callback(lib.detach, address, length)
    assert length.value == 1024 * 8
    entries, opened = (ctypes.c_uint64 * 1024).from_address(address), interface(fd)
    opened.run(lib.OP_POPULATE, (511, 3))
    opened.run(lib.OP_EVICT, (512, 1))
    assert [page for page, entry in enumerate(entries) if entry & 1] == [511, 513]

    with fails(EINVAL, "nothing to attach"):
        lib.attach_tables(create("empty", 0), None)
    os.seteuid(NOBODY)
    cleanup.callback(os.seteuid, 0)
    with fails(EPERM, "use morsel_present"):
        lib.attach_tables(fd, None)


def test_no_snapshots(fd, create, store, cleanup):
    address = lib.attach(fd, READ | WRITE, None, None)
    cleanup.callback(lib.detach, address, 4 * MIB)
    for call, *arguments in [
        (lib.snapshot, fd, None),
        (lib.snapshot, fd, lib.SnapshotOptions(offset=4 * MIB)),
        (lib.snapshot_at, fd, AT_FDCWD, bytes(store / "b"), None),
        (lib.snapshot_mapped, address, PAGE, READ, 0, None),
    ]:
        with fails(EOPNOTSUPP, "is explicit"):
            call(*arguments)
    assert os.listdir(store) == ["a"]


@pytest.mark.parametrize("length", [0, 5])
def test_refused_roll_back_shortens_nothing(fd, create, length):
    plain = create("plain", MIB)
    with fails(EOPNOTSUPP, "the morsel is explicit"):
        lib.roll_back(fd, create("short", length))
    with fails(EOPNOTSUPP, "the snapshot is explicit"):
        lib.roll_back(plain, create("explicit", length, pool=1))
    assert (stat(fd).length, stat(plain).length) == (4 * MIB, MIB)


def test_command(store, keep, interface):
    path = store / "a"
    assert morsel_json("create", "--pool", "1.5 MiB", path, "1G")["pool"] == 384
    interface(keep(os.open(path, os.O_RDWR))).run(lib.OP_POPULATE, (0, 128))
    report = morsel_json("stat", path)
    assert (report["pool"], report["pool_free"], report["interfaces"]) == (384, 256, 1)
    lines = "pool:           384 (1.5 MiB)\nfree in pool:   256 (1 MiB)\ninterfaces:     1\n"
    assert lines in morsel("stat", path).stdout
    assert "b: the source is explicit" in morsel("snapshot", path, store / "b", status=1).stderr

    assert morsel_json("create", "-p", store / "b", "1")["pool_free"] == 0
    assert "pool:           none\n" in morsel("stat", store / "b").stdout
    assert "b: the snapshot is explicit" in morsel("rollback", store / "b", path, status=1).stderr
