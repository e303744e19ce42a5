# SPDX-License-Identifier: MIT
"""What `make bench` measures, in which guests, and the bars that the results must clear."""

from dataclasses import dataclass
from typing import Literal

Clock = Literal["instructions", "wall", "events"]

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

# Fills neither its last leaf table nor an upper one.
RAGGED = 576_806_912


@dataclass(frozen=True)
class Measure:
    """The rows of one name, which `benchmark` reports."""

    name: str
    benchmark: str


@dataclass(frozen=True)
class Bar:
    """A bound on our figure or, if there are `baselines`, on its ratio to the best of them."""

    name: str
    relation: Literal["at least", "at most"]
    bound: float
    unit: str = "instructions"
    baselines: tuple[str, ...] = ()
    size: int = GIB


@dataclass(frozen=True)
class Trial:
    """One run of build/bench/bench, whose benchmarks share files and go in the order given."""

    size: int
    rounds: dict[str, int]
    stores: tuple[str, ...] = ("morselfs", "tmpfs", "tmpfs-huge")
    threads: int = 1


@dataclass(frozen=True)
class Guest:
    """One boot, with scratch devices of these sizes."""

    name: str
    clock: Clock
    trials: tuple[Trial, ...]
    memory: int = 2 * GIB
    nvme: int = 0
    pmem: int = 0
    kvm: bool = False


def rows(benchmark: str, stem: str, *endings: str) -> tuple[Measure, ...]:
    return tuple(Measure(stem + ending, benchmark) for ending in endings or ("",))


def family(benchmark: str, *endings: str) -> tuple[Measure, ...]:
    """The row that has the benchmark's name, and those that add `endings` to it."""
    return rows(benchmark, benchmark, "", *endings)


ATTACHING = ("-with-reads", "-read-only", "-first-reader", "-detach", "-populated", "-misaligned")
PROTECTIONS = ("", "-read-only", "-executable")
RECYCLING = ("-less-clearing", "-single", "-single-less-clearing")
CONTIGUITY = ("contiguity-allocator", "contiguity", "contiguity-fragmented")
FORMATS = ("-safetensors", "-torch", "-arrow")
FOOTPRINT = ("-memory", "-tables")
MAPPERS = tuple(f"-{count}{state}" for count in (1, 100, 1000) for state in ("", "-attached"))
CLONES = ("clones-shared", "clones-private")

MEASURES = (
    *family("attach", *ATTACHING),
    *rows("attach", "detach"),
    *family("attach-process"),
    *rows("private", "attach-private", *PROTECTIONS, "-first", "-detach"),
    *family("private-rewrite", "-unread"),
    *family("tables", "-ragged"),
    *family("populate", "-less-clearing"),
    *family("transfer"),
    *rows("stall", "stall", "-punch", "-reserve", "-clone"),
    *family("after-punch"),
    *rows("scaling-batches", "scaling", "-batches", "-runs"),
    *family("scaling-copies", "-single"),
    *family("snapshot", "-call", "-read", "-then-write", "-untouched"),
    *family("snapshot-rewrite", "-drop"),
    *family("snapshot-flat", "-zap", "-remove", "-background"),
    *family("snapshot-first-write"),
    *rows("snapshot-mappers", "snapshot-mappers", *MAPPERS),
    *family("recycle", *RECYCLING),
    *family("recycle-sequential", *RECYCLING),
    *family("recycle-remote", "-single"),
    *family("btree"),
    *family("btree-in-memory"),
    *family("small-files"),
    *family("revoke", "-and-unmap"),
    *family("revoke-holders"),
    *family("lower", "-and-read"),
    *family("protect", "-with-reads"),
    *family("grant-attach"),
    *rows("postgres", "postgres-tables"),
    *family("postgres-connections"),
    *family("memcached"),
    *rows("redis", "redis", "-fork", "-latency", "-latency-99.9", "-save"),
    *rows("redis", "redis-throughput", "", "-saving", "-after"),
    *rows("load", "load", *FORMATS),
    *family("workers", *FOOTPRINT),
    *(row for name in CLONES for row in family(name, "-read", *FOOTPRINT)),
    *family("huge-populate", "-less-clearing"),
    *family("huge-attach", *ATTACHING, "-first-writer"),
    *rows("huge-attach", "huge-detach"),
    *(row for name in (*CONTIGUITY, "contiguity-dax") for row in family(name, "-fault")),
    *family("translation", "-ranges", "-native", "-native-ranges"),
    *rows("translation", "translation-overhead", "", "-ranges", "-paging"),
    *family("dax-attach", "-with-reads"),
    *rows("dax-attach", "dax-sync", "", "-range"),
    *family("dax-append", "-msync", "-fsync"),
    *family("dax-aged", "-worst", "-worst-sparse"),
    *family("dax-mount", "-crashed", "-moved"),
)

SMALL_PAGES = ("tmpfs", "tmpfs MAP_POPULATE")
COPIED = 16 * MIB
SMALLER = (4 * KIB, 64 * KIB, 2 * MIB, 32 * MIB)

BUFFERS = 256 * MIB
GUEST_RAM = 128 * MIB

# A real program may lose 2% to the best stock setting. hugetlbfs cannot take a file of weights.
TIE = 0.98
TMPFS = ("tmpfs", "tmpfs huge=always")
STOCK = (*TMPFS, "hugetlbfs")

BARS = (
    Bar("attach", "at least", 1000, baselines=SMALL_PAGES),
    Bar("attach-read-only", "at least", 1000, baselines=SMALL_PAGES),
    Bar("detach", "at least", 1000, baselines=SMALL_PAGES),
    Bar("attach-detach", "at least", 15, baselines=("tmpfs huge=always",)),
    *(Bar(f"attach-private{kind}", "at least", 150, baselines=("tmpfs",)) for kind in PROTECTIONS),
    *(Bar(f"attach-private{kind}", "at most", 16 * KIB, "bytes") for kind in PROTECTIONS),
    Bar("private-rewrite", "at least", 0.9, baselines=("tmpfs",), size=COPIED),
    *(
        Bar(name, "at least", 0.95, baselines=("tmpfs",), size=size)
        for name in ("attach-detach", "attach-private-detach")
        for size in SMALLER
    ),
    Bar("tables", "at most", 16 * KIB, "bytes"),
    Bar("tables-ragged", "at most", 16 * KIB, "bytes", size=RAGGED),
    Bar("snapshot-call", "at least", 100, baselines=("fork",)),
    Bar("snapshot-flat", "at most", 1.5, "growth", size=4 * GIB),
    Bar("snapshot-rewrite", "at least", 0.95, baselines=("fork",), size=COPIED),
    Bar("stall-punch", "at most", 1_000_000),
    Bar("stall-reserve", "at most", 1_000_000),
    Bar("stall-clone", "at most", 1_000_000),
    Bar("after-punch", "at most", 0, "faults"),
    Bar("after-punch", "at most", 0, "pages missing"),
    Bar("scaling-batches", "at least", 1.6, "speed-up"),
    Bar("scaling-copies", "at least", 1.6, "speed-up", size=COPIED),
    *(Bar(f"load{name}", "at least", 10, "faults", ("tmpfs",)) for name in FORMATS),
    *(Bar(f"load{name}", "at least", TIE, baselines=TMPFS) for name in FORMATS),
    Bar("workers", "at least", TIE, baselines=TMPFS),
    Bar("workers-memory", "at least", TIE, "bytes", TMPFS),
    *(
        Bar(name + ending, "at least", TIE, unit, STOCK, GUEST_RAM)
        for name in CLONES
        for ending, unit in (("", "instructions"), ("-memory", "bytes"))
    ),
    Bar("postgres-connections", "at least", TIE, baselines=STOCK, size=BUFFERS),
    Bar("redis-fork", "at least", 25, baselines=("stock",)),
    Bar("redis-latency", "at least", 10, baselines=("stock",)),
    Bar("redis-throughput", "at least", TIE, baselines=("stock",)),
    Bar("redis-throughput-saving", "at least", 0.9, baselines=("stock",)),
)

# By how much a count of instructions may exceed that in bench/baseline.json.
REGRESSION = 0.05

# A timer's tick, or other chance work of the kernel, moves these by more than that.
UNSTEADY = (
    *("stall-punch", "stall-reserve", "stall-clone", "after-punch", "attach-process"),
    *("dax-aged-worst", "dax-aged-worst-sparse", "snapshot-flat-background"),
    "redis-latency",
)

# Figures that we cite and do not measure, by row and unit. ExMap's were taken in the same guest.
RECORDED = {
    ("recycle", "instructions"): ("ExMap, recorded", 267_000),
    ("recycle-single", "instructions"): ("ExMap, recorded", 1_223_000),
    ("translation-overhead", "percent"): ("Alverti's thesis", 0.85),
    ("translation-overhead-ranges", "percent"): ("Alverti's thesis", 0.1),
    ("translation-overhead-paging", "percent"): ("Alverti's thesis", 16.5),
}

ALL_STORES = ("morselfs", "tmpfs", "tmpfs-huge", "hugetlbfs")
HUGE_STORES = ("morselfs", "tmpfs-huge")
GRANTS = ("revoke", "revoke-holders", "lower", "grant-attach")

# For a small difference of long times. One timer tick in either moves it by over 5%.
MANY = 15


def own(size: int, rounds: dict[str, int], threads: int = 1) -> Trial:
    """For benchmarks that bring their own baselines."""
    return Trial(size, rounds, ("morselfs",), threads)


def small_files(rounds: int, threads: int = 1) -> Trial:
    """The size is that of each of its many files."""
    return Trial(32 * KIB, {"small-files": rounds}, ("morselfs", "tmpfs"), threads)


# Counts repeat but for timer ticks, which matter only beside a small figure, so large ones have
# one round. What costs the same for every page is measured small. Wall times compare only within
# a boot.
GUESTS = (
    Guest(
        "mapping",
        "instructions",
        (
            Trial(
                GIB,
                {"attach": MANY, "private": 5, "attach-process": 5, "tables": 1}
                | {"protect": MANY}
                | dict.fromkeys(GRANTS, 3),
                ALL_STORES,
            ),
            *(Trial(size, {"attach": 9, "private": 9}, ALL_STORES) for size in SMALLER),
            Trial(COPIED, {"private-rewrite": 1}),
            Trial(RAGGED, {"tables": 1}),
        ),
        memory=5 * GIB,
    ),
    Guest(
        "paging",
        "instructions",
        (
            Trial(GIB, {"stall": 1, "after-punch": 3}),
            Trial(64 * MIB, {"populate": 1}, ALL_STORES),
            Trial(64 * MIB, {"huge-populate": 1}, HUGE_STORES),
            Trial(GIB, {"huge-attach": MANY}, HUGE_STORES),
            own(GIB, {"recycle": 1, "recycle-sequential": 1}),
            own(GIB, {"snapshot": 1}),
            own(COPIED, {"snapshot-rewrite": 1}),
        ),
        # Three files of 1 GiB at once, and each must find its huge pages.
        memory=5 * GIB,
    ),
    Guest(
        "snapshots",
        "instructions",
        (
            own(4 * GIB, {"snapshot-flat": 3}),
            own(64 * MIB, {"snapshot-first-write": 1}),
            own(4 * MIB, {"snapshot-mappers": 1}),
        ),
        memory=5 * GIB,
    ),
    Guest(
        "programs",
        "instructions",
        (
            own(64 * MIB, dict.fromkeys(CONTIGUITY, 1)),
            small_files(1),
            Trial(32 * MIB, {"transfer": 1}),
            own(8 * MIB, {"btree": 3, "btree-in-memory": 9}),
            Trial(128 * MIB, {"memcached": 5}),
        ),
        nvme=GIB,
    ),
    Guest(
        "postgres",
        "instructions",
        (Trial(BUFFERS, {"postgres-connections": 3}, ALL_STORES),),
        memory=3 * GIB,
    ),
    Guest("redis", "instructions", (own(GIB, {"redis": 5}),), memory=4 * GIB),
    Guest("redis-large", "instructions", (own(4 * GIB, {"redis": 5}),), memory=6 * GIB),
    Guest("models", "instructions", (Trial(GIB, {"load": 3, "workers": 1}),), memory=5 * GIB),
    Guest(
        "clones",
        "instructions",
        (Trial(GUEST_RAM, dict.fromkeys(CLONES, 3), ALL_STORES),),
        memory=3 * GIB,
        kvm=True,
    ),
    Guest(
        "dax",
        "instructions",
        (
            own(2 * MIB, {"dax-append": 5}),
            own(256 * MIB, {"dax-attach": 5, "dax-aged": 1}),
            own(64 * MIB, {"contiguity-dax": 1}),
        ),
        pmem=640 * MIB,
    ),
    Guest(
        "dax-mount",
        "instructions",
        tuple(own(size, {"dax-mount": 1}) for size in (GIB, 4 * GIB)),
        pmem=5 * GIB,
    ),
    Guest(
        "events",
        "events",
        (
            Trial(64 * MIB, {"populate": 1, "attach": 3, "protect": 3}),
            own(COPIED, {"snapshot": 1, "snapshot-rewrite": 1}),
            own(GIB, {"recycle": 1}),
            small_files(1),
        ),
    ),
    Guest(
        "wall",
        "wall",
        (
            own(GIB, {"scaling-batches": 7}),
            own(COPIED, {"scaling-copies": 11, "snapshot-rewrite": 3}),
            Trial(64 * MIB, {"populate": 3, "attach": 5}),
            own(GIB, {"recycle": 3, "recycle-remote": 3}),
            small_files(3, threads=2),
        ),
    ),
    # These report no times, and run fastest without the counting clock.
    Guest(
        "layouts",
        "wall",
        (Trial(BUFFERS, {"postgres": 1}, ALL_STORES), own(256 * MIB, {"translation": 1})),
        memory=3 * GIB,
    ),
)
