"""Markdown tables, padded so that they also read well in a terminal."""

import math
import re

from . import BenchError, targets
from .results import divide


def number(value):
    """Three significant digits, and no exponent."""
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def times(ratio, unit="x"):
    if ratio is None:
        return ""
    return "∞" if ratio == math.inf else number(ratio) + unit


def escape(text):
    """Keeps a name from being read as Markdown or HTML."""
    return re.sub(r"[\\|`*<>\[\]&~$]|\b_|_\b", r"\\\g<0>", " ".join(text.splitlines()))


def table(header, lines):
    cells = [[escape(cell) for cell in line] for line in [header, *lines]]
    widths = [max(3, *map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in cells)


def machine(results):
    context = results.context
    return (f"{context['cpu']}, {context['num_cpus']} cores; {context['compiler']}; "
            f"{context['rounds']} × {context['seconds'] * 1000:g} ms")


def report(results):
    parts = ["# Benchmark results", escape(f"{machine(results)}; {results.context['date']}.")]
    if skipped := results.context["skipped"].split():
        parts.append(escape(f"Skipped, because not installed: {', '.join(skipped)}."))
    parts += [
        "Figures are medians, ± half the interquartile range. A ratio says how many times as fast "
        "sluice is: it is the median of each round's ratio, so not quite the ratio of the medians.",
        "## Subjects",
        _subjects(results),
    ]
    for name, rows in results.tables().items():
        parts += [f"## {escape(name)}", _figures(rows)]
    parts += ["## Ratios", _ratios(results)]
    if verdicts := list(targets.judge(results)):
        met = sum(verdict.word == "met" for verdict in verdicts)
        parts += [f"## Targets: {met} of {len(verdicts)} met",
                  escape(f"On {machine(results)}."), _verdicts(verdicts)]
    return "\n\n".join(parts) + "\n"


def _verdicts(verdicts):
    lines = [[v.topic, v.row, v.against, v.target.goal_text,
              times(v.figure, v.target.unit), v.word] for v in verdicts]
    return table(["Topic", "Row", "Against", "Target", "Measured", "Verdict"], lines)


def _subjects(results):
    ran = {entry.name.subject for row in results.rows.values() for entry in row.entries}
    lines = [[name, results.context.get("subject " + name, "")] for name in sorted(ran)]
    return table(["Subject", "What it is"], lines)


def _figure(entry):
    text = f"{number(entry.median)} {entry.metric.unit}"
    return text + f" ±{entry.spread:.0%}" if len(entry.samples) > 1 else text


def _figures(rows):
    keys = sorted({key for row in rows for entry in row.entries for key in entry.counters},
                  key=lambda key: key.replace("_", " "))
    lines = []
    for row in rows:
        for entry in row.entries:
            counters = entry.counters
            lines.append([
                row.settings if entry is row.entries[0] else "",
                entry.name.subject,
                entry.name.variant,
                _figure(entry),
                times(row.ours.times(entry)) if row.ours and entry is not row.ours else "",
                *(number(counters[key]) if key in counters else "" for key in keys),
            ])
    return table(["Row", "Subject", "Best variant", "Median", "sluice is", *keys], lines)


def _ratios(results):
    lines = []
    for row in results.rows.values():
        if row.ours:
            ratio, rival = row.ratio() or (None, "")
            lines.append([row.name, _figure(row.ours), rival, times(ratio)])
    return table(["Row", "sluice", "Fastest peer", "sluice is"], lines)


def comparison(before, after):
    """sluice in the rows that both runs have. The ratios are the better guide across runs."""
    lines = []
    for name, new in after.rows.items():
        old = before.rows.get(name)
        if not (old and old.ours and new.ours and old.metric == new.metric):
            continue
        change = divide(new.metric.speed(new.ours.median), old.metric.speed(old.ours.median))
        (old_low, old_high), (new_low, new_high) = old.ours.quartiles, new.ours.quartiles
        repeated = min(len(old.ours.samples), len(new.ours.samples)) >= 3
        if not repeated or (new_low <= old_high and old_low <= new_high):
            verdict = "unclear"
        else:
            verdict = "faster" if change > 1 else "slower"
        # Both against one peer, whichever is the fastest now.
        _, rival = new.ratio() or (None, "")
        ratios = [times((row.ratio(re.escape(rival)) or [None])[0]) for row in (old, new)]
        lines.append([name, _figure(old.ours), _figure(new.ours), times(change), verdict, rival, *ratios])
    if not lines:
        raise BenchError("the two runs have no row of sluice's in common")
    header = ["Row", "Before", "After", "Speed", "Verdict", "Peer", "Ratio before", "Ratio after"]
    machines = f"Before: {escape(machine(before))}\n\nAfter: {escape(machine(after))}"
    return f"{machines}\n\n{table(header, lines)}"
