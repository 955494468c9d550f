"""Writes a run's figures into docs/performance.md, so that they all come from one run."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import BenchError
from .tables import escape, machine, number


class Line(NamedTuple):
    """`row` has {} where a column's setting goes. Each cell is `show` of that row."""

    label: str
    row: str
    show: Callable[[Any], str]


def _entry(row: Any, subject: str) -> Any:
    return next((entry for entry in row.entries if entry.name.subject == subject), None)


def _figure(value: float) -> str:
    return str(number(value))


def beside(peers: str) -> Callable[[Any], str]:
    """How many times as fast sluice is as the fastest of `peers`."""
    return lambda row: _figure(ratio[0]) if (ratio := row.ratio(peers)) else ""


def of(*subjects: str, counter: str = "", scale: float = 1) -> Callable[[Any], str]:
    """Each subject's own figure, or one of its counters."""

    def show(row: Any) -> str:
        entries = [_entry(row, subject) for subject in subjects]
        if not all(entry and (not counter or counter in entry.counters) for entry in entries):
            return ""
        return "; ".join(_figure(scale * (e.counters[counter] if counter else e.median))
                         for e in entries)

    return show


def _paced(label: str, row: str) -> list[Line]:
    return [Line(f"{label}: processor time", row, of("sluice", "mutex")),
            *(Line(f"Latency, {rank}", row,
                   of("sluice", "mutex", counter=f"latency_{rank}_ns", scale=1e-3))
              for rank in ("p50", "p99"))]


_RATES = {f"{10**power:,}": str(10**power) for power in range(2, 7)}
_THREADS = {name: name for name in ("1P1C", "2P2C", "8P8C")}
_BASE = "/{}/8B/cap1024"
_RACES = {"Pushes and pops in turn": "push-pop/2T/8B/cap1024",
          "That, with 50 to 100 ns of work": "push-pop/2T/8B/cap1024/work50-100ns",
          "Pushes until full, pops until empty": "fill-drain/2T/8B/cap1024"}
_IMAGE_FORMS = {"In cells": "4readers", "In cells, 2 readers": "2readers",
                "By value": "4readers_by_value", "Seeded": "4readers_seeded",
                "One by one": "4readers_as_example"}

# Each table's name in the page: its first heading, its columns with their settings, and its lines.
TABLES: dict[str, tuple[str, dict[str, str], Sequence[Line]]] = {
    "paced": ("Messages a second", _RATES, [
        *_paced("**`FifoQueue`**, steady", "paced/fifo/steady/{}"),
        *_paced("**`FifoQueue`**, bursts of 10", "paced/fifo/bursts-of-10/{}"),
        *_paced("**`SpscQueue`**, steady", "paced/spsc/steady/{}"),
        Line("**spdlog**: processor time", "spdlog/paced/steady/{}", of("sluice", "spdlog")),
    ]),
    "races": ("Each thread", _RACES, [
        Line("*sluice's speed*", "fifo/{}", of("sluice")),
        Line("Against the best peer with one FIFO order", "fifo/{}",
             beside("boost|ck|folly|mutex|tbb|xenium(-weak)?")),
        Line("Against the mutex queue", "fifo/{}", beside("mutex")),
        Line("Against moodycamel with tokens", "fifo/{}", beside("moodycamel-tokens")),
        Line("*A call's p99.9 in µs: sluice; the mutex queue*", "fifo/{}",
             of("sluice", "mutex", counter="call_p99.9_ns", scale=1e-3)),
        Line("*The slower thread's share of the calls, in %*", "fifo/{}",
             of("sluice", counter="slowest_share_pct")),
    ]),
    "streams": ("Queue, calls and peer", _THREADS, [
        Line("**`FifoQueue`, blocking**: *sluice's speed*", "fifo/blocking" + _BASE, of("sluice")),
        Line("Against folly", "fifo/blocking" + _BASE, beside("folly")),
        Line("Against the mutex queue", "fifo/blocking" + _BASE, beside("mutex")),
        Line("Against the mutex queue, all on one CPU", "one-cpu/blocking" + _BASE,
             beside("mutex")),
        Line("64-byte items, against folly", "fifo/blocking/{}/64B/cap1024", beside("folly")),
        Line("*Its speed at a capacity of 1M*", "fifo/blocking/{}/8B/cap1M", of("sluice")),
        Line("*With batches into single pops*", "fifo/blocking-64-into-1" + _BASE, of("sluice")),
        Line("*With single pushes into batches*", "fifo/blocking-1-into-64" + _BASE, of("sluice")),
        Line("**`FifoQueue`, `try`**: *sluice's speed*", "fifo/try" + _BASE, of("sluice")),
        Line("Against Boost.Lockfree", "fifo/try" + _BASE, beside("boost")),
        Line("Retrying at once, against the plain Vyukov ring",
             "fifo/try-single-pause" + _BASE, beside("xenium-weak")),
        Line("**`FifoQueue`, batches of 64**: *sluice's speed*", "fifo/blocking-batch64" + _BASE,
             of("sluice")),
        Line("Against moodycamel with tokens", "fifo/blocking-batch64" + _BASE,
             beside("moodycamel-(tokens|capped)")),
        Line("**`UnboundedQueue`, blocking**, against moodycamel", "unbounded/blocking" + _BASE,
             beside("moodycamel")),
        Line("Against moodycamel with tokens", "unbounded/blocking" + _BASE,
             beside("moodycamel-tokens")),
        Line("By `try` calls, against moodycamel with tokens", "unbounded/try" + _BASE,
             beside("moodycamel-tokens")),
        Line("**`SpscQueue`, `try`**, against the fastest peer", "spsc/try" + _BASE, beside(".*")),
        Line("Blocking, against readerwriterqueue's ring", "spsc/blocking" + _BASE,
             beside("readerwriter-ring")),
        Line("**`ShuffleQueue`** of 10,000, against the mutex pool",
             "shuffle/blocking/{}/8B/cap10000", beside("mutex-pool")),
        *(Line(f"In batches of 64, with {size}-byte items",
               f"shuffle/blocking-batch64/{{}}/{size}B/cap10000", beside("mutex-pool"))
          for size in (8, 256, 2048)),
    ]),
    "others": ("Row and peer", {"Ratio": ""}, [
        Line(label, row, beside(peers)) for label, row, peers in [
            ("A blocking round trip's p50, against folly",
             "fifo/blocking-round-trip/1P1C/8B/cap1024", "folly"),
            ("A polled round trip's p50, against folly",
             "fifo/try-round-trip/1P1C/8B/cap1024", "folly"),
            ("A round trip on one CPU, against the mutex queue",
             "one-cpu/round-trip/1P1C/8B/cap1024", "mutex"),
            ("`SpscQueue`'s polled round trip, against the fastest peer",
             "spsc/try-round-trip/1P1C/8B/cap1024", ".*"),
            ("A 4 kB element of which 64 bytes are used, by `reserve` and `borrow`: `SpscQueue`, "
             "against readerwriterqueue in place", "in-place/spsc/4kB", "readerwriterqueue"),
            ("`FifoQueue`, against its own `push` and `pop`", "in-place/fifo/4kB", "push-pop"),
            ("`push_overwrite` of 400 bytes by 4 threads, against a ring under a mutex",
             "fifo/overwrite/4T/400B/cap1024", "mutex-ring"),
            ("That, with an `on_drop` that may throw",
             "fifo/overwrite/4T/400B/cap1024/may-throw", "mutex-ring"),
            ("spdlog flat out with 4 threads, against its own queue", "spdlog/flat-out/4T",
             "spdlog"),
            ("`select` over 2 busy queues, against `pop` on one",
             "select/blocking/2queues/1P1C/8B/cap1024", "plain-pop"),
            ("`select` over 8", "select/blocking/8queues/1P1C/8B/cap1024", "plain-pop"),
            ("`async_pop`, against Asio's `concurrent_channel`", "async/coroutine/1P1C/8B/cap1024",
             ".*"),
            ("A channel made for one reply, against `std::promise`", "channel/reply/1thread",
             "std-promise"),
            ("One thread that pushes and pops, against Boost.Lockfree",
             "fifo/try/1thread/8B/cap1024", "boost"),
            ("One thread on a `ShuffleQueue`, against the mutex pool",
             "shuffle/blocking/1thread/8B/cap10000", "mutex-pool"),
            ("A short `CriticalSection` on 1 thread, against `std::mutex`", "section/short/1T",
             "std-mutex"),
            ("A short `CriticalSection` on 4 threads", "section/short/4T", "std-mutex"),
        ]
    ]),
    "images": ("Form", _IMAGE_FORMS, [
        Line("Thousands of records a second", "pipeline/images/{}", of("sluice", scale=1e3)),
        Line("Peak memory, in MB", "pipeline/images/{}", of("sluice", counter="peak_MB")),
    ]),
    "ordered": ("Items come from", {"A function": "function", "A stage": "stage"}, [
        Line("`parallel_map` on 2 threads, at 20 µs an item", "pipeline/map-20us/2threads/{}",
             beside("one-thread")),
        Line("`shuffle_batch` with a seed on 4 threads, one item a step",
             "pipeline/seeded/4threads/{}", beside("one-thread")),
    ]),
    "weight": ("What", {"Cost": ""}, [
        Line("Compiling a use of `FifoQueue<int>`, in ms; of moodycamel's blocking queue",
             "weight/compile/fifo", of("sluice", "moodycamel")),
        Line("Its code and data, in bytes; moodycamel's", "weight/code/fifo",
             of("sluice", "moodycamel")),
        *(Line(f"{label}, in bytes", f"weight/memory/{row}", of("sluice")) for label, row in [
            ("`make_channel<FifoQueue<int>>(1)`", "reply-channel"),
            ("An empty `UnboundedQueue<std::string>`", "unbounded-empty"),
            ("One that held 100,000, and was drained", "unbounded-drained"),
        ]),
    ]),
}


def _table(results: Any, heading: str, columns: dict[str, str], lines: Sequence[Line]) -> str:
    cells = [[heading, *columns]]
    for line in lines:
        rows = (results.rows.get(line.row.format(setting)) for setting in columns.values())
        cells.append([line.label, *(line.show(row) if row else "" for row in rows)])
    text = ["| " + " | ".join(line) + " |" for line in cells if any(line[1:])]
    return "\n".join([text[0], "|---" * len(cells[0]) + "|", *text[1:]])


def filled(page: str, results: Any) -> str:
    """`page`, with what stands between each pair of marks replaced."""
    parts = {name: _table(results, *table) for name, table in TABLES.items()}
    parts["machine"] = escape(f"{machine(results)}.")
    for name, text in parts.items():
        found = re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
        if not found:
            raise BenchError(f"the page has no '<!-- {name} -->' with an '<!-- end -->' after it")
        page = f"{page[:found.start(1)]}\n{text}\n\n{page[found.end(1):]}"
    return page
