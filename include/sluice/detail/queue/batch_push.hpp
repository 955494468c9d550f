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

#include <sluice/detail/queue/batch_limit.hpp>
#include <sluice/detail/queue/channel_operation.hpp>
#include <sluice/detail/queue/element_queue.hpp>
#include <sluice/detail/queue/range_elements.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

/// Another queue, or a channel's end.
template <class Range>
concept IsQueue = requires(Range& range) { detail::queue_of(range).is_drained(); };

/// One call's progress through a range. It stops at the first element that is refused.
template <class T, Core C>
class BatchPush {
 public:
  /// Without a `wait` it only tries.
  BatchPush(ElementQueue<T, C>& queue, const Wait* wait) noexcept
      : queue_(queue), wait_(wait), limit_(queue.capacity()) {}

  template <class Range>
  Transferred operator()(Range&& range) {
    using Element = ElementOf<Range, T>;
    static_assert(std::constructible_from<T, Element>,
                  "sluice: push_many cannot copy the queue's elements from this range. To move "
                  "them, it needs the queue's own element type, in std::move(container) or a "
                  "subrange of move iterators");
    // A push from another queue also waits for that one's end. It must not use up a wake-up there
    // that was meant for a consumer.
    if (wait_ != nullptr) waiter_.emplace(*wait_, IsQueue<Range> ? Wake::always : Wake::in_turn);
    if constexpr (MovingArrayOf<Range, T>) {
      put(MoveOffer<T>{std::to_address(std::ranges::begin(range).base())}, length_of(range));
    } else if constexpr (ArrayOf<Range, T> && std::same_as<Element, T&&>) {
      put(MoveOffer<T>{std::ranges::data(range)}, length_of(range));
    } else if constexpr (ArrayOf<Range, T>) {
      put(CopyOffer<T>{std::ranges::data(range)}, length_of(range));
    } else if constexpr (Restartable<Range>) {
      const auto end = std::ranges::end(range);
      for (auto next = std::ranges::begin(range); next != end && put_one<Element>(next);) ++next;
    } else {
      put_single_pass<Element>(range);
    }
    return pushed_;
  }

 private:
  using Queue = ElementQueue<T, C>;
  using Reserved = typename Queue::template Claimed<std::size_t>;

  [[nodiscard]] static std::size_t length_of(auto& range) {
    return static_cast<std::size_t>(std::ranges::distance(range));
  }

  /// Enters the gate when there is first something to push, so an empty batch is always `ok`.
  [[nodiscard]] bool is_admitted() noexcept {
    if (!admission_) admission_ = typename Queue::Admission(queue_);
    if (!admission_) pushed_.status = queue_.end_status();
    return static_cast<bool>(admission_);
  }

  /// How many of `wanted` the next step may push.
  [[nodiscard]] std::size_t allowed(std::size_t wanted) noexcept {
    if (wait_ != nullptr || !BoundedCore<C>) return wanted;
    wanted = limit_.allowed(pushed_.count, wanted, [this] { return queue_.room(); });
    if (wanted == 0) pushed_.status = Status::full;
    return wanted;
  }

  [[nodiscard]] Waiter* waiter() noexcept { return waiter_ ? &*waiter_ : nullptr; }

  /// Returns whether all went in.
  bool put(auto offer, std::size_t count) {
    while (count != 0 && pushed_.status == Status::ok && (wait_ == nullptr || is_admitted())) {
      const std::size_t most = allowed(count);
      if (most == 0) break;
      const Transferred step =
          queue_.put(offer, most, empty_, admission_ ? Pusher::admitted : Pusher::fresh, waiter());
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

  /// Such a range gives up an element at begin() and at each step, and cannot take it back. So a
  /// cell is reserved before each read.
  template <class Element, class Range>
  void put_single_pass(Range& range) {
    using Given = std::conditional_t<IsQueue<Range> && std::same_as<Element, T&>, T&&, Element>;
    std::optional<std::ranges::iterator_t<Range>> next;
    const auto read = [&] {
      next ? void(++*next) : void(next.emplace(std::ranges::begin(range)));
      return *next != std::ranges::end(range);
    };
    if (!is_admitted()) return;
    if constexpr (BoundedCore<C>) {
      // A range that just fills the queue must not wait for room only to learn of its end. We can
      // ask a queue whether it has ended. Any other range is read before there is room, provided
      // that nothing but a cancel could then refuse the element.
      if (IsQueue<Range> || !waits_for_ever()) {
        const auto build = [&](typename Queue::Cell& cell) {
          return read() && (cell.emplace(static_cast<Given>(**next)), true);
        };
        for (Reserved reserved{}; allowed(1) != 0 && reserve(range, reserved);) {
          if (!build_and_commit(reserved.cell, build)) return;
        }
        if (pushed_.status != Status::ok) return;
      }
    }
    while (read() && put_one<Given>(*next)) {
    }
  }

  [[nodiscard]] bool waits_for_ever() const noexcept {
    return wait_ != nullptr && !wait_->stop_token().stop_possible() &&
           wait_->deadline() == platform::kNever;
  }

  /// Reserves a cell. If the source queue ends first, it returns false and leaves the status `ok`.
  template <class Range>
  [[nodiscard]] bool reserve([[maybe_unused]] Range& range, Reserved& reserved) noexcept {
    if constexpr (IsQueue<Range>) {
      auto& source = detail::queue_of(range);
      const auto attempt = [&](std::size_t choice) {
        if (choice == 0) return source.is_drained() ? Outcome::ok : Outcome::blocked;
        reserved = queue_.reserve_admitted(nullptr, FastPath::declined);
        return reserved.status == Status::full ? Outcome::blocked : Outcome::ok;
      };
      const auto event = [&](std::size_t choice) -> Event& {
        return choice == 0 ? source.elements_event() : queue_.core().room();
      };
      if (attempt(1) == Outcome::blocked && attempt(0) == Outcome::blocked) {
        pushed_.status = waiter_ ? waiter_->retry(OperationSet{2, attempt, event}) : Status::full;
      }
      if (reserved.status != Status::full) pushed_.status = reserved.status;
    } else {
      reserved = queue_.reserve_admitted(waiter(), FastPath::declined);
      pushed_.status = reserved.status;
    }
    return reserved.status == Status::ok;
  }

  /// `build(cell)` says whether there was an element. Returns whether one went in.
  [[nodiscard]] bool build_and_commit(std::size_t slot, auto build) {
    Rollback drop([&] { queue_.drop(slot); });
    typename Queue::Cell& cell = queue_.cells(C::resume(slot))[slot];
    if (!build(cell)) return false;
    pushed_.status = queue_.commit(slot);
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
  BatchLimit limit_;
  Transferred pushed_;
};

}  // namespace sluice::detail
