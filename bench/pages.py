# SPDX-License-Identifier: MIT
"""Put a report's figures into the README and docs/performance.md.

What stands between `<!-- figures: WORDS -->` and `<!-- end -->` is replaced. The words are
`headlines`, `bars`, `machine`, or the names of the rows for one table. A row is shown at the
largest size in each unit, and `NAME:all` at every size.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from plan import BARS, GIB, MIB
from results import BENCHMARKS, OURS, ROOT, Cell, Report, Row, demand, find, judge

PAGES = (ROOT / "README.md", ROOT / "docs/performance.md")
MARKED = re.compile(r"(<!-- figures: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
MISSING = "not measured"

# Below this ratio a figure is shown as a loss.
LOSS = 0.95

CLOCKS = ("instructions", "events", "wall")
UNITS = {"ns": "wall time", "bytes": "memory", "percent": "simulated"}

TMPFS = ("tmpfs", "tmpfs huge=always")
FORK = ("fork", "fork, huge pages")
REDIS = ("stock", "stock, huge pages")

# The README's lines: what each says, its row, and its baselines in small and in huge pages.
HEADLINES = (
    ("Map and touch every page, less the reads", "attach", "instructions", GIB, TMPFS),
    ("Unmap", "detach", "instructions", GIB, TMPFS),
    ("A process's whole life, with the reads", "attach-process", "instructions", GIB, TMPFS),
    ("Page tables of each further process", "tables", "bytes", GIB, TMPFS),
    ("Map privately, as model servers do", "attach-private", "instructions", GIB, TMPFS),
    ("Eight workers read one set of weights", "workers", "instructions", GIB, TMPFS),
    ("Populate by faults", "populate", "instructions", 64 * MIB, TMPFS),
    ("Revoke, against `munmap`", "revoke", "instructions", GIB, TMPFS),
    ("The pause for a snapshot, against `fork`", "snapshot-call", "instructions", GIB, FORK),
    ("The same with all deferred work", "snapshot", "instructions", GIB, FORK),
    ("Redis's `fork`, under `morsel run --heap`", "redis-fork", "instructions", GIB, REDIS),
    ("Its writes during the save", "redis-throughput-saving", "instructions", GIB, REDIS),
)


def markdown(header: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    lines = (f"| {' | '.join(line)} |" for line in body)
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines])


def cell_text(cell: Cell | None) -> str:
    if cell is None or cell.ratio is None:
        return cell.text if cell else ""
    text = f"{cell.text} ({cell.ratio_text})"
    return f"**{text}**" if cell.ratio < LOSS else text


def lines_of(word: str, rows: Iterable[Row]) -> Iterator[list[Row]]:
    """The rows of each line of a table. The three kinds of events share one."""
    name, _, sizes = word.partition(":")
    if name not in BENCHMARKS:
        raise ValueError(f"a page asks for the row '{name}', which bench/plan.py does not have")

    def place(row: Row) -> tuple[int, str, int, int]:
        unit = "" if row.clock == "events" else row.unit
        return CLOCKS.index(row.clock), unit, row.size, row.threads

    named = sorted((row for row in rows if row.name == name), key=lambda r: (place(r), r.unit))
    largest = {place(row)[:2]: row.size for row in named}
    for where, line in groupby(named, place):
        if sizes == "all" or where[2] == largest[where[:2]]:
            yield list(line)


def rows_table(words: Sequence[str], rows: Sequence[Row]) -> str:
    lines = {word.partition(":")[0]: list(lines_of(word, rows)) for word in words}
    shown = (row for found in lines.values() for line in found for row in line)
    columns = list(dict.fromkeys([OURS, *(who for row in shown for who in row.figures)]))

    def texts(line: Sequence[Row]) -> list[str]:
        first = line[0]
        size = first.size_text + f" \N{MULTIPLICATION SIGN} {first.threads}" * (first.threads > 1)
        unit = "events" if first.clock == "events" else UNITS.get(first.unit, first.unit)
        cells = ([cell_text(row.figures.get(who)) for row in line] for who in columns)
        return [f"`{first.name}`", size, unit, *(" / ".join(filter(None, c)) for c in cells)]

    body: list[list[str]] = []
    for name, found in lines.items():
        body += map(texts, found) if found else [[f"`{name}`", "", MISSING, *[""] * len(columns)]]
    return markdown(["Row", "Size", "Unit", *columns], body)


def bars_table(rows: Sequence[Row]) -> str:
    body = []
    for bar in BARS:
        text, holds = judge(bar, rows)
        verdict = "" if text == MISSING else "holds" if holds else "**missed**"
        body.append([f"`{bar.name}`", demand(bar), text, verdict])
    return markdown(["Row", "Bar", "Measured", "Verdict"], body)


def headlines_table(rows: Sequence[Row]) -> str:
    body = []
    for title, name, unit, size, baselines in HEADLINES:
        if row := find(rows, name, unit, size):
            cells = (cell_text(row.figures.get(who)) for who in (OURS, *baselines))
            body.append([title, row.size_text, *cells])
        else:
            body.append([title, "", MISSING, "", ""])
    return markdown(["", "Size", OURS, "tmpfs or `fork`", "The same on huge pages"], body)


def generated(words: str, report: Report) -> str:
    if words == "machine":
        return f"Measured with {report.machine}."
    table = {"bars": bars_table, "headlines": headlines_table}.get(words)
    return table(report.rows) if table else rows_table(words.split(), report.rows)


def filled(page: str, report: Report) -> str:
    return MARKED.sub(lambda m: f"{m[1]}\n{generated(m[2], report)}\n\n{m[3]}", page)


def write(report: Report) -> None:
    for path in PAGES:
        path.write_text(filled(path.read_text(), report))
