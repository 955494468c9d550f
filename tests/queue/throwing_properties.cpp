// Elements whose moves throw, at any point of any call, on several threads. Each element leaves
// once, unless its own move threw on the way out. A cell or a wake-up that was lost would hang it.

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <sluice/fifo_queue.hpp>
#include <sluice/shuffle_queue.hpp>
#include <sluice/spsc_queue.hpp>
#include <sluice/unbounded_queue.hpp>

#include "queue/generators.hpp"
#include "support/item.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;

struct MoveFailed {
  int value;
};

/// The moves that throw are the set bits of a thread's pattern, which goes round.
thread_local std::uint64_t throwing_moves = 0;

template <bool kAssignable>
struct Brittle {
  explicit Brittle(int value) : item(value) {}
  // NOLINTBEGIN(performance-noexcept-move-constructor): that is the subject here
  Brittle(Brittle&& other) : item(std::move(other.survive())) {}
  // NOLINTEND(performance-noexcept-move-constructor)
  Brittle& operator=(Brittle&& other) noexcept
    requires kAssignable
  = default;

  Item& survive() {
    throwing_moves = std::rotr(throwing_moves, 1);
    if ((throwing_moves & 1) != 0) throw MoveFailed{item.value()};
    std::this_thread::yield();
    return item;
  }

  Item item;
};

/// Moves each element once, as a container would.
template <class T>
struct Taking {
  using difference_type = std::ptrdiff_t;
  Taking& operator*() { return *this; }
  Taking& operator++() { return *this; }
  Taking operator++(int) { return *this; }
  Taking& operator=(T&& element) {
    left->push_back(element.item.value());
    [[maybe_unused]] const T taken(std::move(element));
    return *this;
  }

  std::vector<int>* left;
};

/// Repeats each call until its element is in, which a throw must leave possible.
template <class T>
void produce(auto& queue, int first, int count) {
  for (int value = first; value != first + count;) {
    T element(value);
    try {
      const Status status =
          value % 3 == 0   ? queue.try_push(std::move(element))
          : value % 3 == 1 ? queue.push(std::move(element))
                           : queue
                                 .push_many(std::ranges::subrange(std::move_iterator(&element),
                                                                  std::move_iterator(&element + 1)))
                                 .status;
      status == Status::ok ? void(++value) : std::this_thread::yield();
    } catch (const MoveFailed& failed) {
      EXPECT_EQ(failed.value, value);
    }
  }
}

template <class T>
void consume(auto& queue, std::vector<int>& left) {
  Status status = Status::ok;
  for (unsigned turn = 0; status != Status::closed || !queue.empty(); ++turn) {
    const bool is_single = turn % 3 == 0;
    try {
      if (is_single) {
        const Result<T> result = queue.pop();
        if (result) left.push_back(result->item.value());
        status = result.status();
      } else {
        status = turn % 3 == 1 ? queue.pop_some(Taking<T>{&left}, 3).status
                               : queue.pop_exactly(Taking<T>{&left}, 2, 50us).status;
      }
    } catch (const MoveFailed& failed) {
      if (is_single) left.push_back(failed.value);
    }
  }
}

template <class Queue>
Queue queue_of(std::size_t capacity) {
  if constexpr (std::default_initializable<Queue>) {
    return Queue();
  } else if constexpr (std::constructible_from<Queue, std::size_t>) {
    return Queue(capacity);
  } else {
    return Queue({.capacity = capacity});
  }
}

template <template <class> class Queue, class T>
void check_with_moves_that_throw() {
  constexpr int kEach = 12;
  const std::size_t capacity = *between(1, 4);
  const int pairs = has_one_thread_each_side<Queue<T>> ? 1 : 2;
  const auto draw_pattern = [] {  // Three good moves in a row let any push through.
    return *between<std::uint64_t>(0, ~std::uint64_t{0} - 1) & ~std::uint64_t{0xf0f0};
  };
  {
    auto queue = queue_of<Queue<T>>(capacity);
    std::vector<std::vector<int>> left(static_cast<std::size_t>(pairs));
    std::atomic<int> producing = pairs;
    std::vector<std::jthread> threads;
    for (int first = 1; std::vector<int> & own : left) {
      threads.emplace_back([&, first, pattern = draw_pattern()] {
        throwing_moves = pattern;
        produce<T>(queue, first, kEach);
        if (--producing == 0) queue.close();
      });
      threads.emplace_back([&, pattern = draw_pattern()] {
        throwing_moves = pattern;
        consume<T>(queue, own);
      });
      first += kEach;
    }
    threads.clear();
    std::vector<int> all;
    for (const std::vector<int>& own : left) all.insert(all.end(), own.begin(), own.end());
    std::ranges::sort(all);
    std::vector<int> each_once(left.size() * kEach);
    std::iota(each_once.begin(), each_once.end(), 1);
    RC_ASSERT(all == each_once);
  }
  RC_ASSERT(Item::alive() == 0);
}

template <template <class> class Queue>
void check_both_sorts() {
  *rc::gen::arbitrary<bool>() ? check_with_moves_that_throw<Queue, Brittle<true>>()
                              : check_with_moves_that_throw<Queue, Brittle<false>>();
}

RC_GTEST_PROP(ThrowingMoves, CostAFifoQueueOnlyTheirOwnElement, ()) {
  check_both_sorts<FifoQueue>();
}
RC_GTEST_PROP(ThrowingMoves, CostAnSpscQueueOnlyTheirOwnElement, ()) {
  check_both_sorts<SpscQueue>();
}
RC_GTEST_PROP(ThrowingMoves, CostAShuffleQueueOnlyTheirOwnElement, ()) {
  check_both_sorts<ShuffleQueue>();
}
RC_GTEST_PROP(ThrowingMoves, CostAnUnboundedQueueOnlyTheirOwnElement, ()) {
  check_both_sorts<UnboundedQueue>();
}

}  // namespace
}  // namespace sluice::test
