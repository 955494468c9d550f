#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <exception>
#include <utility>

#include <sluice/detail/queue/arena.hpp>
#include <sluice/detail/queue/close_gate.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/queue/permits.hpp>
#include <sluice/detail/util/finally.hpp>
#include <sluice/detail/wait/contention.hpp>
#include <sluice/detail/wait/waiter.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// Whether an element that has been moved into a cell can be given back to the caller.
enum class Moves {
  /// It can. A push moves first, and takes the element back if the core then refuses it.
  revocable,
  /// It cannot. A push first takes a permit for the room and enters the gate, so it is not refused.
  irrevocable,
};

enum class Blocking { no, yes };

/// A Core's steps, with waiting and closing. It knows no element type, so it is compiled once for
/// each core, not for each type of element.
template <Core C, Moves kMoves>
class CellQueue {
 public:
  using EmptyCells = typename C::EmptyCells;
  using FilledCell = typename C::FilledCell;
  using FilledCells = typename C::FilledCells;

  /// The cell is there only if the status is `ok`.
  template <class Cell>
  struct Claimed {
    Cell cell;
    Status status;
  };

  /// A place in the gate: close() is not complete while it is held.
  class Admission {
   public:
    Admission() noexcept = default;
    /// It converts to false if the queue is closed.
    explicit Admission(CellQueue& queue) noexcept
        : queue_(queue.gate().admit() ? &queue : nullptr) {}
    Admission(Admission&& other) noexcept : queue_(std::exchange(other.queue_, nullptr)) {}
    Admission& operator=(Admission&& other) noexcept {
      std::swap(queue_, other.queue_);
      return *this;
    }
    ~Admission() {
      if (queue_ != nullptr) queue_->leave();
    }
    explicit operator bool() const noexcept { return queue_ != nullptr; }

   private:
    CellQueue* queue_ = nullptr;
  };

  CellQueue(const typename C::Shape& shape, const StoragePlan& plan)
      : arena_(plan, C::footprint(shape, plan) + plan.bytes_for<Producers>() +
                         plan.bytes_for<BatchingDelay>()),
        core_(shape, arena_),
        producers_(arena_, largest_batch(), capacity(), plan.idling()),
        pop_delay_(arena_, largest_batch(), plan.idling()) {}

  [[nodiscard]] C& core() noexcept { return core_; }
  [[nodiscard]] const C& core() const noexcept { return core_; }
  [[nodiscard]] std::size_t size() const noexcept { return core_.size(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return core_.capacity(); }
  [[nodiscard]] std::size_t room() const noexcept {
    return capacity() - std::min(size(), capacity());
  }
  /// The most elements that one pop can claim before the core is sealed.
  [[nodiscard]] std::size_t largest_batch() const noexcept { return capacity() - core_.floor(); }

  /// Whether a pop writes to the cache lines that it is done with. See dirtying_lines_pays().
  [[nodiscard]] bool dirties_lines() const noexcept {
    return C::kTraits.sequential && dirties_lines_;
  }

  // Empty cells. Each claim ends in publish(), and in abandon() if that leaves any.

  [[nodiscard]] SLUICE_FAST_PATH FastPath claim_quickly(EmptyCells& empty, Pusher pusher) noexcept {
    if constexpr (kIrrevocable) return FastPath::declined;
    return core_.claim_quickly(empty, pusher);
  }

  [[nodiscard]] Outcome claim(EmptyCells& empty, std::size_t most, Pusher pusher,
                              FastPath so_far = FastPath::declined) {
    const auto attempt = [&](FastPath after) {
      return kIrrevocable ? claim_for_good(empty, pusher) : core_.claim(empty, most, pusher, after);
    };
    return try_for_room(attempt, so_far);
  }

  /// For an admitted push, after an attempt that was `blocked`.
  [[nodiscard]] Status await_room(EmptyCells& empty, std::size_t most, Waiter& waiter) noexcept {
    return retry(waiter, core_.room(), [&] { return claim(empty, most, Pusher::admitted); });
  }

  [[nodiscard]] SLUICE_FAST_PATH Attempt publish(EmptyCells& empty, Pusher pusher,
                                                 FastPath so_far = FastPath::declined) noexcept {
    const Attempt made = core_.publish(empty, kIrrevocable ? Pusher::reserved : pusher, so_far);
    if (kIrrevocable && made.count != 0) end_move();
    return made;
  }

  void abandon(const EmptyCells& empty) noexcept {
    core_.abandon(empty);
    if (!kIrrevocable) return;
    return_permits(1);
    end_move();
  }

  // Reservations. Each ends in a commit() that is `ok`, or in drop(); and then in leave_reserved().

  /// It waits for room only if it is given a Wait.
  [[nodiscard]] SLUICE_FAST_PATH Claimed<std::size_t> reserve(
      const std::same_as<Wait> auto&... wait) noexcept {
    if (!(C::kTraits.sole_producer ? gate().admit_sole() : gate().admit())) [[unlikely]]
      return {0, end_status()};
    EmptyCells empty;
    if (const FastPath fast = core_.claim_quickly(empty, Pusher::fresh); fast != FastPath::done)
        [[unlikely]] {
      const Claimed<std::size_t> slowly = reserve_slowly(fast, wait...);
      if (slowly.status != Status::ok) leave_reserved();
      return slowly;
    }
    core_.keep(empty);
    return {empty.front(), Status::ok};
  }

  /// For a caller that has an Admission, and so does not call leave_reserved().
  [[nodiscard]] Claimed<std::size_t> reserve_admitted(Waiter* waiter, FastPath so_far) noexcept {
    EmptyCells empty;
    const auto attempt = [&](FastPath after = FastPath::declined) {
      if (kIrrevocable && gate().refuses(Pusher::admitted)) return Outcome::ended;  // GATE4
      return core_.claim(empty, 1, Pusher::admitted, after);
    };
    Status status = status_of(try_for_room(attempt, so_far), Status::full);
    if (status == Status::full && waiter != nullptr) {
      status = retry(*waiter, core_.room(), attempt);
      if (status == Status::ok) core_.room().pass_on();  // The room is still there for others.
    }
    if (status != Status::ok) return {0, status};
    core_.keep(empty);
    return {empty.front(), Status::ok};
  }

  [[nodiscard]] SLUICE_FAST_PATH Status commit(std::size_t slot) noexcept {
    if constexpr (kIrrevocable) {
      if (!gate().begin_move(Pusher::reserved)) return end_status();
      producers_->permits.take();
    }
    EmptyCells empty = C::resume(slot);
    return status_of(publish(empty, Pusher::reserved).outcome, Status::full);
  }
  void drop(std::size_t slot) noexcept { core_.abandon(C::resume(slot)); }
  SLUICE_FAST_PATH void leave_reserved() noexcept {
    if constexpr (!C::kTraits.sole_producer) return leave();
    if (gate().leave_sole()) [[unlikely]]
      advance_close();
  }

  // Filled cells. Each claim ends in the core's release().

  /// Without a Wait it waits for ever. No Wait is then constructed on the fast path.
  template <Blocking kBlocking>
  [[nodiscard]] SLUICE_FAST_PATH Claimed<FilledCell> claim_one(
      const std::same_as<Wait> auto&... wait) noexcept {
    FilledCell filled{};
    const Outcome outcome = core_.claim(filled);
    if (outcome != Outcome::ok) [[unlikely]]
      return kBlocking == Blocking::no ? claim_after(outcome) : wait_to_claim(wait...);
    return_permits(1);
    return {filled, Status::ok};
  }

  [[nodiscard]] Outcome claim(FilledCells& filled, std::size_t most) noexcept {
    return counted(core_.claim(filled, most), filled);
  }
  /// For clear(): claims the oldest elements, even below a shuffle queue's floor.
  [[nodiscard]] Outcome claim_first(FilledCells& filled, std::size_t most) noexcept {
    if constexpr (requires { core_.claim_first(filled, most); }) {
      return counted(core_.claim_first(filled, most), filled);
    }
    return claim(filled, most);
  }

  [[nodiscard]] Status await_elements(FilledCells& filled, std::size_t most,
                                      Waiter& waiter) noexcept {
    return persist(waiter, [&] { return claim(filled, most); });
  }

  [[nodiscard]] Status await_exactly(FilledCells& filled, std::size_t count,
                                     const Wait& wait) noexcept {
    Waiter waiter(wait, Wake::at_least(count + core_.floor()));
    const Status status = persist(waiter, [&] { return core_.claim_exactly(filled, count); });
    if (status == Status::ok) return_permits(count);
    return status;
  }

  /// Gives back the room of elements that have been claimed.
  SLUICE_FAST_PATH void return_permits(std::size_t count) noexcept {
    if constexpr (kIrrevocable && BoundedCore<C>) {
      producers_->permits.give(count);
      core_.room().notify(count);
    }
  }

  /// After a pop was `blocked`: lets busy producers get ahead. Returns whether to try once more.
  [[nodiscard]] SLUICE_SLOW_PATH bool delay_for_elements() noexcept {
    return let_backlog_build(*pop_delay_, [this] {
      const std::size_t stored = size();
      return stored - std::min(stored, core_.floor());
    });
  }

  // Closing.

  void close() noexcept {
    gate().close();
    advance_close();
    core_.room().notify_all();  // An earlier closer may be suspended before its own notification.
    closing_.notify_all();
  }
  void cancel(std::exception_ptr cause) noexcept {
    gate().cancel(std::move(cause));
    advance_close();
    if constexpr (kIrrevocable) core_.room().notify_all();  // A move may delay the sealing (GATE4).
  }

  [[nodiscard]] bool is_cancelled() const noexcept {
    return has_end_status() && gate().end_status() == Status::cancelled;
  }
  [[nodiscard]] std::exception_ptr cause() const noexcept {
    return has_end_status() ? gate().cause() : nullptr;
  }
  [[nodiscard]] Event& closing() noexcept { return closing_; }

  [[nodiscard]] Status status_of(Outcome outcome, Status if_blocked) noexcept {
    if (outcome == Outcome::ok) [[likely]]
      return Status::ok;
    return outcome == Outcome::ended ? end_status() : if_blocked;
  }

  /// `closed` or `cancelled`, for a call that was refused. It first shuts the core as far as the
  /// gate says, so that the caller's later calls agree (GATE3). Not a cold path: g++ would then
  /// move the successful push out of line too.
  [[nodiscard]] SLUICE_SLOW_PATH Status end_status() noexcept {
    const Status status = gate().end_status();
    advance_close();
    return status;
  }

 private:
  static constexpr bool kIrrevocable = kMoves == Moves::irrevocable;

  struct Producers {
    Producers(std::size_t largest_batch, std::size_t capacity, Idling idling) noexcept
        : delay(largest_batch, idling), permits(capacity) {}

    CloseGate gate;
    BatchingDelay delay;
    Permits permits;
  };

  [[nodiscard]] CloseGate& gate() const noexcept { return producers_->gate; }
  [[nodiscard]] bool has_end_status() const noexcept {
    return core_.close_state() >= (kIrrevocable ? CloseState::closing : CloseState::sealed);
  }

  /// Tries once, unless the fast path has found the queue full, and again after a batching delay.
  [[nodiscard]] SLUICE_FAST_PATH Outcome try_for_room(auto attempt, FastPath so_far) {
    const Outcome outcome = so_far == FastPath::blocked ? Outcome::blocked : attempt(so_far);
    if (outcome != Outcome::blocked) [[likely]]
      return outcome;
    return delay_for_room() ? attempt(FastPath::declined) : outcome;
  }

  /// Claims one cell for an irrevocable move, so that a bounded core cannot refuse to publish it.
  [[nodiscard]] Outcome claim_for_good(EmptyCells& empty, Pusher pusher) {
    Permits& permits = producers_->permits;
    const bool needs_room = BoundedCore<C> && !may_overfill(pusher);
    if (gate().refuses(pusher)) return Outcome::ended;
    if (needs_room && !permits.any()) return Outcome::blocked;
    if (!gate().begin_move(pusher)) return Outcome::ended;
    Rollback leaves([this] { end_move(); });
    // The cell comes first. Giving back a permit wakes a push, which may be this one.
    const Outcome outcome = core_.claim(empty, 1, Pusher::reserved, FastPath::declined);
    if (outcome != Outcome::ok) return outcome;
    if (needs_room && !permits.try_take()) return core_.abandon(empty), Outcome::blocked;
    if (BoundedCore<C> && !needs_room) permits.take();
    leaves.dismiss();
    return Outcome::ok;
  }

  [[nodiscard]] SLUICE_SLOW_PATH Claimed<std::size_t> reserve_slowly(FastPath so_far) noexcept {
    return reserve_admitted(nullptr, so_far);
  }
  [[nodiscard]] SLUICE_SLOW_PATH Claimed<std::size_t> reserve_slowly(FastPath so_far,
                                                                     const Wait& wait) noexcept {
    Waiter waiter(wait);
    return reserve_admitted(&waiter, so_far);
  }

  [[nodiscard]] SLUICE_SLOW_PATH Outcome claim_again(FilledCell& filled) noexcept {
    const Outcome outcome = core_.claim(filled);
    if (outcome == Outcome::ok) return_permits(1);
    return outcome;
  }
  [[nodiscard]] SLUICE_SLOW_PATH Claimed<FilledCell> claim_after(Outcome outcome) noexcept {
    FilledCell filled{};
    if (outcome == Outcome::blocked && delay_for_elements()) outcome = claim_again(filled);
    return {filled, status_of(outcome, Status::empty)};
  }
  [[nodiscard]] SLUICE_SLOW_PATH Claimed<FilledCell> wait_to_claim(const Wait& wait = {}) noexcept {
    static_cast<void>(delay_for_elements());
    FilledCell filled{};
    Waiter waiter(wait);
    const Status status = persist(waiter, [&] { return claim_again(filled); });
    return {filled, status};
  }

  [[nodiscard]] Outcome counted(Outcome outcome, const FilledCells& filled) noexcept {
    if (outcome == Outcome::ok) return_permits(filled.size());
    return outcome;
  }

  [[nodiscard]] SLUICE_SLOW_PATH bool delay_for_room() noexcept {
    return let_backlog_build(producers_->delay, [this] { return room(); });
  }
  [[nodiscard]] bool let_backlog_build(BatchingDelay& delay, auto backlog) noexcept {
    return kManagesContention && delay.has_moved(core_.progress()) && delay.pause(backlog);
  }

  /// A pop: tries once, and then for as long as the Wait allows.
  [[nodiscard]] Status persist(Waiter& waiter, auto claim_once) noexcept {
    const auto attempt = [&] {
      const Outcome outcome = claim_once();
      return outcome == Outcome::blocked && delay_for_elements() ? claim_once() : outcome;
    };
    const Outcome first = attempt();
    return first == Outcome::blocked ? retry(waiter, core_.elements(), attempt)
                                     : status_of(first, Status::empty);
  }
  [[nodiscard]] Status retry(Waiter& waiter, Event& event, auto attempt) noexcept {
    return retry_on(waiter, event, [&](std::size_t) { return attempt(); });
  }
  [[nodiscard]] SLUICE_SLOW_PATH Status
  retry_on(Waiter& waiter, Event& event, FunctionRef<Outcome(std::size_t)> attempt) noexcept {
    const Status status =
        waiter.retry(OperationSet{1, attempt, [&](std::size_t) -> Event& { return event; }});
    return status == Status::closed ? end_status() : status;
  }

  void leave() noexcept {
    if (gate().leave()) advance_close();
  }
  void end_move() noexcept {
    if (gate().end_move()) advance_close();
  }

  /// Brings the core to the close state that the gate says is due. Any thread may, at any time.
  SLUICE_COLD_PATH void advance_close() noexcept {
    const CloseState due = gate().due();
    if (due == CloseState::open) return;
    const bool was_behind = core_.close_state() < due;
    if (was_behind) core_.shut(due);
    // Only a select() that waits to push needs to hear of `closing`, so once is enough.
    if (was_behind || due == CloseState::sealed) core_.room().notify_all();
    if (due == CloseState::sealed) core_.elements().notify_all();
  }

  // The first and last members may share a cache line with another object, so calls seldom read
  // them.
  Arena arena_;
  C core_;
  Padded<Producers> producers_;
  Padded<BatchingDelay> pop_delay_;
  const bool dirties_lines_ = dirtying_lines_pays();
  Event closing_;
};

}  // namespace sluice::detail
