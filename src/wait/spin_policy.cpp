#include <algorithm>

#include <sluice/detail/wait/spin_policy.hpp>

namespace sluice::detail {
namespace {

constexpr std::int32_t kCostOfFailure = 256;
constexpr std::int32_t kGainOfSuccess = kCostOfFailure / 4;
constexpr std::int32_t kHighestBalance = 4 * kCostOfFailure;

bool poll_until(platform::TimePoint deadline, FunctionRef<bool()> poll,
                const SpinPlan& plan) noexcept {
  for (unsigned polls = 0; polls != plan.eager_polls; ++polls) {
    platform::pause();
    if (poll()) return true;
  }
  const platform::TimePoint start = platform::now();
  const platform::TimePoint end = std::min(deadline, start + plan.longest);
  for (platform::TimePoint now = start; now < end;) {
    now = idle_until(std::min(end, now + std::max(plan.least_gap, (now - start) / plan.divisor)));
    if (poll()) return true;
  }
  return false;
}

}  // namespace

bool SpinPolicy::should_try() noexcept {
  const std::int32_t balance = balance_.load(std::memory_order_relaxed);
  if (balance < 0) balance_.store(balance + 1, std::memory_order_relaxed);
  return balance >= 0;
}

void SpinPolicy::record(bool paid) noexcept {
  const std::int32_t balance = balance_.load(std::memory_order_relaxed);
  const std::int32_t next = std::clamp(balance + (paid ? kGainOfSuccess : -kCostOfFailure),
                                       -kCostOfFailure, kHighestBalance);
  if (next != balance) balance_.store(next, std::memory_order_relaxed);
}

void SpinPolicy::forgive() noexcept {
  if (balance_.load(std::memory_order_relaxed) < 0) balance_.store(0, std::memory_order_relaxed);
}

bool SpinPolicy::spin(platform::TimePoint deadline, FunctionRef<bool()> poll,
                      SpinPlan plan) noexcept {
  if (!kManagesContention || !should_try()) return false;
  const bool paid = poll_until(deadline, poll, plan);
  record(paid);
  return paid;
}

}  // namespace sluice::detail
