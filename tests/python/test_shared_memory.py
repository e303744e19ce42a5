# SPDX-License-Identifier: MIT
"""The stand-in for SharedMemory: a file in /dev/shm, and how long that lasts."""

import contextlib
import ctypes
import errno
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from multiprocessing import shared_memory
from pathlib import Path

import numpy as np
import pytest
from morselfs import SharedMemory
from support import PATIENCE, eventually, fails

FORK = multiprocessing.get_context("fork")
SHM = Path("/dev/shm")

either = pytest.mark.parametrize(
    "kind", [SharedMemory, shared_memory.SharedMemory], ids=["", "std"]
)


@pytest.fixture
def name():
    name = f"test {os.urandom(8).hex()}"
    yield name
    for path in SHM.glob(f"{name}*"):
        path.unlink(missing_ok=True)


def python(name, code):
    return [sys.executable, "-c", f"from morselfs import SharedMemory\nname = {name!r}\n{code}"]


def run(command):
    """A keeper has standard error open until it has removed what it can."""
    result = subprocess.run(command, capture_output=True, timeout=PATIENCE)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout


@contextlib.contextmanager
def killed_after(name, code):
    """Another program, which has run `code`. At the end its process group is killed."""
    command = python(name, f"{code}\nprint(flush=True)\nimport signal\nsignal.pause()")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, process_group=0, **pipes) as program:
        try:
            assert program.stdout.readline() == b"\n"
            yield
        finally:
            os.killpg(program.pid, signal.SIGKILL)
        assert program.communicate(timeout=PATIENCE) == (b"", b"")


@either
def test_life(kind, name):
    made = kind(name, True, 100)
    made.buf[:2] = b"ab"
    with pytest.raises(FileExistsError):
        kind(name, create=True, size=1)
    loaded = pickle.loads(pickle.dumps(made))
    made.close()
    made.close()
    assert (loaded.name, loaded.size, loaded.buf[:2]) == (name, 100, b"ab")
    assert repr(loaded) == f"SharedMemory({name!r}, size=100)"
    loaded.close()

    found = pickle.loads(pickle.dumps(made))
    made.unlink()
    for call in (lambda: kind(name), made.unlink, found.unlink):
        with pytest.raises(FileNotFoundError):
            call()
    again = kind(name=name, create=True, size=5)
    assert (found.buf[:2], again.buf[:2]) == (b"ab", b"\0\0")
    again.unlink()


@either
def test_bad_arguments(kind):
    for arguments in [(), (None, True), (None, True, -1)]:
        with pytest.raises(ValueError, match=r"'size'|'name'"):
            kind(*arguments)
    with fails(errno.EINVAL):
        kind("a/b", True, 1)


@either
def test_close_with_a_view(kind):
    segment = kind(create=True, size=10)
    segment.unlink()
    view = segment.buf[2:]
    with pytest.raises(BufferError):
        segment.close()
    view[0] = 1
    del view
    segment.close()


def test_array_survives_close():
    segment = SharedMemory(create=True, size=10)
    array = np.ndarray(10, "uint8", segment.buf)
    segment.buf[0] = 7
    segment.close()
    segment.unlink()
    assert array[0] == 7
    with fails(errno.EBADF, "closed"):
        segment.buf[0]


def test_is_a_file_that_c_finds(name, backend):
    segment = SharedMemory(name, True, 2)
    segment.buf[:] = b"ab"
    with open(ctypes.CDLL(None).shm_open(f"/{name}".encode(), os.O_RDONLY, 0), "rb") as file:
        assert file.read() == b"ab"
    assert (segment.backend, (SHM / name).stat().st_mode & 0o777) == (backend, 0o600)
    segment.unlink()
    assert not (SHM / name).exists()


def test_opens_what_others_made(name):
    (SHM / name).touch()
    with pytest.raises(ValueError, match="empty"):
        SharedMemory(name)
    (SHM / name).write_bytes(b"ab")
    assert SharedMemory(f"/{name}", size=1).buf == b"ab"
    (SHM / f"{name} link").symlink_to(name)
    with fails(errno.ELOOP):
        SharedMemory(f"{name} link")


def test_with_the_standard_class(name):
    """Each opens and unlinks the other's, and the standard tracker has no complaint."""
    code = """
from multiprocessing.shared_memory import SharedMemory as Standard
for maker, opener in (Standard, SharedMemory), (SharedMemory, Standard):
    made = maker(name, True, 1)
    found = opener(name)
    found.buf[0] = 7
    assert made.buf[0] == 7
    found.unlink()
"""
    run(python(name, code))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make namespaces everywhere")
def test_another_container(name):
    segment = SharedMemory(name, True, 1)
    container = ["unshare", "--pid", "--fork", "--mount-proc", "--net"]
    code = f"import pickle\npickle.loads({pickle.dumps(segment)}).buf[0] = 7"
    run([*container, *python(name, code)])
    assert segment.buf[0] == 7


def test_reader_exits(name):
    """An unrelated reader, whose resource tracker would unlink a standard segment."""
    (SHM / name).write_bytes(b"ab")
    assert run(python(name, "print(bytes(SharedMemory(name).buf))")) == b"b'ab'\n"
    assert (SHM / name).exists()


def test_only_the_untracked_outlives_its_holders(name):
    code = """
SharedMemory(name, True, 1, track=False).buf[0] = 7
for suffix in "a", "b:c", "\\xe9", "d\\ne":
    SharedMemory(name + suffix, True, 1).close()
"""
    with killed_after(name, code):
        assert len(list(SHM.glob(f"{name}*"))) == 5
    assert list(SHM.glob(f"{name}*")) == [SHM / name]
    assert SharedMemory(name).buf == b"\7"


def test_tracked_lasts_until_its_last_holder_has_gone(name):
    with killed_after(name, "made = SharedMemory(name, True, 1)"):
        reader = SharedMemory(name)
    SharedMemory(name).close()
    reader.close()
    eventually(lambda: not (SHM / name).exists())


def test_tracking_spares_the_next_of_the_name(name):
    with killed_after(name, "SharedMemory(name, True, 1)"):
        SharedMemory(name).unlink()
        SharedMemory(name, True, 2, track=False).close()
    assert SharedMemory(name).size == 2


def test_a_workers_segment_lasts_as_long_as_the_program(name):
    code = """
import gc, multiprocessing
with multiprocessing.get_context("spawn").Pool(1) as pool:
    pool.apply(SharedMemory, (name, True, 1)).close()
# The kill would leave its semaphores behind.
del pool
gc.collect()
"""
    with killed_after(name, code):
        assert run(python(name, "print(SharedMemory(name).size)")) == b"1\n"
    eventually(lambda: not (SHM / name).exists())


def test_without_a_keeper(name):
    code = """
import multiprocessing, warnings
multiprocessing.set_executable("/bin/false")
with warnings.catch_warnings(record=True) as caught:
    SharedMemory(name, True, 1).unlink()
print(caught[0].message)
"""
    assert b"be sure to unlink it" in run(python(name, code))


def test_failed_creation_leaves_nothing(name):
    code = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (1 << 32, 1 << 32))
try:
    SharedMemory(name, True, 1 << 32, track=False)
except OSError as error:
    print(error)
"""
    assert b"in the address space" in run(python(name, code))
    assert not (SHM / name).exists()


def test_one_creator_wins(name):
    def race():
        barrier.wait(PATIENCE)
        try:
            SharedMemory(name, True, 1)
        except FileExistsError:
            SharedMemory(name).close()
            sys.exit(3)
        finally:
            barrier.wait(PATIENCE)

    barrier = FORK.Barrier(4)
    racers = [FORK.Process(target=race) for _ in range(4)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join(PATIENCE)
    assert sorted(racer.exitcode for racer in racers) == [0, 3, 3, 3]
