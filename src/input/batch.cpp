#include <algorithm>
#include <limits>
#include <new>
#include <stdexcept>

#include <sluice/input/batch.hpp>
#include <sluice/input/shuffle_batch.hpp>

namespace sluice::detail {

// glibc gives free heap back to the kernel once it exceeds twice the largest block yet freed. A
// consumer that holds a batch and a copy of it would cross that line, and fault the pages in again,
// at every step. Freeing one larger block, untouched, moves the line.
void expect_batches_of(std::size_t bytes) noexcept {
  constexpr std::size_t kBatchesInHand = 4;
  constexpr std::size_t kMostBytes = 30 << 20;  // glibc ignores a block of 32 MiB or more.
  const std::size_t block = std::min(bytes, kMostBytes / kBatchesInHand) * kBatchesInHand;
  ::operator delete(::operator new(block, std::nothrow));
}

BatchPlan plan_batches(const BatchOptions& options, const char* function,
                       std::optional<std::size_t> joined, std::size_t floor) {
  constexpr std::size_t kDefaultBatches = 4;
  constexpr std::size_t kDefaultItems = 32;
  constexpr std::size_t kMostThreads = 1 << 16;
  constexpr std::size_t kMostItems = std::numeric_limits<std::size_t>::max() / 8;  // No overflow.

  const std::string name = options.name.empty() ? function : options.name;
  const auto require = [&](bool condition, const char* what) {
    if (!condition) throw std::invalid_argument("sluice: " + name + ": " + what);
  };
  require(options.batch_size != 0, "batch_size must be positive");
  require(options.batch_size <= kMostItems, "batch_size is impossibly large");
  require(floor <= kMostItems, "min_after_dequeue is impossibly large");
  require(options.num_threads != 0 && options.num_threads <= kMostThreads,
          "num_threads must be from 1 to 65536");
  require(joined != 0, "there must be at least one source");
  require(!joined || options.num_threads == 1, "num_threads does not apply; each source has one");
  require(options.capacity != 0, "capacity must be positive");
  require(!options.capacity || *options.capacity > floor, "capacity must exceed min_after_dequeue");

  const std::size_t capacity = options.capacity.value_or(
      floor + std::max(kDefaultBatches * options.batch_size, kDefaultItems));
  return {.name = name,
          .threads = joined.value_or(options.num_threads),
          .batch_size = options.batch_size,
          .allow_smaller_final_batch = options.allow_smaller_final_batch,
          .capacity = std::max(capacity, floor + options.batch_size),
          .floor = floor};
}

BatchPlan plan_batches(const ShuffleBatchOptions& options, const char* function,
                       std::optional<std::size_t> joined) {
  return plan_batches({.batch_size = options.batch_size,
                       .num_threads = options.num_threads,
                       .capacity = options.capacity,
                       .allow_smaller_final_batch = options.allow_smaller_final_batch,
                       .name = options.name},
                      function, joined, options.min_after_dequeue);
}

}  // namespace sluice::detail
