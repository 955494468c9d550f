#pragma once

// How the driver runs a model. Everything here is plain data, which crosses from a worker process.

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "engine/engine.hpp"

namespace sluice::verify {

enum class Verdict {
  crash,  ///< The worker died or hung before it had a verdict.
  pass,
  failed_expectation,
  data_race,
  bad_memory,  ///< Used before construction or after destruction, or freed twice.
  leak,
  deadlock,
  livelock,
  missed_path,  ///< No schedule got to one of Options::reaches. Only the driver says so.
};

enum class Access {
  load,
  store,
  update,
  compare_exchange,
  label,       ///< A call of reached().
  inner_call,  ///< A call from one wrapper to another; see Caller.
};

/// A place in the source that a model executed.
struct Site {
  Where at;
  Access access;
  std::memory_order order;
  const char* label;  ///< For reached().
  bool took_effect;   ///< False for a compare-exchange that never succeeded.
  Where caller{};     ///< The call site of the wrapper that contains `at`, if one does.

  [[nodiscard]] bool is_wrapped() const { return caller.line() != 0; }
  /// Where a reader would say that the access is made.
  [[nodiscard]] Where origin() const { return is_wrapped() ? caller : at; }
};

/// One site's memory order, weakened.
struct Mutation {
  Site site;
  std::memory_order weaker;
};

/// One search of one model.
struct Exploration {
  void (*model)() = nullptr;
  /// Tries every schedule with at most this many deviations; without it, draws them at random.
  std::optional<unsigned> bound{};
  std::uint64_t first_seed = 1;
  std::uint64_t max_schedules = 0;
  std::optional<Mutation> mutation{};
};

/// How much of the space of schedules a search has covered.
enum class Extent {
  sampled,       ///< A random search, or a bounded one that stopped early.
  to_the_bound,  ///< Every schedule within the bound.
  exhaustive,    ///< The bound never cut a schedule off.
};

/// The result of an Exploration.
struct Findings {
  static constexpr std::size_t kMostSites = 1024;

  Verdict verdict = Verdict::crash;
  Extent extent = Extent::sampled;
  std::uint64_t schedules = 0;
  std::array<char, 2048> reason{};
  Where failed_at;
  std::size_t site_count = 0;
  std::array<Site, kMostSites> site_storage{};

  [[nodiscard]] std::span<const Site> sites() const { return {site_storage.data(), site_count}; }
};

/// One line of a schedule's history.
struct Event {
  unsigned thread;
  const char* what;
  std::uint64_t value;
  Where at;
};

/// Stops at the first failure, abandoning its threads: call it once in a process.
void explore(const Exploration& exploration, Findings& findings);

/// What happened in the last schedule.
[[nodiscard]] std::span<const Event> last_history();

/// Whether two template instances or translation units mean the same piece of source.
[[nodiscard]] inline bool same_place(Where a, Where b) {
  return a.line() == b.line() && a.column() == b.column() &&
         (a.file_name() == b.file_name() || std::string_view(a.file_name()) == b.file_name());
}

[[nodiscard]] inline bool same_place(const Site& a, const Site& b) {
  return a.order == b.order && a.access == b.access && a.label == b.label &&
         same_place(a.caller, b.caller) && same_place(a.at, b.at);
}

}  // namespace sluice::verify
