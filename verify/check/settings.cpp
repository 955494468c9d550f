#include "check/settings.hpp"

#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include <unistd.h>

#include "check/report.hpp"

namespace sluice::check {
namespace {

constexpr std::string_view kPrefix = "SLUICE_CHECK_";
constexpr std::uint64_t kHuge = 1'000'000'000'000'000;

void read_setting(const char* entry) {
  const char* const equals = std::strchr(entry, '=');
  if (equals == nullptr || equals[1] == '\0') return;
  const std::string_view name(entry + kPrefix.size(), equals);

  const auto number = [&](std::uint64_t least, std::uint64_t most) {
    char* end = nullptr;
    const std::uint64_t value = std::strtoull(equals + 1, &end, 10);
    if (equals[1] < '0' || equals[1] > '9' || *end != '\0' || value < least || value > most) {
      refuse("%s: expected a whole number from %" PRIu64 " to %" PRIu64, entry, least, most);
    }
    return value;
  };
  const auto needed_for_replay = [&](std::uint64_t value) {
    const std::size_t used = std::strlen(settings.replay_prefix);
    std::snprintf(settings.replay_prefix + used, sizeof settings.replay_prefix - used,
                  "%.*s=%" PRIu64 " ", static_cast<int>(equals - entry), entry, value);
    return value;
  };

  if (name == "SCHEDULES") {
    settings.schedules = number(1, kHuge);
  } else if (name == "REPLAY") {
    settings.replay = number(1, 2 * kHuge);
  } else if (name == "FIRST") {
    settings.first = number(1, kHuge);
  } else if (name == "JOBS") {
    settings.jobs = number(1, Settings::kMostJobs);
  } else if (name == "HISTORY") {
    settings.history = number(1, Settings::kLongestHistory);
  } else if (name == "BOUND") {
    settings.bound = needed_for_replay(number(0, 1'000'000));
  } else if (name == "STEPS") {
    settings.steps = needed_for_replay(number(1, 1'000'000'000));
  } else if (name == "STALL") {
    settings.stall = needed_for_replay(number(0, 1'000'000'000));
  } else {
    refuse(
        "%s: no such setting; there are SCHEDULES, REPLAY, FIRST, JOBS, HISTORY, BOUND, STEPS "
        "and STALL",
        entry);
  }
}

}  // namespace

void read_settings() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with(kPrefix)) read_setting(*entry);
  }
  if (settings.bound && (settings.jobs != 1 || settings.first != 1)) {
    refuse(
        "a bounded search takes its schedules in order, so SLUICE_CHECK_BOUND goes with neither "
        "SLUICE_CHECK_JOBS nor SLUICE_CHECK_FIRST");
  }
}

}  // namespace sluice::check
