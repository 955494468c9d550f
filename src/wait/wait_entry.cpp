// [entry] Listing an entry and looking at it are seq_cst, as part of the event's [sleep-or-see].
// Every change also hands on the waker, and a notification hands the waiter what its notifier had
// done.

#include <sluice/detail/util/bit_field.hpp>
#include <sluice/detail/wait/descriptor_waker.hpp>
#include <sluice/detail/wait/parker.hpp>
#include <sluice/detail/wait/wait_entry.hpp>
#include <sluice/detail/wait/waker.hpp>

namespace sluice::detail {
namespace {

constexpr std::uint64_t kListed = 1U << 0;
constexpr std::uint64_t kNotified = 1U << 1;
using References = BitField<std::uint32_t, 2, 30>;
using WakeField = BitField<std::uint32_t, 32, 32>;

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
  call == Call::add_ref ? descriptor.add_ref() : descriptor.release();
#endif
  return false;
}

}  // namespace

Wake WaitEntry::wake_in(State state) noexcept { return Wake(WakeField::unpack(state)); }

bool WaitEntry::try_claim() noexcept {
  State vacant = 0;
  return state_.load(std::memory_order_relaxed) == vacant &&
         state_.compare_exchange_strong(vacant, References::kOne,  // [entry]
                                        std::memory_order_acquire, std::memory_order_relaxed);
}

void WaitEntry::list(Waker& waker, Wake wake) noexcept {
  call_waker(waker, TaskWaker::Call::add_ref);
  waker_.write() = &waker;
  const State listed = WakeField::pack(wake.bits_) | References::kOne | kListed;
  state_.store(listed, std::memory_order_seq_cst);  // [entry]
}

bool WaitEntry::is_notified() const noexcept {
  return (state_.load(std::memory_order_relaxed) & kNotified) != 0;
}

WaitEntry::Report WaitEntry::leave() noexcept {
  Waker* const waker = waker_.read();
  State state = state_.load(std::memory_order_relaxed);
  const auto is_last = [&] { return References::unpack(state) == 1; };
  const auto after_leaving = [&] { return is_last() ? 0 : (state - References::kOne) & ~kListed; };
  while (!state_.compare_exchange_strong(state, after_leaving(),
                                         std::memory_order_acq_rel,  // [entry]
                                         std::memory_order_relaxed)) {
  }
  if (is_last()) call_waker(*waker, TaskWaker::Call::release);
  return {(state & kNotified) != 0, (state & kListed) != 0, wake_in(state)};
}

WaitEntry::Report WaitEntry::notify(FunctionRef<bool(Wake)> is_due) noexcept {
  State state = state_.load(std::memory_order_seq_cst);  // [entry]
  do {
    if ((state & kListed) == 0 || !is_due(wake_in(state))) return {};
    // [entry]
  } while (!state_.compare_exchange_strong(state, (state + References::kOne) | kNotified,
                                           std::memory_order_acq_rel));
  const bool was_idle = call_waker(*waker_.read(), TaskWaker::Call::wake);
  return {was_idle && (state & kNotified) == 0, leave().delisted, wake_in(state)};
}

}  // namespace sluice::detail
