#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/queue/misuse.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// What only the producer, or only the consumer, of an SpscQueue uses: how many cells it has been
/// through, and the adjacent ones that it may use next.
///
/// It also catches a second user of the same side. The next cell is marked while a handle holds it,
/// and unless NDEBUG is defined, while any call does. A call that finds the mark aborts. That takes
/// no read-modify-write, so an overlap of a few instructions may go unnoticed.
class SpscSide {
 public:
  using Count = std::uint64_t;

  [[nodiscard]] Count count() const noexcept { return cursor_.read().count; }
  [[nodiscard]] std::size_t slot() const noexcept {
    return static_cast<std::size_t>(count() - cursor_.read().lap);
  }
  /// How many cells it may use before it must ask for more with grant().
  [[nodiscard]] std::size_t ahead() const noexcept {
    return static_cast<std::size_t>(cursor_.read().limit - count());
  }
  /// This leaves any mark behind.
  void advance_to(Count count) noexcept { cursor_.write().count = count; }

  /// Takes the cells up to `limit`, as far as they are adjacent in a ring of this `length`.
  void grant(Count limit, std::size_t length) noexcept {
    Cursor& cursor = cursor_.write();
    if (slot() == length) cursor.lap = cursor.count;
    cursor.limit = cursor.granted = std::min(limit, cursor.lap + length);
  }

  /// For a handle. No cell is ahead until let_go(), so only a call that asks for more need look for
  /// the mark.
  SLUICE_FAST_PATH void hold() noexcept {
    mark(count());
    cursor_.write().limit = count();
  }
  SLUICE_FAST_PATH void let_go() noexcept { cursor_.write().limit = cursor_.read().granted; }

  SLUICE_FAST_PATH void expect_no_mark(const char* complaint) const noexcept {
    if (kChecks && marked_.load(std::memory_order_relaxed) == count()) [[unlikely]]
      abort_for(complaint);
  }
  SLUICE_FAST_PATH void mark_in_debug([[maybe_unused]] const char* complaint) noexcept {
#ifndef NDEBUG
    expect_no_mark(complaint);
    mark(count());
#endif
  }
  void unmark() noexcept { mark(kNone); }

 private:
  // The model checker sees the race itself.
  static constexpr bool kChecks = platform::tuned(true, false);
  static constexpr Count kNone = ~Count{0};

  struct Cursor {
    Count count;
    Count limit;
    Count granted;  ///< The limit while no handle holds a cell.
    Count lap;      ///< The count at the ring's first cell.
  };

  SLUICE_FAST_PATH void mark(Count count) noexcept {
    if constexpr (kChecks) marked_.store(count, std::memory_order_relaxed);
  }

  platform::Plain<Cursor> cursor_;
  platform::Atomic<Count> marked_{kNone};
};

}  // namespace sluice::detail
