#pragma once

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

#include <sluice/critical_section.hpp>
#include <sluice/wait.hpp>

namespace sluice {

/// A value that can be reached only inside its own CriticalSection.
///
///     Guarded<std::vector<int>> numbers;
///     numbers.execute([](auto& values) { values.push_back(7); });
///
/// The calls are those of CriticalSection::execute(), with the value as the function's argument.
/// A function that returns a reference does not compile, as that would outlast the section.
template <std::destructible T>
class Guarded {
 public:
  /// The value is value-initialised, moved from the argument, or built in place.
  Guarded()
    requires std::default_initializable<T>
      : value_() {}

  explicit Guarded(T value) : value_(std::move(value)) {}

  template <class... Args>
    requires std::constructible_from<T, Args...>
  explicit Guarded(std::in_place_t /*tag*/, Args&&... args) : value_(std::forward<Args>(args)...) {}

  /// Calls `function(value)` inside the section, as CriticalSection::execute() does.
  template <std::invocable<T&> Function>
  auto execute(Function&& function) {
    return section_.execute(apply(std::forward<Function>(function), value_));
  }

  template <std::invocable<T&> Function>
  [[nodiscard]] auto execute(Function&& function, const Wait& wait) {
    return section_.execute(apply(std::forward<Function>(function), value_), wait);
  }

  // Unconstrained, or choosing an overload would compile each generic lambda for a const T too.
  template <class Function>
  auto execute(Function&& function) const {
    return section_.execute(apply(std::forward<Function>(function), value_));
  }

  template <class Function>
  [[nodiscard]] auto execute(Function&& function, const Wait& wait) const {
    return section_.execute(apply(std::forward<Function>(function), value_), wait);
  }

 private:
  template <class Function, class Value>
  static auto apply(Function&& function, Value& value) {
    static_assert(
        std::invocable<Function, Value&>,
        "sluice: Guarded<T>::execute needs a function of T&, or of const T& if it is const");
    static_assert(!std::is_reference_v<std::invoke_result_t<Function, Value&>>,
                  "sluice: a reference must not leave Guarded<T>::execute; return a copy");
    return [&] { return std::invoke(std::forward<Function>(function), value); };
  }

  mutable CriticalSection section_;
  T value_;
};

}  // namespace sluice
