// An outside program that needs `sluice` and threads. It prints the headers' version and a sum.

#include <cstdio>
#include <thread>

#include <sluice/fifo_queue.hpp>
#include <sluice/version.hpp>

int main() {
  sluice::FifoQueue<int> queue(2);
  const std::jthread producer([&] {
    for (int i = 1; i <= 10 && queue.push(i) == sluice::Status::ok;) ++i;
    queue.close();
  });
  int sum = 0;
  for (const int item : queue) sum += item;
  std::printf("%d.%d.%d %d\n", SLUICE_VERSION_MAJOR, SLUICE_VERSION_MINOR, SLUICE_VERSION_PATCH,
              sum);
}
