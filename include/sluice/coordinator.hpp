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
// STOP3. The mutex orders a request with the end of a join. An error that comes first is the join's
//     to throw, and one that comes later is thrown back: never both.
// STOP4. Once only stages run, and each has been read only by this coordinator's threads or by a
//     loop of the thread that joins, nobody is left to read them. The join then stops them.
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

  /// Wait-free: one load.
  [[nodiscard]] bool should_stop() const noexcept {
    // [stop] seq_cst: pairs with stop(). It shows the error (STOP1); a waiter sees it or is woken.
    return stopping_.load(std::memory_order_seq_cst);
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

  /// Offers `error` if it is a real one, and returns whether it is.
  bool keep(const std::exception_ptr& error) noexcept;
  void stop() noexcept;
  /// Both.
  bool stop_with(const std::exception_ptr& error) noexcept;
  ThreadHandle start_thread(std::string name, detail::UniqueFunction<void> body,
                            std::shared_ptr<detail::Readership> readership = nullptr);
  /// For a thread of its own, which has changed what only_unread_stages_run() finds.
  void note_new_reader() noexcept;
  [[nodiscard]] bool runs_unread(const detail::NamedThread& thread) const noexcept;
  [[nodiscard]] bool only_unread_stages_run() const;
  void stop_unread_stages();
  [[nodiscard]] bool was_error_given() const;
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
  /// What has become of the error, besides what the stages' readers were given.
  enum class Delivery { pending, thrown_back_by_a_thread, given };
  mutable platform::Atomic<Delivery> delivery_{Delivery::pending};
  std::stop_source source_;
  mutable detail::Event changed_;  // A stop was requested, or a thread ended.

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
  if (const std::exception_ptr error = error_.get(); error && !was_error_given()) {
    print_lost_error(error);
  }
}

inline bool Coordinator::was_error_given() const {
  const Delivery delivery = delivery_.load(std::memory_order_relaxed);
  if (delivery != Delivery::pending) return delivery == Delivery::given;
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(threads_.read(), [](const ThreadHandle& thread) {
    return thread->readership() != nullptr && thread->readership()->was_error_given();
  });
}

inline Coordinator::ThreadHandle Coordinator::thread_at(std::size_t index) const {
  const std::scoped_lock lock(mutex_);
  return index < threads_.read().size() ? threads_.read()[index] : nullptr;
}

template <class Condition>
bool Coordinator::await(const Wait& wait, Condition holds) const {
  return detail::Waiter(wait, detail::Event::Wake::always).await(changed_, holds) == Status::ok;
}

inline bool Coordinator::keep(const std::exception_ptr& error) noexcept {
  const bool is_error =
      error && !clean_stop_.match(error) && !(detail::is_interruption(error) && should_stop());
  if (is_error) error_.offer(error);
  return is_error;
}

inline void Coordinator::stop() noexcept {
  // [stop] seq_cst: pairs with should_stop(). An exchange, so that a later plain stop does not cut
  // its readers off from this one's error (STOP1).
  if (stopping_.exchange(true, std::memory_order_seq_cst)) return;
  changed_.notify_all();
  platform::request_stop(source_);
}

inline bool Coordinator::stop_with(const std::exception_ptr& error) noexcept {
  const bool is_error = keep(error);
  stop();
  return is_error;
}

inline void Coordinator::request_stop(const std::exception_ptr& error) {
  bool too_late = false;
  if (error) {
    const std::scoped_lock lock(mutex_);  // STOP3
    too_late = keep(error) && joined_.read() && threads_.read().empty();
  }
  stop();
  if (!too_late) return;
  delivery_.store(Delivery::given, std::memory_order_relaxed);
  std::rethrow_exception(error);
}

inline bool Coordinator::wait_for_stop(const Wait& wait) const {
  return await(wait, [this] { return should_stop(); });
}

inline std::exception_ptr Coordinator::requested_exception() const noexcept {
  std::exception_ptr error = error_.get();
  if (error) delivery_.store(Delivery::given, std::memory_order_relaxed);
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
  delivery_.store(Delivery::pending, std::memory_order_relaxed);
  stopping_.store(false, std::memory_order_relaxed);
  joined_.write() = false;
}

inline Coordinator::ThreadHandle Coordinator::start_thread(
    std::string name, detail::UniqueFunction<void> body,
    std::shared_ptr<detail::Readership> readership) {
  auto thread =
      std::make_shared<detail::NamedThread>(std::move(name), *this, std::move(readership));
  const std::scoped_lock lock(mutex_);
  std::vector<ThreadHandle>& threads = threads_.write();
  threads.push_back(thread);  // First, as nothing may fail once the thread runs.
  const std::exception_ptr failure = detail::exception_from([&] {
    thread->start([this, self = thread.get(), body = std::move(body)]() mutable {
      const detail::Finally end([&] {  // Even by pthread_exit() or cancellation.
        body = {};  // Its destructor may be slow, and so belongs within the grace period.
        detail::NamedThread::require_owners();
        self->mark_ended();
        changed_.notify_all();
      });
      const std::exception_ptr error = detail::exception_from(body);
      detail::NamedThread::require_owners();
      if (!error) return;
      if (Delivery pending = Delivery::pending; error == error_.get()) {
        delivery_.compare_exchange_strong(pending, Delivery::thrown_back_by_a_thread,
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

inline void Coordinator::note_new_reader() noexcept {
  {
    const std::scoped_lock lock(mutex_);
  }  // A join has seen the reader, or is waiting by now.
  changed_.notify_all();
}

inline bool Coordinator::runs_unread(const detail::NamedThread& thread) const noexcept {
  return thread.readership() != nullptr && !thread.has_ended() &&
         thread.readership()->is_within(this, platform::thread_identity());
}

/// True also if nothing runs.
inline bool Coordinator::only_unread_stages_run() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(threads_.read(), [this](const ThreadHandle& thread) {
    return runs_unread(*thread) || thread->has_ended();
  });
}

inline void Coordinator::stop_unread_stages() {
  std::vector<ThreadHandle> unread;
  {
    const std::scoped_lock lock(mutex_);
    std::ranges::copy_if(threads_.read(), std::back_inserter(unread),
                         [this](const ThreadHandle& thread) { return runs_unread(*thread); });
  }
  // All are marked before any is stopped, or one would take another's cancel for an error.
  for (const ThreadHandle& thread : unread) thread->readership()->mark_gone();
  for (const ThreadHandle& thread : unread)
    platform::request_stop(thread->readership()->dismissal());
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
    await({}, [this] { return should_stop() || only_unread_stages_run(); });
    if (!should_stop()) stop_unread_stages();  // STOP4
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
