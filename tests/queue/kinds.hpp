#pragma once

// The queues that the typed suites run on.

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

#include <gtest/gtest.h>

#include <sluice/fifo_queue.hpp>
#include <sluice/shuffle_queue.hpp>

namespace sluice::test {

using Ints = std::vector<int>;

struct Fifo {
  template <class T>
  static FifoQueue<T> make(std::size_t capacity) {
    return FifoQueue<T>(capacity);
  }
  /// Rising values as they came out, less any disorder that this kind of queue is allowed.
  static Ints in_order(Ints values) { return values; }
};

struct Shuffle {
  template <class T>
  static ShuffleQueue<T> make(std::size_t capacity) {
    return ShuffleQueue<T>({.capacity = capacity, .shards = 2});
  }
  static Ints in_order(Ints values) {
    std::ranges::sort(values);
    return values;
  }
};

using Kinds = testing::Types<Fifo, Shuffle>;

template <class Kind, class T = int>
auto make_queue(std::size_t capacity) {
  return Kind::template make<T>(capacity);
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
