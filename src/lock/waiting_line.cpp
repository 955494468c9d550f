#include <mutex>
#include <utility>

#include <sluice/detail/lock/waiting_line.hpp>

namespace sluice::detail {

void WaitingLine::join(Spot& spot) noexcept {
  const std::scoped_lock guard(guard_);
  Spot* const ahead = std::exchange(last_.write(), &spot);
  spot.ahead_.write() = ahead;
  if (ahead != nullptr) ahead->behind_.write() = &spot;
}

bool WaitingLine::is_first(const Spot& spot) noexcept {
  const std::scoped_lock guard(guard_);
  return spot.ahead_.read() == nullptr;
}

WaitingLine::Bell* WaitingLine::leave(Spot& spot) noexcept {
  const std::scoped_lock guard(guard_);
  Spot* const ahead = spot.ahead_.read();
  Spot* const behind = spot.behind_.read();
  (behind != nullptr ? behind->ahead_ : last_).write() = ahead;
  if (ahead != nullptr) ahead->behind_.write() = behind;

  if (ahead != nullptr || behind == nullptr) return nullptr;
  behind->bell_.fetch_or(kFirst, std::memory_order_relaxed);
  return &behind->bell_;
}

}  // namespace sluice::detail
