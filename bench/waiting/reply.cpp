// A channel for one reply: made, used once and destroyed, all on one thread.

#include <future>

#include <sluice/channel.hpp>
#include <sluice/fifo_queue.hpp>

#include "driver/crew.hpp"

namespace sluice::bench {
namespace {

int through_a_channel(int reply) {
  auto [sender, receiver] = make_channel<FifoQueue<int>>(1);
  return sender.push(reply) == Status::ok ? receiver.pop().value() : -1;
}

int through_a_promise(int reply) {
  std::promise<int> promise;
  std::future<int> future = promise.get_future();
  promise.set_value(reply);
  return future.get();
}

template <int kPass(int)>
void reply(benchmark::State& state) {
  bool intact = true;
  Crew crew;
  crew.spawn([&](Crew::Member& self) {
    for (int count = 1; self.running(); ++count) {
      intact &= kPass(count) == count;
      self.report(static_cast<unsigned>(count));
    }
  });
  crew.measure(state);
  crew.stop();
  if (!intact) fail(state, "wrong checksum: a reply was changed");
}

const Suite suite([] {
  describe("std-promise", "std::promise and its future.");
  add("channel/reply/1thread/sluice", reply<through_a_channel>);
  add("channel/reply/1thread/std-promise", reply<through_a_promise>);
});

}  // namespace
}  // namespace sluice::bench
