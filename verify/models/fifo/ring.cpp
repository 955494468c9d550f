// The ring's rare paths. Rings here have few spare slots and start just short of the wrap, so that
// a short schedule meets them all.

#include <cstddef>
#include <span>

#include <sluice/basic_queue.hpp>
#include <sluice/detail/fifo/ring.hpp>

#include "model.hpp"
#include "models/queue/generated_program.hpp"
#include "models/queue/queue_calls.hpp"

namespace sluice::verify {
namespace {

using enum Status;

class SmallQueue : public BasicQueue<detail::Ring<Tracked>> {
 public:
  /// The tickets wrap after `pushes_to_wrap` pushes, at most a lap.
  SmallQueue(std::size_t capacity, std::size_t spare, std::size_t pushes_to_wrap)
      : BasicQueue(std::in_place, detail::RingShape{capacity, spare, -1, 1 + choose(3)}) {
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
  program.expect_linearizable(test::Full::may_be_early);
}

}  // namespace

SLUICE_MODEL(single_calls_are_linearizable, .random = 60'000,
             .reaches = {"[shortage]", "a call rests"}) {
  run_generated(menu::kSingles, 3 + choose(2), 4);
}

SLUICE_MODEL(batches_are_linearizable, .random = 60'000,
             .reaches = {"[shortage]", "[link]", "a call rests"}) {
  run_generated(menu::kBatches, 3 + choose(2), 3);
}

SLUICE_MODEL(close_and_cancel_are_linearizable, .random = 60'000, .reaches = {"a call rests"}) {
  run_generated(menu::kEndings, 3 + choose(2), 2);
}

}  // namespace sluice::verify
