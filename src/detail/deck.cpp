// The deck's batches and slow paths. The rules D1 to D6 are in the header.

#include <algorithm>
#include <stdexcept>
#include <string>

#include <sluice/detail/deck.hpp>

#include "capacity.hpp"

namespace sluice::detail {
namespace {

using Kind = DeckHead::Kind;

/// After a lost race, lets the winner make a run of calls while it has the cache lines.
class Backoff {
 public:
  void wait() noexcept {
    platform::pause(pauses_);
    pauses_ = std::min(pauses_ * 2, kMostPauses);
  }

 private:
  static constexpr unsigned kMostPauses = 256;

  unsigned pauses_ = 32;
};

/// The number owed once the pop that wrote `head` is finished, whether or not `recorded` shows it.
[[nodiscard]] std::uint32_t owed_after(DeckHead head, Stamped recorded) noexcept {
  if (head.kind() == Kind::promise) return head.operand();
  const bool unrecorded = head.kind() == Kind::payment && recorded.place != head.place();
  return unrecorded ? recorded.value - head.count() : recorded.value;
}

[[nodiscard]] DeckHead promising(Place place, std::uint32_t owed) noexcept {
  return DeckHead::of(place, Kind::promise, 1, owed);
}

/// Otherwise a word that no head ever equals. An old head would do, until the places wrapped.
[[nodiscard]] DeckHead if_nothing_owed(DeckHead head, std::uint32_t owed) noexcept {
  return owed == 0 ? head : DeckHead::of(head.place(), Kind::promise, 2, 0);
}

[[noreturn]] void refuse(const std::string& reason) {
  throw std::invalid_argument("sluice: a shuffle queue's " + reason);
}

}  // namespace

DeckShape DeckShape::checked(std::size_t capacity, std::size_t floor, std::size_t shards,
                             std::size_t element_size) {
  constexpr std::size_t kUsualSpare = SlotShards::kSlotsPerWord;  // What one batch may hold.
  static_assert(kLargestHand <= kUsualSpare);
  static_assert(kMostCapacity + kMostCapacity / 8 < std::size_t{1} << kSlotBits);

  check_capacity(capacity, kMostCapacity);
  if (floor >= capacity) {
    refuse("min_after_dequeue (" + std::to_string(floor) + ") must be below its capacity (" +
           std::to_string(capacity) + ")");
  }
  if (shards == 0) refuse("shards must be at least 1");

  const std::size_t spare = std::max(capacity / 8, kUsualSpare);
  const std::size_t affordable = affordable_spares(capacity, element_size);
  return {.capacity = static_cast<std::uint32_t>(capacity),
          .floor = static_cast<std::uint32_t>(floor),
          .slots = static_cast<std::uint32_t>(capacity + std::min(spare, affordable)),
          .length = static_cast<std::uint32_t>(capacity + spare),
          .shards = shards};
}

Deck::Deck(const DeckShape& shape, std::uint64_t seed)
    : laps_(shape.length),
      capacity_(shape.capacity),
      floor_(shape.floor),
      stream_(Random(seed).next()),
      ring_(shape.length),
      tail_(DeckTail::of(first_place(laps_), Stage::open, 0, 0).bits),
      head_(promising(first_place(laps_), 0).bits),
      settled_(promising(first_place(laps_), 0).bits) {
  owed_.initialise({first_place(laps_), 0});
  for (std::uint32_t i = 0; i < shape.length; ++i) {
    ring_[i].initialise({laps_.lap_before(laps_.after(first_place(laps_), i)), 0});
  }
}

// Pushing.

Outcome Deck::measure_opening(Pusher pusher, Opening& opening) noexcept {
  const Snapshot seen = snapshot();
  if (!seen.tail.admits(pusher)) return Outcome::ended;
  if (seen.size() == capacity_) return Outcome::blocked;
  finish_push(seen.tail);  // D2
  opening = {seen.tail, capacity_ - seen.size()};
  return Outcome::ok;
}

Outcome Deck::append_elsewhere(Slot slot, Pusher pusher, Opening& opening) noexcept {
  for (Backoff backoff;;) {
    if (opening.room != 0) backoff.wait();
    const Outcome outcome = find_opening(pusher, 1, opening);
    if (outcome != Outcome::ok || try_append(slot, opening)) return outcome;
  }
}

void Deck::shut(Stage stage) noexcept {
  for (DeckTail tail = load_tail(); tail.stage() < stage; tail = load_tail()) {
    if (move_tail(tail, DeckTail::of(tail.place(), stage, tail.credit(), tail.slot()))) return;
  }
}

// Popping.

/// Repeats `step(snapshot, available)` until it moves the head, or fewer than `least` may be taken.
/// The tail only grows, so what a snapshot allows stays allowed for as long as its head stands.
template <class Step>
Outcome Deck::pop_step(std::size_t least, Step step) noexcept {
  for (Backoff backoff;; backoff.wait()) {
    const Snapshot seen = snapshot();
    const bool sealed = seen.tail.stage() == Stage::sealed;
    const std::uint32_t available = seen.size() - (sealed ? 0 : std::min(seen.size(), floor_));
    if (available < least) return sealed ? Outcome::ended : Outcome::blocked;
    finish_calls(seen);
    if (step(seen, available)) return Outcome::ok;
  }
}

// The first draw is draw_quickly()'s. It picks each of n filled places with probability 1/capacity,
// and the second shares out the rest evenly, which makes 1/n.
Outcome Deck::draw_one(Slot& slot) noexcept {
  return pop_step(1, [&](const Snapshot& seen, std::uint32_t /*available*/) {
    Random random = random_at(seen.head.place());
    auto offset = static_cast<std::uint32_t>(random.below(std::max(capacity_, seen.filled)));
    if (offset >= seen.filled) offset = static_cast<std::uint32_t>(random.below(seen.filled));
    if (!try_draw(seen.head, offset, slot)) return false;
    mark_settled(if_nothing_owed(after_drawing(seen.head, offset), seen.owed));
    room_.notify(1);
    return true;
  });
}

Outcome Deck::draw_hand(std::size_t least, std::size_t most, Hand& hand) noexcept {
  return pop_step(least, [&](const Snapshot& seen, std::uint32_t available) {
    // Following a running producer closely would take its cache lines for a few elements a time.
    if (available < most && load_tail().place() != seen.tail.place()) return false;
    const std::uint32_t count = std::min(static_cast<std::uint32_t>(most), available);
    if (!try_deal(seen, Kind::hand, count, hand)) return false;
    room_.notify(count);
    return true;
  });
}

Outcome Deck::promise(std::size_t count) noexcept {
  return pop_step(count, [&](const Snapshot& seen, std::uint32_t /*available*/) {
    const std::uint32_t owed = seen.owed + static_cast<std::uint32_t>(count);
    if (!move_head(seen.head, promising(seen.head.place(), owed))) return false;
    room_.notify(count);
    return true;
  });
}

void Deck::collect(std::size_t count, Hand& hand) noexcept {
  static_cast<void>(pop_step(0, [&](const Snapshot& seen, std::uint32_t /*available*/) {
    return try_deal(seen, Kind::payment, static_cast<std::uint32_t>(count), hand);
  }));
}

bool Deck::try_deal(const Snapshot& seen, Kind kind, std::uint32_t count, Hand& hand) noexcept {
  const Place first = seen.head.place();
  const Deal deal(random_at(first), count, seen.filled);
  hand.count = count;
  std::ranges::transform(deal.drawn(), hand.drawn.begin(), [&](std::uint32_t offset) {
    const Place place = laps_.after(first, offset);
    prefetch(place);
    return at(place).load().value;
  });

  const DeckHead next = DeckHead::of(laps_.after(first, count), kind, count, seen.filled);
  if (!move_head(seen.head, next)) return false;
  make_moves(next, deal.moves());
  if (kind == Kind::payment) record_owed(next);
  mark_settled(if_nothing_owed(next, seen.owed - (kind == Kind::payment ? count : 0)));
  return true;
}

// Finishing a call, our own or another thread's (D1).

void Deck::finish_calls(const Snapshot& seen) noexcept {
  finish_push(seen.tail);
  if (load_settled() != seen.head) finish_pop(seen.head);
}

void Deck::finish_pop(DeckHead head) noexcept {
  if (head.kind() == Kind::one) {
    make_moves(head, std::array{Deal::Move{.from = 0, .to = head.operand()}});
  } else if (head.kind() != Kind::promise) {
    const Place first = laps_.before(head.place(), head.count());
    make_moves(head, Deal(random_at(first), head.count(), head.operand()).moves());
  }
  if (head.kind() == Kind::promise || head.kind() == Kind::payment) record_owed(head);
}

void Deck::make_moves(DeckHead head, std::span<const Deal::Move> moves) noexcept {
  const Place first = laps_.before(head.place(), head.count());
  for (const Deal::Move move : moves) {
    const Place from = laps_.after(first, move.from);
    const Place to = laps_.after(first, move.to);
    const Stamped passed_over = at(from).load();
    const Stamped gap = at(to).load();
    // Each is a sign that every move has been made: by D2, or by D5.
    if (load_head() != head || passed_over.place != from || gap.place != to) return;
    if (gap.value != passed_over.value) at(to).replace(gap, {to, passed_over.value});
  }
}

void Deck::record_owed(DeckHead head) noexcept {
  const Stamped recorded = owed_.load();
  if (load_head() == head) owed_.replace(recorded, {head.place(), owed_after(head, recorded)});
}

// Looking.

Deck::Snapshot Deck::snapshot() const noexcept {
  for (DeckHead head = load_head();;) {
    const Stamped recorded = owed_.load();
    const DeckTail tail = load_tail();
    const DeckHead again = load_head();
    if (again == head) {
      return {head, tail, laps_.distance(head.place(), tail.place()), owed_after(head, recorded)};
    }
    head = again;
  }
}

void Deck::guess(Hand& upcoming) const noexcept {
  const Place head = load_settled().place();
  upcoming.count = 0;
  for (std::uint32_t i = 0; i < kLargestHand; ++i) {
    const Place first = laps_.after(head, i);
    const Place place = laps_.after(first, first_offset(first));
    prefetch(place);
    const Stamped word = at(place).load();
    upcoming.drawn[upcoming.count] = word.value;
    upcoming.count += word.place == place ? 1 : 0;
  }
}

bool Deck::seems_to_have_elements(std::size_t count) const noexcept {
  const std::size_t depth = floor_ + count;
  if (count == 0 || depth > capacity_) return count == 0;
  return holds(laps_.after(load_head().place(), static_cast<std::uint32_t>(depth - 1)));
}

}  // namespace sluice::detail
