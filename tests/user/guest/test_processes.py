# SPDX-License-Identifier: MIT
"""The morsels of another process, for root and for its own user; and copies between stores."""

import contextlib
import ctypes
import os
import subprocess

import product as lib
import pytest
from memory import OLD, PAGE, holds
from product import COMMAND, MIB, NOBODY, morsel, morsel_json
from terminal import held_at_progress_bar

# It copies each line of its input to the start of its memory, and then answers.
SERVER = """
import mmap, sys
memory = mmap.mmap(-1, 4 << 20)
for line in sys.stdin.buffer:
    memory[: len(line)] = line
    print(flush=True)
"""


@contextlib.contextmanager
def serving(*options, command=COMMAND, **how):
    """Gives its PID, and a function that has it write."""
    line = [command, "run", *options, "/usr/bin/python3", "-ISc", SERVER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(line, cwd="/", **pipes, **how) as server:

        def write(text):
            server.stdin.write(text)
            assert server.stdout.readline() == b"\n"

        write(b"first\n")
        yield str(server.pid), write


def on_morselfs(rows):
    return [row for row in rows if row["backend"] == "morselfs"]


@pytest.mark.parametrize("shares", [True, False], ids=["in the store", "unnamed"])
def test_mapping_serves_every_command(shares, store, tmp_path):
    with serving(*(["--store", store] if shares else [])) as (pid, write):
        (row,) = on_morselfs(morsel_json("ls", "--pid", pid))
        path = row["path"]
        assert path.startswith(f"/proc/{pid}/map_files/{row['address'][2:]}-")
        assert (row["length"], row["mapped_bytes"], row["named"]) == (4 * MIB, 4 * MIB, False)
        assert [each["pid"] for each in morsel_json("stat", path)["mappings"]] == [int(pid)]

        free = os.statvfs(store).f_bfree
        noted = morsel("snapshot", path, store / "before").stderr
        assert free - os.statvfs(store).f_bfree == (0 if shares else 1)
        assert not noted if shares else "another store" in noted and "copy, of one instant" in noted
        assert morsel_json("diff", store / "before", path)["ranges"] == []
        morsel("save", path, tmp_path / "full")

        write(b"second\n")
        assert (store / "before").read_bytes()[:7] == b"first\n\0"
        differences = morsel_json("diff", store / "before", path)["ranges"]
        assert differences == [{"offset": 0, "length": PAGE}]
        morsel("save", "--since", store / "before", path, tmp_path / "1")
    morsel("load", tmp_path / "full", tmp_path / "1", store / "after")
    assert (store / "after").read_bytes()[:7] == b"second\n"


@pytest.mark.parametrize("in_store", [True, False])
def test_own_user_lists_a_mapping_and_cannot_open_it(in_store, prefix, store):
    store.chmod(0o1777)
    command = prefix / "bin/morsel"
    as_nobody = {"executable": command, "user": NOBODY, "cwd": "/"}
    options = ["--store", store] if in_store else []
    with serving(*options, command=command, user=NOBODY) as (pid, _):
        (row,) = on_morselfs(morsel_json("ls", "--pid", pid, **as_nobody))
        (whole,) = on_morselfs(morsel_json("ls", "--pid", pid))
        assert row == {key: whole[key] for key in ("path", "backend", "address", "mapped_bytes")}
        assert "mapping of 4 MiB, which only root" in morsel("ls", "-p", pid, **as_nobody).stderr
        refusal = morsel("snapshot", row["path"], store / "a", status=1, **as_nobody).stderr
        assert "CAP_CHECKPOINT_RESTORE" in refusal


def test_descriptor_is_within_its_own_users_reach_only(prefix, store, holding):
    store.chmod(0o1777)
    fd = holding(b"held")
    os.fchown(fd, NOBODY, -1)
    as_nobody = {"executable": prefix / "bin/morsel", "user": NOBODY, "cwd": "/"}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[fd], user=NOBODY) as holder:
        (row,) = on_morselfs(morsel_json("ls", "--pid", str(holder.pid), **as_nobody))
        assert "of one instant," in morsel("snapshot", row["path"], store / "a", **as_nobody).stderr
    assert (store / "a").read_bytes()[:4] == b"held"
    for line in f"ls --pid {os.getpid()}", f"stat /proc/{os.getpid()}/fd/{fd}":
        assert "may not inspect" in morsel(*line.split(), status=1, **as_nobody).stderr


def test_copy_to_another_store_is_of_one_instant(store, mount, make, view, keep):
    address, target = view(make("a", OLD), lib.READ | lib.WRITE), mount() / "b"
    with held_at_progress_bar("snapshot", "--scan", "-m640", store / "a", target) as process:
        ctypes.memmove(address, b"afterwards", 10)
    assert process.returncode == 0
    assert holds(keep(os.open(target, os.O_RDONLY)), OLD)
    assert target.stat().st_mode == 0o100640


def test_copy_that_does_not_fit_leaves_nothing(store, mount, make):
    make("a", OLD)
    small = mount("size=1m")
    assert "make room" in morsel("snapshot", store / "a", small / "b", status=1).stderr
    assert not os.listdir(small)
