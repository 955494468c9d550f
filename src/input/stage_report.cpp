#include <algorithm>
#include <iomanip>
#include <ostream>
#include <sstream>

#include <sluice/input/stage_report.hpp>

namespace sluice {
namespace {

double seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

double producer_wait_per_thread(const StageStats& stage) {
  return seconds(stage.producer_wait) /
         static_cast<double>(std::max<std::size_t>(stage.threads, 1));
}

}  // namespace

std::optional<std::size_t> StageReport::bottleneck() const noexcept {
  double run = 0;
  for (const StageStats& stage : stages) run = std::max(run, seconds(stage.elapsed));
  const auto slow = std::ranges::find_if(stages, [&](const StageStats& stage) {
    return seconds(stage.consumer_wait) > std::max(producer_wait_per_thread(stage), run / 10);
  });
  if (slow == stages.end()) return std::nullopt;
  return static_cast<std::size_t>(slow - stages.begin());
}

std::ostream& operator<<(std::ostream& out, const StageReport& report) {
  int name_width = 5;
  for (const StageStats& stage : report.stages) {
    name_width = std::max(name_width, static_cast<int>(stage.name.size()));
  }
  std::ostringstream table;  // The caller's stream keeps its flags.
  const auto row = [&](const std::string& name, const auto&... cells) {
    table << std::left << std::setw(name_width) << name << std::right;
    ((table << std::setw(12) << cells), ...) << '\n';
  };

  table << std::fixed << std::setprecision(3);
  row("stage", "threads", "items", "stored", "capacity", "mean fill", "blocked s", "starved s");
  for (const StageStats& stage : report.stages) {
    row(stage.name, stage.threads, stage.items, stage.size, stage.capacity,
        std::to_string(static_cast<int>(100 * stage.mean_fill)) + '%',
        producer_wait_per_thread(stage), seconds(stage.consumer_wait));
  }
  const std::optional<std::size_t> slow = report.bottleneck();
  table << "bottleneck: " << (slow ? report.stages[*slow].name : "the consumer; the input keeps up")
        << '\n';
  return out << table.str();
}

}  // namespace sluice
