#include "wait_list.hpp"

#include <bit>

#include <sluice/detail/util/bit_field.hpp>

namespace sluice::detail {
namespace {

using GroupField = BitField<std::uint32_t, 32, 32>;
using WaitersField = BitField<std::uint32_t, 0, 32>;

}  // namespace

/// An entry, with the nodes above it in its chunk's tree.
struct WaitList::Leaf {
  [[nodiscard]] WaitEntry& entry() const noexcept { return nodes[index].entry; }
  [[nodiscard]] std::size_t parent() const noexcept { return (size + index) / kFanOut; }

  /// How many entries from this one on certainly have no waiter.
  [[nodiscard]] std::size_t entries_to_skip() const noexcept {
    std::size_t span = 1;
    for (std::size_t node = parent(); node != 0; node /= kFanOut, span *= kFanOut) {
      // [wait-list]
      if (nodes[node].waiters_below.load(std::memory_order_seq_cst) != 0) break;
    }
    return span == 1 ? 0 : span - index % span;
  }

  Node* nodes;
  std::size_t size;
  std::size_t index;
};

void WaitList::free_chunks() noexcept {
  for (std::size_t chunk = count_chunks() - 1; chunk != 0; --chunk) {
    platform::unmap_array(nodes_of(chunk), size_of_chunk(chunk));
  }
}

bool WaitList::try_join(std::uint32_t group, bool may_take_over) noexcept {
  std::uint64_t word = group_and_count_.load(std::memory_order_relaxed);
  while (GroupField::unpack(word) == group ||
         (may_take_over && WaitersField::unpack(word) == 0)) {  // WAITLIST2
    const std::uint64_t joined = GroupField::pack(group) | (WaitersField::unpack(word) + 1);
    if (group_and_count_.compare_exchange_strong(word, joined,
                                                 std::memory_order_seq_cst,  // [wait-list]
                                                 std::memory_order_relaxed)) {
      return true;
    }
  }
  return false;
}

WaitEntry* WaitList::enlist(Waker& waker, Wake wake) noexcept {
  for (;;) {
    const std::size_t chunks = count_chunks();
    const std::size_t size = size_of_ring(chunks);
    if (waiters() > size / 2 && try_add_chunk(chunks)) continue;

    const std::size_t start = next_to_claim_.load(std::memory_order_relaxed);
    for (std::size_t position = start; position != start + size; ++position) {
      const Leaf leaf = leaf_at(position % size);
      if (!leaf.entry().try_claim()) continue;
      next_to_claim_.store(position % size + 1, std::memory_order_relaxed);
      for (std::size_t node = leaf.parent(); node != 0; node /= kFanOut) {
        // [wait-list]
        leaf.nodes[node].waiters_below.fetch_add(1, std::memory_order_seq_cst);
      }
      leaf.entry().list(waker, wake);
      return &leaf.entry();
    }
    if (try_add_chunk(chunks)) continue;
    group_and_count_.fetch_sub(1, std::memory_order_relaxed);
    return nullptr;
  }
}

bool WaitList::try_remove_waiter(const WaitEntry& entry) noexcept {
  for (std::size_t chunk = 0, chunks = count_chunks(); chunk != chunks; ++chunk) {
    Node* const nodes = nodes_of(chunk);
    const std::size_t index =
        (std::bit_cast<std::uintptr_t>(&entry) - std::bit_cast<std::uintptr_t>(nodes)) /
        sizeof(Node);
    if (index >= size_of_chunk(chunk)) continue;
    remove_waiter({nodes, size_of_chunk(chunk), index});
    return true;
  }
  return false;
}

void WaitList::notify(FunctionRef<std::size_t(std::uint32_t)> quota, FunctionRef<bool(Wake)> is_due,
                      FunctionRef<void()> on_delisted) noexcept {
  const std::uint64_t word = group_and_count_.load(std::memory_order_seq_cst);  // [wait-list]
  std::size_t wanted = WaitersField::unpack(word) == 0 ? 0 : quota(GroupField::unpack(word));
  if (wanted == 0) return;

  const std::size_t size = size_of_ring(count_chunks());
  // To wake all, start where the next waiter will go. From anywhere else, this loop could run into
  // waiters that it has woken and that have enlisted again.
  const std::size_t start =
      (wanted <= WaitersField::unpack(word) ? next_to_notify_ : next_to_claim_)
          .load(std::memory_order_relaxed);
  for (std::size_t position = start; position < start + size;) {
    const Leaf leaf = leaf_at(position % size);
    if (const std::size_t vacant = leaf.entries_to_skip(); vacant != 0) {
      position += vacant;
      continue;
    }
    const WaitEntry::Report report = leaf.entry().notify(is_due);
    const std::size_t after = position++ % size + 1;
    if (!report.notified && !report.delisted) continue;
    if (report.delisted) remove_waiter(leaf), on_delisted();
    next_to_notify_.store(after, std::memory_order_relaxed);
    if ((report.notified && --wanted == 0) || waiters() == 0) return;
  }
}

std::size_t WaitList::count_chunks() const noexcept {
  std::size_t chunks = 1;
  while (chunks != kMostChunks &&
         later_chunks_[chunks - 1].load(std::memory_order_seq_cst) != nullptr) {  // [wait-list]
    ++chunks;
  }
  return chunks;
}

// Relaxed, as this thread has seen the chunk in count_chunks().
WaitList::Node* WaitList::nodes_of(std::size_t chunk) noexcept {
  return chunk == 0 ? first_chunk_.data()
                    : later_chunks_[chunk - 1].load(std::memory_order_relaxed);
}

WaitList::Leaf WaitList::leaf_at(std::size_t position) noexcept {
  const std::size_t chunk = static_cast<unsigned>(std::bit_width(position / kFirstChunk));
  const std::size_t size = size_of_chunk(chunk);
  return {nodes_of(chunk), size, position % size};
}

// True too if another thread has just added it.
bool WaitList::try_add_chunk(std::size_t chunk) noexcept {
  if (chunk == kMostChunks) return false;
  Node* const nodes = platform::map_array<Node>(size_of_chunk(chunk));
  if (nodes == nullptr) return false;
  Node* none = nullptr;
  if (!later_chunks_[chunk - 1].compare_exchange_strong(none, nodes,
                                                        std::memory_order_seq_cst,  // [wait-list]
                                                        std::memory_order_relaxed)) {
    platform::unmap_array(nodes, size_of_chunk(chunk));
  }
  return true;
}

// No older than what this thread has seen by a seq_cst access, which is enough.
std::size_t WaitList::waiters() const noexcept {
  return WaitersField::unpack(group_and_count_.load(std::memory_order_relaxed));
}

void WaitList::remove_waiter(const Leaf& leaf) noexcept {
  for (std::size_t node = leaf.parent(); node != 0; node /= kFanOut) {
    leaf.nodes[node].waiters_below.fetch_sub(1, std::memory_order_relaxed);
  }
  group_and_count_.fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace sluice::detail
