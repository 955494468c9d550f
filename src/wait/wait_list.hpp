#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/wait_entry.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The waiters of one group, in a ring of entries. Waiters take the next vacant entry and notifiers
/// follow them round, so waiters are woken more or less in order of arrival and none is passed
/// over.
///
/// It starts as all zeros, and fits in a page. It doubles when it is half full, by chunks of pages
/// from the system: malloc() could wait for a suspended thread. Every call is lock-free.
//
// WAITLIST1. A waiter is counted before it is listed and after it is delisted: in the list, and in
//     a tree of counts over its chunk. So a notifier may skip whatever has a count of zero, and
//     finds the next waiter in logarithmic time, however many there once were.
// WAITLIST2. The group shares a word with the list's count, and changes only while that is zero.
//
// [wait-list] seq_cst: raising a count or adding a chunk, and a notifier's look at either, are part
// of the event's [sleep-or-see].
class WaitList {
 public:
  /// Before it is unmapped, when nobody uses it.
  void free_chunks() noexcept;

  /// Counts a waiter in, if the list is its group's or, with `may_take_over`, is empty.
  [[nodiscard]] bool try_join(std::uint32_t group, bool may_take_over) noexcept;
  /// For one who has joined. Null, and it is counted out again, if the system has no memory.
  [[nodiscard]] WaitEntry* enlist(Waker& waker, Wake wake) noexcept;
  /// Counts out a waiter that delisted itself. False if the entry is not one of this list's.
  bool try_count_out(const WaitEntry& entry) noexcept;

  /// Wakes those that are due, until `quota(group)` of them count. Calls `on_delisted` for each.
  void notify(FunctionRef<std::size_t(std::uint32_t)> quota, FunctionRef<bool(Wake)> is_due,
              FunctionRef<void()> on_delisted) noexcept;

  platform::Atomic<WaitList*> next{nullptr};

 private:
  static constexpr std::size_t kFirstChunk = platform::tuned(64U, 2U);
  static constexpr std::size_t kMostChunks = platform::tuned(20U, 3U);
  static constexpr std::size_t kFanOut = platform::tuned(16U, 2U);

  /// A chunk's tree is laid out as a heap, with node `n` in slot `n`. The entries are its leaves,
  /// numbered from the chunk's size on.
  struct Slot {
    WaitEntry entry;
    platform::Atomic<std::uint32_t> waiters_below_node{0};
  };
  struct Place;

  /// Of the first so many chunks together.
  [[nodiscard]] static constexpr std::size_t size_of_ring(std::size_t chunks) noexcept {
    return kFirstChunk << chunks >> 1;
  }
  [[nodiscard]] static constexpr std::size_t size_of_chunk(std::size_t chunk) noexcept {
    return chunk == 0 ? kFirstChunk : size_of_ring(chunk);
  }
  [[nodiscard]] std::size_t count_chunks() const noexcept;
  [[nodiscard]] Slot* slots_of(std::size_t chunk) noexcept;
  [[nodiscard]] Place place_of(std::size_t position) noexcept;
  [[nodiscard]] bool try_add_chunk(std::size_t chunk) noexcept;
  [[nodiscard]] std::size_t waiters() const noexcept;
  void count_out(const Place& place) noexcept;

  platform::Atomic<std::uint64_t> group_and_count_{0};
  // Only speed and fairness depend on these two.
  platform::Atomic<std::size_t> next_to_claim_{0};
  platform::Atomic<std::size_t> next_to_notify_{0};
  std::array<platform::Atomic<Slot*>, kMostChunks - 1> later_chunks_;  // Null, as atomics start.
  std::array<Slot, kFirstChunk> first_chunk_;
};

}  // namespace sluice::detail
