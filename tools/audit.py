# SPDX-License-Identifier: MIT
"""List what has changed between two kernels, of the code that docs/safety.md relies on.

There are three groups: the definitions that tools/audit.list names; every other function that
walks or changes a process's page tables; and the prototypes of all that the module calls.
Comments and white space do not count.
"""

import argparse
import difflib
import functools
import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

TOOLS = Path(__file__).resolve().parent
SOURCES = """mm/**/*.c mm/*.h arch/x86/mm/*.c fs/*.c fs/proc/task_mmu.c io_uring/uring_cmd.c
    kernel/fork.c kernel/events/*.c kernel/futex/core.c kernel/sched/fair.c virt/kvm/*.c
    drivers/dax/super.c drivers/nvdimm/pmem.c include/linux/*.h include/linux/sched/*.h
    include/linux/io_uring/*.h include/asm-generic/*.h arch/x86/include/asm/*.h"""
WALKS = re.compile(
    r"\b(_*pte_offset_map\w*|p[mu4g]d_offset|p[mu]d_(trans_huge_)?lock|pmdp_\w*(clear|collapse)\w*"
    r"|pmd_clear|walk_page_\w+|folio_walk_start|page_vma_mapped_walk|_*split_huge_p[mu]d\w*"
    r"|mmu_notifier_range_init\w*|tlb_gather_mmu\w*)\(|\bFOLL_SPLIT_PMD\b"
)
COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
CALL = re.compile(r"\b(_*[a-z]\w*)\(")

# The texts that a name has, as #ifdef may give it several.
Texts = dict[str, set[str]]


@dataclass
class Kernel:
    bodies: Texts = field(default_factory=lambda: defaultdict(set))
    prototypes: Texts = field(default_factory=lambda: defaultdict(set))
    files: dict[str, str] = field(default_factory=dict)


def source_tree(name: str) -> Path:
    if (Path(name) / "mm/memory.c").is_file():
        return Path(name)
    if "/" in name:
        sys.exit(f"audit: {name} is not the top of a Linux source tree")
    found = subprocess.run([TOOLS / "kernel", "source", name], stdout=subprocess.PIPE, text=True)
    if found.returncode:
        sys.exit(found.returncode)
    return Path(found.stdout.strip())


def read_kernel(tree: Path) -> Kernel:
    @functools.cache
    def lines(path: str) -> list[str]:
        return (tree / path).read_text(errors="replace").split("\n")

    found = (file for pattern in SOURCES.split() for file in tree.glob(pattern))
    files = sorted({str(file.relative_to(tree)) for file in found})
    options = "--output-format=json --language-force=C --kinds-C=dfps --fields=NFKSten --sort=no"
    attributes = "__must_hold+,__acquires+,__releases+,__cond_acquires+,__printf+,__alloc_size+"
    tags = subprocess.check_output(
        ["ctags-universal", *options.split(), "-I", attributes, "-f", "-", *files], cwd=tree
    )
    kernel = Kernel()
    for tag in map(json.loads, tags.splitlines()):
        name, path, kind = tag["name"], tag["path"], tag["kind"]
        if kind != "prototype":
            text = "\n".join(lines(path)[tag["line"] - 1 : tag.get("end", tag["line"])])
            code = (line.rstrip() for line in COMMENT.sub("", text).split("\n"))
            kernel.bodies[name].add("\n".join(filter(None, code)))
            if kind != "macro" and not kernel.files.get(name, "").endswith(".c"):
                kernel.files[name] = path
        if path.endswith(".h") and "signature" in tag and (kind == "macro" or "typeref" in tag):
            returns = tag.get("typeref", "").removeprefix("typename:").replace(":", " ")
            kernel.prototypes[name].add(f"{returns} {name}{tag['signature']}".strip())
    return kernel


def report(
    title: str, names: Iterable[str], old: Texts, new: Texts, files: dict[str, str], diff: bool
) -> None:
    def words(texts: set[str]) -> set[str]:
        return {"".join(text.split()) for text in texts}

    print(f"# {title}")
    for name in sorted(names, key=lambda name: (files.get(name, ""), name)):
        before, after = old.get(name, set()), new.get(name, set())
        if words(before) == words(after):
            continue
        verdict = "new" if not before else "gone" if not after else "changed"
        print(f"{verdict:8} {name:44} {files.get(name, '')}".rstrip())
        if diff and after:
            a, b = ("\n".join(sorted(texts)).splitlines() for texts in (before, after))
            print(*list(difflib.unified_diff(a, b, lineterm="", n=2))[3:], sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/audit", description=__doc__)
    for name in "old", "new":
        parser.add_argument(name, help="a name from `tools/kernel list`, or a source tree")
    parser.add_argument("--diff", action="store_true", help="show each change")
    arguments = parser.parse_args()
    trees = [source_tree(name) for name in (arguments.old, arguments.new)]
    old, new = map(read_kernel, trees)

    listed = set(re.sub("#.*", "", (TOOLS / "audit.list").read_text()).split())
    walkers = {
        name
        for kernel in (old, new)
        for name, texts in kernel.bodies.items()
        if any(map(WALKS.search, texts)) and "hugetlb" not in kernel.files.get(name, "hugetlb")
    }
    called = {
        name
        for file in (TOOLS.parent / "kernel").rglob("*.[ch]")
        for name in CALL.findall(COMMENT.sub("", file.read_text()))
    } - {"offsetof", "__field"}
    files, diff = old.files | new.files, arguments.diff
    report("What safety rests on", listed, old.bodies, new.bodies, files, diff)
    report("Other walkers of page tables", walkers - listed, old.bodies, new.bodies, files, diff)
    report("Prototypes that the module uses", called, old.prototypes, new.prototypes, {}, diff)


if __name__ == "__main__":
    main()
