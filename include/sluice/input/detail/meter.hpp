#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <sluice/input/stage_report.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A stage's statistics. It is told of whole batches, and of calls that have already found that
/// they must wait, so the queue's fast path knows nothing of it. It takes no lock, which a
/// suspended consumer could keep from the others. So a report may catch an update halfway.
class Meter {
 public:
  enum class Side { producer, consumer };

  /// Times a wait.
  class Waiting {
   public:
    Waiting(Meter& meter, Side side) : meter_(meter), side_(side) { meter_.change(side_, +1); }
    ~Waiting() { meter_.change(side_, -1); }
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;

   private:
    Meter& meter_;
    Side side_;
  };

  /// `items` went by, and found `stored` in the queue.
  void count(std::size_t items, std::size_t stored);

  /// Fills in what is measured. `stats.capacity` must be set.
  void read_into(StageStats& stats) const;

 private:
  using Tick = std::chrono::microseconds;
  using Count = std::uint64_t;
  static constexpr Count kNotYet = ~Count{0};

  /// The ends of a side's waits less their starts, which wraps, above the number under way.
  using Waits = platform::Atomic<Count>;
  static constexpr Count kOneTick = 1U << 16;

  [[nodiscard]] Count now() const noexcept {
    return static_cast<Count>(std::chrono::floor<Tick>(platform::now() - made_).count());
  }
  [[nodiscard]] static Tick ticks(Count count) noexcept {
    return Tick(static_cast<Tick::rep>(count));
  }

  /// Returns the time.
  Count note_activity() noexcept;
  void change(Side side, int waiters) noexcept;

  const platform::TimePoint made_ = platform::now();
  platform::Atomic<Count> first_{kNotYet};
  platform::Atomic<Count> latest_{0};
  Waits producers_{0};
  Waits consumers_{0};
  platform::Atomic<Count> items_{0};
  platform::Atomic<Count> samples_{0};
  platform::Atomic<Count> stored_{0};
};

inline Meter::Count Meter::note_activity() noexcept {
  const Count time = now();
  Count first = first_.load(std::memory_order_relaxed);
  while (time < first && !first_.compare_exchange_weak(first, time, std::memory_order_relaxed)) {
  }
  Count latest = latest_.load(std::memory_order_relaxed);
  while (latest < time && !latest_.compare_exchange_weak(latest, time, std::memory_order_relaxed)) {
  }
  return time;
}

inline void Meter::change(Side side, int waiters) noexcept {
  const Count start = 1 - note_activity() * kOneTick;
  (side == Side::producer ? producers_ : consumers_)
      .fetch_add(static_cast<Count>(waiters) * start, std::memory_order_relaxed);
}

inline void Meter::count(std::size_t items, std::size_t stored) {
  note_activity();
  items_.fetch_add(items, std::memory_order_relaxed);
  samples_.fetch_add(1, std::memory_order_relaxed);
  stored_.fetch_add(stored, std::memory_order_relaxed);
}

inline void Meter::read_into(StageStats& stats) const {
  const Count producers = producers_.load(std::memory_order_relaxed);
  const Count consumers = consumers_.load(std::memory_order_relaxed);
  const bool any_waits = (producers | consumers) % kOneTick != 0;
  const Count end = any_waits ? now() : latest_.load(std::memory_order_relaxed);
  const auto total = [&](Count waits) {
    return ticks((waits + waits % kOneTick * end * kOneTick) / kOneTick);
  };
  stats.producer_wait = total(producers);
  stats.consumer_wait = total(consumers);
  stats.elapsed = ticks(end - std::min(end, first_.load(std::memory_order_relaxed)));

  stats.items = items_.load(std::memory_order_relaxed);
  const auto stored = static_cast<double>(stored_.load(std::memory_order_relaxed));
  if (const Count samples = samples_.load(std::memory_order_relaxed); samples != 0) {
    stats.mean_fill = stored / static_cast<double>(samples) / static_cast<double>(stats.capacity);
  }
}

}  // namespace sluice::detail
