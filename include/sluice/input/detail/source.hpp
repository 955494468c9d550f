#pragma once

// Adapts each form of source (see sources.hpp) to one interface, whose steps have two phases. In a
// repeatable stage the threads call read() one at a time, and finish() in parallel. A source's
// finish() comes before its next read(), which may invalidate items that are views.

#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <iterator>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/enqueue_ops.hpp>
#include <sluice/input/detail/stage_queue.hpp>
#include <sluice/input/item_bytes.hpp>
#include <sluice/input/source_queue.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

template <class S, class T = typename S::Item>
concept TwoPhaseSource = requires(S source, std::vector<T>& items, const std::stop_token& token) {
  { source.read(items, token) } -> std::same_as<Status>;
  source.finish(items);
};

/// A source that must always be called by the same thread.
template <class S>
concept ThreadBound = requires { requires S::kThreadBound; };

/// A source whose steps change it, so that a copy would yield the same items again.
template <class S>
concept Stateful = requires { requires S::kStateful; };

/// Whether a call may change the function. A std::function may, although its call is const.
template <class Function, class... Args>
concept ChangesWhenCalled =
    !(std::invocable<const Function&, Args&...> ||
      std::invocable<const Function&, Args&..., const std::stop_token&>) ||
    !std::copy_constructible<Function> || kIsInstanceOf<Function, std::function>;

// Deduces the item type of a source that appends to its first parameter. Never defined.
template <class R, class T, class... Rest>
T appended_first(const std::function<R(std::vector<T>&, Rest...)>&);
/// A source that pops a queue or a stage. `Held` is its type, or a reference to it.
template <class Held, class Queue = std::remove_reference_t<Held>>
struct PoppingSource {
  using Item = typename Queue::value_type;
  static constexpr bool kStateful =
      !std::is_reference_v<Held> && !(SourceQueue<const Queue> && std::copy_constructible<Queue>);

  Status read(std::vector<Item>& items, const std::stop_token& token) {
    items.reserve(read_ahead);  // First, so that no popped item is lost for want of memory.
    Result<Item> item = queue.pop(token);
    const Status status = item.status();
    if (item) items.push_back(*std::move(item));
    if constexpr (requires { queue.try_pop_many(std::back_inserter(items), read_ahead); }) {
      if (status == Status::ok && read_ahead > 1) {
        static_cast<void>(queue.try_pop_many(std::back_inserter(items), read_ahead - 1));
      }
    } else {
      while (status == Status::ok && items.size() < read_ahead) {
        Result<Item> next = queue.pop(kNoWait);
        if (!next) break;
        items.push_back(*std::move(next));
      }
    }
    if constexpr (requires { std::exception_ptr(queue.cause()); }) {
      if (status == Status::cancelled && queue.cause()) std::rethrow_exception(queue.cause());
    }
    return status;
  }
  void finish(std::vector<Item>& /*items*/) {}

  Held queue;
  std::size_t read_ahead = 1;  ///< A step takes up to this many, but waits only for the first.
};

/// A source whose function returns a Result or an optional.
template <class Function>
struct ReturningSource {
  static constexpr bool kThreadBound = ThreadBound<Function>;
  static constexpr bool kStateful =
      ChangesWhenCalled<Function> && !requires { requires Function::kPerThread; };
  using Returned = decltype(call_with_token(std::declval<Function&>(), std::stop_token()));
  static_assert(
      requires(Returned returned) { returned.has_value(); },
      "sluice: a source that returns its items returns a Result or a std::optional");
  using Item = typename Returned::value_type;

  Status read(std::vector<Item>& items, const std::stop_token& token) {
    Returned returned = call_with_token(function, token);
    if (returned) items.push_back(std::move(*returned));
    if constexpr (std::same_as<Returned, Result<Item>>) {
      return returned.status();
    } else {
      return returned.has_value() ? Status::ok : Status::closed;
    }
  }
  void finish(std::vector<Item>& /*items*/) {}

  Function function;
};

/// A source whose function appends to a vector, and returns what an enqueue operation does.
template <class Function>
struct AppendingSource {
  using Item = decltype(appended_first(std::function(std::declval<Function>())));
  static constexpr bool kStateful = ChangesWhenCalled<Function, std::vector<Item>>;

  Status read(std::vector<Item>& items, const std::stop_token& token) {
    return status_from([&] { return call_with_token(function, token, items); });
  }
  void finish(std::vector<Item>& /*items*/) {}

  Function function;
};

template <class Source>
auto as_two_phase(Source&& source) {
  using Plain = std::decay_t<Source>;
  if constexpr (requires { requires TwoPhaseSource<Plain>; }) {
    return Plain(std::forward<Source>(source));
  } else if constexpr (MayTakeToken<Plain>) {  // NOLINT(bugprone-branch-clone): the types differ
    return ReturningSource<Plain>{std::forward<Source>(source)};
  } else if constexpr (SourceQueue<Plain>) {
    // Keep a copy of a handle, such as a stage. A queue cannot be copied, so keep a reference.
    constexpr bool kIsKept = std::constructible_from<Plain, Source>;
    static_assert(kIsKept || std::is_lvalue_reference_v<Source>,
                  "sluice: a queue must outlive the stage that reads it");
    return PoppingSource<std::conditional_t<kIsKept, Plain, Source>>{std::forward<Source>(source)};
  } else {
    static_assert(
        requires { appended_first(std::function(std::declval<Plain>())); },
        "sluice: a source is a stage, a queue, or a function that returns a Result or a "
        "std::optional, or one that takes a std::vector<T>& (spelled out, not auto&)");
    return AppendingSource<Plain>{std::forward<Source>(source)};
  }
}

template <class Source>
using TwoPhase = decltype(as_two_phase(std::declval<Source>()));

}  // namespace sluice::detail
