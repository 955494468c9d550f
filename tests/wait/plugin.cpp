// A shared object for system_calls_test.cpp to load, wait in, and unload.

#include <poll.h>

#include <sluice/fifo_queue.hpp>
#include <sluice/pollable.hpp>

extern "C" [[gnu::visibility("default")]] void pop_one(sluice::FifoQueue<int>& queue) {
  static_cast<void>(queue.pop());
}

extern "C" [[gnu::visibility("default")]] void poll_for_one(sluice::FifoQueue<int>& queue) {
  sluice::Pollable source(queue);
  pollfd readable{.fd = source.fd(), .events = POLLIN, .revents = 0};
  while (!source.try_pop()) poll(&readable, 1, -1);
}
