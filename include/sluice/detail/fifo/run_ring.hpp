#pragma once

// The FIFO's order: a ring of words, each naming a run of slots that are already filled.
//
//   push:  claim slots    move the elements in    CAS the word after the last run   <- takes effect
//   pop:   read the head's word    CAS the head   <- takes effect    move out    release the slots
//
// Each call changes the order by that one CAS, and holds no place in it before or after. So all
// that a suspended thread can keep from others is its slots.
//
// RING1. Elements have consecutive tickets. A run's word lies at its first ticket; the words at its
//     other tickets are not used in that lap.
// RING2. A word is written at most once a lap. At the ticket that follows a run, a word from an
//     earlier lap therefore means that no run follows yet. Sealing writes the end mark there.
// RING3. Each ticket at or beyond the head has a slot of its own, and the ring is longer than the
//     slots by a run. So a word stands until the head has left its run, even beyond the capacity.
// RING4. The tail's hint and limit may be stale, since pushes store them without a CAS. A stale
//     hint makes a push walk to the end, and a stale limit makes it read the head.
//
// [run] The words are seq_cst. That hands the elements from push to pop, makes `empty` agree with
// real time, and is the push's half of the event's [sleep-or-see].
// [head] The head is seq_cst. That makes `full` agree with real time, and is the pop's half.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <sluice/detail/fifo/run_words.hpp>
#include <sluice/detail/fifo/slot_links.hpp>
#include <sluice/detail/queue/arena.hpp>
#include <sluice/detail/queue/capacity.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/util/prefetch.hpp>
#include <sluice/detail/wait/contention.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

struct RingShape {
  /// Throws std::invalid_argument for a capacity of zero, or one beyond any machine's memory.
  [[nodiscard]] SLUICE_API static RingShape for_capacity(std::size_t capacity,
                                                         std::size_t element_size);

  [[nodiscard]] std::size_t slot_count() const noexcept { return capacity + spare; }
  [[nodiscard]] std::size_t length() const noexcept { return slot_count() + longest_run; }  // RING3

  std::size_t capacity;
  std::size_t spare;           ///< So many slots can be held at no cost to the capacity.
  std::int64_t first_lap = 0;  ///< Tickets wrap on entering lap 0, so -1 starts just short of it.
  std::size_t longest_run = largest_hold(capacity);
};

class RunRing {
 public:
  using Word = platform::Atomic<std::uint64_t>;
  static constexpr std::size_t kWordsPerLine = kLineBytes / sizeof(RunWord);

  /// The ticket after the last run, and what was found there.
  struct End {
    [[nodiscard]] bool is_sealed() const noexcept { return found == RunWord::end_at(ticket); }

    Ticket ticket;
    Ticket lap;  ///< The first ticket of its lap.
    Word* word;
    RunWord found;
  };

  /// The elements of a pop_exactly that are yet to be moved out.
  struct Chain {
    SlotLinks::Element next;
    std::size_t left;
  };

  [[nodiscard]] static std::size_t footprint(const RingShape& shape,
                                             const StoragePlan& plan) noexcept {
    return plan.bytes_for<Word>(shape.length()) + SlotLinks::footprint(shape.slot_count(), plan) +
           plan.bytes_for<Tail>() + plan.bytes_for<Head>();
  }

  RunRing(const RingShape& shape, Arena& arena)
      : laps_(shape.length()),
        words_(arena, shape.length()),
        last_word_(&words_[words_.size() - 1]),
        tail_(arena, laps_.start_of(shape.first_lap),
              laps_.after(laps_.start_of(shape.first_lap), shape.capacity)),
        head_(arena, RunPlace::start_of(laps_.start_of(shape.first_lap)).bits,
              RunPlace::start_of(laps_.start_of(shape.first_lap)).bits),
        capacity_(shape.capacity),
        links_(shape.slot_count(), arena) {
    for (std::size_t i = 0; i < words_.size(); ++i) {
      words_[i].store(bits_of(laps_.start_of(shape.first_lap - 1)), std::memory_order_relaxed);
    }
  }

  // Pushing.

  /// Where the last run ended, unless there have been pushes since.
  [[nodiscard]] Ticket likely_end(platform::Caller = {}) const noexcept {
    // [tail] acquire: pairs with set_hint(); the runs before it are earlier in the seq_cst order.
    return tail_->hint.load(std::memory_order_acquire);
  }
  [[nodiscard]] Ticket end() const noexcept { return find_end().ticket; }
  /// True if the hint is the end, the pusher may add there, and the lap goes on. A processor cannot
  /// overlap loads with a CAS, so this reads all that the append needs before the push's first CAS.
  [[nodiscard]] SLUICE_FAST_PATH bool find_end_quickly(End& end, Pusher pusher) const noexcept {
    const Ticket ticket = likely_end();
    if (!may_overfill(pusher) && !before(ticket, load_limit())) [[unlikely]]
      return false;
    end = end_at(ticket);
    return is_vacant(end) && !(may_overfill(pusher) && is_last(end.word));
  }
  /// One attempt, at the end that find_end_quickly() gave.
  [[nodiscard]] SLUICE_FAST_PATH bool append_quickly(const End& end, std::size_t slot) noexcept {
    return try_append(end, {slot, 1}, TicketLaps::within_lap(end.ticket, 1));
  }

  /// How many of `wanted` fit after `end`. None means that the queue is full.
  [[nodiscard]] std::size_t room_after(Ticket end, std::size_t wanted, Pusher pusher) noexcept {
    if (may_overfill(pusher) || !before(load_limit(), laps_.after(end, wanted))) return wanted;
    const Ticket limit = laps_.after(ticket_of(load_head()), capacity_);
    if (!before(end, limit)) return 0;
    const Ticket last = TicketLaps::within_lap(laps_.start_of_lap(end), words_.size() - 1);
    // [limit] release: pairs with load_limit().
    tail_->limit.store(before(limit, last) ? limit : last, std::memory_order_release);
    return std::min(wanted, distance(end, limit));
  }

  /// Appends as much of `run` as fits.
  [[nodiscard]] Attempt append(SlotRun run, Pusher pusher, Backoff backoff) noexcept {
    for (;; backoff.wait()) {
      const End end = find_end();
      if (end.is_sealed()) return {0, Outcome::ended};
      const std::size_t count = room_after(end.ticket, run.count, pusher);
      if (count == 0) {
        set_hint(end.ticket);  // Or a stale one would keep promising room.
        return {0, Outcome::blocked};
      }
      if (try_append(end, {run.first, count}, laps_.after(end.ticket, count)))
        return {count, Outcome::ok};
    }
  }

  SLUICE_API void seal() noexcept;

  // Popping.

  /// One attempt at one element. It declines at the end of a lap or of a longer run, and if there
  /// is no element.
  [[nodiscard]] SLUICE_FAST_PATH FastPath claim_quickly(std::size_t& slot) noexcept {
    const RunPlace head = load_head();
    const Word* const at = &words_[index_of(Ticket{head.bits})];
    const RunWord word{at->load(std::memory_order_seq_cst)};  // [run]
    slot = index_of(word.stamp());
    if (is_run_of_one_at(head, word) && !is_last(at)) [[likely]]
      return raced(move_head(head, {head.bits + kOneTicket}));
    if (!continues_after(head, word)) return FastPath::declined;
    slot += head.offset();
    return raced(move_head(head, head.further_in(1)));
  }

  /// True if the ring is certainly empty. False means "not known".
  [[nodiscard]] bool is_certainly_empty() const noexcept {
    return is_vacant(end_at(load_head().run()));
  }

  /// Claims 1 to `most` elements, as far as they lie side by side.
  [[nodiscard]] Outcome claim(std::size_t most, SlotRun& run, Backoff backoff) noexcept {
    for (;; backoff.wait()) {
      const RunPlace head = load_head();
      RunPlace next = head;
      run = gather(next, most);
      if (!run.empty()) {
        if (move_head(head, next)) return Outcome::ok;
      } else if (load_head() == head) {  // Or the word may have been from a later lap.
        return load_word(head.run()) == RunWord::end_at(head.run()) ? Outcome::ended
                                                                    : Outcome::blocked;
      }
    }
  }

  /// Claims the oldest element, if `is_full(size)` was true while it was the oldest. Returns
  /// `ended` if that was true of an empty ring.
  [[nodiscard]] Outcome claim_oldest_if(auto is_full, SlotRun& run, Backoff backoff) noexcept {
    for (;; backoff.wait()) {
      const RunPlace head = load_head();
      const std::size_t size = distance(ticket_of(head), find_end().ticket);
      if (!is_full(size)) return Outcome::blocked;
      // It was empty before and after is_full(), with the same head, and so empty during it.
      if (size == 0 && find_end().ticket == ticket_of(head)) return Outcome::ended;
      RunPlace next = head;
      run = gather(next, 1);
      if (!run.empty() && move_head(head, next)) return Outcome::ok;
    }
  }

  /// Claims all `count` elements or none. Finding too few costs O(1). If another pop moves the head
  /// first, the next attempt reuses the links that this one made.
  [[nodiscard]] Outcome claim_exactly(std::size_t count, Chain& chain, Backoff backoff) noexcept {
    for (;; backoff.wait()) {
      const RunPlace head = load_head();
      const End end = find_end();
      if (distance(ticket_of(head), end.ticket) < count) {
        return end.is_sealed() ? Outcome::ended : Outcome::blocked;
      }
      RunPlace next = head;
      const SlotRun first = gather(next, 1);
      chain = {{ticket_of(head), first.first}, count};
      if (!first.empty() && link_up(head, count, next) && move_head(head, next)) return Outcome::ok;
    }
  }
  /// Takes the next 1 to `most` elements off a claimed chain, as far as they lie side by side.
  [[nodiscard]] SlotRun unchain(Chain& chain, std::size_t most) const noexcept {
    SlotRun run{chain.next.slot, 0};
    for (most = std::min(most, chain.left); run.count < most && chain.next.slot == run.end();) {
      chain.next = {laps_.after(chain.next.ticket), links_.slot_after(chain.next)};
      ++run.count;
    }
    chain.left -= run.count;
    return run;
  }

  // Prefetches for batches. The next batch's word is on another cache line.

  SLUICE_FAST_PATH void prepare_to_append_after(Ticket end, std::size_t count) const noexcept {
    words_.prefetch_to_write(index_of(end) + count, 1);
  }
  SLUICE_FAST_PATH void prepare_to_claim() const noexcept {
    prefetch_to_read(&words_[index_of(Ticket{progress()})], 0, 1);
  }

  /// After claiming `count`: dirties each cache line of words that the head has just left.
  SLUICE_API void dirty_passed_words(std::size_t count) const noexcept;

  // Observers.

  [[nodiscard]] std::uint64_t progress() const noexcept {
    return head_->place.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t size() const noexcept {
    for (;;) {
      const RunPlace head = load_head();
      const Ticket end = find_end().ticket;
      if (load_head() == head) return distance(ticket_of(head), end);
    }
  }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }

 private:
  [[nodiscard]] std::size_t index_of(Ticket ticket) const noexcept {
    return static_cast<std::size_t>(laps_.index(ticket));
  }
  [[nodiscard]] std::size_t distance(Ticket from, Ticket to) const noexcept {
    return static_cast<std::size_t>(laps_.distance(from, to));
  }
  [[nodiscard]] Ticket ticket_of(RunPlace place) const noexcept {
    return laps_.after(place.run(), place.offset());
  }
  [[nodiscard]] bool is_last(const Word* word) const noexcept { return word == last_word_; }
  [[nodiscard]] static bool is_vacant(const End& end) noexcept {
    return before(end.found.stamp(), end.lap);  // RING2
  }
  [[nodiscard]] bool is_run_at(Ticket ticket, RunWord word) const noexcept {
    return laps_.without_index(word.bits ^ bits_of(ticket)) < kEndMark;
  }
  [[nodiscard]] SLUICE_FAST_PATH bool is_run_of_one_at(RunPlace place,
                                                       RunWord word) const noexcept {
    return laps_.without_index(word.bits ^ place.bits) == 0;
  }
  /// Whether `word` is the run in which `place` lies, and has another element after that one.
  [[nodiscard]] SLUICE_FAST_PATH bool continues_after(RunPlace place, RunWord word) const noexcept {
    // Only the offsets may differ, and they must. The place's own mark is left out.
    const std::uint64_t difference =
        laps_.without_index(word.bits ^ place.bits) ^ (place.bits & kWithinRun);
    return difference != 0 && difference < kLongestRun;
  }

  [[nodiscard]] RunWord load_word(Ticket ticket, platform::Caller = {}) const noexcept {
    return {words_[index_of(ticket)].load(std::memory_order_seq_cst)};  // [run]
  }
  [[nodiscard]] End end_at(Ticket ticket, platform::Caller = {}) const noexcept {
    Word* const word = &words_[index_of(ticket)];
    return {ticket,
            laps_.start_of_lap(ticket),
            word,
            {word->load(std::memory_order_seq_cst)}};  // [run]
  }
  [[nodiscard]] static bool replace(const End& end, RunWord word, platform::Caller = {}) noexcept {
    std::uint64_t expected = end.found.bits;
    return end.word->compare_exchange_strong(expected, word.bits,
                                             std::memory_order_seq_cst,  // [run]
                                             std::memory_order_relaxed);
  }
  [[nodiscard]] RunPlace load_head(platform::Caller = {}) const noexcept {
    return {head_->place.load(std::memory_order_seq_cst)};  // [head]
  }
  [[nodiscard]] bool move_head(RunPlace from, RunPlace to, platform::Caller = {}) noexcept {
    std::uint64_t expected = from.bits;
    return head_->place.compare_exchange_strong(expected, to.bits,
                                                std::memory_order_seq_cst,  // [head]
                                                std::memory_order_relaxed);
  }
  [[nodiscard]] Ticket load_limit(platform::Caller = {}) const noexcept {
    // [limit] acquire: pairs with room_after(). A word is replaced after the head has left it
    // (RING3).
    return tail_->limit.load(std::memory_order_acquire);
  }

  [[nodiscard]] SLUICE_FAST_PATH bool try_append(const End& end, SlotRun run,
                                                 Ticket next) noexcept {
    const Ticket stamp = TicketLaps::within_lap(end.lap, run.first);
    if (!replace(end, RunWord::run(stamp, run.count))) [[unlikely]]
      return false;
    set_hint(next);
    return true;
  }
  SLUICE_FAST_PATH void set_hint(Ticket end) noexcept {
    tail_->hint.store(end, std::memory_order_release);  // [tail] pairs with likely_end().
  }

  [[nodiscard]] End find_end() const noexcept {
    for (Ticket ticket = likely_end();;) {
      const End end = end_at(ticket);
      if (is_vacant(end) || end.is_sealed()) return end;
      if (is_run_at(ticket, end.found)) {
        ticket = laps_.after(ticket, end.found.count());
      } else {
        // Either the ring has lapped us, and the head is ahead; or no run has started at this word
        // for so many laps that its old lap number has wrapped, and this is the end after all.
        ticket = load_head().run();
        if (!before(end.ticket, ticket)) return end;
      }
    }
  }

  /// The slots of up to `most` elements from `place` on, while they are adjacent. It moves `place`
  /// past them. None means that no run starts there, or that the head has left it.
  [[nodiscard]] SlotRun gather(RunPlace& place, std::size_t most) const noexcept {
    const Ticket start = place.run();
    const Word* const words = &words_[index_of(start)];
    const RunWord first{words[0].load(std::memory_order_seq_cst)};  // [run]
    if (!is_run_at(start, first)) return {};

    // These count from the start of the first run, in tickets and in slots alike.
    const std::size_t from = place.offset();
    // Neither may pass the ring's length, or it would carry into the lap and match a later word.
    const std::size_t furthest = std::max(index_of(start), index_of(first.stamp()));
    const std::size_t far_enough = std::min(from + most, words_.size() - furthest);
    std::size_t last_long_run = 0;
    std::size_t end = first.count();
    // The word that an adjacent run of one would have at `end`. That of a longer adjacent run
    // exceeds it by the offset of its last element, and any other word by kEndMark or more.
    std::uint64_t single = first.bits - (end - 1) + end * kOneTicket;
    for (; end < far_enough; ++end, single += kOneTicket) {
      const std::uint64_t last = words[end].load(std::memory_order_seq_cst) - single;  // [run]
      if (last == 0) [[likely]]
        continue;
      if (last >= kEndMark) break;
      last_long_run = std::exchange(end, end + static_cast<std::size_t>(last));
      single += last * kOneTicket;
    }
    const std::size_t to = std::min(end, from + most);
    place =
        to == end
            ? RunPlace::start_of(laps_.after(start, end))
            : RunPlace::start_of(laps_.after(start, last_long_run)).further_in(to - last_long_run);
    return {index_of(first.stamp()) + from, to - from};
  }

  /// Links the `count` elements from `head` on, and finds the place after them. False if other pops
  /// have moved the head past them, so that their words are gone.
  [[nodiscard]] bool link_up(RunPlace head, std::size_t count, RunPlace& after) noexcept {
    const Ticket end = laps_.after(ticket_of(head), count);
    // [linked] acquire: pairs with the store below, for the links made before it.
    RunPlace place{head_->linked.load(std::memory_order_acquire)};
    if (before(ticket_of(place), ticket_of(head)) || !before(ticket_of(place), end)) place = head;

    after = place;
    SlotRun run = gather(after, 1);
    SlotLinks::Element last{ticket_of(place), run.first};
    const auto is_stored = [&] { return !before(last.ticket, ticket_of(load_head())); };
    for (std::size_t left = distance(last.ticket, end) - 1; left != 0 && !run.empty();) {
      // The last element is gathered by itself, as the next attempt starts at its place.
      place = after;
      run = gather(after, std::max<std::size_t>(left - 1, 1));
      for (std::size_t slot = run.first; slot != run.end(); ++slot, --left) {
        links_.link(last, slot, is_stored);
        last = {laps_.after(last.ticket), slot};
      }
    }
    if (run.empty()) return false;
    head_->linked.store(place.bits, std::memory_order_release);  // [linked]
    return true;
  }

  struct Tail {
    platform::Atomic<Ticket> hint;
    /// Tickets before it fit in the capacity, and none of them ends a lap. So most pushes need not
    /// read the head.
    platform::Atomic<Ticket> limit;
  };
  struct Head {
    platform::Atomic<std::uint64_t> place;
    platform::Atomic<std::uint64_t> linked;  ///< Every stored element before this place is linked.
  };

  TicketLaps laps_;
  ArenaArray<Word> words_;
  const Word* last_word_;
  Padded<Tail> tail_;
  Padded<Head> head_;
  std::size_t capacity_;
  SlotLinks links_;
};

}  // namespace sluice::detail
