"""The speeds that sluice aims for, each as a ratio within one run. They never fail a build."""

import re
from dataclasses import dataclass

_BALANCED = "(1P1C|2P2C|8P8C)"
_BASE = _BALANCED + "/8B/cap1024"


@dataclass(frozen=True)
class AgainstPeer:
    """In each of `rows`, `goal` times the fastest peer whose name matches `peers`."""

    rows: str
    goal: float
    peers: str = ".*"

    def ratio(self, row, _results):
        """Returns what the ratio is against, and the ratio or None."""
        ratio, rival = row.ratio(self.peers) or (None, "none ran")
        if self.peers == ".*":
            return f"fastest peer ({rival})", ratio
        return self.peers if ratio is None else rival, ratio


@dataclass(frozen=True)
class AgainstItself:
    """In each of `rows`, `goal` times sluice in the row that has `theirs` in place of `ours`."""

    rows: str
    goal: float
    ours: str
    theirs: str

    def ratio(self, row, results):
        other = results.rows.get(row.name.replace(self.ours, self.theirs))
        ratio = row.ours.times(other.ours) if row.ours and other and other.ours else None
        return f"itself at {self.theirs}", ratio


@dataclass(frozen=True)
class AgainstPeerElsewhere:
    """In each of `rows`, `goal` times `peer` in the row that has `theirs` in place of `ours`."""

    rows: str
    goal: float
    peer: str
    ours: str
    theirs: str

    def ratio(self, row, results):
        other = results.rows.get(row.name.replace(self.ours, self.theirs))
        rivals = [peer for peer in other.peers if peer.name.subject == self.peer] if other else []
        ratio = row.ours.times(rivals[0]) if row.ours and rivals else None
        return f"{self.peer} at {self.theirs}", ratio


TARGETS = [
    AgainstPeer(f"fifo/try/{_BASE}", 8, "boost"),
    AgainstPeer(f"fifo/try/{_BASE}", 1),
    AgainstPeer(f"fifo/try-single-pause/{_BASE}", 0.6),
    AgainstPeer(f"fifo/blocking/{_BASE}", 8, "moodycamel"),
    AgainstPeer(f"fifo/blocking/{_BASE}", 8, "moodycamel-tokens"),
    AgainstPeer(f"fifo/blocking/{_BASE}", 2.5, "folly"),
    AgainstPeer(f"fifo/blocking/{_BASE}", 15, "mutex"),
    AgainstPeer(f"fifo/blocking/{_BALANCED}/64B/cap1024", 2, "folly"),
    AgainstPeer("fifo/blocking-round-trip/.*", 1),
    AgainstPeer(f"fifo/(try|blocking)-batch64/{_BASE}", 1, "moodycamel-(tokens|capped)"),
    AgainstPeer("fifo/try/1thread/.*", 1.5, "boost"),
    AgainstItself(f"fifo/(try|blocking)/{_BALANCED}/8B/cap1M", 0.5, "cap1M", "cap1024"),
    AgainstPeer("shuffle/blocking/(2P2C|8P8C)/8B/cap10000", 3, "mutex-pool"),
    AgainstPeer("shuffle/blocking/1thread/8B/cap10000", 0.7, "mutex-pool"),
    AgainstPeerElsewhere(
        "shuffle/blocking-batch64/(2P2C|8P8C)/8B/cap10000",
        5,
        "mutex-pool",
        "blocking-batch64",
        "blocking",
    ),
    AgainstPeer("section/short/1T", 1, "std-mutex"),
    AgainstPeer("section/short/(2|4|16)T", 1.5, "std-mutex"),
]


@dataclass(frozen=True)
class Verdict:
    row: str
    against: str
    goal: float
    ratio: float | None  # None where the row ran without the other side of the ratio.

    @property
    def word(self):
        if self.ratio is None:
            return "not measured"
        return "met" if self.ratio >= self.goal else "MISSED"


def judge(results):
    """Yields a Verdict for each target in each row that was run."""
    for target in TARGETS:
        for row in results.rows.values():
            if re.fullmatch(target.rows, row.name):
                against, ratio = target.ratio(row, results)
                yield Verdict(row.name, against, target.goal, ratio)
