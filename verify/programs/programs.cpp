// sluice as it ships, under sluice-check: the Linux back end, the real sizes and spin counts, the
// handling of contention, and the input pipeline. No model sees those. In each twin it is the
// program that has a fault, which shows that the search gets as far as it must.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include <poll.h>

#include <sluice/input/input.hpp>
#include <sluice/pollable.hpp>
#include <sluice/sluice.hpp>

#include "guide_thread_pool.hpp"
#include "twins.hpp"

namespace programs {

using namespace std::chrono_literals;
using namespace sluice;
using twins::concurrently;
using twins::expect;

// The guide's programs, cut down.

TWINS(the_guides_thread_pool, "data race") {
  std::atomic<int> done = 0;
  int plain = 0;
  {
    ThreadPool pool(2);
    for (int i = 0; i != 3; ++i) pool.submit([&] { ++done, faulty && ++plain; });
  }
  expect(done == 3);
}

TWINS(the_guides_failing_stage, "abort") {
  const std::vector<std::string> input = {"1", "2", "three", "4"};
  FifoQueue<std::string> lines(1);
  FifoQueue<int> numbers(2);
  QueueRunner reader(lines, [&, next = input.begin()]() mutable {
    return next == input.end() ? Status::closed : lines.push(*next++);
  });
  QueueRunner parser(numbers, [&] { return numbers.push(std::stoi(lines.pop().value())); });
  Coordinator coordinator;
  reader.start(coordinator);
  parser.start(coordinator);

  int sum = 0;
  try {
    for (const int number : numbers) {
      sum += number;
      expect(!faulty || !coordinator.should_stop());  // The error may overtake the elements.
    }
  } catch (const std::invalid_argument&) {
    try {
      coordinator.join();
    } catch (const std::invalid_argument&) {
      return expect(sum == 3);
    }
  }
  expect(false);
}

/// With rows in memory for the files.
TWINS(the_guides_training_loop, "data race") {
  const std::vector<int> labels{1, 2, 4};
  int parsed = 0;
  Collections collections;
  auto rows = slice_input_producer(collections, std::tie(labels), {.num_epochs = 2});
  auto records = transform_source(rows, [&](std::tuple<int> row) {
    if (faulty) ++parsed;
    return std::get<0>(row);
  });
  auto batches = shuffle_batch(collections, records,
                               {.batch_size = 2, .num_threads = 2, .min_after_dequeue = 2});
  Coordinator coordinator;
  start_queue_runners(collections, coordinator);

  int sum = 0;
  for (const std::vector<int>& batch : batches) sum += std::reduce(batch.begin(), batch.end());
  twins::use(stage_report(collections));
  expect(sum == 14);
}

// The rest of the input pipeline.

TWINS(a_parallel_map_keeps_the_order_and_stops_anywhere, "data race") {
  int mapped = 0;
  Collections collections;
  auto names = string_input_producer(collections, {"1", "2", "3"}, {.shuffle = false});
  const auto parse = [&](const std::string& name) { return faulty && ++mapped, std::stoi(name); };
  auto numbers = parallel_map(collections, names, parse, {.num_threads = 2, .capacity = 2});
  auto batches = batch(collections, numbers, {.batch_size = 2, .capacity = 2});
  Coordinator coordinator;
  start_queue_runners(collections, coordinator);
  expect(batches.pop().value() == std::vector{1, 2} && batches.pop().value() == std::vector{3, 1});
}

// The queues, with their real sizes and spins, on futexes.

/// Each element is a pointer to plain data, which the queue must hand over. The twin does not
/// close.
void stream(auto& queue, int producers, int consumers, int each, bool faulty) {
  std::atomic<int> sum = 0;
  {
    std::vector<std::jthread> consuming;
    for (int i = 0; i != consumers; ++i) {
      consuming.emplace_back([&] {
        for (auto&& item : queue) sum.fetch_add(*item, std::memory_order_relaxed);
      });
    }
    std::vector<std::jthread> producing;
    for (int i = 0; i != producers; ++i) {
      producing.emplace_back([&] {
        for (int n = 1; n <= each; ++n) expect(queue.push(std::make_unique<int>(n)) == Status::ok);
      });
    }
    producing.clear();
    if (!faulty) queue.close();
  }
  expect(sum == producers * each * (each + 1) / 2);
}

using Item = std::unique_ptr<int>;

TWINS(contended_fifo_calls_back_off_and_sleep, "waits on a futex") {
  FifoQueue<Item> queue(2);
  stream(queue, 2, 2, 3, faulty);
}

/// Long enough to lap the spare slots, and for each side to try a batching delay.
TWINS(a_long_stream_laps_a_fifo, "waits on a futex") {
  FifoQueue<Item> queue(4);
  stream(queue, 1, 1, 100, faulty);
}

TWINS(an_spsc_sleeper_fences_with_membarrier, "waits on a futex") {
  SpscQueue<Item> queue(2);
  stream(queue, 1, 1, 24, faulty);
}

TWINS(a_shuffle_queue_keeps_every_element, "waits on a futex") {
  ShuffleQueue<Item> queue({.capacity = 3, .min_after_dequeue = 1});
  stream(queue, 2, 2, 3, faulty);
}

TWINS(an_unbounded_queue_crosses_segments, "waits on a futex") {
  struct Large {  // Only a few fit in a segment.
    Large(Item own) : item(std::move(own)) {}
    Large(Large&& other) noexcept : item(std::move(other.item)) {}
    int operator*() const { return *item; }
    Item item;
    std::byte padding[8192];
  };
  UnboundedQueue<Large> queue;
  stream(queue, 2, 2, 5, faulty);
}

TWINS(cells_are_filled_and_read_in_place, "data race") {
  FifoQueue<int> queue(1);
  concurrently(
      [&] {
        for (int i = 1; i <= 3; ++i) {
          auto cell = queue.reserve();
          int& item = cell.emplace(i);
          expect(cell.commit() == Status::ok);
          if (faulty) item = i;
        }
      },
      [&] {
        for (int i = 1; i <= 3; ++i) expect(*queue.borrow() == i);
      });
}

TWINS(timeouts_and_stops_lose_no_element, "DEADLINE") {
  FifoQueue<int> queue(1);
  std::atomic<int> taken = 0;
  {
    const std::jthread stoppable(
        [&](const std::stop_token& token) { taken += bool(queue.pop(token)); });
    concurrently([&] { taken += bool(queue.pop(1ms)); },
                 [&] { expect(queue.push(1) == Status::ok); });
  }
  expect(taken + (faulty ? 0 : static_cast<int>(queue.size())) == 1);
}

TWINS(a_pollable_signals_its_eventfd, "error: T1 blocks on a file descriptor") {
  FifoQueue<int> queue(1);
  Pollable source(queue);
  concurrently(
      [&] {
        int sum = 0;
        for (pollfd readable{source.fd(), POLLIN, 0}; poll(&readable, 1, -1) == 1;) {
          const Result<int> item = source.try_pop();
          if (item.status() == Status::closed) break;
          if (item) sum += *item;
        }
        expect(sum == 3);
      },
      [&] {
        expect(queue.push(1) == Status::ok && queue.push(2) == Status::ok);
        if (!faulty) queue.close();
      });
}

TWINS(select_drains_two_channels, "waits on a futex") {
  auto [first_sender, first] = make_channel<FifoQueue<int>>(1);
  auto [second_sender, second] = make_channel<SpscQueue<int>>(1);
  const auto kept = faulty ? first_sender : decltype(first_sender)();
  const auto send = [](const auto& sender) {
    expect(sender.push(1) == Status::ok && sender.push(2) == Status::ok);
  };
  const std::jthread one(send, std::move(first_sender)), other(send, std::move(second_sender));
  int sum = 0;
  const auto add = [&](int number) { sum += number; };
  while (select(on_pop(first, add), on_pop(second, add))) {
  }
  expect(sum == 6);
}

TWINS(a_critical_section_spins_and_sleeps, "data race") {
  CriticalSection section;
  int count = 0;
  const auto add = [&] {
    for (int i = 0; i != 2; ++i) section.execute([&] { std::this_thread::yield(), ++count; });
  };
  concurrently(add, add, [&] { add(), expect(!faulty || count > 0); });
  expect(count == 6);
}

}  // namespace programs
