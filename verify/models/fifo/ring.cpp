// The ring's rare paths. Rings here have few spare slots and start just short of the wrap, so that
// a short schedule meets them all. A block of the pool has 2 slots.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include <sluice/fifo_queue.hpp>

#include "model.hpp"
#include "models/queue/generated_program.hpp"
#include "models/queue/queue_calls.hpp"
#include "support/own_arena.hpp"

namespace sluice::verify {
namespace {

using detail::Outcome;
using detail::RingShape;
using detail::RunRing;
using enum Status;

struct SmallQueue : FifoQueue<Tracked> {
  explicit SmallQueue(const RingShape& shape) : FifoQueue(shape, {}) {}
};

class DrawnQueue : public SmallQueue {
 public:
  explicit DrawnQueue(unsigned capacity) : DrawnQueue(draw_shape(capacity)) {}

  [[nodiscard]] test::Spec spec() const { return spec_; }

 private:
  struct Drawn {
    RingShape shape;
    test::Spec spec;
  };

  /// Small queues also get runs that only large ones have, and their spec then allows for those.
  static Drawn draw_shape(unsigned capacity) {
    Drawn drawn{{capacity, 1 + choose(2), -1}, {.capacity = capacity}};
    if (capacity < 16 && one_in(2))
      drawn.spec.longest_run = drawn.shape.longest_run = 2 + choose(2);
    return drawn;
  }

  explicit DrawnQueue(const Drawn& drawn) : SmallQueue(drawn.shape), spec_(drawn.spec) {
    for (unsigned used = choose(static_cast<unsigned>(drawn.shape.slot_count())); used != 0;
         --used) {
      SLUICE_EXPECT(try_push(Tracked(0)) == ok && try_pop());
    }
  }

  test::Spec spec_;
};

[[maybe_unused]] const bool kAdded = add_generated_models<DrawnQueue>(30'000);

/// The order alone, with slots in any order that the pool might give them. One thread appends.
class ScatteredRing {
 public:
  static constexpr std::size_t kBatch = 4;

  void fill() {
    while (!free_.empty() && ring_.size() < kBatch) {
      const auto slot = free_.begin() + choose(static_cast<unsigned>(free_.size()));
      slots_[ring_.likely_end()] = *slot;
      SLUICE_EXPECT(ring_.append({*slot, 1}, detail::Pusher::fresh, {}).outcome == Outcome::ok);
      free_.erase(slot);
    }
  }

  void drop_one() {
    if (detail::SlotRun run; ring_.claim(1, run, {}) == Outcome::ok) free_.push_back(run.first);
  }

  [[nodiscard]] RunRing::Chain claim_batch() {
    RunRing::Chain chain{};
    return ring_.claim_exactly(kBatch, chain, {}) == Outcome::ok ? chain : RunRing::Chain{};
  }

  void expect_to_follow(RunRing::Chain chain) {
    while (chain.left != 0) {
      const detail::Ticket ticket = chain.next.ticket;
      SLUICE_EXPECT(ring_.unchain(chain, 1).first == slots_.at(ticket));
    }
  }

 private:
  // The number of slots is a power of two, so a link cannot name the last one's neighbour.
  static constexpr RingShape kShape{.capacity = 6, .spare = 2, .first_lap = -1};

  test::OwnArena storage_{RunRing::footprint(kShape, test::OwnArena::plan())};
  RunRing ring_{kShape, storage_.arena};
  std::vector<std::size_t> free_{0, 1, 2, 3, 4, 5, 6, 7};
  std::map<detail::Ticket, std::size_t> slots_;
};

}  // namespace

SLUICE_MODEL(a_late_pop_exactly_misleads_neither_itself_nor_another, .random = 40'000,
             .reaches = {"freeze", "[link]"}) {
  ScatteredRing ring;
  ring.fill();
  const unsigned late = start_thread([&] { ring.expect_to_follow(ring.claim_batch()); });
  allow_freezing(late);
  await_quiet();
  for (unsigned rounds = choose(9); rounds != 0; --rounds) {
    ring.drop_one();
    ring.fill();
  }
  const RunRing::Chain chain = ring.claim_batch();
  ring.expect_to_follow(chain);  // Before the join, which would show it every link.
  thaw(late);
  join_thread(late);
  ring.expect_to_follow(chain);
}

SLUICE_MODEL(a_run_that_loses_its_room_gives_back_what_does_not_fit, .bound = 3,
             .reaches = {"split"}) {
  SmallQueue queue(RingShape{2, 1, -1, /*longest_run=*/2});
  Transferred batch;
  Status single{};
  concurrently({[&] { batch = push_many(queue, {1, 2}, std::chrono::seconds(0)); },
                [&] { single = try_push(queue, 9); }});
  Values got;
  take_the_rest(queue, got);
  SLUICE_EXPECT(sorted(got) == (single == ok ? Values{1, 9} : Values{1, 2}));
  if (batch.count == 1) reached("split");
  fill(queue, {3, 4});
}

SLUICE_MODEL(a_push_that_finds_every_slot_held_is_woken_by_a_release, .bound = 2,
             .reaches = {"has_free_slot_now", "sleep", "system-wide fence"}) {
  if (one_in(2)) platform::refuse_to_fence_all_threads();
  SmallQueue queue(RingShape{2, 1, -1});
  fill(queue, {1, 2});
  Values got;
  concurrently({[&] { SLUICE_EXPECT(queue.pop_exactly(Collect{&got}, 2).status == ok); },
                [&] { SLUICE_EXPECT(push_many(queue, {3, 4}).status == ok); }});
  take_the_rest(queue, got);
  SLUICE_EXPECT(got == Values{1, 2, 3, 4});
}

// One slot is free throughout, but which one keeps changing.
SLUICE_MODEL(a_pool_with_a_free_slot_is_never_exhausted, .random = 20'000, .bound = 2) {
  test::OwnArena storage(detail::SlotPool::footprint(6, test::OwnArena::plan()));
  detail::SlotPool pool(6, storage.arena);
  detail::Backoff backoff;
  SLUICE_EXPECT(pool.claim(6, backoff).count == 6);
  const std::size_t width = 1 + choose(2);  // By its byte, or by its whole block.
  std::size_t free = 2 * std::size_t{choose(3)};
  pool.release({free, width});
  const auto move_the_gap = [&] {
    for (int moves = 0; moves != 3; ++moves) {
      const std::size_t other = (free + 2 + 2 * std::size_t{choose(2)}) % 6;
      pool.release({other, width});
      if (pool.claim(width, backoff).first == free) free = other;
    }
  };
  concurrently({move_the_gap, [&] { SLUICE_EXPECT(!pool.is_exhausted()); }});
}

SLUICE_MODEL(bytes_that_flip_back_do_not_make_a_pool_seem_exhausted, .random = 1'000, .bound = 3) {
  test::OwnArena storage(detail::SlotPool::footprint(2, test::OwnArena::plan()));
  detail::SlotPool pool(2, storage.arena);
  detail::Backoff backoff;
  SLUICE_EXPECT(pool.claim(2, backoff).count == 2);
  pool.release(0);
  const auto flip_each_twice = [&] {
    pool.release(1);
    SLUICE_EXPECT(pool.claim(1, backoff).first == 0);
    pool.release(0);
    std::size_t slot = 0;
    SLUICE_EXPECT(pool.claim_quickly(slot) == detail::FastPath::done && slot == 1);
    pool.release(1);
  };
  concurrently({flip_each_twice, [&] { SLUICE_EXPECT(!pool.is_exhausted()); }});
}

SLUICE_MODEL(an_overwrite_that_a_close_refuses_drops_nothing, .random = 1'000, .bound = 2,
             .reaches = {"added", "refused"}) {
  SmallQueue queue(RingShape{1, 1, -1});
  fill(queue, {1});
  Values dropped;
  Status status{};
  concurrently({[&] { queue.close(); }, [&] { status = push_overwrite(queue, 2, dropped); }});
  SLUICE_EXPECT(dropped == (status == ok ? Values{1} : Values{}) && queue.size() == 1);
  reached(status == ok ? "added" : "refused");
}

SLUICE_MODEL(an_overwrite_drops_two_at_most_and_leaves_the_capacity_exact, .random = 5'000) {
  SmallQueue queue(RingShape{2, 3, -1});
  fill(queue, {1, 2});
  const auto overwrite = [&] {
    Values dropped;
    SLUICE_EXPECT(push_overwrite(queue, 3, dropped) == ok && dropped.size() <= 2);
  };
  concurrently({overwrite, overwrite, [&] {
                  for (int tries = 0; tries != 4; ++tries) try_push(queue, 4);
                }});
  SLUICE_EXPECT(queue.size() <= 2);
}

SLUICE_MODEL(a_slot_has_one_holder_however_it_is_claimed_and_released, .random = 20'000) {
  test::OwnArena storage(detail::SlotPool::footprint(2, test::OwnArena::plan()));
  detail::SlotPool pool(2, storage.arena);
  std::array<platform::Plain<int>, 2> cells;
  const auto use = [&] {
    for (int round = 0; round != 2; ++round) {
      detail::SlotRun run;
      detail::Backoff backoff;
      if (const unsigned way = choose(4); way < 2) {
        run = pool.claim(1 + way, backoff);
      } else if ((way == 2 ? pool.claim_quickly(run.first) : pool.claim_in_next_block(run.first)) ==
                 detail::FastPath::done) {
        run.count = 1;
      }
      for (std::size_t slot = run.first; slot != run.end(); ++slot) ++cells.at(slot).write();
      pool.release(run);
    }
  };
  concurrently({use, use, use});
}

SLUICE_MODEL(a_frozen_pop_costs_no_capacity_and_splits_no_exact_batch, .bound = 2,
             .reaches = {"went a lap around a pop"}) {
  SmallQueue queue(RingShape{2, 1, -1});
  fill(queue, {0});
  Values straggler;
  with_one_frozen([&] { SLUICE_EXPECT(keep(queue.try_pop(), straggler) == ok); }, {[&] {
                    if (queue.size() != 0) return;  // The pop has claimed nothing yet.
                    for (int value = 1; value < 7; value += 2) {
                      fill(queue, {value, value + 1});
                      SLUICE_EXPECT(queue.size() == 2 && try_push(queue, 9) == full);
                      Values got;
                      SLUICE_EXPECT(queue.pop_exactly(Collect{&got}, 2).status == ok);
                      SLUICE_EXPECT(got == Values{value, value + 1});
                    }
                    if (straggler.empty()) reached("went a lap around a pop");
                  }});
}

}  // namespace sluice::verify
