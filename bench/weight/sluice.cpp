// The least use of a queue. moodycamel.cpp is the same, and report/weight.py compiles both.

#include <sluice/fifo_queue.hpp>

int use_a_queue(int value) {
  sluice::FifoQueue<int> queue(1024);
  if (queue.push(value) != sluice::Status::ok) return 0;
  if (queue.try_push(value) != sluice::Status::ok) return 0;
  const sluice::Result<int> first = queue.pop();
  const sluice::Result<int> second = queue.try_pop();
  return first && second ? *first + *second : 0;
}
