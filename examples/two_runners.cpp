// Two runners of four threads each feed one queue. They are registered in a collection, started
// together, and stopped and joined once the consumer has had enough.

#include <cstdlib>
#include <iostream>
#include <set>

#include <sluice/fifo_queue.hpp>
#include <sluice/runner_collection.hpp>

int main() {
  sluice::FifoQueue<int> queue(16);

  // Threads `first` to `first + 3`, each pushing its own number for ever.
  const auto four_threads = [&](int first) {
    sluice::EnqueueOps ops;
    for (int id = first; id < first + 4; ++id) ops.add([&queue, id] { return queue.push(id); });
    return ops;
  };
  sluice::QueueRunner left(queue, four_threads(0), {.name = "left", .queue_name = "ids"});
  sluice::QueueRunner right(queue, four_threads(4), {.name = "right", .queue_name = "ids"});

  sluice::Collections collections;
  sluice::add_queue_runner(collections, left);
  sluice::add_queue_runner(collections, right);

  sluice::Coordinator coordinator;
  sluice::start_queue_runners(collections, coordinator);

  std::set<int> heard_from;
  while (heard_from.size() < 8) heard_from.insert(queue.pop().value());

  coordinator.request_stop();  // Releases the threads that are waiting for room.
  coordinator.join();

  bool all_stopped = true;
  for (const sluice::RunnerDescription& runner : sluice::describe_queue_runners(collections)) {
    std::cout << runner << '\n';
    all_stopped &= runner.state == sluice::RunnerState::stopped;
  }
  return all_stopped ? EXIT_SUCCESS : EXIT_FAILURE;
}
