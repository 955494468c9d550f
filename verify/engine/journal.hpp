#pragma once

// What an exploration has done: the sites that it executed, and the events of its latest schedule.

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "engine/explore.hpp"
#include "engine/history.hpp"

namespace sluice::verify {

/// Never allocates, because during a simulation the heap belongs to the model.
class Journal {
 public:
  void open(Findings& findings, const std::optional<Mutation>& mutation) {
    findings_ = &findings;
    mutation_ = mutation;
  }

  void begin_schedule(std::uint64_t schedule) {
    findings_->schedules = schedule;
    history_.clear();
  }
  [[nodiscard]] std::uint64_t schedule() const { return findings_->schedules; }

  /// Records that `site` was executed, and returns its entry.
  Site& visit(const Site& site) {
    for (std::size_t hash = site.origin().line() * 61 + site.origin().column();; ++hash) {
      Site*& known = site_index_[hash % site_index_.size()];
      if (known == nullptr) known = &(findings_->site_storage.at(findings_->site_count++) = site);
      if (same_place(*known, site)) return *known;
    }
  }

  /// The order in the source, or the weaker one if `site` is the mutation's.
  [[nodiscard]] std::memory_order order_of(const Site& site) const {
    return mutation_ && same_place(mutation_->site, site) ? mutation_->weaker : site.order;
  }

  void add(const Event& event) { history_.add(event); }
  [[nodiscard]] std::span<const Event> events() { return history_.latest(); }

  /// Relacy does not return from an access that fails, so call this before each.
  void set_failure_position(Where at) { findings_->failed_at = at; }
  void set_failure_reason(std::string_view why) {
    why.copy(findings_->reason.data(), findings_->reason.size() - 1);
  }

 private:
  Findings* findings_ = nullptr;
  std::optional<Mutation> mutation_;
  std::array<Site*, 4 * Findings::kMostSites> site_index_{};
  History<Event, std::bit_ceil(std::size_t{3} * kLivelockSteps)> history_;
};

/// One for the process, as Relacy's own state is.
inline constinit Journal journal;

}  // namespace sluice::verify
