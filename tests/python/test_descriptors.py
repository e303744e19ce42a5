# SPDX-License-Identifier: MIT
"""Views and arrays hold no descriptor each. Each test runs in a process that has few."""

import contextlib
import ctypes
import functools
import gc
import mmap
import multiprocessing
import os
import pickle
import resource
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import morselfs
import numpy as np
import pytest
import support
from morselfs import Rights
from support import PAGE, PATIENCE, eventually, held

FORK = multiprocessing.get_context("fork")
LIMIT = 128
MANY = 2 * LIMIT


def in_child(function):
    child = FORK.Process(target=function)
    child.start()
    child.join(4 * PATIENCE)
    child.kill()
    assert child.exitcode == 0


def limited(test):
    @functools.wraps(test)
    def wrapper(**fixtures):
        def run():
            resource.setrlimit(resource.RLIMIT_NOFILE, (LIMIT, LIMIT))
            test(**fixtures)

        in_child(run)

    return wrapper


def again(array):
    return pickle.loads(ForkingPickler.dumps(array))


def lone_array(value=0):
    """Nothing else holds its morsel."""
    return support.fill(morselfs.create(PAGE).array(1, "int64"), value)


def lone_arrays(count):
    return [lone_array(n) for n in range(count)]


def may_write(array):
    """Whether the kernel would let its mapping become writable."""
    page = ctypes.c_void_p(array.ctypes.data // PAGE * PAGE)
    return not ctypes.CDLL(None).mprotect(page, PAGE, mmap.PROT_READ | mmap.PROT_WRITE)


@limited
def test_views_and_segments():
    views = [morselfs.create(PAGE).map() for _ in range(MANY)]
    with morselfs.create(1 << 41) as vast:
        parts = [vast.array(1, offset=n * PAGE) for n in range(MANY)]
        del parts
    segments = [morselfs.SharedMemory(create=True, size=1) for _ in range(MANY)]
    for segment in segments:
        segment.unlink()
    assert not any(view[0] for view in views + [segment.buf for segment in segments])


@limited
def test_received_arrays_of_one_morsel():
    with FORK.Pool(1) as pool:
        m = morselfs.create(8 * MANY)
        table, holders = m.array((MANY, 1), "int64"), held(m)
        tasks = zip(table, range(MANY), strict=True)
        rows = pool.starmap_async(support.fill, tasks, chunksize=1).get(3 * PATIENCE)
    rows += [pickle.loads(pickle.dumps(row)) for row in table]
    assert [row[0] for row in rows] == [*range(MANY)] * 2
    assert len(holders()) <= 5


@limited
def test_received_arrays_of_many_morsels_pass_on():
    """They come in one message, and their maker has gone before they are passed on."""
    with FORK.Pool(1) as pool:
        arrays = pool.apply_async(lone_arrays, (MANY,)).get(3 * PATIENCE)
    assert [array[0] for array in arrays] == [*range(MANY)]
    assert len(os.listdir("/proc/self/fd")) < LIMIT // 2
    with FORK.Pool(1) as pool:
        pool.starmap_async(support.fill, [(array, -1) for array in arrays[::9]]).get(PATIENCE)
    assert all(array[0] == -1 for array in arrays[::9])


@limited
def test_fork_passes_on_what_its_parent_has_dropped():
    def child():
        dropped.wait(PATIENCE)
        again(arrays[-1])[0] = -1
        assert arrays[-1][0] == -1

    arrays, dropped = lone_arrays(LIMIT // 2), FORK.Event()
    process = FORK.Process(target=child)
    process.start()
    arrays.clear()
    dropped.set()
    process.join(PATIENCE)
    assert process.exitcode == 0


@limited
def test_keeper_lets_go():
    def holders():
        found = 0
        for link in Path("/proc").glob("[0-9]*/fd/*"):
            with contextlib.suppress(OSError):
                found += os.readlink(link).startswith(f"/memfd:{name}")
        return found

    name, arrays = os.urandom(8).hex(), []
    for _ in range(LIMIT // 2):
        with open(ctypes.CDLL(None).memfd_create(name.encode(), 0), "wb") as file:
            file.truncate(PAGE)
            arrays.append(morselfs.from_fd(file).array())
    assert holders() == len(arrays)
    arrays.clear()
    eventually(lambda: not holders())


@pytest.mark.parametrize("crowd", [0, LIMIT // 2])
@limited
def test_passing_on_adds_no_right(crowd):
    others, m = lone_arrays(crowd), morselfs.create(PAGE)
    frozen = m.array()
    frozen.setflags(write=False)
    writer = again(m.array())
    readers = [frozen, m.array(writable=False), m.read_only().array()]
    del m, frozen
    again(writer)[0] = 7
    for reader in readers:
        assert again(again(reader))[0] == 7
        assert not may_write(again(reader))
    del others


def test_array_of_a_grant_stays_revocable(m, needs_module):
    with needs_module(), m.grant(Rights.READ | Rights.WRITE, PAGE, PAGE) as grant:
        array = again(again(grant.array()))
        array[0] = 7
        assert (len(array), m.map()[PAGE]) == (PAGE, 7)
        m.revoke(grant)
        assert ctypes.CDLL(None).access(ctypes.c_void_p(array.ctypes.data), os.F_OK) == -1
        with pytest.raises(OSError, match="revoked"):
            pickle.dumps(array)


def test_message_neither_loses_an_array_nor_keeps_its_morsel_open():
    with support.make(b"ab") as m:
        message = bytes(ForkingPickler.dumps(m.array()))
        handle, left = pickle.dumps(m.array()), held(m)
        assert bytes(pickle.loads(handle)) == b"ab"
    assert bytes(pickle.loads(message)) == b"ab"
    assert not left()
    assert pickle.loads(ForkingPickler.dumps(lone_array(7)))[0] == 7


def test_finalizer_in_garbage_still_has_the_memory():
    class Cycle:
        def __del__(self):
            seen.append(self.view[0] + self.array[0])

    seen, cycle = [], Cycle()
    cycle.view, cycle.self = support.make(b"\1").map(), cycle
    cycle.array = np.ndarray(1, "uint8", support.make(b"\2").map())
    del cycle
    gc.collect()
    assert seen == [3]
