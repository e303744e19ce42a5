# SPDX-License-Identifier: MIT
"""The note of `morsel run` on a command that has ended without mapping a morsel."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from machine import MORSEL, TIMEOUT, run, wait_until

NOTE = "has ended without mapping a morsel"
PYTHON = [sys.executable, "-ISc"]
USE = "import mmap; mmap.mmap(-1, 4 << 20)"


def notes(*command, **options):
    return run(MORSEL, "run", *command, **options).stderr.splitlines()


def segments():
    return Path("/proc/sysvipc/shm").read_text().splitlines()[1:]


@pytest.fixture(autouse=True)
def the_watcher_ends():
    yield
    wait_until(lambda: not segments(), seconds=30)


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("/bin/true; /bin/true | /bin/cat; exit 3", 3),
        ("exec /bin/cat /dev/null", 0),
        (f"{MORSEL} run /bin/true; exit", 0),
        ("kill -KILL $$", -signal.SIGKILL),
    ],
    ids=["helpers", "closes-its-streams", "nested", "killed"],
)
def test_says_so_once(script, status):
    (note,) = notes("sh", "-c", script, status=status)
    assert f"morsel: sh {NOTE}" in note
    assert note.endswith("add --heap")


def test_says_so_before_the_command_is_gone(tmp_path):
    with (tmp_path / "log").open("w+") as log:
        subprocess.run([MORSEL, "run", "/bin/true"], stderr=log, check=True)
        assert log.tell()


def test_advice_fits():
    assert "lower --min-size" in notes("--heap", "--min-size=1G", "/bin/true")[0]
    assert "static" in notes("--heap", "/bin/busybox", "true")[0]
    assert NOTE not in "".join(notes("/missing", status=127))
    assert not notes("--quiet", "/bin/true")


def test_becomes_the_command_and_gives_it_nothing():
    script = "read children </proc/$$/task/$$/children; echo $$ $children; ls /proc/$$/fd; exit"
    with subprocess.Popen([MORSEL, "run", "sh", "-c", script], stdout=subprocess.PIPE) as process:
        assert process.stdout.read().split() == [b"%d" % process.pid, b"0", b"1", b"2"]


@pytest.mark.parametrize(
    "script",
    [
        USE,
        "import posix; posix.ftruncate(posix.memfd_create('large'), 4 << 20)",
        "import mmap; f = open('/mnt/morsel', 'w+b', opener=unnamed); f.truncate(1); "
        "mmap.mmap(f.fileno(), 1)",
        "import mmap; f = open('/dev/morsel', 'r+b', 0); "
        "mmap.mmap(f.fileno(), 4096, mmap.MAP_PRIVATE)",
        f"import posix; posix.closerange(0, 1024); posix.fork() or exec({USE!r}) or posix._exit(0);"
        " posix.wait()",
    ],
    ids=["shared", "memfd", "file", "own-heap", "child"],
)
def test_silent_after_a_use(script):
    opener = "import posix; unnamed = lambda path, _: posix.open(path, posix.O_TMPFILE | 2)\n"
    assert not notes(*PYTHON, opener + script)


def test_silent_after_a_heap():
    assert not notes("--heap", "/bin/true")


def test_silent_after_a_use_by_another_user():
    script = (
        'mount -t tmpfs none /srv && cp "$LD_PRELOAD" /srv && '
        'LD_PRELOAD=/srv/libmorsel-preload.so setpriv --reuid=nobody "$@"; exit'
    )
    assert not notes("unshare", "--mount", "sh", "-c", script, "sh", *PYTHON, USE)


@pytest.mark.parametrize(
    "daemon",
    ["read line <fifo", "exec /bin/busybox cat fifo"],
    ids=["forked", "not-preloaded"],
)
def test_does_not_wait_for_a_daemon(daemon, tmp_path):
    """It may yet use a morsel. The watcher must not keep the command's standard error for it."""
    run("mkfifo", tmp_path / "fifo")
    script = f"({daemon}) >/dev/null 2>&1 & sleep 1"
    with (tmp_path / "fifo").open("r+b", 0):
        assert not notes("sh", "-c", script, cwd=tmp_path)


def test_the_watcher_ends_at_the_first_use():
    command = [MORSEL, "run", *PYTHON, f"print(flush=True); input(); {USE}; input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert segments()
        process.stdin.write(b"\n")
        process.stdin.flush()
        wait_until(lambda: not segments(), seconds=30)
        process.communicate(b"\n", TIMEOUT)
        assert process.returncode == 0
