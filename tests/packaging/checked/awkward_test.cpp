// What real tests do, and the checker must not trip over.

#include <cstdlib>

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int forks_seen();

namespace {
int closes = 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int close(int fd) { return ++closes, static_cast<int>(syscall(SYS_close, fd)); }

TEST(Awkward, AMockSeesOnlyTheProgramsCalls) { EXPECT_EQ(closes, 0); }

TEST(Awkward, EveryScheduleFollowsItsWorkersFork) { EXPECT_EQ(forks_seen(), 1); }

TEST(Awkward, APlugInFindsTheChecker) { EXPECT_NE(dlopen("./plug_in.so", RTLD_NOW), nullptr); }

TEST(Awkward, LockingAllMemoryTakesNone) { EXPECT_EQ(mlockall(MCL_CURRENT | MCL_FUTURE), 0); }

TEST(Awkward, AStatementDiesInEitherStyle) {
  EXPECT_DEATH(std::abort(), "");
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::_Exit(7), testing::ExitedWithCode(7), "");
}
