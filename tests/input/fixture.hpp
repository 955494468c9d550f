#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sluice/input/input.hpp>

#include "runners/helpers.hpp"

namespace sluice::test {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;
using IntBatches = std::vector<std::vector<int>>;

/// A source of `first` to `end - 1`.
inline auto count(int first, int end) {
  return
      [next = first, end]() mutable { return next < end ? std::optional(next++) : std::nullopt; };
}

inline std::vector<int> joined(const IntBatches& batches) {
  std::vector<int> items;
  for (const auto& batch : batches) items.insert(items.end(), batch.begin(), batch.end());
  return items;
}

inline Strings names(int count) {
  Strings result;
  for (const int i : numbers(count, 100)) result.push_back(std::to_string(i));
  return result;
}

inline auto failing_at(int bad) {
  return [bad](int n) { return n == bad ? throw Broken("bad item") : n; };
}

class Input : public testing::Test {
 protected:
  void start() { start_queue_runners(collections, coordinator); }

  /// Runs the pipeline to its end, which join() must notice by itself.
  template <class Value>
  std::vector<Value> run(InputStage<Value>&& stage) {
    start();
    auto values = drain(stage);
    coordinator.join();
    return values;
  }

  Strings produce(Strings strings, const ProducerOptions& options) {
    return run(string_input_producer(collections, std::move(strings), options));
  }

  Collections collections;
  Coordinator coordinator;
};

}  // namespace sluice::test
