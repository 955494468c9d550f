#pragma once

// Pushing a range: push_many() and try_push_many().

#include <concepts>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/allowance.hpp>
#include <sluice/detail/queue/element_queue.hpp>
#include <sluice/detail/queue/range_elements.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// One call's progress through a range. It stops at the first element that is refused.
template <class T, Core C>
class BatchPush {
 public:
  /// Without a `wait` it only tries.
  BatchPush(ElementQueue<T, C>& queue, const Wait* wait) noexcept
      : queue_(queue), wait_(wait), allowance_(queue.capacity()) {
    if (wait != nullptr) waiter_.emplace(*wait);
  }

  template <class Range>
  Transferred operator()(Range&& range) {
    using Element = ElementOf<Range, T>;
    static_assert(std::constructible_from<T, Element>,
                  "sluice: push_many cannot copy the queue's elements from this range. To move "
                  "them, it needs the queue's own element type, in std::move(container) or a "
                  "subrange of move iterators");
    if constexpr (MovingArrayOf<Range, T>) {
      put(MoveOffer<T>{std::to_address(std::ranges::begin(range).base())}, length_of(range));
    } else if constexpr (ArrayOf<Range, T> && std::same_as<Element, T&&>) {
      put(MoveOffer<T>{std::ranges::data(range)}, length_of(range));
    } else if constexpr (ArrayOf<Range, T>) {
      put(CopyOffer<T>{std::ranges::data(range)}, length_of(range));
    } else if constexpr (MultiPass<Range>) {
      const auto end = std::ranges::end(range);
      for (auto next = std::ranges::begin(range); next != end && put_one<Element>(next);) ++next;
    } else {
      put_single_pass<Element>(range);
    }
    return pushed_;
  }

 private:
  using Queue = ElementQueue<T, C>;

  [[nodiscard]] static std::size_t length_of(auto& range) {
    return static_cast<std::size_t>(std::ranges::distance(range));
  }

  /// Not before there is something to push, so that an empty batch never looks at the queue.
  [[nodiscard]] bool is_admitted() noexcept {
    if (!admission_) admission_ = typename Queue::Admission(queue_);
    if (!admission_) pushed_.status = queue_.verdict();
    return static_cast<bool>(admission_);
  }

  /// How many of `wanted` may follow.
  [[nodiscard]] std::size_t allowed(std::size_t wanted) noexcept {
    if (wait_ != nullptr || !BoundedCore<C>) return wanted;
    wanted = allowance_.limit(pushed_.count, wanted, [this] { return queue_.room(); });
    if (wanted == 0) pushed_.status = Status::full;
    return wanted;
  }

  [[nodiscard]] Waiter* waiter() noexcept { return waiter_ ? &*waiter_ : nullptr; }

  /// Returns whether all went in.
  bool put(auto offer, std::size_t count) {
    while (count != 0 && pushed_.status == Status::ok && (wait_ == nullptr || is_admitted())) {
      const std::size_t most = allowed(count);
      if (most == 0) break;
      const Transferred step = queue_.put(offer, most, empty_, waiter());
      pushed_ = {pushed_.count + step.count, step.status};
      offer.elements += step.count;
      count -= step.count;
    }
    return count == 0;
  }

  template <class Element>
  [[nodiscard]] bool put_one(const auto& iterator) {
    const auto move_from = [this](T&& value) {
      return put(MoveOffer<T>{std::addressof(value)}, 1);
    };
    if constexpr (std::same_as<Element, T&&>) {
      return move_from(std::ranges::iter_move(iterator));
    } else {
      return move_from(T(static_cast<Element>(*iterator)));
    }
  }

  /// Such a range gives an element up when it is read, and has nowhere to take it back. So a cell
  /// is reserved before each read.
  template <class Element>
  void put_single_pass(auto& range) {
    std::optional<decltype(std::ranges::begin(range))> next;
    const auto read = [&] {
      next ? void(++*next) : void(next.emplace(std::ranges::begin(range)));
      return *next != std::ranges::end(range);
    };
    for (bool more = is_admitted(); more;) {
      if constexpr (BoundedCore<C>) {
        if (!may_read_first(range)) {
          more = allowed(1) != 0 && put_reserved([&](typename Queue::Cell& cell) {
                   if (!read()) return false;
                   if constexpr (IsQueue<decltype(range)> && std::same_as<Element, T&>) {
                     cell.emplace(std::move(**next));
                   } else {
                     cell.emplace(static_cast<Element>(**next));
                   }
                   return true;
                 });
          continue;
        }
      }
      more = read() && put_one<Element>(*next);
    }
  }

  /// A range that exactly fills the queue should not wait for room only to learn of its end. That
  /// is safe if it is known to be at its end, or if only a cancel can refuse what is read.
  [[nodiscard]] bool may_read_first(const auto& range) const noexcept {
    if constexpr (IsQueue<decltype(range)>) return range.is_closed() && range.empty();
    return wait_ != nullptr && !wait_->stop_token().stop_possible() &&
           wait_->deadline() == platform::kNever;
  }

  /// `build(cell)` says whether there was an element. Returns whether one went in.
  [[nodiscard]] bool put_reserved(auto build) {
    const auto reserved = queue_.reserve_admitted(waiter(), Quick::complicated);
    pushed_.status = reserved.status;
    if (reserved.status != Status::ok) return false;
    Rollback drop([&] { queue_.drop(reserved.cell); });
    typename Queue::Cell& cell = queue_.cells(C::resume(reserved.cell))[reserved.cell];
    if (!build(cell)) return false;
    pushed_.status = queue_.commit(reserved.cell);
    if (pushed_.status != Status::ok) return cell.destroy(), false;
    drop.dismiss();
    ++pushed_.count;
    return true;
  }

  Queue& queue_;
  const Wait* wait_;
  std::optional<Waiter> waiter_;
  typename Queue::Admission admission_;
  typename Queue::EmptyCells empty_;
  Allowance allowance_;
  Transferred pushed_;
};

}  // namespace sluice::detail
