# SPDX-License-Identifier: MIT
"""morsel ls --pid, and the paths that it gives."""

import os

import pytest
from memory import PAGE
from product import MIB, morsel, morsel_json


def rows_of(length):
    """The test's own process may hold other files on tmpfs."""
    return [
        row for row in morsel_json("ls", "--pid", str(os.getpid())) if row.get("length") == length
    ]


def test_descriptor_is_listed_once_and_serves_as_a_source(holding, keep, view, store, backend):
    fd = holding(b"held", MIB + 1)
    lowest = min(fd, keep(os.dup(fd)))
    addresses = view(fd), view(fd, length=PAGE)
    path = f"/proc/{os.getpid()}/fd/{lowest}"
    assert rows_of(MIB + 1) == [
        {
            "path": path,
            "backend": backend,
            "length": MIB + 1,
            "frames": 1,
            "mode": "0600",
            "uid": os.geteuid(),
            "named": False,
            "address": hex(min(addresses)),
            "mapped_bytes": MIB + 2 * PAGE,
        }
    ]
    listed = morsel("ls", "-p", f" {os.getpid()}\n")
    assert f"4 KiB  {path}\n" in listed.stdout
    assert (f"{path} is on tmpfs" in listed.stderr) == (backend == "tmpfs")

    morsel("snapshot", path, store / "copy")
    assert (store / "copy").read_bytes() == b"held".ljust(MIB + 1, b"\0")


def test_name_is_shown_while_it_leads_to_the_morsel(store, make):
    fd = make("a", bytes(MIB + 2))
    assert [(row["path"], row["named"]) for row in rows_of(MIB + 2)] == [(str(store / "a"), True)]
    (store / "a").unlink()
    (store / "a (deleted)").touch()
    assert [row["path"] for row in rows_of(MIB + 2)] == [f"/proc/{os.getpid()}/fd/{fd}"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ls --json --pid 2147483647", "process 2147483647: there is none"),
        ("stat /proc/2147483647/fd/3", "has ended, or does not hold that now"),
        ("save /proc/2147483647/map_files/1000-2000 file", "'morsel ls --pid' lists"),
    ],
)
def test_no_such_process(line, message, tmp_path):
    result = morsel(*line.split(), status=1, cwd=tmp_path)
    assert message in result.stderr
    assert not result.stdout
