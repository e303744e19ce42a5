# SPDX-License-Identifier: MIT
"""morsel_map_heap(). The guest's suite tests the memory that it gives."""

import functools
import mmap
import resource
import subprocess
import time
from errno import EEXIST, EINVAL, ENOMEM, EOPNOTSUPP

import product as lib
import pytest
from memory import PAGE, in_child, peek, poke
from product import COUNTERS, GIB, MIB, ROOT, fails

RW = mmap.PROT_READ | mmap.PROT_WRITE
FIXED, FIXED_NOREPLACE = 0x10, 0x100000


def counter(name):
    return int((COUNTERS / name).read_text())


def in_a_process_of_its_own(test):
    """A heap lasts as long as its process, and is freed a moment later."""

    @functools.wraps(test)
    def run():
        status, deadline = in_child(test), time.monotonic() + 30
        while counter("morsels") and time.monotonic() < deadline:
            time.sleep(0.01)
        assert status == 0

    return run


@in_a_process_of_its_own
def test_mappings_lie_on_one_heap():
    lib.map_heap(None, PAGE, RW, 0)
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE
    assert lib.map_heap(None, 4 * MIB + PAGE, RW, flags) % (2 * MIB) == 0
    assert (counter("heaps"), counter("frames")) == (1, 4 * MIB // PAGE + 1)


@in_a_process_of_its_own
def test_a_child_has_its_own():
    def check_and_write():
        assert peek(address, 6) == b"parent"
        poke(address, b"child!")
        assert counter("heaps") == 2

    address = lib.map_heap(None, 4 * MIB, RW, 0)
    poke(address, b"parent")
    assert in_child(check_and_write) == 0
    assert peek(address, 6) == b"parent"


@in_a_process_of_its_own
def test_fixed_addresses():
    address = lib.map_heap(None, 4 * MIB, RW, 0)
    poke(address, b"old")
    with fails(EEXIST, f"4 KiB at {address:#x} clashes"):
        lib.map_heap(address, PAGE, RW, FIXED_NOREPLACE)
    with fails(EINVAL, "multiple of 4096"):
        lib.map_heap(address + 1, PAGE, RW, FIXED)
    assert peek(address, 3) == b"old"
    assert lib.map_heap(address, PAGE, RW, FIXED) == address
    assert peek(address, 3) == bytes(3)


@in_a_process_of_its_own
def test_lengths():
    with fails(EINVAL, "nothing to map"):
        lib.map_heap(None, 0, RW, 0)
    with fails(ENOMEM, "no room"):
        lib.map_heap(None, 2**64 - 1, RW, 0)
    resource.setrlimit(resource.RLIMIT_DATA, (GIB // 2, GIB // 2))
    with fails(ENOMEM, "no room for 512 MiB; see 'ulimit -d'"):
        lib.map_heap(None, GIB // 2, RW, 0)


ADVISER = """
#include <assert.h>
#include <errno.h>
#include <morsel.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GUARD_INSTALL = 102, GUARD_REMOVE };

int main(void)
{
	char *memory = morsel_map_heap(NULL, 4 << 20, PROT_READ | PROT_WRITE, 0);

	memset(memory, 1, 4 << 20);
	/* This leaves no page a PTE, so Linux alone would keep the data under a guard. */
	if (!fork())
		_exit(0);
	if (madvise(memory, 4096, GUARD_INSTALL))
		assert(errno == EINVAL && memory[0] == 1);
	else
		assert(!madvise(memory, 4096, GUARD_REMOVE) && memory[0] == 0);
	assert(!madvise(memory + 4096, 4096, MADV_FREE));
	assert(memory[4096] == 0 && memory[8192] == 1);
}
"""


@pytest.mark.parametrize("link", [f"-Wl,-rpath,{ROOT}/build/lib", "-static"], ids=["so", "a"])
def test_advice_that_linux_does_not_pass_on(tmp_path, link):
    program = tmp_path / "adviser"
    command = ["cc", f"-I{ROOT}/include", "-xc", "-", f"-L{ROOT}/build/lib", "-lmorsel", link]
    subprocess.run([*command, "-o", program], input=ADVISER, text=True, check=True)
    in_a_process_of_its_own(lambda: subprocess.run([program], check=True, timeout=60))()


def test_never_falls_back(monkeypatch):
    monkeypatch.setenv("MORSEL_BACKEND", "tmpfs")
    with fails(EOPNOTSUPP, "this takes the module"):
        lib.map_heap(None, 4 * MIB, RW, 0)
