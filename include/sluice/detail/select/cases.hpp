#pragma once

// The cases of a select(), and how one call runs them. A case only describes: each call makes an
// operation from it, so the caller may keep a case and use it again.

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include <sluice/detail/queue/channel_operation.hpp>
#include <sluice/detail/queue/operations.hpp>
#include <sluice/detail/select/random_order.hpp>
#include <sluice/detail/select/selector.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

template <class Target>
using PeekablePop = PeekableOperation<PopOperation<QueueOf<Target>>, QueueOf<Target>>;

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
    auto made = detail::operation_on<PeekableOperation<PushOperation<Queue, Pushed>, Queue>>(
        target, element);
    detail::retain_channel(made);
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

/// Calls `function` with the `n`th of the arguments that follow it, and returns its result.
template <class First, class... Rest>
SLUICE_FAST_PATH inline auto with_nth(std::size_t n, auto function, First&& first, Rest&&... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return function(std::forward<First>(first));
  } else if constexpr ((std::same_as<First, Rest> && ...)) {  // Index: a random branch is slow.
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
    Selector selector(sizeof...(cases), [&](std::size_t i, auto function) {
      return detail::with_nth(i, function, operations...);
    });
    Result<std::size_t> chosen(Status::empty);
    if constexpr (kPreference == Preference::none) {
      chosen = selector.at_random(wait);
    } else {
      chosen = selector.template in_order<sizeof...(cases)>(wait);
    }
    std::size_t i = 0;
    if (chosen) ((i++ == *chosen ? cases.run(operations) : void()), ...);
    return chosen;
  };
  return choose_and_run(std::forward<Cases>(cases).operation()...);
}

/// Tries one case before it sets up a Selector, which is enough while the queues are busy. That
/// case is drawn at random, so the choice stays uniform.
template <Preference kPreference, class... Cases>
[[nodiscard]] SLUICE_FAST_PATH inline Result<std::size_t> select_among(const Wait& wait,
                                                                       Cases&&... cases) {
  std::size_t first = 0;
  if constexpr (kPreference == Preference::none && sizeof...(cases) > 1) {
    first = static_cast<std::size_t>(random_for_select().below(sizeof...(cases)));
  }
  if (detail::with_nth(first, TryCase(), std::forward<Cases>(cases)...)) [[likely]]
    return Result<std::size_t>(std::in_place, first);
  // NOLINTNEXTLINE(bugprone-use-after-move): a case that does not run is untouched
  return detail::select_among_all<kPreference>(wait, std::forward<Cases>(cases)...);
}

}  // namespace sluice::detail
