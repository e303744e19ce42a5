# SPDX-License-Identifier: MIT
"""A store to test in, and the check that a test leaves no morsel behind."""

import os
import shutil

import pytest
from product import COUNTERS, ROOT


@pytest.fixture
def store(mount):
    return mount("size=16m")


@pytest.fixture
def prefix(mount):
    """An installed tree that any user can reach."""
    path = mount(kind="tmpfs")
    for name in "bin/morsel", "libexec/morselfs/bench", "lib/morselfs/libmorsel-preload.so":
        (path / name).parent.mkdir(parents=True)
        shutil.copy(ROOT / "build" / name, path / name)
    return path


@pytest.fixture(autouse=True)
def nothing_is_leaked():
    def count():
        return (COUNTERS / "morsels").read_text(), len(os.listdir("/proc/self/fd"))

    before = count()
    yield
    assert count() == before
