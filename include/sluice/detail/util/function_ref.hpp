#pragma once

#include <concepts>
#include <memory>
#include <type_traits>

namespace sluice::detail {

template <class Signature>
class FunctionRef;

/// A borrowed callable, so that a slow path need not be a template. (std::function_ref in C++26.)
template <class R, class... Args>
class FunctionRef<R(Args...)> {
 public:
  template <class F>
    requires(!std::same_as<F, FunctionRef> && std::is_invocable_r_v<R, const F&, Args...>)
  FunctionRef(const F& function) noexcept
      : function_(std::addressof(function)), call_([](const void* erased, Args... args) -> R {
          return (*static_cast<const F*>(erased))(args...);
        }) {}

  R operator()(Args... args) const { return call_(function_, args...); }

 private:
  const void* function_;
  R (*call_)(const void*, Args...);
};

}  // namespace sluice::detail
