# SPDX-License-Identifier: MIT
"""`morsel run --heap`, and under it the tests in heap.c and CPython."""

import sys
from pathlib import Path

import pytest
from machine import HERE, MORSEL, SUITE, c_tests, run

HEAP = [MORSEL, "run", "--heap"]
SHOW_MAPS = ["cat", "/proc/self/maps"]


def has_heap(result):
    return " /dev/morsel\n" in result.stdout


@pytest.fixture
def few_mappings():
    limit = Path("/proc/sys/vm/max_map_count")
    before = limit.read_text()
    limit.write_text("4000")
    yield
    limit.write_text(before)


@pytest.mark.parametrize("name", c_tests("heap.c"))
def test_mmap(name, few_mappings):
    run(*HEAP, "--min-size=8M", "--", SUITE, name)


def test_only_if_asked():
    assert has_heap(run(*HEAP, *SHOW_MAPS))
    assert not has_heap(run(MORSEL, "run", *SHOW_MAPS))
    assert not has_heap(run(*HEAP, MORSEL, "run", *SHOW_MAPS))
    assert not has_heap(run(*HEAP, "--min-size=1G", *SHOW_MAPS))


def test_after_exec():
    result = run(*HEAP, "env", *SHOW_MAPS)
    assert has_heap(result)
    assert not result.stderr


def test_verbose():
    assert "is on the heap" in run(*HEAP, "--verbose", *SHOW_MAPS).stderr


def test_without_jemalloc():
    script = 'mount --bind /dev/null /usr/lib/x86_64-linux-gnu/libjemalloc.so.2 && exec "$@"'
    result = run("unshare", "--mount", "sh", "-c", script, "sh", *HEAP, *SHOW_MAPS)
    assert "install jemalloc" in result.stderr
    assert not has_heap(result)


@pytest.mark.parametrize("allocator", ["pymalloc", "malloc"])
def test_multiprocessing(allocator):
    command = [sys.executable, "-B", HERE / "forking.py"]
    assert not run(*HEAP, *command, env={"PYTHONMALLOC": allocator}).stderr
