#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/detail/util/unique_function.hpp>
#include <sluice/status.hpp>

namespace sluice {

/// A function that takes either nothing or a std::stop_token.
template <class Op>
concept MayTakeToken = std::invocable<Op&> || std::invocable<Op&, const std::stop_token&>;

namespace detail {

class Runner;

/// Calls `op` with `args`, and with `token` after them if it takes one.
template <class Op, class... Args>
auto call_with_token(Op& op, const std::stop_token& token, Args&... args) {
  if constexpr (std::invocable<Op&, Args&..., const std::stop_token&>) {
    return std::invoke(op, args..., token);
  } else {
    return std::invoke(op, args...);
  }
}

/// Makes the call, and reads what it returns as EnqueueOps describes.
template <std::invocable Call>
Status status_from(Call call) {
  using Returned = std::invoke_result_t<Call>;
  if constexpr (std::is_void_v<Returned>) {
    call();
    return Status::ok;
  } else if constexpr (std::same_as<Returned, bool>) {
    return call() ? Status::ok : Status::closed;
  } else if constexpr (std::same_as<Returned, Transferred>) {
    return call().status;
  } else {
    static_assert(std::same_as<Returned, Status>,
                  "sluice: an enqueue operation returns void, bool, Status or Transferred");
    return call();
  }
}

using ErasedOp = UniqueFunction<Status, const std::stop_token&>;

}  // namespace detail

/// The operations of a QueueRunner. Each gets a thread, which calls it over and over.
///
/// An operation is any callable. It takes nothing, or a std::stop_token that fires when the runner
/// stops, and returns:
///
///     void                    call again; it ends by throwing
///     bool                    true: call again; false: no more input
///     Status or Transferred   `closed`: no more input; `cancelled` or `stopped`: the stream is
///                             broken; any other: call again
class EnqueueOps {
 public:
  /// One operation for each argument.
  template <MayTakeToken... Ops>
  EnqueueOps(Ops... ops) {
    ops_.reserve(sizeof...(ops));
    (add(std::move(ops)), ...);
  }

  /// `count` copies of `op`, each with its own copy of whatever `op` holds by value.
  template <MayTakeToken Op>
  [[nodiscard]] static EnqueueOps copies(std::size_t count, const Op& op) {
    EnqueueOps ops;
    for (; count != 0; --count) ops.add(op);
    return ops;
  }

  /// Appends an operation.
  template <MayTakeToken Op>
  void add(Op op) {
    ops_.push_back([op = std::move(op)](const std::stop_token& token) mutable {
      return detail::status_from([&] { return detail::call_with_token(op, token); });
    });
  }

  /// The number of operations, and so of threads.
  [[nodiscard]] std::size_t size() const noexcept { return ops_.size(); }

 private:
  friend class detail::Runner;

  std::vector<detail::ErasedOp> ops_;
};

}  // namespace sluice
