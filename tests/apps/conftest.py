# SPDX-License-Identifier: MIT
"""What holds for every test: it runs in the guest, and leaves no morsel behind."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("machine")

from machine import counter, run, wait_until  # noqa: E402

pytest_plugins = ["pinned_skips"]


def pytest_sessionstart():
    if "MORSELFS_MODULE" not in os.environ:
        pytest.exit("these tests change the machine's mounts; run 'make test-apps'")


@pytest.fixture(autouse=True)
def nothing_leaks():
    yield
    wait_until(lambda: not counter("morsels"), seconds=10)


@pytest.fixture
def shm():
    """A fresh store on /dev/shm."""
    run("mount", "-t", "morselfs", "-o", "nosuid,nodev", "none", "/dev/shm")
    yield Path("/dev/shm")
    run("umount", "--lazy", "/dev/shm")


@pytest.fixture(params=["never", "always"])
def store(request, tmp_path):
    """A fresh store, without huge leaves and with them."""
    path = tmp_path / "store"
    run("mount", "--mkdir", "-t", "morselfs", "-o", f"huge={request.param}", "none", path)
    yield path
    run("umount", "--lazy", path)
