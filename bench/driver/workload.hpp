#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "driver/suite.hpp"

namespace sluice::bench {

/// What a polling thread does after a failed try.
struct Backoff {
  unsigned pauses = 64;
  bool yields = false;

  void operator()() const noexcept;

  /// "@pause64" or "@yield": the suffix that makes a benchmark one variant of its subject.
  [[nodiscard]] std::string suffix() const;
};

/// Every polling subject is run with each of these, and the report keeps its best.
inline constexpr std::array<Backoff, 5> kBackoffs{{{1}, {8}, {64}, {512}, {64, true}}};

inline constexpr Backoff kSinglePause{.pauses = 1};

inline constexpr std::size_t kBatchSize = 64;

struct Workload {
  enum class Suspended { nobody, producer, consumer };

  unsigned producers = 1;
  unsigned consumers = 1;
  std::size_t capacity = 1024;
  std::size_t floor = 0;  ///< So many items go in beforehand, and the queue holds as many back.
  bool works = false;     ///< Whether each thread works between calls.
  Suspended suspended = Suspended::nobody;  ///< Needs two threads on that side.
  Backoff backoff{};

  /// For example "2P2C/8B/cap1024".
  [[nodiscard]] std::string name(std::string_view item) const;
};

using Run = void (*)(benchmark::State&, const Workload&);

/// 1P1C, 2P2C and 8P8C, then 4P4C, 16P16C, 32P32C and so on as the machine has cores for them.
[[nodiscard]] std::vector<Workload> balanced_workloads();

}  // namespace sluice::bench
