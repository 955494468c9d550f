// The steps that hand over no element, and so need not be seen by a user's ThreadSanitizer.

#include <sluice/detail/fifo/run_ring.hpp>

namespace sluice::detail {

void RunRing::seal() noexcept {
  for (End end = find_end(); !end.is_sealed(); end = find_end()) {
    if (replace(end, RunWord::end_at(end.ticket))) return;
  }
}

void RunRing::dirty_passed_words(std::size_t count) const noexcept {
  const RunPlace place{progress()};
  if (place.offset() != 0) return;
  const Ticket head = place.run();
  const std::size_t at = index_of(head);
  for (std::size_t end = at - at % kWordsPerLine; end != 0 && at - end < count;
       end -= kWordsPerLine) {
    const Word& last = words_[end - 1];
    if (!is_run_at(head, {last.load(std::memory_order_relaxed)})) return;  // Long runs use few.
    platform::dirty_line(&last);
  }
}

}  // namespace sluice::detail
