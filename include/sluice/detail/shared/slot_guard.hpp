#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <sluice/detail/shared/peer.hpp>
#include <sluice/status.hpp>

namespace sluice::detail::shared {

/// Owns a slot for a Reservation or a Message, and releases it when it is destroyed.
class SlotGuard {
 public:
  SlotGuard() noexcept = default;
  SlotGuard(Peer& peer, OwnedSlot owned) noexcept : peer_(&peer), owned_(owned) {}
  SlotGuard(SlotGuard&& other) noexcept
      : peer_(std::exchange(other.peer_, nullptr)), owned_(other.owned_) {}
  SlotGuard& operator=(SlotGuard&& other) noexcept {
    SlotGuard taken(std::move(other));
    std::swap(peer_, taken.peer_);
    std::swap(owned_, taken.owned_);
    return *this;
  }
  SLUICE_FAST_PATH ~SlotGuard() {
    if (is_owned()) peer_->core().release(owned_);
  }

  [[nodiscard]] bool is_held() const noexcept { return peer_ != nullptr; }
  /// False in a forked child: the slot is still the parent's.
  [[nodiscard]] SLUICE_FAST_PATH bool is_owned() const noexcept {
    return is_held() && peer_->owns(owned_);
  }
  [[nodiscard]] std::span<std::byte> bytes() const noexcept {
    if (!is_held()) return {};
    return {peer_->core().segment().message(owned_.slot), owned_.size};
  }
  [[nodiscard]] std::uint32_t deliveries() const noexcept { return owned_.state.deliveries(); }

  [[nodiscard]] SLUICE_FAST_PATH Status commit(std::size_t used) noexcept {
    if (!peer_->core().commit(owned_, used)) return Status::cancelled;
    peer_ = nullptr;
    return Status::ok;
  }

 private:
  Peer* peer_ = nullptr;
  OwnedSlot owned_;
};

}  // namespace sluice::detail::shared
