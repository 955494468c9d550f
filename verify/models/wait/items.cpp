#include <stop_token>

#include "queues.hpp"

namespace sluice::verify {

// Element 2 is stored at the stop, unless it has been taken. A pop under way may take one more.
SLUICE_MODEL(a_stopped_loop_ends_although_elements_flow, .random = 3'000, .bound = 2,
             .reaches = {"sleep", "drained"}) {
  TrackedQueue queue(4);
  std::stop_source stop;
  put(queue, 1);
  const auto produce = [&] {
    put(queue, 2);
    platform::request_stop(stop);
    for (int value = 3; value <= 5; ++value) put(queue, value);
  };
  platform::Thread producer;
  int last = 0;
  Status end = Status::ok;
  try {
    for (const Tracked& item : queue.items(stop.get_token())) {
      SLUICE_EXPECT(item.value() == ++last);
      if (last == 1) producer = platform::Thread(produce);
    }
  } catch (const StatusError& error) {
    end = error.status();
  }
  producer.join();
  SLUICE_EXPECT(end == Status::stopped && last <= 3);
  SLUICE_EXPECT(value_or_zero(queue.try_pop()) == last + 1);
  if (last == 2) reached("drained");
}

}  // namespace sluice::verify
