#include <algorithm>
#include <memory>

#include <sluice/detail/runners/runner.hpp>
#include <sluice/runner_collection.hpp>

namespace sluice {
namespace {

using RunnerEntry = std::weak_ptr<detail::Runner>;

std::vector<std::shared_ptr<detail::Runner>> live_runners(const Collections& collections,
                                                          std::string_view name) {
  std::vector<std::shared_ptr<detail::Runner>> runners;
  for (const RunnerEntry& entry : collections.get<RunnerEntry>(name)) {
    if (auto runner = entry.lock()) runners.push_back(std::move(runner));
  }
  return runners;
}

}  // namespace

void add_queue_runner(Collections& collections, QueueRunnerBase& runner, std::string_view name) {
  const RunnerEntry added = runner.runner_;
  collections.update<RunnerEntry>(name, [&](std::vector<RunnerEntry>& entries) {
    std::erase_if(entries, [](const RunnerEntry& entry) { return entry.expired(); });
    const auto is_same = [&](const RunnerEntry& entry) {
      return !entry.owner_before(added) && !added.owner_before(entry);
    };
    if (std::ranges::none_of(entries, is_same)) entries.push_back(added);
  });
}

void start_queue_runners(Collections& collections, Coordinator& coordinator,
                         std::string_view name) {
  detail::Runner::start_all(live_runners(collections, name), &coordinator);
}

std::vector<RunnerDescription> describe_queue_runners(const Collections& collections,
                                                      std::string_view name) {
  std::vector<RunnerDescription> descriptions;
  for (const auto& runner : live_runners(collections, name)) {
    descriptions.push_back(runner->describe());
  }
  return descriptions;
}

}  // namespace sluice
