#pragma once

// Decides whether sequential FIFO queues could have produced a history of select() calls, each of
// which takes effect at one instant on all its queues. A plain push or pop is a select of one case.
// Like linearizability.hpp it runs inside a Relacy simulation, but suits only a dozen calls.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace sluice::test {

struct SelectCall {
  struct Case {
    std::size_t queue = 0;
    bool pushes = false;
  };

  std::vector<Case> cases;
  std::optional<std::size_t> chosen{};  ///< None for a timeout.
  int value = 0;                        ///< What the chosen case pushed or popped.
  bool in_order = false;                ///< And no other thread competes for its cases.
  std::uint64_t begin = 0;
  std::uint64_t end = 0;  ///< It precedes a call whose `begin` is above this.
};

class SelectSearch {
 public:
  SelectSearch(std::size_t queues, std::size_t capacity, std::span<const SelectCall> calls)
      : capacity_(capacity), calls_(calls), done_(calls.size()), stored_(queues) {}

  [[nodiscard]] bool succeeds() {
    bool any_left = false;
    for (std::size_t i = 0; i != calls_.size(); ++i) {
      if (done_[i]) continue;
      any_left = true;
      if (may_be_next(calls_[i]) && succeeds_after(i)) return true;
    }
    return !any_left;
  }

 private:
  [[nodiscard]] bool may_be_next(const SelectCall& call) const {
    for (std::size_t i = 0; i != calls_.size(); ++i) {
      if (!done_[i] && calls_[i].end < call.begin) return false;
    }
    const std::size_t passed_over = !call.chosen    ? call.cases.size()
                                    : call.in_order ? *call.chosen
                                                    : 0;
    return std::ranges::all_of(std::span(call.cases).first(passed_over),
                               [&](SelectCall::Case one) { return may_be_blocked(call, one); });
  }

  /// Each other call that is moving an element of the queue may hold one of its cells.
  [[nodiscard]] bool may_be_blocked(const SelectCall& call, SelectCall::Case one) const {
    if (!one.pushes) return stored_[one.queue].empty();
    const auto held = std::ranges::count_if(calls_, [&](const SelectCall& other) {
      return &other != &call && other.begin <= call.end && call.begin <= other.end &&
             std::ranges::count(other.cases, one.queue, &SelectCall::Case::queue) != 0;
    });
    return stored_[one.queue].size() + static_cast<std::size_t>(held) >= capacity_;
  }

  [[nodiscard]] bool succeeds_after(std::size_t i) {
    const SelectCall& call = calls_[i];
    const std::vector<std::vector<int>> before = stored_;
    if (call.chosen) {
      const SelectCall::Case one = call.cases[*call.chosen];
      std::vector<int>& queue = stored_[one.queue];
      if (one.pushes ? queue.size() == capacity_ : queue.empty() || queue.front() != call.value) {
        return false;
      }
      one.pushes ? queue.push_back(call.value) : void(queue.erase(queue.begin()));
    }
    done_[i] = true;
    if (succeeds()) return true;
    done_[i] = false;
    stored_ = before;
    return false;
  }

  std::size_t capacity_;
  std::span<const SelectCall> calls_;
  std::vector<bool> done_;
  std::vector<std::vector<int>> stored_;
};

/// Whether so many queues, which start empty and stay open, could have answered these calls so.
[[nodiscard]] inline bool selects_are_linearizable(std::size_t queues, std::size_t capacity,
                                                   std::span<const SelectCall> history) {
  return SelectSearch(queues, capacity, history).succeeds();
}

}  // namespace sluice::test
