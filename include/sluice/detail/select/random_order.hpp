#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/util/random.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A generator for one call. Round-robin could fall into step with the caller's own loop.
[[nodiscard]] SLUICE_FAST_PATH inline Random random_for_select() noexcept {
  auto& calls = platform::thread_hint<struct SelectCalls>();
  const std::uint64_t made = calls.load(std::memory_order_relaxed);
  calls.store(made + 1, std::memory_order_relaxed);
  const std::uint64_t threads_own_start = std::uint64_t{platform::thread_hash()} << 32;
  return Random(threads_own_start + made);
}

/// The numbers below `count` in a random order, in constant space. Each of any set of them is as
/// likely as the others to come first, which a random start and a fixed stride would not give.
class RandomOrder {
 public:
  RandomOrder(std::size_t count, Random random) noexcept : count_(count) {
    if (count > kMostInTable) {
      for (std::uint64_t& key : keys_) key = random.next();
      return;
    }
    for (std::size_t i = 1; i < count; ++i) {  // Fisher and Yates, inside out.
      const auto other = static_cast<std::size_t>(random.below(i + 1));
      table_[i] = table_[other];
      table_[other] = static_cast<std::uint8_t>(i);
    }
  }

  [[nodiscard]] std::size_t operator[](std::size_t position) const noexcept {
    if (count_ <= kMostInTable) return table_[position];
    // Cycle walking (Black and Rogaway, 2002): under two rounds on average.
    std::uint64_t number = position;
    do {
      number = permute(number);
    } while (number >= count_);
    return static_cast<std::size_t>(number);
  }

 private:
  /// Up to this count the order is a shuffled table, as permute() would have too few bits to mix.
  static constexpr std::size_t kMostInTable = 64;

  /// A keyed bijection of the numbers that have no more bits than `count_ - 1`. Each round is an
  /// odd multiplication, an addition and a xorshift, all of which can be undone.
  [[nodiscard]] std::uint64_t permute(std::uint64_t number) const noexcept {
    const auto bits = static_cast<unsigned>(std::bit_width(count_ - 1));
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - bits);
    for (const std::uint64_t key : keys_) {
      number = (number * (key | 1) + (key >> 32)) & mask;
      number ^= number >> (bits + 1) / 2;
    }
    return number;
  }

  std::size_t count_;
  std::array<std::uint8_t, kMostInTable> table_{};
  std::array<std::uint64_t, 4> keys_{};
};

}  // namespace sluice::detail
