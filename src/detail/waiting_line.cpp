#include <mutex>
#include <utility>

#include <sluice/detail/waiting_line.hpp>

namespace sluice::detail {

void WaitingLine::join(Place& place) noexcept {
  const std::scoped_lock guard(guard_);
  Place* const ahead = std::exchange(last_.write(), &place);
  place.ahead_.write() = ahead;
  if (ahead != nullptr) ahead->behind_.write() = &place;
}

bool WaitingLine::is_first(const Place& place) noexcept {
  const std::scoped_lock guard(guard_);
  return place.ahead_.read() == nullptr;
}

WaitingLine::Bell* WaitingLine::leave(Place& place) noexcept {
  const std::scoped_lock guard(guard_);
  Place* const ahead = place.ahead_.read();
  Place* const behind = place.behind_.read();
  (behind != nullptr ? behind->ahead_ : last_).write() = ahead;
  if (ahead != nullptr) ahead->behind_.write() = behind;

  if (ahead != nullptr || behind == nullptr) return nullptr;
  behind->bell_.fetch_or(kFirst, std::memory_order_relaxed);
  return &behind->bell_;
}

}  // namespace sluice::detail
