// UnboundedQueue. Here the first segment has 2 cells and the others 3, a block has 2 hazards, and
// the store keeps one spare. So a short schedule both reuses segments and frees them, on Relacy's
// heap.

#include <cstddef>
#include <functional>

#include <sluice/unbounded_queue.hpp>

#include "model.hpp"
#include "models/queue/generated_program.hpp"
#include "models/queue/queue_models.hpp"

namespace sluice::verify {
namespace {

using enum Status;

/// Starts anywhere in its first segment.
class DrawnChain : public UnboundedQueue<Tracked> {
 public:
  explicit DrawnChain(std::size_t /*scale*/ = 0) {
    for (unsigned used = choose(4); used != 0; --used) {
      SLUICE_EXPECT(try_push(Tracked(0)) == ok && try_pop());
    }
  }

  static constexpr unsigned kLargestScale = 4;
  [[nodiscard]] static test::Spec spec() { return {.capacity = test::Spec::kUnbounded}; }
};

DrawnChain make_chain(std::size_t /*capacity*/) { return DrawnChain(); }

[[maybe_unused]] const bool kAdded =
    add_queue_models<make_chain, Lacks::a_bound>(/*slack=*/1, /*random=*/3'000) &&
    add_generated_models<DrawnChain>(10'000, {"three are frozen"});

/// Freezes `victim` twice. Each time, elements go through until its segments may be in use again.
/// The size meanwhile stays within one of what it was. Returns all that came out.
Values outrun(DrawnChain& queue, Values& pushed, std::function<void()> victim) {
  Values got;
  const unsigned thread = start_thread(std::move(victim));
  for (int pause = 0; pause != 2; ++pause) {
    allow_freezing(thread);
    await_quiet();
    for (unsigned rounds = choose(13); rounds != 0; --rounds) {
      fill(queue, {pushed.emplace_back(100 + static_cast<int>(pushed.size()))});
      SLUICE_EXPECT(keep(queue.try_pop(), got) == ok);
    }
    thaw(thread);
  }
  join_thread(thread);
  take_the_rest(queue, got);
  return got;
}

}  // namespace

SLUICE_MODEL(a_late_push_is_not_misled_by_a_reused_segment, .random = 3'000,
             .reaches = {"freeze", "[spare]"}) {
  DrawnChain queue;
  Values pushed{1};
  const Values got = outrun(queue, pushed, [&] { fill(queue, {1}); });
  SLUICE_EXPECT(sorted(got) == pushed);
}

SLUICE_MODEL(a_late_size_is_not_misled_by_a_reused_segment, .random = 6'000,
             .reaches = {"freeze", "[spare]"}) {
  DrawnChain queue;
  Values pushed;
  outrun(queue, pushed, [&] { SLUICE_EXPECT(queue.size() <= 1); });
}

SLUICE_MODEL(a_late_pop_exactly_touches_no_freed_segment, .random = 3'000,
             .reaches = {"freeze", "[retired-below]"}) {
  DrawnChain queue;
  Values pushed{1, 2, 3, 4, 5, 6, 7};
  fill(queue, pushed);
  Values batch;
  Values got = outrun(queue, pushed, [&] {
    SLUICE_EXPECT(queue.pop_exactly(Collect{&batch}, 1 + choose(7)).status == ok);
  });
  SLUICE_EXPECT(batch == sorted(batch));
  got.insert(got.end(), batch.begin(), batch.end());
  SLUICE_EXPECT(sorted(got) == pushed);
}

SLUICE_MODEL(size_counts_no_element_whose_pop_has_returned, .random = 500, .bound = 2) {
  DrawnChain queue;
  fill(queue, {1});
  Cue has_popped;
  concurrently({[&] {
                  SLUICE_EXPECT(queue.try_pop().has_value());
                  has_popped.give();
                },
                [&] {
                  has_popped.await();
                  SLUICE_EXPECT(queue.empty());
                }});
}

// The newcomer has seen nothing of the stream, so each of its loads is as stale as it may be.
SLUICE_MODEL(a_newcomer_is_led_to_no_freed_segment, .random = 6'000, .reaches = {"[spare]"}) {
  DrawnChain queue;
  const unsigned stream = start_thread([&] {
    for (int round = 0; round != 5; ++round) {
      fill(queue, {1, 2});
      SLUICE_EXPECT(queue.try_pop() && queue.try_pop());
    }
  });
  for (unsigned rounds = choose(12); rounds != 0; --rounds) {
    for (unsigned steps = 0; steps != 8; ++steps) platform::yield();
  }
  SLUICE_EXPECT(queue.size() <= 2);
  join_thread(stream);
}

SLUICE_MODEL(a_borrowed_element_keeps_its_segment, .random = 5'000, .reaches = {"[pinned]"}) {
  DrawnChain queue;
  fill(queue, {1});
  const auto borrow = [&] {
    if (const auto item = queue.try_borrow()) SLUICE_EXPECT(item->value() > 0);
  };
  concurrently({borrow, [&] {
                  for (int value = 2; value != 9; ++value) fill(queue, {value}), borrow();
                }});
}

// Each thread goes through several segments, so that any of them may free or reuse another's.
SLUICE_MODEL(segments_are_freed_only_after_their_last_use, .random = 8'000,
             .reaches = {"[spare]", "[retired]", "after"}) {
  DrawnChain queue;
  int last = 0;
  Values got;
  const auto work = [&] {
    for (int round = 0; round != 3; ++round) {
      Values values(1 + choose(4));
      for (int& value : values) value = ++last;
      SLUICE_EXPECT(push_many(queue, values).status == ok);
      const Transferred taken = one_in(2) ? queue.pop_exactly(Collect{&got}, values.size())
                                          : queue.try_pop_many(Collect{&got}, values.size());
      SLUICE_EXPECT(taken == Transferred{values.size(), ok});
    }
  };
  concurrently({work, work, work});
  got = sorted(got);
  SLUICE_EXPECT(std::ssize(got) == last && std::ranges::adjacent_find(got) == got.end());
}

}  // namespace sluice::verify
