#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <sluice/input/stage_report.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A stage's statistics. The stage records only whole batches, and calls that must wait, so the
/// queue's fast path pays nothing. There is no lock for a suspended consumer to hold, so a report
/// may see half of an update.
class StageMetrics {
  using Count = std::uint64_t;
  using Micros = std::uint64_t;  // Since the stage was made.

  /// The time that some threads have waited, in one word, so that one addition updates it.
  //
  //   63                                            16   15              0
  //  [ the sum of end times less start times, wrapping | waits under way ]
  class WaitTotal {
   public:
    struct Snapshot {
      [[nodiscard]] Count under_way() const noexcept { return word % kOneMicro; }
      /// As if the waits that are under way ended at `time`.
      [[nodiscard]] Micros total_at(Micros time) const noexcept {
        return (word + under_way() * time * kOneMicro) / kOneMicro;
      }

      Count word;
    };

    void begin(Micros time) noexcept {
      word_.fetch_add(open_wait(time), std::memory_order_relaxed);
    }
    void end(Micros time) noexcept { word_.fetch_sub(open_wait(time), std::memory_order_relaxed); }
    [[nodiscard]] Snapshot read() const noexcept { return {word_.load(std::memory_order_relaxed)}; }

   private:
    static constexpr Count kOneMicro = 1U << 16;

    /// One more under way, and `start` off the sum.
    static Count open_wait(Micros start) noexcept { return 1 - start * kOneMicro; }

    platform::Atomic<Count> word_{0};
  };

 public:
  /// Counts its own lifetime as time spent waiting.
  class [[nodiscard]] WaitTimer {
   public:
    WaitTimer(StageMetrics& metrics, WaitTotal& total) noexcept : metrics_(metrics), total_(total) {
      total_.begin(metrics_.note_activity());
    }
    ~WaitTimer() { total_.end(metrics_.note_activity()); }
    WaitTimer(const WaitTimer&) = delete;
    WaitTimer& operator=(const WaitTimer&) = delete;

   private:
    StageMetrics& metrics_;
    WaitTotal& total_;
  };

  WaitTimer time_producer_wait() noexcept { return {*this, producer_wait_}; }
  WaitTimer time_consumer_wait() noexcept { return {*this, consumer_wait_}; }

  /// Counts `items` that were pushed or popped while the queue held `stored`.
  void count(std::size_t items, std::size_t stored) noexcept {
    note_activity();
    items_.fetch_add(items, std::memory_order_relaxed);
    samples_.fetch_add(1, std::memory_order_relaxed);
    stored_sum_.fetch_add(stored, std::memory_order_relaxed);
  }

  /// Fills in the measured fields. `stats.capacity` must be set.
  void read_into(StageStats& stats) const;

 private:
  static constexpr Micros kNotYet = ~Micros{0};

  [[nodiscard]] Micros now() const noexcept {
    const auto age = std::chrono::floor<std::chrono::microseconds>(platform::now() - made_);
    return static_cast<Micros>(age.count());
  }

  /// Widens the span from `first_` to `latest_` to include the present, which it returns.
  Micros note_activity() noexcept;

  const platform::TimePoint made_ = platform::now();
  platform::Atomic<Micros> first_{kNotYet};
  platform::Atomic<Micros> latest_{0};
  WaitTotal producer_wait_;
  WaitTotal consumer_wait_;
  platform::Atomic<Count> items_{0};
  platform::Atomic<Count> samples_{0};
  platform::Atomic<Count> stored_sum_{0};
};

inline StageMetrics::Micros StageMetrics::note_activity() noexcept {
  const Micros time = now();
  Micros first = first_.load(std::memory_order_relaxed);
  while (time < first && !first_.compare_exchange_weak(first, time, std::memory_order_relaxed)) {
  }
  Micros latest = latest_.load(std::memory_order_relaxed);
  while (latest < time && !latest_.compare_exchange_weak(latest, time, std::memory_order_relaxed)) {
  }
  return time;
}

inline void StageMetrics::read_into(StageStats& stats) const {
  const auto as_duration = [](Micros time) {
    return std::chrono::microseconds(static_cast<std::chrono::microseconds::rep>(time));
  };
  const WaitTotal::Snapshot producers = producer_wait_.read();
  const WaitTotal::Snapshot consumers = consumer_wait_.read();
  const bool any_waits = producers.under_way() + consumers.under_way() != 0;
  const Micros end = any_waits ? now() : latest_.load(std::memory_order_relaxed);
  stats.producer_wait = as_duration(producers.total_at(end));
  stats.consumer_wait = as_duration(consumers.total_at(end));
  stats.elapsed = as_duration(end - std::min(end, first_.load(std::memory_order_relaxed)));

  stats.items = items_.load(std::memory_order_relaxed);
  const auto stored = static_cast<double>(stored_sum_.load(std::memory_order_relaxed));
  if (const Count samples = samples_.load(std::memory_order_relaxed); samples != 0) {
    stats.mean_fill = stored / static_cast<double>(samples) / static_cast<double>(stats.capacity);
  }
}

}  // namespace sluice::detail
