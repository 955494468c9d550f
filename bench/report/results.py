"""The measurements of one run, arranged as rows of subjects. bench/README.md explains the names."""

import json
import math
import re
from dataclasses import dataclass
from statistics import median, quantiles

from . import BenchError

# What Google Benchmark appends to a name about how it was timed.
_TIMING = re.compile(r"(real|manual|process)_time|(iterations|repeats|min_time|min_warmup_time):.*")


@dataclass(frozen=True)
class Name:
    row: str
    subject: str
    variant: str

    @classmethod
    def parse(cls, text):
        parts = [part for part in text.split("/") if not _TIMING.fullmatch(part)]
        # Arguments such as threads:4 follow the subject, but belong to the row.
        at = max((i for i, part in enumerate(parts) if not re.search(r":\d+$", part)), default=0)
        subject, _, variant = (parts.pop(at) if parts else "").partition("@")
        return cls("/".join(parts), subject, variant)


@dataclass(frozen=True)
class Metric:
    key: str
    unit: str
    scale: float
    higher_is_better: bool

    def speed(self, value):
        """A number that is larger for the faster of two values."""
        return value if self.higher_is_better else divide(1, value)

    @staticmethod
    def of(sample):
        return next((metric for metric in _METRICS if metric.key in sample), None)


_METRICS = [
    Metric("cpu_ns_per_message", "µs of CPU a message", 1e-3, False),
    Metric("compile_ms", "ms", 1, False),
    Metric("bytes", "bytes", 1, False),
    Metric("p50_ns", "ns at p50", 1, False),
    Metric("bytes_per_second", "MB/s", 1e-6, True),
    Metric("items_per_second", "M items/s", 1e-6, True),
    Metric("time_ns", "ns", 1, False),
]


def divide(ours, theirs):
    """A stalled peer is infinitely slower; two that both stalled are level."""
    if ours == theirs:
        return 1.0
    return ours / theirs if theirs else math.inf


def natural_order(text):
    """A sort key that puts 2P2C before 16P16C."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", text))]


@dataclass
class Entry:
    """One variant of one subject in one row: a sample from each round that it ran in."""

    name: Name
    samples: list

    @property
    def metric(self):
        return Metric.of(self.samples[0])

    @property
    def values(self):
        return [sample[self.metric.key] * self.metric.scale for sample in self.samples]

    @property
    def speeds(self):
        return [self.metric.speed(value) for value in self.values]

    @property
    def median(self):
        return median(self.values)

    @property
    def quartiles(self):
        if len(self.samples) == 1:
            return self.median, self.median
        low, _, high = quantiles(self.values, method="inclusive")
        return low, high

    @property
    def spread(self):
        """Half the interquartile range, as a share of the median."""
        low, high = self.quartiles
        return (high - low) / 2 / self.median if self.median else 0.0

    @property
    def counters(self):
        """The median of each counter other than the metric."""
        keys = {key for sample in self.samples for key in sample} - {self.metric.key, "time_ns"}
        return {key: median(s[key] for s in self.samples if key in s) for key in keys}

    def times(self, other):
        """How many times as fast this is. Round by round, so that the machine's moods cancel."""
        return median(map(divide, self.speeds, other.speeds))


class Row:
    """The subjects that did one job, each at its best variant, fastest first."""

    def __init__(self, name, entries):
        self.name = name
        best = {}
        # A variant that was dropped after a few rounds cannot win on those alone.
        for entry in sorted(entries, key=lambda e: (len(e.samples), median(e.speeds))):
            best[entry.name.subject] = entry
        self.entries = sorted(best.values(), key=lambda e: median(e.speeds), reverse=True)
        own = sorted(subject for subject in best if subject.startswith("sluice"))
        self.ours = best[own[0]] if own else None
        self.peers = [entry for entry in self.entries if entry.name.subject not in own]

    @property
    def table(self):
        return "/".join(self.name.split("/")[:2])

    @property
    def settings(self):
        """What tells this row from the others in its table."""
        return self.name[len(self.table) + 1 :]

    @property
    def metric(self):
        return self.entries[0].metric

    def ratio(self, peers=".*"):
        """(ratio, subject) against the fastest peer whose name matches `peers`, or None."""
        if self.ours is None:
            return None
        rivals = [peer for peer in self.peers if re.fullmatch(peers, peer.name.subject)]
        return min(((self.ours.times(peer), peer.name.subject) for peer in rivals), default=None)


class Results:
    def __init__(self, context, samples):
        """`samples` maps each benchmark's name to a list, by round, of {counter: value}."""
        self.context = context
        self.samples = samples
        entries = {}
        for text, rounds in samples.items():
            name = Name.parse(text)
            entries.setdefault(name.row, []).append(Entry(name, rounds))
        self.rows = {row: Row(row, entries[row]) for row in sorted(entries, key=natural_order)}

    def tables(self):
        """Maps each table's name to its rows."""
        tables = {}
        for row in self.rows.values():
            tables.setdefault(row.table, []).append(row)
        return tables

    def save(self, path):
        path.write_text(json.dumps({"context": self.context, "samples": self.samples}) + "\n")

    @classmethod
    def load(cls, path):
        try:
            saved = json.loads(path.read_bytes())
            _check_saved(saved)
        except (ValueError, RecursionError) as error:
            raise BenchError(f"{path} is not a results.json of scripts/bench: {error}") from None
        return cls(saved["context"], saved["samples"])


_CONTEXT = {"cpu": str, "num_cpus": int, "compiler": str, "rounds": int, "seconds": (int, float),
            "date": str, "skipped": str}  # fmt: skip


def _check_saved(saved):
    """Raises ValueError, naming the fault, unless every report can be made from `saved`."""

    def field(parent, key, kind):
        if not (isinstance(parent, dict) and isinstance(parent.get(key), kind)):
            raise ValueError(f"'{key}' is missing, or of the wrong type")
        return parent[key]

    def is_sample(sample):
        return isinstance(sample, dict) and all(
            type(value) in (int, float) and abs(value) < 1e100 for value in sample.values())

    samples, context = field(saved, "samples", dict), field(saved, "context", dict)
    for key in [*_CONTEXT, *(key for key in context if key.startswith("subject "))]:
        field(context, key, _CONTEXT.get(key, str))
    if not samples:
        raise ValueError("it has no samples")
    for name in samples:
        rounds = field(samples, name, list)
        if not (rounds and all(map(is_sample, rounds))):
            raise ValueError(f"'{name}' needs samples of finite numbers")
        if not Name.parse(name).row:
            raise ValueError(f"'{name}' is not of the form ROW/SUBJECT")
        if Metric.of(rounds[0]) is None or len(set(map(Metric.of, rounds))) != 1:
            raise ValueError(f"'{name}' needs one kind of time or speed in all its samples")
