#pragma once

// A queue's handles and its iterator, each with a reference that keeps the channel alive.

#include <cstddef>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

#include <sluice/detail/channel/ownership.hpp>
#include <sluice/detail/util/intrusive_ptr.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// A Sender's Reservation or a Receiver's Borrowed. It has the calls of the queue's own handle, and
/// keeps the channel alive.
template <class Queue, ChannelRole kRole>
class [[nodiscard]] ChannelHandle {
  static constexpr bool kReserves = kRole == ChannelRole::sender;
  using Side = ChannelSide<Queue, kRole>;
  using Handle =
      std::conditional_t<kReserves, typename Queue::Reservation, typename Queue::Borrowed>;
  using T = typename Queue::value_type;

 public:
  ChannelHandle() noexcept = default;
  /// Not for users: see Sender::reserve() and Receiver::borrow().
  ChannelHandle(Side& side, Handle handle) noexcept
      : channel_(handle ? IntrusivePtr<Side>(side) : IntrusivePtr<Side>()),
        handle_(std::move(handle)) {}
  ChannelHandle(ChannelHandle&&) noexcept = default;
  ChannelHandle& operator=(ChannelHandle&& other) noexcept {
    ChannelHandle replaced(std::move(other));
    std::swap(channel_, replaced.channel_);
    std::swap(handle_, replaced.handle_);
    return *this;
  }

  /// Whether it holds a cell.
  explicit operator bool() const noexcept { return static_cast<bool>(handle_); }
  /// `ok` while it holds a cell; otherwise why it does not.
  [[nodiscard]] Status status() const noexcept { return handle_.status(); }
  /// The element. There must be one; that is not checked.
  [[nodiscard]] T& operator*() const noexcept { return *handle_; }
  /// As `operator*`, for the element's members.
  T* operator->() const noexcept { return std::addressof(*handle_); }
  /// Destroys the element, if there is one, gives the cell back, and lets go of the channel.
  void reset() noexcept { *this = ChannelHandle(); }

  /// As Reservation::emplace().
  template <class... Args>
    requires kReserves
  T& emplace(Args&&... args) {
    return handle_.emplace(std::forward<Args>(args)...);
  }
  /// As Reservation::emplace_for_overwrite().
  T& emplace_for_overwrite()
    requires kReserves
  {
    return handle_.emplace_for_overwrite();
  }
  /// As Reservation::commit().
  [[nodiscard]] Status commit() noexcept
    requires kReserves
  {
    return handle_.commit();
  }

 private:
  IntrusivePtr<Side> channel_;
  Handle handle_;
};

/// It keeps the channel alive, as a loop's body may reset or replace the Receiver.
template <class Queue, class Iterator>
class ChannelIterator {
  using ChannelRef = IntrusivePtr<ChannelSide<Queue, ChannelRole::receiver>>;

 public:
  using value_type = std::iter_value_t<Iterator>;
  using difference_type = std::ptrdiff_t;

  ChannelIterator(ChannelRef channel, Iterator inner)
      : channel_(std::move(channel)), inner_(std::move(inner)) {}
  ChannelIterator(ChannelIterator&&) noexcept(std::is_nothrow_move_constructible_v<Iterator>) =
      default;
  ChannelIterator& operator=(ChannelIterator&& other) noexcept(
      std::is_nothrow_move_assignable_v<Iterator>) {
    inner_ = std::move(other.inner_);  // While its queue is still alive.
    channel_ = std::move(other.channel_);
    return *this;
  }

  [[nodiscard]] ChannelIterator restarted() const { return {channel_, inner_.restarted()}; }

  [[nodiscard]] decltype(auto) operator*() const { return *inner_; }
  [[nodiscard]] friend decltype(auto) iter_move(const ChannelIterator& self) {
    return std::ranges::iter_move(self.inner_);
  }
  ChannelIterator& operator++() { return ++inner_, *this; }
  void operator++(int) { ++inner_; }
  [[nodiscard]] bool operator==(std::default_sentinel_t end) const { return inner_ == end; }

 private:
  ChannelRef channel_;
  Iterator inner_;
};

}  // namespace sluice::detail
