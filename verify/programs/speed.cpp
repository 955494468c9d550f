// What `scripts/verify --speed` runs under sluice-check: two threads and a queue.

#include <thread>

#include <sluice/fifo_queue.hpp>

int main() {
  sluice::FifoQueue<int> queue(2);
  const std::jthread producer([&] {
    for (int i = 1; i <= 4; ++i) {
      if (queue.push(i) != sluice::Status::ok) return;
    }
    queue.close();
  });
  int sum = 0;
  for (const int item : queue) sum += item;
  return sum == 1 + 2 + 3 + 4 ? 0 : 1;
}
