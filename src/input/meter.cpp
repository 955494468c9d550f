#include <sluice/input/detail/meter.hpp>

namespace sluice::detail {

void Meter::Totals::advance() {
  const platform::TimePoint now = platform::now();
  const platform::Duration passed = now - latest.value_or(now);
  latest = now;
  elapsed += passed;
  producers.total += passed * producers.waiting;
  consumers.total += passed * consumers.waiting;
}

void Meter::change(Side side, int waiters) {
  totals_.execute([&](Totals& totals) {
    totals.advance();
    (side == Side::producer ? totals.producers : totals.consumers).waiting += waiters;
  });
}

void Meter::count(std::size_t items, std::size_t stored) {
  totals_.execute([&](Totals& totals) {
    totals.advance();
    totals.items += items;
    totals.stored += static_cast<double>(stored);
    ++totals.samples;
  });
}

void Meter::read_into(StageStats& stats) const {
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
