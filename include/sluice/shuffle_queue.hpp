#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <utility>

#include <sluice/basic_queue.hpp>
#include <sluice/detail/shuffle/shuffle_core.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>  // IWYU pragma: export
#include <sluice/wait.hpp>    // IWYU pragma: export

namespace sluice {

struct ShuffleOptions {
  /// Exactly how many elements fit: 1 to 25,000,000.
  std::size_t capacity = 0;
  /// The floor: no pop leaves fewer than this until the queue has ended. Below the capacity.
  std::size_t min_after_dequeue = 0;
  /// The same seed, capacity and calls give the same order on any machine. Default: a fresh one.
  std::optional<std::uint64_t> seed = std::nullopt;
  /// How many producers can fill storage without sharing cache lines. The order is not affected.
  std::size_t shards = 16;
};

/// A bounded shuffle buffer for any number of producers and consumers. Each pop is uniform over all
/// stored elements. Only the constructor allocates. The calls are in basic_queue.hpp; to them, a
/// queue that is down to its floor is `empty`.
///
/// `T` is any type whose move constructor and destructor are noexcept.
template <class T>
class ShuffleQueue : public BasicQueue<detail::ShuffleCore<T>> {
 public:
  using Options = ShuffleOptions;

  /// Throws std::invalid_argument, naming the option at fault.
  explicit ShuffleQueue(const ShuffleOptions& options)
      : ShuffleQueue(detail::ShuffleShape::checked(options.capacity, options.min_after_dequeue,
                                                   options.shards, sizeof(T)),
                     options.seed ? *options.seed : platform::fresh_seed()) {}

  [[nodiscard]] std::size_t min_after_dequeue() const noexcept { return this->core().floor(); }
  /// The seed that was given, or else the fresh one, with which a run can be repeated.
  [[nodiscard]] std::uint64_t seed() const noexcept { return seed_; }
  /// As many as were asked for, or fewer in a small queue: one for each 64 slots or part.
  [[nodiscard]] std::size_t shards() const noexcept { return this->core().shards(); }

 private:
  ShuffleQueue(const detail::ShuffleShape& shape, std::uint64_t seed)
      : BasicQueue<detail::ShuffleCore<T>>(std::in_place, shape, seed), seed_(seed) {}

  std::uint64_t seed_;
};

}  // namespace sluice

// size() is not how many elements a loop over the queue will yield.
template <class T>
inline constexpr bool std::ranges::disable_sized_range<sluice::ShuffleQueue<T>> = true;
