# SPDX-License-Identifier: MIT
"""morsel bench. Nothing here depends on a time that was measured."""

import ctypes
import json
import os
import subprocess
import time
from pathlib import Path

import product as lib
import pytest
from memory import libc
from product import COUNTERS, MIB, NOBODY, morsel, morsel_json

PR_SET_THP_DISABLE = 41
SMALL = ("--size", "2M", "--rounds", "1")


def test_runs_without_root_and_leaves_nothing(prefix, mount):
    store = mount("size=64m")
    (store / "0").write_text("mine")
    before = os.statvfs(store)
    chosen = "attach", "tables", "transfer", "snapshot", "revoke", "huge-populate", "btree"
    report = morsel_json(
        "bench", *SMALL, store, *chosen, executable=prefix / "bin/morsel", user=NOBODY, cwd="/"
    )
    rows = {(row["name"], row["baseline"]): row for row in report["rows"]}
    for pair in ("detach", "tmpfs"), ("transfer", "memset"), ("snapshot-call", "fork"):
        assert rows[pair]["ratio"] == pytest.approx(rows[pair]["theirs"] / rows[pair]["ours"])
    assert rows.keys() >= {(name, "tmpfs") for name in ("tables", "revoke", "huge-populate")}
    (missing,) = report["missing"]
    assert (missing["benchmark"], missing["status"]) == ("btree", "skipped")
    assert "overwrites a disk" in missing["reason"]
    assert (os.listdir(store), (store / "0").read_text()) == (["0"], "mine")
    assert os.statvfs(store) == before


def test_the_rows_of_concurrency(mount):
    report = morsel_json("bench", *SMALL, mount("size=64m"), "after-punch", "scaling-copies")
    rows = {(row["name"], row["unit"], row["baseline"]) for row in report["rows"]}
    assert rows >= {("after-punch", unit, "tmpfs") for unit in ("ns", "faults", "pages missing")}
    assert rows >= {("scaling-copies", "speed-up", who) for who in ("fork", "computation")}


def test_without_huge_pages_the_other_baselines_stay(store):
    def disable():
        libc.prctl(*map(ctypes.c_ulong, (PR_SET_THP_DISABLE, 1, 0, 0, 0)))

    output = morsel("bench", *SMALL, store, "snapshot", preexec_fn=disable).stdout
    assert " memcpy " in output
    assert "fork, huge pages" not in output
    assert "skipped snapshot: no fork with huge pages" in output


def test_takes_at_most_half_of_what_is_free(store, mount):
    small = mount("size=2m", kind="tmpfs")
    for options, reason in [
        (["--size", "10M"], "10 MiB in the store"),
        (["--size", "2M", "--tmpfs", small], "2 MiB on the tmpfs"),
    ]:
        result = morsel("bench", *options, store, "attach", status=1)
        assert f"skipped attach: it needs {reason}" in result.stdout
    assert "of memory" in morsel("bench", "-s1T", mount("size=0"), "attach", status=1).stdout


def test_directories_are_checked(store, mount):
    tmpfs = mount(kind="tmpfs")
    assert "not a directory on morselfs" in morsel("bench", tmpfs, status=1).stderr
    assert "not a directory on tmpfs" in morsel("bench", "-t", store, store, status=1).stderr


def test_a_kill_leaves_nothing(store):
    def morsels():
        return int((COUNTERS / "morsels").read_text())

    before = morsels()
    with subprocess.Popen([lib.COMMAND, "bench", "-s2M", "-r1000", store, "snapshot"]) as bench:
        while morsels() < before + 2:
            assert bench.poll() is None
        bench.kill()
    assert not os.listdir(store)
    # Its descendants die one after another, and each has the store in use.
    for _ in range(6000):
        if not libc.umount(bytes(store)):
            break
        time.sleep(0.01)
    assert not store.is_mount()
    assert morsels() == before


def sample(name, contestant, value, noise=0, unit="ns"):
    fields = {"name": name, "contestant": contestant, "size": 2 * MIB, "threads": 1}
    return json.dumps(fields | {"value": value, "noise": noise, "unit": unit, "emulated": False})


@pytest.fixture
def with_program(prefix, store):
    """Run the command with a script in the place of the benchmarks."""

    def run(script, *options, status=0):
        Path(prefix, "libexec/morselfs/bench").write_text(f"#!/bin/sh\n{script}\n")
        command = prefix / "bin/morsel"
        return morsel("bench", *options, *SMALL, store, "attach", status=status, executable=command)

    return run


def test_figures(with_program):
    samples = [
        *(sample("a", "morselfs", value) for value in (9000, 1000, 2000)),
        *(sample("a", "tmpfs", value) for value in (4_000_000, 2_000_000)),
        *(sample("b", "morselfs", 30, noise=10), sample("b", "tmpfs", 31, noise=10)),
        *(sample("c", "morselfs", 0, unit="bytes"), sample("c", "tmpfs", 8192, unit="bytes")),
        sample("d", "morselfs", 5),
    ]
    script = "\n".join(f"echo '{line}'" for line in samples)
    rows = json.loads(with_program(script, "--json").stdout)["rows"]
    assert [(row["baseline"], row["ours"], row["theirs"], row["ratio"]) for row in rows] == [
        ("tmpfs", 2000, 3_000_000, 1500),
        ("tmpfs", None, 31, None),
        ("tmpfs", 0, 8192, 2),
        (None, 5, None, None),
    ]
    assert [" ".join(row.split()) for row in with_program(script).stdout.splitlines()[1:5]] == [
        "a 2 MiB 2 us tmpfs 3 ms 1500",
        "b 2 MiB noise tmpfs 31 ns -",
        "c 2 MiB 0 B tmpfs 8 KiB 2",
        "d 2 MiB 5 ns - - -",
    ]


@pytest.mark.parametrize(
    ("ending", "line"),
    [
        ("printf 'bench: no\\033' >&2; exit 77", "skipped attach: no\\x1b"),
        ("echo 'bench: wrong' >&2; exit 1", "failed attach: wrong"),
        ("kill -KILL $$", "failed attach: it was killed: Killed"),
        ("echo nonsense", "failed attach: libexec/morselfs/bench printed no samples that fit"),
    ],
)
def test_a_benchmark_that_breaks_off_gives_no_figure(with_program, ending, line):
    result = with_program(f"echo '{sample('a', 'morselfs', 5)}'; {ending}", status=1)
    assert result.stdout.startswith(line)
