#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <exception>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <sluice/detail/error/first_error.hpp>
#include <sluice/detail/util/unique_function.hpp>
#include <sluice/detail/wait/event_count.hpp>
#include <sluice/exception_types.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/wait.hpp>

namespace sluice {

namespace detail {
class NamedThread;
class Runner;
}  // namespace detail

/// Thrown by Coordinator::join() when threads outlast the grace period.
class StragglerError : public std::runtime_error {
 public:
  explicit StragglerError(std::vector<std::string> names);

  [[nodiscard]] const std::vector<std::string>& names() const noexcept { return *names_; }

 private:
  std::shared_ptr<const std::vector<std::string>> names_;  // So that a copy cannot throw.
};

/// What Coordinator::join() does about threads that outlast the grace period.
enum class Stragglers { report, ignore };

/// Stops a group of threads together, and carries the first error to the thread that joins them.
///
///     Coordinator coordinator;
///     coordinator.spawn("worker", [&] { while (!coordinator.should_stop()) work(); });
///     coordinator.request_stop();
///     coordinator.join();  // Throws what work() threw, if it did.
///
/// Any thread may make any call, except as clear_stop() and join() say.
//
// C1. A request offers its error, then sets `stopping_`, then fires the token. So whoever learns of
//     a stop, by either route, can read the error that caused it.
// C2. A thread is joined before it is forgotten, so it may use the coordinator to the end.
// C3. The mutex orders a request with the end of a join. An error that comes first is the join's to
//     throw, and one that comes later is thrown back: never both.
class Coordinator {
 public:
  static constexpr std::chrono::seconds kDefaultGrace{120};

  /// Exceptions of the `clean_stop` types stop the threads, but are not errors.
  explicit Coordinator(ExceptionTypes clean_stop = ExceptionTypes::end_of_input());

  /// Requests a stop and joins every thread, however long that takes. An error is dropped.
  ~Coordinator();

  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  // Stopping.

  /// Wait-free: one load.
  [[nodiscard]] bool should_stop() const noexcept {
    // [stop] acquire: pairs with stop(); the error behind the stop is visible (C1).
    return stopping_.load(std::memory_order_acquire);
  }

  /// Asks every thread to stop, and runs the token's callbacks. The first error is kept, even if a
  /// plain stop came before it. Once stopping, a StatusError that says `cancelled` or `stopped` is
  /// taken as an effect of the stop, not as an error.
  ///
  /// Exceptions: `error` itself, if every thread has been joined and so nobody would see it.
  void request_stop(const std::exception_ptr& error = nullptr);

  /// Calls `body`. If it throws, requests a stop with that exception and returns normally.
  template <std::invocable Body>
  void stop_on_exception(Body&& body) {
    if (const auto error = detail::exception_from(std::forward<Body>(body))) request_stop(error);
  }

  /// Returns whether a stop was requested before `wait` ran out.
  bool wait_for_stop(const Wait& wait = {}) const;

  /// Fires with the stop. Any call that takes a Wait takes it.
  [[nodiscard]] std::stop_token stop_token() const noexcept { return source_.get_token(); }

  /// The error that was kept, or null. Wait-free.
  [[nodiscard]] std::exception_ptr requested_exception() const noexcept { return error_.get(); }

  /// Throws the error that was kept, if there is one.
  void raise_requested_exception() const;

  /// Forgets the stop, the error and the join. Tokens that have fired stay fired.
  ///
  /// Must not race with any other call. Throws std::logic_error if a thread is still running.
  void clear_stop();

  // Threads.

  /// Runs `body` on a new thread, with stop_token() if it takes one. If it throws, a stop is
  /// requested with that exception.
  template <class Body>
    requires std::invocable<Body&> || std::invocable<Body&, const std::stop_token&>
  void spawn(std::string name, Body body) {
    if constexpr (std::invocable<Body&>) {
      start_thread(std::move(name), std::move(body));
    } else {
      start_thread(std::move(name), [body = std::move(body), token = stop_token()]() mutable {
        body(std::as_const(token));
      });
    }
  }

  /// Takes over a thread that was started elsewhere. If this throws, `thread` is still the
  /// caller's. As a std::thread cannot be joined with a time limit, a second one waits for it:
  /// prefer spawn().
  void register_thread(platform::Thread&& thread, std::string name = "unnamed");

  /// Waits for every thread to end. It requests no stop; once one is requested, the threads have
  /// `grace` left. Those that outlast it are never detached: a later join, or the destructor, joins
  /// them.
  ///
  /// Exceptions: the error that was kept; otherwise StragglerError; std::logic_error if called by a
  ///             thread that the coordinator spawned.
  void join(const Wait& grace = kDefaultGrace, Stragglers stragglers = Stragglers::report);

  /// Whether a join() has ended, even by throwing, with no thread added since.
  [[nodiscard]] bool joined() const;

 private:
  friend class detail::Runner;
  using ThreadHandle = std::shared_ptr<detail::NamedThread>;

  /// Offers `error` if it is a real one, and returns whether it is.
  bool keep(const std::exception_ptr& error) noexcept;
  void stop() noexcept;
  /// Both.
  bool stop_with(const std::exception_ptr& error) noexcept;
  ThreadHandle start_thread(std::string name, detail::UniqueFunction<void> body);
  /// Null past the last.
  [[nodiscard]] ThreadHandle thread_at(std::size_t index) const;
  /// Joins the threads that have ended, and names the others.
  std::vector<std::string> reap();
  [[nodiscard]] bool all_ended() const;
  template <class Condition>
  bool await(const Wait& wait, Condition holds) const;

  const ExceptionTypes clean_stop_;
  platform::Atomic<bool> stopping_{false};
  detail::FirstError error_;
  std::stop_source source_;
  mutable detail::EventCount changed_;  // A stop was requested, or a thread ended.

  mutable platform::Mutex mutex_;
  platform::Plain<std::vector<ThreadHandle>> threads_;
  platform::Plain<bool> joined_;
};

}  // namespace sluice
