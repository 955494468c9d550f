// Elements that take other paths than Tracked does: plain bytes, and those that cannot be given
// back.

#include <array>
#include <chrono>
#include <exception>
#include <utility>

#include <sluice/fifo_queue.hpp>
#include <sluice/spsc_queue.hpp>
#include <sluice/unbounded_queue.hpp>

#include "model.hpp"
#include "models/queue/queue_calls.hpp"

namespace sluice::verify {
namespace {

using enum Status;

void hand_over_blocks(auto& queue) {
  std::array<int, 5> got{};
  concurrently({[&] { SLUICE_EXPECT(queue.push_many(std::array{1, 2, 3, 4, 5}).count == 5); },
                [&] {
                  SLUICE_EXPECT(queue.pop_up_to(got.data(), 2).count == 2);
                  SLUICE_EXPECT(queue.pop_exactly(got.data() + 2, 3).count == 3);
                }});
  SLUICE_EXPECT(got == std::array{1, 2, 3, 4, 5});
}

/// It cannot be assigned, and the move of a zero throws.
class Final {
 public:
  explicit Final(int value) noexcept : element_(value) {}
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): that is the subject here
  Final(Final&& other) : element_(std::move(other.value() == 0 ? throw 0 : other.element_)) {}

  [[nodiscard]] int value() const noexcept { return element_.value(); }

 private:
  Tracked element_;
};

/// Also checks that only `ok` takes the value from the caller.
Status push_final(auto& queue, int value, const Wait& wait = {}) {
  Final element(value);
  const Status status = queue.push(std::move(element), wait);
  // NOLINTNEXTLINE(bugprone-use-after-move): that is the subject here
  SLUICE_EXPECT(element.value() == (status == ok ? Tracked::kMovedFrom : value));
  return status;
}

void race_the_end(auto& queue) {
  const std::exception_ptr cause = std::make_exception_ptr(7);
  Values pushed;
  Values got;
  const auto push = [&](int value) {
    const Status status = push_final(queue, value);
    if (status == ok) pushed.push_back(value);
    SLUICE_EXPECT(status != cancelled || queue.cause() == cause);
    reached(status == ok ? "delivered" : "refused");
  };
  concurrently({[&] { push(1), push(2); }, [&] { push(3), push(4); }, [&] { drain(queue, got); },
                [&] { one_in(2) ? queue.close() : queue.cancel(cause); }});
  SLUICE_EXPECT(sorted(got) == sorted(pushed));
}

}  // namespace

SLUICE_MODEL(blocks_of_bytes_arrive_whole, .random = 3'000,
             .reaches = {"a block is copied in", "a block is copied out"}) {
  if (const unsigned kind = choose(3); kind == 0) {
    FifoQueue<int> queue(16);
    hand_over_blocks(queue);
  } else if (kind == 1) {
    SpscQueue<int> queue(16);
    hand_over_blocks(queue);
  } else {
    UnboundedQueue<int> queue;
    hand_over_blocks(queue);
  }
}

SLUICE_MODEL(a_final_move_is_delivered_however_the_queue_ends, .random = 10'000,
             .reaches = {"delivered", "refused", "sleep"}) {
  if (one_in(2)) {
    FifoQueue<Final> queue(1);
    race_the_end(queue);
  } else {
    UnboundedQueue<Final> queue;
    race_the_end(queue);
  }
}

SLUICE_MODEL(cancel_refuses_a_final_push_that_is_waiting, .random = 1'000, .bound = 2,
             .reaches = {"sleep"}) {
  FifoQueue<Final> queue(1);
  SLUICE_EXPECT(push_final(queue, 1) == ok);
  concurrently(
      {[&] { SLUICE_EXPECT(push_final(queue, 2) == cancelled); }, [&] { queue.cancel(); }});
}

SLUICE_MODEL(final_moves_fill_exactly_the_capacity, .random = 2'000, .bound = 1) {
  FifoQueue<Final> queue(2);
  int accepted = 0;
  const auto push = [&] {
    accepted += push_final(queue, 1, std::chrono::seconds(0)) == ok ? 1 : 0;
  };
  concurrently({push, push, push});
  SLUICE_EXPECT(accepted == 2 && queue.size() == 2);
}

SLUICE_MODEL(a_commit_beside_final_moves_uses_up_room, .random = 1'000, .bound = 1) {
  FifoQueue<Final> queue(2);
  concurrently({[&] {
                  auto cell = queue.reserve();
                  cell.emplace(1);
                  SLUICE_EXPECT(cell.commit() == ok);
                },
                [&] { SLUICE_EXPECT(push_final(queue, 2) == ok); }});
  SLUICE_EXPECT(push_final(queue, 3, std::chrono::seconds(0)) == timeout && queue.size() == 2);
}

SLUICE_MODEL(a_move_that_throws_leaves_its_room_to_a_waiting_push, .random = 3'000, .bound = 1,
             .reaches = {"sleep", "thrown"}) {
  FifoQueue<Final> queue(1);
  SLUICE_EXPECT(push_final(queue, 1) == ok);
  concurrently({[&] {
                  try {
                    push_final(queue, 0);
                  } catch (int) {
                    reached("thrown");
                  }
                },
                [&] { SLUICE_EXPECT(push_final(queue, 2) == ok && queue.pop()); },
                [&] { SLUICE_EXPECT(queue.pop().has_value()); }});
}

SLUICE_MODEL(a_frozen_final_move_stops_no_other_call, .random = 1'000, .bound = 1,
             .reaches = {"freeze"}) {
  FifoQueue<Final> queue(2);
  with_one_frozen([&] { push_final(queue, 1, std::chrono::seconds(0)); }, {[&] {
                    for (int value = 2; value != 9; ++value) {
                      SLUICE_EXPECT(push_final(queue, value) == ok && queue.try_pop());
                    }
                  }});
}

}  // namespace sluice::verify
