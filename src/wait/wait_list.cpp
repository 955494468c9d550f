#include "wait_list.hpp"

#include <bit>

namespace sluice::detail {
namespace {

constexpr std::uint32_t group_in(std::uint64_t word) noexcept {
  return static_cast<std::uint32_t>(word >> 32);
}
constexpr std::uint32_t count_in(std::uint64_t word) noexcept {
  return static_cast<std::uint32_t>(word);
}

}  // namespace

/// An entry, with the nodes above it in its chunk's tree.
struct WaitList::Place {
  [[nodiscard]] WaitEntry& entry() const noexcept { return slots[index].entry; }
  [[nodiscard]] std::size_t parent() const noexcept { return (size + index) / kFanOut; }

  /// How many entries from this one on certainly have no waiter.
  [[nodiscard]] std::size_t vacant_stretch() const noexcept {
    std::size_t span = 1;
    for (std::size_t node = parent(); node != 0; node /= kFanOut, span *= kFanOut) {
      // [wait-list]
      if (slots[node].waiters_below_node.load(std::memory_order_seq_cst) != 0) break;
    }
    return span == 1 ? 0 : span - index % span;
  }

  Slot* slots;
  std::size_t size;
  std::size_t index;
};

void WaitList::free_chunks() noexcept {
  for (std::size_t chunk = count_chunks() - 1; chunk != 0; --chunk) {
    platform::unmap_array(slots_of(chunk), size_of_chunk(chunk));
  }
}

bool WaitList::try_join(std::uint32_t group, bool may_take_over) noexcept {
  std::uint64_t word = group_and_count_.load(std::memory_order_relaxed);
  while (group_in(word) == group || (may_take_over && count_in(word) == 0)) {  // WAITLIST2
    const std::uint64_t joined = std::uint64_t{group} << 32 | (count_in(word) + 1);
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
      const Place place = place_of(position % size);
      if (!place.entry().try_claim()) continue;
      next_to_claim_.store(position % size + 1, std::memory_order_relaxed);
      for (std::size_t node = place.parent(); node != 0; node /= kFanOut) {
        // [wait-list]
        place.slots[node].waiters_below_node.fetch_add(1, std::memory_order_seq_cst);
      }
      place.entry().list(waker, wake);
      return &place.entry();
    }
    if (try_add_chunk(chunks)) continue;
    group_and_count_.fetch_sub(1, std::memory_order_relaxed);
    return nullptr;
  }
}

bool WaitList::try_count_out(const WaitEntry& entry) noexcept {
  for (std::size_t chunk = 0, chunks = count_chunks(); chunk != chunks; ++chunk) {
    Slot* const slots = slots_of(chunk);
    const std::size_t index =
        (std::bit_cast<std::uintptr_t>(&entry) - std::bit_cast<std::uintptr_t>(slots)) /
        sizeof(Slot);
    if (index >= size_of_chunk(chunk)) continue;
    count_out({slots, size_of_chunk(chunk), index});
    return true;
  }
  return false;
}

void WaitList::notify(FunctionRef<std::size_t(std::uint32_t)> quota, FunctionRef<bool(Wake)> is_due,
                      FunctionRef<void()> on_delisted) noexcept {
  const std::uint64_t word = group_and_count_.load(std::memory_order_seq_cst);  // [wait-list]
  std::size_t wanted = count_in(word) == 0 ? 0 : quota(group_in(word));
  if (wanted == 0) return;

  const std::size_t size = size_of_ring(count_chunks());
  // A lap that wakes all begins where newcomers go, or it would meet those it woke coming back.
  const std::size_t start =
      (wanted <= count_in(word) ? next_to_notify_ : next_to_claim_).load(std::memory_order_relaxed);
  for (std::size_t position = start; position < start + size;) {
    const Place place = place_of(position % size);
    if (const std::size_t stretch = place.vacant_stretch(); stretch != 0) {
      position += stretch;
      continue;
    }
    const WaitEntry::Visit visit = place.entry().notify(is_due);
    const std::size_t after = position++ % size + 1;
    if (!visit.notified && !visit.delisted) continue;
    if (visit.delisted) count_out(place), on_delisted();
    next_to_notify_.store(after, std::memory_order_relaxed);
    if ((visit.notified && --wanted == 0) || waiters() == 0) return;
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

// For a chunk that this thread has counted.
WaitList::Slot* WaitList::slots_of(std::size_t chunk) noexcept {
  return chunk == 0 ? first_chunk_.data()
                    : later_chunks_[chunk - 1].load(std::memory_order_relaxed);
}

WaitList::Place WaitList::place_of(std::size_t position) noexcept {
  const std::size_t chunk = static_cast<unsigned>(std::bit_width(position / kFirstChunk));
  const std::size_t size = size_of_chunk(chunk);
  return {slots_of(chunk), size, position % size};
}

// True too if another thread has just added it.
bool WaitList::try_add_chunk(std::size_t chunk) noexcept {
  if (chunk == kMostChunks) return false;
  Slot* const slots = platform::map_array<Slot>(size_of_chunk(chunk));
  if (slots == nullptr) return false;
  Slot* none = nullptr;
  if (!later_chunks_[chunk - 1].compare_exchange_strong(none, slots,
                                                        std::memory_order_seq_cst,  // [wait-list]
                                                        std::memory_order_relaxed)) {
    platform::unmap_array(slots, size_of_chunk(chunk));
  }
  return true;
}

// No older than what this thread has seen by a seq_cst access, which is enough.
std::size_t WaitList::waiters() const noexcept {
  return count_in(group_and_count_.load(std::memory_order_relaxed));
}

void WaitList::count_out(const Place& place) noexcept {
  for (std::size_t node = place.parent(); node != 0; node /= kFanOut) {
    place.slots[node].waiters_below_node.fetch_sub(1, std::memory_order_relaxed);
  }
  group_and_count_.fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace sluice::detail
