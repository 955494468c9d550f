#include <chrono>
#include <utility>

#include <sluice/detail/lock/fair_lock.hpp>

namespace sluice::detail {
namespace {

// Every look at the lock takes its cache line from the owner, so a spinner looks seldom: it pauses
// twice as long each round, and for about as long in all as sleeping and waking would take.
constexpr unsigned kFirstPause = platform::tuned(8U, 1);
constexpr std::uint32_t kMostSpinRounds = platform::tuned(7U, 1);

// How long a thread in line lets others overtake it.
constexpr std::chrono::microseconds kPatience{500};

}  // namespace

Status FairLock::lock_contended(const Wait& wait) noexcept {
  const platform::TimePoint deadline = wait.deadline();
  if (wait.stop_token().stop_requested()) return Status::stopped;
  if (platform::has_passed(deadline)) return Status::timeout;
  if (spin(Rank::newcomer)) return Status::ok;

  Spot spot;
  const auto on_stop = [&]() noexcept { interrupt(spot); };
  const platform::StopCallback<decltype(on_stop)> stop_callback(wait.stop_token(), on_stop);

  line_.join(spot);
  const Status status = wait_in_line(spot, deadline);
  WaitingLine::Bell* const next = line_.leave(spot);
  if (next == nullptr) return status;

  if (status == Status::ok) {  // L4
    successor_.write() = next;
    state_.fetch_or(kSuccessor, std::memory_order_relaxed);
  } else {
    platform::unpark(next, 1);
  }
  return status;
}

bool FairLock::take_if_open(Rank rank) noexcept {
  const std::uint32_t state = state_.load(std::memory_order_relaxed);
  const bool open = rank == Rank::front ? (state & kHeld) == 0 : state == kFree;  // L1
  return open && take(state);
}

// Spins for a round more after spinning has paid off, and a round less after it has not.
bool FairLock::spin(Rank rank) noexcept {
  const std::uint32_t rounds = spin_rounds_.load(std::memory_order_relaxed);
  for (std::uint32_t round = 0; round < rounds; ++round) {
    platform::pause(kFirstPause << round);
    if (!take_if_open(rank)) continue;
    if (rounds < kMostSpinRounds) spin_rounds_.store(rounds + 1, std::memory_order_relaxed);
    return true;
  }
  if (rounds > 1) spin_rounds_.store(rounds - 1, std::memory_order_relaxed);
  return false;
}

Status FairLock::wait_in_line(Spot& spot, platform::TimePoint deadline) noexcept {
  const platform::TimePoint patient_until = platform::now() + kPatience;
  while (!line_.is_first(spot)) {
    if (spot.interrupted()) return Status::stopped;
    if (platform::has_passed(deadline)) return Status::timeout;
    spot.sleep(deadline);
  }
  const Status status = wait_at_front(spot, deadline, patient_until);
  if (status != Status::ok) {
    state_.fetch_and(~(kReserved | kSleeping), std::memory_order_relaxed);  // L2
  }
  return status;
}

Status FairLock::wait_at_front(Spot& spot, platform::TimePoint deadline,
                               platform::TimePoint patient_until) noexcept {
  while (!take_if_open(Rank::front)) {
    if (platform::has_passed(deadline)) return Status::timeout;
    if (platform::has_passed(patient_until)) state_.fetch_or(kReserved, std::memory_order_relaxed);
    if (spin(Rank::front)) break;

    // [front-interrupt] acquire: pairs with interrupt(). If that came first, the next line sees
    // why; if it comes later, it clears `sleeping`.
    state_.fetch_or(kSleeping, std::memory_order_acquire);
    if (spot.interrupted()) return Status::stopped;
    const std::uint32_t state = state_.load(std::memory_order_relaxed);
    if ((state & kHeld) != 0 && (state & kSleeping) != 0) platform::park(state_, state, deadline);
  }
  return Status::ok;
}

// Wakes `spot` wherever it sleeps. If another thread is the front, that one just sleeps again.
void FairLock::interrupt(Spot& spot) noexcept {
  spot.interrupt();
  // [front-interrupt] release: pairs with wait_at_front().
  const std::uint32_t state = state_.fetch_and(~kSleeping, std::memory_order_release);
  if ((state & kSleeping) != 0) platform::unpark(&state_, 1);  // L3
}

void FairLock::unlock_contended() noexcept {
  auto* const word = &state_;  // L5
  WaitingLine::Bell* const successor = std::exchange(successor_.write(), nullptr);
  // [section] release: hands what the owner wrote to the next take().
  const std::uint32_t state = word->fetch_and(kReserved, std::memory_order_release);
  if ((state & kSleeping) != 0) platform::unpark(word, 1);   // L3
  if (successor != nullptr) platform::unpark(successor, 1);  // L4
}

}  // namespace sluice::detail
