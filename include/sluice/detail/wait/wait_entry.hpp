#pragma once

#include <cstddef>
#include <cstdint>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

class Waker;

/// Which notifications wake a waiter.
///
/// Most waiters take turns within a *group*: the threads, or the tasks of one executor. The others
/// may check and take nothing although something is there, so they use up no turn.
class Wake {
 public:
  /// In turn with the other threads.
  static const Wake in_turn;
  /// By every notification.
  static const Wake always;

  /// In turn with the other waiters of this `executor`, which must run, or stop, together.
  [[nodiscard]] static constexpr Wake on_executor(std::uint64_t executor) noexcept {
    const std::uint64_t mixed = (executor ^ executor >> 32) * platform::kGoldenRatio;
    return Wake(static_cast<std::uint32_t>((mixed >> 32) % (kPresumed - 1)) + 1);
  }
  /// Likewise, but other values may name the same executor. So only the first few such groups are
  /// kept apart, or each of a thousand sessions on one loop would be woken for every element.
  [[nodiscard]] static constexpr Wake on_presumed_executor(std::uint64_t executor) noexcept {
    return Wake(kPresumed | on_executor(executor).bits_);
  }
  /// The same, but in the one group of those that are not kept apart.
  [[nodiscard]] constexpr Wake merged() const noexcept {
    return takes_turns() && bits_ > kPresumed ? Wake(kPresumed) : *this;
  }
  /// By every notification, unless it says that fewer than `count` are available.
  [[nodiscard]] static constexpr Wake at_least(std::size_t count) noexcept {
    return Wake(kThreshold | static_cast<std::uint32_t>(count < kThreshold ? count : ~kThreshold));
  }

  [[nodiscard]] constexpr bool takes_turns() const noexcept { return bits_ < kThreshold; }
  /// Those who take no turns are a group too.
  [[nodiscard]] constexpr std::uint32_t group() const noexcept {
    return takes_turns() ? bits_ : kThreshold;
  }
  [[nodiscard]] constexpr std::size_t threshold() const noexcept { return bits_ - group(); }

 private:
  friend class WaitEntry;
  static constexpr std::uint32_t kPresumed = 1U << 30;
  static constexpr std::uint32_t kThreshold = 1U << 31;

  constexpr explicit Wake(std::uint32_t bits) noexcept : bits_(bits) {}

  std::uint32_t bits_;
};

inline constexpr Wake Wake::in_turn{0};
inline constexpr Wake Wake::always = at_least(0);

/// Where one waiter is registered with one event. It belongs to the event, not to the waiter, so a
/// notifier that is suspended here keeps nobody from leaving. It starts as all zeros.
//
//   63    32 31      2      1         0
//  [  Wake  |  users   | notified | listed ]
//
// ENTRY1. The users are the waiter, until it leaves, and the notifiers that are waking it. The last
//     of them vacates the entry and releases the waker.
// ENTRY2. The first notifier sets `notified`. It counts the waiter as one that it has woken only if
//     that was idle: one that is still registering, or already leaving, may be suspended there.
// ENTRY3. The entry stays `listed` until a wake() returns, so the next notifier repeats one that
//     was suspended.
class WaitEntry {
 public:
  /// What a user's visit came to.
  struct Visit {
    /// To a notifier: by you, and it counts (ENTRY2). To the waiter: by anybody.
    bool notified = false;
    bool delisted = false;  ///< By you.
    Wake wake = Wake::always;
  };

  // For the waiter, in this order.
  [[nodiscard]] bool try_claim() noexcept;
  void list(Waker& waker, Wake wake) noexcept;
  [[nodiscard]] SLUICE_API bool is_notified() const noexcept;
  [[nodiscard]] Visit leave() noexcept;

  /// Wakes the waiter, if one is listed and `is_due`.
  [[nodiscard]] Visit notify(FunctionRef<bool(Wake)> is_due) noexcept;

  /// The waiter's own links, with which it can keep any number of entries without allocating.
  struct Link {
    WaitEntry* next;
    std::size_t choice;
  };
  platform::Plain<Link> link;

 private:
  using State = std::uint64_t;
  [[nodiscard]] static Wake wake_in(State state) noexcept;

  platform::Atomic<State> state_{0};
  platform::Plain<Waker*> waker_;
};

}  // namespace sluice::detail
