#include "fifo/matrix.hpp"

#include <vector>

namespace sluice::bench {
namespace {

/// From the base case, 8-byte items and capacity 1024, one thing is varied at a time.
std::vector<Workload> workloads_of(const Entrant& entrant) {
  std::vector<Workload> workloads = balanced_workloads();
  if (entrant.push_then_pop == nullptr) return workloads;

  for (const Workload& base : balanced_workloads()) {
    const auto vary = [&]() -> Workload& { return workloads.emplace_back(base); };
    vary().capacity = 1U << 20;
    if (base.producers != 2) continue;
    vary().capacity = 16;
    vary().works = true;
  }
  workloads.push_back({.producers = 4, .consumers = 1});
  workloads.push_back({.producers = 1, .consumers = 4});
  return workloads;
}

}  // namespace

void add_rows(const Entrant& entrant) {
  const std::string calls(entrant.calls);
  const auto name = [&](const std::string& kind, const std::string& settings) {
    return "fifo/" + kind + '/' + settings + '/' + entrant.subject;
  };
  const auto add_once = [&](const std::string& kind, Run run, const Workload& workload) {
    add_variants(name(kind, workload.name(entrant.item)), run, workload, false);
  };

  for (const Workload& workload : workloads_of(entrant)) {
    add_variants(name(calls, workload.name(entrant.item)), entrant.stream, workload, entrant.polls);
  }
  if (entrant.push_then_pop == nullptr) return;

  add_variants(name(calls, "1thread/8B/cap1024"), entrant.push_then_pop, {}, false);
  add_once(calls + "-round-trip", entrant.round_trip, {.backoff = kSinglePause});
  if (!entrant.polls) return;

  for (Workload workload : balanced_workloads()) {
    workload.backoff = kSinglePause;
    add_once("try-single-pause", entrant.stream, workload);
  }
  using enum Workload::Suspended;
  add_once(calls, entrant.stream, {.producers = 2, .consumers = 1, .suspended = producer});
  add_once(calls, entrant.stream, {.producers = 1, .consumers = 2, .suspended = consumer});
}

}  // namespace sluice::bench
