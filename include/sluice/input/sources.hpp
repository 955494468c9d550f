#pragma once

// A source gives a stage its items, a step at a time. It is one of:
//
//     a stage or a SourceQueue   each value that it pops
//     std::optional<T>()         one item; nullopt at the end
//     Result<T>()                one item; `closed` at the end; `empty` or `timeout` for none
//     R(std::vector<T>& items)   puts none, one or many in an empty vector;
//                                R is as for an enqueue operation
//
// A function may end by throwing EndOfInput. It may take a std::stop_token, last, to pass to what
// it waits for, other than stages and record readers: destroying a stage waits for its steps.
//
// Each item comes once, whatever the number of threads. A function that changes its own state, as a
// mutable lambda does, is called by one thread at a time. Any other is called by all at once.

#include <concepts>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/input/detail/any_source.hpp>
#include <sluice/input/detail/serial_source.hpp>
#include <sluice/input/detail/source.hpp>
#include <sluice/input/detail/transformed_source.hpp>
#include <sluice/input/source_queue.hpp>  // IWYU pragma: export

namespace sluice {

/// The type of the items that a source yields.
template <class Source>
using ItemOf = typename detail::TwoPhase<Source>::Item;

template <class T>
class Sources;

namespace detail {

template <class T>
SourceList<T> release(Sources<T>& sources) noexcept {
  return std::move(sources.sources_);
}

template <class Make, class Function>
struct PerThreadSource {
  using State = std::invoke_result_t<Make&>;
  static constexpr bool kPerThread = true;
  static constexpr bool kThreadBound = !requires { requires State::kAnyThread; };

  auto operator()(const std::stop_token& token) {
    if (!state) state.reset(new State(make()));
    return call_with_token(step, token, *state);
  }

  Make make;
  Function step;
  std::shared_ptr<State> state{};  // Copies are made before the first step, and so share nothing.
};

}  // namespace detail

/// Makes a source that passes each item of `source` through `function`, which is one of:
///
///     T(Input)                            returns one item
///     void(Input, std::vector<T>& items)  appends none, one or many
///     void(Input, Cells<T>& cells)        builds none, one or many in the stage's queue
///
/// The function runs on all of a stage's threads at once, even in a repeatable stage, so it is the
/// place for parsing. But if its input may be a view into a source that the threads share, it runs
/// before that source's next step.
template <class Source, class Function>
[[nodiscard]] auto transform_source(Source&& source, Function function) {
  return detail::TransformedSource(detail::as_two_phase(std::forward<Source>(source)),
                                   std::move(function));
}

/// Makes a source that calls `step(state)`, which returns a Result or a std::optional. Each thread
/// has its own state, such as a reader, which it gets from `make()` and which need not be movable.
///
/// A state with `static constexpr bool kAnyThread = true`, as the library's readers have, lets a
/// repeatable stage take its steps on any thread, which is far faster if they are short.
template <std::invocable Make, class Step>
[[nodiscard]] auto per_thread_source(Make make, Step step) {
  return detail::PerThreadSource<Make, Step>{std::move(make), std::move(step)};
}

/// Sources of any forms with one item type, for batch_join() and shuffle_batch_join().
template <class T>
class Sources {
 public:
  Sources() = default;

  /// One source for each argument.
  template <class... Each>
    requires(sizeof...(Each) > 0 && (!std::same_as<std::decay_t<Each>, Sources> && ...))
  explicit Sources(Each&&... each) {
    (add(std::forward<Each>(each)), ...);
  }

  /// Appends a source, whose items must be of type `T`.
  template <class Source>
  void add(Source&& source) {
    static_assert(std::same_as<ItemOf<Source>, T>,
                  "sluice: joined sources must yield one type of item");
    sources_.push_back(detail::erased(detail::as_two_phase(std::forward<Source>(source))));
  }

  /// The number of sources.
  [[nodiscard]] std::size_t size() const noexcept { return sources_.size(); }

 private:
  friend detail::SourceList<T> detail::release<T>(Sources& sources) noexcept;

  detail::SourceList<T> sources_;
};

template <class First, class... Rest>
Sources(First&&, Rest&&...) -> Sources<ItemOf<First>>;

namespace detail {

/// Returns a copy of `source` for each thread of `stage`. The copies share any state that it has.
/// Throws std::invalid_argument if it cannot be copied.
template <class Source>
SourceList<ItemOf<Source>> sources_for_threads(Source&& source, std::size_t threads,
                                               const std::string& stage) {
  auto original = as_two_phase(std::forward<Source>(source));
  if constexpr (Stateful<decltype(original)>) {
    if (threads > 1)
      return sources_for_threads(serialize_source(std::move(original)), threads, stage);
  }
  SourceList<ItemOf<Source>> sources;
  if constexpr (std::copy_constructible<decltype(original)>) {
    while (sources.size() + 1 < threads) sources.push_back(erased(original));
  } else if (threads > 1) {
    throw std::invalid_argument("sluice: " + stage +
                                ": a function that cannot be copied needs num_threads = 1");
  }
  sources.push_back(erased(std::move(original)));
  return sources;
}

}  // namespace detail
}  // namespace sluice
