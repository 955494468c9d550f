// Linux only.

#include <array>
#include <cstdint>
#include <numeric>
#include <stdexcept>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <sluice/channel.hpp>
#include <sluice/pollable.hpp>
#include <sluice/shuffle_queue.hpp>

#include "wait/coroutines.hpp"
#include "wait/helpers.hpp"
#include "wait/own_queue.hpp"

namespace sluice::test {
namespace {

using enum Status;

bool is_readable(const auto& source) {
  pollfd request{source.fd(), POLLIN, 0};
  return poll(&request, 1, 0) == 1;
}

TEST(Pollable, IsReadableAtFirstAndThenOnlyWithAnElementOrTheEnd) {
  for (const Status end : {closed, cancelled}) {
    IntQueue queue(4);
    Pollable source(queue);
    for (int lap = 0; lap < 3; ++lap) {
      EXPECT_TRUE(is_readable(source));
      EXPECT_EQ(source.try_pop().status(), empty);
      EXPECT_EQ(source.try_pop().status(), empty);
      EXPECT_FALSE(is_readable(source));
      put(queue, 1);
      put(queue, 2);
      for (const int value : {1, 2}) {
        EXPECT_TRUE(is_readable(source));
        EXPECT_EQ(source.try_pop().value(), value);
      }
    }
    EXPECT_EQ(source.try_pop().status(), empty);
    end == closed ? queue.close() : queue.cancel();
    EXPECT_TRUE(is_readable(source));
    EXPECT_EQ(source.try_pop().status(), end);
    EXPECT_TRUE(is_readable(source));
  }
}

TEST(Pollable, IsNotReadableForAnElementBelowAFloorOrACloseThatIsIncomplete) {
  ShuffleQueue<int> queue({.capacity = 4, .min_after_dequeue = 2});
  Pollable source(queue);
  EXPECT_EQ(source.try_pop().status(), empty);
  put(queue, 1);
  put(queue, 2);
  EXPECT_FALSE(is_readable(source));
  {
    const auto waiting_push = queue.begin_push();
    queue.close();
    EXPECT_FALSE(is_readable(source));
  }
  EXPECT_TRUE(is_readable(source));
}

TEST(Pollable, IsSignalledOnceForAWholeBurst) {
  OwnQueue queue(100);
  Pollable source(queue);
  EXPECT_EQ(source.try_pop().status(), empty);
  for (int i = 0; i < 100; ++i) put(queue, i);
  for (int i = 0; i < 100; ++i) EXPECT_EQ(source.try_pop().value(), i);
  // Which users must not do. An eventfd gives a count, and a pipe a byte for each signal.
  std::array<std::uint8_t, 128> bytes{};
  const ssize_t size = read(source.fd(), bytes.data(), bytes.size());
  EXPECT_TRUE(size == 1 || (size == 8 && std::accumulate(bytes.begin(), bytes.end(), 0) == 1));
}

TEST(Pollable, TakesNoWakeUpFromAnotherConsumer) {
  IntQueue queue(1);
  Pollable source(queue);
  EXPECT_EQ(source.try_pop().status(), empty);
  Loop loop;
  const AsyncPop other(queue, loop);
  put(queue, 7);
  loop.run();
  EXPECT_EQ(other.value, 7);
  EXPECT_EQ(source.try_pop().status(), empty);
  EXPECT_FALSE(is_readable(source));
}

TEST(Pollable, LeavesNothingBehind) {
  IntQueue queue(1);
  int fd = -1;
  {
    Pollable source(queue);
    fd = source.fd();
    EXPECT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
    EXPECT_EQ(source.try_pop().status(), empty);
  }
  EXPECT_EQ(fcntl(fd, F_GETFD), -1);
  EXPECT_FALSE(queue.elements_event().has_waiters());
}

/// A lost wake-up hangs it.
void stream_through_epoll(std::uint32_t trigger) {
  constexpr int kCount = 1000;
  auto [sender, receiver] = make_channel<IntQueue>(3);
  Pollable source(receiver);
  const int poller = epoll_create1(EPOLL_CLOEXEC);
  epoll_event event{.events = EPOLLIN | trigger, .data = {}};
  ASSERT_EQ(epoll_ctl(poller, EPOLL_CTL_ADD, source.fd(), &event), 0);
  const std::jthread producer([own = std::move(sender)] {
    for (int i = 0; i < kCount; ++i) EXPECT_EQ(own.push(i), ok);
  });

  int received = 0;
  for (Status status = empty; status != closed;) {
    if (epoll_wait(poller, &event, 1, -1) != 1) continue;
    do {
      const Result<int> next = source.try_pop();
      status = next.status();
      if (next) {
        EXPECT_EQ(*next, received++);
      }
    } while (status == ok && trigger == EPOLLET);
  }
  EXPECT_EQ(received, kCount);
  close(poller);
}

TEST(Pollable, LetsOutWhatAnElementsMoveThrows) {
  struct Immovable {
    Immovable() = default;
    Immovable(const Immovable& /*other*/) { throw std::runtime_error("on purpose"); }
  };
  FifoQueue<Immovable> queue(1);
  auto cell = queue.reserve();
  cell.emplace();
  ASSERT_EQ(cell.commit(), Status::ok);
  Pollable source(queue);
  EXPECT_THROW(static_cast<void>(source.try_pop()), std::runtime_error);
}

TEST(Pollable, SuitsLevelTriggeredPollingWithOnePopAnEvent) { stream_through_epoll(0); }
TEST(Pollable, SuitsEdgeTriggeredPolling) { stream_through_epoll(EPOLLET); }

}  // namespace
}  // namespace sluice::test
