// The seam's contracts, on whichever back end the library was built with.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <thread>

#include <gtest/gtest.h>

#include <sluice/detail/util/random.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/platform/wide_multiply.hpp>

#include "../../src/platform/packed_error.hpp"
#include "support/sleeper.hpp"

#if SLUICE_HAS_POSIX
#include <poll.h>
#endif

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using ParkingWord = platform::Atomic<std::uint32_t>;

std::function<Status()> park_while_zero(ParkingWord& word,
                                        platform::TimePoint deadline = platform::kNever) {
  return [&word, deadline] {
    while (word == 0) platform::park(word, 0, deadline);
    return Status::ok;
  };
}

TEST(Parking, AChangedWordOrAPastDeadlineEndsItAtOnce) {
  ParkingWord word{1};
  platform::park(word, 0);
  platform::park(word, 1, platform::now() - 1ms);
  platform::park(word, 1, platform::TimePoint());
  EXPECT_EQ(word, 1U);
}

TEST(Parking, ADeadlineIsReachedWithoutSpinning) {
  ParkingWord word{0};
  int parks = 0;
  for (const auto deadline = platform::now() + 20ms; platform::now() < deadline; ++parks) {
    platform::park(word, 0, deadline);
  }
  EXPECT_LT(parks, 10);
}

TEST(Parking, ADeadlineTooFarForTheSystemStillSleeps) {
  for (const auto deadline : {platform::now() + 50 * 24h, platform::kNever - 1ns}) {
    ParkingWord word{0};
    Sleeper sleeper(park_while_zero(word, deadline));
    word = 1;
    platform::unpark(&word, 1);
    EXPECT_EQ(sleeper.result(), Status::ok);
  }
}

// Every test that uses a Sleeper leans on this: a wake-up that is left out is really missed.
TEST(Parking, ASleeperDoesNotSeeItsWordChangeUntilItIsUnparked) {
  ParkingWord word{0};
  WatchedThread sleeper([&] { platform::park(word, 0); });
  poll_until([&] { return sleeper.asleep(); });
  word = 1;
  std::this_thread::sleep_for(5ms);
  EXPECT_FALSE(sleeper.finished());
  platform::unpark(&word, 1);
  EXPECT_FALSE(sleeper.asleep());
}

TEST(Parking, UnparkReachesItsOwnWordsSleepersAmongOthers) {
  std::array<ParkingWord, 252> words{};  // The first and last share a bay in the portable back end.
  std::deque<Sleeper> crowd;
  Sleeper single(park_while_zero(words.front()));
  for (int i = 0; i < 3; ++i) crowd.emplace_back(park_while_zero(words.back()));
  words.front() = 1;
  platform::unpark(&words.front(), 1);
  EXPECT_EQ(single.result(), Status::ok);
  EXPECT_TRUE(std::ranges::all_of(crowd, &Sleeper::still_waits));
  words.back() = 1;
  platform::unpark(&words.back(), platform::kEveryone);
  for (Sleeper& sleeper : crowd) EXPECT_EQ(sleeper.result(), Status::ok);
}

TEST(Pages, AreZeroedAndMayBeGoneByTheTimeOfAnUnpark) {
  constexpr std::size_t kWords = 5000;
  ParkingWord* const words = platform::map_array<ParkingWord>(kWords);
  ASSERT_NE(words, nullptr);
  EXPECT_TRUE(
      std::ranges::all_of(std::span(words, kWords), [](auto& word) { return word++ == 0; }));
  platform::unmap_array(words, kWords);
  platform::unpark(words, 1);
}

TEST(ThreadNumber, StaysTheSameAndDiffersAmongRunningThreads) {
  std::array<std::size_t, 100> numbers{};
  std::atomic<std::size_t> numbered = 0;
  {
    std::mutex gate;
    std::deque<std::jthread> threads;
    const std::scoped_lock shut(gate);  // Until all are running.
    for (std::size_t& number : numbers) {
      threads.emplace_back([&] {
        number = platform::thread_number();
        ++numbered;
        const std::scoped_lock passing(gate);
        EXPECT_EQ(platform::thread_number(), number);
      });
    }
    poll_until([&] { return numbered == numbers.size(); });
  }
  std::ranges::sort(numbers);
  EXPECT_EQ(std::ranges::adjacent_find(numbers), numbers.end());
}

TEST(SharedLines, AnyMachineCanTakeEitherWay) {
  const bool detected = platform::shared_lines_stall_writes();
  for (const bool stall : {!detected, detected}) {
    platform::assume_shared_lines_stall_writes(stall);
    EXPECT_EQ(platform::shared_lines_stall_writes(), stall);
  }
}

TEST(ThreadIdentity, DiffersAmongRunningThreads) {
  for (const auto identity : {platform::thread_identity, platform::ask_thread_identity}) {
    const void* const own = identity();
    std::jthread([&] { EXPECT_TRUE(identity() != own && identity() != nullptr); }).join();
    EXPECT_TRUE(identity() == own && own != nullptr);
  }
}

template <class Packing>
void expect_to_own_the_error() {
  const auto payload = std::make_shared<int>();
  const std::uintptr_t packed = Packing::pack(std::make_exception_ptr(payload));
  const std::uintptr_t null = Packing::pack(nullptr);
  EXPECT_TRUE(packed != 0 && null != 0 && !Packing::copy(null));
  for (int i = 0; i < 2; ++i) {
    EXPECT_THROW(std::rethrow_exception(Packing::copy(packed)), std::shared_ptr<int>);
  }
  EXPECT_EQ(payload.use_count(), 2);
  Packing::drop(packed);
  Packing::drop(null);
  EXPECT_EQ(payload.use_count(), 1);
}

TEST(PackedError, IsKeptUntilItIsDropped) { expect_to_own_the_error<platform::PackedError>(); }
TEST(PackedError, SoItIsInMicrosoftsWay) { expect_to_own_the_error<platform::BoxedError>(); }

TEST(TakeLine, LosesNoWriteOfAnotherThread) {
  constexpr std::uint64_t kWrites = 100'000;
  std::atomic<std::uint64_t> word = 0;
  std::atomic<bool> done = false;
  std::thread writer([&] {
    for (std::uint64_t i = 0; i < kWrites; ++i) ++word;
    done = true;
  });
  while (!done) platform::dirty_line(&word);
  writer.join();
  EXPECT_EQ(word, kWrites);
}

TEST(WideProduct, IsTheSameByHalves) {
  constexpr std::uint64_t kMost = ~std::uint64_t{0};
  EXPECT_EQ(platform::multiply_by_halves(kMost, kMost).high, kMost - 1);
  EXPECT_EQ(platform::multiply_by_halves(0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9).high,
            0x7641f3080ff92329U);
  detail::Random random(1);
  for (int i = 0; i < 1000; ++i) {
    const std::uint64_t a = random.next();
    const std::uint64_t b = random.next() >> i % 64;
    EXPECT_EQ(platform::multiply_by_halves(a, b).high, platform::multiply_wide(a, b).high);
  }
}

#if SLUICE_HAS_POSIX
TEST(Descriptor, IsReadableFromASignalUntilADrain) {
  const platform::Descriptor descriptor;
  pollfd polled{.fd = descriptor.fd(), .events = POLLIN, .revents = 0};
  for (const unsigned signals : {0U, 1U, 256U, 600U}) {
    for (unsigned i = 0; i < signals; ++i) descriptor.signal();
    EXPECT_EQ(poll(&polled, 1, 0), signals == 0 ? 0 : 1);
    EXPECT_EQ(descriptor.drain(), signals);
    EXPECT_EQ(poll(&polled, 1, 0), 0);
  }
}
#endif

}  // namespace
}  // namespace sluice::test
