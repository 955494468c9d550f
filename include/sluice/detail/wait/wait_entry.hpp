#pragma once

#include <cstddef>
#include <cstdint>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

class Waker;

/// Which notifications wake a waiter.
///
/// Most waiters take turns within a *group*: all threads, or the tasks of one executor. One element
/// wakes one waiter of each group. A waiter that may wake and then take nothing, such as a
/// Pollable, takes no turn: it is woken in addition.
//
//         31            30     29                   0
//  [ has threshold | guessed | hash of the executor ]     all zeros for threads
//  [       1       |           threshold            ]
class Wake {
 public:
  /// In turn with the other threads.
  static const Wake in_turn;
  /// By every notification.
  static const Wake always;

  /// In turn with the other waiters of this `executor`, which must run, or stop, together.
  [[nodiscard]] static constexpr Wake on_executor(std::uint64_t executor) noexcept {
    const std::uint64_t mixed = (executor ^ executor >> 32) * platform::kGoldenRatio;
    return Wake(static_cast<std::uint32_t>((mixed >> 32) % (kGuessed - 1)) + 1);
  }
  /// As on_executor(), where different values may name the same executor. An event keeps only the
  /// first few such groups apart. Otherwise one element could wake a thousand tasks of one loop.
  [[nodiscard]] static constexpr Wake on_guessed_executor(std::uint64_t executor) noexcept {
    return Wake(kGuessed | on_executor(executor).bits_);
  }
  /// Moves a guessed executor into the one group that all the later ones share.
  [[nodiscard]] constexpr Wake merged() const noexcept {
    return takes_turns() && bits_ > kGuessed ? Wake(kGuessed) : *this;
  }
  /// By every notification, unless it says that fewer than `count` are available.
  [[nodiscard]] static constexpr Wake at_least(std::size_t count) noexcept {
    return Wake(kHasThreshold |
                static_cast<std::uint32_t>(count < kHasThreshold ? count : ~kHasThreshold));
  }

  [[nodiscard]] constexpr bool takes_turns() const noexcept { return bits_ < kHasThreshold; }
  /// Those who take no turns form one group.
  [[nodiscard]] constexpr std::uint32_t group() const noexcept {
    return takes_turns() ? bits_ : kHasThreshold;
  }
  [[nodiscard]] constexpr std::size_t threshold() const noexcept { return bits_ - group(); }

 private:
  friend class WaitEntry;
  static constexpr std::uint32_t kGuessed = 1U << 30;
  static constexpr std::uint32_t kHasThreshold = 1U << 31;

  constexpr explicit Wake(std::uint32_t bits) noexcept : bits_(bits) {}

  std::uint32_t bits_;
};

inline constexpr Wake Wake::in_turn{0};
inline constexpr Wake Wake::always = at_least(0);

/// Where one waiter is registered with one event. It belongs to the event, not to the waiter, so a
/// notifier that is suspended here keeps nobody from leaving. It starts as all zeros.
//
//   63    32 31         2      1         0
//  [  Wake  | references | notified | listed ]
//
// ENTRY1. The waiter has a reference until it leaves, and so has each notifier that is waking it.
//     Whoever drops the last one vacates the entry and releases the waker.
// ENTRY2. The first notifier sets `notified`. It counts the waiter as woken only if the waiter was
//     idle. One that is still registering, or already leaving, may be suspended there.
// ENTRY3. The entry stays `listed` until a wake() returns. So if a notifier is suspended before
//     that, the next one repeats the wake-up.
class WaitEntry {
 public:
  /// What leave() or notify() found.
  struct Report {
    /// From notify(): this call counts as having woken the waiter (ENTRY2). From leave(): some
    /// notifier has been here.
    bool notified = false;
    bool delisted = false;  ///< This call cleared `listed`, so its caller must lower the counts.
    Wake wake = Wake::always;
  };

  // For the waiter, in this order.
  [[nodiscard]] bool try_claim() noexcept;
  void list(Waker& waker, Wake wake) noexcept;
  [[nodiscard]] SLUICE_API bool is_notified() const noexcept;
  [[nodiscard]] Report leave() noexcept;

  /// Wakes the waiter, if one is listed and `is_due`.
  [[nodiscard]] Report notify(FunctionRef<bool(Wake)> is_due) noexcept;

  /// Chains the entries of one select(), which so needs no allocation. Only the waiter uses it.
  struct Link {
    WaitEntry* next;
    std::size_t operation;
  };
  platform::Plain<Link> link;

 private:
  using State = std::uint64_t;
  [[nodiscard]] static Wake wake_in(State state) noexcept;

  platform::Atomic<State> state_{0};
  platform::Plain<Waker*> waker_;
};

}  // namespace sluice::detail
