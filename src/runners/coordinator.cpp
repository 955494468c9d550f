#include <algorithm>
#include <mutex>

#include <sluice/coordinator.hpp>
#include <sluice/detail/runners/named_thread.hpp>

namespace sluice {
namespace {

struct ThreadOrigin {
  const Coordinator* spawned_by;
};

std::string listed(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "'" : ", '") + name + "'";
  return list;
}

}  // namespace

StragglerError::StragglerError(std::vector<std::string> names)
    : std::runtime_error("sluice: still running after the grace period: " + listed(names)),
      names_(std::make_shared<const std::vector<std::string>>(std::move(names))) {}

Coordinator::Coordinator(ExceptionTypes clean_stop) : clean_stop_(clean_stop) {}

Coordinator::~Coordinator() {
  stop();
  // By index, as a thread may add another, and a copy of the list would allocate.
  for (std::size_t next = 0; const ThreadHandle thread = thread_at(next); ++next) thread->join();
}

Coordinator::ThreadHandle Coordinator::thread_at(std::size_t index) const {
  const std::scoped_lock lock(mutex_);
  return index < threads_.read().size() ? threads_.read()[index] : nullptr;
}

template <class Condition>
bool Coordinator::await(const Wait& wait, Condition holds) const {
  const platform::TimePoint deadline = wait.deadline();
  const auto wake = [this]() noexcept { changed_.interrupt(); };
  const platform::StopCallback<decltype(wake)> on_stop(wait.stop_token(), wake);
  for (;;) {
    const detail::EventCount::Arrival arrival(changed_);
    if (holds()) return true;
    if (wait.stop_token().stop_requested()) return false;
    if (platform::has_passed(deadline)) return false;
    arrival.sleep(deadline);
  }
}

bool Coordinator::keep(const std::exception_ptr& error) noexcept {
  const bool is_error =
      error && !clean_stop_.match(error) && !(detail::is_interruption(error) && should_stop());
  if (is_error) error_.offer(error);
  return is_error;
}

void Coordinator::stop() noexcept {
  // [stop] release: pairs with should_stop(). An exchange, so that a later plain stop does not cut
  // its readers off from this one's error (C1).
  if (stopping_.exchange(true, std::memory_order_release)) return;
  changed_.interrupt();
  platform::request_stop(source_);
}

bool Coordinator::stop_with(const std::exception_ptr& error) noexcept {
  const bool is_error = keep(error);
  stop();
  return is_error;
}

void Coordinator::request_stop(const std::exception_ptr& error) {
  bool too_late = false;
  if (error) {
    const std::scoped_lock lock(mutex_);  // C3
    too_late = keep(error) && joined_.read() && threads_.read().empty();
  }
  stop();
  if (too_late) std::rethrow_exception(error);
}

bool Coordinator::wait_for_stop(const Wait& wait) const {
  return await(wait, [this] { return should_stop(); });
}

void Coordinator::raise_requested_exception() const {
  if (const std::exception_ptr error = error_.get()) std::rethrow_exception(error);
}

void Coordinator::clear_stop() {
  if (const std::vector<std::string> running = reap(); !running.empty()) {
    throw std::logic_error("sluice: clear_stop() with threads still running: " + listed(running));
  }
  if (source_.stop_requested()) source_ = std::stop_source();
  error_.reset();
  stopping_.store(false, std::memory_order_relaxed);
  joined_.write() = false;
}

Coordinator::ThreadHandle Coordinator::start_thread(std::string name,
                                                    detail::UniqueFunction<void> body) {
  auto thread = std::make_shared<detail::NamedThread>(std::move(name));
  const std::scoped_lock lock(mutex_);
  std::vector<ThreadHandle>& threads = threads_.write();
  threads.push_back(thread);  // First, as nothing may fail once the thread runs.
  const std::exception_ptr failure = detail::exception_from([&] {
    thread->start([this, self = thread.get(), body = std::move(body)]() mutable {
      platform::per_thread<ThreadOrigin>().spawned_by = this;
      if (const std::exception_ptr error = detail::exception_from(body)) stop_with(error);
      body = {};  // Its destructor may be slow, and so belongs within the grace period.
      self->mark_ended();
      changed_.interrupt();
    });
  });
  if (failure) {
    threads.pop_back();
    std::rethrow_exception(failure);
  }
  joined_.write() = false;
  return thread;
}

void Coordinator::register_thread(platform::Thread&& thread, std::string name) {
  if (!thread.joinable()) return;
  const auto adopted = std::make_shared<platform::Thread>(std::move(thread));
  try {
    start_thread(std::move(name), [adopted] { adopted->join(); });
  } catch (...) {
    thread = std::move(*adopted);
    throw;
  }
}

bool Coordinator::all_ended() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(threads_.read(), &detail::NamedThread::has_ended);
}

std::vector<std::string> Coordinator::reap() {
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
    return std::ranges::binary_search(ended, thread);  // Only now, by C2.
  });
  return running;
}

void Coordinator::join(const Wait& grace, Stragglers stragglers) {
  if (platform::per_thread<ThreadOrigin>().spawned_by == this) {
    throw std::logic_error("sluice: a coordinator cannot be joined by one of its own threads");
  }
  std::vector<std::string> running;
  bool in_time = true;
  do {  // Again only if a thread was added at the last moment.
    await({}, [this] { return should_stop() || all_ended(); });
    if (should_stop()) in_time = await(grace, [this] { return all_ended(); });
    running = reap();
  } while (in_time && !running.empty());
  {
    const std::scoped_lock lock(mutex_);  // C3
    joined_.write() = true;
    raise_requested_exception();
  }
  if (!running.empty() && stragglers == Stragglers::report) {
    throw StragglerError(std::move(running));
  }
}

bool Coordinator::joined() const {
  const std::scoped_lock lock(mutex_);
  return joined_.read();
}

}  // namespace sluice
