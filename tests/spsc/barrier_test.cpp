// SpscQueue in a sandbox that refuses membarrier(). Linux only.

#include <array>
#include <cerrno>
#include <cstddef>
#include <thread>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "queue/kinds.hpp"
#include "support/sleeper.hpp"

namespace sluice::test {
namespace {

/// To the calling thread, and to the threads and programs that it starts.
bool refuse_the_barrier() {
  std::array<sock_filter, 4> rules{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{rules.size(), rules.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

/// Each side sleeps and is woken; then a third thread closes the queue under a stream.
bool delivers_what_it_accepts(SpscQueue<int>& queue) {
  Sleeper starved([&] { return queue.pop().status(); });
  bool woke = queue.push(0) == Status::ok && starved.result() == Status::ok;
  fill(queue, {1, 2});
  Sleeper stuck([&] { return queue.push(3); });
  woke = queue.pop() && stuck.result() == Status::ok && woke;

  int last = 3;
  std::thread producer([&] {
    while (queue.push(last + 1) == Status::ok) ++last;
  });
  Ints seen;
  std::jthread closer;
  for (const int value : queue) {
    seen.push_back(value);
    if (value == 20) closer = std::jthread([&] { queue.close(); });
  }
  producer.join();
  return woke && seen == sequence(2, last);
}

bool new_queues_work_unaided() {
  bool right = !platform::can_fence_all_threads();
  for (int round = 0; round < 20; ++round) {
    SpscQueue<int> queue(2);
    right &= delivers_what_it_accepts(queue);
  }
  return right;
}

class SpscBarrierDeathTest : public testing::Test {
  void SetUp() override {
    if (prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "no seccomp here, as under an emulator";
    GTEST_FLAG_SET(death_test_style, "threadsafe");  // The child starts the program afresh.
  }
};

TEST_F(SpscBarrierDeathTest, RefusedBeforeTheLibraryStarts) {
  std::thread([] {
    ASSERT_TRUE(refuse_the_barrier());
    EXPECT_EXIT(_exit(new_queues_work_unaided() ? 0 : 1), testing::ExitedWithCode(0), "");
  }).join();
}

TEST_F(SpscBarrierDeathTest, RefusedOnceAQueueReliesOnIt) {
  const auto works = [] {
    SpscQueue<int> queue(2);
    return refuse_the_barrier() && delivers_what_it_accepts(queue) && new_queues_work_unaided();
  };
  EXPECT_EXIT(_exit(works() ? 0 : 1), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace sluice::test
