// Uses the public templates, since most warnings appear only on instantiation. It is never run.

#include <array>
#include <chrono>
#include <coroutine>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <sluice/pollable.hpp>
#include <sluice/records/records.hpp>
#include <sluice/sluice.hpp>

using namespace sluice;
using namespace std::chrono_literals;

template <class... Results>
void use(Results&&... /*results*/) {}

template <class Queue, class T = Queue::value_type>
void use_queue(Queue& queue, std::vector<T>& items) {
  const auto out = std::back_inserter(items);
  use(queue.try_push(T()), queue.push(T(), 1.5s), queue.try_emplace(), queue.emplace());
  use(queue.try_pop(), queue.pop(std::chrono::steady_clock::now()).value());
  use(queue.push_many(std::move(items)), queue.try_pop_many(out, 2));
  use(queue.pop_up_to(out, 2), queue.pop_exactly(out, 2));
  use(queue.size(), queue.capacity(), queue.is_closed(), queue.cause());
  for (T item : queue) use(item);
  queue.close();
  queue.cancel();
}

void use_queues(std::vector<std::int16_t>& numbers, std::vector<std::unique_ptr<int>>& owners) {
  FifoQueue<std::int16_t> fifo(1);
  use_queue(fifo, numbers);
  use(fifo.push_many(numbers));
  ShuffleQueue<std::unique_ptr<int>> pool({.capacity = 2, .min_after_dequeue = 1});
  use_queue(pool, owners);
}

template <class Queue, class T = Queue::value_type>
void use_channel(const std::pair<Sender<Queue>, Receiver<Queue>>& channel, std::vector<T>& items) {
  const auto& [sender, receiver] = channel;
  use(sender.push(T()), sender.try_push_many(std::move(items)), sender.capacity());
  use(receiver.pop(1s), receiver.pop_some(std::back_inserter(items), 2), receiver.empty());
  for (T item : receiver.items(1s)) use(item);

  use(select(in_order, 1s, on_pop(receiver, [](T) {}), on_push(sender, T(), [] {})));
  use(pop_any(std::array{&receiver}), Pollable(receiver).try_pop());

  const auto executor = [](const auto& work) { use(work); };
  const auto await = [](auto awaiter) {
    use(awaiter.await_ready(), awaiter.await_suspend(std::noop_coroutine()),
        awaiter.await_resume());
  };
  await(async_pop(receiver, executor));
  await(async_push(sender, T(), executor));
  async_yield(executor).await_suspend(std::noop_coroutine());
}

void use_channels(std::vector<std::int16_t>& numbers, std::vector<std::unique_ptr<int>>& owners) {
  use_channel(make_channel<SpscQueue<std::int16_t>>(1), numbers);
  use_channel(make_channel<UnboundedQueue<std::unique_ptr<int>>>(), owners);
}

void use_sections(CriticalSection& section, int& value) {
  use(section.execute([] {}, 1s), section.execute([&]() -> int& { return value; }, 1s));
  use(section.try_lock_for(1min), section.try_lock_until(std::chrono::system_clock::now()));
  Guarded<std::string> text(std::in_place, "text");
  text.execute([](auto& string) { string.clear(); });
  use(std::as_const(text).execute([](const auto& string) { return string.size(); }, 1s));
}

void use_runners(FifoQueue<int>& queue, Collections& collections) {
  Coordinator coordinator(ExceptionTypes::of<EndOfInput, std::bad_alloc>());
  coordinator.spawn("worker", [&] { coordinator.stop_on_exception([] {}); });
  const auto push = [&](const std::stop_token& token) { return queue.push(1, token); };
  QueueRunner several(queue, {push, [] {}, [] { return false; }});
  QueueRunner copies(queue, EnqueueOps::copies(2, [&] { return queue.push_many({1, 2}); }));
  collections.add("losses", 0.5);
  use(collections.get<double>("losses"));
}

void use_input(Collections& collections, const std::vector<std::int16_t>& labels) {
  auto names = string_input_producer(collections, {"a", "b"});
  auto rows = slice_input_producer(collections, std::tuple(labels, labels));
  const auto next = [] { return std::optional(1); };
  const auto length = [](const std::string& name) { return name.size(); };
  use(batch(collections, transform_source(names, length), {.batch_size = 2}).pop());
  use(shuffle_batch(collections, rows, {.batch_size = 2}).pop());
  use(parallel_map(collections, names, length, {.capacity_bytes = 1}).items(1s).begin());
  use(parallel_map(collections, names.queue(), [](const auto& name) {
        return name.empty();
      }).pop());
  use(batch_join(collections, Sources(next, next), {.batch_size = 2}));
  use(shuffle_batch_join(collections, Sources(next, next), {.batch_size = 2}));
}

void use_records(const Record& record, const RecordBatch& batch) {
  const std::array<std::uint16_t, 2> pixels{};
  ExampleBuilder builder;
  builder.set_int64_list("a", pixels).set_float_list("b", std::array{0.5});
  builder.set_bytes_list("c", {"text"}).set_raw("d", pixels);

  const ScalarFeature<std::int64_t> scalar{"a"};
  const FixedLenFeature<float> fixed{"b", {1}};
  const VarLenFeature<std::string> variable{"c"};
  const RawFeature<std::uint16_t> raw{"d", {2}};
  use(parse_single_example(record, scalar, fixed, variable, raw));
  use(parse_example(batch, scalar, fixed, variable, raw));
  use(decode_raw<float>("1234"), decode_raw<std::uint8_t>(std::vector<std::string>{"1"}));
  const FixedLenSequenceFeature<float> frames{"e", {2}};
  const VarLenSequenceFeature<std::string> words{"f"};
  use(parse_single_sequence_example(record, frames, scalar), parse_sequence_example(batch, words));
  use(SequenceExampleBuilder().set_int64_steps("e", pixels), stack_padded(std::vector{pixels}));
  use(cast<float>(Tensor<std::int64_t>()), cast<char>(Tensor<float>()));
  use(item_bytes(std::tuple(record, Tensor<std::string>(), Ragged<float>())), item_bytes(batch));
  use(stack(pixels), stack(std::vector<Tensor<float>>()).row(0));
}
