# SPDX-License-Identifier: MIT
"""A reader of sound stores that goes by docs/format.md alone, and ways to damage the fixture."""

import os
import stat
import struct
import uuid
from collections import defaultdict

from fixture import PAGE, digest, image

INODE, ACCESS, TARGET, ACL, DEFAULT_ACL, ATTRIBUTE, NAME = range(1, 8)
ADDRESS, ORDER = 0x000F_FFFF_FFFF_F000, 7 << 52
# From byte 448 to the end of the superblock.
SIGNATURE = bytes.fromhex("0200eeffffff01000000ffffffff") + bytes(48) + b"\x55\xaa" + bytes(3584)


def record_offset(record):
    return PAGE + 128 * record


class Store:
    def __init__(self, data):
        self.data = bytearray(data)
        magic, version, features, self.blocks = struct.unpack_from("<8sIIQ", data)
        assert (magic, version, features) == (b"morselfs", 1, 0)
        generation, used, self.base, *self.absent = struct.unpack_from("<5Q", data, 64)
        is_signed, raw_uuid, label = struct.unpack_from("<Q8x16s48s", data, 112)
        assert not is_signed or data[448:PAGE] == SIGNATURE
        self.uuid = str(uuid.UUID(bytes=raw_uuid)) if is_signed else None
        self.label = os.fsdecode(label.split(b"\0")[0]) or None

        self.items = defaultdict(dict)
        for record in range(1, used):
            born, died, _, _, owner, kind = self.header(record)
            if 0 < born <= generation and not 0 < died <= generation:
                self.items[owner, kind][record] = self.item(record)

    def word(self, offset):
        return struct.unpack_from("<Q", self.data, offset)[0]

    def set_word(self, offset, value):
        struct.pack_into("<Q", self.data, offset, value)

    def header(self, record):
        return struct.unpack_from("<2Q4I", self.data, record_offset(record))

    def item(self, record):
        length, data = self.header(record)[3], b""
        while len(data) < length:
            data += self.data[record_offset(record) + 32 : record_offset(record + 1)]
            record = self.header(record)[2]
        return data[:length]

    def names(self, inode):
        """By name, the record of that name and the inode."""
        return {
            os.fsdecode(item[4:]): (record, int.from_bytes(item[:4], "little"))
            for record, item in self.items[inode, NAME].items()
        }

    def paths(self, inode=1, path="/"):
        yield path, inode
        for name, (_, child) in sorted(self.names(inode).items()):
            yield from self.paths(child, os.path.join(path, name))

    def nodes(self, inode):
        """Each as its order, its index, and the offsets of its entry and of its block."""

        def walk(order, index, at, entry):
            if not entry or (order in (2, 3) and entry == self.absent[order - 2]):
                return
            block = ((entry & ADDRESS) - (self.base if entry & 1 else 0)) & ADDRESS
            yield order, index, at, block
            for slot, child in enumerate(struct.unpack_from("<512Q", self.data, block)):
                if order and child:
                    start = index + slot * 512 ** (order - 1)
                    yield from walk(order - 1, start, block + 8 * slot, child)

        at = record_offset(inode) + 32
        return list(walk((self.word(at) & ORDER) >> 52, 0, at, self.word(at) & ~ORDER))

    def node(self, path, order, index=0):
        nodes = self.nodes(dict(self.paths())[path])
        return next(node[2:] for node in nodes if node[:2] == (order, index))

    def attributes(self, inode):
        pairs = [item.split(b"\0", 1) for item in self.items[inode, ATTRIBUTE].values()]
        for kind, name in (ACL, b"access"), (DEFAULT_ACL, b"default"):
            pairs += [
                (b"system.posix_acl_" + name, acl) for acl in self.items[inode, kind].values()
            ]
        return {name.decode(): digest(value) for name, value in pairs}

    def morsel(self, inode, size, address):
        nodes = self.nodes(inode)
        frames = {index: block for order, index, _, block in nodes if not order}
        pages = {
            str(index): digest(self.data[block : block + min(PAGE, size - index * PAGE)])
            for index, block in frames.items()
            if index * PAGE < size
        }
        counts = {"frames": len(frames), "tables": len(nodes) - len(frames)}
        return {"length": size, "address": address, "pages": pages} | counts

    def listing(self):
        """As fixture.list_store(), without the counts of links."""
        for path, inode in self.paths():
            _, size, _, address, *times = struct.unpack_from("<4Q3q", self.items[0, INODE][inode])
            (access,) = self.items[inode, ACCESS].values()
            mode, uid, gid, device = struct.unpack("<4I", access)
            entry = {"path": path, "inode": inode, "mode": f"{mode:o}", "owner": [uid, gid]}
            entry |= {"times": times, "attributes": self.attributes(inode)}
            if stat.S_ISREG(mode):
                entry |= self.morsel(inode, size, address)
            for target in self.items[inode, TARGET].values():
                entry["target"] = os.fsdecode(target)
            if device:
                entry["device"] = [device >> 8 & 0xFFF, device & 0xFF | device >> 12 & 0xFFF00]
            yield entry


def point(store, at, block):
    store.set_word(at, store.word(at) & ~ADDRESS | store.base + block)
    return at


def flip(store, at, bit):
    store.set_word(at, store.word(at) ^ 1 << bit)
    return at


LAST, FILE = 512**2 - 1, "/order 2"
OUTSIDE, FLAGS = "points outside the device's frames", "has wrong flags"

# Each spoils one entry on the way to the last page of FILE, and returns where that is.
DAMAGES = {
    "past the end": (OUTSIDE, lambda s: point(s, s.node(FILE, 0, LAST)[0], s.blocks * PAGE)),
    "before the start": (OUTSIDE, lambda s: point(s, s.node(FILE, 0, LAST)[0], -PAGE)),
    "into the records": (OUTSIDE, lambda s: point(s, s.node(FILE, 0, LAST)[0], PAGE)),
    "cycle": (
        "points to a table of another order, as in a cycle",
        lambda s: point(s, s.node(FILE, 1, LAST - 511)[0], s.node(FILE, 2)[1]),
    ),
    "table as data": (
        "points to a block that is both table and data",
        lambda s: point(s, s.node(FILE, 0, LAST)[0], s.node(FILE, 1)[1]),
    ),
    "data as table": (
        "points to a block that is both table and data",
        lambda s: point(s, s.node(FILE, 1, LAST - 511)[0], s.node(FILE, 0)[1]),
    ),
    "huge page": (FLAGS, lambda s: flip(s, s.node(FILE, 1, LAST - 511)[0], 7)),
    "global": (FLAGS, lambda s: flip(s, s.node(FILE, 0, LAST)[0], 8)),
    "executable": (FLAGS, lambda s: flip(s, s.node(FILE, 0, LAST)[0], 63)),
}


def damaged(name):
    """The fixture with that damage, and how the fault is to be named."""
    store, (words, spoil) = Store(image()), DAMAGES[name]
    inode = dict(store.paths())[FILE]
    at = spoil(store)
    return store.data, f"inode {inode}: the entry at byte {at} {words}"
