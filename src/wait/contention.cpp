#include <algorithm>
#include <chrono>

#include <sluice/detail/wait/contention.hpp>

namespace sluice::detail {
namespace {

/// It wraps every four seconds, which at worst makes one idle longer.
std::uint32_t nanoseconds_of(platform::TimePoint time) noexcept {
  return static_cast<std::uint32_t>(std::chrono::nanoseconds(time.time_since_epoch()).count());
}

}  // namespace

void Backoff::idle() noexcept {
  constexpr std::uint32_t kShortest = 250;  // In nanoseconds.
  constexpr std::uint32_t kLongest = 12'000;

  // This thread's latest idling, on any queue: its length, and below that when it ended.
  platform::Atomic<std::uint64_t>& hint = platform::thread_hint<Backoff>();
  const std::uint64_t latest = hint.load(std::memory_order_relaxed);
  const platform::TimePoint now = platform::now();
  const bool keeps_losing = nanoseconds_of(now) - static_cast<std::uint32_t>(latest) < 4 * kLongest;
  const std::uint32_t length =
      keeps_losing ? std::clamp(2 * static_cast<std::uint32_t>(latest >> 32), kShortest, kLongest)
                   : kShortest;
  const platform::TimePoint end = idle_until(now + std::chrono::nanoseconds(length));
  hint.store(std::uint64_t{length} << 32 | nanoseconds_of(end), std::memory_order_relaxed);
}

bool BatchingDelay::pause(FunctionRef<std::size_t()> backlog) noexcept {
  constexpr std::uint32_t kShortest = 256;  // In nanoseconds.
  constexpr std::uint32_t kLongest = 8192;
  constexpr std::uint32_t kSlowestStream = 256;  // For each element.
  constexpr std::uint32_t kMovesPerTrial = 32;

  if (too_much_ == 0) return false;
  const std::uint32_t length = length_.load(std::memory_order_relaxed);
  if (length < kShortest) {  // Until then it counts up to the next trial.
    length_.store(length + kShortest / kMovesPerTrial, std::memory_order_relaxed);
    return false;
  }
  idle_until(platform::now() + std::chrono::nanoseconds(length));
  const std::size_t found = backlog();
  const bool is_stream = found > length / kSlowestStream;
  const std::uint32_t next = !is_stream          ? length / 4
                             : found < too_much_ ? length + length / 2
                                                 : length - length / 4;
  length_.store(next < kShortest ? 0 : std::min(next, kLongest), std::memory_order_relaxed);
  return found != 0;
}

}  // namespace sluice::detail
