#pragma once

// Shorthand for models of a queue of Tracked.

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <vector>

#include <sluice/status.hpp>
#include <sluice/wait.hpp>

#include "model.hpp"

namespace sluice::verify {

using Values = std::vector<int>;

/// An output iterator that keeps the elements' values. It cannot throw, so pops claim whole runs.
struct Collect {
  using difference_type = std::ptrdiff_t;

  Collect& operator*() noexcept { return *this; }
  Collect& operator++() noexcept { return *this; }
  Collect operator++(int) { return *this; }
  Collect& operator=(Tracked&& element) noexcept {
    values->push_back(Tracked(std::move(element)).value());
    return *this;
  }

  Values* values;
};

[[nodiscard]] inline Values sorted(Values values) {
  std::ranges::sort(values);
  return values;
}

/// Also checks that only `ok` takes the value from the caller.
template <class Push>
Status offer(int value, Push push) {
  Tracked element(value);
  const Status status = push(element);
  SLUICE_EXPECT(element.value() == (status == Status::ok ? Tracked::kMovedFrom : value));
  return status;
}

Status try_push(auto& queue, int value) {
  return offer(value, [&](Tracked& element) { return queue.try_push(std::move(element)); });
}

Status push(auto& queue, int value, const Wait& wait = {}) {
  return offer(value, [&](Tracked& element) { return queue.push(std::move(element), wait); });
}

Transferred push_many(auto& queue, const Values& values, const Wait& wait = {}) {
  std::vector<Tracked> batch(values.begin(), values.end());
  const Transferred pushed = queue.push_many(std::move(batch), wait);
  for (std::size_t i = 0; i != values.size(); ++i) {
    // NOLINTNEXTLINE(bugprone-use-after-move): only the elements that went in were moved
    SLUICE_EXPECT(batch[i].value() == (i < pushed.count ? Tracked::kMovedFrom : values[i]));
  }
  return pushed;
}

void fill(auto& queue, const Values& values) {
  for (const int value : values) SLUICE_EXPECT(try_push(queue, value) == Status::ok);
}

inline Status keep(const Result<Tracked>& result, Values& into) {
  if (result) into.push_back(result->value());
  return result.status();
}

/// Pops until the queue ends, and says how it did.
Status drain(auto& queue, Values& into) {
  for (;;) {
    if (const Status status = keep(queue.pop(), into); status != Status::ok) return status;
  }
}

/// For when no other thread is left.
void take_the_rest(auto& queue, Values& into) {
  while (keep(queue.try_pop(), into) == Status::ok) {
  }
}

}  // namespace sluice::verify
