// The ring's rare paths: holes, revoked pushes and wrapping tickets. Rings here have few spare
// cells and start just short of the wrap, so that a short schedule meets them all.

#include <cstddef>
#include <span>

#include <sluice/basic_queue.hpp>
#include <sluice/detail/fifo/ring.hpp>

#include "model.hpp"
#include "models/queue/generated_program.hpp"
#include "models/queue/queue_calls.hpp"

namespace sluice::verify {
namespace {

using detail::Outcome;
using enum Status;

using Offer = detail::MoveOffer<Tracked>;

struct WatchedOffer : Offer {
  void take_back(std::size_t i, platform::Cell<Tracked>& cell) const noexcept {
    reached(i == 0 ? "revoked" : "revoked batch");
    Offer::take_back(i, cell);
  }
};

/// The shipped ring, which also notes the one condition under which `full` may come early.
class WatchedRing : public detail::Ring<Tracked> {
 public:
  using Ring::Ring;

  Outcome put_one(Offer offer, detail::Pusher pusher) noexcept {
    return watch(Ring::put_one(WatchedOffer{offer}, pusher));
  }
  detail::Attempt put(Offer offer, std::size_t most, detail::Pusher pusher) noexcept {
    const detail::Attempt made = Ring::put(WatchedOffer{offer}, most, pusher);
    return {made.count, watch(made.outcome)};
  }
  [[nodiscard]] bool ran_out_of_spares() const { return obstructed_; }

 private:
  Outcome watch(Outcome outcome) {
    if (outcome == Outcome::obstructed) reached("out of spares");
    obstructed_ |= outcome == Outcome::obstructed;
    return outcome;
  }

  bool obstructed_ = false;
};

class SmallQueue : public BasicQueue<WatchedRing> {
 public:
  /// The tickets wrap after `pushes_to_wrap` pushes, at most a lap.
  SmallQueue(std::size_t capacity, std::size_t spare, std::size_t pushes_to_wrap)
      : BasicQueue(std::in_place, detail::RingShape{capacity, spare, -1}) {
    for (std::size_t left = capacity + spare; left > pushes_to_wrap; --left) {
      SLUICE_EXPECT(try_push(Tracked(0)) == ok && try_pop());
    }
  }
  using BasicQueue::core;
};

void run_generated(std::span<const test::Op> menu, unsigned threads, unsigned calls_each) {
  const unsigned capacity = 1 + choose(4);
  const unsigned spare = 1 + choose(2);
  SmallQueue queue(capacity, spare, 1 + choose(capacity + spare));
  GeneratedProgram program(queue, {.capacity = capacity}, menu);
  program.run(threads, calls_each);
  program.expect_linearizable(queue.core().ran_out_of_spares() ? test::Full::may_be_early
                                                               : test::Full::exact);
}

}  // namespace

SLUICE_MODEL(a_revoked_push_starts_again_and_is_delivered_once, .bound = 4,
             .reaches = {"revoked"}) {
  SmallQueue queue(2, 1, 1);
  Values got;
  concurrently({[&] { SLUICE_EXPECT(push(queue, 1) == ok); },
                [&] { SLUICE_EXPECT(push(queue, 2) == ok && keep(queue.try_pop(), got) == ok); }});
  take_the_rest(queue, got);
  SLUICE_EXPECT(sorted(got) == Values{1, 2});
}

SLUICE_MODEL(a_revoked_batch_falls_whole_and_keeps_its_order, .bound = 4,
             .reaches = {"revoked batch"}) {
  SmallQueue queue(3, 1, 3);
  Values got;
  concurrently({[&] { SLUICE_EXPECT(push_many(queue, {1, 2}).count == 2); },
                [&] { SLUICE_EXPECT(push(queue, 9) == ok && keep(queue.try_pop(), got) == ok); }});
  take_the_rest(queue, got);
  SLUICE_EXPECT(std::erase(got, 9) == 1 && got == Values{1, 2});
}

SLUICE_MODEL(a_hole_costs_no_capacity_and_splits_no_exact_batch, .bound = 3,
             .reaches = {"went a lap around a pop"}) {
  SmallQueue queue(2, 1, 2);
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

SLUICE_MODEL(single_calls_are_linearizable, .random = 60'000,
             .reaches = {"revoked", "out of spares", "a call rests"}) {
  run_generated(menu::kSingles, 3 + choose(2), 4);
}

SLUICE_MODEL(batches_are_linearizable, .random = 60'000,
             .reaches = {"revoked batch", "out of spares", "a call rests"}) {
  run_generated(menu::kBatches, 3 + choose(2), 3);
}

SLUICE_MODEL(close_and_cancel_are_linearizable, .random = 60'000,
             .reaches = {"revoked", "a call rests"}) {
  run_generated(menu::kEndings, 3 + choose(2), 2);
}

}  // namespace sluice::verify
