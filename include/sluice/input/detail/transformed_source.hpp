#pragma once

#include <concepts>
#include <exception>
#include <functional>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/exception_types.hpp>
#include <sluice/input/cells.hpp>
#include <sluice/input/detail/source.hpp>

namespace sluice::detail {

// Deduces the item type of a transform that appends to its second parameter. Never defined.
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

/// Returns the std::type_identity of the items that `Function` makes of an `Input`.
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

/// Reads the TwoPhaseSource `Inner`, and applies `Function` to its items in finish().
template <class Inner, class Function>
class TransformedSource {
  using Input = typename Inner::Item;

 public:
  using Item = typename decltype(transformed_item<Function, Input>())::type;
  static constexpr bool kThreadBound = ThreadBound<Inner>;
  static constexpr bool kStateful = Stateful<Inner>;

  TransformedSource(Inner inner, Function function)
      : inner_(std::move(inner)), function_(std::move(function)) {}

  /// From now on a function of `Cells&` builds its items in the queue, and finish() gives none.
  void build_in(CellFiller<Item>& filler) noexcept { filler_ = &filler; }

  [[nodiscard]] std::pair<Inner, Function> split() && {
    return {std::move(inner_), std::move(function_)};
  }

  Status read(std::vector<Item>& /*items*/, const std::stop_token& token) {
    return inner_.read(pending_.items, token);
  }

  void finish(std::vector<Item>& items) {
    // Items before an inner error are still good. An error in one of them is earlier, so it wins.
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
      // The function may assign to its vector, so it gets an empty one. Items that it adds before a
      // throw still count.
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

}  // namespace sluice::detail
