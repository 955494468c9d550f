// Running out of memory, in each kind of stage.

#include "input/fixture.hpp"
#include "support/out_of_memory.hpp"

namespace sluice::test {
namespace {

const std::string kLongWord(40, 'x');  // Each copy allocates.

/// Six words through a map and then `last_stage`, of which the consumer takes up to `wanted`.
bool delivers(int wanted, auto last_stage) {
  Collections collections;
  const auto words =
      string_input_producer(collections, {kLongWord, kLongWord}, {.num_epochs = 3, .capacity = 2});
  const auto doubled =
      parallel_map(collections, words, [](const std::string& word) { return word + word; },
                   {.num_threads = 2, .capacity = 2, .capacity_bytes = 100});
  const Batches<std::string> batches = last_stage(collections, doubled);
  Coordinator coordinator;
  start_queue_runners(collections, coordinator);
  int taken = 0;
  for (const auto& batch : batches) {
    for (const std::string& word : batch) taken += word.size() == 80 ? 1 : 100;
    if (taken == wanted) return stage_report(collections).stages.size() == 3;
  }
  return false;
}

TEST(OutOfMemory, StagesDeliverEverythingOrThrow) {
  fail_each_allocation([] {
    return delivers(6, [](Collections& collections, const auto& words) {
      return shuffle_batch(collections, words,
                           {.batch_size = 2, .num_threads = 2, .min_after_dequeue = 2, .seed = 1});
    });
  });
}

TEST(OutOfMemory, StagesThatAreLeftEarlyAreStillStoppedAndJoined) {
  fail_each_allocation([] {
    return delivers(1, [](Collections& collections, const auto& words) {
      return batch(collections, words, {.batch_size = 1, .num_threads = 2, .capacity_bytes = 1});
    });
  });
}

// glibc raises its thresholds for the whole process when a large block is freed.
TEST(Allocations, MakingAStageFreesNoLargeBlock) {
  Collections collections;
  const long before = large_blocks_freed();
  const auto batches = batch(collections, count(0, 1), {.batch_size = 1 << 16});
  EXPECT_EQ(large_blocks_freed(), before);
}

}  // namespace
}  // namespace sluice::test
