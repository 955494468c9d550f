#pragma once

// Brings the forms that a source may take (see sources.hpp) to one: a step in two parts. In a
// repeatable stage the threads take turns to read(), and finish() side by side. Each read() is
// finished before the next, as its items may be views that the next one invalidates.

#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/enqueue_ops.hpp>
#include <sluice/exception_types.hpp>
#include <sluice/input/cells.hpp>
#include <sluice/input/input_stage.hpp>
#include <sluice/input/item_bytes.hpp>
#include <sluice/input/source_queue.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice::detail {

template <class S, class T = typename S::Item>
concept TwoPartSource = requires(S source, std::vector<T>& items, const std::stop_token& token) {
  { source.read(items, token) } -> std::same_as<Status>;
  source.finish(items);
};

/// A source that must always be called by the same thread.
template <class S>
concept ThreadBound = requires { requires S::kThreadBound; };

/// A source whose steps change it, so that a copy would yield the same items again.
template <class S>
concept Stateful = requires { requires S::kStateful; };

/// A std::function is called as a constant, whatever it holds.
template <class Function, class... Args>
concept ChangesWhenCalled =
    !(std::invocable<const Function&, Args&...> ||
      std::invocable<const Function&, Args&..., const std::stop_token&>) ||
    !std::copy_constructible<Function> || kIsInstanceOf<Function, std::function>;

// The item type of a function that appends to a vector, its first or its second parameter.
template <class R, class T, class... Rest>
T appended_first(const std::function<R(std::vector<T>&, Rest...)>&);
template <class R, class First, class T>
T appended_second(const std::function<R(First, std::vector<T>&)>&);
template <class R, class First, class T>
T appended_second(const std::function<R(First, Cells<T>&)>&);

/// A source's working space. A copy starts empty, and so asks nothing of `T`.
template <class T>
struct Scratch {
  Scratch() = default;
  Scratch(const Scratch& /*other*/) noexcept {}
  Scratch& operator=(const Scratch&) = delete;

  std::vector<T> items;
};

/// Pops a queue or a stage. `Held` is its type, or a reference to it.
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
  std::size_t read_ahead = 1;  ///< A step takes up to so many, if they are there.
};

/// Returns a Result or an optional.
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

/// Appends to a vector, and returns what an enqueue operation does.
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
auto two_part(Source&& source) {
  using Plain = std::decay_t<Source>;
  if constexpr (requires { requires TwoPartSource<Plain>; }) {
    return Plain(std::forward<Source>(source));
  } else if constexpr (MayTakeToken<Plain>) {  // NOLINT(bugprone-branch-clone): the types differ
    return ReturningSource<Plain>{std::forward<Source>(source)};
  } else if constexpr (SourceQueue<Plain>) {
    // A handle, such as a stage, is kept. A queue itself cannot be copied, and is lent.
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
using TwoPart = decltype(two_part(std::declval<Source>()));

/// The type of a source's items.
template <class Source>
using ItemOf = typename TwoPart<Source>::Item;

template <class Function, class Input>
auto transformed_item() {
  if constexpr (std::invocable<Function&, Input>) {
    using Returned = std::decay_t<std::invoke_result_t<Function&, Input>>;
    static_assert(!std::is_void_v<Returned>,
                  "sluice: a transform returns its item, or takes a std::vector<T>& to append to");
    return std::type_identity<Returned>();
  } else {
    static_assert(
        requires { appended_second(std::function(std::declval<Function>())); },
        "sluice: a transform takes one item of its source (by value, const& or &&), and may take a "
        "std::vector<T>& or Cells<T>& after it (then both spelled out, not auto)");
    return std::type_identity<decltype(appended_second(std::function(std::declval<Function>())))>();
  }
}

template <TwoPartSource Inner, class Function>
class TransformedSource {
  using Input = typename Inner::Item;

 public:
  using Item = typename decltype(transformed_item<Function, Input>())::type;
  static constexpr bool kThreadBound = ThreadBound<Inner>;
  static constexpr bool kStateful = Stateful<Inner>;

  TransformedSource(Inner inner, Function function)
      : inner_(std::move(inner)), function_(std::move(function)) {}

  /// From now on, the function's items go straight there, and finish() gives none.
  void build_in(CellFiller<Item>& filler) noexcept { filler_ = &filler; }

  [[nodiscard]] std::pair<Inner, Function> split() && {
    return {std::move(inner_), std::move(function_)};
  }

  Status read(std::vector<Item>& /*items*/, const std::stop_token& token) {
    return inner_.read(pending_.items, token);
  }

  void finish(std::vector<Item>& items) {
    // What came before an inner error is still good, and an error of its own is the earlier one.
    const std::exception_ptr inner = exception_from([&] { inner_.finish(pending_.items); });
    const std::exception_ptr own = exception_from([&] {
      for (auto&& input : pending_.items) apply(static_cast<Input&&>(input), items);
    });
    pending_.items.clear();
    if (own || inner) std::rethrow_exception(own ? own : inner);
  }

 private:
  void apply(Input&& input, std::vector<Item>& items) {
    if constexpr (std::invocable<Function&, Input>) {
      items.push_back(std::invoke(function_, std::move(input)));
    } else if constexpr (std::invocable<Function&, Input, Cells<Item>&>) {
      Cells<Item> cells(filler_, items);
      std::invoke(function_, std::move(input), cells);
    } else if (items.empty()) {
      std::invoke(function_, std::move(input), items);
    } else {
      // It always gets an empty vector, as it may assign to it. What precedes a throw counts.
      const std::exception_ptr error =
          exception_from([&] { std::invoke(function_, std::move(input), scratch_.items); });
      for (auto&& item : scratch_.items) items.push_back(static_cast<Item&&>(item));
      scratch_.items.clear();
      if (error) std::rethrow_exception(error);
    }
  }

  Inner inner_;
  Function function_;
  CellFiller<Item>* filler_ = nullptr;
  Scratch<Input> pending_;
  Scratch<Item> scratch_;
};

template <class T>
class AnySource {
 public:
  virtual ~AnySource() = default;
  virtual Status read(std::vector<T>& items, const std::stop_token& token) = 0;
  virtual void finish(std::vector<T>& items) = 0;
  [[nodiscard]] virtual bool needs_own_thread() const noexcept = 0;
  virtual void build_in(CellFiller<T>& filler) noexcept = 0;
};

template <class T>
using SourceList = std::vector<std::unique_ptr<AnySource<T>>>;

template <TwoPartSource Source, class T = typename Source::Item>
class ErasedSource final : public AnySource<T> {
 public:
  explicit ErasedSource(Source source) : source_(std::move(source)) {}

  Status read(std::vector<T>& items, const std::stop_token& token) override {
    return source_.read(items, token);
  }
  void finish(std::vector<T>& items) override { source_.finish(items); }
  bool needs_own_thread() const noexcept override { return ThreadBound<Source>; }
  void build_in([[maybe_unused]] CellFiller<T>& filler) noexcept override {
    if constexpr (requires { source_.build_in(filler); }) source_.build_in(filler);
  }

 private:
  Source source_;
};

}  // namespace sluice::detail
