// A sensor that must never wait feeds a slow display. When the queue is full its oldest reading is
// dropped, so the display lags by four readings at most, and always gets the last one.

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <thread>

#include <sluice/fifo_queue.hpp>

namespace {

struct Reading {
  int number;
  double celsius;
};

}  // namespace

int main() {
  constexpr int kReadings = 50'000;
  sluice::FifoQueue<Reading> feed(4);

  int dropped = 0;
  std::jthread sensor([&] {
    for (int number = 1; number <= kReadings; ++number) {
      const Reading reading{number, 20 + number % 100 / 50.0};
      if (feed.push_overwrite(reading, [&](Reading) { ++dropped; }) != sluice::Status::ok) break;
    }
    feed.close();
  });

  int shown = 0;
  bool in_order = true;
  Reading latest{};
  for (const Reading reading : feed) {
    in_order &= reading.number > latest.number;
    latest = reading;
    ++shown;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));  // Drawing takes a while.
  }
  sensor.join();

  std::cout << shown << " shown, " << dropped << " dropped, last " << latest.celsius << " C\n";
  const bool accounted_for = shown + dropped == kReadings && latest.number == kReadings;
  return in_order && accounted_for ? EXIT_SUCCESS : EXIT_FAILURE;
}
