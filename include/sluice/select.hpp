#pragma once

// Waiting for the first of several queues.

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include <sluice/detail/select/cases.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>          // IWYU pragma: export
#include <sluice/wait.hpp>            // IWYU pragma: export

namespace sluice {

/// Tells select() to prefer an earlier case to a later one.
inline constexpr struct InOrder {
  explicit InOrder() = default;
} in_order;  ///< Pass it to select(), before the cases.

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
///     while (sluice::select(sluice::on_pop(jobs, [](Job job) { run(job); }),
///                           sluice::on_pop(control, [](Command command) { obey(command); }))) {
///     }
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

/// Waits until one of the cases can take effect, and runs the earliest that can. So a sole consumer
/// takes what was pushed to an earlier queue before what was pushed afterwards to a later one. It
/// returns and throws as the other select() does.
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

/// Pops one element from any of a range of pointers to queues, as select() with an on_pop() for
/// each would. Returns the queue's index and the element, or fails as select() does. With no queues
/// it returns `closed`.
template <std::ranges::forward_range Queues,
          PopQueue Queue =
              std::remove_reference_t<decltype(**std::ranges::begin(std::declval<Queues&>()))>>
auto pop_any(Queues&& queues, const Wait& wait = {}) {
  using Popped = Result<std::pair<std::size_t, typename Queue::value_type>>;
  // Each visit makes its operation here, until one has taken an element. That one is kept.
  std::optional<detail::PeekablePop<Queue>> pop;
  const auto visit = [&](std::size_t i, auto function) {
    const auto steps = static_cast<std::ranges::range_difference_t<Queues>>(i);
    auto& queue = detail::queue_of(**std::ranges::next(std::ranges::begin(queues), steps));
    if (!pop || pop->status() != Status::ok) return function(pop.emplace(queue));
    detail::PeekablePop<Queue> other(queue);
    return function(other);
  };
  const auto count = static_cast<std::size_t>(std::ranges::distance(queues));
  if (count == 0) return Popped(Status::closed);

  auto index = static_cast<std::size_t>(detail::random_for_select().below(count));
  if (visit(index, [](auto& first) { return first.attempt(); }) != detail::Outcome::ok) {
    const Result<std::size_t> chosen = detail::Selector(count, visit).at_random(wait);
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
