"""SVG bar charts: one for each table, and the headline."""

import re
import textwrap

import matplotlib
from matplotlib.figure import Figure

from .tables import machine, number
from .targets import HEADLINE

_COLUMNS = 3
_OURS, _PEER, _INK = "#0b6bcb", "#b4bcc6", "#30363d"
_STYLE = {
    "svg.fonttype": "none",  # Text stays text: small files, and searchable.
    "svg.hashsalt": "sluice",  # The same figures give the same file.
    "font.size": 9,
    "text.color": _INK,
    "ytick.color": _INK,
}


def draw_all(results, folder):
    footer = machine(results) + ". Bars are medians; lines span the quartiles."
    for name, rows in results.tables().items():
        panels = [(_heading(row), row) for row in rows]
        _draw(folder / (re.sub(r"[^\w-]+", "-", name).strip("-") + ".svg"), name, panels, footer)
    if all(name in results.rows for name in HEADLINE):
        panels = [(title, results.rows[name]) for name, title in HEADLINE.items()]
        title = "FifoQueue: its cost at ordinary rates, and its speed flat out"
        _draw(folder / "headline.svg", title, panels, footer)


def _heading(row):
    return textwrap.fill(row.settings.replace("/", ", "), width=26, break_on_hyphens=False)


def _plain(text):
    """matplotlib escapes XML's markup, but not its forbidden characters, and reads $x$ as maths."""
    return re.sub(r"[\x00-\x09\x0b-\x1f]", " ", text).replace("$", r"\$")


def _draw(path, title, panels, footer):
    columns = min(_COLUMNS, len(panels))
    bars = [max(len(row.entries) for _, row in panels[first:first + columns])
            for first in range(0, len(panels), columns)]  # In each line of panels.
    size = (max(7, 3.6 * columns), 0.6 + 0.8 * len(bars) + 0.22 * sum(bars))
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=size, constrained_layout=True, facecolor="white")
        figure.suptitle(_plain(title), fontsize=12, fontweight="bold")
        figure.supxlabel(_plain(footer), fontsize=8)
        grid = figure.add_gridspec(len(bars), columns, height_ratios=bars)
        for index, (heading, row) in enumerate(panels):
            _draw_panel(figure.add_subplot(grid[index]), heading, row, bars[index // columns])
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _draw_panel(axes, heading, row, bars):
    for place, entry in enumerate(row.entries):
        low, high = entry.quartiles
        axes.barh(place, entry.median, height=0.72, color=_PEER if entry in row.peers else _OURS)
        axes.hlines(place, low, high, color=_INK, linewidth=0.8)
        label = number(entry.median) if entry.median else "stalled"
        axes.annotate(label, (high, place), xytext=(3, 0), textcoords="offset points", va="center")
    axes.set_yticks(range(len(row.entries)), [_plain(e.name.subject) for e in row.entries])
    axes.set_ylim(bars - 0.5, -0.5)
    axes.set_xlim(0, 1.25 * max(entry.quartiles[1] for entry in row.entries) or 1)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.set_frame_on(False)
    better = "more" if row.metric.higher_is_better else "less"
    axes.set_title(_plain(heading), loc="left", fontsize=9, fontweight="bold", pad=16)
    axes.annotate(f"{row.metric.unit}, {better} is better", (0, 1), xycoords="axes fraction",
                  xytext=(0, 4), textcoords="offset points", fontsize=8)
