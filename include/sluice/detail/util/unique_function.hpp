#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <utility>

namespace sluice::detail {

/// C++23's std::move_only_function, as far as sluice needs it.
template <class R, class... Args>
class UniqueFunction {
 public:
  UniqueFunction() noexcept = default;

  template <class F>
    requires(!std::same_as<F, UniqueFunction>) && std::invocable<F&, Args...>
  UniqueFunction(F function) : callable_(std::make_unique<Holder<F>>(std::move(function))) {}

  R operator()(Args... args) { return callable_->call(std::forward<Args>(args)...); }

 private:
  struct Callable {
    virtual ~Callable() = default;
    virtual R call(Args... args) = 0;
  };

  template <class F>
  struct Holder final : Callable {
    explicit Holder(F&& held) : function(std::move(held)) {}
    R call(Args... args) override {
      return static_cast<R>(std::invoke(function, std::forward<Args>(args)...));
    }

    F function;
  };

  std::unique_ptr<Callable> callable_;
};

}  // namespace sluice::detail
