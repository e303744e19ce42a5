# SPDX-License-Identifier: MIT
"""What needs more than one kernel, or one that is booted in a special way."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    options = {"timeout": 3600, "cwd": ROOT, "text": True, "capture_output": True} | options
    return subprocess.run(command, **options)


def output(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


KERNELS = os.environ.get("KERNELS", "").split() or output("tools/kernel", "list").split()
DEBUG = [name for name in KERNELS if name.endswith("debug")]
PLAIN = [name for name in KERNELS if name not in DEBUG]


def boot(kernel, *arguments):
    output("make", "module", f"KERNEL={kernel}")
    return run("tools/vm", "--kernel", kernel, "--timeout", "300", *arguments)


def test_every_audited_series_has_a_kernel():
    def series(path, column):
        lines = (ROOT / path).read_text().splitlines()
        return {tuple(line.split()[column].split(".")[:2]) for line in lines if line[0] != "#"}

    assert series("kernel/compat/series", 0) == series("tools/guest/kernels", 2)


def test_an_unknown_name_lists_the_known():
    result = run("tools/vm", "--kernel", "6.1", "true")
    assert result.returncode and "no kernel is called '6.1'; there are: stock" in result.stderr


def test_a_device_goes_from_kernel_to_kernel(tmp_path):
    """Each writes to it in the first round, and reads what all have written in the second."""
    listing = tmp_path / "listing"
    listing.write_text("[]")
    device = ["--pmem", "128M", "--pmem-file", tmp_path / "device", "--keep", tmp_path]
    visit = '/usr/bin/python3 -B tests/kernels/visit.py "$@" && umount /mnt/morsel'
    job = ["sh", "-c", f"{visit} && fsck.morselfs -n $MORSELFS_PMEM", "visit", listing]
    for kernel, *directory in [(name, name) for name in PLAIN] + [(name,) for name in PLAIN[:-1]]:
        result = boot(kernel, *device, *job, *directory)
        assert result.returncode == 0, kernel + result.stdout + result.stderr
    paths = {entry["path"] for entry in json.loads(listing.read_text())}
    assert paths >= {f"/{name}/snapshot" for name in PLAIN}


@pytest.mark.parametrize("kernel", PLAIN)
def test_the_command_names_what_a_kernel_lacks(kernel):
    job = """mkdir -p /lib/modules/7.99 && touch /lib/modules/7.99/vmlinuz && morsel doctor &&
        mkfs.morselfs -f $MORSELFS_PMEM && mount -t morselfs $MORSELFS_PMEM /mnt/morsel &&
        morsel create --huge always /mnt/morsel/huge 2M"""
    result = boot(kernel, "--pmem", "128M", "sh", "-c", job)
    said = result.stdout + result.stderr
    assert "Morsels work here, but not on every kernel" in said
    assert ("may fail to grow a mapping" in said) == (kernel in ("6.18", "7.0"))
    assert ("only under Linux 6.12" in said) == (kernel not in ("stock", "6.12-oldest", "6.12"))


@pytest.mark.parametrize("kernel", DEBUG or ["debug"])
def test_the_module_refuses_page_table_check_only_when_that_is_on(kernel):
    assert boot(kernel, "true").returncode == 0
    assert boot(kernel, "--append", "page_table_check=on", "true").returncode != 0
    assert "boot with page_table_check=off" in (ROOT / "build/kernel.log").read_text()


@pytest.fixture(scope="module")
def dkms():
    """Debian's DKMS and the module's source, where the compilers can see them."""
    top = ROOT / "build/dkms"
    output("rm", "-rf", top)
    output("make", "install-dkms", f"DESTDIR={top}")
    output("apt-get", "download", "dkms", cwd=top)
    output("dpkg", "-x", next(top.glob("dkms_*.deb")), top)
    (top / "tree").mkdir()
    return top


@pytest.mark.parametrize("kernel", PLAIN)
def test_dkms_builds_the_module(dkms, kernel):
    directory = Path(output("tools/kernel", kernel).strip())
    release = next((directory / "lib/modules").iterdir()).name
    package = next(dkms.glob("usr/src/morselfs-*")).name.replace("-", "/")
    command = ["env", "sign_file=/no/signing", "bash", dkms / "usr/sbin/dkms", "build", package]
    command += ["--dkmstree", dkms / "tree", "--sourcetree", dkms / "usr/src", "-k", release]
    output("tools/kernel", "run", kernel, *command, "--kernelsourcedir", directory / "build")
    module = next(dkms.glob(f"tree/{package}/{release}/*/module/morselfs.ko*"))
    assert output("/sbin/modinfo", "--field", "vermagic", module).startswith(release)


def test_the_audit_finds_what_broke_silently():
    lines = output("tools/audit", "6.12-oldest", "7.3").splitlines()
    verdicts = {tuple(line.split()[:2]) for line in lines}
    assert verdicts >= {
        ("changed", "do_wp_page"),
        ("changed", "choose_new_asid"),
        ("changed", "folio"),
        ("changed", "posix_acl_to_xattr"),
        ("new", "madvise_guard_install"),
        ("gone", "kill_litter_super"),
    }
    assert all(line[0] == "#" for line in output("tools/audit", "7.3", "7.3").splitlines())
