# SPDX-License-Identifier: MIT
"""dkms.conf against the module's own checks, and `make uninstall`."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMPAT = (ROOT / "kernel/compat/compat.h").read_text()
RELEASES = {
    "6.12.85+deb12-amd64": True,
    "6.12.117+deb13-rt-amd64": True,
    "6.12.1000": True,
    "6.18.15+deb13-amd64": True,
    "7.0.0-14-generic": True,
    "7.3-amd64": True,
    "7.3.8-200.fc45.x86_64": True,
    "6.12.84": False,
    "6.18.7": False,
    "6.12.0-124.8.1.el10_1.x86_64": False,
    "6.12-rc1": False,
    "6.1.195": False,
    "6.120.122": False,
    "6.13.122": False,
    "7.1.13": False,
    "7.30.0": False,
    "16.12.122": False,
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """What DKMS gets."""
    root = tmp_path_factory.mktemp("dkms")
    assert make("install-dkms", f"DESTDIR={root}").returncode == 0
    return next(root.glob("usr/src/morselfs-*"))


def dkms_conf(source, script, release="6.18.9"):
    command = ["bash", "-c", f'kernelver=$1; . "$0"; {script}', source / "dkms.conf", release]
    return subprocess.check_output(command, text=True, timeout=60).split()


@pytest.mark.parametrize(("release", "is_audited"), RELEASES.items())
def test_dkms_and_kbuild_take_the_audited_kernels(source, release, is_audited):
    script = "[[ ! $kernelver =~ $BUILD_EXCLUSIVE_KERNEL ]] || echo built"
    assert bool(dkms_conf(source, script, release)) == is_audited

    kbuild = make("-f", source / "Kbuild", f"src={source}", f"KERNELVERSION={release}", "Makefile")
    assert (kbuild.returncode == 0) == is_audited
    assert is_audited or re.search("not been audited; use one of 6.12.*kernels.md", kbuild.stderr)


def test_dkms_asks_for_the_configuration_that_the_module_does(source):
    conditions = " ".join(re.findall(r"^(#if.*)\n#error", COMPAT, re.MULTILINE))
    wanted = set(re.findall(r"CONFIG_\w+", conditions)) - {"CONFIG_X86_64"}
    assert set(dkms_conf(source, "echo $BUILD_EXCLUSIVE_CONFIG")) == wanted


def make(*arguments):
    return subprocess.run(
        ["make", "-C", ROOT, *arguments],
        env={"PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
        timeout=300,
    )


def test_uninstalling_takes_our_files_and_no_others(tmp_path):
    where = [f"DESTDIR={tmp_path}", "PREFIX=/a prefix"]
    assert make("install", "install-dkms", *where).returncode == 0
    assert (tmp_path / "a prefix/share/bash-completion/completions/fsck.morselfs").is_file()
    other = tmp_path / "a prefix/bin/other"
    other.touch()
    assert make("uninstall", "uninstall-dkms", *where).returncode == 0
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == [other]
    assert not list(tmp_path.rglob("*morsel*"))


def test_uninstalling_refuses_a_relative_prefix():
    result = make("uninstall", "PREFIX=here")
    assert result.returncode != 0
    assert "give its absolute path" in result.stderr
