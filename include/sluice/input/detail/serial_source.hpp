#pragma once

// Gives a stateful source to several threads as one source, so that each item comes once.

#include <memory>
#include <mutex>
#include <optional>
#include <ranges>
#include <stop_token>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/critical_section.hpp>
#include <sluice/input/detail/source.hpp>
#include <sluice/input/detail/step.hpp>
#include <sluice/input/item_bytes.hpp>

namespace sluice::detail {

/// Its copies take whole steps of one source, one at a time. Once that has ended, they all have.
template <TwoPartSource Inner>
class SerialSource {
 public:
  using Item = typename Inner::Item;

  explicit SerialSource(Inner inner) : shared_(std::make_shared<Shared>(std::move(inner))) {}

  Status read(std::vector<Item>& items, const std::stop_token& token) {
    auto& [inner, turn, step, has_ended] = *shared_;
    if (!turn.try_lock() && turn.lock(token) != Status::ok) return Status::stopped;
    const std::scoped_lock our_turn(std::adopt_lock, turn);
    if (has_ended) return Status::closed;  // If it broke, the thread that saw that says so.
    step.read(inner, token);
    step.finish(inner);
    has_ended = step.ran_out() || step.broke();
    items.swap(step.items());
    return step.verdict(Status::ok);
  }
  void finish(std::vector<Item>& /*items*/) {}

 private:
  struct Shared {
    explicit Shared(Inner&& source) : inner(std::move(source)) {}

    Inner inner;
    CriticalSection turn;
    Step<Item> step;
    bool has_ended = false;
  };

  std::shared_ptr<Shared> shared_;
};

/// Whether a `T` is known to point at nothing that it does not own.
template <class T, int Depth = 0>
consteval bool is_self_contained() {
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T> ||
                requires(const T& item) { owned_bytes(item); }) {
    return true;
  } else if constexpr (Depth < kDeepestNesting &&
                       (kIsInstanceOf<T, std::tuple> || kIsInstanceOf<T, std::pair>)) {
    return
        []<template <class...> class Tuple, class... Parts>(std::type_identity<Tuple<Parts...>>) {
          return (is_self_contained<std::remove_cv_t<Parts>, Depth + 1>() && ...);
        }(std::type_identity<T>());
  } else if constexpr (Depth < kDeepestNesting && std::ranges::range<T> && !std::ranges::view<T>) {
    return is_self_contained<std::ranges::range_value_t<T>, Depth + 1>();
  } else {
    return false;
  }
}

/// Whether a source's items may be views into its state, which its next step overwrites.
template <class Source>
inline constexpr bool kMayLendState =
    Stateful<Source> && !is_self_contained<typename Source::Item>();
template <class Inner, class Function>
inline constexpr bool kMayLendState<TransformedSource<Inner, Function>> =
    kMayLendState<Inner> && !is_self_contained<typename TransformedSource<Inner, Function>::Item>();

/// `source` in a form whose copies share its state. Transforms stay outside the turn, and so run
/// side by side, unless they are given what may be a view.
template <TwoPartSource Source>
auto with_shared_state(Source source) {
  return SerialSource(std::move(source));
}
template <class Inner, class Function>
  requires(!kMayLendState<Inner>)
auto with_shared_state(TransformedSource<Inner, Function> source) {
  auto [inner, function] = std::move(source).split();
  auto shared = with_shared_state(std::move(inner));
  return TransformedSource<decltype(shared), Function>(std::move(shared), std::move(function));
}

}  // namespace sluice::detail
