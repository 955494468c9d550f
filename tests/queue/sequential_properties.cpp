// Any sequence of calls on one thread gets the answers of a plain model. The model shares no code
// with the linearizability checker, and has no slack.

#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>
#include <utility>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <rapidcheck/state.h>

#include "queue/generators.hpp"
#include "support/item.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;

/// Predicts counts and statuses, for calls with a zero wait.
struct Model {
  QueueConfig config;
  std::size_t size = 0;
  int next_value = 1;
  int cause = 0;
  std::optional<Status> end = std::nullopt;

  Transferred answer(const Request& request) {
    if (is_push(request.op)) return push(request);
    if (request.op == Op::clear) return {std::exchange(size, 0), Status::ok};
    if (is_pop(request.op)) return pop(request);
    if (request.op == Op::close && !end) end = Status::closed;
    if (request.op == Op::cancel && !end) {
      end = Status::cancelled;
      cause = next_value;
    }
    return {0, request.op == Op::is_closed && end ? Status::closed : Status::ok};
  }

  [[nodiscard]] std::size_t capacity() const { return config.spec().capacity; }
  [[nodiscard]] bool drops_for(const Request& request) const {
    return request.op == Op::push_overwrite && !end && size == capacity();
  }

  Transferred push(const Request& request) {
    if (drops_for(request)) --size;
    const std::size_t count = end ? 0 : std::min(request.count, capacity() - size);
    size += count;
    next_value += static_cast<int>(request.count);
    if (count == request.count || (count != 0 && request.op == Op::try_push_many))
      return {count, Status::ok};
    return {count, end.value_or(may_wait(request.op) ? Status::timeout : Status::full)};
  }

  Transferred pop(const Request& request) {
    const std::size_t available = end ? size : size - std::min(size, config.floor);
    const bool all_or_none =
        request.op == Op::pop_exactly && (end || request.count <= capacity() - config.floor);
    const std::size_t count =
        all_or_none && available < request.count ? 0 : std::min(request.count, available);
    size -= count;

    const bool tries = !may_wait(request.op);
    const bool settles = tries || end || request.op == Op::pop_some;
    if (count == request.count || (count != 0 && settles)) return {count, Status::ok};
    return {count, end.value_or(tries ? Status::empty : Status::timeout)};
  }
};

struct Subject {
  std::unique_ptr<AnyQueue> queue;
  std::deque<int> contents;
};

class AnyCall : public rc::state::Command<Model, Subject> {
 public:
  explicit AnyCall(const Model& model) : request_{*ops(model.config, 60)} {
    if (is_batch(request_.op)) request_.count = *between(0, model.config.capacity + 2);
  }

  void apply(Model& model) const override { (void)model.answer(request_); }

  void run(const Model& before, Subject& subject) const override {
    Model after = before;
    const Transferred expected = after.answer(request_);
    const Call call = subject.queue->perform({request_.op, request_.count, before.next_value}, 0s);
    RC_ASSERT((Transferred{call.values.size(), call.status}) == expected);
    RC_ASSERT(subject.queue->size() == after.size);
    RC_ASSERT(Item::alive() == static_cast<long>(after.size));
    if (call.op == Op::cause) RC_ASSERT(call.cause == after.cause);

    RC_ASSERT(call.dropped.size() == (before.drops_for(request_) ? 1U : 0U));
    for (const int value : call.dropped) {
      RC_ASSERT(value == subject.contents.front());
      subject.contents.pop_front();
    }
    for (const int value : call.values) {
      if (is_push(call.op)) {
        subject.contents.push_back(value);
      } else {
        if (before.config.order == Order::fifo) RC_ASSERT(value == subject.contents.front());
        RC_ASSERT(std::erase(subject.contents, value) == 1U);
      }
    }
  }

  void show(std::ostream& out) const override { out << request_; }

 private:
  Request request_;
};

void check_against_the_model(const QueueConfig& kind) {
  // The larger queues split their batches into several runs.
  const QueueConfig config = *rc::gen::oneOf(configs(kind, 6), configs(kind, 150));
  {
    Subject subject{AnyQueue::make(config), {}};
    rc::state::check(Model{config}, subject, [](const Model& model) {
      return rc::gen::exec([model] {
        return std::shared_ptr<const rc::state::Command<Model, Subject>>(
            std::make_shared<AnyCall>(model));
      });
    });
  }
  RC_ASSERT(Item::alive() == 0);
}

RC_GTEST_PROP(Sequential, FifoQueueMatchesItsModel, ()) { check_against_the_model(kFifoQueue); }
RC_GTEST_PROP(Sequential, ShuffleQueueMatchesItsModel, ()) {
  check_against_the_model(kShuffleQueue);
}
RC_GTEST_PROP(Sequential, SpscQueueMatchesItsModel, ()) { check_against_the_model(kSpscQueue); }
RC_GTEST_PROP(Sequential, UnboundedQueueMatchesItsModel, ()) {
  check_against_the_model(kUnboundedQueue);
}

}  // namespace
}  // namespace sluice::test
