#pragma once

// A queue that is owned by its users, and ends when one side of them has gone.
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

#include <sluice/detail/queue/channel_hold.hpp>
#include <sluice/detail/wait/waker.hpp>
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

enum class Side { sending, receiving };

/// The cause of a channel that lost a Sender to an exception: a StatusError that says so.
[[nodiscard]] SLUICE_API std::exception_ptr unwound_sender_error() noexcept;

/// The last end of each side shuts the queue, and only then lets go of it. Its last owner frees it.
template <class Queue>
struct Channel {
  template <class... Args>
  explicit Channel(Args&&... args) : queue(std::forward<Args>(args)...) {
    hold();
  }

  void hold() noexcept { owners.add(); }
  void release() noexcept {
    if (owners.remove()) delete this;
  }

  Queue queue;
  OwnerCount senders;
  OwnerCount receivers;
  OwnerCount owners;                     ///< The two sides, and each ChannelHold.
  platform::Atomic<bool> broken{false};  ///< Reaches the last sender through `senders`.
};

/// What a Sender and a Receiver share. One that has been moved from, or reset, holds no queue, and
/// may only be assigned to, copied, tested or destroyed.
template <class Queue, Side kSide>
class ChannelEnd {
 public:
  using value_type = typename ValueTypeOf<Queue>::type;

  ChannelEnd() noexcept = default;
  /// Not for users: see make_channel().
  explicit ChannelEnd(Channel<Queue>* channel) noexcept : channel_(channel) {}

  ChannelEnd(const ChannelEnd& other) noexcept
    requires(!has_one_thread_each_side<Queue>)
      : channel_(other.channel_) {
    if (channel_ != nullptr) peers(*channel_).add();
  }
  ChannelEnd(ChannelEnd&& other) noexcept : channel_(std::exchange(other.channel_, nullptr)) {}
  ChannelEnd& operator=(const ChannelEnd& other) noexcept
    requires(!has_one_thread_each_side<Queue>)
  {
    if (this != &other) *this = ChannelEnd(other);
    return *this;
  }
  ChannelEnd& operator=(ChannelEnd&& other) noexcept {
    ChannelEnd replaced(std::move(other));
    std::swap(channel_, replaced.channel_);
    return *this;
  }
  ~ChannelEnd() {
    if (kSide == Side::sending && channel_ != nullptr && std::uncaught_exceptions() > unwinding_) {
      channel_->broken.store(true, std::memory_order_relaxed);
    }
    reset();
  }

  /// Lets go of the queue now.
  void reset() noexcept {
    Channel<Queue>* const channel = std::exchange(channel_, nullptr);
    if (channel == nullptr || !peers(*channel).remove()) return;
    if constexpr (kSide == Side::sending) {
      channel->broken.load(std::memory_order_relaxed)
          ? channel->queue.cancel(unwound_sender_error())
          : channel->queue.close();
    } else {
      channel->queue.cancel(nullptr);
      while (channel->queue.try_pop()) {  // They may hold what another thread is waiting for.
      }
    }
    channel->release();
  }
  explicit operator bool() const noexcept { return channel_ != nullptr; }

  // As the queue's.
  void cancel(std::exception_ptr cause = {}) const noexcept { queue().cancel(std::move(cause)); }
  [[nodiscard]] bool is_closed() const noexcept { return queue().is_closed(); }
  [[nodiscard]] bool is_cancelled() const noexcept { return queue().is_cancelled(); }
  [[nodiscard]] std::exception_ptr cause() const noexcept { return queue().cause(); }
  [[nodiscard]] std::size_t size() const noexcept { return queue().size(); }
  [[nodiscard]] bool empty() const noexcept { return queue().empty(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return queue().capacity(); }

 protected:
  [[nodiscard]] Queue& queue() const noexcept { return channel_->queue; }
  /// The queue, for a call that may hand this end to another thread, or runs code that resets it.
  [[nodiscard]] ChannelHold<Channel<Queue>> held() const noexcept {
    return ChannelHold<Channel<Queue>>(*channel_);
  }

 private:
  [[nodiscard]] friend Channel<Queue>& channel_of(const ChannelEnd& end) noexcept {
    return *end.channel_;
  }
  [[nodiscard]] static OwnerCount& peers(Channel<Queue>& channel) noexcept {
    return kSide == Side::sending ? channel.senders : channel.receivers;
  }

  Channel<Queue>* channel_ = nullptr;
  int unwinding_ = kSide == Side::sending ? std::uncaught_exceptions() : 0;
};

/// A loop's body may reset or replace the Receiver that it loops over.
template <class Channel, class Iterator>
class ChannelIterator {
 public:
  using value_type = std::iter_value_t<Iterator>;
  using difference_type = std::ptrdiff_t;

  ChannelIterator(ChannelHold<Channel> hold, Iterator popping)
      : hold_(std::move(hold)), popping_(std::move(popping)) {}
  ChannelIterator(ChannelIterator&&) noexcept(std::is_nothrow_move_constructible_v<Iterator>) =
      default;
  ChannelIterator& operator=(ChannelIterator&& other) noexcept(
      std::is_nothrow_move_assignable_v<Iterator>) {
    popping_ = std::move(other.popping_);  // While its queue is still held.
    hold_ = std::move(other.hold_);
    return *this;
  }

  [[nodiscard]] decltype(auto) operator*() const { return *popping_; }
  [[nodiscard]] friend decltype(auto) iter_move(const ChannelIterator& self) {
    return std::ranges::iter_move(self.popping_);
  }
  ChannelIterator& operator++() { return ++popping_, *this; }
  void operator++(int) { ++popping_; }
  [[nodiscard]] bool operator==(std::default_sentinel_t end) const { return popping_ == end; }

 private:
  ChannelHold<Channel> hold_;
  Iterator popping_;
};

}  // namespace detail

/// A channel's pushing calls, each as the queue's. The last Sender to go closes the queue, or
/// cancels it, with a cause that says so, if any was destroyed by an exception's unwinding. It is
/// copyable, except for an SpscQueue.
template <class Queue>
class Sender : public detail::ChannelEnd<Queue, detail::Side::sending> {
  using T = typename detail::ValueTypeOf<Queue>::type;
  using End = detail::ChannelEnd<Queue, detail::Side::sending>;
  using End::held;
  using End::queue;

 public:
  using End::End;

  [[nodiscard]] Status try_push(T&& value) const { return held()->try_push(std::move(value)); }
  [[nodiscard]] Status try_push(const T& value) const { return held()->try_push(value); }
  [[nodiscard]] Status push(T&& value, const Wait& wait = {}) const {
    return held()->push(std::move(value), wait);
  }
  [[nodiscard]] Status push(const T& value, const Wait& wait = {}) const {
    return held()->push(value, wait);
  }
  template <class... Args>
  [[nodiscard]] Status try_emplace(Args&&... args) const {
    return held()->try_emplace(std::forward<Args>(args)...);
  }
  template <class... Args>
  [[nodiscard]] Status emplace(Args&&... args) const {
    return held()->emplace(std::forward<Args>(args)...);
  }
  template <class Range = std::initializer_list<T>>
  Transferred try_push_many(Range&& range) const {
    return held()->try_push_many(std::forward<Range>(range));
  }
  template <class Range = std::initializer_list<T>>
  Transferred push_many(Range&& range, const Wait& wait = {}) const {
    return held()->push_many(std::forward<Range>(range), wait);
  }
  template <class Value = T, class... OnDrop>
  [[nodiscard]] Status push_overwrite(Value&& value, OnDrop&&... on_drop) const {
    return held()->push_overwrite(std::forward<Value>(value), std::forward<OnDrop>(on_drop)...);
  }

  /// For every Sender at once.
  void close() const noexcept { queue().close(); }

  [[nodiscard]] Event& room_event() const noexcept { return queue().room_event(); }
  [[nodiscard]] auto begin_push() const noexcept { return queue().begin_push(); }
};

/// A channel's popping calls, each as the queue's. The last Receiver to go cancels the queue, and
/// destroys what is stored. It is copyable, except for an SpscQueue.
template <class Queue>
class Receiver : public detail::ChannelEnd<Queue, detail::Side::receiving> {
  using T = typename detail::ValueTypeOf<Queue>::type;
  using End = detail::ChannelEnd<Queue, detail::Side::receiving>;
  using End::held;
  using End::queue;

 public:
  using End::End;

  Result<T> try_pop() const noexcept(std::is_nothrow_move_constructible_v<T>) {
    return queue().try_pop();
  }
  Result<T> pop(const Wait& wait = {}) const noexcept(std::is_nothrow_move_constructible_v<T>) {
    return queue().pop(wait);
  }
  Transferred try_pop_many(std::output_iterator<T> auto output, std::size_t most) const {
    return held()->try_pop_many(std::move(output), most);
  }
  Transferred pop_some(std::output_iterator<T> auto output, std::size_t most,
                       const Wait& wait = {}) const {
    return held()->pop_some(std::move(output), most, wait);
  }
  Transferred pop_up_to(std::output_iterator<T> auto output, std::size_t wanted,
                        const Wait& wait = {}) const {
    return held()->pop_up_to(std::move(output), wanted, wait);
  }
  Transferred pop_exactly(std::output_iterator<T> auto output, std::size_t wanted,
                          const Wait& wait = {}) const {
    return held()->pop_exactly(std::move(output), wanted, wait);
  }
  [[nodiscard]] auto begin() const { return iterator_from(queue().begin()); }
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }
  [[nodiscard]] auto items(Wait wait) const {
    return std::ranges::subrange(iterator_from(queue().items(std::move(wait)).begin()), end());
  }

  [[nodiscard]] Event& elements_event() const noexcept { return queue().elements_event(); }

 private:
  template <class Iterator>
  [[nodiscard]] auto iterator_from(Iterator popping) const {
    return detail::ChannelIterator<detail::Channel<Queue>, Iterator>(held(), std::move(popping));
  }
};

/// Makes a queue from `args`, and returns its first Sender and Receiver.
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
  return {Sender<Queue>(channel), Receiver<Queue>(channel)};
}
/// For `make_channel<ShuffleQueue<T>>({.capacity = 100})`.
template <class Queue>
[[nodiscard]] auto make_channel(typename Queue::Options&& options) {
  return make_channel<Queue>(std::as_const(options));
}

}  // namespace sluice

// size() is not how many elements a loop over the receiver will yield.
template <class Queue>
inline constexpr bool std::ranges::disable_sized_range<sluice::Receiver<Queue>> = true;
