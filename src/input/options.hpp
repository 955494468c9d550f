#pragma once

// Checks that the options of all stages share. Each throws std::invalid_argument.

#include <cstddef>
#include <stdexcept>
#include <string>

namespace sluice::detail {

inline void require_of(const std::string& stage, bool condition, const char* what) {
  if (!condition) throw std::invalid_argument("sluice: " + stage + ": " + what);
}

inline void require_thread_count(const std::string& stage, std::size_t threads) {
  constexpr std::size_t kMostThreads = 1 << 16;
  require_of(stage, threads != 0 && threads <= kMostThreads, "num_threads must be from 1 to 65536");
}

}  // namespace sluice::detail
