#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

namespace sluice::verify {

/// The last `kLength` events of a schedule. Never allocates.
template <class Event, std::size_t kLength>
class History {
 public:
  void clear() { added_ = 0; }
  void add(const Event& event) { events_[added_++ % kLength] = event; }

  /// Oldest first.
  [[nodiscard]] std::span<const Event> latest() {
    if (added_ > kLength) {
      std::ranges::rotate(events_, events_.begin() + static_cast<std::ptrdiff_t>(added_ % kLength));
      added_ = kLength;
    }
    return {events_.data(), added_};
  }

 private:
  std::size_t added_ = 0;
  std::array<Event, kLength> events_{};
};

}  // namespace sluice::verify
