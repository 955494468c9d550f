#include <concurrentqueue/blockingconcurrentqueue.h>

int use_a_queue(int value) {
  moodycamel::BlockingConcurrentQueue<int> queue(1024);
  if (!queue.enqueue(value)) return 0;
  if (!queue.try_enqueue(value)) return 0;
  int first = 0;
  int second = 0;
  queue.wait_dequeue(first);
  return queue.try_dequeue(second) ? first + second : 0;
}
