#pragma once

// The control for the progress check: Dmitry Vyukov's bounded queue, which is free of races and
// locks, and yet waits for a thread that is suspended between claiming a cell and passing it on.

#include <cstddef>
#include <utility>
#include <vector>

#include <sluice/status.hpp>

#include "model.hpp"

namespace sluice::verify {

class VyukovRing {
 public:
  explicit VyukovRing(std::size_t capacity) : slots_(capacity) {
    for (std::size_t i = 0; i != capacity; ++i) slots_[i].turn.store(i, std::memory_order_relaxed);
  }

  Status try_push(Tracked&& value) {
    const auto [slot, ticket] = claim(tail_, 0);
    if (slot == nullptr) return Status::full;
    slot->cell.emplace(std::move(value));
    slot->turn.store(ticket + 1, std::memory_order_release);
    return Status::ok;
  }

  Result<Tracked> try_pop() {
    const auto [slot, ticket] = claim(head_, 1);
    if (slot == nullptr) return Result<Tracked>(Status::empty);
    Result<Tracked> result(std::in_place, std::move(slot->cell.get()));
    slot->cell.destroy();
    slot->turn.store(ticket + slots_.size(), std::memory_order_release);
    return result;
  }

 private:
  struct Slot {
    platform::Atomic<std::size_t> turn;
    platform::Cell<Tracked> cell;
  };

  std::pair<Slot*, std::size_t> claim(platform::Atomic<std::size_t>& cursor, std::size_t lead) {
    for (;;) {
      std::size_t ticket = cursor.load(std::memory_order_relaxed);
      Slot& slot = slots_[ticket % slots_.size()];
      const std::size_t turn = slot.turn.load(std::memory_order_acquire);
      if (turn < ticket + lead) return {nullptr, 0};
      if (turn == ticket + lead &&
          cursor.compare_exchange_strong(ticket, ticket + 1, std::memory_order_relaxed)) {
        return {&slot, ticket};
      }
    }
  }

  std::vector<Slot> slots_;
  platform::Atomic<std::size_t> head_;
  platform::Atomic<std::size_t> tail_;
};

}  // namespace sluice::verify
