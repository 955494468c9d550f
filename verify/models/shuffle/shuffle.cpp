// ShuffleQueue: what every queue promises, then the floor and the ring's own protocol. Here a draw
// is at most 3 slots, a bitmap word has 3, there are 3 spare slots, and places wrap after 256.

#include <sluice/shuffle_queue.hpp>

#include "model.hpp"
#include "models/queue/generated_program.hpp"
#include "models/queue/queue_models.hpp"
#include "support/own_arena.hpp"

namespace sluice::verify {
namespace {

using enum Status;
using detail::Outcome;
using detail::SlotIndex;

struct Pool : ShuffleQueue<Tracked> {
  Pool(std::size_t capacity, std::size_t floor, std::uint64_t seed)
      : ShuffleQueue(
            {.capacity = capacity, .min_after_dequeue = floor, .seed = seed, .shards = 2}) {}
};

struct DrawnPool : Pool {
  explicit DrawnPool(unsigned capacity) : DrawnPool(capacity, one_in(2) ? 0 : choose(capacity)) {}
  DrawnPool(unsigned capacity, unsigned floor) : Pool(capacity, floor, choose(1000)) {}

  [[nodiscard]] test::Spec spec() const {
    return {.capacity = capacity(),
            .order = test::Order::any,
            .floor = min_after_dequeue(),
            .longest_draw = detail::kLargestDraw};
  }
};

/// The ring alone, for a model that has to say which slot goes where.
struct BareRing : test::OwnArena, detail::ShuffleRing {
  BareRing(std::size_t capacity, std::uint64_t seed)
      : BareRing(detail::ShuffleShape::checked(capacity, 0, 1, seed, sizeof(SlotIndex))) {}
  explicit BareRing(const detail::ShuffleShape& shape)
      : OwnArena(footprint(shape, plan())), ShuffleRing(shape, arena) {}

  void push(SlotIndex slot) {
    PushWindow window{};
    SLUICE_EXPECT(append(slot, detail::Pusher::fresh, window) == Outcome::ok);
  }
  SlotIndex pop() {
    SlotIndex slot = 0;
    SLUICE_EXPECT(draw_one(slot) == Outcome::ok);
    return slot;
  }
};

Pool make_pool(std::size_t capacity) { return {capacity, 0, 1}; }
[[maybe_unused]] const bool kAdded =
    add_queue_models<make_pool>(1) && add_generated_models<DrawnPool>(20'000);

/// The seed decides which places are drawn, so it is one more thing to search.
Pool any_pool(std::size_t capacity, std::size_t floor) { return {capacity, floor, choose(4)}; }

/// For when no other thread is left.
void expect_each_once(Pool& queue, Values got, const Values& pushed) {
  SLUICE_EXPECT(got.size() + queue.size() == pushed.size());
  queue.close();
  take_the_rest(queue, got);
  SLUICE_EXPECT(sorted(got) == pushed);
}

}  // namespace

// The floor.

SLUICE_MODEL(racing_pops_stop_exactly_at_the_floor, .random = 2'000, .bound = 1) {
  Pool queue = any_pool(4, 2);
  fill(queue, {1, 2, 3, 4});
  Values got;
  const auto pop = [&] { keep(queue.try_pop(), got); };
  concurrently({pop, pop, [&] { static_cast<void>(queue.try_pop_many(Collect{&got}, 2)); }});
  SLUICE_EXPECT(got.size() == 2);
  expect_each_once(queue, got, {1, 2, 3, 4});
}

SLUICE_MODEL(racing_pushes_fill_exactly_the_capacity, .random = 2'000, .bound = 1) {
  Pool queue = any_pool(3, 1);
  std::size_t accepted = 0;
  const auto push_one = [&] { accepted += try_push(queue, 1) == ok ? 1 : 0; };
  concurrently({push_one, push_one, [&] {
                  const Transferred pushed = push_many(queue, {1, 1}, std::chrono::seconds(0));
                  accepted += pushed.count;
                }});
  SLUICE_EXPECT(accepted == 3 && queue.size() == 3);
}

SLUICE_MODEL(the_push_that_covers_the_floor_wakes_a_consumer, .random = 2'000, .bound = 2,
             .reaches = {"sleep"}) {
  Pool queue(2, 1, 0);
  concurrently({[&] { push(queue, 1); }, [&] { push(queue, 2); },
                [&] { SLUICE_EXPECT(queue.pop().has_value()); }});
}

SLUICE_MODEL(the_floor_holds_until_the_last_waiting_push_is_in, .random = 2'000, .bound = 2) {
  Pool queue(2, 1, 0);
  fill(queue, {1, 2});
  Values got;
  concurrently({[&] { SLUICE_EXPECT(push(queue, 3) == ok); },
                [&] {
                  SLUICE_EXPECT(await_quiet());
                  queue.close();
                  SLUICE_EXPECT(keep(queue.pop(), got) == ok && keep(queue.pop(), got) == ok);
                  SLUICE_EXPECT(queue.size() == 1);
                }});
  expect_each_once(queue, got, {1, 2, 3});
}

// Finding a slot.

SLUICE_MODEL(stale_loads_do_not_hide_a_slot_that_has_been_freed, .random = 500, .bound = 6) {
  const auto shape = detail::ShuffleShape::checked(1, 0, 1, 0, sizeof(int));
  test::OwnArena storage(detail::ShuffleCore::footprint(shape, test::OwnArena::plan()));
  detail::ShuffleCore core(shape, storage.arena);
  detail::ShuffleCore::EmptyCells empty;
  const auto claim = [&] {
    empty = {};
    return core.claim(empty, 1, detail::Pusher::fresh, detail::FastPath::declined) == Outcome::ok;
  };
  for (std::size_t slot = 0; slot != shape.slot_count; ++slot) SLUICE_EXPECT(claim());
  Cue has_freed;
  concurrently({[&] {
                  one_in(2) ? core.abandon(detail::ShuffleCore::resume(0))
                            : core.release(detail::ShuffleCore::FilledCell{0});
                  has_freed.give();
                },
                [&] {
                  if (one_in(2) && claim()) return;
                  has_freed.await();
                  SLUICE_EXPECT(claim());
                }});
}

SLUICE_MODEL(a_slot_has_one_holder_however_late_it_is_claimed, .random = 5'000) {
  test::OwnArena storage(detail::SlotShards::footprint(1, 1, test::OwnArena::plan()));
  detail::SlotShards shards(1, 1, storage.arena);
  platform::Plain<int> cell;
  const auto use = [&] {
    for (int round = 0; round != 3; ++round) {
      if (shards.claim(1, 0).empty()) continue;
      ++cell.write();
      shards.release(0);
    }
  };
  concurrently({use, use, use});
}

// Finishing another thread's call.

SLUICE_MODEL(a_frozen_pop_is_finished_by_others_and_costs_no_capacity, .random = 2'000, .bound = 1,
             .reaches = {"freeze"}) {
  Pool queue = any_pool(4, 1);
  fill(queue, {1, 2, 3, 4});
  Values got;
  const bool takes_many = one_in(2);
  with_one_frozen(
      [&] {
        if (!takes_many) return void(keep(queue.try_pop(), got));
        static_cast<void>(queue.pop_exactly(Collect{&got}, 3, std::chrono::seconds(0)));
      },
      {[&] {
        // More than a lap, so that the victim's writes come late to places that have been reused.
        for (int value = 5; value <= 12; ++value) {
          if (queue.size() == 4) keep(queue.try_pop(), got);
          SLUICE_EXPECT(try_push(queue, value) == ok);
        }
      }});
  expect_each_once(queue, got, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
}

SLUICE_MODEL(two_pops_and_a_push_hand_over_every_element_once, .random = 10'000, .bound = 1) {
  Pool queue = any_pool(4, 0);
  fill(queue, {1, 2});
  Values got;
  const auto pop_twice = [&] {
    keep(queue.try_pop(), got);
    keep(queue.try_pop(), got);
  };
  concurrently({pop_twice, pop_twice, [&] { fill(queue, {3, 4}); }});
  expect_each_once(queue, got, {1, 2, 3, 4});
}

// Batches too large for one draw (SHUFFLE6).

SLUICE_MODEL(a_reserved_batch_is_drawn_in_full_above_the_floor, .random = 5'000, .bound = 1,
             .reaches = {"all", "nothing"}) {
  Pool queue = any_pool(6, 1);
  fill(queue, {1, 2, 3, 4, 5});
  Values got;
  concurrently({
      [&] {
        const Transferred taken = queue.pop_exactly(Collect{&got}, 4, std::chrono::seconds(0));
        SLUICE_EXPECT(taken == Transferred{4, ok} || taken == Transferred{0, timeout});
        reached(taken.count == 4 ? "all" : "nothing");
      },
      [&] { keep(queue.try_pop(), got); },
      [&] { SLUICE_EXPECT(try_push(queue, 6) == ok && queue.size() >= 1); },
  });
  SLUICE_EXPECT(queue.size() >= 1);
  expect_each_once(queue, got, {1, 2, 3, 4, 5, 6});
}

SLUICE_MODEL(two_reserved_batches_each_get_their_number, .random = 5'000, .bound = 1) {
  Pool queue = any_pool(9, 0);
  fill(queue, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  Values got;
  const auto take_four = [&] { SLUICE_EXPECT(queue.pop_exactly(Collect{&got}, 4).count == 4); };
  concurrently({take_four, take_four, [&] {
                  const std::size_t size = queue.size();
                  SLUICE_EXPECT(size % 4 == 1 && keep(queue.try_pop(), got) == ok);
                }});
  expect_each_once(queue, got, {1, 2, 3, 4, 5, 6, 7, 8, 9});
}

// Only with every slot in use can the tail lap a place whose pop a helper is still finishing.
SLUICE_MODEL(a_late_helper_spares_a_place_that_the_tail_has_lapped, .random = 10'000) {
  BareRing ring(4, 13);
  for (const SlotIndex slot : {0U, 1U, 2U, 3U}) ring.push(slot);
  SLUICE_EXPECT(ring.earmark(4) == Outcome::ok);
  for (const SlotIndex slot : {4U, 5U, 6U}) ring.push(slot);
  const SlotIndex earlier = ring.pop();
  const SlotIndex latest = ring.pop();
  SLUICE_EXPECT(latest == 1);  // The seed is one with which this pop draws the first place.

  unsigned drawn = 0;
  const auto draw_earmarked = [&](std::size_t count) {
    detail::ShuffleRing::Draw some{};
    ring.draw_earmarked(count, some);
    for (const SlotIndex slot : some.drawn()) drawn |= 1U << slot;
  };
  concurrently({[&] { draw_earmarked(1); },
                [&] {
                  ring.push(latest);
                  ring.push(earlier);
                  ring.push(ring.pop());
                }});
  draw_earmarked(3);
  for (int left = 3; left != 0; --left) drawn |= 1U << ring.pop();
  SLUICE_EXPECT(drawn == 0b111'1111);
}

// The head comes round to the very word that it was when nothing was reserved.
SLUICE_MODEL(a_reservation_holds_while_the_places_go_all_the_way_round, .random = 4) {
  BareRing ring(5, choose(1000));
  for (const SlotIndex slot : {0U, 1U, 2U, 3U, 4U}) ring.push(slot);
  SlotIndex slot = ring.pop();
  SLUICE_EXPECT(ring.earmark(4) == Outcome::ok);
  for (int round = 0; round < 256; ++round) {
    ring.push(slot);
    slot = ring.pop();
    SLUICE_EXPECT(ring.draw_quickly(slot) != detail::FastPath::done);
  }
}

SLUICE_MODEL(a_reservation_wakes_a_producer, .random = 2'000, .bound = 1, .reaches = {"sleep"}) {
  Pool queue(4, 0, 0);
  fill(queue, {1, 2, 3, 4});
  Values got;
  concurrently({[&] { push(queue, 5); }, [&] { push(queue, 6); },
                [&] { SLUICE_EXPECT(queue.pop_exactly(Collect{&got}, 4).count == 4); }});
  expect_each_once(queue, got, {1, 2, 3, 4, 5, 6});
}

// Each by itself, as the thread may be suspended after either.
SLUICE_MODEL(reserving_and_drawing_each_wake_a_producer, .random = 2'000, .reaches = {"sleep"}) {
  BareRing ring(4, 0);
  for (const SlotIndex slot : {0U, 1U, 2U, 3U}) ring.push(slot);
  const auto reserve = [&] { SLUICE_EXPECT(ring.earmark(4) == Outcome::ok); };
  const bool draws = one_in(2);
  if (draws) {
    reserve();
    for (const SlotIndex slot : {4U, 5U, 6U}) ring.push(slot);
  }
  const auto has_room = [&] {
    BareRing::PushWindow window{};
    return ring.find_window(detail::Pusher::fresh, 1, window) == Outcome::ok;
  };
  const Wait for_ever;
  concurrently({[&] { SLUICE_EXPECT(detail::Waiter(for_ever).await(ring.room(), has_room) == ok); },
                [&] {
                  BareRing::Draw draw{};
                  draws ? ring.draw_earmarked(1, draw) : reserve();
                }});
}

SLUICE_MODEL(a_frozen_batch_of_all_there_is_stops_nobody_nor_the_end, .random = 2'000, .bound = 1,
             .reaches = {"freeze"}) {
  Pool queue = any_pool(5, 1);
  fill(queue, {1, 2, 3, 4, 5});
  Values got;
  with_one_frozen(
      [&] { static_cast<void>(queue.pop_exactly(Collect{&got}, 4, std::chrono::seconds(0))); },
      {[&] {
        for (int value = 6; value <= 14; ++value) {
          while (try_push(queue, value) != ok) {
            keep(queue.try_pop(), got);
            platform::yield();
          }
        }
        queue.close();
        SLUICE_EXPECT(drain(queue, got) == closed);
      }});
  expect_each_once(queue, got, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14});
}

// In the ring alone, where no slot that changes hands orders the push after the pop.
SLUICE_MODEL(a_snapshot_pairs_no_old_head_with_a_new_tail, .random = 5'000) {
  BareRing ring(4, choose(4));
  for (const SlotIndex slot : {0U, 1U}) ring.push(slot);
  Cue has_popped;
  concurrently({[&] {
                  static_cast<void>(ring.pop());
                  has_popped.give();
                },
                [&] {
                  has_popped.await();
                  ring.push(2);
                },
                [&] { SLUICE_EXPECT(ring.size() <= 2); }});
}

// Real pops look ahead; the checker's do not, so that they take fewer steps.
SLUICE_MODEL(a_prediction_names_only_real_slots, .random = 500) {
  BareRing ring(4, choose(4));
  for (const SlotIndex slot : {0U, 1U, 2U}) ring.push(slot);
  concurrently({[&] { ring.push(ring.pop()); },
                [&] {
                  detail::ShuffleRing::Draw upcoming{};
                  static_cast<void>(ring.is_time_to_predict());
                  ring.predict(upcoming);
                  for (const SlotIndex slot : upcoming.drawn()) SLUICE_EXPECT(slot < 3);
                }});
}

}  // namespace sluice::verify
