// A lost wake-up is a deadlock; an acquire that overtakes its release is a data race.

#include <sluice/detail/lock/binary_semaphore.hpp>

#include "model.hpp"

namespace sluice::verify {

SLUICE_MODEL(a_release_wakes_the_waiter_and_shows_it_earlier_writes, .random = 2'000, .bound = 2,
             .reaches = {"sleep"}) {
  detail::BinarySemaphore semaphore;
  platform::Plain<int> written;
  concurrently({[&] { written.write() = 1, semaphore.release(); },
                [&] { SLUICE_EXPECT(semaphore.acquire() == Status::ok && written.read() == 1); }});
  SLUICE_EXPECT(!semaphore.try_acquire());
}

// As a ByteBudget waits for a refund: the count is relaxed, and the permit may be there already.
SLUICE_MODEL(a_release_that_finds_the_permit_there_is_not_lost, .random = 2'000, .bound = 2) {
  detail::BinarySemaphore semaphore;
  platform::Atomic<bool> refunded{false};
  semaphore.release();
  concurrently({[&] { refunded.store(true, std::memory_order_relaxed), semaphore.release(); },
                [&] {
                  while (!refunded.load(std::memory_order_relaxed)) semaphore.acquire();
                }});
}

SLUICE_MODEL(one_waiter_gets_the_permit_and_a_close_wakes_the_others, .random = 5'000,
             .reaches = {"sleep"}) {
  detail::BinarySemaphore semaphore;
  int permits = 0;
  const auto wait = [&] {
    if (semaphore.acquire() != Status::ok) return;
    ++permits;
    semaphore.close();
  };
  concurrently({wait, wait, wait, [&] { semaphore.release(); }});
  SLUICE_EXPECT(permits == 1);
}

}  // namespace sluice::verify
