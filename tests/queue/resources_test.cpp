// Memory and system calls. In a program that has counted_new.cpp.

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <iterator>
#include <new>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <utility>

#ifdef __linux__
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include <sluice/critical_section.hpp>
#include <sluice/select.hpp>

#include "../../examples/audio_effect.hpp"
#include "queue/kinds.hpp"
#include "support/counted_new.hpp"
#include "support/counting_resource.hpp"
#include "support/sleeper.hpp"
#include "wait/coroutines.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;

SLUICE_TYPED_SUITE(Resources, Kinds);
SLUICE_TYPED_SUITE(BoundedResources, BoundedKinds);

/// Each call that need not wait, for many laps of an empty queue of capacity 4.
bool make_every_call(auto& queue) {
  std::array batch{1, 2, 3};
  bool as_expected = true;
  for (int lap = 0; lap < 100; ++lap) {
    as_expected &= queue.try_push(1) == Status::ok && queue.push_many(batch).count == 3 &&
                   queue.try_push(1) == Status::full && queue.size() == 4 && queue.try_pop() &&
                   queue.push(1, 1h) == Status::ok && queue.pop() &&
                   queue.pop_exactly(batch.data(), 1).count == 1 &&
                   queue.pop_up_to(batch.data(), 1).count == 1 &&
                   queue.try_pop_many(batch.data(), 3).count == 1 && !queue.try_pop();
  }
  return as_expected;
}

TYPED_TEST(BoundedResources, OnlyTheConstructorAllocates) {
  const auto cause = std::make_exception_ptr(std::runtime_error("broken"));
  const std::stop_source stop;
  auto queue = make_queue<TypeParam>(4);
  const std::size_t before = bytes_allocated;
  EXPECT_TRUE(make_every_call(queue));
  EXPECT_EQ(queue.pop({5ms, stop.get_token()}).status(), Status::timeout);
  EXPECT_EQ(queue.push_many(std::array<int, 5>{}, {5ms, stop.get_token()}).status, Status::timeout);
  queue.cancel(cause);
  queue.close();
  EXPECT_TRUE(queue.cause() == cause);
  EXPECT_EQ(bytes_allocated, before);
}

TEST(WaitResources, NeitherASelectNorAnyNumberOfSleepersAllocates) {
  FifoQueue<int> input(1);
  FifoQueue<int> output(1);
  fill(output, {1});
  std::stop_source stop;
  const auto wait_in_every_way = [&] {
    const Wait wait(stop.get_token());
    const std::array<char, 100> large{};
    const std::size_t before = bytes_allocated;
    const bool all_ended =
        !select(wait, on_pop(input, [large](int) { (void)large; }), on_push(output, 2, [] {})) &&
        !pop_any({&input, &input}, 1ms) && !input.pop(1ms);
    EXPECT_EQ(bytes_allocated, before);
    return all_ended ? Status::stopped : Status::ok;
  };
  std::array<std::optional<Sleeper>, 12> sleepers;  // More than an event has room for in itself.
  for (auto& sleeper : sleepers) sleeper.emplace(wait_in_every_way);
  const std::size_t before = bytes_allocated;
  stop.request_stop();
  EXPECT_EQ(bytes_allocated, before);
  for (auto& sleeper : sleepers) EXPECT_EQ(sleeper->result(), Status::stopped);
}

TEST(SectionResources, NeitherEnteringNorSleepingAllocates) {
  const std::stop_source stop;
  CriticalSection section;
  const auto allocated_by = [](const auto& call) {
    const std::size_t before = bytes_allocated;
    call();
    return bytes_allocated - before;
  };
  EXPECT_EQ(allocated_by([&] { section.lock(); }), 0U);
  Sleeper waiter([&] {
    Status status{};
    EXPECT_EQ(allocated_by([&] { status = section.execute([] {}, stop.get_token()); }), 0U);
    return status;
  });
  EXPECT_EQ(allocated_by([&] { section.unlock(); }), 0U);
  EXPECT_EQ(waiter.result(), Status::ok);
}

TYPED_TEST(Resources, AVectorThatCannotGrowCostsABatchPopNoElement) {
  auto queue = make_queue<TypeParam>(8);
  Ints taken;
  const auto starved = [&] { return next_allocation_fails = true, std::back_inserter(taken); };
  EXPECT_THROW((void)queue.pop_up_to(starved(), 2, 1ms), std::bad_alloc);  // Before it waits.
  fill(queue, sequence(1, 8));
  EXPECT_THROW((void)queue.try_pop_many(starved(), 2), std::bad_alloc);
  EXPECT_THROW((void)queue.pop_up_to(starved(), 2), std::bad_alloc);
  EXPECT_THROW((void)queue.pop_exactly(starved(), 2), std::bad_alloc);
  EXPECT_EQ(TypeParam::in_order(drain(queue, taken)), sequence(1, 8));
}

template <class Kind, std::size_t kSize>
void expect_memory_within_bounds() {
  constexpr std::size_t kSmallConstant = 4096;
  for (const std::size_t capacity : {1U, 2U, 3U, 63U, 65U, 1000U, 1025U, 4097U}) {
    SCOPED_TRACE(testing::Message() << capacity << " elements of " << kSize << " bytes");
    const std::size_t before = bytes_allocated;
    const auto queue = make_queue<Kind, std::array<char, kSize>>(capacity);
    const std::size_t used = bytes_allocated - before + sizeof queue;
    const std::size_t nominal = capacity * (kSize + 8);
    EXPECT_GE(used, capacity * kSize);
    EXPECT_LE(used, (capacity < 1000 ? 2 * nominal : nominal + nominal / 4) + kSmallConstant);
  }
}

TYPED_TEST(BoundedResources, MemoryIsCloseToTheElementsPlusAWordEach) {
  expect_memory_within_bounds<TypeParam, 1>();
  expect_memory_within_bounds<TypeParam, 8>();
  expect_memory_within_bounds<TypeParam, 4000>();
}

TYPED_TEST(Resources, AllStorageComesFromTheMemoryResourceAndGoesBack) {
  const Ints values = sequence(1, 5000);
  Ints out(values.size());
  CountingResource memory;
  const std::size_t before = bytes_allocated;
  {
    auto queue = make_queue<TypeParam>(values.size(), {.memory = &memory});
    EXPECT_EQ(queue.push_many(values).status, Status::ok);
    EXPECT_GE(memory.held(), values.size() * sizeof(int));
    EXPECT_EQ(queue.pop_exactly(out.data(), out.size() / 2).status, Status::ok);
  }
  EXPECT_EQ(memory.held(), 0U);
  EXPECT_EQ(bytes_allocated, before);
}

TYPED_TEST(BoundedResources, ASmallQueueIsSmallAndNeedsNoSpecialAlignment) {
  const std::size_t before = bytes_allocated;
  const auto queue = make_queue<TypeParam>(1);
  EXPECT_LE(bytes_allocated - before + sizeof queue, 1500U);
  static_assert(alignof(decltype(queue)) <= alignof(std::max_align_t));
  static_assert(alignof(UnboundedQueue<int>) <= alignof(std::max_align_t));
}

TEST(RealTime, IsRefusedByAnUnboundedQueue) {
  EXPECT_THROW(UnboundedQueue<int>({.real_time = true}), std::invalid_argument);
}

#ifdef __linux__
/// Has the kernel kill this process at any of this thread's system calls, but for reading the clock
/// or its counters, and exiting.
[[noreturn]] void run_without_system_calls(const std::function<bool()>& body) {
  std::array<sock_filter, 6> rules{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrusage, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{rules.size(), rules.data()};
  prctl(PR_SET_DUMPABLE, 0);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const bool passed = prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 && body();
  for (;;) syscall(SYS_exit_group, passed ? 0 : 1);
}

TYPED_TEST(BoundedResources, NoSystemCallWhenNobodySleeps) {
  if (prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "no seccomp here, as under an emulator";
  auto queue = make_queue<TypeParam>(4);
  // Sleepers that have come and gone, woken or not, must leave no trace.
  EXPECT_EQ(queue.pop(5ms).status(), Status::timeout);
  Sleeper producer([&] { return queue.push_many(sequence(1, 5)).status; });
  EXPECT_TRUE(queue.pop());
  EXPECT_EQ(producer.result(), Status::ok);
  drain(queue);

  const auto use_and_close = [&] {
    const bool used = make_every_call(queue) && !queue.pop(0s);
    if (!std::same_as<TypeParam, Spsc>) queue.close();  // There it fences for the producer.
    return used;
  };
  EXPECT_EXIT(run_without_system_calls(use_and_close), testing::ExitedWithCode(0), "");
  const auto sleep = [&] { return !queue.pop(1h); };
  EXPECT_EXIT(run_without_system_calls(sleep), testing::KilledBySignal(SIGSYS), "");
}

TYPED_TEST(BoundedResources, NoSystemCallWhenHandlesHoldEveryCell) {
  if (prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "no seccomp here, as under an emulator";
  auto queue = make_queue<TypeParam>(1);
  const auto run_out_and_recover = [&] {
    std::array<typename decltype(queue)::Borrowed, 64> held;
    for (auto* next = held.data(); queue.try_push(1) == Status::ok;) *next++ = queue.try_borrow();
    const bool ran_out = queue.empty();
    held.front().reset();
    return ran_out && queue.try_push(1) == Status::ok;
  };
  EXPECT_EXIT(run_without_system_calls(run_out_and_recover), testing::ExitedWithCode(0), "");
}

TYPED_TEST(BoundedResources, InRealTimeNotEvenTheEndMakesASystemCall) {
  if (prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "no seccomp here, as under an emulator";
  auto queue = make_queue<TypeParam>(4, {.real_time = true});
  const auto use_and_close = [&] {
    const bool used = make_every_call(queue);
    queue.close();
    return used && queue.try_push(1) == Status::closed && !queue.try_pop();
  };
  EXPECT_EXIT(run_without_system_calls(use_and_close), testing::ExitedWithCode(0), "");
}

#ifdef SLUICE_TEST_WITHOUT_SANITIZER  // Its shadow memory has pages to fault in too.
[[noreturn]] void play_without_the_system(const QueueOptions& options) {
  static AudioEffect::Block input;
  static AudioEffect::Block output;
  const auto faults_and_bytes_in = [](AudioEffect& effect, int blocks) {
    rusage before{};
    rusage after{};
    const std::size_t allocated = bytes_allocated;
    getrusage(RUSAGE_THREAD, &before);
    while (blocks != 0) blocks -= effect.callback(input, output) ? 1 : 0;
    getrusage(RUSAGE_THREAD, &after);
    return std::pair(after.ru_minflt - before.ru_minflt, bytes_allocated - allocated);
  };
  AudioEffect rehearsal;  // It brings in the code and the stack.
  AudioEffect effect(options);
  run_without_system_calls([&] {
    faults_and_bytes_in(rehearsal, 100);
    const auto [faults, bytes] = faults_and_bytes_in(effect, 100);
    return faults == 0 && bytes == 0;
  });
}

TEST(RealTime, AnAudioCallbackMakesNoAllocationPageFaultOrSystemCall) {
  if (prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "no seccomp here, as under an emulator";
  EXPECT_EXIT(play_without_the_system({.real_time = true}), testing::ExitedWithCode(0), "");
}
#endif

/// An executor that holds one piece of work without allocating.
struct OneSlotExecutor {
  template <class Work>
  void operator()(Work work) const {
    static std::optional<Work> slot;
    slot.emplace(std::move(work));
    run = [] {
      const Work taken = *slot;
      slot.reset();
      taken();
    };
  }
  static inline void (*run)() = nullptr;
};

// With no allocation and no mmap(), its wait list cannot have grown.
TEST(WaitResources, ACoroutineThatIsBeatenToEveryElementTakesNoMoreMemory) {
  if (prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "no seccomp here, as under an emulator";
  FifoQueue<int> queue(1);
  const auto pop = [&]() -> Task { (void)co_await async_pop(queue, OneSlotExecutor()); };
  const Task task = pop();
  const auto beat_it = [&](int times) {
    const std::size_t before = bytes_allocated;
    for (int i = 0; i < times; ++i) {
      if (queue.try_push(i) != Status::ok || !queue.try_pop()) return false;
      std::exchange(OneSlotExecutor::run, nullptr)();
    }
    return !task.done() && bytes_allocated == before;
  };
  EXPECT_TRUE(beat_it(2));  // UBSan makes system calls when it first meets a virtual call.
  EXPECT_EXIT(run_without_system_calls([&] { return beat_it(1'000'000); }),
              testing::ExitedWithCode(0), "");
}
#endif

}  // namespace
}  // namespace sluice::test
