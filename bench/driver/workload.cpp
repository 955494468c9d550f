#include "driver/workload.hpp"

#include <thread>

#include <sluice/platform/platform.hpp>

namespace sluice::bench {

void Backoff::operator()() const noexcept {
  platform::pause(pauses);
  if (yields) std::this_thread::yield();
}

std::string Backoff::suffix() const {
  return yields ? "@yield" : "@pause" + std::to_string(pauses);
}

std::string Workload::name(std::string_view item) const {
  constexpr std::size_t kMebi = 1U << 20;
  std::string text = std::to_string(producers) + 'P' + std::to_string(consumers) + "C/";
  text += item;
  text += "/cap";
  text += capacity % kMebi == 0 ? std::to_string(capacity / kMebi) + 'M' : std::to_string(capacity);
  if (works) text += "/work100ns";
  if (suspended == Suspended::producer) text += "/producer-suspended";
  if (suspended == Suspended::consumer) text += "/consumer-suspended";
  return text;
}

std::vector<Workload> balanced_workloads() {
  std::vector<Workload> workloads;
  const unsigned cores = std::thread::hardware_concurrency();
  for (unsigned pairs = 1; pairs <= 8 || pairs <= cores; pairs *= 2) {
    if (pairs != 4 || cores >= 4) workloads.push_back({.producers = pairs, .consumers = pairs});
  }
  return workloads;
}

}  // namespace sluice::bench
