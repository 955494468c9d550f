#pragma once

#include <latch>
#include <thread>

#include "support/any_queue.hpp"
#include "support/item.hpp"

namespace sluice::test {

/// A call on a thread of its own, suspended in its `nth` move.
class Frozen {
 public:
  Frozen(AnyQueue& queue, Request request, int nth = 1)
      : thread_([this, &queue, request, nth]() mutable {
          const OnMove freeze([&] {
            if (--nth != 0) return;
            frozen_.count_down();
            thawed_.wait();
          });
          call_ = queue.perform(request);
        }) {
    frozen_.wait();
  }
  ~Frozen() {
    if (thread_.joinable()) thawed_.count_down();
  }

  Call thaw() {
    thawed_.count_down();
    thread_.join();
    return call_;
  }

 private:
  std::latch frozen_{1};
  std::latch thawed_{1};
  Call call_;
  std::jthread thread_;
};

}  // namespace sluice::test
