# SPDX-License-Identifier: MIT
"""The driver of `make bench`, on samples that are made up. Nothing here boots a guest."""

import json
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))

import pages
import results
import run
from plan import BARS, GIB, GUESTS, MEASURES, Bar
from results import Report


def sample(name, who, value, unit="instructions", size=GIB, noise=0):
    fields = {"name": name, "contestant": who, "size": size, "threads": 1, "value": value}
    return json.dumps(fields | {"noise": noise, "unit": unit, "emulated": True}) + "\n"


def rows(*samples, clock="instructions"):
    return results.rows_of("".join(samples), clock)


def test_the_pages_show_the_baseline():
    baseline = Report.read(results.BASELINE)
    for path in pages.PAGES:
        text = path.read_text()
        assert pages.filled(text, baseline) == text, "run 'make bench-record ONLY=none'"


def test_every_row_is_run_and_published():
    marked = pages.MARKED.findall(pages.PAGES[1].read_text())
    shown = {word.partition(":")[0] for _, words, _ in marked for word in words.split()}
    assert shown - {"bars", "machine"} == {measure.name for measure in MEASURES}
    trials = {(name, t.size) for guest in GUESTS for t in guest.trials for name in t.rounds}
    assert {name for name, _ in trials} == {measure.benchmark for measure in MEASURES}
    wanted = [(bar.name, bar.size) for bar in BARS]
    wanted += [(name, size) for _, name, _, size, _ in pages.HEADLINES]
    assert {(results.BENCHMARKS[name], size) for name, size in wanted} <= trials


def test_a_ratio_is_judged_against_the_best_baseline():
    bar = Bar("attach", "at least", 10, baselines=("a", "b"))
    ours, a = sample("attach", "morselfs", 100), sample("attach", "a", 5000)
    assert results.judge(bar, rows(ours, a, sample("attach", "b", 1000))) == ("10", True)
    assert results.judge(bar, rows(ours, a, sample("attach", "b", 900))) == ("9", False)
    assert results.judge(bar, rows(ours, a)) == ("not measured", False)


@pytest.mark.parametrize(
    ("faults", "verdict"), [(0, ("2000", True)), (200, ("10", True)), (250, ("8", False))]
)
def test_faults_are_judged_by_their_ratio(faults, verdict):
    bar = Bar("load-torch", "at least", 10, "faults", ("tmpfs",))
    counts = {"morselfs": faults, "tmpfs": 2000, "other": 1}
    taken = rows(*(sample("load-torch", who, n, "faults") for who, n in counts.items()))
    assert results.judge(bar, taken) == verdict


def test_a_bound_is_judged_in_its_own_unit():
    bar = Bar("after-punch", "at most", 0, "faults")
    for faults in 0, 1:
        taken = (
            sample("after-punch", "morselfs", 80),
            sample("after-punch", "morselfs", faults, "faults"),
        )
        assert results.judge(bar, rows(*taken)) == (str(faults), not faults)


@pytest.mark.parametrize(
    ("value", "unit", "noise", "fails"),
    [
        (1050, "instructions", 0, False),
        (1051, "instructions", 0, True),
        (1000, "instructions", 500, True),
        (9000, "ns", 0, False),
    ],
)
def test_only_counts_regress(value, unit, noise, fails):
    before = rows(sample("attach", "morselfs", 1000, unit))
    after = rows(sample("attach", "morselfs", value, unit, noise=noise))
    assert bool(list(results.regressions(after, before))) == fails


def test_runs_accumulate_and_a_failed_one_leaves_no_old_figure(tmp_path, monkeypatch):
    path = tmp_path / "bench.json"
    monkeypatch.setattr(run, "describe_machine", lambda kernel: "a machine")

    def measure(benchmark, samples):
        monkeypatch.setattr(run, "take_samples", lambda guest, kernel: [samples])
        guests = [g for guest in GUESTS if (g := run.narrowed(guest, {benchmark})).trials]
        _, failed = run.measure(guests, "stock", path)
        return {row.name: row.figures["morselfs"].value for row in Report.read(path).rows}, failed

    measure("stall", sample("stall-punch", "morselfs", 1))
    measure("revoke", sample("revoke", "morselfs", 2))
    again = measure("stall", sample("stall-punch", "morselfs", 3))
    assert again == ({"revoke": 2, "stall-punch": 3}, [])
    assert measure("stall", "") == ({"revoke": 2}, ["stall"])


def test_a_table_marks_losses_citations_and_gaps():
    taken = rows(sample("recycle", "morselfs", 534_000), sample("recycle", "tmpfs", 5_340_000))
    units = enumerate(("faults", "flushes", "interrupts"))
    taken += rows(*(sample("recycle", "morselfs", n, unit) for n, unit in units), clock="events")
    assert pages.rows_table(["recycle", "btree"], taken).splitlines() == [
        "| Row | Size | Unit | morselfs | tmpfs | ExMap, recorded |",
        "|---|---|---|---|---|---|",
        "| `recycle` | 1 GiB | instructions | 534 k | 5.34 M (10) | **267 k (0.5)** |",
        "| `recycle` | 1 GiB | events | 0 / 1 / 2 |  |  |",
        "| `btree` |  | not measured |  |  |  |",
    ]


def test_only_takes_rows_and_families():
    assert run.select("detach,scaling") == {"attach", "scaling-batches", "scaling-copies"}
    assert run.select("none") == set()
    with pytest.raises(SystemExit, match="no row 'stal'"):
        run.select("stal")
