#pragma once

// The rows in which FIFO queues meet. A subject enters each row whose calls it offers.

#include <string>
#include <string_view>
#include <type_traits>

#include "driver/one_thread.hpp"
#include "driver/race.hpp"
#include "driver/round_trip.hpp"
#include "driver/stream.hpp"

namespace sluice::bench {

/// One subject's loops for one kind of item and one way of calling.
struct Entrant {
  std::string subject;
  std::string_view item;
  std::string_view calls;
  bool polls = false;
  Run stream = nullptr;
  Run push_then_pop = nullptr;  ///< Single calls on 8-byte items only.
  Run round_trip = nullptr;     ///< Likewise.
};

void add_rows(const Entrant& entrant);

template <class Queue, class Calls>
void enter_with(const std::string& subject) {
  using Item = typename Queue::Item;
  constexpr bool kIsWord = std::is_same_v<Item, Word>;
  constexpr bool kIsSingle = Calls::kItems == 1;
  if constexpr (Calls::template kOfferedBy<Queue> && (kIsWord || kIsSingle)) {
    Entrant entrant{subject, ItemTraits<Item>::kName, Calls::kName, Calls::kPolls,
                    stream<Queue, Calls>};
    if constexpr (kIsWord && kIsSingle) {
      entrant.push_then_pop = push_then_pop<Queue, Calls>;
      entrant.round_trip = round_trip<Queue, Calls>;
    }
    add_rows(entrant);
    if constexpr (kIsWord && kIsSingle && Calls::kPolls) add_races<Queue>("fifo", subject);
  }
}

/// Enters `Queue<Item>` for each of `Items`.
template <template <class> class Queue, class... Items>
void enter(const std::string& subject) {
  (enter_with<Queue<Items>, TryCalls>(subject), ...);
  (enter_with<Queue<Items>, BlockingCalls>(subject), ...);
  (enter_with<Queue<Items>, TryBatchCalls>(subject), ...);
  (enter_with<Queue<Items>, BlockingBatchCalls>(subject), ...);
}

}  // namespace sluice::bench
