#pragma once

#include <cstdint>
#include <stop_token>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// What is known of those who read a runner's queue, for its coordinator. Only stages tell it
/// anything, as only they see their readers. Its words publish no other data, so they are relaxed.
class Readership {
 public:
  /// Returns whether that is news.
  bool note_thread_of(const void* coordinator) noexcept { return note(coordinator_, coordinator); }
  void note_loop_on(const void* thread) noexcept { note(looping_thread_, thread); }
  /// Somebody has read who may do so again at any time.
  void note_outsider() noexcept {
    if (coordinator_.load(std::memory_order_relaxed) == kOthers) return;
    coordinator_.store(kOthers, std::memory_order_relaxed);
  }

  /// Whether it has had readers, and they were all threads of `coordinator` or loops on `thread`.
  [[nodiscard]] bool is_within(const void* coordinator, const void* thread) const noexcept {
    const Reader owner = coordinator_.load(std::memory_order_relaxed);
    const Reader looping = looping_thread_.load(std::memory_order_relaxed);
    return (owner != kNobody || looping != kNobody) && admits(owner, coordinator) &&
           admits(looping, thread);
  }

  /// No reader is left. The runner takes any cancel from now on for a stop, and then is stopped.
  void mark_gone() noexcept { gone_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool is_gone() const noexcept { return gone_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::stop_source& dismissal() noexcept { return dismissal_; }

  /// The error that ended the runner has reached somebody.
  void note_error_given() noexcept { error_given_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool was_error_given() const noexcept {
    return error_given_.load(std::memory_order_relaxed);
  }

 private:
  using Reader = std::uintptr_t;  // The address of the only one, or:
  static constexpr Reader kNobody = 0;
  static constexpr Reader kOthers = 1;

  static bool admits(Reader known, const void* reader) noexcept {
    return known == kNobody || known == reinterpret_cast<Reader>(reader);
  }

  static bool note(platform::Atomic<Reader>& readers, const void* address) noexcept {
    const auto reader = reinterpret_cast<Reader>(address);
    Reader known = readers.load(std::memory_order_relaxed);
    if (known == kNobody &&
        readers.compare_exchange_strong(known, reader, std::memory_order_relaxed)) {
      return true;
    }
    if (known != reader && known != kOthers) readers.store(kOthers, std::memory_order_relaxed);
    return false;
  }

  platform::Atomic<Reader> coordinator_{kNobody};
  platform::Atomic<Reader> looping_thread_{kNobody};
  platform::Atomic<bool> gone_{false};
  platform::Atomic<bool> error_given_{false};
  std::stop_source dismissal_;
};

}  // namespace sluice::detail
