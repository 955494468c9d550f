#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/queue/misuse.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// What only the producer, or only the consumer, of an SpscQueue uses.
///
/// The side is marked as busy while a handle is out, and unless NDEBUG is defined, during any call.
/// A call that finds the mark aborts. That takes no read-modify-write, so an overlap of a few
/// instructions may go unnoticed.
class SpscSide {
 public:
  /// Where the side is, and the adjacent cells that are known to be its own.
  struct Cursor {
    [[nodiscard]] std::size_t ahead() const noexcept { return end - slot; }
    void move_to(std::size_t next_slot, std::uint64_t next_count) noexcept {
      slot = next_slot;
      count = next_count;
    }
    /// Takes the next `cells`, as far as they are adjacent in a ring of this `length`.
    void grant(std::uint64_t cells, std::size_t length) noexcept {
      if (slot == length) slot = 0;
      end = slot + static_cast<std::size_t>(std::min<std::uint64_t>(cells, length - slot));
    }

    std::uint64_t count;
    std::size_t slot;
    std::size_t end;
  };

  [[nodiscard]] SLUICE_FAST_PATH Cursor& enter(const char* complaint) noexcept {
    if (kChecks && busy_.load(std::memory_order_relaxed)) [[unlikely]]
      abort_for(complaint);
    if constexpr (kMarksCalls) stay();
    return cursor();
  }
  [[nodiscard]] Cursor& cursor() noexcept { return cursor_.write(); }
  /// Beyond the call.
  SLUICE_FAST_PATH void stay() noexcept {
    if constexpr (kChecks) busy_.store(true, std::memory_order_relaxed);
  }
  /// Whatever NDEBUG says, since a program's files may differ in that.
  SLUICE_FAST_PATH void leave() noexcept {
    if constexpr (kChecks) busy_.store(false, std::memory_order_relaxed);
  }

 private:
  static constexpr bool kChecks =
      platform::tuned(true, false);  // The checker sees the race itself.
#ifdef NDEBUG
  static constexpr bool kMarksCalls = false;
#else
  static constexpr bool kMarksCalls = true;
#endif

  platform::Plain<Cursor> cursor_;
  platform::Atomic<bool> busy_{false};
};

}  // namespace sluice::detail
