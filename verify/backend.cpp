#include "backend.hpp"

#include <system_error>

#include <sluice/platform/process.hpp>

namespace sluice::platform {
namespace {

constexpr unsigned kSpuriousWakeOdds = 16;
constexpr unsigned kTimeoutOdds = 3;

using ErrorBox = Plain<std::exception_ptr>;

ErrorBox* unpack(std::uintptr_t packed) { return reinterpret_cast<ErrorBox*>(packed); }

struct ScheduleState {
  std::uint64_t schedule = 0;
  std::uint64_t seeds_drawn = 0;
  std::optional<unsigned> starts_until_failure{};
  bool can_fence_all_threads = true;
};

ScheduleState& schedule_state() {
  static ScheduleState state;
  if (state.schedule != verify::this_schedule()) state = {.schedule = verify::this_schedule()};
  return state;
}

}  // namespace

bool can_fence_all_threads() noexcept { return schedule_state().can_fence_all_threads; }
void refuse_to_fence_all_threads() noexcept { schedule_state().can_fence_all_threads = false; }

bool shared_lines_stall_writes() noexcept { return false; }  // This memory has no lines.

std::uintptr_t pack_error(std::exception_ptr error) noexcept {
  return reinterpret_cast<std::uintptr_t>(std::make_unique<ErrorBox>(std::move(error)).release());
}

std::exception_ptr copy_packed_error(std::uintptr_t packed, Where at) noexcept {
  return unpack(packed)->read(at);
}

void drop_packed_error(std::uintptr_t packed) noexcept { delete unpack(packed); }

// A sleep that times out untouched is the same as one that returns at once and is then delayed. So
// a thread that does go to sleep stays asleep, and a lost wake-up is a deadlock.
void park(Atomic<std::uint32_t>& word, std::uint32_t expected, TimePoint deadline,
          Where at) noexcept {
  const auto times_out = [&] {
    if (deadline == kNever || (now() < deadline && !verify::one_in(kTimeoutOdds))) return false;
    verify::note("reaches its deadline", 0, at);
    verify::advance_clock_to(deadline);
    return true;
  };

  verify::step();
  if (word.newest() != expected || verify::deviate(kSpuriousWakeOdds) || times_out()) {
    verify::yield(at);
    return;
  }
  verify::note("sleeps on", expected, at);
  verify::reached("sleep", at);
  verify::sleep_on(&word, deadline);
  times_out();  // A waiter may use up a wake-up and still find that it is too late.
}

bool unpark(Atomic<std::uint32_t>* word, unsigned count, Where at) noexcept {
  verify::step();
  const unsigned woken = verify::wake(word, count);
  verify::note("wakes", woken, at);
  return woken != 0;
}

void Descriptor::signal() noexcept {
  verify::step();
  ++signals_;
  clock_.release();
  verify::wake(this);
}

std::uint64_t Descriptor::drain() noexcept {
  verify::step();
  clock_.acquire();
  return std::exchange(signals_, 0);
}

void Descriptor::poll() noexcept {
  verify::yield();
  while (!is_readable()) verify::sleep_on(latest_);
  latest_->clock_.acquire();
}

Thread& Thread::operator=(Thread&& other) noexcept {
  if (joinable()) verify::fail("a joinable thread was assigned to");
  thread_ = std::exchange(other.thread_, {});
  return *this;
}

Thread::~Thread() {
  if (joinable()) verify::fail("a joinable thread was destroyed");
}

void Thread::start(std::function<void()> body) {
  std::optional<unsigned>& countdown = schedule_state().starts_until_failure;
  if (countdown && (*countdown)-- == 0) {
    countdown.reset();
    throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again));
  }
  const unsigned thread = verify::start_thread(std::move(body));
  verify::step();  // The new thread may run before its starter has the handle.
  thread_ = thread;
}

void Thread::join() {
  if (!joinable()) verify::fail("join() of a thread that is not joinable");
  verify::join_thread(*thread_);
  thread_.reset();
}

void Thread::fail_start_after(unsigned successes) {
  schedule_state().starts_until_failure = successes;
}

void Mutex::lock() {
  while (!try_lock()) verify::sleep_on(this);
}

bool Mutex::try_lock() {
  verify::step();
  if (std::exchange(held_, true)) return false;
  clock_.acquire();
  return true;
}

void Mutex::unlock() {
  verify::step();
  clock_.release();
  held_ = false;
  verify::wake(this);
}

void without_signals(const std::function<void()>& body) { body(); }
void at_fork(void (*)(), void (*)(), void (*)()) {}

std::uint64_t fresh_seed() { return ++schedule_state().seeds_drawn; }

}  // namespace sluice::platform
