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
class ParkingBay {
 public:
  void park(const Atomic<std::uint32_t>& word, std::uint32_t expected, TimePoint deadline) {
    std::unique_lock lock(mutex_);
    if (word.load(std::memory_order_relaxed) != expected) return;
    Parked self{.word = &word, .next = first_};
    first_ = &self;
    const ObservedSleep observed(word, expected);
    if (deadline == kNever) {
      self.woken.wait(lock, [&] { return self.word == nullptr; });
    } else {
      self.woken.wait_until(lock, std::min(deadline, now() + kLongestSleep),
                            [&] { return self.word == nullptr; });
    }
    Parked** link = &first_;
    while (*link != &self) link = &(*link)->next;
    *link = self.next;
  }

  bool unpark(const void* word, unsigned count) {
    const std::scoped_lock lock(mutex_);
    unsigned woken = 0;
    for (Parked* each = first_; each != nullptr && woken != count; each = each->next) {
      if (each->word != word) continue;
      each->word = nullptr;
      each->woken.notify_one();  // Under the mutex, or its owner might have gone.
      ++woken;
    }
    return woken != 0;
  }

 private:
  struct Parked {
    const void* word;  // Null once it has been woken.
    Parked* next;
    std::condition_variable woken{};
  };

  alignas(kCacheLine) std::mutex mutex_;
  Parked* first_ = nullptr;
};

class ParkingLot {
 public:
  ParkingLot() {
    // A child has none of the parent's sleepers, nor whoever held a mutex.
    at_fork(nullptr, nullptr, [] {
      for (ParkingBay& bay : per_process<ParkingLot>().bays_) std::construct_at(&bay);
    });
  }

  [[nodiscard]] static ParkingBay& bay_of(const void* word) {
    auto& bays = per_process<ParkingLot>().bays_;
    return bays[reinterpret_cast<std::uintptr_t>(word) % bays.size()];
  }

 private:
  std::array<ParkingBay, 251> bays_;  // A prime, as the words are aligned.
};

// Made at the start, so that no fork() comes in the middle of that.
[[maybe_unused]] const ParkingLot& parking_lot = per_process<ParkingLot>();

}  // namespace

bool can_fence_all_threads() noexcept { return false; }

void fence_all_threads() noexcept { std::abort(); }

void park(Atomic<std::uint32_t>& word, std::uint32_t expected, TimePoint deadline) noexcept {
  ParkingLot::bay_of(&word).park(word, expected, deadline);
}

bool unpark(Atomic<std::uint32_t>* word, unsigned count) noexcept {
  return ParkingLot::bay_of(word).unpark(word, count);
}

std::uint32_t current_processor() noexcept { return kUnknownProcessor; }

bool observe_parking(ParkingObserver observer) noexcept {
  ObservedSleep::observer.store(observer, std::memory_order_relaxed);
  return true;
}

void* map_pages(std::size_t bytes) noexcept { return std::calloc(bytes, 1); }

void unmap_pages(void* pages, std::size_t /*bytes*/) noexcept { std::free(pages); }

}  // namespace sluice::platform
