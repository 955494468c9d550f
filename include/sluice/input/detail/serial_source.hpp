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
#include <sluice/input/detail/transformed_source.hpp>
#include <sluice/input/item_bytes.hpp>

namespace sluice::detail {

/// Its copies share one source, and run its steps one at a time. When it ends, they all end.
template <TwoPhaseSource Inner>
class SerialSource {
 public:
  using Item = typename Inner::Item;

  explicit SerialSource(Inner inner) : shared_(std::make_shared<Shared>(std::move(inner))) {}

  Status read(std::vector<Item>& items, const std::stop_token& token) {
    auto& [inner, section, step, has_ended] = *shared_;
    if (!section.try_lock() && section.lock(token) != Status::ok) return Status::stopped;
    const std::scoped_lock lock(std::adopt_lock, section);
    if (has_ended) return Status::closed;  // If it failed, another thread reports that.
    has_ended = true;                      // It stays so if this thread exits in the source.
    step.read(inner, token);
    step.finish(inner);
    has_ended = step.is_exhausted() || step.has_failed();
    items.swap(step.items());
    return step.result(Status::ok);
  }
  void finish(std::vector<Item>& /*items*/) {}

 private:
  struct Shared {
    explicit Shared(Inner&& source) : inner(std::move(source)) {}

    Inner inner;
    CriticalSection section;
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
inline constexpr bool kMayYieldViews =
    Stateful<Source> && !is_self_contained<typename Source::Item>();
template <class Inner, class Function>
inline constexpr bool kMayYieldViews<TransformedSource<Inner, Function>> =
    kMayYieldViews<Inner> &&
    !is_self_contained<typename TransformedSource<Inner, Function>::Item>();

/// Wraps `source` so that its copies share its state. Transforms stay outside the lock, and so run
/// in parallel, unless their input may be a view.
template <TwoPhaseSource Source>
auto serialize_source(Source source) {
  return SerialSource(std::move(source));
}
template <class Inner, class Function>
  requires(!kMayYieldViews<Inner>)
auto serialize_source(TransformedSource<Inner, Function> source) {
  auto [inner, function] = std::move(source).split();
  auto shared = serialize_source(std::move(inner));
  return TransformedSource<decltype(shared), Function>(std::move(shared), std::move(function));
}

}  // namespace sluice::detail
