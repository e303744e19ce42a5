# SPDX-License-Identifier: MIT
"""A store's UUID and signature, on the guest's NVDIMM."""

import fcntl
import os
import subprocess
from pathlib import Path

import fixture
from product import fsck, fsck_json, mkfs

BLKRRPART = 0x125F


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_an_old_store_is_signed_by_mounting(tmp_path):
    device = Path(os.environ["MORSELFS_PMEM"])
    mkfs("-f", device)
    device.write_bytes(fixture.image())
    assert not run("blkid", "-p", device).stdout

    seen = set()
    for _ in range(2):
        run("mount", "-t", "morselfs", "-o", "noatime", device, tmp_path).check_returncode()
        try:
            assert run("blkid", "-p", device).stdout == f'{device}: PTTYPE="PMBR"\n'
            seen.add(fsck("-i", device))
            assert list(fixture.list_store(tmp_path)) == fixture.listing()[1]
        finally:
            run("umount", tmp_path).check_returncode()
    (identity,) = seen
    assert f"ID_FS_UUID={fsck_json(device)['uuid']}\n" in identity

    with device.open("rb") as file:
        fcntl.ioctl(file, BLKRRPART)
    assert not list(device.parent.glob(f"{device.name}p*"))

    run("wipefs", "-a", device).check_returncode()
    assert run("mount", "-t", "morselfs", device, tmp_path).returncode
    mkfs(device)
