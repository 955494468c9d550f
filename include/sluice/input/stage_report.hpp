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

/// How one stage of a pipeline has fared so far. Waits that are still under way are included.
struct StageStats {
  std::string name;                          ///< From its options.
  std::size_t threads = 0;                   ///< Those that fill its queue.
  std::size_t capacity = 0;                  ///< Of its queue, in items.
  std::size_t size = 0;                      ///< Items in its queue now.
  double mean_fill = 0;                      ///< From 0 to 1, sampled once a batch.
  std::uint64_t items = 0;                   ///< Handed out in batches; else, put into its queue.
  std::chrono::nanoseconds elapsed{};        ///< From its first activity to its latest.
  std::chrono::nanoseconds producer_wait{};  ///< For room, summed over its threads.
  std::chrono::nanoseconds consumer_wait{};  ///< In the stage's pop(), summed over the callers.
};

/// The stages of a pipeline, in the order they were made. It prints as a table.
struct StageReport {
  std::vector<StageStats> stages;  ///< One for each stage.

  /// The index of the first stage that keeps its consumers waiting, longer than they keep it and
  /// for a tenth of the run. If there is none, the input is keeping up.
  [[nodiscard]] SLUICE_API std::optional<std::size_t> bottleneck() const noexcept;
};

/// Prints the table.
SLUICE_API std::ostream& operator<<(std::ostream& out, const StageReport& report);

namespace detail {

/// A stage, to its report. Exported so that all shared objects agree on its collection's type.
class SLUICE_API Reporting {
 public:
  [[nodiscard]] virtual StageStats stats() const = 0;

 protected:
  ~Reporting() = default;
};

using StageEntry = std::weak_ptr<const Reporting>;

inline std::string stages_of(std::string_view name) { return std::string(name) + "/stages"; }

/// Makes `stage` part of stage_report(collections, name).
inline void add_to_report(Collections& collections, std::string_view name, StageEntry stage) {
  collections.update<StageEntry>(stages_of(name), [&](std::vector<StageEntry>& entries) {
    std::erase_if(entries, [](const StageEntry& entry) { return entry.expired(); });
    entries.push_back(std::move(stage));
  });
}

}  // namespace detail

/// The living stages whose runners are in the collection `name`. Any thread may ask, at any time.
[[nodiscard]] inline StageReport stage_report(const Collections& collections,
                                              std::string_view name = kQueueRunners) {
  StageReport report;
  for (const auto& entry : collections.get<detail::StageEntry>(detail::stages_of(name))) {
    if (const auto stage = entry.lock()) report.stages.push_back(stage->stats());
  }
  return report;
}

}  // namespace sluice
