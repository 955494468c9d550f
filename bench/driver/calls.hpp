#pragma once

// The ways to call a queue, each as a `send` and a `receive` over an adapter.
// bench/README.md lists what an adapter offers.

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include "driver/ledger.hpp"
#include "driver/workload.hpp"

namespace sluice::bench {

/// A thread's own way into the queue where the adapter has one (a token), or else the adapter.
template <class Queue>
decltype(auto) producer_of(Queue& queue) {
  if constexpr (requires { queue.producer(); }) {
    return queue.producer();
  } else {
    return queue;
  }
}

template <class Queue>
decltype(auto) consumer_of(Queue& queue) {
  if constexpr (requires { queue.consumer(); }) {
    return queue.consumer();
  } else {
    return queue;
  }
}

template <class Queue>
using ProducerOf = decltype(producer_of(std::declval<Queue&>()));

/// Brings a new queue up to the workload's floor, so that it is measured in its steady state.
template <class Queue>
Checksum fill_to_floor(Queue& queue, const Workload& workload) {
  Checksum sent;
  if constexpr (requires(typename Queue::Item item) { queue.close(), queue.push(item); }) {
    for (Id id = 1; id <= workload.floor; ++id) {
      auto item = ItemTraits<typename Queue::Item>::make(id);
      queue.push(item);
      sent.add(id);
    }
  }
  return sent;
}

/// Takes what is still stored, once no other thread is left.
template <class Queue>
Checksum take_the_rest(Queue& queue) {
  using Item = typename Queue::Item;
  if constexpr (requires { queue.close(); }) queue.close();  // Lifts a floor.
  auto&& from = consumer_of(queue);
  Checksum received;
  for (Item item{}; from.try_pop(item);) {
    const Id id = ItemTraits<Item>::id(item);
    if (id != kEndOfStream) received.add(id);
  }
  return received;
}

// `send` and `receive` make only these calls, and return how many items it moved.

struct TryCalls {
  static constexpr std::string_view kName = "try";
  static constexpr bool kPolls = true;
  static constexpr std::size_t kItems = 1;

  template <class Queue>
  static constexpr bool kOfferedBy =
      requires(ProducerOf<Queue> to, typename Queue::Item item) { to.try_push(item); };

  [[gnu::always_inline]] static std::size_t send(auto& to, auto items) {
    return to.try_push(items[0]) ? 1 : 0;
  }
  [[gnu::always_inline]] static std::size_t receive(auto& from, auto items) {
    return from.try_pop(items[0]) ? 1 : 0;
  }
};

struct BlockingCalls {
  static constexpr std::string_view kName = "blocking";
  static constexpr bool kPolls = false;
  static constexpr std::size_t kItems = 1;

  template <class Queue>
  static constexpr bool kOfferedBy =
      requires(ProducerOf<Queue> to, typename Queue::Item item) { to.push(item); };

  [[gnu::always_inline]] static std::size_t send(auto& to, auto items) {
    return to.push(items[0]), 1;
  }
  [[gnu::always_inline]] static std::size_t receive(auto& from, auto items) {
    return from.pop(items[0]) ? 1 : 0;
  }
};

struct TryBatchCalls {
  static constexpr std::string_view kName = "try-batch64";
  static constexpr bool kPolls = true;
  static constexpr std::size_t kItems = kBatchSize;

  template <class Queue>
  static constexpr bool kOfferedBy = requires(
      ProducerOf<Queue> to, std::span<typename Queue::Item> items) { to.try_push_many(items); };

  [[gnu::always_inline]] static std::size_t send(auto& to, auto items) {
    return to.try_push_many(items);
  }
  [[gnu::always_inline]] static std::size_t receive(auto& from, auto items) {
    return from.try_pop_many(items);
  }
};

struct BlockingBatchCalls {
  static constexpr std::string_view kName = "blocking-batch64";
  static constexpr bool kPolls = false;
  static constexpr std::size_t kItems = kBatchSize;

  template <class Queue>
  static constexpr bool kOfferedBy = requires(
      ProducerOf<Queue> to, std::span<typename Queue::Item> items) { to.push_many(items); };

  [[gnu::always_inline]] static std::size_t send(auto& to, auto items) {
    return to.push_many(items), items.size();
  }
  [[gnu::always_inline]] static std::size_t receive(auto& from, auto items) {
    return from.pop_many(items);
  }
};

struct BatchesIntoSingles : BlockingBatchCalls {
  static constexpr std::string_view kName = "blocking-64-into-1";

  [[gnu::always_inline]] static std::size_t receive(auto& from, auto items) {
    return BlockingCalls::receive(from, items);
  }
};

struct SinglesIntoBatches : BlockingBatchCalls {
  static constexpr std::string_view kName = "blocking-1-into-64";

  [[gnu::always_inline]] static std::size_t send(auto& to, auto items) {
    for (auto& item : items) to.push(item);
    return items.size();
  }
};

}  // namespace sluice::bench
