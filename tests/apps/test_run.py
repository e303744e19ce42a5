# SPDX-License-Identifier: MIT
"""`morsel run`, and under it the tests in preload.c, reservations.c and memfd.c."""

import shutil
import sys

import pytest
from machine import BUILD, MIB, MORSEL, PAGE, SUITE, c_tests, run

LIBRARY = BUILD / "lib/morselfs/libmorsel-preload.so"

# Maps so many bytes from another directory, then prints how many morsels and frames exist.
PROBE = """
import mmap, posix, sys
posix.chdir("/")
memory = mmap.mmap(-1, int(sys.argv[1]))
for name in "morsels", "frames":
    print(int(open("/sys/fs/morselfs/" + name).read()))
"""

# The same with a memfd of that size.
MEMFD_PROBE = PROBE.replace(
    "memory = mmap.mmap(-1, ", "posix.ftruncate(posix.memfd_create('probe'), "
)


def probe(size, *launcher, script=PROBE, **options):
    return run(*launcher, sys.executable, "-ISc", script, str(size), **options)


def counts(size, *launcher, **options):
    return tuple(map(int, probe(size, *launcher, **options).stdout.split()))


def install(prefix, library=True):
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib/morselfs").mkdir(parents=True)
    if library:
        shutil.copy(LIBRARY, prefix / "lib/morselfs")
    return shutil.copy(MORSEL, prefix / "bin")


@pytest.mark.parametrize("name", [*c_tests("preload.c"), *c_tests("reservations.c")])
def test_mmap(name):
    run(MORSEL, "run", "--", SUITE, name)


@pytest.mark.parametrize("name", c_tests("memfd.c"))
def test_memfd(name):
    run(MORSEL, "run", "--", SUITE, name)


@pytest.mark.parametrize("script", [PROBE, MEMFD_PROBE], ids=["mmap", "memfd"])
def test_min_size(script):
    assert counts(PAGE, MORSEL, "run", "--min-size=4K", script=script) == (1, 0)
    assert counts(4 * MIB, MORSEL, "run", "--min-size=1G", script=script) == (0, 0)


@pytest.mark.parametrize("script", [PROBE, MEMFD_PROBE], ids=["mmap", "memfd"])
def test_populate(script):
    assert counts(4 * MIB, MORSEL, "run", "--populate", script=script) == (1, 4 * MIB // PAGE)


def test_store(shm):
    run("mount", "-o", "remount,size=8m", shm)
    launcher = [MORSEL, "run", "--verbose", "--store=."]
    assert "is a morsel from /dev/shm" in probe(4 * MIB, *launcher, cwd=shm).stderr
    refusal = probe(16 * MIB, *launcher, cwd=shm, status=1).stderr
    assert "cannot map 16 MiB: /dev/shm: only 8 MiB is free" in refusal
    assert "--heap" not in refusal


def test_a_memfd_that_does_not_fit_stays(shm):
    run("mount", "-o", "remount,size=8m", shm)
    launcher = [MORSEL, "run", "--verbose", f"--store={shm}"]
    fitting = probe(4 * MIB, *launcher, script=MEMFD_PROBE)
    assert "a memfd of 4 MiB is a morsel from /dev/shm" in fitting.stderr
    large = probe(16 * MIB, *launcher, script=MEMFD_PROBE)
    assert "stays ordinary memory: /dev/shm: only 8 MiB is free" in large.stderr
    assert large.stdout.split() == ["0", "0"]


def test_keeps_the_environment_and_the_status():
    script = 'echo "$LD_PRELOAD"; exit 42'
    result = run(MORSEL, "run", "/bin/sh", "-c", script, env={"LD_PRELOAD": "libm.so.6"}, status=42)
    assert result.stdout == f"libm.so.6:{LIBRARY}\n"


def test_finds_its_library(tmp_path):
    (tmp_path / "link").symlink_to(install(tmp_path / "a prefix"))
    assert counts(4 * MIB, tmp_path / "link", "run") == (1, 0)
    alone = install(tmp_path / "alone", library=False)
    assert "'make install' puts it there" in run(alone, "run", "true", status=1).stderr
    assert "another prefix" in run(install(tmp_path / "a:b"), "run", "true", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "run needs a command"),
        ("--min-size=big true", 2, "big"),
        ("--store=/run true", 1, "not a directory on morselfs"),
        ("--store=/missing true", 1, "cannot find it"),
        ("/missing", 127, "cannot run it"),
        ("/run", 126, "cannot run it"),
    ],
)
def test_refuses(arguments, status, message):
    assert message in run(MORSEL, "run", *arguments.split(), status=status).stderr


def test_needs_the_device():
    script = 'mount -t tmpfs none /dev && exec "$0" run true'
    result = run("unshare", "--mount", "sh", "-c", script, MORSEL, status=1)
    assert "/dev/morsel: missing" in result.stderr


@pytest.mark.parametrize("name", ["HEAP", "MIN_SIZE", "STORE", "POPULATE", "VERBOSE"])
def test_library_refuses_a_bad_variable(name):
    variables = {"LD_PRELOAD": LIBRARY, f"MORSEL_PRELOAD_{name}": "nonsense"}
    assert f"MORSEL_PRELOAD_{name}: " in run("/bin/true", env=variables, status=127).stderr


def test_library_refuses_another_filesystem():
    variables = {"LD_PRELOAD": LIBRARY, "MORSEL_PRELOAD_STORE": "/run"}
    assert "/run: not on morselfs" in probe(4 * MIB, env=variables, status=1).stderr
