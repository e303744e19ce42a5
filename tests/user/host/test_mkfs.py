# SPDX-License-Identifier: MIT
"""mkfs.morselfs on image files."""

import os
import struct
import subprocess
import uuid

import pytest
from product import MIB, TIB, fsck, fsck_json, mkfs
from reader import Store


@pytest.fixture
def image(tmp_path):
    path = tmp_path / "image"
    path.touch()
    os.truncate(path, 16 * MIB)
    return path


def root_of(image):
    (root,) = Store(image.read_bytes()).listing()
    return root["mode"], root["owner"]


def records_of(image):
    return Store(image.read_bytes()).word(24)


def test_defaults(image):
    assert mkfs(image) == f"{image}: an empty store of 15.7 MiB, with room for 679 files\n"
    assert root_of(image) == ("40755", [0, 0])
    assert records_of(image) == 16 * MIB // 8192
    report = fsck_json(image)
    assert (report["files"], report["unmounted"]) == (1, True)
    assert report["free_blocks"] == report["blocks"] == 4096 - 1 - 64


def test_options(image):
    assert mkfs("-q", "-m", "1777", "-o", "1234:root", "-N", "1000", image) == ""
    assert root_of(image) == ("41777", [1234, 0])
    assert records_of(image) == 3040


def test_uuid_and_label(image):
    mkfs(image)
    first = fsck_json(image)
    assert (uuid.UUID(first["uuid"]).version, first["label"]) == (4, None)
    mkfs("-f", image)
    assert fsck_json(image)["uuid"] != first["uuid"]

    label = "\u00e9" * 24
    mkfs("-f", "-L", label, "-U", first["uuid"].upper(), image)
    store = Store(image.read_bytes())
    assert (store.uuid, store.label) == (first["uuid"], label)
    assert f"UUID {store.uuid}, label " in fsck(image)


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def test_others_see_that_it_is_taken(image):
    mkfs(image)
    before = image.read_bytes()
    assert run("/sbin/blkid", "-p", image).stdout == f'{image}: PTTYPE="PMBR"\n'
    # It asks only at a terminal.
    ours, theirs = os.openpty()
    os.write(ours, b"n\n")
    assert subprocess.call(["/sbin/mke2fs", image], stdin=theirs, stdout=theirs, timeout=60)
    assert b"Proceed anyway?" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert image.read_bytes() == before


def wipe(image):
    """Without -f it touches no partition table in an image."""
    subprocess.run(["/sbin/wipefs", "-qaf", image], check=True)


def make_ext2(image):
    subprocess.run(["/sbin/mke2fs", "-qF", image], check=True)


def test_large_image_stays_sparse(image):
    os.truncate(image, TIB)
    mkfs(image)
    fsck(image)
    assert image.stat().st_blocks * 512 < MIB


def test_old_bytes_do_not_matter(image):
    image.write_bytes(b"\x01" * MIB)
    mkfs(image)
    assert fsck_json(image)["files"] == 1


def make_swap(image):
    subprocess.run(["/sbin/mkswap", "-q", image], check=True)


def make_partitions(image):
    with image.open("r+b") as file:
        file.write(bytes(446) + struct.pack("<4xB3xII48x", 0x83, 2048, 4096) + b"\x55\xaa")


def repartition(image):
    """As fdisk, which keeps what it takes for boot code."""
    start = image.read_bytes()[:446]
    make_partitions(image)
    with image.open("r+b") as file:
        file.write(start)


@pytest.mark.parametrize(
    ("overwrite", "words"),
    [(wipe, None), (make_swap, "swap"), (make_ext2, "ext2"), (repartition, "a partition table")],
)
def test_an_overwritten_store_is_none(image, overwrite, words):
    mkfs(image)
    overwrite(image)
    before = image.read_bytes()
    for options in ["-y"], ["-L", "new"], ["-i"]:
        assert "holds no morselfs" in fsck(*options, image, status=8)
    assert image.read_bytes() == before
    if words:
        assert f"it holds {words}" in mkfs(image, status=1)
    else:
        mkfs(image)


def make_btrfs_magic(image):
    """Its signature lies past the blocks that formatting writes. libblkid checks the CRC-32C."""
    sector_size = (4096).to_bytes(4, "little")
    rest = (bytes(32) + b"_BHRfS_M" + bytes(72) + sector_size).ljust(4096 - 32, b"\0")
    crc = 0xFFFFFFFF
    for byte in rest:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    with image.open("r+b") as file:
        os.pwrite(file.fileno(), (crc ^ 0xFFFFFFFF).to_bytes(32, "little") + rest, 65536)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (mkfs, "morselfs"),
        (make_swap, "swap"),
        (make_partitions, "a partition table (dos)"),
        (make_btrfs_magic, "btrfs"),
    ],
)
def test_overwrites_only_by_force(image, make, words):
    make(image)
    before = image.read_bytes()
    assert f"it holds {words}; give -f" in mkfs(image, status=1)
    assert image.read_bytes() == before

    mkfs("-f", image)
    fsck(image)
    with image.open("r+b") as file:
        file.write(bytes(8))
    mkfs(image)


@pytest.mark.parametrize(
    ("program", "options", "stream", "status"), [(mkfs, [], 2, 1), (fsck, ["-y"], 1, 8)]
)
def test_nothing_is_printed_into_the_device(image, program, options, stream, status):
    """It would get the number of a stream that is closed."""
    mkfs(image)
    before = image.read_bytes()
    program(*options, image, status=status, preexec_fn=lambda: os.close(stream))
    assert image.read_bytes() == before


@pytest.mark.parametrize(
    "option",
    [
        *("-N0", "-N-1", "-N1k", "-m8", "-m10000", "-o4294967295", "-oroot:", "-ono one", "-x"),
        *("more", "-L" + "x" * 49, "-U1234", f"-U{uuid.UUID(int=0)}", f"-U{uuid.UUID(int=1)}0"),
    ],
)
def test_usage_errors(image, option):
    assert "Try 'mkfs.morselfs --help'" in mkfs(option, image, status=2)
    assert not image.stat().st_blocks


def test_refusals(image, tmp_path):
    assert "room for 21841 files at most" in mkfs("-N", "9" * 30, image, status=1)
    os.truncate(image, 65535)
    assert "too small" in mkfs(image, status=1)
    os.mkfifo(tmp_path / "pipe")
    assert "neither a block device nor an image" in mkfs(tmp_path / "pipe", status=1)
    assert r"a\x1b\nb: cannot open it" in mkfs(tmp_path / "a\x1b\nb", status=1)


@pytest.mark.parametrize("program", [mkfs, fsck])
def test_help_and_version(program):
    assert "Examples:" in program("--help")
    assert "for format 1" in program("--version")
