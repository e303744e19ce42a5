# SPDX-License-Identifier: MIT
"""Print the Module.symvers of an x86-64 kernel, from the export tables in its vmlinux."""

import struct
import sys
from collections.abc import Iterator

from elftools.elf.elffile import ELFFile

# struct kernel_symbol: offsets from each field to the value, the name and the namespace.
SYMBOL = struct.Struct("<iii")
TABLES = {"": "EXPORT_SYMBOL", "_gpl": "EXPORT_SYMBOL_GPL"}


def exports(elf: ELFFile) -> Iterator[str]:
    strings = elf.get_section_by_name("__ksymtab_strings")
    text: bytes = strings.data()

    def string_at(address: int) -> str:
        start = address - strings["sh_addr"]
        return text[start : text.index(b"\0", start)].decode()

    for suffix, kind in TABLES.items():
        table = elf.get_section_by_name("__ksymtab" + suffix)
        # Only with CONFIG_MODVERSIONS.
        section = elf.get_section_by_name("__kcrctab" + suffix)
        crcs: bytes = section.data() if section else b""
        for number, (_, name, namespace) in enumerate(SYMBOL.iter_unpack(table.data())):
            crc = int.from_bytes(crcs[4 * number : 4 * number + 4], "little")
            at = table["sh_addr"] + number * SYMBOL.size
            space = string_at(at + 8 + namespace) if namespace else ""
            yield f"0x{crc:08x}\t{string_at(at + 4 + name)}\tvmlinux\t{kind}\t{space}"


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as image:
        print(*exports(ELFFile(image)), sep="\n")
