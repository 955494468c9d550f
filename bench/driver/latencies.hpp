#pragma once

#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include "driver/suite.hpp"

namespace sluice::bench {

/// Counts times, to within 1%. Few cache lines are touched, however many times there are.
class Latencies {
 public:
  using Clock = std::chrono::steady_clock;

  void add(std::chrono::nanoseconds time) noexcept {
    const auto exact = static_cast<std::uint64_t>(time.count());
    const auto dropped_bits = static_cast<std::size_t>(std::bit_width(exact / kSteps));
    ++counts_[dropped_bits * kSteps + static_cast<std::size_t>(exact >> dropped_bits)];
  }

  void add(const Latencies& others) noexcept;

  /// Sets `p50_ns`, `p99_ns` and `p99.9_ns`, each after `prefix`.
  void record(benchmark::State& state, const std::string& prefix = "") const;

 private:
  static constexpr std::size_t kSteps = 256;

  [[nodiscard]] double nanoseconds_at(std::uint64_t per_mille) const noexcept;

  std::array<std::uint64_t, 64 * kSteps> counts_{};
};

}  // namespace sluice::bench
