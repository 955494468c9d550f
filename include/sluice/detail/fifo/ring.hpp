#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <sluice/detail/fifo/ticket_ring.hpp>
#include <sluice/detail/queue/core.hpp>
#include <sluice/detail/util/aligned_array.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// The FIFO's Core: moves elements into and out of the cells that a TicketRing grants.
template <class T>
class Ring {
 public:
  using value_type = T;

  explicit Ring(const RingShape& shape) : storage_(shape.capacity + shape.spare), tickets_(shape) {}
  ~Ring() {
    if constexpr (!std::is_trivially_destructible_v<T>) {
      for (std::size_t i = 0; i < storage_.size(); ++i) {
        if (tickets_.is_occupied(i)) storage_[i].destroy();
      }
    }
  }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  template <class Offer>
  [[nodiscard]] SLUICE_FAST_PATH Outcome put_one(Offer offer, Pusher pusher) noexcept {
    platform::Cell<T>* const cells = &storage_[0];  // Read before the CAS, like the rest.
    if (TicketRing::Reservation claim; tickets_.reserve_quickly(pusher, claim)) [[likely]] {
      prefetch_after(claim);
      offer.store(0, cells[claim.cell]);
      if (tickets_.publish(claim)) [[likely]]
        return Outcome::ok;
      undo(claim, offer);
    }
    return put(offer, 1, pusher).outcome;
  }

  template <class Offer>
  [[nodiscard, gnu::noinline]] Attempt put(Offer offer, std::size_t most, Pusher pusher) noexcept {
    for (TicketRing::Reservation claim;;) {
      const Outcome outcome = tickets_.reserve(most, pusher, claim);
      if (outcome != Outcome::ok) return {0, outcome};
      if (fill(claim, offer)) return {claim.count, Outcome::ok};
    }
  }

  [[nodiscard]] SLUICE_FAST_PATH Outcome take_one(Sink<T> auto&& sink, Popper popper) noexcept {
    TicketRing::Run claim;
    if (!tickets_.claim_quickly(claim)) [[unlikely]] {
      TicketRing::Run found;  // Apart from `claim`, which can then stay in registers.
      if (const Outcome outcome = tickets_.claim(1, found); outcome != Outcome::ok) return outcome;
      claim = {found.first, found.cell, 1};
    }
    if (popper == Popper::paced) prefetch_after(claim);
    drain(claim, sink);
    return Outcome::ok;
  }

  [[nodiscard]] Attempt take(Sink<T> auto&& sink, std::size_t most) noexcept {
    TicketRing::Run claim;
    const Outcome outcome = tickets_.claim(most, claim);
    if (outcome != Outcome::ok) return {0, outcome};
    tickets_.prefetch(claim.cell, claim.count);  // Their release then overlaps the moves.
    drain(claim, sink);
    return {claim.count, Outcome::ok};
  }

  [[nodiscard]] Outcome take_exactly(Sink<T> auto&& sink, std::size_t count) noexcept {
    Ticket next{};
    const Outcome outcome = tickets_.claim_exactly(count, next);
    while (outcome == Outcome::ok && count != 0) {
      const TicketRing::Run run = tickets_.next_run(next, count);
      drain(run, sink);
      count -= run.count;
    }
    return outcome;
  }

  void shut(Closure closure) noexcept { tickets_.shut(closure); }
  [[nodiscard]] Closure closure() const noexcept { return tickets_.closure(); }

  [[nodiscard]] EventCount& room() noexcept { return tickets_.room(); }
  [[nodiscard]] EventCount& elements() noexcept { return tickets_.elements(); }
  [[nodiscard]] bool seems_to_have_elements(std::size_t count) const noexcept {
    return tickets_.seems_to_have_elements(count);
  }

  [[nodiscard]] std::size_t size() const noexcept { return tickets_.size(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return tickets_.capacity(); }
  [[nodiscard]] std::size_t largest_batch() const noexcept { return capacity(); }

 private:
  /// Fetches the cells that this side will use shortly. A CAS waits for the writes before it, so a
  /// cache miss is otherwise paid in full. The spare cells keep pushes from fetching those in use.
  SLUICE_FAST_PATH void prefetch_after(TicketRing::Run run) const noexcept {
    const std::size_t upcoming = run.cell + std::max<std::size_t>(run.count, 16);
    tickets_.prefetch(upcoming, run.count);
    storage_.prefetch_to_write(upcoming, run.count);
  }

  /// False if the run was revoked, which leaves the offer as it was.
  template <class Offer>
  [[nodiscard]] bool fill(TicketRing::Reservation claim, Offer offer) noexcept {
    platform::Cell<T>* const cells = &storage_[claim.cell];
    prefetch_after(claim);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < claim.count; ++i) offer.store(i, cells[i]);
    tickets_.prepare(claim);
    if (tickets_.publish(claim)) [[likely]]
      return true;
    undo(claim, offer);
    return false;
  }

  template <class Offer>
  [[gnu::cold, gnu::noinline]] void undo(TicketRing::Run run, Offer offer) noexcept {
    platform::Cell<T>* const cells = &storage_[run.cell];
    for (std::size_t i = 0; i < run.count; ++i) offer.take_back(i, cells[i]);
    tickets_.withdraw(run);
  }

  SLUICE_FAST_PATH void drain(TicketRing::Run run, Sink<T> auto& sink) noexcept {
    platform::Cell<T>* const cells = &storage_[run.cell];
#pragma GCC unroll 4
    for (std::size_t i = 0; i < run.count; ++i) {
      sink(std::move(cells[i].get()));
      cells[i].destroy();
    }
    tickets_.release(run);
  }

  // First, so that if memory is short it fails before the tickets have been written.
  AlignedArray<platform::Cell<T>> storage_;
  TicketRing tickets_;
};

}  // namespace sluice::detail
