#pragma once

// A queue's handles and its iterator, each with a hold on the channel, which goes last.

#include <cstddef>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

#include <sluice/detail/channel/sides.hpp>
#include <sluice/detail/queue/channel_hold.hpp>
#include <sluice/status.hpp>

namespace sluice::detail {

/// A Reservation on the sending side, and a Borrowed on the other. See cell_handles.hpp.
template <class Queue, Side kSide>
class [[nodiscard]] ChannelHandle {
  static constexpr bool kReserves = kSide == Side::sending;
  using Own = ChannelSide<Queue, kSide>;
  using Handle =
      std::conditional_t<kReserves, typename Queue::Reservation, typename Queue::Borrowed>;
  using T = typename Queue::value_type;

 public:
  ChannelHandle() noexcept = default;
  /// Not for users: see Sender::reserve() and Receiver::borrow().
  ChannelHandle(Own& side, Handle handle) noexcept
      : hold_(handle ? ChannelHold<Own>(side) : ChannelHold<Own>()), handle_(std::move(handle)) {}
  ChannelHandle(ChannelHandle&&) noexcept = default;
  ChannelHandle& operator=(ChannelHandle&& other) noexcept {
    ChannelHandle replaced(std::move(other));
    std::swap(hold_, replaced.hold_);
    std::swap(handle_, replaced.handle_);
    return *this;
  }

  /// Whether it holds a cell.
  explicit operator bool() const noexcept { return static_cast<bool>(handle_); }
  /// `ok` while it holds a cell; otherwise why it does not.
  [[nodiscard]] Status status() const noexcept { return handle_.status(); }
  /// Unchecked: there must be an element.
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
  ChannelHold<Own> hold_;
  Handle handle_;
};

/// A loop's body may reset or replace the Receiver that it loops over.
template <class Queue, class Iterator>
class ChannelIterator {
  using Hold = ChannelHold<ChannelSide<Queue, Side::receiving>>;

 public:
  using value_type = std::iter_value_t<Iterator>;
  using difference_type = std::ptrdiff_t;

  ChannelIterator(Hold hold, Iterator popping)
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
  Hold hold_;
  Iterator popping_;
};

}  // namespace sluice::detail
