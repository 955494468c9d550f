// [entry] Listing an entry and looking at it are seq_cst, as part of the event's [sleep-or-see].
// Every change also hands on the waker, and a notification hands the waiter what its notifier had
// done.

#include <sluice/detail/wait/descriptor_waker.hpp>
#include <sluice/detail/wait/parker.hpp>
#include <sluice/detail/wait/wait_entry.hpp>
#include <sluice/detail/wait/waker.hpp>

namespace sluice::detail {
namespace {

constexpr std::uint64_t kListed = 1U << 0;
constexpr std::uint64_t kNotified = 1U << 1;
constexpr std::uint64_t kOneUser = 1U << 2;
constexpr std::uint64_t kUsers = 0xffff'ffff & ~(kOneUser - 1);

bool call_waker(Waker& waker, TaskWaker::Call call) noexcept {
  using Call = TaskWaker::Call;
  switch (waker.kind()) {
    case Waker::Kind::thread: return call == Call::wake && static_cast<Parker&>(waker).wake();
    case Waker::Kind::task: return static_cast<TaskWaker&>(waker).call_from_entry(call);
    case Waker::Kind::descriptor: break;
  }
#if SLUICE_HAS_POSIX
  auto& descriptor = static_cast<DescriptorWaker&>(waker);
  if (call == Call::wake) return descriptor.wake();
  call == Call::hold ? descriptor.hold() : descriptor.release();
#endif
  return false;
}

}  // namespace

Wake WaitEntry::wake_in(State state) noexcept {
  return Wake(static_cast<std::uint32_t>(state >> 32));
}

bool WaitEntry::try_claim() noexcept {
  State vacant = 0;
  return state_.load(std::memory_order_relaxed) == vacant &&
         state_.compare_exchange_strong(vacant, kOneUser, std::memory_order_acquire,  // [entry]
                                        std::memory_order_relaxed);
}

void WaitEntry::list(Waker& waker, Wake wake) noexcept {
  call_waker(waker, TaskWaker::Call::hold);
  waker_.write() = &waker;
  state_.store(State{wake.bits_} << 32 | kOneUser | kListed, std::memory_order_seq_cst);  // [entry]
}

bool WaitEntry::is_notified() const noexcept {
  return (state_.load(std::memory_order_relaxed) & kNotified) != 0;
}

WaitEntry::Visit WaitEntry::leave() noexcept {
  Waker* const waker = waker_.read();
  State state = state_.load(std::memory_order_relaxed);
  const auto is_last = [&] { return (state & kUsers) == kOneUser; };
  while (!state_.compare_exchange_strong(state, is_last() ? 0 : (state - kOneUser) & ~kListed,
                                         std::memory_order_acq_rel,  // [entry]
                                         std::memory_order_relaxed)) {
  }
  if (is_last()) call_waker(*waker, TaskWaker::Call::release);
  return {(state & kNotified) != 0, (state & kListed) != 0, wake_in(state)};
}

WaitEntry::Visit WaitEntry::notify(FunctionRef<bool(Wake)> is_due) noexcept {
  State state = state_.load(std::memory_order_seq_cst);  // [entry]
  do {
    if ((state & kListed) == 0 || !is_due(wake_in(state))) return {};
  } while (!state_.compare_exchange_strong(state, (state + kOneUser) | kNotified,  // [entry]
                                           std::memory_order_acq_rel));
  const bool was_idle = call_waker(*waker_.read(), TaskWaker::Call::wake);
  return {was_idle && (state & kNotified) == 0, leave().delisted, wake_in(state)};
}

}  // namespace sluice::detail
