#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <ranges>

#include <sluice/basic_queue.hpp>
#include <sluice/detail/shuffle/shuffle_core.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>  // IWYU pragma: export
#include <sluice/wait.hpp>    // IWYU pragma: export

namespace sluice {

/// The options of a ShuffleQueue.
struct ShuffleOptions {
  /// Exactly how many elements fit: 1 to 25,000,000.
  std::size_t capacity = 0;
  /// The floor: no pop leaves fewer than this until the queue has ended. Below the capacity.
  std::size_t min_after_dequeue = 0;
  /// The same seed, capacity and calls give the same order on any machine. Default: a fresh one.
  std::optional<std::uint64_t> seed = std::nullopt;
  /// How many parts of the storage the producers are spread over. It does not affect the order.
  std::size_t shards = 16;
  /// As in QueueOptions.
  std::pmr::memory_resource* memory = nullptr;
  /// As in QueueOptions.
  bool real_time = false;
};

/// A bounded shuffle buffer for any number of producers and consumers. Each pop is uniform over all
/// stored elements. Only the constructor allocates. It has the calls of BasicQueue, to which
/// a queue that is down to its floor is `empty`.
template <class T>
class ShuffleQueue : public BasicQueue<T, detail::ShuffleCore> {
 public:
  /// What the constructor takes.
  using Options = ShuffleOptions;

  /// Makes an empty queue. Throws std::invalid_argument, naming the option at fault.
  explicit ShuffleQueue(const ShuffleOptions& options)
      : ShuffleQueue(options, options.seed ? *options.seed : platform::fresh_seed()) {}

  /// The floor: see ShuffleOptions::min_after_dequeue.
  [[nodiscard]] std::size_t min_after_dequeue() const noexcept {
    return this->internals().core().floor();
  }
  /// The seed that was given, or else the fresh one, with which a run can be repeated.
  [[nodiscard]] std::uint64_t seed() const noexcept { return seed_; }
  /// The number of shards: ShuffleOptions::shards, but no more than one for each 64 slots or part.
  [[nodiscard]] std::size_t shards() const noexcept { return this->internals().core().shards(); }

 private:
  ShuffleQueue(const ShuffleOptions& options, std::uint64_t seed)
      : BasicQueue<T, detail::ShuffleCore>(
            detail::ShuffleShape::checked(options.capacity, options.min_after_dequeue,
                                          options.shards, seed, sizeof(T)),
            {.memory = options.memory, .real_time = options.real_time}),
        seed_(seed) {}

  std::uint64_t seed_;
};

}  // namespace sluice

// size() is not how many elements a loop over the queue will yield.
template <class T>
inline constexpr bool std::ranges::disable_sized_range<sluice::ShuffleQueue<T>> = true;
