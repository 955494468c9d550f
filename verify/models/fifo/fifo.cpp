// FifoQueue as its users see it.

#include <sluice/fifo_queue.hpp>

#include "model.hpp"
#include "models/fifo/vyukov_ring.hpp"
#include "models/queue/queue_models.hpp"

namespace sluice::verify {
namespace {

FifoQueue<Tracked> make_fifo(std::size_t capacity) { return FifoQueue<Tracked>(capacity); }
VyukovRing make_vyukov(std::size_t capacity) { return VyukovRing(capacity); }

[[maybe_unused]] const bool kAdded = add_queue_models<make_fifo>();

}  // namespace

SLUICE_MODEL(the_progress_check_rejects_a_vyukov_ring, .bound = 0, .expected = Verdict::livelock) {
  QueueModels<make_vyukov>::a_frozen_push_or_pop_stops_nobody();
}

SLUICE_MODEL(pushes_that_take_turns_leave_in_that_order, .bound = 1) {
  FifoQueue<Tracked> queue(2);
  platform::Mutex turn;
  int next = 0;
  const auto push_next = [&] {
    const std::lock_guard guard(turn);
    push(queue, ++next);
  };
  Values got;
  concurrently({push_next, push_next, push_next,
                [&] { SLUICE_EXPECT(queue.pop_up_to(Collect{&got}, 3).count == 3); }});
  SLUICE_EXPECT(got == Values{1, 2, 3});
}

SLUICE_MODEL(an_overwrite_that_gives_up_leaves_its_room_to_a_waiting_push, .random = 3'000,
             .reaches = {"sleep"}) {
  FifoQueue<Tracked> queue(1);
  fill(queue, {1});
  concurrently({[&] { SLUICE_EXPECT(push(queue, 2) == Status::ok); },
                [&] {
                  try {
                    static_cast<void>(
                        queue.push_overwrite(Tracked(3), [](Tracked&& old) { throw old.value(); }));
                  } catch (int dropped) {
                    SLUICE_EXPECT(dropped == 1);
                  }
                }});
  SLUICE_EXPECT(queue.try_pop()->value() == 2);
}

SLUICE_MODEL(racing_pushes_fill_exactly_the_capacity, .bound = 2) {
  FifoQueue<Tracked> queue(2);
  int accepted = 0;
  const auto push_one = [&] {
    if (try_push(queue, 1) == Status::ok) ++accepted;
  };
  concurrently({push_one, push_one, push_one});
  SLUICE_EXPECT(accepted == 2 && queue.size() == 2);
}

}  // namespace sluice::verify
