# SPDX-License-Identifier: MIT
"""QEMU under `morsel run`, with a guest in KVM whose memory is a morsel."""

import contextlib
import hashlib
import subprocess
import threading
from pathlib import Path

import pytest
from machine import HERE, MIB, MORSEL, PAGE, TIMEOUT, counter, run

RAM = 32 * MIB
CLONES = 8

# The firmware stamps all but the first MiB, and a clone rewrites a sixteenth.
STAMPED = (RAM - MIB) // PAGE
REWRITTEN = RAM // 16 // PAGE

LEAVE_RAM_OUT = "migrate_set_capability x-ignore-shared on"


class Guest:
    def __init__(self, process):
        self.process = process

    def order(self, *commands):
        print(*commands, sep="\n", file=self.process.stdin, flush=True)

    def expect(self, *lines):
        for line in lines:
            assert self.process.stdout.readline() == f"{line}\n"

    def address_of(self, path):
        maps = Path(f"/proc/{self.process.pid}/maps").read_text().splitlines()
        (line,) = (line for line in maps if line.endswith(f" {path}"))
        return int(line.partition("-")[0], 16)


@contextlib.contextmanager
def guest(number, backend, *options):
    command = [MORSEL, "run", "--", HERE / "qemu", str(number), f"{backend},size={RAM}", *options]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        watchdog = threading.Timer(TIMEOUT, process.kill)
        watchdog.start()
        try:
            yield Guest(process)
            Guest(process).order("quit")
            assert process.wait() == 0
        finally:
            watchdog.cancel()
            process.kill()


def on_file(path, share):
    return f"memory-backend-file,mem-path={path},share={share}"


def digest(path):
    return hashlib.sha256(path.read_bytes()).digest()


@pytest.fixture
def template(store, tmp_path):
    """The memory and the other state of a guest that has filled its RAM."""
    ram, state = store / "ram", tmp_path / "state"
    with guest(0, on_file(ram, "on")) as origin:
        origin.expect("filled")
        origin.order(LEAVE_RAM_OUT, f'migrate "exec:cat >{state}"')
    before = digest(ram)
    yield ram, state
    assert digest(ram) == before


def resume(stack, number, backend, state):
    """A clone fails its checks if it sees what an earlier one has written."""
    clone = stack.enter_context(guest(number, backend, "-incoming", "defer"))
    clone.order(LEAVE_RAM_OUT, f'migrate_incoming "exec:cat {state}"')
    clone.expect("running", "done")
    return clone


@pytest.mark.parametrize(
    "backend",
    [
        on_file("/dev/shm/ram", "on"),
        "memory-backend-ram,share=on",
        "memory-backend-memfd,seal=off",
    ],
    ids=["file", "ram", "memfd"],
)
def test_shares_tables(shm, backend):
    before = counter("private_faults")
    with guest(0, backend) as machine:
        machine.expect("filled")
        assert counter("frames") >= STAMPED
        assert counter("attachments") == RAM // (2 * MIB)
        assert counter("private_faults") == before


def test_a_sealed_memfd_is_left_alone():
    with guest(0, "memory-backend-memfd") as machine:
        machine.expect("filled")
        assert counter("morsels") == 0


def test_shared_clones(template):
    ram, state = template
    frames, private_faults = counter("frames"), counter("private_faults")
    with contextlib.ExitStack() as stack:
        for number in range(1, CLONES + 1):
            own = ram.with_name(f"clone{number}")
            run(MORSEL, "snapshot", ram, own)
            resume(stack, number, on_file(own, "on"), state)
            with own.open("rb") as file:
                file.seek(MIB)
                assert int.from_bytes(file.read(4), "little") == MIB + number
        # A write may copy its neighbours too.
        assert REWRITTEN <= (counter("frames") - frames) / CLONES <= 2 * REWRITTEN
        assert counter("private_faults") == private_faults


def test_private_clones(template):
    ram, state = template
    frames = counter("frames")
    with contextlib.ExitStack() as stack:
        for number in range(1, CLONES + 1):
            clone = resume(stack, number, on_file(ram, "off"), state)
            assert clone.address_of(ram) % (2 * MIB) == 0
        assert counter("frames") == frames
        # A clone writes to its first two leaf tables, and shares the others.
        assert counter("attachments") >= CLONES * (RAM // (2 * MIB) - 2)
