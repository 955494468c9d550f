#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <exception>
#include <iterator>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <sluice/detail/error/first_error.hpp>
#include <sluice/detail/runners/named_thread.hpp>
#include <sluice/detail/util/finally.hpp>
#include <sluice/detail/util/unique_function.hpp>
#include <sluice/detail/wait/waiter.hpp>
#include <sluice/exception_types.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/wait.hpp>

namespace sluice {

namespace detail {
class Runner;
}  // namespace detail

/// Thrown by Coordinator::join() when threads outlast the grace period.
class SLUICE_API StragglerError : public std::runtime_error {
 public:
  /// Takes the names of the threads that are still running.
  explicit StragglerError(std::vector<std::string> names);

  /// The threads that were still running.
  [[nodiscard]] const std::vector<std::string>& names() const noexcept { return *names_; }

 private:
  std::shared_ptr<const std::vector<std::string>> names_;  // So that a copy cannot throw.
};

/// What Coordinator::join() does about threads that outlast the grace period.
enum class Stragglers {
  report,  ///< It throws a StragglerError.
  ignore   ///< It does not count them as an error.
};

/// Stops a group of threads together, and carries the first error to the thread that joins them.
///
///     Coordinator coordinator;
///     coordinator.spawn("worker", [&] { while (!coordinator.should_stop()) work(); });
///     coordinator.request_stop();
///     coordinator.join();  // Throws what work() threw, if it did.
///
/// Any thread may make any call, except as clear_stop() and join() say.
//
// STOP1. A request offers its error, then sets `stopping_`, then fires the token. So whoever learns
//     of a stop, by either route, can read the error that caused it.
// STOP2. A thread is joined before it is forgotten, so it may use the coordinator to the end.
// STOP3. The mutex orders a request with the end of a join. join() throws an error that comes
//     first, and request_stop() throws one that comes later: never both.
// STOP4. A stage has no consumer left if only stages still run, and only this coordinator's
//     threads, or a loop on the joining thread, have popped it. join() stops such stages.
class Coordinator {
 public:
  /// How long join() gives the threads after a stop, unless it is told otherwise.
  static constexpr std::chrono::seconds kDefaultGrace{120};

  /// Exceptions of the `clean_stop` types stop the threads, but are not errors.
  explicit Coordinator(ExceptionTypes clean_stop = ExceptionTypes::end_of_input());

  /// Requests a stop and joins every thread, however long that takes. An error that nobody was
  /// given is printed on standard error. Its own threads may destroy it only by calling exit().
  ~Coordinator();

  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  // Stopping.

  /// Whether a stop has been requested. Wait-free: one load.
  [[nodiscard]] bool should_stop() const noexcept {
    // [stop] seq_cst: pairs with stop(). It shows the error (STOP1); a waiter sees it or is woken.
    return stopping_.load(std::memory_order_seq_cst);
  }

  /// Asks every thread to stop, and runs the token's callbacks. The coordinator keeps the first
  /// error, even if a stop without one came before it. After a stop, it treats a StatusError that
  /// says `cancelled` or `stopped` as an effect of that stop, not as an error.
  ///
  /// Exceptions: `error` itself, if every thread has been joined and so nobody would see it.
  void request_stop(const std::exception_ptr& error = nullptr);

  /// Calls `body`. If it throws, requests a stop with that exception and returns normally.
  template <std::invocable Body>
  void stop_on_exception(Body&& body) {
    if (const auto error = detail::exception_from(std::forward<Body>(body))) request_stop(error);
  }

  /// Waits for a stop request. Returns false if `wait` ends first.
  bool wait_for_stop(const Wait& wait = {}) const;

  /// A token that fires when a stop is requested. Any call that takes a Wait accepts it.
  [[nodiscard]] std::stop_token stop_token() const noexcept { return source_.get_token(); }

  /// The error that was kept, or null. Wait-free.
  [[nodiscard]] std::exception_ptr requested_exception() const noexcept;

  /// Throws the error that was kept, if there is one.
  void raise_requested_exception() const;

  /// Forgets the stop, the error and the join. Tokens that have fired stay fired.
  ///
  /// Must not race with any other call. Throws std::logic_error if a thread is still running.
  void clear_stop();

  // Threads.

  /// Runs `body` on a new thread, with stop_token() if it takes one. If it throws, a stop is
  /// requested with that exception.
  ///
  /// Exceptions: std::system_error if the thread cannot be started.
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

  /// Takes over a std::thread that was started elsewhere. If this throws, `thread` is still the
  /// caller's. As a std::thread cannot be joined with a time limit, a second one waits for it:
  /// prefer spawn().
  void register_thread(platform::Thread&& thread, std::string name = "unnamed");

  /// Waits for every thread to end. It requests no stop, but does stop the input stages that nobody
  /// is left to read. Once a stop is requested, the threads have `grace` left. Those that outlast
  /// it are never detached: a later join, or the destructor, joins them.
  ///
  /// Exceptions: the error that was kept; otherwise StragglerError; std::logic_error if called by a
  ///             thread that the coordinator spawned.
  void join(const Wait& grace = kDefaultGrace, Stragglers stragglers = Stragglers::report);

  /// Whether a join() has ended, even by throwing, with no thread added since.
  [[nodiscard]] bool joined() const;

 private:
  friend class detail::Runner;
  using ThreadHandle = std::shared_ptr<detail::NamedThread>;

  /// Returns whether `error` counts as an error, and if so keeps it unless another came first.
  bool record_error(const std::exception_ptr& error) noexcept;
  void stop() noexcept;
  /// record_error(), and then stop().
  bool stop_with(const std::exception_ptr& error) noexcept;
  ThreadHandle start_thread(std::string name, detail::UniqueFunction<void> body,
                            std::shared_ptr<detail::ConsumerTracker> consumers = nullptr);
  /// Wakes join(), as one of this coordinator's threads has become a stage's first consumer.
  void note_new_consumer() noexcept;
  [[nodiscard]] bool is_unconsumed_stage(const detail::NamedThread& thread) const noexcept;
  /// True also if no thread runs.
  [[nodiscard]] bool only_unconsumed_stages_run() const;
  void stop_unconsumed_stages();
  [[nodiscard]] bool was_error_reported() const;
  SLUICE_API static void print_lost_error(const std::exception_ptr& error) noexcept;
  /// Null past the last.
  [[nodiscard]] ThreadHandle thread_at(std::size_t index) const;
  /// Joins the threads that have ended, and names the others.
  std::vector<std::string> reap();
  [[nodiscard]] bool all_ended() const;
  [[nodiscard]] bool owns_this_thread() const;
  [[noreturn]] SLUICE_API static void refuse_clear_stop(const std::vector<std::string>& running);
  template <class Condition>
  bool await(const Wait& wait, Condition holds) const;

  const ExceptionTypes clean_stop_;
  platform::Atomic<bool> stopping_{false};
  detail::FirstError error_;
  /// Whether the user has been given the error. The stages keep their own record.
  enum class ErrorReport { pending, rethrown_by_own_thread, reported };
  mutable platform::Atomic<ErrorReport> error_report_{ErrorReport::pending};
  std::stop_source source_;
  mutable Event changed_;  // A stop was requested, or a thread ended.

  mutable platform::Mutex mutex_;
  platform::Plain<std::vector<ThreadHandle>> threads_;
  platform::Plain<bool> joined_;
};

// Whatever synchronises is inline, here and in the runners, so that a program's ThreadSanitizer
// sees it even if the library was built without.

inline Coordinator::Coordinator(ExceptionTypes clean_stop) : clean_stop_(clean_stop) {}

inline Coordinator::~Coordinator() {
  stop();
  // By index, as a thread may add another, and a copy of the list would allocate.
  for (std::size_t next = 0; const ThreadHandle thread = thread_at(next); ++next) {
    thread->join_or_orphan();
  }
  if (const std::exception_ptr error = error_.get(); error && !was_error_reported()) {
    print_lost_error(error);
  }
}

inline bool Coordinator::was_error_reported() const {
  const ErrorReport report = error_report_.load(std::memory_order_relaxed);
  if (report != ErrorReport::pending) return report == ErrorReport::reported;
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(threads_.read(), [](const ThreadHandle& thread) {
    return thread->consumers() != nullptr && thread->consumers()->was_error_reported();
  });
}

inline Coordinator::ThreadHandle Coordinator::thread_at(std::size_t index) const {
  const std::scoped_lock lock(mutex_);
  return index < threads_.read().size() ? threads_.read()[index] : nullptr;
}

template <class Condition>
bool Coordinator::await(const Wait& wait, Condition holds) const {
  return detail::Waiter(wait, detail::Wake::always).await(changed_, holds) == Status::ok;
}

inline bool Coordinator::record_error(const std::exception_ptr& error) noexcept {
  const bool is_error =
      error && !clean_stop_.match(error) && !(detail::is_interruption(error) && should_stop());
  if (is_error) error_.offer(error);
  return is_error;
}

inline void Coordinator::stop() noexcept {
  // [stop] seq_cst: pairs with should_stop(). An exchange, not a store, so that a thread which
  // reads a later stop still synchronises with this one and sees its error (STOP1).
  if (stopping_.exchange(true, std::memory_order_seq_cst)) return;
  changed_.notify_all();
  platform::request_stop(source_);
}

inline bool Coordinator::stop_with(const std::exception_ptr& error) noexcept {
  const bool is_error = record_error(error);
  stop();
  return is_error;
}

inline void Coordinator::request_stop(const std::exception_ptr& error) {
  bool too_late = false;
  if (error) {
    const std::scoped_lock lock(mutex_);  // STOP3
    too_late = record_error(error) && joined_.read() && threads_.read().empty();
  }
  stop();
  if (!too_late) return;
  error_report_.store(ErrorReport::reported, std::memory_order_relaxed);
  std::rethrow_exception(error);
}

inline bool Coordinator::wait_for_stop(const Wait& wait) const {
  return await(wait, [this] { return should_stop(); });
}

inline std::exception_ptr Coordinator::requested_exception() const noexcept {
  std::exception_ptr error = error_.get();
  if (error) error_report_.store(ErrorReport::reported, std::memory_order_relaxed);
  return error;
}

inline void Coordinator::raise_requested_exception() const {
  if (const std::exception_ptr error = requested_exception()) std::rethrow_exception(error);
}

inline void Coordinator::clear_stop() {
  if (const std::vector<std::string> running = reap(); !running.empty()) {
    refuse_clear_stop(running);
  }
  if (source_.stop_requested()) source_ = std::stop_source();
  error_.reset();
  error_report_.store(ErrorReport::pending, std::memory_order_relaxed);
  stopping_.store(false, std::memory_order_relaxed);
  joined_.write() = false;
}

inline Coordinator::ThreadHandle Coordinator::start_thread(
    std::string name, detail::UniqueFunction<void> body,
    std::shared_ptr<detail::ConsumerTracker> consumers) {
  auto thread = std::make_shared<detail::NamedThread>(std::move(name), *this, std::move(consumers));
  const std::scoped_lock lock(mutex_);
  std::vector<ThreadHandle>& threads = threads_.write();
  threads.push_back(thread);  // First, as nothing may fail once the thread runs.
  const std::exception_ptr failure = detail::exception_from([&] {
    thread->start([this, self = thread.get(), body = std::move(body)]() mutable {
      const detail::Finally end([&] {  // Even by pthread_exit() or cancellation.
        body = {};  // Its destructor may be slow, and so belongs within the grace period.
        detail::NamedThread::abort_if_orphaned();
        self->mark_ended();
        changed_.notify_all();
      });
      const std::exception_ptr error = detail::exception_from(body);
      detail::NamedThread::abort_if_orphaned();
      if (!error) return;
      if (ErrorReport pending = ErrorReport::pending; error == error_.get()) {
        error_report_.compare_exchange_strong(pending, ErrorReport::rethrown_by_own_thread,
                                              std::memory_order_relaxed);
      }
      stop_with(error);
    });
  });
  if (failure) {
    threads.pop_back();
    std::rethrow_exception(failure);
  }
  joined_.write() = false;
  return thread;
}

inline void Coordinator::register_thread(platform::Thread&& thread, std::string name) {
  if (!thread.joinable()) return;
  const auto adopted = std::make_shared<platform::Thread>(std::move(thread));
  try {
    start_thread(std::move(name), [adopted] { adopted->join(); });
  } catch (...) {
    thread = std::move(*adopted);
    throw;
  }
}

inline bool Coordinator::owns_this_thread() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(threads_.read(), &detail::NamedThread::is_current);
}

inline bool Coordinator::all_ended() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(threads_.read(), &detail::NamedThread::has_ended);
}

inline void Coordinator::note_new_consumer() noexcept {
  // A join() that checks after this sees the consumer. One that checked before is waiting by now.
  mutex_.lock();
  mutex_.unlock();
  changed_.notify_all();
}

inline bool Coordinator::is_unconsumed_stage(const detail::NamedThread& thread) const noexcept {
  return thread.consumers() != nullptr && !thread.has_ended() &&
         thread.consumers()->has_only(this, platform::thread_identity());
}

inline bool Coordinator::only_unconsumed_stages_run() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(threads_.read(), [this](const ThreadHandle& thread) {
    return is_unconsumed_stage(*thread) || thread->has_ended();
  });
}

inline void Coordinator::stop_unconsumed_stages() {
  std::vector<ThreadHandle> unconsumed;
  {
    const std::scoped_lock lock(mutex_);
    std::ranges::copy_if(
        threads_.read(), std::back_inserter(unconsumed),
        [this](const ThreadHandle& thread) { return is_unconsumed_stage(*thread); });
  }
  // Mark all before stopping any, or one stage would treat another's cancel as an error.
  for (const ThreadHandle& thread : unconsumed) thread->consumers()->mark_all_gone();
  for (const ThreadHandle& thread : unconsumed) {
    platform::request_stop(thread->consumers()->stop_source());
  }
}

inline std::vector<std::string> Coordinator::reap() {
  std::vector<std::string> running;
  std::vector<ThreadHandle> ended;
  {
    const std::scoped_lock lock(mutex_);
    for (const ThreadHandle& thread : threads_.read()) {
      if (thread->has_ended()) {
        ended.push_back(thread);
      } else {
        running.push_back(thread->name());
      }
    }
  }
  // Outside the lock, which a thread's thread_local destructors may still want.
  for (const ThreadHandle& thread : ended) thread->join();

  std::ranges::sort(ended);
  const std::scoped_lock lock(mutex_);
  std::erase_if(threads_.write(), [&](const ThreadHandle& thread) {
    return std::ranges::binary_search(ended, thread);  // Only now, by STOP2.
  });
  return running;
}

inline void Coordinator::join(const Wait& grace, Stragglers stragglers) {
  if (owns_this_thread()) {
    throw std::logic_error("sluice: a coordinator cannot be joined by one of its own threads");
  }
  std::vector<std::string> running;
  bool in_time = true;
  do {  // Again only if a thread was added at the last moment.
    await({}, [this] { return should_stop() || only_unconsumed_stages_run(); });
    if (!should_stop()) stop_unconsumed_stages();  // STOP4
    await({}, [this] { return should_stop() || all_ended(); });
    if (should_stop()) in_time = await(grace, [this] { return all_ended(); });
    running = reap();
  } while (in_time && !running.empty());
  {
    const std::scoped_lock lock(mutex_);  // STOP3
    joined_.write() = true;
    raise_requested_exception();
  }
  if (!running.empty() && stragglers == Stragglers::report) {
    throw StragglerError(std::move(running));
  }
}

inline bool Coordinator::joined() const {
  const std::scoped_lock lock(mutex_);
  return joined_.read();
}

}  // namespace sluice
