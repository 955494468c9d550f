#pragma once

// A program's runners, gathered in a collection so that one call starts them all.

#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/collections.hpp>
#include <sluice/coordinator.hpp>
#include <sluice/queue_runner.hpp>

namespace sluice {

/// The name of the collection that runners are in, unless another is given.
inline constexpr std::string_view kQueueRunners = "queue_runners";

namespace detail {

using RunnerEntry = std::weak_ptr<Runner>;

inline std::vector<std::shared_ptr<Runner>> live_runners(const Collections& collections,
                                                         std::string_view name) {
  std::vector<std::shared_ptr<Runner>> runners;
  for (const RunnerEntry& entry : collections.get<RunnerEntry>(name)) {
    if (auto runner = entry.lock()) runners.push_back(std::move(runner));
  }
  return runners;
}

}  // namespace detail

/// Adds `runner`, unless it is there already. It stays the caller's, and leaves the collection when
/// it is destroyed.
inline void add_queue_runner(Collections& collections, QueueRunnerBase& runner,
                             std::string_view name = kQueueRunners) {
  using detail::RunnerEntry;
  const RunnerEntry added = runner.runner_;
  collections.update<RunnerEntry>(name, [&](std::vector<RunnerEntry>& entries) {
    std::erase_if(entries, [](const RunnerEntry& entry) { return entry.expired(); });
    const auto is_same = [&](const RunnerEntry& entry) {
      return !entry.owner_before(added) && !added.owner_before(entry);
    };
    if (std::ranges::none_of(entries, is_same)) entries.push_back(added);
  });
}

/// Starts the collection's runners that have not been started, in the order they were added.
///
/// Exceptions: those of QueueRunner::start(). The coordinator has then been stopped with that
///             error, and every runner of the collection stopped and joined.
inline void start_queue_runners(Collections& collections, Coordinator& coordinator,
                                std::string_view name = kQueueRunners) {
  detail::Runner::start_all(detail::live_runners(collections, name), &coordinator);
}

/// Starts them without a coordinator. An error then stops its own runner, and reaches the others
/// through their queues.
inline void start_queue_runners(Collections& collections, std::string_view name = kQueueRunners) {
  detail::Runner::start_all(detail::live_runners(collections, name), nullptr);
}

/// Describes each of the collection's runners, in the order they were added.
[[nodiscard]] inline std::vector<RunnerDescription> describe_queue_runners(
    const Collections& collections, std::string_view name = kQueueRunners) {
  std::vector<RunnerDescription> descriptions;
  for (const auto& runner : detail::live_runners(collections, name)) {
    descriptions.push_back(runner->describe());
  }
  return descriptions;
}

}  // namespace sluice
