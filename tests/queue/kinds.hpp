#pragma once

// The queues that the typed suites run on.

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

#include <gtest/gtest.h>

#include <sluice/fifo_queue.hpp>
#include <sluice/shuffle_queue.hpp>
#include <sluice/spsc_queue.hpp>
#include <sluice/unbounded_queue.hpp>

namespace sluice::test {

using Ints = std::vector<int>;

struct Fifo {
  template <class T>
  static FifoQueue<T> make(std::size_t capacity, const QueueOptions& options = {}) {
    return FifoQueue<T>(capacity, options);
  }
  /// Rising values as they came out, less any disorder that this kind of queue is allowed.
  static Ints in_order(Ints values) { return values; }
};

struct Shuffle {
  template <class T>
  static ShuffleQueue<T> make(std::size_t capacity, const QueueOptions& options = {}) {
    return ShuffleQueue<T>({.capacity = capacity,
                            .shards = 2,
                            .memory = options.memory,
                            .real_time = options.real_time});
  }
  static Ints in_order(Ints values) {
    std::ranges::sort(values);
    return values;
  }
};

struct Spsc : Fifo {
  template <class T>
  static SpscQueue<T> make(std::size_t capacity, const QueueOptions& options = {}) {
    return SpscQueue<T>(capacity, options);
  }
};

struct Unbounded : Fifo {
  template <class T>
  static UnboundedQueue<T> make(std::size_t /*capacity*/, const QueueOptions& options = {}) {
    return UnboundedQueue<T>(options);
  }
};

// A test runs on every kind that can do what it needs: be full, or have several threads on a side.
using Kinds = testing::Types<Fifo, Shuffle, Spsc, Unbounded>;
using BoundedKinds = testing::Types<Fifo, Shuffle, Spsc>;
using SharedKinds = testing::Types<Fifo, Shuffle, Unbounded>;
using BoundedSharedKinds = testing::Types<Fifo, Shuffle>;

// NOLINTBEGIN(bugprone-macro-parentheses): the name of a class cannot have them
#define SLUICE_TYPED_SUITE(Name, kinds) \
  template <class Kind>                 \
  class Name : public testing::Test {}; \
  TYPED_TEST_SUITE(Name, kinds, )
// NOLINTEND(bugprone-macro-parentheses)

template <class Kind, class T = int>
auto make_queue(std::size_t capacity, const QueueOptions& options = {}) {
  return Kind::template make<T>(capacity, options);
}

/// `first`, `first + 1` ... `last`.
inline Ints sequence(int first, int last) {
  Ints values(static_cast<std::size_t>(last - first + 1));
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline void fill(auto& queue, const Ints& values) {
  for (const int value : values) ASSERT_EQ(queue.try_emplace(value), Status::ok);
}

/// Appends what can be taken now to `taken`.
Ints drain(auto& queue, Ints taken = {}) {
  while (const auto next = queue.try_pop()) taken.push_back(*next);
  return taken;
}

}  // namespace sluice::test
