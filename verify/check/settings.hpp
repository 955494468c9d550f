#pragma once

// The SLUICE_CHECK_* variables, which docs/checking.md describes.

#include <cstdint>
#include <optional>

namespace sluice::check {

struct Settings {
  static constexpr std::uint64_t kDefaultSchedules = 10'000;
  static constexpr std::uint64_t kMostJobs = 256;
  static constexpr std::uint64_t kLongestHistory = 4096;

  std::optional<std::uint64_t> schedules{};
  std::optional<std::uint64_t> replay{};
  std::optional<std::uint64_t> bound{};
  std::optional<std::uint64_t> history{};
  std::uint64_t first = 1;
  std::uint64_t jobs = 1;
  std::uint64_t steps = 1'000'000;
  std::uint64_t stall = 4;  ///< In seconds.

  /// The settings that a replay must repeat, as "NAME=VALUE " for each.
  char replay_prefix[256] = "";
};

inline constinit Settings settings;

/// Refuses a name that it does not know, and a value out of range.
void read_settings();

}  // namespace sluice::check
