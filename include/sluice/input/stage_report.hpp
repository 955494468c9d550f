#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/collections.hpp>
#include <sluice/platform/compiler.hpp>
#include <sluice/runner_collection.hpp>

namespace sluice {

/// The statistics of one stage of a pipeline. Times include the waits that are still under way.
struct StageStats {
  std::string name;                          ///< From its options.
  std::size_t threads = 0;                   ///< How many threads fill its queue.
  std::size_t capacity = 0;                  ///< How many items its queue can hold.
  std::size_t size = 0;                      ///< Items in its queue now.
  double mean_fill = 0;                      ///< How full it was, 0 to 1, sampled each batch.
  std::uint64_t items = 0;                   ///< Popped in batches; for other stages, pushed.
  std::chrono::nanoseconds elapsed{};        ///< From its first activity to its latest.
  std::chrono::nanoseconds producer_wait{};  ///< Spent waiting for room, by all its threads.
  std::chrono::nanoseconds consumer_wait{};  ///< Spent waiting in its pop(), by all callers.
};

/// The stages of a pipeline, in the order they were made. It prints as a table.
struct StageReport {
  std::vector<StageStats> stages;  ///< One for each stage.

  /// The index of the first stage whose consumers waited for longer than its own threads did on
  /// average, and for over a tenth of the run. If there is none, the input is keeping up.
  [[nodiscard]] SLUICE_API std::optional<std::size_t> bottleneck() const noexcept;
};

/// Prints the table.
SLUICE_API std::ostream& operator<<(std::ostream& out, const StageReport& report);

namespace detail {

/// What a report needs of a stage. Exported, so that all shared objects agree on its typeid.
class SLUICE_API StatsProvider {
 public:
  [[nodiscard]] virtual StageStats stats() const = 0;

 protected:
  ~StatsProvider() = default;
};

using StageEntry = std::weak_ptr<const StatsProvider>;

inline std::string report_collection(std::string_view name) {
  return std::string(name) + "/stages";
}

/// Makes `stage` part of stage_report(collections, name).
inline void add_to_report(Collections& collections, std::string_view name, StageEntry stage) {
  collections.update<StageEntry>(report_collection(name), [&](std::vector<StageEntry>& entries) {
    std::erase_if(entries, [](const StageEntry& entry) { return entry.expired(); });
    entries.push_back(std::move(stage));
  });
}

}  // namespace detail

/// Reports on the living stages whose runners are in the collection `name`. Any thread may ask, at
/// any time.
[[nodiscard]] inline StageReport stage_report(const Collections& collections,
                                              std::string_view name = kQueueRunners) {
  StageReport report;
  for (const auto& entry : collections.get<detail::StageEntry>(detail::report_collection(name))) {
    if (const auto stage = entry.lock()) report.stages.push_back(stage->stats());
  }
  return report;
}

}  // namespace sluice
