#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/util/random.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A generator for one choice. Counting round could fall into step with the caller's own loop.
[[nodiscard]] SLUICE_FAST_PATH inline Random random_for_choice() noexcept {
  auto& choices = platform::thread_hint<struct ChoicesMade>();
  const std::uint64_t made = choices.load(std::memory_order_relaxed);
  choices.store(made + 1, std::memory_order_relaxed);
  return Random(made +
                (std::uint64_t{platform::thread_hash()} << 32));  // Or all would start alike.
}

/// The numbers below `count` in a random order, in constant space. Each of any set of them is as
/// likely as the others to come first, which a random start and a fixed stride would not give.
class RandomOrder {
 public:
  RandomOrder(std::size_t count, Random random) noexcept : count_(count) {
    if (count > kMostListed) {
      for (std::uint64_t& key : keys_) key = random.next();
      return;
    }
    for (std::size_t i = 1; i < count; ++i) {  // Fisher and Yates, inside out.
      const auto other = static_cast<std::size_t>(random.below(i + 1));
      listed_[i] = listed_[other];
      listed_[other] = static_cast<std::uint8_t>(i);
    }
  }

  [[nodiscard]] std::size_t operator[](std::size_t place) const noexcept {
    if (count_ <= kMostListed) return listed_[place];
    // Cycle walking (Black and Rogaway, 2002): under two rounds on average.
    std::uint64_t number = place;
    do {
      number = permute(number);
    } while (number >= count_);
    return static_cast<std::size_t>(number);
  }

 private:
  /// Fewer bits than this are too few to mix.
  static constexpr std::size_t kMostListed = 64;

  /// A keyed bijection of the numbers that have no more bits than the last one.
  [[nodiscard]] std::uint64_t permute(std::uint64_t number) const noexcept {
    const auto bits = static_cast<unsigned>(std::bit_width(count_ - 1));
    for (const std::uint64_t key : keys_) {
      number = (number * (key | 1) + (key >> 32)) & (~std::uint64_t{0} >> (64 - bits));
      number ^= number >> (bits + 1) / 2;
    }
    return number;
  }

  std::size_t count_;
  std::array<std::uint8_t, kMostListed> listed_{};
  std::array<std::uint64_t, 4> keys_{};
};

}  // namespace sluice::detail
