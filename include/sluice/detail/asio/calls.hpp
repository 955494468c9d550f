// asio_pop() and asio_push(). asio.hpp and boost_asio.hpp each include this once, having named
// their Asio by the macros that are undefined at the end.
//
// The handler always runs on its associated executor, which has work until then. The call takes
// effect just before it, in the same turn of that executor. So any kind of cancellation is total:
// the result is `stopped`, and the queue is untouched. Only a push that a close is waiting for
// takes effect sooner, as its executor may have stopped.
//
// A queue must outlive its operations, or else their execution context. An operation on a Sender or
// a Receiver keeps the queue alive by itself, and that end may be moved or destroyed meanwhile.

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

#include SLUICE_ASIO_HEADER(async_result.hpp)
#if SLUICE_ASIO_VERSION >= 103100
#include SLUICE_ASIO_HEADER(cancel_after.hpp)
#include SLUICE_ASIO_HEADER(cancel_at.hpp)
#include SLUICE_ASIO_HEADER(deferred.hpp)
#include SLUICE_ASIO_HEADER(strand.hpp)
#endif

#include <sluice/channel.hpp>  // IWYU pragma: export
#include <sluice/detail/asio/operation.hpp>
#include <sluice/detail/queue/channel_operation.hpp>
#include <sluice/detail/queue/operations.hpp>
#include <sluice/detail/queue/suspended_push.hpp>
#include <sluice/queue_concepts.hpp>  // IWYU pragma: export
#include <sluice/status.hpp>          // IWYU pragma: export

namespace sluice::detail::SLUICE_ASIO_FLAVOUR {

struct Initiation {
  template <class Handler, Operation O>
  void operator()(Handler handler, O operation) const {
    IntrusivePtr<AsioOperation<O, Handler>>::make(std::move(operation), std::move(handler))
        ->start();
  }
};

template <Operation O, class Token>
auto initiate(O operation, Token&& token) {
  return asio::async_initiate<Token, void(typename O::Value)>(Initiation(), token,
                                                              std::move(operation));
}

#if SLUICE_ASIO_VERSION >= 103100
// cancel_after() and cancel_at() make their timer on the initiation's executor. A queue has none,
// so they are applied only once the handler, and with it the executor, is known.

template <class Executor>
struct InitiationOn : Initiation {
  using executor_type = Executor;
  [[nodiscard]] Executor get_executor() const noexcept { return executor; }

  Executor executor;
};

/// The timer and the operation must not finish at once, as they could on the system's threads.
template <class Executor>
[[nodiscard]] auto strand_on(const Executor& executor) {
  if constexpr (HasContext<Executor>) {
    return asio::make_strand(executor);
  } else {
    return asio::make_strand(asio::system_executor());
  }
}

/// `Timed` is cancel_after_t or cancel_at_t, and `limit` its timeout or its expiry.
template <template <class...> class Timed, class... Clock, Operation O, class Token>
auto initiate_timed(O operation, auto limit, asio::cancellation_type type, Token token) {
  using Signature = void(typename O::Value);
  const auto start = [limit, type]<class Handler>(Handler handler, O given) {
    const auto strand = strand_on(executor_of(handler));
    auto on_strand = asio::bind_executor(strand, std::move(handler));
    Timed<decltype(on_strand), Clock...> timed(std::move(on_strand), limit, type);
    asio::async_initiate<decltype(timed), Signature>(
        InitiationOn<std::remove_const_t<decltype(strand)>>{{}, strand}, timed, std::move(given));
  };
  return asio::async_initiate<Token, Signature>(start, token, std::move(operation));
}

template <Operation O, class Token, class... Clock>
auto initiate(O operation, asio::cancel_after_t<Token, Clock...> timed) {
  return initiate_timed<asio::cancel_after_t, Clock...>(
      std::move(operation), timed.timeout_, timed.cancel_type_, std::move(timed.token_));
}
template <Operation O, class Token, class... Clock>
auto initiate(O operation, asio::cancel_at_t<Token, Clock...> timed) {
  return initiate_timed<asio::cancel_at_t, Clock...>(std::move(operation), timed.expiry_,
                                                     timed.cancel_type_, std::move(timed.token_));
}
template <Operation O, class... Clock>
auto initiate(O operation, asio::partial_cancel_after<Clock...> partial) {
  return initiate(std::move(operation), partial(asio::deferred));
}
template <Operation O, class... Clock>
auto initiate(O operation, asio::partial_cancel_at<Clock...> partial) {
  return initiate(std::move(operation), partial(asio::deferred));
}
#endif

template <Operation O, class Target, class Token, class... Element>
auto initiate_on(Target& target, Token&& token, Element&&... element) {
  auto operation = detail::operation_on<O>(target, std::forward<Element>(element)...);
  detail::retain_channel(operation);
  return initiate(std::move(operation), std::forward<Token>(token));
}

template <class Element, class Target, class Token>
auto initiate_push(Target& target, Element&& element, Token&& token) {
  using Push = SuspendedPush<QueueOf<Target>, Element, true>;
  return initiate_on<Push>(target, std::forward<Token>(token), std::forward<Element>(element));
}

}  // namespace sluice::detail::SLUICE_ASIO_FLAVOUR

namespace sluice::inline SLUICE_ASIO_FLAVOUR {

/// Starts an asynchronous pop, which waits for an element. It completes with `void(Result<T>)`: the
/// element; `stopped` if Asio cancels the operation; or, once the queue is drained, `closed` or
/// `cancelled`.
template <PopQueue Queue, class Token>
auto asio_pop(Queue& queue, Token&& token) {
  using Pop = detail::PopOperation<detail::QueueOf<Queue>>;
  return detail::SLUICE_ASIO_FLAVOUR::initiate_on<Pop>(queue, std::forward<Token>(token));
}

/// Starts an asynchronous push, which waits for room. It completes with `void(Status)`: `ok`,
/// `stopped` if Asio cancels the operation, `closed` or `cancelled`. A later close() lets it
/// finish. Like any Asio operation it owns its arguments, so a refused value is destroyed.
template <GracefulQueue Queue, class Token>
auto asio_push(Queue& queue, typename Queue::value_type value, Token&& token) {
  return detail::SLUICE_ASIO_FLAVOUR::initiate_push(queue, std::move(value),
                                                    std::forward<Token>(token));
}
/// Starts an asynchronous push of `std::ref(value)`. Only `ok` moves from the value, which must
/// last until the operation completes.
template <GracefulQueue Queue, class Token>
auto asio_push(Queue& queue,
               std::same_as<std::reference_wrapper<typename Queue::value_type>> auto value,
               Token&& token) {
  return detail::SLUICE_ASIO_FLAVOUR::initiate_push(queue, value.get(), std::forward<Token>(token));
}

}  // namespace sluice::inline SLUICE_ASIO_FLAVOUR

#undef SLUICE_ASIO_FLAVOUR
#undef SLUICE_ASIO_HEADER
#undef SLUICE_ASIO_NAMESPACE
#undef SLUICE_ASIO_VERSION
