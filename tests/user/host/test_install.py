# SPDX-License-Identifier: MIT
"""`make install`, and building against what it installs."""

import ctypes
import os
import re
import shlex
import subprocess

import product as lib
import pytest
from product import ROOT

PROGRAM = """
#include <morsel.h>
#include <stdio.h>

int main(void)
{
	char text[MORSEL_SIZE_TEXT_SIZE];
	uint64_t size;

	return morsel_parse_size("1536m", &size) || puts(morsel_format_size(size, text)) < 0;
}
"""


def run(*command, **variables):
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.check_output(command, env=environment, text=True, timeout=300)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("install") / "a prefix"
    run("make", "-C", ROOT, "install", f"PREFIX={path}")
    return path


def pkg_config(prefix, *options):
    output = run("pkg-config", *options, "morsel", PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig")
    return shlex.split(output)


def test_command_runs(prefix):
    (version,) = pkg_config(prefix, "--modversion")
    assert run(prefix / "bin/morsel", "--version") == f"morsel {version}\n"


def test_destdir(tmp_path):
    run("make", "-C", ROOT, "install", f"DESTDIR={tmp_path}", "PREFIX=/opt/morsel")
    staged = tmp_path / "opt/morsel"
    assert sorted(os.listdir(staged)) == ["bin", "include", "lib", "libexec", "sbin", "share"]
    assert sorted(os.listdir(staged / "sbin")) == ["fsck.morselfs", "mkfs.morselfs"]
    assert (staged / "include/linux/morselfs.h").is_file()
    assert pkg_config(staged, "--cflags") == ["-I/opt/morsel/include"]


@pytest.mark.parametrize("compiler", ["cc -std=c99", "c++ -xc++ -std=c++11", "cc -static"])
def test_program_builds(prefix, tmp_path, compiler):
    source, program = tmp_path / "program.c", tmp_path / "program"
    source.write_text(PROGRAM)
    flags = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]
    flags += pkg_config(prefix, "--cflags", "--libs")
    run(*compiler.split(), source, *flags, "-o", program)
    assert run(program, LD_LIBRARY_PATH=f"{prefix}/lib") == "1.5 GiB\n"


def test_the_tests_mirror_the_structures(prefix, tmp_path):
    lines = ["#include <morsel.h>"]
    for name, mirror in {
        "create_options": lib.CreateOptions,
        "attach_options": lib.AttachOptions,
        "snapshot_options": lib.SnapshotOptions,
        "save_options": lib.SaveOptions,
        "load_options": lib.LoadOptions,
        "progress": lib.Progress,
        "interface_options": lib.InterfaceOptions,
        "grant_options": lib.GrantOptions,
        "grant_info": lib.GrantInfo,
        "extent": lib.Extent,
        "placement": lib.Placement,
        "mapper_options": lib.MapperOptions,
        "stat": lib.Stat,
        "counters": lib.Counters,
    }.items():
        facts = [f"sizeof(struct morsel_{name}) == {ctypes.sizeof(mirror)}"]
        for field, _ in mirror._fields_:
            offset = getattr(mirror, field).offset
            facts.append(f"offsetof(struct morsel_{name}, {field}) == {offset}")
        lines += [f'_Static_assert({fact}, "{fact}");' for fact in facts]
    (tmp_path / "mirror.c").write_text("\n".join(lines))
    run("cc", "-fsyntax-only", *pkg_config(prefix, "--cflags"), tmp_path / "mirror.c")


def test_exports_are_the_header_versioned(prefix):
    header = (prefix / "include/morsel.h").read_text()
    declared = re.findall(r"^\w.*\b(morsel_\w+)\(", header, re.MULTILINE)
    library = prefix / "lib/libmorsel.so"
    symbols = [line.split() for line in run("nm", "-D", "--defined-only", library).splitlines()]
    exported = [name for _, kind, name in symbols if kind != "A"]
    assert all("@@MORSEL_" in name for name in exported)
    assert sorted(name.split("@")[0] for name in exported) == sorted([*declared, "madvise"])
    assert "soname: [libmorsel.so.1]" in run("readelf", "-d", library)


def test_archive_keeps_to_its_prefix(prefix):
    names = run("nm", "-gj", "--defined-only", prefix / "lib/libmorsel.a").split()
    assert [name for name in names if not name.startswith("morsel_")] == ["madvise"]


def test_install_without_libblkid(tmp_path):
    (tmp_path / "blkid").mkdir()
    (tmp_path / "blkid/blkid.h").write_text("#error missing\n")
    command = ["make", "-C", ROOT, "install", f"PREFIX={tmp_path}", f"CPPFLAGS=-I{tmp_path}"]
    result = subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True)
    assert result.returncode == 0
    assert b"install libblkid-dev" in result.stderr
    assert os.listdir(tmp_path / "sbin") == ["fsck.morselfs"]
