#pragma once

// Decides whether a sequential queue could have produced a concurrent history: Wing and Gong's
// search, which remembers its dead ends as Lowe's does. It uses no threads, atomics or statics and
// little stack, so it also runs inside a Relacy simulation.
//
// A call is a few atomic steps, each somewhere between its begin and its end. The queue is exact,
// but for what the contract allows:
//
// L1. `full` is right when the stored elements and those of other pushes in flight reach the
//     capacity.
// L2. A batch moves one element a step, in order, so others' may fall between. Only pop_exactly
//     takes all at once, unless the queue can never offer that many.
// L3. A push that finds the queue full may wait, and a batch counts as waiting once it has begun.
//     Such pushes outlast a close, and the queue ends when the last of them leaves. Until then, a
//     push that overlapped the close may get in.
// L4. The first cancel ends the queue and decides the cause, unless the queue has ended already.
// L5. A FIFO's pop_exactly may wait for a push in flight, and so time out, though enough other
//     elements are stored.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <set>
#include <span>
#include <stdexcept>

#include <sluice/status.hpp>

#include "support/history.hpp"

namespace sluice::test {

enum class Order { fifo, any };

/// `may_be_early` accepts any `full`: for runs that stall more threads than there are spare cells.
enum class Full { exact, may_be_early };

struct Spec {
  std::size_t capacity = 1;
  Order order = Order::fifo;
  std::size_t floor = 0;  ///< So many elements stay until the queue has ended.
  Full full = Full::exact;
};

class LinearizationSearch {
 public:
  static constexpr std::size_t kMaxCalls = 64;
  static constexpr std::size_t kMaxCapacity = 16;
  static constexpr std::size_t kMaxBatch = 255;

  LinearizationSearch(const Spec& spec, std::span<const Call> calls) : spec_(spec), calls_(calls) {
    const auto too_long = [](const Call& call) { return call.values.size() > kMaxBatch; };
    if (calls.size() > kMaxCalls || spec.capacity > kMaxCapacity ||
        std::ranges::any_of(calls, too_long)) {
      throw std::length_error("the checker takes 64 calls, capacity 16 and batches of 255");
    }
    for (const Call& call : calls) {
      if (call.op == Op::close) close_returned_ = std::min(close_returned_, call.end);
    }
  }

  [[nodiscard]] bool succeeds() {
    return std::ranges::all_of(calls_, is_well_formed) && search(State{});
  }

 private:
  static constexpr std::uint64_t kNever = std::numeric_limits<std::uint64_t>::max();

  enum class Stage : std::uint8_t { open, closing, closed, cancelled };
  enum class Phase : std::uint8_t {
    running,
    gathering,  ///< A pop_exactly that has begun to take elements as they come (L2).
    waiting,    ///< A push that holds the queue open (L3).
    leaving,    ///< The same, once it has its answer.
    done,
  };

  struct State {
    std::array<Phase, kMaxCalls> phase{};
    std::array<std::uint8_t, kMaxCalls> moved{};
    std::array<int, kMaxCapacity> stored{};  // Oldest first, or sorted for Order::any; then zeros.
    std::size_t size = 0;
    int waiters = 0;
    int cause = 0;
    Stage stage = Stage::open;

    [[nodiscard]] bool ended() const { return stage >= Stage::closed; }
    [[nodiscard]] Status refusal() const {
      return stage == Stage::cancelled ? Status::cancelled : Status::closed;
    }
    friend auto operator<=>(const State&, const State&) = default;
  };

  // The search.

  bool search(const State& state) {
    const std::uint64_t now = horizon(state);
    if (now == kNever) return true;
    if (dead_ends_.contains(state)) return false;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      if (!in_flight(state, i, now)) continue;
      for (const auto step : {&LinearizationSearch::advance, &LinearizationSearch::start_waiting}) {
        State next = state;
        if ((this->*step)(next, i) && search(next)) return true;
      }
    }
    dead_ends_.insert(state);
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

  [[nodiscard]] bool in_flight(const State& state, std::size_t i, std::uint64_t now) const {
    return state.phase[i] != Phase::done && calls_[i].begin <= now;
  }

  // The specification. A step changes `state`, and says whether call `i` could have taken it.

  /// Whether the call's count and status can go together at all.
  static bool is_well_formed(const Call& call) {
    const std::size_t count = call.values.size();
    if (!is_push(call.op) && !is_pop(call.op)) return count == 0;
    if (count >= call.asked) return count == call.asked && call.status == Status::ok;
    const bool waits = !is_try(call.op);
    const bool may_end_short = call.op == Op::try_pop_many || call.op == Op::pop_up_to;
    switch (call.status) {
      case Status::ok: return may_end_short && count > 0;
      case Status::full: return call.op == Op::try_push;
      case Status::empty: return !waits && is_pop(call.op) && count == 0;
      case Status::timeout:
      case Status::stopped: return waits;
      case Status::closed: return count == 0 || call.op == Op::pop_exactly;
      case Status::cancelled: return !may_end_short || count == 0;
    }
    return false;
  }

  static bool is_try(Op op) {
    return op == Op::try_push || op == Op::try_pop || op == Op::try_pop_many;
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
      if (--state.waiters == 0 && state.stage == Stage::closing) state.stage = Stage::closed;
      return true;
    }
    if (state.moved[i] < call.values.size()) {
      if (!may_enter(state, i) || !store(state, call.values[state.moved[i]++])) return false;
      if (state.moved[i] < call.asked) return true;
    } else if (call.asked != 0 && !explains_refusal(state, i)) {
      return false;
    }
    phase = phase == Phase::waiting ? Phase::leaving : Phase::done;
    return true;
  }

  bool start_waiting(State& state, std::size_t i) const {  // L3
    const Call& call = calls_[i];
    if (close_returned_ == kNever) return false;  // It would make no difference.
    if (!is_push(call.op) || is_try(call.op) || call.asked == 0) return false;
    if (state.phase[i] != Phase::running || !may_enter(state, i)) return false;
    if (call.op == Op::push && !is_full(state, i)) return false;
    state.phase[i] = Phase::waiting;
    ++state.waiters;
    return true;
  }

  [[nodiscard]] bool may_enter(const State& state, std::size_t i) const {  // L3
    if (state.stage != Stage::closing) return state.stage == Stage::open;
    return state.phase[i] == Phase::waiting || calls_[i].begin <= close_returned_;
  }

  [[nodiscard]] bool explains_refusal(const State& state, std::size_t i) const {
    const Status status = calls_[i].status;
    if (status == Status::closed && state.phase[i] == Phase::waiting) return false;
    if (status == Status::closed || status == Status::cancelled) {
      return state.stage != Stage::open && status == state.refusal();
    }
    return may_enter(state, i) && is_full(state, i);
  }

  [[nodiscard]] bool is_full(const State& state, std::size_t asker) const {  // L1
    const std::uint64_t now = horizon(state);
    std::size_t taken = state.size;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      if (i == asker || !is_push(calls_[i].op) || !in_flight(state, i, now)) continue;
      taken += calls_[i].asked - state.moved[i];
    }
    return taken >= spec_.capacity || spec_.full == Full::may_be_early;
  }

  bool store(State& state, int value) const {
    if (state.size == spec_.capacity) return false;
    if (spec_.order == Order::fifo && state.size > 0 &&
        surely_leaves_before(value, state.stored[state.size - 1])) {
      return false;
    }
    state.stored[state.size++] = value;
    if (spec_.order == Order::any) std::ranges::sort(std::span(state.stored).first(state.size));
    return true;
  }

  /// Only a short cut: it ends a wrong guess at the order of pushes now, rather than at the pops.
  [[nodiscard]] bool surely_leaves_before(int first, int second) const {
    const Call* const first_pop = pop_of(first);
    const Call* const second_pop = pop_of(second);
    if (first_pop == nullptr || second_pop == nullptr) return first_pop != nullptr;
    if (first_pop != second_pop) return first_pop->end < second_pop->begin;
    return std::ranges::find(first_pop->values, first) <
           std::ranges::find(first_pop->values, second);
  }

  [[nodiscard]] const Call* pop_of(int value) const {
    for (const Call& call : calls_) {
      if (is_pop(call.op) && std::ranges::count(call.values, value) != 0) return &call;
    }
    return nullptr;
  }

  // Pops.

  bool advance_pop(State& state, std::size_t i) const {
    const Call& call = calls_[i];
    if (call.op == Op::pop_exactly && state.phase[i] == Phase::running) {
      return start_pop_exactly(state, i);
    }
    if (state.moved[i] < call.values.size()) {
      if (!take(state, call.values[state.moved[i]++])) return false;
      if (state.moved[i] < call.asked) return true;
    } else if (call.asked != 0 && !explains_shortfall(state, call, 1)) {
      return false;
    }
    state.phase[i] = Phase::done;
    return true;
  }

  bool start_pop_exactly(State& state, std::size_t i) const {  // L2
    const Call& call = calls_[i];
    if (!state.ended() && call.asked > spec_.capacity - spec_.floor) {
      state.phase[i] = Phase::gathering;
      return true;
    }
    state.phase[i] = Phase::done;
    if (call.status != Status::ok) {
      return call.values.empty() &&
             (explains_shortfall(state, call, call.asked) || gave_up_on_a_push(state, call));
    }
    return std::ranges::all_of(call.values, [&](int value) { return take(state, value); });
  }

  /// The push may have its place in the order already: one that overtook it has fixed that.
  [[nodiscard]] bool gave_up_on_a_push(const State& state, const Call& pop) const {  // L5
    const bool gave_up = pop.status == Status::timeout || pop.status == Status::stopped;
    const auto is_overlapping_push = [&](const Call& call) {
      return is_push(call.op) && call.asked != 0 && call.begin <= pop.end && pop.begin <= call.end;
    };
    return gave_up && state.size > 0 && spec_.order == Order::fifo && pop.asked > 1 &&
           std::ranges::any_of(calls_, is_overlapping_push);
  }

  /// Whether the call could have ended as it did for want of `needed` more elements.
  [[nodiscard]] bool explains_shortfall(const State& state, const Call& call,
                                        std::size_t needed) const {
    if (available(state) >= needed) return false;
    if (call.status == Status::ok) return call.op == Op::try_pop_many || state.ended();
    if (call.status == Status::closed || call.status == Status::cancelled) {
      return state.ended() && call.status == state.refusal();
    }
    return !state.ended();
  }

  [[nodiscard]] std::size_t available(const State& state) const {
    return state.ended() ? state.size : state.size - std::min(state.size, spec_.floor);
  }

  bool take(State& state, int value) const {
    if (available(state) == 0) return false;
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
  std::set<State> dead_ends_;
};

/// Whether a queue that starts empty and open, and keeps to `spec`, could have made these calls.
[[nodiscard]] inline bool is_linearizable(const Spec& spec, std::span<const Call> history) {
  return LinearizationSearch(spec, history).succeeds();
}

}  // namespace sluice::test
