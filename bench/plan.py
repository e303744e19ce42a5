# SPDX-License-Identifier: MIT
"""What `make bench` measures, in which guests, and the bars that the results must clear."""

from dataclasses import dataclass
from typing import Literal

Clock = Literal["instructions", "wall"]

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

# Fills neither its last leaf table nor an upper one.
RAGGED = 576_806_912


@dataclass(frozen=True)
class Bar:
    """The least ratio, in instructions at `size`, against the best of `baselines`."""

    ratio: float
    baselines: tuple[str, ...]
    size: int = GIB


@dataclass(frozen=True)
class Measure:
    """The rows of one name. `benchmark` reports them; each of `limits` is a fixed baseline.

    With `linear`, our figure at the smallest size, scaled to each larger one, is a baseline too.
    """

    name: str
    benchmark: str
    bar: Bar | None = None
    limits: tuple[tuple[str, int], ...] = ()
    linear: bool = False


@dataclass(frozen=True)
class Trial:
    """One run of build/bench/bench, whose benchmarks share files and go in the order given."""

    size: int
    rounds: dict[str, int]
    threads: int = 1
    stores: tuple[str, ...] = ()


@dataclass(frozen=True)
class Guest:
    """One boot, with scratch devices of these sizes. Emulated, none is much over three minutes."""

    name: str
    clock: Clock
    memory: int
    trials: tuple[Trial, ...]
    nvme: int = 0
    pmem: int = 0


SMALL_PAGES = ("tmpfs", "tmpfs MAP_POPULATE")
TABLE_LIMIT = (("limit", 16 * KIB),)
BTREE_POOL = 8 * MIB
SMALL_FILE = 32 * KIB
LINEAR = "linear"
MOUNT_BAR = Bar(1, (LINEAR,), 10 * GIB)
FEWER_EXTENTS = Bar(100, ("tmpfs",), 256 * MIB)
CHEAP_FAULTS = Bar(1 / 1.05, ("placement=none",), 256 * MIB)


def translation(name: str, percent: float | None = None) -> Measure:
    """A row of the translation model, beside the figure in Alverti's thesis if there is one."""
    paper = (("paper", round(percent * 10_000)),) if percent else ()
    return Measure(name, "translation", limits=paper)


MEASURES = (
    Measure("attach", "attach", Bar(1000, SMALL_PAGES)),
    Measure("attach-read-only", "attach", Bar(1000, SMALL_PAGES)),
    Measure("attach-first-reader", "attach"),
    Measure("attach-with-reads", "attach"),
    Measure("attach-private", "private"),
    Measure("detach", "attach", Bar(1000, SMALL_PAGES)),
    Measure("attach-detach", "attach", Bar(15, ("tmpfs huge=always",))),
    Measure("populate", "populate", Bar(1.5, ("tmpfs",))),
    Measure("transfer", "transfer", Bar(0.95, ("memset",), 32 * MIB)),
    Measure("snapshot", "snapshot", Bar(100, ("fork",))),
    Measure("snapshot-large", "snapshot-large", Bar(200, ("fork",), 4 * GIB)),
    Measure("snapshot-rewrite", "snapshot", Bar(0.8, ("fork",))),
    Measure("snapshot-read", "snapshot", Bar(1, ("fork",))),
    Measure("snapshot-again", "snapshot"),
    Measure("snapshot-access", "snapshot"),
    Measure("snapshot-duplication", "snapshot"),
    Measure("tables", "tables", Bar(1, ("limit",)), TABLE_LIMIT),
    Measure("tables-ragged", "tables", Bar(1, ("limit",), RAGGED), TABLE_LIMIT),
    Measure("postgres-tables", "postgres", Bar(5, ("tmpfs",), 512 * MIB)),
    Measure("memcached", "memcached", Bar(0.98, ("tmpfs",), 128 * MIB)),
    Measure("recycle", "recycle", Bar(15, ("anonymous",))),
    Measure("recycle-flushes", "recycle", Bar(1, ("batches",))),
    Measure("recycle-remote", "recycle-remote"),
    Measure("recycle-sequential", "recycle-sequential"),
    Measure("recycle-sequential-remote", "recycle-sequential-remote"),
    Measure("btree", "btree", Bar(1.3, ("stock",), BTREE_POOL)),
    Measure("btree-in-memory", "btree-in-memory", Bar(1, ("stock",), BTREE_POOL)),
    Measure("small-files", "small-files", Bar(5, SMALL_PAGES, SMALL_FILE)),
    Measure("revoke", "revoke", Bar(100, ("tmpfs",))),
    Measure("revoke-and-unmap", "revoke"),
    Measure("revoke-holders", "revoke-holders", Bar(1, (LINEAR,), 16 * GIB), linear=True),
    Measure("lower", "lower"),
    Measure("lower-and-read", "lower"),
    Measure("protect", "protect", Bar(20, ("tmpfs",))),
    Measure("protect-with-reads", "protect"),
    Measure("grant-attach", "grant-attach"),
    Measure("huge-populate", "huge-populate", Bar(0.95, ("tmpfs huge=always",))),
    Measure("huge-attach", "huge-attach", Bar(1000, SMALL_PAGES)),
    Measure("huge-attach-read-only", "huge-attach", Bar(1000, SMALL_PAGES)),
    Measure("huge-attach-first-reader", "huge-attach"),
    Measure("huge-attach-first-writer", "huge-attach"),
    Measure("huge-attach-with-reads", "huge-attach"),
    Measure("huge-detach", "huge-attach", Bar(1000, SMALL_PAGES)),
    Measure("huge-attach-detach", "huge-attach", Bar(15, ("tmpfs huge=always",))),
    Measure("contiguity", "contiguity", FEWER_EXTENTS),
    Measure("contiguity-fault", "contiguity", CHEAP_FAULTS),
    Measure("contiguity-dax", "contiguity-dax", FEWER_EXTENTS),
    Measure("contiguity-dax-fault", "contiguity-dax", CHEAP_FAULTS),
    Measure("contiguity-fragmented", "contiguity-fragmented"),
    Measure("contiguity-fragmented-fault", "contiguity-fragmented", CHEAP_FAULTS),
    Measure("contiguity-allocator", "contiguity-allocator"),
    Measure("contiguity-allocator-fault", "contiguity-allocator", CHEAP_FAULTS),
    translation("translation", 100 * (1 - 0.85 / 16.5)),
    translation("translation-ranges", 100 * (1 - 0.1 / 16.5)),
    translation("translation-native"),
    translation("translation-native-ranges"),
    translation("translation-overhead", 0.85),
    translation("translation-overhead-ranges", 0.1),
    translation("translation-overhead-paging", 16.5),
    Measure("dax-attach", "dax-attach", Bar(500, ("ext4", "ext4 MAP_POPULATE"))),
    Measure("dax-attach-with-reads", "dax-attach"),
    Measure("dax-append", "dax-append", Bar(2, ("ext4", "ext4 ftruncate"), MIB)),
    Measure("dax-append-uncleared", "dax-append"),
    Measure("dax-append-msync", "dax-append"),
    Measure("dax-append-fsync", "dax-append"),
    Measure("dax-aged", "dax-aged"),
    Measure("dax-aged-worst", "dax-aged"),
    Measure("dax-aged-worst-sparse", "dax-aged"),
    Measure("dax-sync", "dax-attach"),
    Measure("dax-sync-range", "dax-attach"),
    Measure("dax-mount", "dax-mount", MOUNT_BAR, linear=True),
    Measure("dax-mount-crashed", "dax-mount", MOUNT_BAR, linear=True),
    Measure("dax-mount-moved", "dax-mount", MOUNT_BAR, linear=True),
)

TINY = (4 * KIB, 64 * KIB, 2 * MIB)
OTHER_PATTERNS = ("recycle-remote", "recycle-sequential", "recycle-sequential-remote")
GRANTS = ("revoke", "revoke-holders", "lower", "protect", "grant-attach")
IN_DRAM = ("contiguity-allocator", "contiguity", "contiguity-fragmented")


def explicit(size: int, rounds: dict[str, int]) -> tuple[Trial, ...]:
    """With one thread and with two. These benchmarks bring their own baselines."""
    return tuple(Trial(size, rounds, threads, ("morselfs",)) for threads in (1, 2))


def small_files(rounds: int, threads: int = 1) -> Trial:
    """The size is that of each of its many files."""
    return Trial(SMALL_FILE, {"small-files": rounds}, threads, ("morselfs", "tmpfs"))


def dax(benchmark: str, rounds: int, *sizes: int) -> tuple[Trial, ...]:
    """These format the device for each of their own contestants."""
    return tuple(Trial(size, {benchmark: rounds}, stores=("morselfs",)) for size in sizes)


# Counts repeat but for timer ticks, which matter only beside a small figure: the large
# ones need one round. Wall times compare only within a boot, so no size is split there.
GUESTS = (
    Guest(
        "count-1G",
        "instructions",
        5 * GIB,
        (Trial(GIB, {"populate": 1, "attach": 5, "private": 1, "tables": 1}),),
    ),
    Guest(
        "count-small",
        "instructions",
        3 * GIB,
        (
            *(
                Trial(size, {"populate": 5, "attach": 9, "private": 5, "tables": 1})
                for size in TINY
            ),
            Trial(32 * MIB, {"populate": 1, "attach": 9, "private": 3, "tables": 1}),
            Trial(32 * MIB, {"transfer": 1}),
            Trial(RAGGED, {"tables": 1}),
        ),
    ),
    Guest(
        "wall",
        "wall",
        5 * GIB,
        (
            *(Trial(size, {"populate": 9, "attach": 9, "private": 9}) for size in TINY),
            Trial(32 * MIB, {"attach": 9, "private": 5, "transfer": 3}),
            *(Trial(128 * MIB, {"populate": 3}, threads) for threads in (1, 2)),
            Trial(GIB, {"attach": 5}),
        ),
    ),
    Guest(
        "count-snapshot",
        "instructions",
        5 * GIB,
        (
            Trial(GIB, {"snapshot": 1}, stores=("morselfs",)),
            Trial(4 * GIB, {"snapshot-large": 1}, stores=("morselfs",)),
        ),
    ),
    Guest(
        "wall-snapshot",
        "wall",
        3 * GIB,
        (Trial(64 * MIB, {"snapshot": 3}, stores=("morselfs",)),),
    ),
    Guest(
        "count-4G",
        "instructions",
        5 * GIB,
        tuple(
            Trial(4 * GIB, {"populate": 1, "attach": 9, "tables": 1}, stores=(store,))
            for store in ("morselfs", "tmpfs-huge", "hugetlbfs")
        ),
    ),
    Guest(
        "count-4G-tmpfs",
        "instructions",
        5 * GIB,
        (Trial(4 * GIB, {"populate": 1, "attach": 1, "tables": 1}, stores=("tmpfs",)),),
    ),
    Guest("count-postgres", "instructions", 3 * GIB, (Trial(512 * MIB, {"postgres": 1}),)),
    Guest("count-memcached", "instructions", 3 * GIB, (Trial(128 * MIB, {"memcached": 9}),)),
    Guest("wall-memcached", "wall", 3 * GIB, (Trial(128 * MIB, {"memcached": 5}),)),
    Guest(
        "count-recycle",
        "instructions",
        3 * GIB,
        explicit(GIB, {"recycle": 3} | dict.fromkeys(OTHER_PATTERNS, 1)),
    ),
    Guest(
        "wall-recycle",
        "wall",
        3 * GIB,
        explicit(GIB, dict.fromkeys(("recycle", *OTHER_PATTERNS), 5)),
    ),
    Guest(
        "count-btree",
        "instructions",
        3 * GIB,
        explicit(BTREE_POOL, {"btree": 3, "btree-in-memory": 15}),
        nvme=GIB,
    ),
    Guest(
        "wall-btree",
        "wall",
        3 * GIB,
        explicit(BTREE_POOL, {"btree": 5, "btree-in-memory": 9}),
        nvme=GIB,
    ),
    Guest("count-small-files", "instructions", 3 * GIB, (small_files(3),)),
    Guest("wall-small-files", "wall", 3 * GIB, (small_files(5), small_files(5, threads=2))),
    Guest(
        "count-grants",
        "instructions",
        5 * GIB,
        (Trial(GIB, dict.fromkeys(GRANTS, 3), stores=("morselfs", "tmpfs", "tmpfs-huge")),),
    ),
    Guest(
        "count-huge",
        "instructions",
        5 * GIB,
        (
            Trial(GIB, {"huge-populate": 1}, stores=("morselfs", "tmpfs-huge")),
            Trial(GIB, {"huge-attach": 5}, stores=("morselfs", "tmpfs", "tmpfs-huge")),
        ),
    ),
    Guest(
        "count-contiguity",
        "instructions",
        5 * GIB,
        (Trial(256 * MIB, dict.fromkeys(IN_DRAM, 1), stores=("morselfs",)),),
    ),
    Guest(
        "count-contiguity-dax",
        "instructions",
        3 * GIB,
        dax("contiguity-dax", 1, 256 * MIB),
        pmem=2 * GIB,
    ),
    Guest("count-dax-aged", "instructions", 3 * GIB, dax("dax-aged", 1, 256 * MIB), pmem=GIB // 2),
    Guest(
        "translation",
        "wall",
        3 * GIB,
        (Trial(256 * MIB, {"translation": 1}, stores=("morselfs",)),),
    ),
    Guest(
        "count-dax",
        "instructions",
        3 * GIB,
        dax("dax-append", 9, MIB, 2 * MIB) + dax("dax-attach", 5, GIB),
        pmem=2 * GIB,
    ),
    Guest(
        "count-dax-mount",
        "instructions",
        3 * GIB,
        dax("dax-mount", 1, GIB, 5 * GIB, 10 * GIB),
        pmem=11 * GIB,
    ),
    Guest(
        "wall-dax",
        "wall",
        3 * GIB,
        dax("dax-append", 9, MIB, 2 * MIB) + dax("dax-attach", 3, GIB),
        pmem=2 * GIB,
    ),
    Guest("wall-dax-mount", "wall", 3 * GIB, dax("dax-mount", 3, GIB, 10 * GIB), pmem=11 * GIB),
)
