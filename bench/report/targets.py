"""The speeds that sluice aims for, each judged within one run. They never fail a build."""

import re
from dataclasses import dataclass
from statistics import median

from .results import divide

_BALANCED = "(1P1C|2P2C|8P8C)"
_BASE = _BALANCED + "/8B/cap1024"
_PUSH_POP = "fifo/push-pop/2T/8B/cap1024"
_ONE_ORDER = "boost|ck|folly|mutex|tbb|xenium(-weak)?"
_ORDINARY = "steady/(1000|10000)"
_SPSC_RINGS = "boost-spsc|readerwriterqueue|atomic_queue-spsc"
_MOODYCAMEL_TOKENS = "moodycamel-(tokens|capped)"


def _is_among(name, rows, peers):
    """Whether `name` is sluice, or one of `peers`, in one of `rows`."""
    return bool(re.fullmatch(rows, name.row) and re.fullmatch(f"sluice|{peers}", name.subject))


def _entry(row, subject):
    return next((e for e in row.entries if e.name.subject == subject), None) if row else None


def _counts(row, subject, counter):
    """A counter's value in each round."""
    entry = _entry(row, subject)
    return [sample[counter] for sample in entry.samples if counter in sample] if entry else []


def _cost_ratio(row, peer, counter):
    """sluice's counter over the peer's, or None."""
    ours, theirs = (_counts(row, who, counter) for who in ("sluice", peer))
    return median(map(divide, ours, theirs)) if ours and theirs else None


@dataclass(frozen=True)
class Target:
    """Each kind has `measure`, which returns what it is against, and the figure or None."""

    rows: str
    goal: float
    unit = "x"

    def needs(self, name):
        """Whether the benchmark of that Name must run for a verdict."""
        return _is_among(name, self.rows, "sluice")

    def is_met(self, figure):
        return figure >= self.goal

    @property
    def goal_text(self):
        return f"{self.goal:g}{self.unit}"


class Limit(Target):
    """A target for a cost, which must not pass the goal."""

    def is_met(self, figure):
        return figure <= self.goal

    @property
    def goal_text(self):
        return "at most " + super().goal_text


@dataclass(frozen=True)
class AgainstPeer(Target):
    """In each of `rows`, `goal` times the fastest peer whose name matches `peers`."""

    peers: str = ".*"

    def needs(self, name):
        return _is_among(name, self.rows, self.peers)

    def measure(self, row, _results):
        ratio, rival = row.ratio(self.peers) or (None, "none ran")
        if self.peers == ".*":
            return f"fastest peer ({rival})", ratio
        return self.peers if ratio is None else rival, ratio


@dataclass(frozen=True)
class AgainstOtherRow(Target):
    """In each of `rows`, `goal` times `subject` in the row that has `theirs` in place of `ours`."""

    subject: str
    ours: str
    theirs: str

    def needs(self, name):
        other_rows = self.rows.replace(self.ours, self.theirs)
        is_other_side = name.subject == self.subject and re.fullmatch(other_rows, name.row)
        return super().needs(name) or bool(is_other_side)

    def measure(self, row, results):
        rival = _entry(results.rows.get(row.name.replace(self.ours, self.theirs)), self.subject)
        ratio = row.ours.times(rival) if row.ours and rival else None
        return f"{self.subject} at {self.theirs}", ratio


@dataclass(frozen=True)
class TailAgainstPeer(Target):
    """In each of `rows`, `peer`'s p99.9 for a call is at least `goal` times sluice's."""

    peer: str

    def needs(self, name):
        return _is_among(name, self.rows, self.peer)

    def measure(self, row, _results):
        theirs, ours = (_counts(row, who, "call_p99.9_ns") for who in (self.peer, "sluice"))
        ratio = median(map(divide, theirs, ours)) if theirs and ours else None
        return f"{self.peer}, a call's p99.9", ratio


@dataclass(frozen=True)
class CostAgainstPeer(Limit):
    """In each of `rows`, sluice's `counter` is at most `goal` times `peer`'s."""

    peer: str
    counter: str

    def needs(self, name):
        return _is_among(name, self.rows, self.peer)

    def measure(self, row, _results):
        return f"{self.peer}'s {self.counter}", _cost_ratio(row, self.peer, self.counter)


class CostUnlessQuicker(CostAgainstPeer):
    """Likewise, but spinning is excused where it cuts the median latency to under a third."""

    def measure(self, row, results):
        latency = _cost_ratio(row, self.peer, "latency_p50_ns")
        against, cost = super().measure(row, results)
        if cost is not None and cost > self.goal and latency is not None and latency < 1 / 3:
            return f"{self.peer}'s latency_p50_ns, tripled, as the cost is {cost:.2g}x", 3 * latency
        return against, cost


class Size(Limit):
    """In each of `rows`, sluice takes at most `goal` bytes."""

    unit = " B"

    def measure(self, row, _results):
        return "a fixed size", row.ours.median


class SlowestShare(Target):
    """In each of `rows`, sluice's slowest thread makes `goal` per cent of the calls."""

    unit = "%"

    def measure(self, row, _results):
        shares = _counts(row, "sluice", "slowest_share_pct")
        return "the slowest thread's share", median(shares) if shares else None


TARGETS = {
    "Ordinary rates": [
        CostAgainstPeer(f"paced/.*/{_ORDINARY}", 1.3, "mutex", "cpu_ns_per_message"),
        CostAgainstPeer(f"paced/.*/{_ORDINARY}", 1, "mutex", "latency_p50_ns"),
        CostUnlessQuicker(f"paced/(?!.*/{_ORDINARY}$).*", 1.5, "mutex", "cpu_ns_per_message"),
        CostAgainstPeer("one-cpu/round-trip/.*", 1.3, "mutex", "p50_ns"),
        CostAgainstPeer("spdlog/paced/.*", 1.1, "spdlog", "cpu_ns_per_message"),
        AgainstPeer("spdlog/flat-out/.*", 1.2, "spdlog"),
    ],
    "In place": [
        AgainstPeer("in-place/spsc/.*", 0.8, "readerwriterqueue"),
        AgainstPeer("in-place/fifo/.*", 5, "push-pop"),
    ],
    "Weight": [
        AgainstPeer("channel/reply/.*", 1, "std-promise"),
        Size("weight/memory/reply-channel", 1200),
        Size("weight/memory/unbounded-empty", 2400),
        Size("weight/memory/unbounded-drained", 64_000),
        CostAgainstPeer("weight/compile/.*", 1.4, "moodycamel", "compile_ms"),
        CostAgainstPeer("weight/code/.*", 1.5, "moodycamel", "bytes"),
    ],
    "Contention": [
        AgainstPeer(_PUSH_POP, 2.5, _ONE_ORDER),
        AgainstPeer(_PUSH_POP, 5, "mutex"),
        SlowestShare(_PUSH_POP, 30),
        TailAgainstPeer(_PUSH_POP, 1, "mutex"),
        AgainstPeer(f"{_PUSH_POP}/work50-100ns", 1, _ONE_ORDER),
        AgainstPeer("shuffle/push-pop/2T/8B/cap10000", 4, "mutex-pool"),
    ],
    "Streams": [
        AgainstPeer(f"fifo/blocking/{_BASE}", 4, "folly"),
        AgainstPeer(f"fifo/try/{_BASE}", 8, "boost"),
        AgainstPeer("fifo/try-single-pause/(1P1C|2P2C)/8B/cap1024", 0.8, "xenium-weak"),
        AgainstPeer("fifo/try/4P1C/8B/cap1024", 0.6, "xenium-weak"),
        AgainstPeer(f"fifo/(try|blocking)-batch64/{_BASE}", 2, _MOODYCAMEL_TOKENS),
        AgainstPeer("fifo/blocking-round-trip/.*", 1, "folly"),
        AgainstPeer("shuffle/blocking/1thread/.*", 1, "mutex-pool"),
        AgainstPeer("shuffle/blocking-batch64/1P1C/2048B/.*", 3, "mutex-pool"),
        AgainstPeer("fifo/overwrite/4T/400B/cap1024", 2, "mutex-ring"),
        AgainstOtherRow("fifo/blocking-64-into-1/.*", 1, "sluice", "blocking-64-into-1", "blocking"),
    ],
    "Waiting": [
        AgainstPeer("select/blocking/2queues/.*", 0.5, "plain-pop"),
        AgainstPeer("select/blocking/8queues/.*", 0.25, "plain-pop"),
        AgainstPeer("async/coroutine/.*", 5, "asio-channel(-try)?"),
    ],
    "SpscQueue": [
        AgainstPeer("spsc/try/.*", 1.5, _SPSC_RINGS),
        AgainstOtherRow("spsc/blocking/.*", 1.2, "boost-spsc", "blocking", "try"),
        AgainstPeer("spsc/blocking/.*", 15, "readerwriter-ring"),
        AgainstPeer("spsc/try-round-trip/.*", 1, _SPSC_RINGS),
    ],
    "UnboundedQueue": [
        AgainstPeer(f"unbounded/(try|blocking)/{_BASE}", 3, "moodycamel"),
        AgainstPeer(f"unbounded/(try|blocking)/{_BASE}", 1.5, "moodycamel-tokens"),
        AgainstPeer(f"unbounded/(try|blocking)/{_BASE}", 0.7, "fifo-queue"),
    ],
    "SharedQueue": [
        AgainstPeer("shared/stream/64B/cap1024", 8, "boost-mq"),
        AgainstPeer("shared/stream/64B/cap1024", 25, "unix-socket"),
        AgainstPeer("shared/stream/1MB/cap8", 5, "boost-mq|unix-socket"),
        AgainstPeer("shared/round-trip/.*", 1, "boost-mq|unix-socket"),
    ],
    "Input pipeline": [
        AgainstOtherRow("pipeline/images/4readers", 1.3, "sluice", "4readers", "4readers_by_value"),
        AgainstPeer("pipeline/map-20us/.*", 1.7, "one-thread"),
        AgainstPeer("pipeline/seeded/.*", 0.7, "one-thread"),
    ],
    # Won, and not to be given up for the others.
    "Kept": [
        AgainstPeer(f"fifo/blocking/{_BASE}", 15, "mutex"),
        AgainstPeer("fifo/blocking/1P1C/8B/cap1024", 8, "moodycamel"),
        AgainstPeer("fifo/blocking/1P1C/8B/cap1024", 8, "moodycamel-tokens"),
        AgainstPeer(f"fifo/blocking/{_BALANCED}/64B/cap1024", 2, "folly"),
        AgainstPeer("fifo/try-single-pause/8P8C/8B/cap1024", 0.6, "xenium-weak"),
        AgainstPeer("fifo/try/1thread/.*", 1.5, "boost"),
        AgainstOtherRow(
            f"fifo/(try|blocking)/{_BALANCED}/8B/cap1M", 0.5, "sluice", "cap1M", "cap1024"
        ),
        AgainstPeer("shuffle/blocking/(2P2C|8P8C)/8B/cap10000", 3, "mutex-pool"),
        AgainstPeer("section/short/1T", 1, "std-mutex"),
        AgainstPeer("section/short/(2|4|16)T", 1.5, "std-mutex"),
    ],
}

# The rows of the README's chart, with their headings.
HEADLINE = {
    "paced/fifo/steady/1000": "A blocked consumer\n1,000 messages a second",
    "paced/fifo/steady/10000": "A blocked consumer\n10,000 messages a second",
    "spdlog/paced/steady/10000": "spdlog's asynchronous logger\n10,000 messages a second",
    "fifo/blocking/2P2C/8B/cap1024": "Flat out, by blocking calls\n2 producers, 2 consumers",
    _PUSH_POP: "Flat out, each pushing and popping\n2 pinned threads",
    "fifo/try/2P1C/8B/cap1024/producer-suspended": "Flat out, by try calls\n1 of 2 producers suspended",
}

# Rows without a target, whose figures are in docs/performance.md.
_REPORTED = "|".join([
    f"{_PUSH_POP}/work50-100ns",
    "fifo/fill-drain/2T/8B/cap1024",
    "fifo/blocking-1-into-64/.*",
    "fifo/overwrite/4T/.*",
    "fifo/try-round-trip/.*",
    "one-cpu/.*/cap1024",
    "pipeline/images/.*",
    "shuffle/blocking/1P1C/8B/cap10000",
    f"shuffle/blocking-batch64/{_BALANCED}/8B/cap10000",
    "shuffle/blocking-batch64/.*/(256|2048)B/.*",
])


def _all():
    return [(topic, target) for topic, targets in TARGETS.items() for target in targets]


def is_needed(name):
    """Whether a target, the headline or the manual needs the benchmark of that Name."""
    return (name.row in HEADLINE or bool(re.fullmatch(_REPORTED, name.row))
            or any(target.needs(name) for _, target in _all()))


@dataclass(frozen=True)
class Verdict:
    topic: str
    row: str
    target: Target
    against: str
    figure: float | None  # None where the row ran without the other side of a ratio.

    @property
    def word(self):
        if self.figure is None:
            return "not measured"
        return "met" if self.target.is_met(self.figure) else "MISSED"


def judge(results):
    """Yields a Verdict for each target in each row that was run."""
    for topic, target in _all():
        for row in results.rows.values():
            if re.fullmatch(target.rows, row.name):
                yield Verdict(topic, row.name, target, *target.measure(row, results))
