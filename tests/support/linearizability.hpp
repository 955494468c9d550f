#pragma once

// Decides whether a sequential queue could have produced a concurrent history: Wing and Gong's
// search, which remembers its dead ends as Lowe's does. It uses no threads, atomics or statics and
// little stack, so it also runs inside a Relacy simulation.
//
// A call is a few atomic steps, each somewhere between its begin and its end. The queue is exact,
// but for what the contract allows:
//
// L1. `full`, or a push's timeout, is right when the stored elements and the cells that other calls
//     may hold reach the capacity. A push may hold cells for elements that it has yet to store, and
//     a pop for those that it has taken, until it returns; but no more than Spec::most_held().
// L2. A batch moves one element a step, in order, so others' may fall between. Only pop_exactly
//     takes all at once, unless the queue can never offer that many. Beyond Spec::longest_draw it
//     sets its number aside at once, which then counts for neither the size nor the floor.
// L3. A push that finds the queue full may wait, and a batch counts as waiting once it has begun.
//     Such pushes outlast a close, and the queue ends when the last of them leaves. Until then, a
//     push that overlapped the close may get in.
// L4. The first cancel ends the queue and decides the cause, unless the queue has ended already.
// L5. A push_overwrite stores whatever the size, and then drops the oldest element if the size is
//     above the capacity. Before that it may drop while the queue is full (L1), but only as a push
//     that is waiting (L3). It says `full` only when held cells alone reach the capacity.
// L6. With one thread each side, calls are not in the seq_cst order. So a push need not see the
//     room made by a pop that had not returned when the push began.
// L7. A reservation counts as waiting once it has begun. It needs room at some instant, and then
//     stores whatever the size. Room that a pop makes is enough, even if a commit has taken it.
// L8. A batch of what there is may look once, after its first step, at how much more there is, and
//     stop at that. A clear looks at any time.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <set>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include <sluice/detail/util/random.hpp>
#include <sluice/status.hpp>

#include "support/history.hpp"
#include "support/spec.hpp"

namespace sluice::test {

class LinearizationSearch {
 public:
  static constexpr std::size_t kMaxCalls = 64;
  static constexpr std::size_t kMaxStored = 48;
  static constexpr std::size_t kMaxBatch = 255;

  LinearizationSearch(const Spec& spec, std::span<const Call> calls) : spec_(spec), calls_(calls) {
    const auto too_long = [](const Call& call) { return call.values.size() > kMaxBatch; };
    if (calls.size() > kMaxCalls || std::ranges::any_of(calls, too_long)) refuse();
    for (const Call& call : calls) {
      if (call.op == Op::close) close_returned_ = std::min(close_returned_, call.end);
      first_exit_.push_back(exits_.size());
      if (!is_push(call.op) || spec.order != Order::fifo) continue;
      for (const int value : call.values) exits_.push_back(exit_of(value));
    }
  }

  [[nodiscard]] bool succeeds() { return std::ranges::all_of(calls_, is_well_formed) && search(); }

 private:
  static constexpr std::uint64_t kNever = std::numeric_limits<std::uint64_t>::max();

  enum class Stage : std::uint8_t { open, closing, closed, cancelled };
  enum class Phase : std::uint8_t {
    running,
    gathering,  ///< A pop_exactly that has begun to take elements as they come (L2).
    drawing,    ///< One that has set its number aside (L2).
    waiting,    ///< A push that holds the queue open (L3).
    leaving,    ///< The same, once it has its answer.
    done,
  };

  struct State {
    std::array<Phase, kMaxCalls> phase{};
    std::array<std::uint8_t, kMaxCalls> moved{};
    std::array<std::uint8_t, kMaxCalls> dropped{};
    std::array<bool, kMaxCalls> has_looked{};  // L7, L8
    std::array<int, kMaxStored> stored{};  // Oldest first, or sorted for Order::any; then zeros.
    std::size_t size = 0;
    std::size_t set_aside = 0;
    std::uint64_t time = 0;  // The earliest that the last step can have happened.
    int waiters = 0;
    int cause = 0;
    Stage stage = Stage::open;

    [[nodiscard]] std::size_t counted() const { return size - set_aside; }
    [[nodiscard]] bool ended() const { return stage >= Stage::closed; }
    [[nodiscard]] Status refusal() const {
      return stage == Stage::cancelled ? Status::cancelled : Status::closed;
    }
    friend auto operator<=>(const State&, const State&) = default;
  };

  /// How an element left, if it did.
  struct Exit {
    const Call* pop = nullptr;
    std::ptrdiff_t position = 0;

    [[nodiscard]] bool surely_precedes(const Exit& other) const {
      if (pop == nullptr || other.pop == nullptr) return pop != nullptr;
      return pop == other.pop ? position < other.position : pop->end < other.pop->begin;
    }
  };

  // The search.

  [[noreturn]] static void refuse() {
    throw std::length_error("the checker takes 64 calls, 48 stored elements and batches of 255");
  }

  bool search() {
    struct Fork {
      State state;
      std::size_t tried = 0;  // Each call has three ways to go on.
    };
    std::vector<std::size_t> order(calls_.size());
    std::iota(order.begin(), order.end(), 0);
    detail::Random random(1);
    std::size_t patience = 2000;
    for (std::vector<Fork> path(1); !path.empty();) {
      // One wrong guess among overlapping batches can take every interleaving of their elements to
      // refute. So restart, ever more rarely, in another order. Dead ends stay dead.
      if (dead_ends_.size() >= patience) {
        patience += patience / 4;
        random.shuffle(order);
        path.assign(1, {});
      }
      const State& state = path.back().state;
      const std::uint64_t latest = horizon(state);
      if (latest == kNever) return true;

      State next;
      bool found = false;
      for (std::size_t& way = path.back().tried; !found && way < 3 * calls_.size(); ++way) {
        const std::size_t i = order[way / 3];
        if (state.phase[i] == Phase::done || calls_[i].begin > latest) continue;
        next = state;
        next.time = std::max(state.time, calls_[i].begin);
        found = (way % 3 == 0   ? advance(next, i)
                 : way % 3 == 1 ? change_waiting(next, i)
                                : take_optional_step(next, i)) &&
                !dead_ends_.contains(next);
      }
      if (found) {
        path.push_back({next});
      } else {
        dead_ends_.insert(state);
        path.pop_back();
      }
    }
    return false;
  }

  /// The latest that the next step can happen: when the first unfinished call returns.
  [[nodiscard]] std::uint64_t horizon(const State& state) const {
    std::uint64_t time = kNever;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      if (state.phase[i] != Phase::done) time = std::min(time, calls_[i].end);
    }
    return time;
  }

  // The specification. A step changes `state`, and says whether call `i` could have taken it.

  /// Whether the call's count and status can go together at all.
  static bool is_well_formed(const Call& call) {
    const std::size_t count = call.values.size();
    if (!is_push(call.op) && !is_pop(call.op)) return count == 0;
    if (call.op == Op::clear) return call.status == Status::ok;
    if (count >= call.asked) return count == call.asked && call.status == Status::ok;
    const bool waits = may_wait(call.op);
    if (settles_for_some(call.op) && count > 0) return call.status == Status::ok;
    const bool may_end_short = call.op == Op::pop_up_to;
    switch (call.status) {
      case Status::ok: return may_end_short && count > 0;
      case Status::full: return !waits && is_push(call.op);
      case Status::empty: return !waits && is_pop(call.op) && count == 0;
      case Status::timeout:
      case Status::stopped: return waits;
      case Status::closed: return count == 0 || call.op == Op::pop_exactly;
      case Status::cancelled: return !may_end_short || count == 0;
    }
    return false;
  }

  bool advance(State& state, std::size_t i) const {
    const Call& call = calls_[i];
    if (is_push(call.op)) return advance_push(state, i);
    if (is_pop(call.op)) return advance_pop(state, i);
    state.phase[i] = Phase::done;
    if (call.op == Op::is_closed)
      return (call.status == Status::ok) == (state.stage == Stage::open);
    if (call.op == Op::cause) return call.cause == state.cause;
    if (call.op == Op::close && state.stage == Stage::open) {
      state.stage = state.waiters > 0 ? Stage::closing : Stage::closed;
    }
    if (call.op == Op::cancel && !state.ended()) {  // L4
      state.stage = Stage::cancelled;
      state.cause = call.cause;
    }
    return true;
  }

  // Pushes.

  bool advance_push(State& state, std::size_t i) const {
    const Call& call = calls_[i];
    Phase& phase = state.phase[i];
    if (phase == Phase::leaving) {
      phase = Phase::done;
      return stop_waiting(state), true;
    }
    const bool has_stored_all = state.moved[i] == call.asked;
    if (state.dropped[i] < call.dropped.size()) {  // L5
      const bool may_drop = has_stored_all ? state.counted() > spec_.capacity
                                           : phase == Phase::waiting && finds_full(state, i);
      if (!may_drop || !take(state, call.dropped[state.dropped[i]++])) return false;
      if (!has_stored_all) return true;
      if (state.dropped[i] < call.dropped.size()) return false;
    } else if (call.op == Op::push_overwrite && !call.values.empty()) {
      if (!has_stored_all || state.counted() > spec_.capacity) return false;
    } else if (state.moved[i] < call.values.size()) {
      if (!(reserves(call.op) ? state.has_looked[i] : state.counted() < spec_.capacity))
        return false;
      if (!store_next(state, i)) return false;
      if (state.moved[i] < call.asked) return true;
    } else if (call.asked != 0 && !explains_refusal(state, i)) {
      return false;
    }
    phase = phase == Phase::waiting ? Phase::leaving : Phase::done;
    return true;
  }

  bool change_waiting(State& state, std::size_t i) const {  // L3
    const Call& call = calls_[i];
    const bool overwrites = call.op == Op::push_overwrite;
    if (overwrites && state.moved[i] != 0) {  // It stops before its last drop.
      return std::exchange(state.phase[i], Phase::running) == Phase::waiting &&
             (stop_waiting(state), true);
    }
    if (close_returned_ == kNever && call.dropped.empty()) return false;  // It would not show.
    if (!is_push(call.op) || call.asked == 0) return false;
    if (!may_wait(call.op) && !reserves(call.op) && !overwrites) return false;
    if (state.phase[i] != Phase::running || !may_enter(state, i)) return false;
    if ((call.op == Op::push || overwrites) && !finds_full(state, i)) return false;
    state.phase[i] = Phase::waiting;
    ++state.waiters;
    return true;
  }

  static void stop_waiting(State& state) {
    if (--state.waiters == 0 && state.stage == Stage::closing) state.stage = Stage::closed;
  }

  /// The step whose place among a call's others is open.
  bool take_optional_step(State& state, std::size_t i) const {
    const Call& call = calls_[i];
    const std::size_t still_to_move = call.values.size() - state.moved[i];
    if (call.op == Op::push_overwrite) return still_to_move != 0 && store_next(state, i);  // L5
    if (std::exchange(state.has_looked[i], true)) return false;
    if (reserves(call.op))  // L7
      return still_to_move != 0 && (state.counted() < spec_.capacity || overlaps_a_pop(call));
    if (call.op == Op::clear) return state.counted() <= still_to_move;  // L8
    if (!settles_for_some(call.op) || state.moved[i] == 0 || call.values.size() == call.asked)
      return false;
    return is_push(call.op) ? finds_full(state, i, still_to_move)
                            : available(state) <= still_to_move;
  }

  [[nodiscard]] bool overlaps_a_pop(const Call& call) const {
    return std::ranges::any_of(calls_, [&](const Call& other) {
      const bool took = is_pop(other.op) ? !other.values.empty() : !other.dropped.empty();
      return took && other.begin <= call.end && call.begin <= other.end;
    });
  }

  [[nodiscard]] bool may_enter(const State& state, std::size_t i) const {  // L3
    if (state.stage != Stage::closing) return state.stage == Stage::open;
    return state.phase[i] == Phase::waiting || calls_[i].begin <= close_returned_;
  }

  [[nodiscard]] bool explains_refusal(State& state, std::size_t i) const {
    const Status status = calls_[i].status;
    if (status == Status::ok)
      return state.has_looked[i] || state.stage != Stage::open || finds_full(state, i);
    if (status == Status::full && calls_[i].op == Op::push_overwrite && state.size != 0) {
      return false;  // L5
    }
    if (status == Status::closed && state.phase[i] == Phase::waiting) return false;
    if (status == Status::closed || status == Status::cancelled) {
      return state.stage != Stage::open && status == state.refusal();
    }
    return may_enter(state, i) && finds_full(state, i);
  }

  /// Moves the time on to the first moment at which enough is held. Only a call's begin adds any.
  [[nodiscard]] bool finds_full(State& state, std::size_t asker,
                                std::size_t more = 0) const {  // L1
    for (const std::uint64_t latest = horizon(state); state.time <= latest;) {
      std::size_t taken = state.counted() + more;
      std::uint64_t next_begin = kNever;
      for (std::size_t i = 0; i < calls_.size(); ++i) {
        if (calls_[i].begin > state.time) {
          next_begin = std::min(next_begin, calls_[i].begin);
        } else if (may_be_unseen(calls_[i], calls_[asker])) {
          taken += state.moved[i];
        } else if (i != asker && calls_[i].end >= state.time) {
          taken += held(state, i);
        }
      }
      if (taken >= spec_.capacity) return true;
      state.time = next_begin;
    }
    return false;
  }

  [[nodiscard]] bool may_be_unseen(const Call& pop, const Call& push) const {  // L6
    return spec_.sharing == Sharing::one_each_side && is_pop(pop.op) && pop.end >= push.begin;
  }

  [[nodiscard]] std::size_t held(const State& state, std::size_t i) const {
    const Call& call = calls_[i];
    if (!call.dropped.empty()) return 1;
    const std::size_t moved = state.phase[i] == Phase::drawing ? call.asked : state.moved[i];
    const std::size_t still_to_store = state.phase[i] < Phase::leaving ? call.asked - moved : 0;
    return std::min(spec_.most_held(call.op, call.asked),
                    is_push(call.op) ? still_to_store : moved);
  }

  bool store_next(State& state, std::size_t i) const {
    if (!may_enter(state, i) || jumps_the_queue(state, i)) return false;
    if (state.size == kMaxStored) refuse();
    state.stored[state.size++] = calls_[i].values[state.moved[i]++];
    if (spec_.order == Order::any) std::ranges::sort(std::span(state.stored).first(state.size));
    return true;
  }

  /// Only a short cut: it ends a wrong guess at the order of pushes now, rather than at the pops.
  [[nodiscard]] bool jumps_the_queue(const State& state, std::size_t pusher) const {
    if (spec_.order != Order::fifo) return false;
    const Exit& own = exits_[first_exit_[pusher] + state.moved[pusher]];
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      if (!is_push(calls_[i].op) || state.moved[i] == calls_[i].values.size()) continue;
      if (exits_[first_exit_[i] + state.moved[i]].surely_precedes(own)) return true;
    }
    return false;
  }

  [[nodiscard]] Exit exit_of(int value) const {
    for (const Call& call : calls_) {
      const std::vector<int>& taken = is_pop(call.op) ? call.values : call.dropped;
      const auto place = std::ranges::find(taken, value);
      if (place != taken.end()) return {&call, place - taken.begin()};
    }
    return {};
  }

  // Pops.

  bool advance_pop(State& state, std::size_t i) const {
    const Call& call = calls_[i];
    if (call.op == Op::pop_exactly && state.phase[i] == Phase::running) {
      return start_pop_exactly(state, i);
    }
    if (state.moved[i] < call.values.size()) {
      if (state.phase[i] == Phase::drawing)
        --state.set_aside;
      else if ((call.op == Op::clear ? state.counted() : available(state)) == 0)
        return false;
      if (!take(state, call.values[state.moved[i]++])) return false;
      if (state.moved[i] < call.asked) return true;
    } else if (call.op == Op::clear) {
      if (!state.has_looked[i]) return false;
    } else if (call.asked != 0 && !(state.has_looked[i] && call.status == Status::ok) &&
               !explains_shortfall(state, call, 1)) {
      return false;
    }
    state.phase[i] = Phase::done;
    return true;
  }

  bool start_pop_exactly(State& state, std::size_t i) const {  // L2
    const Call& call = calls_[i];
    if (!state.ended() && !spec_.takes_at_once(call.op, call.asked)) {
      state.phase[i] = Phase::gathering;
      return true;
    }
    state.phase[i] = Phase::done;
    if (call.status != Status::ok) {
      return call.values.empty() && explains_shortfall(state, call, call.asked);
    }
    if (available(state) < call.asked) return false;
    if (call.asked > spec_.longest_draw) {
      state.phase[i] = Phase::drawing;
      state.set_aside += call.asked;
      return true;
    }
    state.moved[i] = static_cast<std::uint8_t>(call.values.size());
    return std::ranges::all_of(call.values, [&](int value) { return take(state, value); });
  }

  /// Whether the call could have ended as it did for want of `needed` more elements.
  [[nodiscard]] bool explains_shortfall(const State& state, const Call& call,
                                        std::size_t needed) const {
    if (available(state) >= needed) return false;
    if (call.status == Status::ok) return settles_for_some(call.op) || state.ended();
    if (call.status == Status::closed || call.status == Status::cancelled) {
      return state.ended() && call.status == state.refusal();
    }
    return !state.ended();
  }

  [[nodiscard]] std::size_t available(const State& state) const {
    return state.counted() - (state.ended() ? 0 : std::min(state.counted(), spec_.floor));
  }

  bool take(State& state, int value) const {
    const std::span stored = std::span(state.stored).first(state.size);
    const auto place = std::ranges::find(stored, value);
    if (place == stored.end()) return false;
    if (spec_.order == Order::fifo && place != stored.begin()) return false;
    std::shift_left(place, stored.end(), 1);
    state.stored[--state.size] = 0;
    return true;
  }

  Spec spec_;
  std::span<const Call> calls_;
  std::uint64_t close_returned_ = kNever;
  std::vector<Exit> exits_;  // For each pushed element, call by call.
  std::vector<std::size_t> first_exit_;
  std::set<State> dead_ends_;
};

/// Whether a queue that starts empty and open, and keeps to `spec`, could have made these calls.
[[nodiscard]] inline bool is_linearizable(const Spec& spec, std::span<const Call> history) {
  return LinearizationSearch(spec, history).succeeds();
}

}  // namespace sluice::test
