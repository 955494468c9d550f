#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

namespace sluice::testing {

inline ::testing::AssertionResult mentions(const std::string& message,
                                           std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (message.find(part) == std::string::npos) {
      return ::testing::AssertionFailure() << '"' << message << "\" lacks \"" << part << '"';
    }
  }
  return ::testing::AssertionSuccess();
}

/// Whether `call` throws an `Error` whose message has all of `parts`.
template <class Error>
::testing::AssertionResult throws(auto call, std::initializer_list<std::string_view> parts = {}) {
  try {
    static_cast<void>(call());
  } catch (const Error& error) {
    return mentions(error.what(), parts);
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace sluice::testing
