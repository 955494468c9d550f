#pragma once

// A queue that its users own. It ends when its last Sender, or its last Receiver, is destroyed.
//
//     auto [sender, receiver] = sluice::make_channel<sluice::FifoQueue<Job>>(1024);

#include <concepts>
#include <cstddef>
#include <exception>
#include <initializer_list>
#include <iterator>
#include <ranges>
#include <type_traits>
#include <utility>

#include <sluice/detail/channel/handles.hpp>
#include <sluice/detail/channel/ownership.hpp>
#include <sluice/detail/range/pop_view.hpp>
#include <sluice/detail/util/intrusive_ptr.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>          // IWYU pragma: export
#include <sluice/wait.hpp>            // IWYU pragma: export

namespace sluice {
namespace detail {

/// A queue's `value_type`, read from its name if possible. An element may hold a Sender of its own
/// channel, and then neither it nor the queue is a complete type yet.
template <class Queue>
struct ValueTypeOf : std::type_identity<typename Queue::value_type> {};
template <template <class> class Queue, class T>
struct ValueTypeOf<Queue<T>> : std::type_identity<T> {};

/// The calls that both a Sender and a Receiver have. An end that has been moved from, or reset,
/// holds no queue, and may only be assigned to, copied, tested or destroyed.
template <class Queue, ChannelRole kRole>
class ChannelEnd {
  using Side = ChannelSide<Queue, kRole>;

 public:
  /// The type of an element.
  using value_type = typename ValueTypeOf<Queue>::type;

  ChannelEnd() noexcept = default;
  /// Not for users: see make_channel().
  explicit ChannelEnd(Side* side) noexcept : side_(side) {}

  ChannelEnd(const ChannelEnd& other) noexcept
    requires(!has_one_thread_each_side<Queue>)
      : side_(other.side_) {
    if (side_ != nullptr) side_->add_end();
  }
  ChannelEnd(ChannelEnd&& other) noexcept : side_(std::exchange(other.side_, nullptr)) {}
  ChannelEnd& operator=(const ChannelEnd& other) noexcept
    requires(!has_one_thread_each_side<Queue>)
  {
    if (this != &other) *this = ChannelEnd(other);
    return *this;
  }
  ChannelEnd& operator=(ChannelEnd&& other) noexcept {
    ChannelEnd replaced(std::move(other));
    std::swap(side_, replaced.side_);
    return *this;
  }
  ~ChannelEnd() {
    if (kRole == ChannelRole::sender && side_ != nullptr &&
        std::uncaught_exceptions() > exceptions_at_start_) {
      side_->note_unwinding();
    }
    reset();
  }

  /// Drops this end, as its destruction would.
  void reset() noexcept {
    if (side_ != nullptr) std::exchange(side_, nullptr)->remove_end();
  }
  /// Whether it holds a queue.
  explicit operator bool() const noexcept { return side_ != nullptr; }

  /// As BasicQueue::cancel().
  void cancel(std::exception_ptr cause = {}) const noexcept {
    retain()->queue().cancel(std::move(cause));
  }
  /// As BasicQueue::is_closed().
  [[nodiscard]] bool is_closed() const noexcept { return queue().is_closed(); }
  /// As BasicQueue::is_cancelled().
  [[nodiscard]] bool is_cancelled() const noexcept { return queue().is_cancelled(); }
  /// As BasicQueue::cause().
  [[nodiscard]] std::exception_ptr cause() const noexcept { return queue().cause(); }
  /// As BasicQueue::size().
  [[nodiscard]] std::size_t size() const noexcept { return queue().size(); }
  /// As BasicQueue::empty().
  [[nodiscard]] bool empty() const noexcept { return queue().empty(); }
  /// As BasicQueue::capacity().
  [[nodiscard]] std::size_t capacity() const noexcept { return queue().capacity(); }

 protected:
  [[nodiscard]] Queue& queue() const noexcept { return side_->queue(); }
  /// Keeps the channel alive during a call that may hand this end to another thread, or reset it.
  [[nodiscard]] IntrusivePtr<Side> retain() const noexcept { return IntrusivePtr<Side>(*side_); }

 private:
  [[nodiscard]] friend Side& channel_of(const ChannelEnd& end) noexcept { return *end.side_; }

  Side* side_ = nullptr;
  int exceptions_at_start_ = kRole == ChannelRole::sender ? std::uncaught_exceptions() : 0;
};

}  // namespace detail

/// The pushing end of a channel: see make_channel(). Destroying the last Sender closes the queue.
/// If an exception's unwinding destroyed any Sender, it cancels the queue instead. It is copyable,
/// unless the queue is an SpscQueue.
template <class Queue>
class Sender : public detail::ChannelEnd<Queue, detail::ChannelRole::sender> {
  using T = typename detail::ValueTypeOf<Queue>::type;
  using Base = detail::ChannelEnd<Queue, detail::ChannelRole::sender>;
  using Base::queue;
  using Base::retain;

 public:
  using Base::Base;
  /// As the queue's Reservation, and it keeps the channel alive.
  using Reservation = detail::ChannelHandle<Queue, detail::ChannelRole::sender>;

  /// As BasicQueue::try_push().
  [[nodiscard]] Status try_push(T&& value) const {
    return retain()->queue().try_push(std::move(value));
  }
  [[nodiscard]] Status try_push(const T& value) const { return retain()->queue().try_push(value); }
  /// As BasicQueue::push().
  [[nodiscard]] Status push(T&& value, const Wait& wait = {}) const {
    return retain()->queue().push(std::move(value), wait);
  }
  [[nodiscard]] Status push(const T& value, const Wait& wait = {}) const {
    return retain()->queue().push(value, wait);
  }
  /// As BasicQueue::try_emplace().
  template <class... Args>
  [[nodiscard]] Status try_emplace(Args&&... args) const {
    return retain()->queue().try_emplace(std::forward<Args>(args)...);
  }
  /// As BasicQueue::emplace().
  template <class... Args>
  [[nodiscard]] Status emplace(Args&&... args) const {
    return retain()->queue().emplace(std::forward<Args>(args)...);
  }
  /// As BasicQueue::try_push_many().
  template <class Range = std::initializer_list<T>>
  Transferred try_push_many(Range&& range) const {
    return retain()->queue().try_push_many(std::forward<Range>(range));
  }
  /// As BasicQueue::push_many().
  template <class Range = std::initializer_list<T>>
  Transferred push_many(Range&& range, const Wait& wait = {}) const {
    return retain()->queue().push_many(std::forward<Range>(range), wait);
  }
  /// As FifoQueue::push_overwrite(), and only for that queue.
  template <class Value = T, class... OnDrop>
  [[nodiscard]] Status push_overwrite(Value&& value, OnDrop&&... on_drop) const {
    return retain()->queue().push_overwrite(std::forward<Value>(value),
                                            std::forward<OnDrop>(on_drop)...);
  }
  /// As BasicQueue::try_reserve().
  Reservation try_reserve() const noexcept { return {channel_of(*this), queue().try_reserve()}; }
  /// As BasicQueue::reserve().
  Reservation reserve(const Wait& wait = {}) const noexcept {
    return {channel_of(*this), queue().reserve(wait)};
  }

  /// Closes the queue for every Sender: see BasicQueue::close().
  void close() const noexcept { retain()->queue().close(); }

  /// As BasicQueue::room_event().
  [[nodiscard]] Event& room_event() const noexcept { return queue().room_event(); }
  /// As BasicQueue::begin_push().
  [[nodiscard]] auto begin_push() const noexcept { return queue().begin_push(); }
};

/// The popping end of a channel: see make_channel(). Destroying the last Receiver cancels the queue
/// and destroys the stored elements. It is copyable, unless the queue is an SpscQueue.
template <class Queue>
class Receiver : public detail::ChannelEnd<Queue, detail::ChannelRole::receiver> {
  using T = typename detail::ValueTypeOf<Queue>::type;
  using Base = detail::ChannelEnd<Queue, detail::ChannelRole::receiver>;
  using Base::queue;
  using Base::retain;

 public:
  using Base::Base;
  /// As the queue's Borrowed, and it keeps the channel alive.
  using Borrowed = detail::ChannelHandle<Queue, detail::ChannelRole::receiver>;

  /// As BasicQueue::try_pop().
  Result<T> try_pop() const noexcept(std::is_nothrow_move_constructible_v<T>) {
    return queue().try_pop();
  }
  /// As BasicQueue::pop().
  Result<T> pop(const Wait& wait = {}) const noexcept(std::is_nothrow_move_constructible_v<T>) {
    return queue().pop(wait);
  }
  /// As BasicQueue::try_borrow().
  Borrowed try_borrow() const noexcept { return {channel_of(*this), queue().try_borrow()}; }
  /// As BasicQueue::borrow().
  Borrowed borrow(const Wait& wait = {}) const noexcept {
    return {channel_of(*this), queue().borrow(wait)};
  }
  /// As SpscQueue::front(), and only for that queue.
  [[nodiscard]] T* front() const noexcept { return queue().front(); }
  /// As BasicQueue::clear().
  std::size_t clear() const noexcept { return retain()->queue().clear(); }
  /// As BasicQueue::try_pop_many().
  Transferred try_pop_many(std::output_iterator<T> auto output, std::size_t most) const {
    return retain()->queue().try_pop_many(std::move(output), most);
  }
  /// As BasicQueue::pop_some().
  Transferred pop_some(std::output_iterator<T> auto output, std::size_t most,
                       const Wait& wait = {}) const {
    return retain()->queue().pop_some(std::move(output), most, wait);
  }
  /// As BasicQueue::pop_up_to().
  Transferred pop_up_to(std::output_iterator<T> auto output, std::size_t wanted,
                        const Wait& wait = {}) const {
    return retain()->queue().pop_up_to(std::move(output), wanted, wait);
  }
  /// As BasicQueue::pop_exactly().
  Transferred pop_exactly(std::output_iterator<T> auto output, std::size_t wanted,
                          const Wait& wait = {}) const {
    return retain()->queue().pop_exactly(std::move(output), wanted, wait);
  }
  /// As BasicQueue::begin().
  [[nodiscard]] auto begin() const { return iterator_from(queue().begin()); }
  /// The sentinel for begin().
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }
  /// As BasicQueue::items().
  [[nodiscard]] auto items(Wait wait) const {
    return detail::PopView(iterator_from(queue().items(std::move(wait)).begin()));
  }

  /// As BasicQueue::elements_event().
  [[nodiscard]] Event& elements_event() const noexcept { return queue().elements_event(); }

 private:
  template <class Iterator>
  [[nodiscard]] auto iterator_from(Iterator inner) const {
    return detail::ChannelIterator<Queue, Iterator>(retain(), std::move(inner));
  }
};

/// Makes a queue from `args`, and returns its first Sender and Receiver. It throws what the queue's
/// constructor throws.
template <class Queue, class... Args>
  requires std::constructible_from<Queue, Args...>
[[nodiscard]] std::pair<Sender<Queue>, Receiver<Queue>> make_channel(Args&&... args) {
  static_assert(std::same_as<typename Sender<Queue>::value_type, typename Queue::value_type>,
                "sluice: a queue's only template argument must be its element type");
  // A literal capacity is an int, which would draw a warning in the caller's build.
  [[maybe_unused]] const auto as_argument = []<class Arg>(Arg&& arg) -> decltype(auto) {
    if constexpr (std::signed_integral<std::remove_cvref_t<Arg>>) {
      return static_cast<std::size_t>(arg);
    } else {
      return std::forward<Arg>(arg);
    }
  };
  auto* const channel = new detail::Channel<Queue>(as_argument(std::forward<Args>(args))...);
  return std::pair<Sender<Queue>, Receiver<Queue>>(channel, channel);
}
/// Takes a queue's options in braces: `make_channel<ShuffleQueue<T>>({.capacity = 100})`.
template <class Queue>
[[nodiscard]] auto make_channel(typename Queue::Options&& options) {
  return make_channel<Queue>(std::as_const(options));
}

}  // namespace sluice

// size() is not how many elements a loop over the receiver will yield.
template <class Queue>
inline constexpr bool std::ranges::disable_sized_range<sluice::Receiver<Queue>> = true;
