"""gdb printers for sluice's queues, Result, Sender and Receiver.

    (gdb) source /usr/local/share/sluice/gdb/sluice_printers.py
    (gdb) print queue
    $1 = sluice::FifoQueue of size 2, capacity 8, open = {10, 20}

They only read memory, so they work on a core file. A call that is under way counts once it has
taken effect. Each reader below follows the header that it names.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Optional

import gdb  # type: ignore[import]
import gdb.printing  # type: ignore[import]

UINT64 = (1 << 64) - 1


class Unreadable(Exception):
    """The object is not yet constructed, or is damaged."""


def require(condition: bool) -> None:
    if not condition:
        raise Unreadable("not constructed, or damaged")


def load(atomic: gdb.Value) -> int:
    """Every standard library lays an atomic out as its value."""
    word = gdb.selected_inferior().architecture().integer_type(8 * atomic.type.sizeof, False)
    return int(atomic.address.cast(word.pointer()).dereference())


def padded(holder: gdb.Value) -> gdb.Value:
    return holder["object_"].dereference()


class Laps:
    """detail/util/laps.hpp."""

    def __init__(self, laps: gdb.Value, shift: int) -> None:
        self.shift = shift
        self.length = int(laps["length_"])
        self.index_mask = int(laps["index_mask_"])
        self.unused = int(laps["unused_"])
        self.modulus: int = 1 << 8 * laps["length_"].type.sizeof
        require(0 < self.length == self.index_mask + 1 - self.unused)

    def index(self, position: int) -> int:
        return position >> self.shift & self.index_mask

    def after(self, position: int, steps: int) -> int:
        """`steps` may be negative."""
        laps = (self.index(position) + steps) // self.length
        return (position + (steps + laps * self.unused << self.shift)) % self.modulus

    def distance(self, start: int, end: int) -> int:
        steps = (end - start) % self.modulus >> self.shift
        return steps - self.unused if self.index(start) + steps > self.index_mask else steps


class Core:
    """What one kind of queue holds."""

    size: int
    close_state: int
    capacity: Optional[int] = None
    remarks: tuple[str, ...] = ()

    def cells(self) -> Iterator[tuple[gdb.Value, int]]:
        """For each element, an array of cells and its index there."""
        raise NotImplementedError


class FifoCore(Core):
    """detail/fifo/run_ring.hpp and run_words.hpp."""

    def __init__(self, core: gdb.Value) -> None:
        self.data, self.ring = core["cells_"]["data_"], core["runs_"]
        self.laps = Laps(self.ring["laps_"], shift=7)
        self.close_state = load(core["close_state_"]["close_state_"])
        self.capacity = int(self.ring["capacity_"])

        head = load(padded(self.ring["head_"])["place"])
        self.first_run, self.offset = head & ~127, head & 63
        end = load(padded(self.ring["tail_"])["hint"])
        if self.laps.distance(self.first_run, end) > self.laps.length:
            end = self.first_run  # RING4: the hint is behind the head.
        end = self.laps.after(end, sum(count for _, count in self.runs(end)))
        self.size = self.laps.distance(self.first_run, end) - self.offset
        require(0 <= self.size <= self.laps.length)

    def runs(self, ticket: int) -> Iterator[tuple[int, int]]:
        """The first slot and the length of each run, from `ticket` on."""
        for _ in range(self.laps.length):
            word = load(self.ring["words_"]["data_"][self.laps.index(ticket)])
            if (word ^ ticket) & ~(self.laps.index_mask << 7) >= 64:
                return
            count = (word & 63) + 1
            yield self.laps.index(word), count
            ticket = self.laps.after(ticket, count)

    def cells(self) -> Iterator[tuple[gdb.Value, int]]:
        return islice(((self.data, first + i) for first, count in self.runs(self.first_run)
                       for i in range(count)), self.offset, None)


class SpscCore(Core):
    """detail/spsc/spsc_core.hpp and shared_tail.hpp."""

    def __init__(self, core: gdb.Value) -> None:
        self.data, self.length = core["cells_"]["data_"], int(core["cells_"]["size_"])
        self.close_state = load(core["close_state_"]["close_state_"])
        self.capacity = int(core["capacity_"])
        self.head = (load(core["head_"]) + 1) // 2
        # An end that is undecided is above every count.
        tail = min(load(core["tail_"]["count_"]), load(core["tail_"]["end_"]))
        self.size = tail - self.head
        require(0 <= self.size <= self.capacity <= self.length)

    def cells(self) -> Iterator[tuple[gdb.Value, int]]:
        return ((self.data, (self.head + i) % self.length) for i in range(self.size))


class UnboundedCore(Core):
    """detail/unbounded/unbounded_core.hpp and segment.hpp."""

    ALIGNMENT = 1024
    CLOSED = 1

    def __init__(self, core: gdb.Value) -> None:
        self.segment_type = gdb.lookup_type("sluice::detail::Segment")
        self.close_state = load(core["close_state_"]["close_state_"])
        self.head = load(padded(core["head_"]))
        *_, last = self.segments(load(padded(core["tail_"])))
        last_run = load(last["last_run_"])
        length = last_run + sum(count for _, count in self.runs(last, last_run))
        first, offset = self.segment(self.head), self.head % self.ALIGNMENT
        popped = self.origin(first, "elements_before") + offset
        self.size = self.origin(last, "elements_before") + length - popped
        require(self.size >= 0)

    @staticmethod
    def origin(segment: gdb.Value, field: str) -> int:
        return int(segment["origin_"]["value_"][field])

    def segment(self, position: int) -> gdb.Value:
        return gdb.Value(position & -self.ALIGNMENT).cast(self.segment_type.pointer()).dereference()

    def segments(self, position: int) -> Iterator[gdb.Value]:
        segment = self.segment(position)
        yield segment
        while (link := load(segment["next"])) not in (0, int(segment.address)):  # LIST2
            number, segment = self.origin(segment, "number"), self.segment(link)
            require(self.origin(segment, "number") == number + 1)
            yield segment

    def runs(self, segment: gdb.Value, offset: int) -> Iterator[tuple[int, int]]:
        """The first cell and the length of each run, from `offset` on."""
        words = (segment.address + 1).cast(segment["last_run_"].type.pointer())
        while offset < self.ALIGNMENT and (word := load(words[offset])) > self.CLOSED:
            yield word // 64 - 1, word % 64 + 1
            offset += word % 64 + 1

    def cells(self) -> Iterator[tuple[gdb.Value, int]]:
        offset = self.head % self.ALIGNMENT
        for segment in self.segments(self.head):
            for first, count in self.runs(segment, offset):
                yield from ((segment["cells_"], first + i) for i in range(count))
            offset = 0


class Random:
    """detail/util/random.hpp."""

    STEP = 0x9e3779b97f4a7c15

    def __init__(self, seed: int, skipped: int) -> None:
        self.state = seed + skipped * self.STEP

    def below(self, bound: int) -> int:
        while True:
            bits = self.state = self.state + self.STEP & UINT64
            bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9 & UINT64
            bits = (bits ^ bits >> 27) * 0x94d049bb133111eb & UINT64
            scaled = (bits ^ bits >> 31) * bound
            if scaled & UINT64 >= (1 << 64) % bound:
                return scaled >> 64


class ShuffleCore(Core):
    """detail/shuffle/shuffle_ring.hpp, shuffle_slow_paths.hpp and shuffle_words.hpp."""

    ONE, MANY, EARMARK, FROM_EARMARKED = range(4)

    def __init__(self, core: gdb.Value) -> None:
        self.data, self.ring = core["cells_"]["data_"], core["ring_"]
        self.laps = Laps(self.ring["laps_"], shift=0)
        self.capacity = int(self.ring["capacity_"])
        head = padded(self.ring["head_"])
        self.head, self.kind, drawn, self.operand = self.unpack(load(head["word"]))
        self.drawn = drawn + 1
        tail, self.close_state, _, self.last_slot = self.unpack(load(padded(self.ring["tail_"])))
        self.filled = self.laps.distance(self.head, tail)

        recorded_at, earmarked = divmod(load(head["earmarked"]["bits_"]), 1 << 32)
        if self.kind == self.EARMARK:
            earmarked = self.operand
        elif self.kind == self.FROM_EARMARKED and recorded_at != self.head:
            earmarked -= self.drawn
        self.size = self.filled - earmarked
        require(0 <= self.size <= self.filled <= self.laps.length)
        self.remarks = (f"floor {int(self.ring['floor_'])}",)
        if earmarked:  # SHUFFLE6
            self.remarks += (f"{earmarked} more for a pop_exactly to draw",)

    @staticmethod
    def unpack(cursor: int) -> tuple[int, int, int, int]:
        return cursor >> 32, cursor >> 30 & 3, cursor >> 25 & 31, cursor & (1 << 25) - 1

    def slot_at(self, place: int) -> Optional[int]:
        word = load(self.ring["words_"]["data_"][self.laps.index(place)]["bits_"])
        return word & 0xffffffff if word >> 32 == place else None

    def latest_moves(self) -> dict[int, int]:
        """For each gap that the latest pop left, the place whose slot belongs there (SHUFFLE1)."""
        first = self.laps.after(self.head, -self.drawn)
        came_from = {self.operand: 0} if self.kind == self.ONE else {}
        for step in range(self.drawn if self.kind in (self.MANY, self.FROM_EARMARKED) else 0):
            filled = self.operand - step
            require(filled > 0)
            random = Random(int(self.ring["stream_"]), 2 * self.laps.after(first, step))
            offset = random.below(max(int(self.ring["capacity_"]), filled))
            chosen = step + (offset if offset < filled else random.below(filled))
            came_from[chosen] = came_from.get(step, step)
        return {self.laps.after(first, gap): self.laps.after(first, origin)
                for gap, origin in came_from.items()}

    def cells(self) -> Iterator[tuple[gdb.Value, int]]:
        moves = self.latest_moves()
        for i in range(self.filled):
            place = self.laps.after(self.head, i)
            # A word that a push has lapped was moved long ago, and one not yet written is the last.
            slots = (self.slot_at(moves.get(place, place)), self.slot_at(place), self.last_slot)
            yield self.data, next(slot for slot in slots if slot is not None)


CORES = {"sluice::FifoQueue": FifoCore, "sluice::SpscQueue": SpscCore,
         "sluice::UnboundedQueue": UnboundedCore, "sluice::ShuffleQueue": ShuffleCore}


class QueuePrinter:
    """The elements are in the order of their pops, except a ShuffleQueue's."""

    def __init__(self, name: str, queue: gdb.Value) -> None:
        self.name, self.queue = name, queue
        self.core: Optional[Core] = None
        try:
            internals = queue["queue_"]
            if not internals["core_"].type.fields():
                raise Unreadable("no debug information; with clang, add -fstandalone-debug")
            core = CORES[name](internals["core_"])
            is_cancelled = load(padded(internals["producers_"])["gate"]["state_"]) & 2
            require(core.close_state < 3)
        except (gdb.error, Unreadable) as error:
            self.summary = f"{name} <{error}>"
            return
        state = ("open", "closing", "closed")[core.close_state]
        capacity = [f"capacity {core.capacity}"] if core.capacity else []
        self.core = core
        self.summary = ", ".join([f"{name} of size {core.size}", *capacity, *core.remarks,
                                  "cancelled" if core.close_state and is_cancelled else state])

    def to_string(self) -> str:
        return self.summary

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        if self.core is not None:
            pointer = self.queue.type.strip_typedefs().template_argument(0).pointer()
            for i, (cells, index) in enumerate(self.core.cells()):
                yield f"[{i}]", cells.cast(pointer)[index]

    def display_hint(self) -> str:
        return "array"


class ResultPrinter:
    """status.hpp, over the std::optional of libstdc++ or libc++."""

    def __init__(self, result: gdb.Value) -> None:
        self.status, optional = result["status_"], result["value_"]
        try:
            payload = optional["_M_payload"]
            self.engaged, self.value = payload["_M_engaged"], payload["_M_payload"]["_M_value"]
        except gdb.error:
            self.engaged, self.value = optional["__engaged_"], optional["__val_"]

    def to_string(self) -> str:
        return f"sluice::Result {str(self.status).rpartition('::')[2]}"

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        if self.engaged:
            yield "value", self.value


class EndPrinter:
    """channel.hpp and detail/channel/ownership.hpp."""

    def __init__(self, name: str, end: gdb.Value) -> None:
        self.name, self.side = name, end["side_"]
        self.queue_type = end.type.strip_typedefs().template_argument(0)

    def to_string(self) -> str:
        if not self.side:
            return f"{self.name} with no queue"
        return f"{self.name}, one of {load(self.side['ends_']['count_'])}"

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        if self.side:
            channel = gdb.lookup_type(f"sluice::detail::Channel<{self.queue_type} >")
            own = channel.fields()[self.name == "sluice::Receiver"]  # Its two bases, in order.
            address = gdb.Value(int(self.side) - own.bitpos // 8)
            yield "queue", address.cast(channel.pointer())["queue_"]


class Printers:
    name = "sluice"
    enabled = True

    def __call__(self, value: gdb.Value) -> object:
        tag = value.type.strip_typedefs().tag or ""
        name = tag.partition("<")[0]
        if not tag.endswith(">"):  # A class that is nested in one of ours.
            return None
        if name in CORES:
            return QueuePrinter(name, value)
        if name in ("sluice::Sender", "sluice::Receiver"):
            return EndPrinter(name, value)
        return ResultPrinter(value) if name == "sluice::Result" else None


gdb.printing.register_pretty_printer(None, Printers(), replace=True)
