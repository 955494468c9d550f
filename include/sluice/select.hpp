#pragma once

// Waiting for the first of several queues.
//
//     while (sluice::select(sluice::on_pop(jobs, [](Job job) { run(job); }),
//                           sluice::on_pop(control, [](Command command) { obey(command); }))) {
//     }

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <ranges>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/operations.hpp>
#include <sluice/detail/wait/waiter.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>          // IWYU pragma: export
#include <sluice/wait.hpp>            // IWYU pragma: export

namespace sluice {

/// Tells select() to prefer an earlier case to a later one.
inline constexpr struct InOrder {
  explicit InOrder() = default;
} in_order;

namespace detail {

template <class O, class Handler>
struct Case : O {
  void run() {
    if constexpr (std::same_as<typename O::Value, Status>) {
      std::invoke(handler);
    } else {
      std::invoke(handler, *this->result());
    }
  }

  Handler handler;
};

template <class C>
inline constexpr bool kIsCase = false;
template <class O, class Handler>
inline constexpr bool kIsCase<Case<O, Handler>> = true;

/// Where a fair choice starts. Counting round could fall into step with the caller's own loop.
[[nodiscard]] inline std::size_t any_start(std::size_t count) noexcept {
  static constexpr std::uint32_t kGoldenRatio = 0x9e37'79b9;
  struct Generator {
    std::uint32_t state;
  };
  struct Seeds {
    platform::Atomic<std::uint32_t> next{kGoldenRatio};
  };
  std::uint32_t& state = platform::per_thread<Generator>().state;
  if (state == 0) [[unlikely]] {  // Or threads that choose only once would all choose alike.
    state = platform::immortal<Seeds>().next.fetch_add(kGoldenRatio, std::memory_order_relaxed);
  }
  // Numerical Recipes' generator. Its top bits are the good ones.
  const std::uint64_t drawn = std::exchange(state, state * 1'664'525 + 1'013'904'223);
  return static_cast<std::size_t>(drawn * count >> 32);
}

/// Makes one of `count` operations succeed, preferring those from `start` on, and says which.
/// `with(i, f)` returns what `f` does when given operation i.
[[nodiscard]] SLUICE_FAST_PATH inline Result<std::size_t> choose(const Wait& wait,
                                                                 std::size_t count,
                                                                 std::size_t start, auto with) {
  const auto number = [&](std::size_t i) {
    return start + i < count ? start + i : start + i - count;
  };
  std::size_t last = 0;
  bool cancelled = false;
  const auto attempt = [&](std::size_t i) {
    return with(last = number(i), [&](auto& operation) {
      const Outcome outcome = operation.attempt();
      cancelled = outcome == Outcome::ended && operation.status() == Status::cancelled;
      return cancelled ? Outcome::ok : outcome;  // It does not drop out, but decides the call.
    });
  };

  const Outcome first = attempt_any(count, attempt);
  Status status = first == Outcome::ok ? Status::ok : Status::closed;
  if (first == Outcome::blocked) {
    const auto event = [&](std::size_t i) -> Event& {
      return *with(number(i), [](auto& operation) { return &operation.event(); });
    };
    status = Waiter(wait).retry(Choices{count, attempt, event});
  }
  if (status != Status::ok) return Result<std::size_t>(status);
  return cancelled ? Result<std::size_t>(Status::cancelled)
                   : Result<std::size_t>(std::in_place, last);
}

[[nodiscard]] SLUICE_FAST_PATH inline auto with_nth(std::size_t n, auto function, auto& first,
                                                    auto&... rest) {
  if constexpr (sizeof...(rest) != 0) {
    if (n != 0) return with_nth(n - 1, function, rest...);
  }
  return function(first);
}

[[nodiscard]] Result<std::size_t> select_from(std::size_t start, const Wait& wait, auto&... cases) {
  const auto with = [&](std::size_t i, auto function) { return with_nth(i, function, cases...); };
  const Result<std::size_t> chosen = choose(wait, sizeof...(cases), start, with);
  if (chosen) with(*chosen, [](auto& winner) { winner.run(); });
  return chosen;
}

}  // namespace detail

template <class C>
concept SelectCase = detail::kIsCase<std::remove_reference_t<C>>;

/// A case that takes an element from `queue`, and gives it to `handler`.
template <PopQueue Queue, std::invocable<typename Queue::value_type&&> Handler>
[[nodiscard]] auto on_pop(Queue& queue, Handler handler) {
  using Pop = detail::PopOperation<Queue>;
  return detail::Case<Pop, Handler>{Pop(queue), std::move(handler)};
}

/// A case that moves `value` into `queue`, and then calls `handler`. The value is untouched unless
/// the case runs, and must last until select() returns. A const one is copied at once.
template <PushQueue Queue, std::invocable Handler>
[[nodiscard]] auto on_push(Queue& queue, typename Queue::value_type& value, Handler handler) {
  using Push = detail::PushOperation<Queue, typename Queue::value_type&>;
  return detail::Case<Push, Handler>{Push(queue, value), std::move(handler)};
}
template <PushQueue Queue, std::invocable Handler>
[[nodiscard]] auto on_push(Queue& queue, typename Queue::value_type&& value, Handler handler) {
  return on_push(queue, value, std::move(handler));
}
template <PushQueue Queue, std::invocable Handler>
[[nodiscard]] auto on_push(Queue& queue, const typename Queue::value_type& value, Handler handler) {
  using Push = detail::PushOperation<Queue, typename Queue::value_type>;
  return detail::Case<Push, Handler>{Push(queue, value), std::move(handler)};
}

/// Waits until one of the cases can take effect, and runs that one alone. Among several that can,
/// it starts from a random one, so none starves. It does not allocate.
///
/// A case drops out once its queue is closed and, for a pop, drained.
///
/// Returns:    the index of the case that ran; `closed` if all have dropped out; `cancelled` if it
///             comes to a queue that was cancelled and, for a pop, is drained; `timeout`;
///             `stopped`.
/// Exceptions: those of the handler, which runs on this thread once the case has taken effect.
template <SelectCase First, SelectCase... Rest>
Result<std::size_t> select(const Wait& wait, First&& first, Rest&&... rest) {
  return detail::select_from(detail::any_start(1 + sizeof...(rest)), wait, first, rest...);
}
template <SelectCase First, SelectCase... Rest>
Result<std::size_t> select(First&& first, Rest&&... rest) {
  return sluice::select(Wait(), first, rest...);
}

/// Likewise, but the earliest case that can take effect does.
template <SelectCase First, SelectCase... Rest>
Result<std::size_t> select(InOrder /*tag*/, const Wait& wait, First&& first, Rest&&... rest) {
  return detail::select_from(0, wait, first, rest...);
}
template <SelectCase First, SelectCase... Rest>
Result<std::size_t> select(InOrder /*tag*/, First&& first, Rest&&... rest) {
  return detail::select_from(0, Wait(), first, rest...);
}

/// As select() with an on_pop() for each of a range of pointers. Returns the queue's index and the
/// element. With no queues it says `closed`.
template <std::ranges::forward_range Queues,
          PopQueue Queue =
              std::remove_reference_t<decltype(**std::ranges::begin(std::declval<Queues&>()))>>
auto pop_any(Queues&& queues, const Wait& wait = {}) {
  using Popped = Result<std::pair<std::size_t, typename Queue::value_type>>;
  Popped popped(Status::empty);
  const auto with = [&](std::size_t i, auto function) {
    const auto steps = static_cast<std::ranges::range_difference_t<Queues>>(i);
    detail::PopOperation<Queue> pop(**std::ranges::next(std::ranges::begin(queues), steps));
    const auto answer = function(pop);
    if (pop.status() == Status::ok) popped.emplace(i, *pop.result());
    return answer;
  };
  const auto count = static_cast<std::size_t>(std::ranges::distance(queues));
  const Status status = detail::choose(wait, count, detail::any_start(count), with).status();
  return status == Status::ok ? std::move(popped) : Popped(status);
}
template <PopQueue Queue>
auto pop_any(std::initializer_list<Queue*> queues, const Wait& wait = {}) {
  return pop_any(std::ranges::subrange(queues), wait);
}

}  // namespace sluice
