#include <exception>
#include <memory>

#include <gtest/gtest.h>

#include <sluice/detail/error/first_error.hpp>

namespace {

TEST(FirstError, KeepsItsExceptionAliveHoweverOftenItIsRead) {
  const auto payload = std::make_shared<int>();
  sluice::detail::FirstError first;
  first.offer(std::make_exception_ptr(payload));
  for (int reading = 0; reading < 2; ++reading) {
    ASSERT_TRUE(first.get());
    ASSERT_EQ(payload.use_count(), 2);
  }
  first.reset();
  EXPECT_EQ(payload.use_count(), 1);
}

}  // namespace
