#include <algorithm>
#include <chrono>

#include <sluice/detail/wait/waiter.hpp>

namespace sluice::detail {
namespace {

using namespace std::chrono_literals;

// In pauses. The whole spin is about as long as it takes to fall asleep and be woken.
constexpr unsigned kSpin = platform::tuned(512U, 0U);
constexpr unsigned kLongestInterval = 128;
constexpr unsigned kPausesPerElement = 16;  // A slower stream than this is not worth delaying.

[[nodiscard]] bool is_final(Outcome outcome) noexcept {
  return outcome == Outcome::ok || outcome == Outcome::ended;
}

[[nodiscard]] Status status_of(Outcome final) noexcept {
  return final == Outcome::ok ? Status::ok : Status::closed;
}

}  // namespace

void Pace::adapt(unsigned interval, Backlog backlog) noexcept {
  const bool repaid = backlog(1 + interval / kPausesPerElement) && !backlog(too_much_);
  const unsigned next = std::clamp(repaid ? interval * 2 : interval / 2, 1U, kLongestInterval);
  if (next != interval) interval_.store(next, std::memory_order_relaxed);
}

Status Waiter::retry(Try attempt, Backlog backlog) noexcept {
  if (const Status status = permission(); status != Status::ok) return status;
  const Outcome outcome = spin(attempt, backlog);
  return is_final(outcome) ? status_of(outcome) : sleep(attempt);
}

Status Waiter::permission() noexcept {
  if (wait_.stop_token().stop_requested()) return Status::stopped;
  if (!deadline_) deadline_ = wait_.deadline();
  return platform::has_passed(*deadline_) ? Status::timeout : Status::ok;
}

Outcome Waiter::spin(Try attempt, Backlog backlog) noexcept {
  const unsigned interval = pace_.interval();
  for (unsigned spent = interval; spent <= kSpin; spent += interval) {
    platform::pause(interval);
    const Outcome outcome = attempt();
    if (outcome == Outcome::ok) pace_.adapt(interval, backlog);
    if (is_final(outcome)) return outcome;
  }
  return Outcome::blocked;
}

Status Waiter::sleep(Try attempt) noexcept {
  const auto interrupt = [this]() noexcept { event_.interrupt(); };
  const platform::StopCallback<decltype(interrupt)> on_stop(wait_.stop_token(), interrupt);

  for (;;) {
    Outcome outcome{};
    Status status{};
    {
      const EventCount::Arrival arrival(event_, wake_);
      outcome = attempt();
      if (is_final(outcome)) return status_of(outcome);
      status = permission();
      if (status == Status::ok && outcome == Outcome::blocked) arrival.sleep(*deadline_);
    }
    if (status != Status::ok) return status;
    // Before arriving again, which would cost the next notifier a system call.
    if (outcome = attempt(); is_final(outcome)) return status_of(outcome);
  }
}

}  // namespace sluice::detail
