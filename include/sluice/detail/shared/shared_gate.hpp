#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <utility>

#include <sluice/detail/error/first_error.hpp>
#include <sluice/detail/shared/layout.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/status.hpp>

namespace sluice::detail::shared {

/// How far a queue's close has got. From `cancelled` on, the value also says why.
enum class CloseState : std::uint32_t {
  open,
  closing,  ///< Pushes that began before the close may still finish.
  closed,
  cancelled,
  peer_died,
  poisoned,  ///< A message reached max_deliveries.
  damaged,
  cause_unrecorded,  ///< So many peers cancelled at once that the winner's text found no room.
  first_cause,       ///< Plus the number of a CauseText.
};

/// Copies the error's what(), as far as it fits.
SLUICE_API void write_cause(const std::exception_ptr& cause, CauseText& text) noexcept;
/// Builds the exception for a state beyond `cancelled`.
[[nodiscard]] SLUICE_API std::exception_ptr read_cause(CloseState state,
                                                       const SegmentView& segment) noexcept;

/// Decides how a queue ends, by one word.
//
// END1. `open` leads to `closing`, and that to `closed`. A cancel ends either of the first two.
// END2. Only the loss of a message cancels a queue that is `closed`. Nothing follows a cancel.
// END3. A canceller writes its cause where nobody else writes, before the CAS that names it. So one
//     that dies, or loses, leaves nothing half done.
//
// [gate] seq_cst: orders the end with claims, waiting pushes and sleepers, and hands over the
// cause.
class SharedGate {
 public:
  explicit SharedGate(const SegmentView& segment) noexcept
      : segment_(segment), words_(segment.control->gate) {}

  [[nodiscard]] CloseState load_state(platform::Caller = {}) const noexcept {
    return CloseState{words_.state.load(std::memory_order_seq_cst)};  // [gate]
  }
  [[nodiscard]] Status end_status() const noexcept {
    return load_state() >= CloseState::cancelled ? Status::cancelled : Status::closed;
  }

  /// Moves to `next`, unless the gate has got as far as `limit`.
  void advance(CloseState next, CloseState limit) noexcept {
    for (std::uint32_t state = 0; CloseState{state} < limit;) {
      if (words_.state.compare_exchange_strong(state, static_cast<std::uint32_t>(next),
                                               std::memory_order_seq_cst)) {  // [gate]
        return;
      }
    }
  }

  void cancel(std::exception_ptr cause) noexcept {
    if (load_state() >= CloseState::closed) return;
    advance(cause ? record(std::move(cause)) : CloseState::cancelled, CloseState::closed);
  }

  [[nodiscard]] std::exception_ptr cause() noexcept {
    const CloseState state = load_state();
    if (state <= CloseState::cancelled) return nullptr;
    if (const std::uint32_t number = cause_number(state); number < kCauses) {
      if (const std::exception_ptr& new_state = own_causes_[number].read()) return new_state;
    }
    if (!others_cause_.get()) others_cause_.offer(read_cause(state, segment_));
    return others_cause_.get();
  }

  /// The index of the state's CauseText; kCauses or more if it has none.
  [[nodiscard]] static constexpr std::uint32_t cause_number(CloseState state) noexcept {
    return static_cast<std::uint32_t>(state) - static_cast<std::uint32_t>(CloseState::first_cause);
  }

 private:
  [[nodiscard]] CloseState record(std::exception_ptr cause) noexcept {
    const std::uint32_t number = words_.causes_taken.fetch_add(1, std::memory_order_relaxed);
    if (number >= kCauses) return CloseState::cause_unrecorded;
    write_cause(cause, segment_.control->causes[number]);
    own_causes_[number].write() = std::move(cause);
    return CloseState{static_cast<std::uint32_t>(CloseState::first_cause) + number};
  }

  const SegmentView& segment_;
  GateWords& words_;
  /// The canceller keeps the exception itself, with its type.
  std::array<platform::Plain<std::exception_ptr>, kCauses> own_causes_;
  FirstError others_cause_;
};

}  // namespace sluice::detail::shared
