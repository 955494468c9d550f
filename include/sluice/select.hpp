#pragma once

// Waiting for the first of several queues.
//
//     while (sluice::select(sluice::on_pop(jobs, [](Job job) { run(job); }),
//                           sluice::on_pop(control, [](Command command) { obey(command); }))) {
//     }

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include <sluice/detail/queue/channel_hold.hpp>
#include <sluice/detail/queue/operations.hpp>
#include <sluice/detail/select/choice.hpp>
#include <sluice/detail/select/random_order.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>          // IWYU pragma: export
#include <sluice/wait.hpp>            // IWYU pragma: export

namespace sluice {

/// Tells select() to prefer an earlier case to a later one.
inline constexpr struct InOrder {
  explicit InOrder() = default;
} in_order;  ///< Pass it to select(), before the cases.

namespace detail {

template <class Target>
using PeekablePop = Peekable<PopOperation<QueueOf<Target>>, QueueOf<Target>>;

// A case only describes. Each select() makes an operation of it, so a case can be kept.

template <class Target, class Handler>
struct PopCase {
  [[nodiscard]] SLUICE_FAST_PATH auto operation() const {
    return PeekablePop<Target>(detail::queue_of(target));
  }
  SLUICE_FAST_PATH void run(auto& pop) { std::invoke(handler, *pop.result()); }

  Target& target;
  Handler handler;
};

/// `Element` is a reference to the caller's value, or the case's own copy of a const one.
template <class Target, class Element, class Handler>
struct PushCase {
  /// A case that is kept may run again, so its copy is copied.
  [[nodiscard]] SLUICE_FAST_PATH auto operation() & { return push<Element>(); }
  [[nodiscard]] SLUICE_FAST_PATH auto operation() && { return push<Element&>(); }
  SLUICE_FAST_PATH void run(auto& done) {
    static_cast<void>(done.result());  // It throws what the element's move did.
    std::invoke(handler);
  }

  template <class Pushed>
  [[nodiscard]] SLUICE_FAST_PATH auto push() {
    using Queue = QueueOf<Target>;
    auto made =
        detail::operation_on<Peekable<PushOperation<Queue, Pushed>, Queue>>(target, element);
    detail::keep_channel(made);
    return made;
  }

  Target& target;
  Element element;
  Handler handler;
};

template <class C>
inline constexpr bool kIsCase = false;
template <class Target, class Handler>
inline constexpr bool kIsCase<PopCase<Target, Handler>> = true;
template <class Target, class Element, class Handler>
inline constexpr bool kIsCase<PushCase<Target, Element, Handler>> = true;

/// Returns what `function` does with argument `n` of the rest.
template <class First, class... Rest>
SLUICE_FAST_PATH inline auto with_nth(std::size_t n, auto function, First&& first, Rest&&... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return function(std::forward<First>(first));
  } else if constexpr ((std::same_as<First, Rest> && ...)) {  // A random branch is mispredicted.
    const std::array all{std::addressof(first), std::addressof(rest)...};
    return function(std::forward<First>(*all[n]));
  } else {
    if (n == 0) return function(std::forward<First>(first));
    return detail::with_nth(n - 1, function, std::forward<Rest>(rest)...);
  }
}

/// Runs a case if it is ready. Not a lambda, which could not be inlined by force.
struct TryCase {
  template <class Case>
  [[nodiscard]] SLUICE_FAST_PATH bool operator()(Case&& chosen) const {
    auto operation = std::forward<Case>(chosen).operation();
    if (operation.attempt() != Outcome::ok) [[unlikely]]
      return false;
    chosen.run(operation);  // NOLINT(bugprone-use-after-move): operation() moves nothing
    return true;
  }
};

enum class Preference { none, earliest };

template <Preference kPreference, class... Cases>
[[nodiscard]] SLUICE_SLOW_PATH Result<std::size_t> select_among_all(const Wait& wait,
                                                                    Cases&&... cases) {
  const auto choose_and_run = [&](auto&&... operations) {
    Choice choice(sizeof...(cases), [&](std::size_t i, auto function) {
      return detail::with_nth(i, function, operations...);
    });
    Result<std::size_t> chosen(Status::empty);
    if constexpr (kPreference == Preference::none) {
      chosen = choice.at_random(wait);
    } else {
      chosen = choice.template in_order<sizeof...(cases)>(wait);
    }
    std::size_t i = 0;
    if (chosen) ((i++ == *chosen ? cases.run(operations) : void()), ...);
    return chosen;
  };
  return choose_and_run(std::forward<Cases>(cases).operation()...);
}

/// Busy queues need only the first try. It favours no case, and so leaves the choice uniform.
template <Preference kPreference, class... Cases>
[[nodiscard]] SLUICE_FAST_PATH inline Result<std::size_t> select_among(const Wait& wait,
                                                                       Cases&&... cases) {
  std::size_t first = 0;
  if constexpr (kPreference == Preference::none && sizeof...(cases) > 1) {
    first = static_cast<std::size_t>(random_for_choice().below(sizeof...(cases)));
  }
  if (detail::with_nth(first, TryCase(), std::forward<Cases>(cases)...)) [[likely]]
    return Result<std::size_t>(std::in_place, first);
  // NOLINTNEXTLINE(bugprone-use-after-move): a case that does not run is untouched
  return detail::select_among_all<kPreference>(wait, std::forward<Cases>(cases)...);
}

}  // namespace detail

/// What on_pop() and on_push() return.
template <class C>
concept SelectCase = detail::kIsCase<std::remove_reference_t<C>>;

/// A case that takes an element from `queue`, and gives it to `handler`.
template <PopQueue Queue, std::invocable<typename Queue::value_type&&> Handler>
[[nodiscard]] auto on_pop(Queue& queue, Handler handler) {
  return detail::PopCase<Queue, Handler>{queue, std::move(handler)};
}

/// A case that moves `value` into `queue`, and then calls `handler`. The value is untouched unless
/// the case runs, and must last until select() returns. A const one is copied at once, and the case
/// pushes a copy each time that it runs.
template <PushQueue Queue, std::invocable Handler>
[[nodiscard]] auto on_push(Queue& queue, typename Queue::value_type& value, Handler handler) {
  using Case = detail::PushCase<Queue, typename Queue::value_type&, Handler>;
  return Case{queue, value, std::move(handler)};
}
template <PushQueue Queue, std::invocable Handler>
[[nodiscard]] auto on_push(Queue& queue, typename Queue::value_type&& value, Handler handler) {
  return on_push(queue, value, std::move(handler));
}
template <PushQueue Queue, std::invocable Handler>
[[nodiscard]] auto on_push(Queue& queue, const typename Queue::value_type& value, Handler handler) {
  using Case = detail::PushCase<Queue, typename Queue::value_type, Handler>;
  return Case{queue, value, std::move(handler)};
}

/// Waits until one of the cases can take effect, and runs that one alone. Among several that can,
/// each is as likely as the others. It does not allocate.
///
/// A case drops out once its queue is closed and, for a pop, drained.
///
/// Returns:    the index of the case that ran; `closed` if all have dropped out; `cancelled` if it
///             comes to a queue that was cancelled and, for a pop, is drained; `timeout`, only if
///             at some instant no case was ready; `stopped`.
/// Exceptions: those of the element's move or copy; and those of the handler, which runs on this
///             thread once the case has taken effect.
template <SelectCase... Cases>
  requires(sizeof...(Cases) != 0)
Result<std::size_t> select(const Wait& wait, Cases&&... cases) {
  return detail::select_among<detail::Preference::none>(wait, std::forward<Cases>(cases)...);
}
template <SelectCase... Cases>
  requires(sizeof...(Cases) != 0)
Result<std::size_t> select(Cases&&... cases) {
  return detail::select_among<detail::Preference::none>(Wait(), std::forward<Cases>(cases)...);
}

/// Likewise, but the earliest case that can take effect does. So a sole consumer takes what was
/// pushed to an earlier queue before what was pushed afterwards to a later one.
template <SelectCase... Cases>
  requires(sizeof...(Cases) != 0)
Result<std::size_t> select(InOrder /*tag*/, const Wait& wait, Cases&&... cases) {
  return detail::select_among<detail::Preference::earliest>(wait, std::forward<Cases>(cases)...);
}
template <SelectCase... Cases>
  requires(sizeof...(Cases) != 0)
Result<std::size_t> select(InOrder tag, Cases&&... cases) {
  return sluice::select(tag, Wait(), std::forward<Cases>(cases)...);
}

/// As select() with an on_pop() for each of a range of pointers. Returns the queue's index and the
/// element. With no queues it says `closed`.
template <std::ranges::forward_range Queues,
          PopQueue Queue =
              std::remove_reference_t<decltype(**std::ranges::begin(std::declval<Queues&>()))>>
auto pop_any(Queues&& queues, const Wait& wait = {}) {
  using Popped = Result<std::pair<std::size_t, typename Queue::value_type>>;
  // One at a time, and the one that takes effect stays.
  std::optional<detail::PeekablePop<Queue>> pop;
  const auto with = [&](std::size_t i, auto function) {
    const auto steps = static_cast<std::ranges::range_difference_t<Queues>>(i);
    auto& queue = detail::queue_of(**std::ranges::next(std::ranges::begin(queues), steps));
    if (!pop || pop->status() != Status::ok) return function(pop.emplace(queue));
    detail::PeekablePop<Queue> other(queue);
    return function(other);
  };
  const auto count = static_cast<std::size_t>(std::ranges::distance(queues));
  if (count == 0) return Popped(Status::closed);

  auto index = static_cast<std::size_t>(detail::random_for_choice().below(count));
  if (with(index, [](auto& first) { return first.attempt(); }) != detail::Outcome::ok) {
    const Result<std::size_t> chosen = detail::Choice(count, with).at_random(wait);
    if (!chosen) return Popped(chosen.status());
    index = *chosen;
  }
  return Popped(std::in_place, index, *pop->result());
}
template <PopQueue Queue>
auto pop_any(std::initializer_list<Queue*> queues, const Wait& wait = {}) {
  return pop_any(std::ranges::subrange(queues), wait);
}

}  // namespace sluice
