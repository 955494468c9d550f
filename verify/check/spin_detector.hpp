#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <sluice/detail/util/random.hpp>

namespace sluice::check {

/// Detects a loop that only another thread can end. The thread is back at the same place, reads the
/// same value, and has undone its own changes since then, as by unlocking a spin lock.
class SpinDetector {
 public:
  /// An atomic object went from one value to another.
  void changed(std::uint64_t object, std::uint64_t before, std::uint64_t after) {
    changes_ ^= mix(object, before) ^ mix(object, after);
  }
  /// An ordinary write, whose value is not known.
  void wrote() { changes_ = mix(changes_, 1); }

  /// Whether this makes several observations in a row that the thread has made before.
  [[nodiscard]] bool is_spinning(std::uint64_t place, std::uint64_t object, std::uint64_t value) {
    const std::uint64_t state = mix(mix(place, object), value ^ changes_);
    if (std::ranges::find(recent_, state) != recent_.end()) return ++repeats_ >= kRepeats;
    recent_[seen_++ % recent_.size()] = state;
    repeats_ = 0;
    return false;
  }

  [[nodiscard]] static std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
    return detail::Random(detail::Random(a).next() + b).next();
  }

 private:
  static constexpr unsigned kRepeats = 2;

  std::uint64_t changes_ = 0;  // A hash, in which a change and its reverse cancel out.
  unsigned repeats_ = 0;
  unsigned seen_ = 0;
  std::array<std::uint64_t, 16> recent_{};
};

}  // namespace sluice::check
