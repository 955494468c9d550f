#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/close_gate.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/queue/operations.hpp>
#include <sluice/detail/queue/output_sink.hpp>
#include <sluice/detail/queue/push_range.hpp>
#include <sluice/detail/wait/contention.hpp>
#include <sluice/detail/wait/waiter.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/pop_iterator.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice {

/// The calls that every queue has: waiting, batches and closing, over any Core.
///
/// Any number of threads may call anything at once, unless the queue says otherwise. A push happens
/// before the pop that yields its element. The queue must outlive every call, close() and cancel()
/// included.
template <detail::Core C>
class BasicQueue {
 public:
  using value_type = typename C::value_type;

 private:
  using T = value_type;
  static_assert(std::is_nothrow_move_constructible_v<T> && std::is_nothrow_destructible_v<T>,
                "sluice: a queue's elements need a noexcept move constructor and destructor; "
                "store other types in a std::unique_ptr");

  using Outcome = detail::Outcome;
  using Pusher = detail::Pusher;

  /// Only a queue that allocates as it grows can throw from a push, and that one is never full.
  static constexpr bool kNothrowPush =
      noexcept(std::declval<C&>().put_one(detail::MoveOffer<T>{}, Pusher::fresh));

  static T copy_of(const T& value) {
    static_assert(std::is_copy_constructible_v<T>,
                  "sluice: this element cannot be copied, so push std::move(value); "
                  "a refused value is not moved from");
    return T(value);
  }

 public:
  template <class... Args>
  explicit BasicQueue(std::in_place_t /*tag*/, Args&&... core_args)
      : core_(std::forward<Args>(core_args)...) {}
  BasicQueue(const BasicQueue&) = delete;
  BasicQueue& operator=(const BasicQueue&) = delete;

  /// Adds `value` if there is room.
  ///
  /// Returns:    `ok`, `full`, `closed` or `cancelled`. Only `ok` moves from `value`.
  /// Progress:   lock-free. It is `full` only if stored elements, and those that other calls are
  ///             moving, reach the capacity.
  /// Exceptions: those of `T`'s copy, which leave the queue unchanged.
  [[nodiscard]] SLUICE_FAST_PATH Status try_push(T&& value) noexcept(kNothrowPush) {
    const Outcome outcome =
        core_.put_one(detail::MoveOffer<T>{std::addressof(value)}, Pusher::fresh);
    if (outcome == Outcome::ok) [[likely]]
      return Status::ok;
    if (outcome == Outcome::ended) return verdict();
    return drop_back<Waiting::for_room>() ? push_again(value) : Status::full;
  }
  [[nodiscard]] SLUICE_FAST_PATH Status try_push(const T& value) {
    return try_push(copy_of(value));
  }

  /// As try_push(T(args...)): the element is built even if it is then refused.
  template <class... Args>
    requires std::constructible_from<T, Args...>
  [[nodiscard]] Status try_emplace(Args&&... args) {
    T value(std::forward<Args>(args)...);
    return try_push(std::move(value));
  }

  /// Adds `value`, waiting for room. If it is waiting when close() is called, it still finishes.
  ///
  /// Returns: `ok`, `timeout`, `stopped`, `closed` or `cancelled`. Only `ok` moves from `value`.
  [[nodiscard]] SLUICE_FAST_PATH Status push(T&& value,
                                             const Wait& wait = {}) noexcept(kNothrowPush) {
    const Status status = try_push(std::move(value));
    // NOLINTNEXTLINE(bugprone-use-after-move): a refused value is untouched
    return status == Status::full ? wait_to_push(value, wait) : status;
  }
  [[nodiscard]] SLUICE_FAST_PATH Status push(const T& value, const Wait& wait = {}) {
    return push(copy_of(value), wait);
  }

  /// As push(T(args...)).
  template <class... Args>
    requires std::constructible_from<T, Args...>
  [[nodiscard]] Status emplace(Args&&... args) {
    T value(std::forward<Args>(args)...);
    return push(std::move(value));
  }

  /// Adds as many of the range's elements as fit now. It moves or copies as push_many() does.
  ///
  /// Returns:  how many went in, with `ok` if any did or the range is empty; else as try_push().
  /// Progress: lock-free.
  template <std::ranges::input_range Range = std::initializer_list<T>>
  Transferred try_push_many(Range&& range) {
    const auto put = [this](auto offer, std::size_t most, std::size_t& count) {
      return status_of(count_in(count, core_.put(offer, most, Pusher::fresh)), Status::full);
    };
    const Transferred pushed = detail::push_range<T>(std::forward<Range>(range), put);
    if (pushed.status == Status::full) static_cast<void>(drop_back<Waiting::for_room>());
    return {pushed.count, pushed.count != 0 ? Status::ok : pushed.status};
  }

  /// Adds the range's elements in order, waiting for room. Other producers' may fall between them.
  /// Once begun, it is not cut short by close(). It moves from an rvalue container or through move
  /// iterators, and otherwise copies.
  ///
  /// Returns:    how many went in, and a status as push() does. The rest are untouched.
  /// Exceptions: those of the range and of `T`'s copy. Earlier elements stay in the queue.
  template <std::ranges::input_range Range = std::initializer_list<T>>
  Transferred push_many(Range&& range, const Wait& wait = {}) {
    std::optional<PendingPush> pending;  // An empty batch never looks at the queue.
    detail::Waiter waiter(wait);
    const auto put = [&](auto offer, std::size_t most, std::size_t& count) {
      if (!pending) pending.emplace(begin_push());
      if (!pending->admitted_) return verdict();
      return persist<Waiting::for_room>(
          waiter, [&] { return count_in(count, core_.put(offer, most, Pusher::admitted)); });
    };
    return detail::push_range<T>(std::forward<Range>(range), put);
  }

  /// Takes an element if there is one.
  ///
  /// Returns:  the element; `empty`; or `closed` or `cancelled` once the queue is also drained.
  /// Progress: lock-free.
  SLUICE_FAST_PATH Result<T> try_pop() noexcept {
    Result<T> result(Status::empty);
    if (const Outcome outcome = take_into(result); outcome != Outcome::ok) [[unlikely]] {
      if (outcome == Outcome::ended || drop_back<Waiting::for_elements>())
        replace(result, pop_again());
    }
    return result;
  }

  /// Takes an element, waiting for one.
  ///
  /// Returns: the element; `timeout`; `stopped`; or `closed` or `cancelled` once drained.
  SLUICE_FAST_PATH Result<T> pop(const Wait& wait = {}) noexcept {
    Result<T> result(Status::empty);
    if (take_into(result) != Outcome::ok) [[unlikely]]
      replace(result, wait_to_pop(wait));
    return result;
  }

  /// Takes what is there now, up to `most`.
  ///
  /// Returns:    the count, with `ok` if it is positive or `most` is 0; otherwise as try_pop().
  /// Progress:   lock-free.
  /// Exceptions: those of `output`. Only the element that it refused is lost, and the rest stay
  ///             in the queue. For that, an output that may throw gets them one at a time, unless
  ///             it is a vector's back_inserter.
  template <std::output_iterator<T> Output>
  Transferred try_pop_many(Output output, std::size_t most) {
    detail::OutputSink<T, Output> sink(std::move(output));
    return take_what_is_there(sink, 0, most);
  }

  /// Waits for one element, and then takes what is there, up to `most`.
  ///
  /// Returns:    the count, with `ok` if it is positive or `most` is 0; otherwise as pop().
  /// Exceptions: as try_pop_many().
  template <std::output_iterator<T> Output>
  Transferred pop_some(Output output, std::size_t most, const Wait& wait = {}) {
    if (most == 0) return {};
    detail::OutputSink<T, Output> sink(std::move(output));
    detail::Waiter waiter(wait);
    std::size_t count = 0;
    const Status status = wait_to_take(waiter, sink, most, count);
    return status == Status::ok ? take_what_is_there(sink, count, most) : Transferred{0, status};
  }

  /// Takes `wanted` elements as they come.
  ///
  /// Returns:    `ok` with all of them, or with the last short batch of a queue that has ended;
  ///             `timeout` or `stopped` with what it had; `closed` or `cancelled` with none.
  /// Exceptions: as try_pop_many().
  template <std::output_iterator<T> Output>
  Transferred pop_up_to(Output output, std::size_t wanted, const Wait& wait = {}) {
    Transferred taken = pop_as_they_come(std::move(output), wanted, wait);
    const bool ended = taken.status == Status::closed || taken.status == Status::cancelled;
    if (ended && taken.count != 0) taken.status = Status::ok;
    return taken;
  }

  /// Takes `wanted` elements in one step, or none.
  ///
  /// Returns:    `ok` with all of them; or `timeout`, `stopped`, `closed` or `cancelled` with none,
  ///             leaving what there is. Only if the queue can never offer so many at once does it
  ///             take them as they come, and then it hands over what it has with the status that
  ///             ended it.
  /// Ordering:   a ShuffleQueue sets more than 32 aside by number, and draws them afterwards.
  /// Exceptions: those of `output`. A vector grows before anything is taken. If another output
  ///             throws, the rest of the step has been taken already, and is destroyed.
  template <std::output_iterator<T> Output>
  Transferred pop_exactly(Output output, std::size_t wanted, const Wait& wait = {}) {
    if (wanted == 0) return {};
    const bool sealed = core_.closure() == detail::Closure::sealed;
    if (wanted > core_.largest_batch() && !sealed) {
      return pop_as_they_come(std::move(output), wanted, wait);
    }
    detail::OutputSink<T, Output> sink(std::move(output));
    if constexpr (detail::OutputSink<T, Output>::kCanReserve)
      sink.reserve(std::min(wanted, sealed ? size() : capacity()));
    detail::Waiter waiter(wait, Event::Wake::always);
    const Status status =
        persist<Waiting::for_elements>(waiter, [&] { return core_.take_exactly(sink, wanted); });
    sink.rethrow_failure();
    return {status == Status::ok ? wanted : 0, status};
  }

  /// `for (T item : queue)` pops until the end. If the queue was cancelled it then throws the
  /// cause, or a StatusError if there is none.
  [[nodiscard]] detail::PopIterator<BasicQueue> begin() {
    return detail::PopIterator<BasicQueue>(*this);
  }
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

  /// `for (T item : queue.items(wait))` gives each pop that Wait, and throws a StatusError if one
  /// ends in `timeout` or `stopped`. After a stop it yields at most what was stored by then,
  /// and what a pop that was under way takes.
  [[nodiscard]] auto items(Wait wait) {
    return std::ranges::subrange(detail::PopIterator<BasicQueue>(*this, std::move(wait)), end());
  }

  /// Refuses new pushes. Those already waiting finish; consumers drain everything, then get
  /// `closed`. Lock-free and repeatable.
  void close() noexcept {
    gate_.close();
    settle();
    core_.room().notify_all();  // Whoever began the closing may be suspended short of this.
    closing_.notify_all();
  }

  /// As close(), but waiting pushes return `cancelled` with their values, and so do consumers once
  /// they have drained what is stored. The first call decides the cause. It changes nothing if the
  /// queue is closed and no push is waiting. Lock-free.
  void cancel(std::exception_ptr cause = {}) noexcept {
    gate_.cancel(std::move(cause));
    settle();
  }

  /// True after close() or cancel(), even while elements remain.
  [[nodiscard]] bool is_closed() const noexcept { return core_.closure() != detail::Closure::open; }
  /// True once a cancel() has taken effect, even while elements remain.
  [[nodiscard]] bool is_cancelled() const noexcept {
    return core_.closure() == detail::Closure::sealed && gate_.verdict() == Status::cancelled;
  }
  /// What cancel() was given, or null.
  [[nodiscard]] std::exception_ptr cause() const noexcept {
    return core_.closure() == detail::Closure::sealed ? gate_.cause() : nullptr;
  }
  /// The number stored. It may include pushes that have not yet returned.
  [[nodiscard]] std::size_t size() const noexcept { return core_.size(); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] std::size_t capacity() const noexcept { return core_.capacity(); }
  /// Whether a pop is asleep just now. It is a hint, for diagnosis.
  [[nodiscard]] bool has_waiting_consumers() noexcept { return core_.elements().has_waiters(); }

  // For select(), coroutines and other ways to wait. See queue_concepts.hpp.

  /// A push that is waiting. close() lets it finish, and is not complete while it lives.
  class PendingPush {
   public:
    PendingPush(PendingPush&& other) noexcept
        : queue_(other.queue_), admitted_(std::exchange(other.admitted_, false)) {}
    ~PendingPush() {
      if (!admitted_) return;
      queue_.gate_.leave();
      queue_.settle();
    }

    /// As the queue's, but not refused by a close() that came after begin_push().
    [[nodiscard]] Status try_push(T&& value) noexcept(kNothrowPush) {
      if (!admitted_) return queue_.verdict();
      const detail::MoveOffer<T> offer{std::addressof(value)};
      return queue_.status_of(queue_.core_.put(offer, 1, Pusher::admitted).outcome, Status::full);
    }

   private:
    friend BasicQueue;
    explicit PendingPush(BasicQueue& queue) noexcept
        : queue_(queue), admitted_(queue.gate_.admit()) {}

    BasicQueue& queue_;
    bool admitted_;
  };

  [[nodiscard]] PendingPush begin_push() noexcept { return PendingPush(*this); }
  [[nodiscard]] Event& room_event() noexcept { return core_.room(); }
  [[nodiscard]] Event& elements_event() noexcept { return core_.elements(); }
  /// Notified by close().
  [[nodiscard]] Event& closing_event() noexcept { return closing_; }
  /// Changes whenever a pop takes effect. It orders nothing.
  [[nodiscard]] std::uint64_t progress() const noexcept { return core_.progress(); }

 protected:
  [[nodiscard]] C& core() noexcept { return core_; }
  [[nodiscard]] const C& core() const noexcept { return core_; }

 private:
  enum class Waiting { for_room, for_elements };

  /// A batch's attempt on the core, as an Operation.
  template <Waiting kWaiting, class Try>
  struct BatchOperation {
    [[nodiscard]] Event& event() const noexcept {
      return kWaiting == Waiting::for_room ? core.room() : core.elements();
    }

    C& core;
    Try attempt;
  };

  SLUICE_SLOW_PATH Status wait_to_push(T& value, const Wait& wait) noexcept(kNothrowPush) {
    detail::GracefulPushOperation<BasicQueue, T&> push(*this, value);
    push.begin_waiting();
    detail::Waiter waiter(wait);
    return persist(waiter, push);
  }

  SLUICE_FAST_PATH Outcome take_into(Result<T>& result) noexcept {
    struct IntoResult {  // Not a lambda, which could not be inlined by force.
      SLUICE_FAST_PATH void operator()(T&& element) const noexcept {
        into.emplace(std::move(element));
      }
      Result<T>& into;
    };
    return core_.take_one(IntoResult{result});
  }
  /// Elements need not be assignable, and so neither is a Result.
  SLUICE_FAST_PATH static void replace(Result<T>& empty, Result<T>&& late) noexcept {
    late ? void(empty.emplace(*std::move(late)))
         : void(std::construct_at(std::addressof(empty), late.status()));
  }

  /// After a call was `blocked`: lets a busy stream get ahead. Returns whether to try once more.
  template <Waiting kWaiting>
  [[nodiscard]] SLUICE_FAST_PATH bool drop_back() noexcept {
    const auto backlog = [this] {
      const std::size_t stored = size();
      if constexpr (kWaiting == Waiting::for_room) return capacity() - stored;
      return stored - std::min(stored, capacity() - core_.largest_batch());  // Above any floor.
    };
    detail::BatchingDelay& slip = kWaiting == Waiting::for_room ? push_slip_ : pop_slip_;
    return detail::kManagesContention && slip.has_moved(core_.progress()) &&
           slip.drop_back(backlog);
  }

  SLUICE_SLOW_PATH Status push_again(T& value) noexcept(kNothrowPush) {
    const detail::MoveOffer<T> offer{std::addressof(value)};
    return status_of(core_.put(offer, 1, Pusher::fresh).outcome, Status::full);
  }

  SLUICE_SLOW_PATH Result<T> pop_again() noexcept {
    Result<T> result(Status::empty);
    if (take_into(result) == Outcome::ended) replace(result, Result<T>(verdict()));
    return result;
  }

  SLUICE_SLOW_PATH Result<T> wait_to_pop(const Wait& wait) noexcept {
    static_cast<void>(drop_back<Waiting::for_elements>());
    detail::PopOperation pop(*this);
    detail::Waiter waiter(wait);
    const Status status = persist(waiter, pop);
    if (status == Status::ok) return pop.result();
    return Result<T>(status);
  }

  /// How many of `wanted` to claim at once, so that an exception can cost one at most.
  template <class Output>
  std::size_t safe_step(detail::OutputSink<T, Output>& sink, std::size_t wanted) {
    if constexpr (detail::OutputSink<T, Output>::kCanReserve) {
      if (sink.sure_room() < wanted) sink.reserve(std::clamp<std::size_t>(size(), 1, wanted));
    }
    return std::clamp<std::size_t>(sink.sure_room(), 1, wanted);
  }

  static Outcome count_in(std::size_t& count, detail::Attempt made) noexcept {
    count += made.count;
    return made.outcome;
  }

  /// `count` of the `most` have been taken already.
  Transferred take_what_is_there(auto& sink, std::size_t count, std::size_t most) {
    Outcome outcome = Outcome::ok;
    while (count < most && outcome == Outcome::ok) {
      outcome = count_in(count, core_.take(sink, safe_step(sink, most - count)));
      sink.rethrow_failure();
      if (count == 0 && outcome == Outcome::blocked && drop_back<Waiting::for_elements>())
        outcome = Outcome::ok;
    }
    return {count, count != 0 ? Status::ok : status_of(outcome, Status::empty)};
  }

  /// Takes 1 to `most`, and adds their number to `count`.
  Status wait_to_take(detail::Waiter& waiter, auto& sink, std::size_t most, std::size_t& count) {
    const std::size_t step = safe_step(sink, most);
    const Status status = persist<Waiting::for_elements>(
        waiter, [&] { return count_in(count, core_.take(sink, step)); });
    sink.rethrow_failure();
    return status;
  }

  template <class Output>
  Transferred pop_as_they_come(Output output, std::size_t wanted, const Wait& wait) {
    detail::OutputSink<T, Output> sink(std::move(output));
    detail::Waiter waiter(wait);
    Transferred taken;
    while (taken.count < wanted && taken.status == Status::ok) {
      taken.status = wait_to_take(waiter, sink, wanted - taken.count, taken.count);
    }
    return taken;
  }

  /// Tries once, and then for as long as the Wait allows.
  Status persist(detail::Waiter& waiter, detail::Operation auto& operation) {
    const Outcome first = operation.attempt();
    if (first == Outcome::ok) return Status::ok;
    const Status status = first == Outcome::ended ? Status::closed : waiter.retry(operation);
    return status == Status::closed ? verdict() : status;
  }
  template <Waiting kWaiting, class Try>
  Status persist(detail::Waiter& waiter, Try attempt) {
    const auto attempt_behind = [&] {
      const Outcome outcome = attempt();
      return outcome == Outcome::blocked && drop_back<kWaiting>() ? attempt() : outcome;
    };
    BatchOperation<kWaiting, decltype(attempt_behind)> operation{core_, attempt_behind};
    return persist(waiter, operation);
  }

  Status status_of(Outcome outcome, Status if_blocked) noexcept {
    if (outcome == Outcome::ok) [[likely]]
      return Status::ok;
    return outcome == Outcome::ended ? verdict() : if_blocked;
  }

  /// Why a call was refused. The core catches up afterwards, so it is at least that far (G3).
  SLUICE_COLD_PATH Status verdict() noexcept {
    const Status status = gate_.verdict();
    settle();
    return status;
  }

  /// Brings the core to the closure that the gate says is due. Any thread may, at any time.
  void settle() noexcept {
    const detail::Closure due = gate_.due();
    if (due == detail::Closure::open) return;
    const bool was_behind = core_.closure() < due;
    if (was_behind) core_.shut(due);
    // Closing concerns only a select() that waits to push, and so is announced once.
    if (was_behind || due == detail::Closure::sealed) core_.room().notify_all();
    if (due == detail::Closure::sealed) core_.elements().notify_all();
  }

  C core_;
  alignas(platform::kCacheLine) detail::BatchingDelay push_slip_{core_.largest_batch()};
  alignas(platform::kCacheLine) detail::BatchingDelay pop_slip_{core_.largest_batch()};
  alignas(platform::kCacheLine) detail::CloseGate gate_;
  Event closing_;
};

}  // namespace sluice
