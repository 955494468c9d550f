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

/// Starts a new thread's view as a copy of its creator's.
void begin_view(const Thread& thread);

/// The calling thread's vector clock: for each slot, the latest time that happens before now.
[[nodiscard]] const Timestamp* view();
/// Whether all that the threads in `slot` have done happens before now.
[[nodiscard]] bool has_seen_all_of(unsigned slot);

/// Makes each release() happen before every later acquire(), as a lock does.
class VectorClock {
 public:
  void release();
  void acquire() const;

 private:
  std::array<Timestamp, kMaxThreads> times_{};
};

/// The recent stores to one atomic object.
class Stores {
 public:
  /// Call it before each access, with the value in memory. If that is not the newest store's, a
  /// write went unseen, and no older value can be loaded any more.
  void match_memory(Bits value);

  [[nodiscard]] Bits load(std::memory_order order);
  /// The load of a compare-exchange that fails, which is never stale.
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
