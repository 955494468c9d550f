#pragma once

// Happens-before and the values that a load may see, by Relacy's memory model. All of it is about
// the calling thread.

#include <array>
#include <atomic>
#include <cstddef>

#include "check/scheduler.hpp"

namespace sluice::check {

using Timestamp = std::size_t;
using Bits = __uint128_t;

/// Once, before the schedules.
void prepare_memory_model();

/// Gives a new thread all that the calling one, if there is one, has seen.
void begin_view(const Thread& thread);

/// For each slot, the time up to which its threads happen before the calling one.
[[nodiscard]] const Timestamp* view();
[[nodiscard]] bool has_seen_all_of(unsigned slot);

/// What a lock, or the like, carries from the threads that release it to those that acquire it.
class Clock {
 public:
  void release();
  void acquire() const;

 private:
  std::array<Timestamp, kMaxThreads> times_{};
};

/// The recent stores to one atomic object.
class Stores {
 public:
  /// Makes `value` the only one that can be loaded, unless it is the newest already. That follows
  /// a write which the checker did not see.
  void expect(Bits value);

  [[nodiscard]] Bits load(std::memory_order order);
  /// As a compare-exchange that fails does.
  void load_newest(std::memory_order order);
  void store(Bits value, std::memory_order order);
  void update(Bits value, std::memory_order order);

 private:
  struct State;
  friend class Context;

  void record(unsigned index, Bits value);

  State* state_ = nullptr;
};

void fence(std::memory_order order);
/// membarrier(2).
void fence_all_threads();

}  // namespace sluice::check
