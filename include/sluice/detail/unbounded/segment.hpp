#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <sluice/detail/queue/core.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// About 32 kB of elements, and no more than a word can number.
template <class T>
inline constexpr std::size_t kCellsPerSegment =
    platform::tuned(std::clamp<std::size_t>(32'768 / sizeof(T), 4, 1020), 3);

template <class T>
class Segment;

/// A segment, and a number up to its size, in one word.
template <class T>
struct SegmentPosition {
  static constexpr std::uintptr_t kAlignment = std::bit_ceil(kCellsPerSegment<T> + 1);

  [[nodiscard]] static SegmentPosition at(Segment<T>* segment, std::size_t offset) noexcept {
    return {std::bit_cast<std::uintptr_t>(segment) + offset};
  }
  [[nodiscard]] Segment<T>* segment() const noexcept {
    return std::bit_cast<Segment<T>*>(bits & ~(kAlignment - 1));
  }
  [[nodiscard]] std::size_t offset() const noexcept { return bits & (kAlignment - 1); }
  bool operator==(const SegmentPosition&) const = default;

  std::uintptr_t bits;
};

/// A stretch of an UnboundedQueue: cells that are each used once, and their order. As in the
/// bounded FIFO, a push fills its cells first and then appends the run with one CAS.
//
//   15              6 5       0
//  [ first cell + 1  |  last   ]     or 0 while vacant, or 1 once the segment is closed there
//
// N1. Elements have consecutive offsets. A run's word lies at its first, so the word that follows
//     the last run is vacant or closed.
// N2. A pop that stops within a run first writes a word for the rest. All would write the same, and
//     nobody else comes to that offset. So the head is always at a word.
//
// [segment-run] The words are seq_cst. That hands the elements from push to pop, makes `empty` true
// in real time, and is the push's half of the event's [sleep-or-see].
template <class T>
class alignas(std::max<std::size_t>({SegmentPosition<T>::kAlignment, alignof(platform::Cell<T>),
                                     alignof(std::max_align_t)})) Segment {
 public:
  static constexpr std::size_t kCells = kCellsPerSegment<T>;
  static constexpr std::size_t kLongestRun = std::min<std::size_t>(kCells, 64);

  /// Where it lies in the queue's history.
  struct Origin {
    std::uint64_t number;
    std::uint64_t elements_before;
  };
  struct End {
    std::size_t offset;
    bool closed;
  };

  /// Before it is shared. Its first `count` cells are filled already.
  void begin(Origin origin, std::size_t count) noexcept {
    origin_.write() = origin;
    words_[0].store(count == 0 ? kVacant : word_of({0, count}), std::memory_order_relaxed);
    for (std::size_t i = 1; i < words_.size(); ++i)
      words_[i].store(kVacant, std::memory_order_relaxed);
    last_run_.store(0, std::memory_order_relaxed);
    next.store(0, std::memory_order_relaxed);
    unsettled_.store(kCells + 1, std::memory_order_relaxed);
  }

  [[nodiscard]] const Origin& origin() const noexcept { return origin_.read(); }
  [[nodiscard]] platform::Cell<T>* cells() noexcept { return cells_.data(); }

  /// False if it is closed. After true, the segment may be gone.
  [[nodiscard]] SLUICE_FAST_PATH bool append(SlotRun run) noexcept {
    for (End end = find_end(); !end.closed; end = find_end()) {
      // [last-run] release: pairs with find_end(); the runs before it are earlier in seq_cst order.
      last_run_.store(static_cast<Word>(end.offset), std::memory_order_release);
      platform::prefetch_to_write(&words_[end.offset], platform::kCacheLine);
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
      const Word word = load_word(offset);
      if (word <= kClosed) return {offset, word == kClosed};
      offset += run_of(word).count;
    }
  }

  /// The cells of up to `most` elements from `offset` on, while they are adjacent.
  [[nodiscard]] SLUICE_FAST_PATH SlotRun gather(std::size_t offset, std::size_t most) noexcept {
    const Word first = load_word(offset);
    if (first <= kClosed) return {};
    SlotRun run = run_of(first);
    while (run.count < most) {
      const Word word = load_word(offset + run.count);
      if (word <= kClosed || run_of(word).first != run.end()) break;
      run.count += run_of(word).count;
    }
    if (run.count > most) {  // N2. The head's CAS covers it.
      words_[offset + most].store(word_of({run.first + most, run.count - most}),
                                  std::memory_order_relaxed);
    }
    return {run.first, std::min(run.count, most)};
  }
  [[nodiscard]] bool is_closed_at(std::size_t offset) const noexcept {
    return load_word(offset) == kClosed;
  }

  /// Counts off cells that no push will touch again; and one more when the tail has left.
  void settle(std::size_t count) noexcept {
    // [settled] release: pairs with is_settled().
    unsettled_.fetch_sub(count, std::memory_order_release);
  }
  [[nodiscard]] bool is_settled() const noexcept {
    return unsettled_.load(std::memory_order_acquire) == 0;  // [settled]
  }

  /// Once it is closed: the SegmentPosition where the next segment's free cells begin.
  platform::Atomic<std::uintptr_t> next;
  platform::Plain<Segment*> next_retired;

 private:
  using Word = std::uint16_t;
  static constexpr Word kVacant = 0;
  static constexpr Word kClosed = 1;

  [[nodiscard]] static Word word_of(SlotRun run) noexcept {
    return static_cast<Word>((run.first + 1) * 64 + run.count - 1);
  }
  [[nodiscard]] static SlotRun run_of(Word word) noexcept {
    return {word / 64U - 1, word % 64U + 1};
  }

  [[nodiscard]] Word load_word(std::size_t offset, platform::Caller = {}) const noexcept {
    return words_[offset].load(std::memory_order_seq_cst);  // [segment-run]
  }
  [[nodiscard]] bool write_at_end(std::size_t offset, Word word, platform::Caller = {}) noexcept {
    Word vacant = kVacant;
    return words_[offset].compare_exchange_strong(vacant, word,
                                                  std::memory_order_seq_cst,  // [segment-run]
                                                  std::memory_order_relaxed);
  }

  platform::Plain<Origin> origin_;
  platform::Atomic<std::size_t> unsettled_;
  platform::Atomic<Word> last_run_;  ///< Where some run starts, or the end: mostly the last run.
  std::array<platform::Atomic<Word>, kCells + 1> words_;
  std::array<platform::Cell<T>, kCells> cells_;
};

}  // namespace sluice::detail
