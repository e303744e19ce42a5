# SPDX-License-Identifier: MIT
"""Draw the README's plot, of attaching and detaching against size."""

from collections import defaultdict
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from results import OURS, Row

PANELS = {"attach": "Map, and touch every page", "detach": "Unmap"}

# Told apart by their markers too, and by readers who confuse red and green.
STYLES = {
    "tmpfs": ("#d55e00", "s"),
    "tmpfs huge=always": ("#e69f00", "^"),
    "hugetlbfs": ("#777777", "D"),
    OURS: ("#0072b2", "o"),
}

# The same rows then give the same file.
SVG = {"svg.fonttype": "none", "svg.hashsalt": OURS, "font.family": "sans-serif"}


def curves(rows: list[Row], name: str) -> dict[str, dict[int, float]]:
    """Each contestant's instructions by size."""
    found: dict[str, dict[int, float]] = defaultdict(dict)
    for row in rows:
        for who, cell in row.figures.items():
            if (row.name, row.unit) == (name, "instructions") and cell.value is not None:
                found[who][row.size] = cell.value
    return found


def plot(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    labels = {row.size: row.size_text for row in rows}
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, (name, title) in zip(panels, PANELS.items(), strict=True):
        found = curves(rows, name)
        for who, (colour, marker) in STYLES.items():
            sizes, counts = zip(*sorted(found[who].items()), strict=True)
            width = 2.5 if who == OURS else 1.2
            axes.loglog(sizes, counts, label=who, color=colour, marker=marker, linewidth=width)
        ticks = sorted(found[OURS])
        axes.set_xticks(ticks, [labels[size] for size in ticks], fontsize=8)
        axes.yaxis.set_major_formatter(EngFormatter())
        axes.minorticks_off()
        axes.grid(color="#e6e6e6")
        axes.spines[["top", "right"]].set_visible(False)
        axes.set(title=title, xlabel="Size of the file")
    panels[0].set_ylabel("Instructions, emulated (lower is better)")
    panels[0].legend(frameon=False)
    return figure


def draw(rows: list[Row], output: Path) -> None:
    """Leaves `output` alone unless every curve has been measured."""
    if all(curves(rows, name).keys() >= STYLES.keys() for name in PANELS):
        with rc_context(SVG):
            plot(rows).savefig(output, metadata={"Date": None, "Creator": None})
