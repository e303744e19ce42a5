# SPDX-License-Identifier: MIT
"""Descriptors, mappings, morsels and directories that last until the end of a test."""

import contextlib
import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

import product as lib
import pytest
from memory import create_named, libc
from product import AT_FDCWD, ROOT

pytest_plugins = ["pinned_skips"]

os.environ.pop("MORSEL_BACKEND", None)


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def keep(cleanup):
    """Return the descriptor that is passed in, and close it after the test."""

    def close_later(fd):
        cleanup.callback(os.close, fd)
        return fd

    return close_later


@pytest.fixture
def view(cleanup):
    """Attach a descriptor until the end of the test."""

    def attach(fd, rights=lib.READ, **options):
        length = ctypes.c_size_t()
        address = lib.attach(fd, rights, lib.AttachOptions(**options), length)
        cleanup.callback(lib.detach, address, length)
        return address

    return attach


@pytest.fixture
def holding(keep):
    """Create an unnamed morsel that starts with some bytes."""

    def create(data, length=4096):
        fd = keep(lib.create(length, None))
        os.pwrite(fd, data, 0)
        return fd

    return create


@pytest.fixture
def make(store, keep):
    def make_morsel(name, data, where=store):
        (where / name).write_bytes(data)
        return keep(os.open(where / name, os.O_RDWR))

    return make_morsel


@pytest.fixture(params=["unnamed", "named"])
def snapshot(request, store, keep):
    def take(fd, **values):
        options = lib.SnapshotOptions(**values) if values else None
        if request.param == "named":
            return keep(lib.snapshot_at(fd, AT_FDCWD, bytes(store / "snapshot"), options))
        return keep(lib.snapshot(fd, options))

    return take


@pytest.fixture(params=["unnamed", "named"])
def create(request, store, keep):
    if request.param == "named":
        return lambda length, **options: keep(create_named(store / "a", length, **options))
    return lambda length, **options: keep(lib.create(length, lib.CreateOptions(**options)))


@pytest.fixture
def disk(cleanup):
    """A directory on neither back end, which /tmp may not be."""
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
    if subprocess.check_output(["stat", "-fc%T", path]) == b"tmpfs\n":
        pytest.skip("/var/tmp is a tmpfs")
    return path


@pytest.fixture(scope="module")
def mishaps(tmp_path_factory):
    path = tmp_path_factory.mktemp("mishaps") / "mishaps.so"
    source = ROOT / "tests/user/mishaps.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", path], check=True)
    return path


@pytest.fixture
def mount(cleanup):
    """Mount a store, by system call: starting mount(8) is slow under emulation."""

    def mount_store(options="", path=None, kind="morselfs"):
        if not path:
            path = Path(tempfile.mkdtemp(prefix="a store "))
            cleanup.callback(path.rmdir)
        if libc.mount(b"none", bytes(path), kind.encode(), 0, options.encode()):
            raise OSError(ctypes.get_errno(), f"cannot mount {kind}")
        cleanup.callback(libc.umount, bytes(path))
        return path

    return mount_store
