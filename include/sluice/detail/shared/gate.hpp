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

/// How far a queue has ended. From `cancelled` on, the value also says why.
enum class Ending : std::uint32_t {
  open,
  closing,  ///< Pushes that began before the close may still finish.
  closed,
  cancelled,
  peer_died,
  poisoned,
  damaged,
  cause_unrecorded,  ///< So many peers cancelled at once that the winner found no room for its
                     ///< text.
  first_cause,       ///< Plus the number of a CauseText.
};

/// Copies the error's what(), as far as it fits.
SLUICE_API void write_cause(const std::exception_ptr& cause, CauseText& text) noexcept;
/// For an Ending that has a cause.
[[nodiscard]] SLUICE_API std::exception_ptr read_cause(Ending ending,
                                                       const Segment& segment) noexcept;

/// Decides how a queue ends, by one word.
//
// END1. `open` leads to `closing`, and that to `closed`. A cancel ends either of the first two.
// END2. Only the loss of a message cancels a queue that is `closed`. Nothing follows a cancel.
// END3. A cause is written where nobody else writes, before the CAS that names it. So a canceller
// that
//     dies, or loses, leaves nothing half done.
//
// [gate] seq_cst: orders the end with claims, waiting pushes and sleepers, and hands over the
// cause.
class Gate {
 public:
  explicit Gate(const Segment& segment) noexcept
      : segment_(segment), words_(segment.control->gate) {}

  [[nodiscard]] Ending look(platform::Caller = {}) const noexcept {
    return Ending{words_.state.load(std::memory_order_seq_cst)};  // [gate]
  }
  [[nodiscard]] Status verdict() const noexcept {
    return look() >= Ending::cancelled ? Status::cancelled : Status::closed;
  }

  /// Moves to `next`, unless the gate has got as far as `limit`.
  void advance(Ending next, Ending limit) noexcept {
    for (std::uint32_t state = 0; Ending{state} < limit;) {
      if (words_.state.compare_exchange_strong(state, static_cast<std::uint32_t>(next),
                                               std::memory_order_seq_cst)) {  // [gate]
        return;
      }
    }
  }

  void cancel(std::exception_ptr cause) noexcept {
    if (look() >= Ending::closed) return;
    advance(cause ? record(std::move(cause)) : Ending::cancelled, Ending::closed);
  }

  [[nodiscard]] std::exception_ptr cause() noexcept {
    const Ending ending = look();
    if (ending <= Ending::cancelled) return nullptr;
    if (const std::uint32_t number = cause_number(ending); number < kCauses) {
      if (const std::exception_ptr& own = own_causes_[number].read()) return own;
    }
    if (!others_cause_.get()) others_cause_.offer(read_cause(ending, segment_));
    return others_cause_.get();
  }

  /// kCauses or more if the Ending has no text.
  [[nodiscard]] static constexpr std::uint32_t cause_number(Ending ending) noexcept {
    return static_cast<std::uint32_t>(ending) - static_cast<std::uint32_t>(Ending::first_cause);
  }

 private:
  [[nodiscard]] Ending record(std::exception_ptr cause) noexcept {
    const std::uint32_t number = words_.causes_taken.fetch_add(1, std::memory_order_relaxed);
    if (number >= kCauses) return Ending::cause_unrecorded;
    write_cause(cause, segment_.control->causes[number]);
    own_causes_[number].write() = std::move(cause);
    return Ending{static_cast<std::uint32_t>(Ending::first_cause) + number};
  }

  const Segment& segment_;
  GateWords& words_;
  /// The canceller keeps the exception itself, with its type.
  std::array<platform::Plain<std::exception_ptr>, kCauses> own_causes_;
  FirstError others_cause_;
};

}  // namespace sluice::detail::shared
