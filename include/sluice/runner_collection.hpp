#pragma once

// A program's runners, gathered in a collection so that one call starts them all.

#include <string_view>
#include <vector>

#include <sluice/collections.hpp>
#include <sluice/coordinator.hpp>
#include <sluice/queue_runner.hpp>

namespace sluice {

inline constexpr std::string_view kQueueRunners = "queue_runners";

/// Adds `runner`, unless it is there already. It stays the caller's, and leaves the collection when
/// it is destroyed.
void add_queue_runner(Collections& collections, QueueRunnerBase& runner,
                      std::string_view name = kQueueRunners);

/// Starts the collection's runners that have not been started, in the order they were added.
///
/// Exceptions: those of QueueRunner::start(). The coordinator has then been stopped with that
///             error, and every runner of the collection stopped and joined.
void start_queue_runners(Collections& collections, Coordinator& coordinator,
                         std::string_view name = kQueueRunners);

[[nodiscard]] std::vector<RunnerDescription> describe_queue_runners(
    const Collections& collections, std::string_view name = kQueueRunners);

}  // namespace sluice
