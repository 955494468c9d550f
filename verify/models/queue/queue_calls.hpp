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

template <class Push>
Transferred offer_many(const Values& values, Push push) {
  std::vector<Tracked> batch(values.begin(), values.end());
  const Transferred pushed = push(batch);
  for (std::size_t i = 0; i != values.size(); ++i) {
    SLUICE_EXPECT(batch[i].value() == (i < pushed.count ? Tracked::kMovedFrom : values[i]));
  }
  return pushed;
}

Transferred push_many(auto& queue, const Values& values, const Wait& wait = {}) {
  return offer_many(values, [&](auto& batch) { return queue.push_many(std::move(batch), wait); });
}

Transferred try_push_many(auto& queue, const Values& values) {
  return offer_many(values, [&](auto& batch) { return queue.try_push_many(std::move(batch)); });
}

/// With an `on_drop` that may throw, or with one that may not.
Status push_overwrite(auto& queue, int value, Values& dropped) {
  const auto note = [&](Tracked&& oldest) noexcept {
    dropped.push_back(Tracked(std::move(oldest)).value());
  };
  return offer(value, [&](Tracked& element) {
    if (one_in(2)) return queue.push_overwrite(std::move(element), note);
    return queue.push_overwrite(std::move(element),
                                [&](Tracked&& oldest) { note(std::move(oldest)); });
  });
}

Status commit(auto cell, int value) {
  if (cell) cell.emplace(Tracked(value));
  return cell.commit();
}

void fill(auto& queue, const Values& values) {
  for (const int value : values) SLUICE_EXPECT(try_push(queue, value) == Status::ok);
}

/// For a Result, or a borrowed element.
Status keep(const auto& result, Values& into) {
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
