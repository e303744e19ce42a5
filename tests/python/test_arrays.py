# SPDX-License-Identifier: MIT
"""numpy and Arrow share the memory, and arrays pickle as handles."""

import copy
import errno
import os
import pickle

import numpy as np
import pyarrow as pa
import pytest
from support import MIB, can_become_writable, fails, held

VIEWS = {
    "whole": lambda a: a,
    "slice": lambda a: a[3:50],
    "strided": lambda a: a[1::7, 2::3],
    "reversed": lambda a: a[::-1, ::-2],
    "transposed": lambda a: a.T,
    "retyped": lambda a: a.view([("x", ">i2"), ("y", "u2")])["y"],
    "one item": lambda a: a[4, 5, ...],
    "as_strided": lambda a: np.lib.stride_tricks.as_strided(a[1:], (9,), (12,), subok=True),
}


def test_no_copy(m):
    array, buffer = m.array((2, 3), "<u2", offset=10), m.arrow_buffer(10, 12)
    array[1, 0] = 0x6261
    assert os.pread(m.fileno(), 2, 16) == buffer.to_pybytes()[6:8] == b"ab"
    assert buffer.address == array.ctypes.data
    assert buffer.is_mutable
    assert not m.arrow_buffer(writable=False).is_mutable
    assert m.array(dtype="int64", offset=4).shape == (MIB // 8 - 1,)


def test_arrow_table(m):
    table = pa.table({"n": pa.array(range(1000), pa.int64())})
    with pa.ipc.new_stream(pa.FixedSizeBufferWriter(m.arrow_buffer()), table.schema) as writer:
        writer.write_table(table)
    buffer = m.arrow_buffer()
    read = pa.ipc.open_stream(buffer).read_all()
    assert read.equals(table)
    assert 0 < read["n"].chunk(0).buffers()[1].address - buffer.address < MIB


@pytest.mark.parametrize("kind", VIEWS)
def test_pickles_as_a_handle(kind, m):
    array = m.array((100, 100), "int32", offset=5000)
    array.flat = range(array.size)
    expected = np.array(array).view(type(array))
    handle = pickle.dumps(VIEWS[kind](array))
    assert len(handle) < 1000
    loaded = pickle.loads(handle)
    assert np.array_equal(loaded, VIEWS[kind](expected))
    loaded[...] = VIEWS[kind](expected)[...] = 12345
    assert np.array_equal(array, expected)


def test_copies_and_results_are_ordinary(m):
    array = m.array(10)
    array += 1
    assert (type(array + 1), type(array.sum()), array.sum()) == (np.ndarray, np.uint64, 10)
    for other in (array.copy(), copy.deepcopy(array), array[[1, 2]], array[:0]):
        loaded = pickle.loads(pickle.dumps(other))
        assert np.array_equal(loaded, other)
        loaded[...] = 9
    assert array.sum() == 10


def test_read_only_stays_so(m):
    frozen = m.array()
    frozen.setflags(write=False)
    for array in (frozen, m.array(writable=False)[1:], m.read_only().array()):
        assert not can_become_writable(pickle.loads(pickle.dumps(array)))
    assert not can_become_writable(np.ndarray(8, "uint8", m.map(writable=False)))


def test_arrays_share_a_mapping(m):
    arrays = [m.array(8, offset=8 * n) for n in range(50)]
    loaded = pickle.loads(pickle.dumps(arrays))
    assert len(loaded) == 50
    assert sum(isinstance(holder, str) for holder in held(m)()) == 2


def test_bad_arrays(m):
    with fails(errno.EINVAL, "holds no objects"):
        m.array(1, object)
    with fails(errno.EINVAL, "the shape is -1"):
        m.array((-1, -1))
    with fails(errno.EINVAL, "out of its reach"):
        m.array(MIB, "int16")
