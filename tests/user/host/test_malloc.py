# SPDX-License-Identifier: MIT
"""libmorsel-malloc.so, which gives jemalloc to a program that has no allocator of its own."""

import subprocess

import pytest
from product import ROOT

LIBRARY = ROOT / "build/lib/morselfs/libmorsel-malloc.so"
SOURCES = ROOT / "tests/user/allocators"
CC = ["cc", "-D_GNU_SOURCE", "-fno-builtin", "-w"]


@pytest.mark.parametrize(
    ("has_own", "preload", "allocator"),
    [(False, "", "glibc"), (False, LIBRARY, "jemalloc"), (True, LIBRARY, "own")],
    ids=["glibc", "jemalloc", "own"],
)
def test_allocator(has_own, preload, allocator, tmp_path):
    own, program = [tmp_path / "own.so"] * has_own, tmp_path / "calls"
    if has_own:
        subprocess.run([*CC, "-shared", "-fPIC", SOURCES / "own.c", "-o", *own], check=True)
    subprocess.run([*CC, SOURCES / "calls.c", *own, "-o", program], check=True)
    printed = subprocess.check_output(program, env={"LD_PRELOAD": preload}, text=True, timeout=60)
    assert printed == f"{allocator}\n"
