# SPDX-License-Identifier: MIT
"""CRIU dumps two processes that share a mapping, ends them, and restores them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from machine import HERE, TIMEOUT, run, wait_until


@pytest.fixture(autouse=True, scope="module")
def knows_the_kernel():
    if subprocess.call(["criu", "check"], timeout=TIMEOUT):
        pytest.skip("this CRIU does not start on this kernel")


@pytest.fixture(params=["morselfs", "tmpfs"])
def store(request, tmp_path):
    path = tmp_path / "store"
    run("mount", "--mkdir", "-t", request.param, "none", path)
    yield path
    run("umount", "--lazy", path)


def criu(action, images, *options):
    log = images / f"{action}.log"
    command = ["criu", action, "--images-dir", images, "--log-file", log, *options]
    assert subprocess.call(command, timeout=TIMEOUT) == 0, log.read_text()


def flags_of(pid, file):
    """The VmFlags of each mapping of the file."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    found = re.findall(rf"{re.escape(str(file))}\n.*?VmFlags:(.*?)\n", smaps, re.DOTALL)
    return [set(flags.split()) for flags in found]


def test_parent_and_child(store, tmp_path):
    file, output = store / "shared", tmp_path / "output"
    file.touch()
    command = [sys.executable, "-IS", HERE / "checkpointed.py", file, tmp_path]
    with output.open("w") as log:
        parent = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )

    def reach(state):
        wait_until(lambda: (tmp_path / state).exists() or output.read_text())
        assert not output.read_text()

    reach("ready")
    (child,) = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
    flags = flags_of(parent.pid, file) + flags_of(child, file)
    criu("dump", tmp_path, "--tree", str(parent.pid))
    parent.wait(TIMEOUT)
    criu("restore", tmp_path, "--restore-detached")

    # They must map the file itself again, and no copy.
    with file.open("r+b", buffering=0) as opened:
        opened.seek(1)
        opened.write(b"F")
    (tmp_path / "go").touch()
    reach("done")
    data = file.read_bytes()
    assert (data[:3], data[-2:]) == (b"PFp", b"cC")
    # A newer CRIU than Debian 12's replays "wf" by madvise(), which Linux refuses on a file.
    assert ["wf" in each for each in flags] == [False] * 4
