# SPDX-License-Identifier: MIT
"""Rows, the files that hold them, and the checks on them. cli/figures.c makes their figures."""

import json
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path

from plan import BARS, GUESTS, KIB, MEASURES, MIB, RECORDED, REGRESSION, UNSTEADY, Bar, Clock

ROOT = Path(__file__).resolve().parent.parent
FIGURES = ROOT / "build/bench/figures"
BASELINE = ROOT / "bench/baseline.json"
OURS = "morselfs"
BENCHMARKS = {measure.name: measure.benchmark for measure in MEASURES}

# A benchmark, a clock and a size. A new run replaces all rows of its source.
Source = tuple[str, Clock, int]


@dataclass(frozen=True)
class Cell:
    """A contestant's median, and its ratio to ours. No value is a difference lost in the noise."""

    value: float | None
    text: str
    ratio: float | None = None
    ratio_text: str = "-"


@dataclass
class Row:
    name: str
    clock: Clock
    size: int
    threads: int
    unit: str
    size_text: str
    emulated: bool
    figures: dict[str, Cell]

    @property
    def key(self) -> tuple[str, Clock, int, int, str]:
        return self.name, self.clock, self.size, self.threads, self.unit

    @property
    def source(self) -> Source:
        return BENCHMARKS.get(self.name, ""), self.clock, self.size


@dataclass
class Report:
    """The contents of build/bench.json, and of bench/baseline.json."""

    machine: str = ""
    rows: list[Row] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Report":
        """Without the rows that the plan no longer has. A missing file is an empty report."""
        if not path.exists():
            return cls()
        data = json.loads(path.read_text())
        if not isinstance(data, dict):
            sys.exit(f"bench: {path} is not a report in this format; remove it")
        planned = {(b, g.clock, t.size) for g in GUESTS for t in g.trials for b in t.rounds}
        rows = (
            Row(**row | {"figures": {who: Cell(*cell) for who, cell in row["figures"].items()}})
            for row in data["rows"]
        )
        return cls(data["machine"], [row for row in rows if row.source in planned])

    def write(self, path: Path) -> None:
        """A line for each row, so that a diff shows which have changed."""
        lines = ",\n".join(
            json.dumps(asdict(row) | {"figures": {k: astuple(v) for k, v in row.figures.items()}})
            for row in sorted(self.rows, key=lambda row: row.key)
        )
        path.write_text(f'{{"machine": {json.dumps(self.machine)}, "rows": [\n{lines}\n]}}\n')

    def replace(self, sources: Iterable[Source], rows: Iterable[Row]) -> None:
        gone = set(sources)
        self.rows = [*(row for row in self.rows if row.source not in gone), *rows]


def with_recorded(samples: str) -> str:
    """Add a sample for each figure that we cite beside one of these."""
    cited: dict[str, None] = {}
    for sample in map(json.loads, samples.splitlines()):
        if recorded := RECORDED.get((sample["name"], sample["unit"])):
            cited[json.dumps(sample | {"contestant": recorded[0], "value": recorded[1]})] = None
    return samples + "".join(f"{line}\n" for line in cited)


def figures(samples: str, *options: str) -> str:
    """The table of `morsel bench`, for the lines that build/bench/bench has printed."""
    return subprocess.check_output([FIGURES, *options], input=with_recorded(samples), text=True)


def rows_of(samples: str, clock: Clock) -> list[Row]:
    found: dict[object, Row] = {}
    for line in map(json.loads, figures(samples, "--json").splitlines()):
        fields = (line[key] for key in ("size", "threads", "unit", "size_text", "emulated"))
        size, threads, unit, size_text, emulated = fields
        ours = {OURS: Cell(line["ours"], line["ours_text"])}
        row = Row(line["name"], clock, size, threads, unit, size_text, emulated, ours)
        if row.name not in BENCHMARKS:
            raise ValueError(f"bench/plan.py has no row '{row.name}'")
        row = found.setdefault(row.key, row)
        if line["baseline"]:
            theirs = (line[key] for key in ("theirs", "theirs_text", "ratio", "ratio_text"))
            row.figures[line["baseline"]] = Cell(*theirs)
    return list(found.values())


def find(rows: Iterable[Row], name: str, unit: str, size: int) -> Row | None:
    return next((r for r in rows if (r.name, r.unit, r.size) == (name, unit, size)), None)


def demand(bar: Bar) -> str:
    others = " and ".join(bar.baselines)
    if any(replace(other, size=bar.size) == bar != other for other in BARS):
        others += f" at {bar.size // MIB} MiB" if bar.size >= MIB else f" at {bar.size // KIB} KiB"
    if bar.baselines and bar.bound < 1:
        return f"a ratio of {bar.relation} {bar.bound} to {others}"
    if bar.baselines:
        less = "fewer faults" if bar.unit == "faults" else "cheaper"
        return f"{bar.relation} {bar.bound:,} times {less} than {others}"
    return f"{bar.unit} {bar.relation} {bar.bound:,}"


def judge(bar: Bar, rows: Iterable[Row]) -> tuple[str, bool]:
    """The figure that the bar bounds, and whether it holds. Without a figure it does not."""
    row = find(rows, bar.name, bar.unit, bar.size)
    if row is None or not row.figures.keys() >= set(bar.baselines):
        return "not measured", False
    value, text = row.figures[OURS].value, row.figures[OURS].text
    if bar.baselines and bar.unit == "faults":
        # A count of events has no ratio in its row.
        value = min(row.figures[who].value or 0 for who in bar.baselines) / (value or 1)
        text = f"{value:.3g}" if value < 100 else f"{value:.0f}"
    elif bar.baselines:
        best = min((row.figures[who] for who in bar.baselines), key=lambda cell: cell.ratio or 0)
        value, text = best.ratio, best.ratio_text
    if value is None:
        return text, False
    return text, value >= bar.bound if bar.relation == "at least" else value <= bar.bound


def regressions(rows: Sequence[Row], baseline: Sequence[Row]) -> Iterator[str]:
    """Our counts of instructions that have grown by too much."""
    before = {row.key: row.figures[OURS] for row in baseline}
    for row in rows:
        old, new = before.get(row.key), row.figures[OURS]
        if row.unit != "instructions" or row.name in UNSTEADY or not old or not old.value:
            continue
        if new.value is None or new.value > old.value * (1 + REGRESSION):
            yield f"{row.name}, {row.size_text}: {new.text} instructions, up from {old.text}"
