// Calls on queues that the compiler knows nothing of. Some warnings come only from inlining these.

#include <chrono>
#include <coroutine>
#include <functional>
#include <iterator>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <sluice/async.hpp>
#include <sluice/channel.hpp>
#include <sluice/fifo_queue.hpp>
#include <sluice/select.hpp>
#include <sluice/spsc_queue.hpp>
#include <sluice/unbounded_queue.hpp>

using namespace sluice;
using namespace std::chrono_literals;

Status push(FifoQueue<int>& queue, int value) { return queue.push(value, 1ms); }
Transferred forward(FifoQueue<int>& to, FifoQueue<int>& from) { return to.push_many(from, 1ms); }
Transferred push_all(SpscQueue<std::string>& queue, std::vector<std::string>& texts) {
  return queue.push_many(std::move(texts));
}
Result<std::string> pop(SpscQueue<std::string>& queue, std::stop_token token) {
  return queue.pop(std::move(token));
}
bool either(const Receiver<FifoQueue<int>>& from, const Sender<FifoQueue<int>>& to, int& value) {
  return select(on_pop(from, [&](int item) { value = item; }), on_push(to, value, [] {}))
      .has_value();
}
Status push_later(FifoQueue<int>& queue, void (*executor)(std::function<void()>)) {
  auto awaiter = async_push(queue, 1, executor);
  if (!awaiter.await_ready() && awaiter.await_suspend(std::noop_coroutine())) return Status::full;
  return awaiter.await_resume();
}
Transferred push_all(UnboundedQueue<int>& queue, const std::vector<int>& values) {
  return queue.push_many(values);
}
int reply(int value) {
  auto [sender, receiver] = make_channel<FifoQueue<int>>(1);
  return sender.push_many({value}).count == 1 ? receiver.pop().value() : 0;
}
