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
  /// Call it before the list is unmapped, when nobody uses it.
  void free_chunks() noexcept;

  /// Counts a waiter in, if the list is its group's or, with `may_take_over`, is empty.
  [[nodiscard]] bool try_join(std::uint32_t group, bool may_take_over) noexcept;
  /// Lists a waiter that has joined. Without memory it undoes the join, and returns null.
  [[nodiscard]] WaitEntry* enlist(Waker& waker, Wake wake) noexcept;
  /// Lowers the counts for a waiter that delisted itself. False if the entry is another list's.
  bool try_remove_waiter(const WaitEntry& entry) noexcept;

  /// Wakes the waiters that are due, until `quota(group)` of them count as woken (ENTRY2). It calls
  /// `on_delisted` for each that it delists.
  void notify(FunctionRef<std::size_t(std::uint32_t)> quota, FunctionRef<bool(Wake)> is_due,
              FunctionRef<void()> on_delisted) noexcept;

  platform::Atomic<WaitList*> next{nullptr};

 private:
  static constexpr std::size_t kFirstChunk = platform::tuned(64U, 2U);
  static constexpr std::size_t kMostChunks = platform::tuned(20U, 3U);
  static constexpr std::size_t kFanOut = platform::tuned(16U, 2U);

  /// A chunk's tree is laid out as a heap, with inner node `n` at index `n`. The entries are its
  /// leaves, numbered from the chunk's size on. So each Node holds one of each.
  struct Node {
    WaitEntry entry;
    platform::Atomic<std::uint32_t> waiters_below{0};
  };
  struct Leaf;

  /// The size of the first `chunks` together. Each chunk after the first doubles it.
  [[nodiscard]] static constexpr std::size_t size_of_ring(std::size_t chunks) noexcept {
    return (kFirstChunk << chunks) / 2;
  }
  [[nodiscard]] static constexpr std::size_t size_of_chunk(std::size_t chunk) noexcept {
    return chunk == 0 ? kFirstChunk : size_of_ring(chunk);
  }
  [[nodiscard]] std::size_t count_chunks() const noexcept;
  [[nodiscard]] Node* nodes_of(std::size_t chunk) noexcept;
  [[nodiscard]] Leaf leaf_at(std::size_t position) noexcept;
  [[nodiscard]] bool try_add_chunk(std::size_t chunk) noexcept;
  [[nodiscard]] std::size_t waiters() const noexcept;
  void remove_waiter(const Leaf& leaf) noexcept;

  platform::Atomic<std::uint64_t> group_and_count_{0};
  // Only speed and fairness depend on these two.
  platform::Atomic<std::size_t> next_to_claim_{0};
  platform::Atomic<std::size_t> next_to_notify_{0};
  std::array<platform::Atomic<Node*>, kMostChunks - 1> later_chunks_;  // Null, as atomics start.
  std::array<Node, kFirstChunk> first_chunk_;
};

}  // namespace sluice::detail
