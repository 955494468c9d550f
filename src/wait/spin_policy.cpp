#include <algorithm>

#include <sluice/detail/wait/spin_policy.hpp>

namespace sluice::detail {
namespace {

constexpr std::int32_t kCostOfFailure = 256;
constexpr std::int32_t kGainOfSuccess = kCostOfFailure / 4;
constexpr std::int32_t kHighestBalance = 4 * kCostOfFailure;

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

bool SpinPolicy::spin(platform::TimePoint deadline, FunctionRef<bool()> poll,
                      PollRate rate) noexcept {
  if (!kManagesContention || !should_try()) return false;
  const platform::TimePoint start = platform::now();
  const platform::TimePoint end = std::min(deadline, start + kLongestSpin);
  bool paid = false;
  for (platform::TimePoint now = start; !paid && now < end; paid = poll()) {
    now = idle_until(std::min(end, now + std::max(rate.least, (now - start) / rate.divisor)));
  }
  record(paid);
  return paid;
}

}  // namespace sluice::detail
