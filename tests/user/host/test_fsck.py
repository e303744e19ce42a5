# SPDX-License-Identifier: MIT
"""fsck.morselfs, on the fixture of format 1 and on damaged copies."""

import struct

import fixture
import pytest
import reader
from product import MIB, fsck, fsck_json, mkfs
from reader import Store, record_offset


@pytest.fixture
def save(tmp_path):
    def save_image(data):
        (tmp_path / "image").write_bytes(data)
        return tmp_path / "image"

    return save_image


@pytest.fixture
def store():
    return Store(fixture.image())


def by_path(data):
    return {entry["path"]: entry for entry in Store(data).listing()}


def test_the_specification_reads_the_fixture(store):
    _, entries = fixture.listing()
    for entry in entries:
        del entry["links"]
    assert list(store.listing()) == entries


def test_fixture_is_sound(save, store):
    totals, entries = fixture.listing()
    inodes = {entry["inode"]: entry for entry in entries}
    image = save(store.data)
    report = fsck_json(image)
    assert (report["sound"], report["unmounted"], report["fault"]) == (True, False, None)
    assert (report["files"], report["orphans"]) == (len(inodes), 1)
    assert report["tables"] == sum(entry.get("tables", 0) for entry in inodes.values())
    assert (report["blocks"], report["free_blocks"]) == (totals["blocks"], totals["free_blocks"])


@pytest.mark.parametrize("options", ["", "-n", "-p", "-a -f -C3", "-y", "-r -v -C"])
def test_a_crash_is_no_fault(save, store, options):
    image = save(store.data)
    assert "sound; it was not unmounted" in fsck(*options.split(), image)
    assert image.read_bytes() == store.data


def test_an_old_store_is_given_a_label_and_a_uuid(save, store):
    image = save(store.data)
    assert (fsck_json(image)["uuid"], fsck_json(image)["label"]) == (None, None)
    first = fsck_json("-L", "a/b c", image)["uuid"]
    assert fsck("-i", image).splitlines() == [
        "ID_FS_TYPE=morselfs",
        "ID_FS_USAGE=filesystem",
        f"ID_FS_UUID={first}",
        f"ID_FS_UUID_ENC={first}",
        "ID_FS_LABEL=a_b_c",
        r"ID_FS_LABEL_ENC=a\x2fb\x20c",
    ]
    assert fsck_json("-L", "", image)["uuid"] == first != fsck_json("-U", "random", image)["uuid"]
    assert Store(image.read_bytes()).label is None
    assert image.read_bytes()[4096:] == store.data[4096:]


@pytest.mark.parametrize("end", [448, 456, 464, 512])
def test_signing_can_be_cut_anywhere(save, store, end):
    store.data[128:136] = b"half of "
    store.data[448:end] = reader.SIGNATURE[: end - 448]
    assert fsck_json(save(store.data))["uuid"] is None


def test_an_old_store_under_a_partition_table_is_none(save, store):
    store.data[446:512] = struct.pack("<4xB3xII48x", 0x83, 64, 64) + b"\x55\xaa"
    assert "since it was wiped or overwritten" in fsck(save(store.data), status=8)


@pytest.mark.parametrize("name", reader.DAMAGES)
def test_damage_is_named_and_mended(save, store, name):
    data, fault = reader.damaged(name)
    image = save(data)
    loss = f"the data under that entry of {reader.FILE}"
    for options in [], ["-n"], ["-p"], ["-a"]:
        assert f"{fault}; copy the device, then give -y to drop {loss}" in fsck(
            *options, image, status=4
        )
    assert fsck_json(image, status=4)["fault"] == fault
    assert image.read_bytes() == data

    assert fsck_json("-y", image, status=1)["mends"] == [{"fault": fault, "dropped": loss}]
    fsck(image)
    before, after = by_path(store.data), by_path(image.read_bytes())
    assert after.pop(reader.FILE)["pages"] == {"0": before.pop(reader.FILE)["pages"]["0"]}
    assert after == before


def test_mending_starts_over_and_names_each_loss(save, store):
    store.data[record_offset(dict(store.paths())["/dir/sub"]) + 28] = 99
    image = save(store.data)
    output = fsck("-y", image, status=1)
    for loss in "that record", "the name /dir/sub,", "/hard link,", "/empty,", "the default ACL":
        assert loss in output
    lost = by_path(fixture.image()).keys() - by_path(image.read_bytes()).keys()
    assert lost == {"/dir/sub", "/dir/sub/empty", "/dir/sub/hard link"}


def test_names_are_printed_safely(save, store):
    (inode,) = [inode for path, inode in store.paths() if path.startswith("/odd")]
    store.set_word(record_offset(inode) + 32 + 24, 1)
    output = fsck("-y", save(store.data), status=1)
    assert "dropping the fixed address of /odd \\xff\\n\\x1b[31m name\n" in output


@pytest.mark.parametrize("has_inode", [True, False])
def test_mending_a_large_directory_takes_few_passes(save, has_inode):
    """With a pass for each of its names, this would run into the time limit."""
    image, count = save(bytes(16 * MIB)), 30000
    mkfs("-N", "12000", image)
    store = Store(image.read_bytes())
    store.set_word(72, store.word(24))

    def put(record, owner, kind, data):
        header = struct.pack("<2Q4I", 1, 0, 0, len(data), owner, kind)
        store.data[record_offset(record) : record_offset(record) + 32 + len(data)] = header + data

    if has_inode:
        put(3, 0, reader.INODE, bytes(96))
    for record in range(4, 4 + count):
        put(record, 3, reader.NAME, struct.pack("<I", 3) + b"%d" % record)
    assert len(fsck_json("-y", save(store.data), status=1)["mends"]) == count


def test_what_cannot_be_mended(save, store):
    image = save(store.data[:-4096])
    assert "more blocks than the device has; that cannot be mended" in fsck("-y", image, status=4)
    assert image.read_bytes() == store.data[:-4096]


def test_what_cannot_be_checked(save, store, tmp_path):
    assert "holds no morselfs" in fsck(save(bytes(MIB)), status=8)
    assert "too small" in fsck(save(b""), status=8)
    assert "cannot open it" in fsck(tmp_path / "missing", status=8)
    store.data[8] = 2
    assert "format 2, features 0, needs a later release" in fsck("-y", save(store.data), status=8)


@pytest.mark.parametrize(
    "arguments", [[], ["-y", "-n", "a"], ["-x", "a"], ["a", "b"], ["-nLx", "a"], ["-iy", "a"]]
)
def test_usage_errors(arguments):
    assert "Try 'fsck.morselfs --help'" in fsck(*arguments, status=16)
