#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

#include <sluice/cell_handles.hpp>  // IWYU pragma: export
#include <sluice/detail/queue/batch_pop.hpp>
#include <sluice/detail/queue/batch_push.hpp>
#include <sluice/detail/queue/element_queue.hpp>
#include <sluice/detail/range/pop_iterator.hpp>
#include <sluice/detail/range/pop_view.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/queue_options.hpp>   // IWYU pragma: export
#include <sluice/status.hpp>          // IWYU pragma: export
#include <sluice/wait.hpp>            // IWYU pragma: export

namespace sluice {

/// The calls that FifoQueue, SpscQueue, UnboundedQueue and ShuffleQueue share.
///
/// Any number of threads may call anything at once, unless the queue says otherwise. A push happens
/// before the pop that yields its element. The queue must outlive every call and every handle.
///
/// `T` is any type whose destructor does not throw. If its move throws, the caller gets the
/// exception, no capacity is lost, and no other element is touched. If it cannot throw, the single
/// pops are `noexcept`, and so is pushing an rvalue to a bounded queue.
///
/// A call that is lock-free, close() and cancel() included, may have to wake a waiter, and is then
/// only as lock-free as that wake-up. Waking a thread takes no lock on Linux, but takes a mutex on
/// the portable back end. Waking a coroutine calls its executor.
template <class T, detail::Core C>
class BasicQueue {
  static_assert(std::is_nothrow_destructible_v<T>,
                "sluice: a queue's elements need a destructor that does not throw");

  using Internals = detail::ElementQueue<T, C>;
  using Blocking = detail::Blocking;
  static constexpr bool kIsBounded = detail::BoundedCore<C>;
  static constexpr bool kNothrowPush = kIsBounded && detail::MoveOffer<T>::kNothrow;
  static constexpr bool kNothrowPop = std::is_nothrow_move_constructible_v<T>;

 public:
  /// The type of an element.
  using value_type = T;
  /// What reserve() returns.
  using Reservation = sluice::Reservation<T, C>;
  /// What borrow() returns.
  using Borrowed = sluice::Borrowed<T, C>;

  /// Not for users: make a FifoQueue, SpscQueue, UnboundedQueue or ShuffleQueue.
  BasicQueue(const typename C::Shape& shape, const QueueOptions& options)
      : queue_(shape, options) {}
  /// Not for users: a queue cannot be moved. This is declared so that a std::vector of queues gives
  /// one plain error.
  BasicQueue(BasicQueue&& /*other*/) noexcept : queue_(refuse_to_move()) {}
  BasicQueue& operator=(const BasicQueue&) = delete;

  // Pushing.

  /// Adds `value` if there is room.
  ///
  /// Returns:    `ok`, `full`, `closed` or `cancelled`. Only `ok` moves from `value`.
  /// Progress:   lock-free. It is `full` only if stored elements, and the cells that other calls
  ///             and handles hold, reach the capacity.
  /// Exceptions: those of `T`'s move or copy, which leave the queue unchanged.
  [[nodiscard]] SLUICE_FAST_PATH Status try_push(T&& value) noexcept(kNothrowPush) {
    return try_put(detail::MoveOffer<T>{std::addressof(value)});
  }
  [[nodiscard]] SLUICE_FAST_PATH Status try_push(const T& value) { return try_put(copy_of(value)); }

  /// Builds an element from `args` and adds it, as try_push() does. If it finds the queue full, it
  /// builds nothing.
  template <class... Args>
    requires std::constructible_from<T, Args...>
  [[nodiscard]] Status try_emplace(Args&&... args) {
    if constexpr (kIsBounded) {
      const auto build = [&](platform::Cell<T>& cell) {
        cell.emplace(std::forward<Args>(args)...);
      };
      return try_put(detail::BuildOffer<T, decltype(build)>{build});
    } else {
      return emplace(std::forward<Args>(args)...);
    }
  }

  /// Adds `value`, waiting for room. If it is waiting when close() is called, it still finishes.
  ///
  /// Returns: `ok`, `timeout`, `stopped`, `closed` or `cancelled`. Only `ok` moves from `value`.
  [[nodiscard]] SLUICE_FAST_PATH Status push(T&& value, const Wait& wait) noexcept(kNothrowPush) {
    return put(detail::MoveOffer<T>{std::addressof(value)}, wait);
  }
  [[nodiscard]] SLUICE_FAST_PATH Status push(const T& value, const Wait& wait) {
    return put(copy_of(value), wait);
  }
  /// Adds `value`, waiting for room for as long as it takes.
  [[nodiscard]] SLUICE_FAST_PATH Status push(T&& value) noexcept(kNothrowPush) {
    return put(detail::MoveOffer<T>{std::addressof(value)});
  }
  [[nodiscard]] SLUICE_FAST_PATH Status push(const T& value) { return put(copy_of(value)); }

  /// Builds an element from `args` and adds it, as push() does.
  template <class... Args>
    requires std::constructible_from<T, Args...>
  [[nodiscard]] Status emplace(Args&&... args) {
    T value(std::forward<Args>(args)...);
    return push(std::move(value));
  }

  /// Takes a cell in which to build an element, if there is room. Not for an UnboundedQueue.
  ///
  /// Returns:  a handle with the cell, or with a status as try_push() has.
  /// Progress: lock-free.
  SLUICE_FAST_PATH Reservation try_reserve() noexcept
    requires kIsBounded
  {
    return Reservation(queue_);
  }
  /// Takes a cell in which to build an element, waiting for room as push() does.
  SLUICE_FAST_PATH Reservation reserve(const Wait& wait = {}) noexcept
    requires kIsBounded
  {
    return Reservation(queue_, wait);
  }

  /// Adds as many of the range's elements as fit now. It moves or copies as push_many() does.
  ///
  /// Returns:  how many went in, with `ok` if any did or the range is empty; else as try_push().
  /// Progress: lock-free, apart from reading the range.
  template <std::ranges::input_range Range = std::initializer_list<T>>
  Transferred try_push_many(Range&& range) {
    const Transferred pushed = detail::BatchPush<T, C>(queue_, nullptr)(std::forward<Range>(range));
    return {pushed.count, pushed.count != 0 ? Status::ok : pushed.status};
  }

  /// Adds the range's elements in order, waiting for room. Other producers' may fall between them.
  /// Once begun, it is not cut short by close(). It moves from an rvalue container or through move
  /// iterators, and otherwise copies. It reads a single-pass range only as it gets room.
  ///
  /// Returns:    how many went in, and a status as push() does. The rest are untouched.
  /// Exceptions: those of the range and of `T`. Earlier elements stay in the queue.
  template <std::ranges::input_range Range = std::initializer_list<T>>
  Transferred push_many(Range&& range, const Wait& wait = {}) {
    return detail::BatchPush<T, C>(queue_, &wait)(std::forward<Range>(range));
  }

  // Popping.

  /// Takes an element if there is one.
  ///
  /// Returns:    the element; `empty`; or `closed` or `cancelled` once the queue is also drained.
  /// Progress:   lock-free.
  /// Exceptions: those of `T`'s move, and that element is then lost.
  SLUICE_FAST_PATH Result<T> try_pop() noexcept(kNothrowPop) {
    return queue_.template pop<Blocking::no>();
  }

  /// Takes an element, waiting for one.
  ///
  /// Returns: the element; `timeout`; `stopped`; or `closed` or `cancelled` once drained.
  SLUICE_FAST_PATH Result<T> pop(const Wait& wait) noexcept(kNothrowPop) {
    return queue_.template pop<Blocking::yes>(wait);
  }
  /// Takes an element, waiting for one for as long as it takes.
  SLUICE_FAST_PATH Result<T> pop() noexcept(kNothrowPop) {
    return queue_.template pop<Blocking::yes>();
  }

  /// Takes an element as try_pop() does, but leaves it in its cell until the handle is destroyed.
  SLUICE_FAST_PATH Borrowed try_borrow() noexcept {
    return Borrowed(queue_, queue_.template claim_one<Blocking::no>());
  }
  /// Takes an element as pop() does, but leaves it in its cell until the handle is destroyed.
  SLUICE_FAST_PATH Borrowed borrow(const Wait& wait = {}) noexcept {
    return Borrowed(queue_, queue_.template claim_one<Blocking::yes>(wait));
  }

  /// Takes what is there now, up to `most`.
  ///
  /// Returns:    the count, with `ok` if it is positive or `most` is 0; otherwise as try_pop().
  /// Progress:   lock-free.
  /// Exceptions: those of `output`. Only the element that it refused is lost, and the rest stay
  ///             in the queue. To keep that promise, elements are claimed one at a time for an
  ///             output that may throw, unless it is a vector's back_inserter.
  template <std::output_iterator<T> Output>
  Transferred try_pop_many(Output output, std::size_t most) {
    return batch_into(std::move(output)).what_is_there(most);
  }

  /// Waits for one element, and then takes what is there, up to `most`.
  ///
  /// Returns:    the count, with `ok` if it is positive or `most` is 0; otherwise as pop().
  /// Exceptions: as try_pop_many().
  template <std::output_iterator<T> Output>
  Transferred pop_some(Output output, std::size_t most, const Wait& wait = {}) {
    auto batch = batch_into(std::move(output));
    const Transferred first = batch.as_they_come(most != 0 ? 1 : 0, most, wait);
    return first.status == Status::ok ? batch.what_is_there(most) : first;
  }

  /// Takes `wanted` elements as they come.
  ///
  /// Returns:    `ok` with all of them, or with the last short batch of a queue that has ended;
  ///             `timeout` or `stopped` with what it had; `closed` or `cancelled` with none.
  /// Exceptions: as try_pop_many().
  template <std::output_iterator<T> Output>
  Transferred pop_up_to(Output output, std::size_t wanted, const Wait& wait = {}) {
    Transferred taken = batch_into(std::move(output)).as_they_come(wanted, wanted, wait);
    const bool ended = taken.status == Status::closed || taken.status == Status::cancelled;
    if (ended && taken.count != 0) taken.status = Status::ok;
    return taken;
  }

  /// Takes `wanted` elements in one step, or none.
  ///
  /// Returns:    `ok` with all of them; or `timeout`, `stopped`, `closed` or `cancelled` with none,
  ///             leaving what there is. If `wanted` is more than the queue can ever offer at once,
  ///             it takes them as they come. It may then return some with one of those statuses.
  /// Ordering:   for more than 32, a ShuffleQueue's step only earmarks that many. It draws them
  ///             afterwards, so elements that were pushed meanwhile may be among them.
  /// Exceptions: the first of `output`'s, once it has been offered every element of the step. Those
  ///             that it refused are lost. A vector grows before anything is taken.
  template <std::output_iterator<T> Output>
  Transferred pop_exactly(Output output, std::size_t wanted, const Wait& wait = {}) {
    return batch_into(std::move(output)).exactly(wanted, wait);
  }

  /// Destroys the elements that are stored as it begins, whatever a shuffle queue's floor.
  ///
  /// Returns:  how many it destroyed.
  /// Progress: lock-free. It ends even while pushes go on.
  std::size_t clear() noexcept { return queue_.clear(); }

  /// `for (auto&& item : queue)` pops until the end. If the queue was cancelled it then throws the
  /// cause, or a StatusError if there is none.
  [[nodiscard]] detail::PopIterator<BasicQueue> begin() {
    return detail::PopIterator<BasicQueue>(*this);
  }
  /// The sentinel for begin().
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

  /// `for (auto&& item : queue.items(wait))` gives each pop that Wait, and throws a StatusError if
  /// one ends in `timeout` or `stopped`. After a stop it yields at most what was stored by then,
  /// and what a pop that was under way takes.
  [[nodiscard]] auto items(Wait wait) {
    return detail::PopView(detail::PopIterator<BasicQueue>(*this, std::move(wait)));
  }

  // Closing, and observers.

  /// Refuses new pushes. Those already waiting finish, as do reservations; consumers drain
  /// everything, then get `closed`. It may be repeated. Lock-free, apart from its wake-ups.
  void close() noexcept { queue_.close(); }

  /// Refuses all pushes, even those that are waiting, which return `cancelled` and keep their
  /// values. Consumers drain what is stored, and then get `cancelled` too. The first call decides
  /// the cause. It changes nothing if the queue is closed and no push is waiting. Lock-free, apart
  /// from its wake-ups.
  void cancel(std::exception_ptr cause = {}) noexcept { queue_.cancel(std::move(cause)); }

  /// True after close() or cancel(), even while elements remain.
  [[nodiscard]] bool is_closed() const noexcept {
    return queue_.core().close_state() != detail::CloseState::open;
  }
  /// True once a cancel() has taken effect, even while elements remain.
  [[nodiscard]] bool is_cancelled() const noexcept { return queue_.is_cancelled(); }
  /// What cancel() was given, or null.
  [[nodiscard]] std::exception_ptr cause() const noexcept { return queue_.cause(); }
  /// The number stored. It may include pushes that have not yet returned.
  [[nodiscard]] std::size_t size() const noexcept { return queue_.size(); }
  /// Whether size() is 0.
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  /// How many elements fit. For an UnboundedQueue it is the largest std::size_t.
  [[nodiscard]] std::size_t capacity() const noexcept { return queue_.capacity(); }
  /// Whether a pop is asleep just now. It is a hint, for diagnosis.
  [[nodiscard]] bool has_waiting_consumers() const noexcept {
    return queue_.core().elements().has_waiters();
  }

  // For select(), coroutines and other ways to wait. See queue_concepts.hpp.

  /// A push that is waiting. close() lets it finish, and is not complete while it lives.
  class PendingPush {
   public:
    /// Adds `value` as the queue's try_push() does, but is not refused by a close() that came after
    /// begin_push().
    [[nodiscard]] Status try_push(T&& value) noexcept(kNothrowPush) {
      if (!admission_) return queue_->end_status();
      const detail::MoveOffer<T> offer{std::addressof(value)};
      return queue_->status_of(queue_->put_one_slowly(offer, detail::Pusher::admitted),
                               Status::full);
    }

   private:
    friend BasicQueue;
    explicit PendingPush(Internals& queue) noexcept : queue_(&queue), admission_(queue) {}

    Internals* queue_;
    typename Internals::Admission admission_;
  };

  /// For adapters: begins a push that close() waits for. If the queue is closed already, the push
  /// is refused.
  [[nodiscard]] PendingPush begin_push() noexcept { return PendingPush(queue_); }
  /// For adapters: notified when a push may find room, and when the queue ends.
  [[nodiscard]] Event& room_event() noexcept { return queue_.core().room(); }
  /// For adapters: notified when a pop may find an element, and when the queue ends.
  [[nodiscard]] Event& elements_event() noexcept { return queue_.core().elements(); }
  /// True once every pop will say `closed` or `cancelled`.
  [[nodiscard]] bool is_drained() const noexcept { return is_sealed() && empty(); }
  /// For adapters: notified by close().
  [[nodiscard]] Event& closing_event() noexcept { return queue_.closing(); }
  /// For adapters: true once not even a waiting push can get in.
  [[nodiscard]] bool is_sealed() const noexcept {
    return queue_.core().close_state() == detail::CloseState::sealed;
  }
  /// For adapters: a number that changes whenever a pop takes effect. It orders nothing.
  [[nodiscard]] std::uint64_t progress() const noexcept { return queue_.core().progress(); }

 protected:
  [[nodiscard]] Internals& internals() noexcept { return queue_; }
  [[nodiscard]] const Internals& internals() const noexcept { return queue_; }

  [[nodiscard]] static detail::CopyOffer<T> copy_of(const T& value) noexcept {
    return {std::addressof(value)};
  }

 private:
  [[nodiscard]] static Internals refuse_to_move() noexcept {
    static_assert(sizeof(T) == 0,
                  "sluice: a queue cannot be moved, so keep queues in a std::deque, behind a "
                  "std::unique_ptr, or as channels from make_channel()");
    detail::abort_for("a queue was moved");
  }

  [[nodiscard]] SLUICE_FAST_PATH Status try_put(auto offer) {
    return queue_.status_of(queue_.put_one(offer), Status::full);
  }
  [[nodiscard]] SLUICE_FAST_PATH Status put(auto offer, [[maybe_unused]] const auto&... wait) {
    const Status status = try_put(offer);
    if constexpr (kIsBounded) {
      if (status == Status::full) [[unlikely]]
        return queue_.wait_to_put(offer, wait...);
    }
    return status;
  }

  template <class Output>
  [[nodiscard]] detail::BatchPop<T, C, Output> batch_into(Output output) {
    return {queue_, std::move(output)};
  }

  Internals queue_;
};

}  // namespace sluice
