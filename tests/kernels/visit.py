# SPDX-License-Identifier: MIT
"""In a guest: check that the device is as the last kernel left it, and then add to it.

visit.py LISTING [DIRECTORY]
"""

import json
import mmap
import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "format"), str(TESTS / "user")]

import fixture  # noqa: E402

DEVICE, ROOT = os.environ["MORSELFS_PMEM"], Path("/mnt/morsel")


def run(*command):
    subprocess.run(command, check=True)


def pages(path):
    return fixture.list_morsel(path)["pages"]


def write_mapped(path, text):
    """Reading first gives the write a read-only entry to meet."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        for at in 0, 513 * fixture.PAGE:
            assert memory[at : at + len(text)] != text
            memory[at : at + len(text)] = text


def add(directory):
    directory.mkdir()
    os.chdir(directory)
    fixture.make_names()
    fixture.make_attributes()
    fixture.make_morsels()
    Path("dense").write_bytes(os.urandom(2 << 20))
    for source in ROOT.glob("*/source"):
        snapshot = source.with_name("second snapshot")
        before = pages(source), pages(snapshot)
        write_mapped(source, f"<{directory.name}>".encode())
        assert pages(source) != before[0]
        assert pages(snapshot) == before[1]


def main(listing, name=None):
    expected = json.loads(Path(listing).read_text())
    if not expected:
        run("mkfs.morselfs", "-f", DEVICE)
    has_huge = Path("/sys/kernel/mm/transparent_hugepage").exists()
    run("mount", "-t", "morselfs", "-o", "noatime" + ",huge=always" * has_huge, DEVICE, ROOT)
    if expected:
        for found, entry in zip(fixture.list_store(ROOT), expected, strict=True):
            assert found == entry, (found, entry)
    if name:
        add(ROOT / name)
    Path("/run/host/out/listing").write_text(json.dumps(list(fixture.list_store(ROOT))))


if __name__ == "__main__":
    main(*sys.argv[1:])
