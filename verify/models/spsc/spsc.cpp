// SpscQueue, with the system's barrier and without it.

#include <cstddef>
#include <utility>

#include <sluice/spsc_queue.hpp>

#include "model.hpp"
#include "models/queue/generated_program.hpp"
#include "models/queue/queue_models.hpp"

namespace sluice::verify {
namespace {

using enum Status;

SpscQueue<Tracked> make_spsc(std::size_t capacity) {
  if (one_in(2)) platform::refuse_to_fence_all_threads();
  return SpscQueue<Tracked>(capacity, {.real_time = one_in(4)});
}

class DrawnSpsc : public SpscQueue<Tracked> {
 public:
  explicit DrawnSpsc(unsigned capacity) : SpscQueue(capacity) {
    for (unsigned used = choose(capacity); used != 0; --used) {
      SLUICE_EXPECT(try_push(Tracked(0)) == ok && try_pop());
    }
  }

  [[nodiscard]] test::Spec spec() const {
    return {.capacity = capacity(), .sharing = test::Sharing::one_each_side};
  }
};

[[maybe_unused]] const bool kAdded =
    add_queue_models<make_spsc, Lacks::sharing>(/*slack=*/1, /*random=*/4'000) &&
    add_generated_models<DrawnSpsc>(6'000, {"a call rests"});

}  // namespace

// A generated program orders the calls that do not overlap. Here only the queue orders anything.
SLUICE_MODEL(a_stream_arrives_in_order_and_wakes_both_sides, .random = 5'000, .bound = 1,
             .reaches = {"sleep", "system-wide fence"}) {
  auto queue = make_spsc(1 + choose(2));
  Values got;
  concurrently({[&] { SLUICE_EXPECT(push(queue, 1) == ok && push_many(queue, {2, 3}).count == 2); },
                [&] {
                  keep(queue.pop(), got);
                  SLUICE_EXPECT(queue.pop_exactly(Collect{&got}, 2).status == ok);
                }});
  SLUICE_EXPECT(got == Values{1, 2, 3});
}

SLUICE_MODEL(producer_consumer_and_closer_agree_on_the_last_element, .random = 20'000, .bound = 1,
             .reaches = {"delivered", "refused"}) {
  auto queue = make_spsc(2);
  Values pushed;
  Values got;
  concurrently({
      [&] {
        for (int value = 1; value <= 2 && try_push(queue, value) == ok; ++value) {
          pushed.push_back(value);
        }
      },
      [&] { queue.close(); },
      [&] {
        while (keep(queue.try_pop(), got) != closed) platform::yield();
      },
  });
  SLUICE_EXPECT(got == pushed && queue.empty());
  reached(pushed.size() == 2 ? "delivered" : "refused");
}

// A fence is a step too, and the five leave no room for one.
SLUICE_MODEL(try_calls_are_wait_free, .random = 2'000, .bound = 2) {
  if (one_in(2)) platform::refuse_to_fence_all_threads();
  SpscQueue<Tracked> queue(1);
  const auto thrice = [](auto call) {
    return [call] {
      for (int i = 0; i != 3; ++i) {
        const unsigned before = steps_taken();
        call();
        SLUICE_EXPECT(steps_taken() - before <= (platform::can_fence_all_threads() ? 5U : 9U));
      }
    };
  };
  concurrently({thrice([&] { try_push(queue, 1); }), thrice([&] { (void)queue.try_pop(); })});
}

SLUICE_MODEL(a_third_thread_sees_no_size_that_never_was, .random = 1'000, .bound = 2) {
  auto queue = make_spsc(2);
  concurrently({[&] { SLUICE_EXPECT(try_push(queue, 1) == ok && queue.try_pop()); },
                [&] { SLUICE_EXPECT(queue.size() <= 1); }});
}

}  // namespace sluice::verify
