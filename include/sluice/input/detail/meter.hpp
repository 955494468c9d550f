#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <sluice/guarded.hpp>
#include <sluice/input/stage_report.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A stage's statistics. It is told of whole batches, and of calls that have already found that
/// they must wait, so the queue's fast path knows nothing of it.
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
  struct Waits {
    int waiting = 0;
    platform::Duration total{};
  };
  struct Totals {
    /// Brings the times up to the present.
    void advance();

    std::optional<platform::TimePoint> latest;
    platform::Duration elapsed{};
    Waits producers;
    Waits consumers;
    std::uint64_t items = 0;
    std::uint64_t samples = 0;
    double stored = 0;
  };

  void change(Side side, int waiters);

  Guarded<Totals> totals_{Totals{}};
};

inline void Meter::Totals::advance() {
  const platform::TimePoint now = platform::now();
  const platform::Duration passed = now - latest.value_or(now);
  latest = now;
  elapsed += passed;
  producers.total += passed * producers.waiting;
  consumers.total += passed * consumers.waiting;
}

inline void Meter::change(Side side, int waiters) {
  totals_.execute([&](Totals& totals) {
    totals.advance();
    (side == Side::producer ? totals.producers : totals.consumers).waiting += waiters;
  });
}

inline void Meter::count(std::size_t items, std::size_t stored) {
  totals_.execute([&](Totals& totals) {
    totals.advance();
    totals.items += items;
    totals.stored += static_cast<double>(stored);
    ++totals.samples;
  });
}

inline void Meter::read_into(StageStats& stats) const {
  Totals totals = totals_.execute([](const Totals& current) { return current; });
  if (totals.producers.waiting + totals.consumers.waiting != 0) totals.advance();
  stats.items = totals.items;
  stats.elapsed = totals.elapsed;
  stats.producer_wait = totals.producers.total;
  stats.consumer_wait = totals.consumers.total;
  if (totals.samples != 0) {
    stats.mean_fill =
        totals.stored / static_cast<double>(totals.samples) / static_cast<double>(stats.capacity);
  }
}

}  // namespace sluice::detail
