// The back end for every other system, on the standard library alone. docs/linking.md says what it
// weakens.

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include <sluice/platform/native.hpp>
#include <sluice/platform/process.hpp>

#include "../parking.hpp"

namespace sluice::platform {
namespace {

/// A futex in user space, for the words whose addresses hash to it. A sleeper checks its word under
/// the mutex, which a waker takes after changing the word, so one of them sees the other.
///
/// So unpark() is not lock-free. Standard C++ offers nothing that is: atomic::wait has no deadline,
/// and a semaphore may itself be a mutex and a condition variable.
class Bucket {
 public:
  void park(const Atomic<std::uint32_t>& word, std::uint32_t expected, TimePoint deadline) {
    std::unique_lock lock(mutex_);
    if (word.load(std::memory_order_relaxed) != expected) return;
    Sleeper self{.word = &word, .next = first_};
    first_ = &self;
    const ObservedSleep observed(word, expected);
    if (deadline == kNever) {
      self.woken.wait(lock, [&] { return self.word == nullptr; });
    } else {
      self.woken.wait_until(lock, std::min(deadline, now() + kLongestSleep),
                            [&] { return self.word == nullptr; });
    }
    Sleeper** link = &first_;
    while (*link != &self) link = &(*link)->next;
    *link = self.next;
  }

  bool unpark(const void* word, unsigned count) {
    const std::scoped_lock lock(mutex_);
    unsigned woken = 0;
    for (Sleeper* each = first_; each != nullptr && woken != count; each = each->next) {
      if (each->word != word) continue;
      each->word = nullptr;
      each->woken.notify_one();  // Under the mutex, or its owner might have gone.
      ++woken;
    }
    return woken != 0;
  }

 private:
  struct Sleeper {
    const void* word;  // Null once it has been woken.
    Sleeper* next;
    std::condition_variable woken{};
  };

  alignas(kCacheLine) std::mutex mutex_;
  Sleeper* first_ = nullptr;
};

class ParkingLot {
 public:
  ParkingLot() {
    // A child has none of the parent's sleepers, nor whoever held a mutex.
    at_fork(nullptr, nullptr, [] {
      for (Bucket& bucket : per_process<ParkingLot>().buckets_) std::construct_at(&bucket);
    });
  }

  [[nodiscard]] static Bucket& bucket_of(const void* word) {
    auto& buckets = per_process<ParkingLot>().buckets_;
    return buckets[reinterpret_cast<std::uintptr_t>(word) % buckets.size()];
  }

 private:
  std::array<Bucket, 251> buckets_;  // A prime, as the words are aligned.
};

// Made at the start, so that no fork() comes in the middle of that.
[[maybe_unused]] const ParkingLot& parking_lot = per_process<ParkingLot>();

}  // namespace

bool can_fence_all_threads() noexcept { return false; }

void fence_all_threads() noexcept { std::abort(); }

void park(Atomic<std::uint32_t>& word, std::uint32_t expected, TimePoint deadline) noexcept {
  ParkingLot::bucket_of(&word).park(word, expected, deadline);
}

bool unpark(Atomic<std::uint32_t>* word, unsigned count) noexcept {
  return ParkingLot::bucket_of(word).unpark(word, count);
}

std::uint32_t current_processor() noexcept { return kUnknownProcessor; }

bool observe_parking(ParkingObserver observer) noexcept {
  ObservedSleep::observer.store(observer, std::memory_order_relaxed);
  return true;
}

void* map_pages(std::size_t bytes) noexcept { return std::calloc(bytes, 1); }

void unmap_pages(void* pages, std::size_t /*bytes*/) noexcept { std::free(pages); }

}  // namespace sluice::platform
