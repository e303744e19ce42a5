# SPDX-License-Identifier: MIT
"""torch tensors on morsels. test_tensors.py runs this with a Python that has torch."""

import errno
import io
import multiprocessing
import os
import re
import sys
from pathlib import Path

import morselfs
import pytest
import torch

MIB = 1 << 20


def check_memory_is_the_morsels(m):
    tensor = m.tensor((2, 3), torch.int16, offset=4098)
    tensor[1, 2] = 0x0201
    assert os.pread(m.fileno(), 2, 4098 + 10) == b"\1\2"
    with m.snapshot() as s:
        tensor.zero_()
        assert s.tensor(6, "int16", offset=4098).tolist() == [0, 0, 0, 0, 0, 0x0201]
    assert m.tensor(dtype="torch.bfloat16").shape == (2 * MIB,)
    assert (m.tensor((0, 5)).shape, m.tensor(()).shape) == ((0, 5), ())


def check_refusals(m):
    for arguments, message in [
        ({"dtype": "tensor"}, "is not torch's"),
        ({"dtype": torch.float32, "offset": 2}, "multiple of 4"),
        ({"shape": 4 * MIB + 1}, "out of its reach"),
        ({"shape": (-1, 2)}, "a side of the shape"),
    ]:
        with pytest.raises(OSError, match=message) as caught:
            m.tensor(**arguments)
        assert caught.value.errno == errno.EINVAL


def check_view_keeps_the_memory(m):
    part = m.tensor()[8:16]
    with pytest.raises(morselfs.BusyError):
        m.close()
    part = morselfs.create(MIB).tensor().fill_(1)[8:16]
    assert part.sum() == 8


def check_read_only_morsel_is_never_written(m):
    m.tensor(8).fill_(1)
    with m.read_only() as reader:
        for source in reader.tensor(8), m.tensor(8, writable=False):
            assert source.add_(1).tolist() == [2] * 8
        del source
        assert reader.map().readonly
    assert os.pread(m.fileno(), 8, 0) == b"\1" * 8


def fill(tensor, value):
    return tensor.fill_(value)


def check_workers_get_handles(m):
    table = m.tensor((1000, 2), torch.float32, offset=MIB)
    ordinary, private = torch.zeros(3), m.tensor(4, writable=False)
    # Unlike a fork, a new process has only what the handles give it.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        jobs = [(table[:, 0], 1), (table[:, 1], 2), (ordinary, 3), (private, 4)]
        returned = pool.starmap(fill, jobs)
    assert m.array((1000, 2), "float32", offset=MIB).sum() == 3000
    returned[0].fill_(5)
    assert table.sum() == 7000
    assert ordinary.tolist() == [3, 3, 3]
    assert os.pread(m.fileno(), 4, 0) == bytes(4)


def check_torch_saves_the_values(m):
    file = io.BytesIO()
    torch.save(m.tensor(4).fill_(9), file)
    assert file.tell() < MIB
    m.evict()
    assert torch.load(io.BytesIO(file.getvalue())).tolist() == [9] * 4


def check_the_manual(m):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    (block,) = re.findall(r"```python\n(import torch\n.*?)```", page, re.DOTALL)
    exec(block, {})


if __name__ == "__main__":
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            with morselfs.create(4 * MIB) as morsel:
                assert morsel.backend == sys.argv[1]
                check(morsel)
            print(name)
