#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/util/gap.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

class Segment;

/// A word has ten bits for a cell's number.
inline constexpr std::size_t kMostCellsPerSegment = platform::tuned(1020U, 3U);

/// A segment, and a number up to its size, in one word.
struct SegmentPosition {
  static constexpr std::uintptr_t kAlignment = std::bit_ceil(kMostCellsPerSegment + 1);

  [[nodiscard]] static SegmentPosition at(Segment* segment, std::size_t number) noexcept {
    return {std::bit_cast<std::uintptr_t>(segment) + number};
  }
  [[nodiscard]] Segment* segment() const noexcept {
    return std::bit_cast<Segment*>(bits & ~(kAlignment - 1));
  }
  [[nodiscard]] std::size_t number() const noexcept { return bits & (kAlignment - 1); }
  bool operator==(const SegmentPosition&) const = default;

  std::uintptr_t bits;
};

/// A stretch of an UnboundedQueue: cells that are each used once, and their order. As in the
/// bounded FIFO, a push fills its cells first and then appends the run with one CAS.
//
//   15              6 5       0
//  [ first cell + 1  |  last   ]     or 0 while vacant, or 1 once the segment is closed there
//
// SEGMENT1. Elements have consecutive offsets. A run's word lies at its first, so the word that
//     follows the last run is vacant or closed.
// SEGMENT2. A pop that stops within a run first writes a word for the rest. Racing pops write the
//     same value, and no push writes at that offset. So the head is always at a word.
//
// [segment-run] The words are seq_cst. That hands the elements from push to pop, makes `empty` true
// in real time, and is the push's half of the event's [sleep-or-see].
class Segment {
 public:
  static constexpr std::size_t kLongestRun = 64;

  /// How many segments, and how many elements, the queue had before this one.
  struct Origin {
    std::uint64_t number;
    std::uint64_t elements_before;
  };
  struct End {
    std::size_t offset;
    bool closed;
  };

  /// Its words and cells follow it, in one allocation. Throws std::bad_alloc.
  [[nodiscard]] SLUICE_API static Segment* create(std::size_t cell_count, const StoragePlan& plan);
  SLUICE_API static void destroy(Segment* segment, const StoragePlan& plan) noexcept;
  [[nodiscard]] static std::size_t bytes_for(std::size_t cell_count,
                                             const StoragePlan& plan) noexcept {
    return cells_offset(cell_count, plan) + cell_count * plan.cell.size;
  }

  /// Readies it for use, before it is shared. Its first `count` cells are filled already.
  void begin(Origin origin, std::size_t count) noexcept {
    origin_.write() = origin;
    word(0).store(count == 0 ? kVacant : word_of({0, count}), std::memory_order_relaxed);
    for (std::size_t i = 1, last = cell_count_; i <= last; ++i)
      word(i).store(kVacant, std::memory_order_relaxed);
    last_run_.store(0, std::memory_order_relaxed);
    next.store(0, std::memory_order_relaxed);
    unsettled_.store(cell_count_ + 1, std::memory_order_relaxed);
  }

  [[nodiscard]] const Origin& origin() const noexcept { return origin_.read(); }
  [[nodiscard]] void* cells() const noexcept { return cells_; }
  [[nodiscard]] std::size_t cell_count() const noexcept { return cell_count_; }

  /// False if it is closed. After true, the segment may be gone.
  [[nodiscard]] SLUICE_FAST_PATH bool append(SlotRun run) noexcept {
    for (End end = find_end(); !end.closed; end = find_end()) {
      // [last-run] release: pairs with find_end(); the runs before it are earlier in seq_cst order.
      last_run_.store(static_cast<Word>(end.offset), std::memory_order_release);
      platform::prefetch_to_write(&word(end.offset), platform::kCacheLine);
      if (write_at_end(end.offset, word_of(run))) [[likely]]
        return true;
    }
    return false;
  }

  /// Returns how many elements it has had.
  std::size_t close() noexcept {
    for (;;) {
      const End end = find_end();
      if (end.closed || write_at_end(end.offset, kClosed)) return end.offset;
    }
  }

  [[nodiscard]] SLUICE_FAST_PATH End find_end() const noexcept {
    for (std::size_t offset = last_run_.load(std::memory_order_acquire);;) {  // [last-run]
      const Word found = load_word(offset);
      if (found <= kClosed) return {offset, found == kClosed};
      offset += run_of(found).count;
    }
  }

  /// The cells of up to `most` elements from `offset` on, while they are adjacent.
  [[nodiscard]] SLUICE_FAST_PATH SlotRun gather(std::size_t offset, std::size_t most) noexcept {
    const Word first = load_word(offset);
    if (first <= kClosed) return {};
    SlotRun run = run_of(first);
    while (run.count < most) {
      const Word found = load_word(offset + run.count);
      if (found <= kClosed || run_of(found).first != run.end()) break;
      run.count += run_of(found).count;
    }
    if (run.count > most) {  // SEGMENT2. The CAS on the head publishes this store.
      word(offset + most)
          .store(word_of({run.first + most, run.count - most}), std::memory_order_relaxed);
    }
    return {run.first, std::min(run.count, most)};
  }
  [[nodiscard]] bool is_closed_at(std::size_t offset) const noexcept {
    return load_word(offset) == kClosed;
  }

  /// Counts off cells that no push will touch again. The tail counts as one more, until it leaves.
  void settle(std::size_t count) noexcept {
    // [settled] release: pairs with is_settled().
    unsettled_.fetch_sub(count, std::memory_order_release);
  }
  [[nodiscard]] bool is_settled() const noexcept {
    return unsettled_.load(std::memory_order_acquire) == 0;  // [settled]
  }

  /// Counts a borrowed element, for a caller whose hazard is then vacated.
  void pin() noexcept { pins_.fetch_add(1, std::memory_order_relaxed); }
  /// After this the segment may be gone. True if no pin is left.
  [[nodiscard]] bool unpin() noexcept {
    return pins_.fetch_sub(1, std::memory_order_release) == 1;  // [pinned] pairs with is_pinned().
  }
  [[nodiscard]] bool is_pinned() const noexcept {
    return pins_.load(std::memory_order_acquire) != 0;  // [pinned]
  }

  /// Once it is closed: the next segment, and how many free cells that began with.
  platform::Atomic<std::uintptr_t> next;
  platform::Plain<Segment*> next_retired;

 private:
  using Word = std::uint16_t;
  static constexpr Word kVacant = 0;
  static constexpr Word kClosed = 1;

  Segment(std::size_t cell_count, const StoragePlan& plan) noexcept;

  [[nodiscard]] static std::size_t cells_offset(std::size_t cell_count,
                                                const StoragePlan& plan) noexcept {
    const std::size_t end = sizeof(Segment) + (cell_count + 1) * sizeof(platform::Atomic<Word>);
    const std::size_t alignment = std::max(plan.cell.alignment, kLineBytes);
    return (end + alignment - 1) & ~(alignment - 1);
  }
  [[nodiscard]] platform::Atomic<Word>& word(std::size_t offset) const noexcept {
    return std::bit_cast<platform::Atomic<Word>*>(this + 1)[offset];
  }

  [[nodiscard]] static Word word_of(SlotRun run) noexcept {
    return static_cast<Word>((run.first + 1) * kLongestRun + run.count - 1);
  }
  [[nodiscard]] static SlotRun run_of(Word bits) noexcept {
    return {bits / kLongestRun - 1, bits % kLongestRun + 1};
  }

  [[nodiscard]] Word load_word(std::size_t offset, platform::Caller = {}) const noexcept {
    return word(offset).load(std::memory_order_seq_cst);  // [segment-run]
  }
  [[nodiscard]] bool write_at_end(std::size_t offset, Word bits, platform::Caller = {}) noexcept {
    Word vacant = kVacant;
    return word(offset).compare_exchange_strong(vacant, bits,
                                                std::memory_order_seq_cst,  // [segment-run]
                                                std::memory_order_relaxed);
  }

  // Every call reads the first cache line, pops write the second, and pushes what follows.
  void* cells_;
  std::size_t cell_count_;
  platform::Plain<Origin> origin_;
  Gap<16> to_the_second_line_;
  platform::Atomic<std::size_t> unsettled_;
  platform::Atomic<std::size_t> pins_{0};
  Gap<48> to_the_third_line_;
  platform::Atomic<Word>
      last_run_;  ///< A hint: the offset of a run, mostly the last, or of the end.
};

}  // namespace sluice::detail
