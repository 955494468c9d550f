#pragma once

#include <chrono>
#include <thread>

#include <gtest/gtest.h>

#include <sluice/fifo_queue.hpp>
#include <sluice/queue_concepts.hpp>

#include "support/item.hpp"

namespace sluice::test {

// Most tests share these two, as each further type of queue takes seconds to compile.
using IntQueue = FifoQueue<int>;
using ItemQueue = FifoQueue<Item>;

inline void put(auto& queue, int value) {
  using T = std::remove_reference_t<decltype(queue)>::value_type;
  ASSERT_EQ(queue.try_push(T(value)), Status::ok);
}

/// Returns once another thread has registered to be woken.
inline void await_waiter(const Event& event) {
  while (!event.has_waiters()) std::this_thread::sleep_for(std::chrono::microseconds(50));
}

inline constexpr auto kIgnore = [](auto&&... /*element*/) {};

}  // namespace sluice::test
