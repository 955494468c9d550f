#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/collections.hpp>
#include <sluice/platform/compiler.hpp>
#include <sluice/runner_collection.hpp>

namespace sluice {

/// How one stage of a pipeline has fared so far. Waits that are still under way are included.
struct StageStats {
  std::string name;
  std::size_t threads = 0;
  std::size_t capacity = 0;
  std::size_t size = 0;                      ///< Items in its queue now.
  double mean_fill = 0;                      ///< From 0 to 1, sampled once a batch.
  std::uint64_t items = 0;                   ///< Handed out in batches; else, put into its queue.
  std::chrono::nanoseconds elapsed{};        ///< From its first activity to its latest.
  std::chrono::nanoseconds producer_wait{};  ///< For room, summed over its threads.
  std::chrono::nanoseconds consumer_wait{};  ///< In the stage's pop(), summed over the callers.
};

/// The stages of a pipeline, in the order they were made. It prints as a table.
struct StageReport {
  std::vector<StageStats> stages;

  /// The index of the first stage that keeps its consumers waiting, longer than they keep it and
  /// for a tenth of the run. If there is none, the input is keeping up.
  [[nodiscard]] SLUICE_API std::optional<std::size_t> bottleneck() const noexcept;
};

SLUICE_API std::ostream& operator<<(std::ostream& out, const StageReport& report);

/// The living stages whose runners are in the collection `name`. Any thread may ask, at any time.
[[nodiscard]] SLUICE_API StageReport stage_report(const Collections& collections,
                                                  std::string_view name = kQueueRunners);

}  // namespace sluice
