# SPDX-License-Identifier: MIT
"""What is refused before the module is needed, and what happens without it."""

import ctypes
import mmap
import os
import re
import subprocess
import tempfile
from errno import E2BIG, EFBIG, EINVAL, EMEDIUMTYPE, EOPNOTSUPP

import product as lib
import pytest
from product import AT_FDCWD, READ, fails, morsel, morsel_json, without_module


def test_version():
    version = morsel_json("--version")["version"]
    assert re.fullmatch(r"\d+\.\d+\.\d+", version)
    assert morsel("--version").stdout == f"morsel {version}\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "no command"),
        ("make", "unknown command 'make'"),
        ("ls --long", "unknown option '--long'"),
        ("ls -l", "unknown option '-l'"),
        ("ls --json=yes", "--json takes no value"),
        ("create a", "needs PATH SIZE"),
        ("create a 1 GiB", "unexpected operand 'GiB'"),
        ("create a -1G", "-1G: a size cannot be negative"),
        ("create a -1 --json", "-1: a size cannot be negative"),
        ("create a 1,5G", "comma"),
        ("create a 257T", "256 TiB"),
        ("create a 1G --mode", "--mode needs a value"),
        ("create a 1G --mode 688", "not a mode"),
        ("create a 1G --mode 0", "not a mode"),
        ("create a 1G --address 200000", "not an address"),
        ("create a 1G --address 0x10000000000000000", "not an address"),
        ("create a 1G --pool", "--pool needs a value"),
        ("create a 1G --pool 0", "--pool: a pool cannot be empty"),
        ("create a 1G --pool=", "--pool: size: it is empty"),
        ("create a 1G --pool -1M", "--pool: -1M: a size cannot be negative"),
        ("create a 1G --pool 10%", "--pool: 10%: not a size"),
        ("create --pool a 1G", "--pool: a: not a size"),
        ("create a 1G --huge", "--huge needs a value"),
        ("create a 1G --huge=", "--huge: '' is no mode"),
        ("create a 1G --huge=within", "'within' is no mode; give never, within_size or always"),
        ("create a 1G --huge=always,never", "is no mode"),
        ("create --huge a 1G", "'a' is no mode"),
        ("collapse", "needs PATH"),
        ("collapse a --offset -2M", "--offset: -2M: a size cannot be negative"),
        ("collapse a --length 1,5G", "--length: 1,5G: a comma"),
        ("stat a --layout=yes", "--layout takes no value"),
        ("stat", "needs PATH"),
        ("stat --id 12", "2 digits"),
        ("stat a --id 12", "not both"),
        ("id a b", "unexpected operand 'b'"),
        ("rm", "needs a PATH"),
        ("snapshot a", "needs SOURCE NAME"),
        ("snapshot a b --mode 9", "not a mode"),
        ("rollback a", "needs PATH SNAPSHOT"),
        ("diff a b c", "unexpected operand 'c'"),
        ("grant", "needs PATH"),
        ("grant a --rights", "--rights needs a value"),
        ("grant a --rights=,", "the list is empty"),
        ("grant a --rights read,exec", "'exec' is no right"),
        ("grant a --rights wri", "'wri' is no right"),
        ("grant a --rights read write", "unexpected operand 'write'"),
        ("grant a --offset 4KB", "--offset: 4000 bytes are no whole pages"),
        ("grant a --offset -4K", "--offset: -4K: a size cannot be negative"),
        ("grant a --length 0", "a grant cannot be empty"),
        ("grant a --length 1,5M", "comma"),
        ("doctor now", "unexpected operand"),
    ],
)
def test_usage_error(line, message, tmp_path):
    result = morsel(*line.split(), status=2, cwd=tmp_path)
    assert message in result.stderr
    assert not result.stdout
    assert not os.listdir(tmp_path)


def test_errors_are_escaped():
    result = morsel(b"a\n\x1b[2J\xff\xc2\x9b\\" + "é\u202e".encode(), status=2)
    assert r"'a\n\x1b[2J\xff\xc2\x9b\\é\xe2\x80\xae'" in result.stderr


def test_lost_output_is_a_failure():
    with open("/dev/full", "w") as full:
        assert subprocess.run([lib.COMMAND, "--help"], stdout=full, timeout=60).returncode == 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"flags": 1 << 31}, EINVAL, "unknown flags 0x80000000"),
        ({"size": 0}, EINVAL, "size field is 0"),
        ({"size": 4097}, E2BIG, "size field is 4097"),
        ({"huge": 4}, EINVAL, "unknown huge mode 4"),
        ({"huge": lib.HUGE_WITHIN_SIZE, "pool": 4096}, EOPNOTSUPP, "without a pool"),
        ({"mode": 0o10000}, EINVAL, "invalid mode"),
    ],
)
def test_bad_options(options, error, message):
    with fails(error, message):
        lib.create(4096, lib.CreateOptions(**options))


@pytest.mark.parametrize(
    ("length", "options", "message"),
    [
        (0, {}, "a window cannot be 0 bytes long"),
        (4097, {}, "a window cannot be 4097 bytes long"),
        (4096, {"pool": 4096}, "no frames of its own"),
        (4096, {"huge": lib.HUGE_NEVER}, "no frames of its own"),
        (4096, {"flags": lib.WINDOW | lib.POPULATE}, "no frames of its own"),
    ],
)
def test_bad_window(length, options, message):
    with fails(EINVAL, message):
        lib.create(length, lib.CreateOptions(**{"flags": lib.WINDOW, **options}))


def test_a_window_has_no_name(tmp_path):
    with fails(EINVAL, "a window cannot have a name"):
        lib.create_at(AT_FDCWD, bytes(tmp_path / "a"), 4096, lib.CreateOptions(flags=lib.WINDOW))


@pytest.mark.parametrize(
    ("rights", "options", "message"),
    [
        (0, {}, "invalid rights"),
        (lib.WRITE, {}, "invalid rights"),
        (READ | 16, {}, "invalid rights"),
        (READ, {"flags": 2}, "unknown flags"),
        (READ, {"offset": 1}, "offset 1 is misaligned"),
        (READ, {"length": 1}, "length 1 is misaligned"),
        (READ, {"offset": 2**48}, "past 256 TiB"),
        (READ, {"offset": 8192, "length": 2**64 - 4096}, "past 256 TiB"),
    ],
)
def test_bad_grant(rights, options, message):
    with fails(EINVAL, message):
        lib.grant(-1, rights, lib.GrantOptions(**options))


@pytest.mark.parametrize(
    ("options", "message"), [({"flags": 1}, "unknown flags"), ({"length": 2**40 + 1}, "1 TiB")]
)
def test_bad_mapper(options, message):
    with fails(EINVAL, message):
        lib.mapper_open(lib.MapperOptions(**options))


def test_options_from_a_later_header():
    buffer = ctypes.create_string_buffer(40)
    options = lib.CreateOptions.from_buffer(buffer)
    options.size = 40
    with fails(EFBIG, "256 TiB"):
        lib.create(2**48 + 1, options)
    buffer[39] = 1
    with fails(E2BIG, "upgrade the library"):
        lib.create(4096, options)


@pytest.mark.parametrize(
    ("address", "length", "rights", "flags", "message"),
    [
        (4097, 4096, READ, 0, "mapping at 0x1001: the address is misaligned"),
        (4096, 0, READ, 0, "cannot snapshot 0 bytes"),
        (4096, 2**64 - 1, READ, 0, "256 TiB"),
        (4096, 4096, 0, 0, "invalid rights"),
        (4096, 4096, READ, 4, "unknown flags"),
    ],
)
def test_bad_mapped_snapshot(address, length, rights, flags, message):
    with fails(EINVAL, message):
        lib.snapshot_mapped(address, length, rights, flags, None)


@pytest.mark.parametrize("line", ["now", "--size", "--size big", "--size 4K", "--size 1T"])
def test_checkpoint_usage_error(line):
    result = subprocess.run([lib.CHECKPOINT, *line.split()], capture_output=True, timeout=60)
    assert (result.returncode, result.stdout) == (2, b"")


def test_other_files_are_left_alone(disk):
    path = disk / "plain"
    path.write_bytes(b"x" * 8192)
    with open(path, "r+b") as file:
        fd = file.fileno()
        for call, *arguments in [
            (lib.evict, fd, 0, 4096),
            (lib.populate, fd, 0, 4096),
            (lib.attach, fd, READ, None, None),
            (lib.get_stat, fd, lib.Stat()),
            (lib.get_id, fd, READ, lib.Id()),
            (lib.set_address, fd, 0),
            (lib.set_huge, fd, lib.HUGE_ALWAYS),
            (lib.collapse, fd, 0, lib.TO_END, None),
            (lib.list_extents, fd, ctypes.c_uint64(), lib.Extent(), 1),
            (lib.snapshot, fd, None),
            (lib.snapshot_at, fd, AT_FDCWD, bytes(disk / "new"), None),
            (lib.roll_back, fd, fd),
            (lib.diff, fd, fd, ctypes.c_uint64(), lib.Range(), 1),
            (lib.unshare, fd, 0, 4096),
            (lib.set_pool, fd, 4096),
            (lib.open_interface, fd, None, lib.Vector()),
            (lib.present, fd, 0, 1, ctypes.create_string_buffer(1)),
            (lib.attach_tables, fd, None),
            (lib.grant, fd, READ, None),
            (lib.revoke, fd, fd, 0),
            (lib.lower, fd, fd, READ, 0),
            (lib.list_grants, fd, None, 0),
            (lib.place, fd, lib.Placement(), 1, None),
            (lib.open_at, AT_FDCWD, bytes(path), READ, 0),
            (lib.create_at, AT_FDCWD, bytes(disk / "new"), 4096, None),
        ]:
            with fails(EMEDIUMTYPE, "not on morselfs"):
                call(*arguments)
    for name in ["ls", "stat", "id", "grant", "collapse"]:
        assert "not on morselfs" in morsel(name, path, status=1).stderr
    for name in ["snapshot", "rollback", "diff"]:
        assert "not on morselfs" in morsel(name, path, path, status=1).stderr
    assert "not a morsel" in morsel("rm", path, status=1).stderr
    assert os.listdir(disk) == ["plain"]
    assert path.read_bytes() == b"x" * 8192


@pytest.mark.parametrize(
    ("protection", "flags", "message"),
    [
        (mmap.PROT_READ, mmap.MAP_SHARED, "flags 0x1 are not for a heap"),
        (mmap.PROT_READ, mmap.MAP_STACK, "flags 0x20000 are not for a heap"),
        (mmap.PROT_EXEC, 0, "invalid protection 0x4"),
        (mmap.PROT_READ, 0x10, "cannot be a fixed address"),
    ],
)
def test_heap_refuses(protection, flags, message):
    with fails(EINVAL, message):
        lib.map_heap(None, 4096, protection, flags)


@without_module
def test_library_without_module():
    for call, *arguments in [
        (lib.create, 4096, lib.CreateOptions(flags=lib.NO_FALLBACK)),
        (lib.open_id, lib.Id(), 0, 0),
        (lib.mapper_open, None),
        (lib.map_heap, None, 4096, mmap.PROT_READ, 0),
        (lib.get_counters, lib.Counters()),
        (lib.snapshot_mapped, 4096, 4096, READ, 0, None),
    ]:
        with fails(EOPNOTSUPP, "modprobe morselfs"):
            call(*arguments)


@without_module
@pytest.mark.parametrize("line", ["create a 1G", "create no/a 1G", "stat --id " + "0" * 40])
def test_command_without_module(line, disk):
    assert "modprobe morselfs" in morsel(*line.split(), status=1, cwd=disk).stderr
    assert not os.listdir(disk)


@without_module
def test_doctor_without_module():
    assert "modprobe morselfs" in morsel("doctor", status=1).stdout
    report = morsel_json("doctor", status=1)
    assert report["usable"] is False
    assert {check["name"]: check["status"] for check in report["checks"]}["module"] == "missing"


@without_module
@pytest.mark.parametrize(
    ("release", "status"),
    [
        ("6.12.122+deb12-amd64", "ok"),
        ("6.12.1000", "ok"),
        ("6.12.85", "ok"),
        ("7.0.0-14-generic", "ok"),
        ("7.3-amd64", "ok"),
        ("7.1.13", "missing"),
        ("6.12.84", "missing"),
        ("6.12-rc1", "missing"),
        ("6.120.122", "missing"),
        ("6.13.122", "missing"),
    ],
)
def test_doctor_wants_a_kernel_that_takes_the_module(mishaps, release, status):
    report = morsel_json("doctor", status=1, env={"LD_PRELOAD": mishaps, "RELEASE": release})
    assert {check["name"]: check["status"] for check in report["checks"]}["kernel"] == status


def test_doctor_warns_of_kernels_that_will_boot_without_the_module(tmp_path):
    ready, unbuilt, headless, unaudited = "6.12.117+deb13-amd64", "6.18.9", "7.3.8", "7.1.13"
    (tmp_path / "boot").mkdir()
    (tmp_path / "boot/vmlinuz-0-rescue").touch()
    for release in ready, unbuilt, headless, unaudited:
        modules = tmp_path / "modules" / release
        (modules / "build").mkdir(parents=True)
        (tmp_path / f"boot/vmlinuz-{release}").touch()
        name = "updates/dkms/morselfs.ko.xz" if release == ready else "kernel/fs/xfs/xfs.ko"
        (modules / "modules.dep").write_text(f"kernel/a.ko:\n{name}:\n")
        if release != headless:
            (modules / "build/Makefile").touch()
    rolling, removed = "7.4.2-arch1-1", "6.1.0"
    for release in rolling, removed:
        (tmp_path / "modules" / release).mkdir()
    (tmp_path / "modules" / rolling / "vmlinuz").touch()
    machine = ["bwrap", "--ro-bind", "/usr", "/usr", "--tmpfs", "/lib", "--dev", "/dev"]
    for libraries in "/lib64", "/lib/x86_64-linux-gnu":
        machine += ["--ro-bind", libraries, libraries]
    machine += ["--bind", tmp_path / "boot", "/boot"]
    machine += ["--bind", tmp_path / "modules", "/lib/modules"]
    command = [*machine, "--ro-bind", lib.COMMAND, "/morsel", "/morsel", "doctor"]
    report = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    notes = {line.split()[3]: line for line in report.splitlines() if "will boot without" in line}
    assert set(notes) == {unbuilt, headless, unaudited, rolling}
    assert f"dkms autoinstall -k {unbuilt}" in notes[unbuilt]
    assert "install its headers" in notes[headless]
    assert "not supported; boot one of 6.12 (from 6.12.85 on), 6.18" in notes[unaudited]


@without_module
@pytest.mark.parametrize("options", [[], ["--store", "/no/store", "--populate"]])
def test_run_falls_back_only_if_asked(options):
    program = ["--", "sh", "-c", 'echo "ran with [$LD_PRELOAD]"; exit 7']
    refused = morsel("run", *options, *program, status=1)
    assert "modprobe morselfs" in refused.stderr
    assert "--fallback" in refused.stderr
    assert not refused.stdout
    result = morsel("run", "--fallback", *options, *program, status=7)
    assert result.stdout == "ran with []\n"
    assert "sh runs on ordinary memory" in result.stderr


@without_module
def test_ls_without_module():
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        result = subprocess.run([lib.COMMAND, "ls"], capture_output=True, text=True, timeout=60)
    assert file.name in result.stdout
    assert "/dev/shm is on tmpfs" in result.stderr
