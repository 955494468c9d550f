#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <exception>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/close_gate.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/queue/output_sink.hpp>
#include <sluice/detail/queue/range_elements.hpp>
#include <sluice/detail/wait/waiter.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/pop_iterator.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice {

/// The calls that FifoQueue and ShuffleQueue share: waiting, batches and closing, over any Core.
///
/// Any number of threads may call anything at once. A push happens before the pop that yields its
/// element. The queue must outlive every call, close() and cancel() included.
template <detail::Core C>
class BasicQueue {
 public:
  using value_type = typename C::value_type;

 private:
  using T = value_type;
  static_assert(std::is_nothrow_move_constructible_v<T> && std::is_nothrow_destructible_v<T>,
                "sluice: a queue's elements need a noexcept move constructor and destructor; "
                "store other types in a std::unique_ptr");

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
  [[nodiscard]] SLUICE_FAST_PATH Status try_push(T&& value) noexcept {
    return status_of(
        core_.put_one(detail::MoveOffer<T>{std::addressof(value)}, detail::Pusher::fresh),
        Status::full);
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
  [[nodiscard]] SLUICE_FAST_PATH Status push(T&& value, const Wait& wait = {}) noexcept {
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

  /// Adds the range's elements in order, waiting for room. Other producers' may fall between them.
  /// Once begun, it is not cut short by close(). It moves from an rvalue container or through move
  /// iterators, and otherwise copies.
  ///
  /// Returns:    how many went in, and a status as push() does. The rest are untouched.
  /// Exceptions: those of the range and of `T`'s copy. Earlier elements stay in the queue.
  template <std::ranges::input_range Range = std::initializer_list<T>>
  Transferred push_many(Range&& range, const Wait& wait = {}) {
    using Element = detail::ElementOf<Range, T>;
    static_assert(std::constructible_from<T, Element>,
                  "sluice: push_many cannot copy the queue's elements from this range. To move "
                  "them, it needs the queue's own element type, in std::move(container) or a "
                  "subrange of move iterators");
    if constexpr (detail::MovingArrayOf<Range, T>) {
      T* const first = std::to_address(std::ranges::begin(range).base());
      return push_array<detail::MoveOffer<T>>(first, std::ranges::size(range), wait);
    } else if constexpr (detail::ArrayOf<Range, T> && std::same_as<Element, T&&>) {
      return push_array<detail::MoveOffer<T>>(std::ranges::data(range), std::ranges::size(range),
                                              wait);
    } else if constexpr (detail::ArrayOf<Range, T> && std::is_nothrow_copy_constructible_v<T>) {
      return push_array<detail::CopyOffer<T>>(std::ranges::data(range), std::ranges::size(range),
                                              wait);
    } else {
      return push_each<Element>(std::ranges::begin(range), std::ranges::end(range), wait);
    }
  }

  /// Takes an element if there is one.
  ///
  /// Returns:  the element; `empty`; or `closed` or `cancelled` once the queue is also drained.
  /// Progress: lock-free.
  SLUICE_FAST_PATH Result<T> try_pop() noexcept {
    Result<T> result(Status::empty);
    if (take_into(result, detail::Popper::polling) == detail::Outcome::ended) [[unlikely]]
      fail(result, verdict());
    return result;
  }

  /// Takes an element, waiting for one.
  ///
  /// Returns: the element; `timeout`; `stopped`; or `closed` or `cancelled` once drained.
  SLUICE_FAST_PATH Result<T> pop(const Wait& wait = {}) noexcept {
    Result<T> result(Status::empty);
    if (take_into(result, detail::Popper::paced) != detail::Outcome::ok) [[unlikely]] {
      Result<T> late = wait_to_pop(wait);
      late ? void(result.emplace(*std::move(late))) : fail(result, late.status());
    }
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
    std::size_t count = 0;
    detail::Outcome outcome = detail::Outcome::ok;
    while (count < most && outcome == detail::Outcome::ok) {
      outcome = take_some(sink, safe_step(sink, most - count), count);
      sink.rethrow_failure();
    }
    return {count, count != 0 ? Status::ok : status_of(outcome, Status::empty)};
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
    if (wanted > core_.largest_batch() && core_.closure() != detail::Closure::sealed) {
      return pop_as_they_come(std::move(output), wanted, wait);
    }
    detail::OutputSink<T, Output> sink(std::move(output));
    if constexpr (detail::OutputSink<T, Output>::kCanReserve)
      sink.reserve(std::min(wanted, capacity()));
    detail::Waiter waiter(wait, core_.elements(), pop_pace_, detail::EventCount::Wake::always);
    const Status status =
        persist(waiter, [&] { return core_.take_exactly(sink, wanted); }, elements_backlog());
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
  /// ends in `timeout` or `stopped`.
  [[nodiscard]] auto items(Wait wait) {
    return std::ranges::subrange(detail::PopIterator<BasicQueue>(*this, std::move(wait)), end());
  }

  /// Refuses new pushes. Those already waiting finish; consumers drain everything, then get
  /// `closed`. Lock-free and repeatable.
  void close() noexcept {
    gate_.close();
    settle();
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
  [[nodiscard]] std::size_t capacity() const noexcept { return core_.capacity(); }
  /// Whether a pop is asleep just now. It is a hint, for diagnosis.
  [[nodiscard]] bool has_waiting_consumers() noexcept { return core_.elements().has_waiters(); }

 protected:
  [[nodiscard]] const C& core() const noexcept { return core_; }

 private:
  /// A push that a graceful close waits for.
  class AdmittedPush {
   public:
    AdmittedPush(BasicQueue& queue, const Wait& wait) noexcept
        : queue_(queue),
          waiter_(wait, queue.core_.room(), queue.push_pace_),
          admitted_(queue.gate_.admit()) {}
    ~AdmittedPush() {
      if (admitted_) queue_.gate_.leave();
      queue_.settle();
    }
    AdmittedPush(const AdmittedPush&) = delete;
    AdmittedPush& operator=(const AdmittedPush&) = delete;

    /// Puts in 1 to `most` elements, and adds their number to `count`.
    template <class Offer>
    [[nodiscard]] Status put(Offer offer, std::size_t most, std::size_t& count) noexcept {
      if (!admitted_) return queue_.verdict();
      const auto attempt = [&] {
        const detail::Attempt made = queue_.core_.put(offer, most, detail::Pusher::admitted);
        count += made.count;
        return made.outcome;
      };
      return queue_.persist(waiter_, attempt, queue_.room_backlog());
    }

   private:
    BasicQueue& queue_;
    detail::Waiter waiter_;
    bool admitted_;
  };

  [[gnu::noinline]] Status wait_to_push(T& value, const Wait& wait) noexcept {
    return push_array<detail::MoveOffer<T>>(std::addressof(value), 1, wait).status;
  }

  template <class Offer>
  Transferred push_array(auto* elements, std::size_t size, const Wait& wait) noexcept {
    Transferred pushed;
    if (size == 0) return pushed;
    AdmittedPush push(*this, wait);
    while (pushed.count < size && pushed.status == Status::ok) {
      pushed.status = push.put(Offer{elements + pushed.count}, size - pushed.count, pushed.count);
    }
    return pushed;
  }

  /// For elements that are not side by side, or whose making may throw, and so precedes the claim.
  template <class Element, class Iterator>
  Transferred push_each(Iterator next, auto end, const Wait& wait) {
    Transferred pushed;
    if (next == end) return pushed;
    AdmittedPush push(*this, wait);
    const auto put = [&](T&& element) {
      return push.put(detail::MoveOffer<T>{std::addressof(element)}, 1, pushed.count);
    };
    for (; next != end; ++next) {
      if constexpr (std::same_as<Element, T&&>) {
        pushed.status = put(std::ranges::iter_move(next));
      } else {
        T element(static_cast<Element>(*next));
        pushed.status = put(std::move(element));
      }
      if (pushed.status != Status::ok) break;
    }
    return pushed;
  }

  SLUICE_FAST_PATH detail::Outcome take_into(Result<T>& result, detail::Popper popper) noexcept {
    const auto sink = [&](T&& element) noexcept { result.emplace(std::move(element)); };
    return core_.take_one(sink, popper);
  }
  /// Elements need not be assignable, and so neither is a Result.
  static void fail(Result<T>& empty, Status status) noexcept {
    std::construct_at(std::addressof(empty), status);
  }

  [[gnu::noinline]] Result<T> wait_to_pop(const Wait& wait) noexcept {
    Result<T> result(Status::empty);
    detail::Waiter waiter(wait, core_.elements(), pop_pace_);
    const auto attempt = [&] { return take_into(result, detail::Popper::polling); };
    const Status status = persist(waiter, attempt, elements_backlog());
    if (status != Status::ok) fail(result, status);
    return result;
  }

  /// How many of `wanted` to claim at once, so that an exception can cost one at most.
  template <class Output>
  std::size_t safe_step(detail::OutputSink<T, Output>& sink, std::size_t wanted) {
    if constexpr (detail::OutputSink<T, Output>::kCanReserve) {
      if (sink.sure_room() < wanted) sink.reserve(std::clamp<std::size_t>(size(), 1, wanted));
    }
    return std::clamp<std::size_t>(sink.sure_room(), 1, wanted);
  }

  detail::Outcome take_some(detail::Sink<T> auto& sink, std::size_t most,
                            std::size_t& count) noexcept {
    const detail::Attempt made = core_.take(sink, most);
    count += made.count;
    return made.outcome;
  }

  template <class Output>
  Transferred pop_as_they_come(Output output, std::size_t wanted, const Wait& wait) {
    detail::OutputSink<T, Output> sink(std::move(output));
    detail::Waiter waiter(wait, core_.elements(), pop_pace_);
    Transferred taken;
    while (taken.count < wanted && taken.status == Status::ok) {
      const std::size_t step = safe_step(sink, wanted - taken.count);
      taken.status =
          persist(waiter, [&] { return take_some(sink, step, taken.count); }, elements_backlog());
      sink.rethrow_failure();
    }
    return taken;
  }

  [[nodiscard]] auto room_backlog() const noexcept {
    return [this](std::size_t count) { return size() + count <= capacity(); };
  }
  [[nodiscard]] auto elements_backlog() const noexcept {
    return [this](std::size_t count) { return core_.seems_to_have_elements(count); };
  }

  /// Tries once, and then for as long as the Wait allows.
  Status persist(detail::Waiter& waiter, const auto& attempt, const auto& backlog) noexcept {
    const detail::Outcome first = attempt();
    if (first == detail::Outcome::ok) return Status::ok;
    const Status status =
        first == detail::Outcome::ended ? Status::closed : waiter.retry(attempt, backlog);
    return status == Status::closed ? verdict() : status;
  }

  Status status_of(detail::Outcome outcome, Status if_blocked) noexcept {
    if (outcome == detail::Outcome::ok) [[likely]]
      return Status::ok;
    return outcome == detail::Outcome::ended ? verdict() : if_blocked;
  }

  /// Why a call was refused. The core catches up afterwards, so it is at least that far (G3).
  [[gnu::cold, gnu::noinline]] Status verdict() noexcept {
    const Status status = gate_.verdict();
    settle();
    return status;
  }

  /// Brings the core to the closure that the gate says is due. Any thread may, at any time.
  void settle() noexcept {
    const detail::Closure due = gate_.due();
    if (due == detail::Closure::open) return;
    if (core_.closure() < due) core_.shut(due);
    if (due == detail::Closure::sealed) {
      core_.room().notify_all();
      core_.elements().notify_all();
    }
  }

  C core_;
  detail::Pace push_pace_{core_.capacity()};
  detail::Pace pop_pace_{core_.capacity()};
  alignas(platform::kCacheLine) detail::CloseGate gate_;
};

}  // namespace sluice
