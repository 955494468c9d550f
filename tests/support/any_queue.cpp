#include "support/any_queue.hpp"

#include <iterator>
#include <limits>
#include <stdexcept>
#include <utility>
#include <vector>

#include <sluice/fifo_queue.hpp>
#include <sluice/shuffle_queue.hpp>
#include <sluice/spsc_queue.hpp>
#include <sluice/unbounded_queue.hpp>

namespace sluice::test {
namespace {

struct NumberedCause {
  int number;
};

std::exception_ptr cause_numbered(int number) {
  return number == 0 ? nullptr : std::make_exception_ptr(NumberedCause{number});
}

int number_of(const std::exception_ptr& cause) {
  try {
    if (cause) std::rethrow_exception(cause);
  } catch (const NumberedCause& numbered) {
    return numbered.number;
  }
  return 0;
}

struct InQueueCall {
  InQueueCall() { is_in_queue_call.store(true, std::memory_order_relaxed); }
  ~InQueueCall() { is_in_queue_call.store(false, std::memory_order_relaxed); }
};

struct ShapedFifo : FifoQueue<Item> {
  explicit ShapedFifo(const detail::RingShape& shape) : FifoQueue(shape, {}) {}
};

template <class Queue>
class Adapter final : public AnyQueue {
 public:
  template <class... Args>
  explicit Adapter(Args... args) : queue_(args...) {}

  Call perform(const Request& request, const Wait& wait) override {
    Call call{.op = request.op, .asked = is_batch(request.op) ? request.count : 1};
    if (is_push(call.op)) push(call, request.value, wait);
    if (is_pop(call.op)) pop(call, wait);
    if (call.op == Op::close) queue_.close();
    if (call.op == Op::cancel) queue_.cancel(cause_numbered(call.cause = request.value));
    if (call.op == Op::is_closed && queue_.is_closed()) call.status = Status::closed;
    if (call.op == Op::cause) call.cause = number_of(queue_.cause());
    return call;
  }

  Status try_push(Item&& item) override { return queue_.try_push(std::move(item)); }
  Result<Item> try_pop() override { return queue_.try_pop(); }
  [[nodiscard]] std::size_t size() const override { return queue_.size(); }

 private:
  void push(Call& call, int first, const Wait& wait) {
    std::vector<Item> items;
    items.reserve(call.asked);
    for (int value = first; items.size() < call.asked; ++value) items.emplace_back(value);

    const Transferred pushed = offer(call, items, wait);
    call.status = pushed.status;
    for (std::size_t i = 0; i < items.size(); ++i) {
      const int value = first + static_cast<int>(i);
      if (i < pushed.count) call.values.push_back(value);
      if (items[i].value() != (i < pushed.count ? Item::kMovedFrom : value)) {
        throw std::logic_error("a push kept a value it accepted, or damaged one it refused");
      }
    }
  }

  Transferred offer(Call& call, std::vector<Item>& items, const Wait& wait) {
    const InQueueCall inside;
    const Op op = call.op;
    if (op == Op::try_push_many) return queue_.try_push_many(std::move(items));
    if (op == Op::push_many) return queue_.push_many(std::move(items), wait);
    const Status status = op == Op::push_overwrite ? overwrite(items[0], call.dropped)
                          : reserves(op)           ? reserve(op, items[0], wait)
                          : op == Op::push         ? queue_.push(std::move(items[0]), wait)
                                                   : queue_.try_push(std::move(items[0]));
    return {status == Status::ok ? 1U : 0U, status};
  }

  Status overwrite(Item& item, std::vector<int>& dropped) {
    if constexpr (std::same_as<Queue, ShapedFifo>) {
      const auto note = [&](Item&& oldest) { dropped.push_back(Item(std::move(oldest)).value()); };
      if (item.value() % 2 == 0) return queue_.push_overwrite(std::move(item), note);
      return queue_.push_overwrite(std::move(item),  // This one adds before it drops.
                                   [&](Item&& oldest) noexcept { note(std::move(oldest)); });
    }
    throw std::logic_error("only a FifoQueue overwrites");
  }

  Status reserve(Op op, Item& item, const Wait& wait) {
    if constexpr (requires { queue_.reserve(); }) {
      auto cell = op == Op::reserve ? queue_.reserve(wait) : queue_.try_reserve();
      if (!cell) return cell.status();
      cell.emplace(std::move(item));
      const Status status = cell.commit();
      if (status != Status::ok) item = std::move(*cell);
      return status;
    }
    throw std::logic_error("an UnboundedQueue does not reserve");
  }

  void clear(Call& call) {
    call.asked = std::numeric_limits<std::size_t>::max();
    Item::destroyed = &call.values;
    const std::size_t count = queue_.clear();
    Item::destroyed = nullptr;
    if (count != call.values.size()) throw std::logic_error("a clear miscounted its elements");
  }

  void pop(Call& call, const Wait& wait) {
    if (call.op == Op::clear) return clear(call);
    if (!is_batch(call.op)) {
      const Result<Item> result = take_one(call.op, wait);
      call.status = result.status();
      if (result) call.values.push_back(result->value());
      return;
    }
    std::vector<Item> items;
    items.reserve(call.asked);
    const Transferred taken = take(call, std::back_inserter(items), wait);
    if (taken.count != items.size()) throw std::logic_error("a pop miscounted its elements");
    call.status = taken.status;
    for (const Item& item : items) call.values.push_back(item.value());
  }

  Result<Item> take_one(Op op, const Wait& wait) {
    const InQueueCall inside;
    if (op == Op::pop) return queue_.pop(wait);
    if (op == Op::try_pop) return queue_.try_pop();
    const auto item = op == Op::borrow ? queue_.borrow(wait) : queue_.try_borrow();
    return item ? Result<Item>(std::in_place, std::move(*item)) : Result<Item>(item.status());
  }

  Transferred take(const Call& call, auto output, const Wait& wait) {
    const InQueueCall inside;
    if (call.op == Op::try_pop_many) return queue_.try_pop_many(output, call.asked);
    if (call.op == Op::pop_some) return queue_.pop_some(output, call.asked, wait);
    if (call.op == Op::pop_up_to) return queue_.pop_up_to(output, call.asked, wait);
    return queue_.pop_exactly(output, call.asked, wait);
  }

  Queue queue_;
};

}  // namespace

std::unique_ptr<AnyQueue> AnyQueue::make(const QueueConfig& config) {
  if (config.order == Order::any) {
    return std::make_unique<Adapter<ShuffleQueue<Item>>>(ShuffleOptions{
        .capacity = config.capacity, .min_after_dequeue = config.floor, .shards = config.shards});
  }
  if (config.unbounded)
    return std::make_unique<Adapter<UnboundedQueue<Item>>>(QueueOptions{.memory = config.memory});
  if (config.sharing == Sharing::one_each_side) {
    return std::make_unique<Adapter<SpscQueue<Item>>>(config.capacity);
  }
  detail::RingShape shape = detail::RingShape::for_capacity(config.capacity, sizeof(Item));
  if (config.spare != 0) shape = {config.capacity, config.spare, -1};
  return std::make_unique<Adapter<ShapedFifo>>(shape);
}

std::string describe(const QueueConfig& config) {
  if (config.unbounded) return "unbounded";
  std::string text = config.order == Order::fifo ? "FIFO" : "shuffle";
  if (config.sharing == Sharing::one_each_side) text = "single-producer";
  const auto add = [&text](const char* name, std::size_t value) {
    if (value != 0) text.append(", ").append(name).append(" ").append(std::to_string(value));
  };
  add("capacity", config.capacity);
  add("spare cells", config.spare);
  add("floor", config.floor);
  if (config.order == Order::any) add("shards", config.shards);
  return text;
}

}  // namespace sluice::test
