#pragma once

#include <algorithm>
#include <chrono>
#include <exception>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

namespace sluice::test {

struct Broken : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline std::exception_ptr broken(const char* what) { return std::make_exception_ptr(Broken(what)); }

/// The message of the `Error` that `body` throws.
template <class Error = Broken>
std::string thrown_by(auto body) {
  try {
    static_cast<void>(body());
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

/// What is printed on standard error while `body` runs.
std::string stderr_of(auto body) {
  testing::internal::CaptureStderr();
  body();
  return testing::internal::GetCapturedStderr();
}

inline testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << text << "\" does not mention \"" << part << '"';
}

/// Returns once `condition` holds. If it never does, the test times out.
void await(auto condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

/// `count` numbers from `first` up.
inline std::vector<int> numbers(int count, int first = 0) {
  std::vector<int> result(static_cast<std::size_t>(count));
  std::iota(result.begin(), result.end(), first);
  return result;
}

template <class T>
std::vector<T> sorted(std::vector<T> items) {
  std::ranges::sort(items);
  return items;
}

/// Everything that a queue or a stage yields.
template <class Queue>
auto drain(Queue& queue) {
  std::vector<typename Queue::value_type> values;
  for (auto value : queue) values.push_back(std::move(value));
  return values;
}

}  // namespace sluice::test
