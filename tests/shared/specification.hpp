#pragma once

// A sequential SharedQueue with redelivery, and Wing and Gong's search for an order of a concurrent
// history's calls that it allows. It uses no threads or statics, so the models use it too.
//
// A history has close() or cancel(), but not both. The queue is exact, but for these:
//
// SPEC1. A reserve that the end refuses may hold a slot while it runs. One that overlaps the end
//     may say `full`. A commit that overlaps a cancel may get in, until a pop has reported that
//     end.
// SPEC2. After a close, a pop may say `empty` while any slot is held, or another call is under way.
// SPEC3. What a dead peer held comes back at some time after its death. A closed queue does not end
//     before that, unless the death overlaps the pop.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <sluice/status.hpp>

namespace sluice::test::shared {

enum class Verb { reserve, commit, abandon, pop, release, redeliver, close, cancel };

/// One call. It precedes another if its `end` is below the other's `begin`.
struct Act {
  Verb verb{};
  Status status = Status::ok;
  int message = 0;
  unsigned deliveries = 0;  ///< For `pop` and `redeliver`: how many it has had.
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t died = 0;  ///< For `redeliver`: a time by which its holder was dead.
};

class Specification {
 public:
  Specification(std::size_t capacity, std::span<const Act> acts)
      : capacity_(capacity), acts_(acts) {}

  [[nodiscard]] bool allows() const { return acts_.size() < 64 && search({}, 0); }

  [[nodiscard]] std::string describe() const {
    constexpr const char* kNames[] = {"reserve", "commit",    "abandon", "pop",
                                      "release", "redeliver", "close",   "cancel"};
    std::string text;
    const auto add = [&text](const auto&... parts) { (text.append(parts), ...); };
    for (const Act& act : acts_) {
      add("[", std::to_string(act.begin), ", ", std::to_string(act.end), "] ",
          kNames[static_cast<int>(act.verb)], " -> ", to_string(act.status), " ",
          std::to_string(act.message), " #", std::to_string(act.deliveries), "\n");
    }
    return text;
  }

 private:
  struct Stored {
    int message;
    unsigned deliveries;
  };

  struct State {
    std::vector<Stored> stored;
    std::size_t reserved = 0;
    std::size_t being_read = 0;
    Status ending = Status::ok;
    std::uint64_t ending_returned = 0;
    bool end_reported = false;
  };

  [[nodiscard]] static bool overlap(const Act& a, const Act& b) {
    return &a != &b && a.begin < b.end && b.begin < a.end;
  }
  [[nodiscard]] std::size_t refused_during(const Act& act) const {
    return static_cast<std::size_t>(std::ranges::count_if(acts_, [&](const Act& other) {
      return other.verb == Verb::reserve && other.status >= Status::closed && overlap(act, other);
    }));
  }

  [[nodiscard]] bool search(const State& state, std::uint64_t done) const {
    std::uint64_t first_end = UINT64_MAX;
    for (std::size_t i = 0; i != acts_.size(); ++i) {
      if ((done >> i & 1) == 0) first_end = std::min(first_end, acts_[i].end);
    }
    for (std::size_t i = 0; i != acts_.size(); ++i) {
      if ((done >> i & 1) != 0 || acts_[i].begin > first_end) continue;
      State next = state;
      if (apply(acts_[i], next, done) && search(next, done | std::uint64_t{1} << i)) return true;
    }
    return first_end == UINT64_MAX;
  }

  [[nodiscard]] bool apply(const Act& act, State& state, std::uint64_t done) const {
    const bool is_open = state.ending == Status::ok;
    const bool overlaps_the_end = !is_open && act.begin < state.ending_returned;
    switch (act.verb) {
      case Verb::reserve: {
        const std::size_t used = state.stored.size() + state.reserved + state.being_read;
        if (act.status == Status::full) {  // SPEC1
          return is_open ? used + refused_during(act) >= capacity_ : overlaps_the_end;
        }
        if (act.status != Status::ok) return act.status == state.ending;
        ++state.reserved;
        return is_open && used < capacity_;
      }
      case Verb::commit:
        if (act.status != Status::ok)
          return act.status == Status::cancelled && act.status == state.ending;
        --state.reserved;
        state.stored.push_back({act.message, 0});
        return !state.end_reported && (state.ending != Status::cancelled || overlaps_the_end);
      case Verb::abandon: --state.reserved; return true;
      case Verb::pop: return apply_pop(act, state, done);
      case Verb::release: --state.being_read; return true;
      case Verb::redeliver:
        --state.being_read;
        state.stored.push_back({act.message, act.deliveries});
        return true;
      case Verb::close:
      case Verb::cancel:
        if (!is_open) return true;
        state.ending = act.verb == Verb::close ? Status::closed : Status::cancelled;
        state.ending_returned = act.end;
        return true;
    }
    return false;
  }

  [[nodiscard]] bool apply_pop(const Act& act, State& state, std::uint64_t done) const {
    if (act.status == Status::ok) {
      if (state.stored.empty()) return false;
      const Stored front = state.stored.front();
      state.stored.erase(state.stored.begin());
      ++state.being_read;
      return front.message == act.message && front.deliveries + 1 == act.deliveries;
    }
    if (!state.stored.empty()) return false;
    if (act.status == Status::empty) {
      const auto overlaps = [&](const Act& other) { return overlap(act, other); };
      return state.ending == Status::ok ||
             (state.ending == Status::closed &&
              (state.reserved + state.being_read != 0 || std::ranges::any_of(acts_, overlaps)));
    }
    state.end_reported = true;
    if (act.status != state.ending) return false;
    if (act.status == Status::cancelled) return true;
    for (std::size_t i = 0; i != acts_.size(); ++i) {  // SPEC3
      if (acts_[i].verb == Verb::redeliver && (done >> i & 1) == 0 && acts_[i].died < act.begin) {
        return false;
      }
    }
    return state.reserved == 0;
  }

  std::size_t capacity_;
  std::span<const Act> acts_;
};

}  // namespace sluice::test::shared
