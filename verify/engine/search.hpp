#pragma once

// The ways of going through the schedules of a model or a program. None allocates, because the heap
// belongs to what is being checked.

#include <array>
#include <bit>
#include <cstdint>

#include <sluice/detail/util/random.hpp>

#include "engine/explore.hpp"

namespace sluice::verify {

/// One bit a thread.
using ThreadSet = std::uint64_t;

[[nodiscard]] inline ThreadSet only(unsigned thread) { return ThreadSet{1} << thread; }

[[nodiscard]] inline unsigned size_of(ThreadSet set) {
  return static_cast<unsigned>(std::popcount(set));
}

[[nodiscard]] inline unsigned nth_of(ThreadSet set, unsigned n) {
  for (; n != 0; --n) set &= set - 1;
  return static_cast<unsigned>(std::countr_zero(set));
}

/// The threads that may take the next step. Picking from `preempting` is a deviation.
struct Candidates {
  ThreadSet by_default;
  ThreadSet preempting;
  bool follows_a_yield;
};

/// Makes every choice in a schedule. engine.hpp describes choose(), one_in() and deviate().
class Search {
 public:
  virtual ~Search() = default;

  virtual void begin_schedule() = 0;
  /// False if there is no further schedule.
  virtual bool end_schedule() = 0;
  [[nodiscard]] virtual Extent extent() const = 0;

  virtual unsigned choose(unsigned count) = 0;
  virtual bool one_in(unsigned odds) = 0;
  virtual bool deviate(unsigned odds) = 0;
  /// The thread that takes the next step.
  virtual unsigned pick(Candidates candidates) = 0;
};

/// A schedule depends on its seed alone. Switching threads at every step would almost never leave
/// one stalled for a whole lap of a ring, so each schedule draws how long threads tend to run and
/// which of them tend to be passed over.
template <unsigned kThreads>
class RandomSearch final : public Search {
 public:
  explicit RandomSearch(std::uint64_t first_seed) : next_seed_(first_seed) {}

  void begin_schedule() override {
    random_ = detail::Random(next_seed_++);
    run_length_ = 2U << choose(5);
    for (unsigned& weight : weights_) weight = draw_weight();
  }
  bool end_schedule() override { return true; }
  [[nodiscard]] Extent extent() const override { return Extent::sampled; }

  unsigned choose(unsigned count) override { return static_cast<unsigned>(random_.below(count)); }
  bool one_in(unsigned odds) override { return choose(odds) == 0; }
  bool deviate(unsigned odds) override { return one_in(odds); }

  unsigned pick(Candidates candidates) override {
    const unsigned odds = candidates.follows_a_yield ? 3 : run_length_;
    const bool preempt = candidates.preempting != 0 && one_in(odds);
    return weighted(preempt ? candidates.preempting : candidates.by_default);
  }

 private:
  unsigned draw_weight() { return 1U << (3 * choose(3)); }

  unsigned weighted(ThreadSet set) {
    if (std::has_single_bit(set)) return nth_of(set, 0);
    unsigned total = 0;
    for (ThreadSet rest = set; rest != 0; rest &= rest - 1) total += weights_[nth_of(rest, 0)];
    for (unsigned ticket = choose(total);; set &= set - 1) {
      unsigned& weight = weights_[nth_of(set, 0)];
      if (ticket < weight) {
        weight = draw_weight();
        return nth_of(set, 0);
      }
      ticket -= weight;
    }
  }

  std::uint64_t next_seed_;
  detail::Random random_{0};
  unsigned run_length_ = 0;
  std::array<unsigned, kThreads> weights_{};
};

/// A RandomSearch that also holds threads back for up to thousands of steps. Real code spins before
/// it sleeps, so it gets to its sleep only if the thread that it waits for stalls for that long.
/// Some schedules switch only at stalls, as in PCT (Burckhardt, Kothari, Musuvathi and
/// Nagarakatte).
template <unsigned kThreads>
class StallingSearch final : public Search {
 public:
  explicit StallingSearch(std::uint64_t first_seed) : random_(first_seed) {}

  void begin_schedule() override {
    random_.begin_schedule();
    stall_odds_ = one_in(4) ? 0 : 4U << choose(8);
    preempts_ = stall_odds_ == 0 || one_in(2);
    stalled_ = 0;
    time_ = 0;
  }
  bool end_schedule() override { return true; }
  [[nodiscard]] Extent extent() const override { return Extent::sampled; }

  unsigned choose(unsigned count) override { return random_.choose(count); }
  bool one_in(unsigned odds) override { return random_.one_in(odds); }
  bool deviate(unsigned odds) override { return random_.deviate(odds); }

  unsigned pick(Candidates candidates) override {
    const ThreadSet all = candidates.by_default | candidates.preempting;
    time_ += candidates.follows_a_yield ? kTicksPerYield : 1;
    for (ThreadSet rest = stalled_; rest != 0; rest &= rest - 1) {
      if (stalled_until_[nth_of(rest, 0)] <= time_) stalled_ &= ~only(nth_of(rest, 0));
    }
    if ((all & ~stalled_) == 0) stalled_ &= ~only(any_of(all));
    if (stall_odds_ != 0 && !std::has_single_bit(all & ~stalled_) && one_in(stall_odds_)) {
      const ThreadSet running = candidates.by_default & ~stalled_;
      stall(any_of(running != 0 && one_in(2) ? running : all & ~stalled_));
    }

    const ThreadSet by_default = candidates.by_default & ~stalled_;
    const ThreadSet preempting = candidates.preempting & ~stalled_;
    if (by_default == 0) return any_of(preempting);
    return random_.pick({by_default, preempts_ ? preempting : 0, candidates.follows_a_yield});
  }

 private:
  /// Stalls end sooner while the other threads only spin.
  static constexpr unsigned kTicksPerYield = 4;

  unsigned any_of(ThreadSet set) { return nth_of(set, choose(size_of(set))); }

  void stall(unsigned thread) {
    stalled_ |= only(thread);
    stalled_until_[thread] = time_ + (8U << choose(9));
  }

  RandomSearch<kThreads> random_;
  unsigned stall_odds_ = 0;
  bool preempts_ = true;
  ThreadSet stalled_ = 0;
  std::uint64_t time_ = 0;
  std::array<std::uint64_t, kThreads> stalled_until_{};
};

/// Depth-first through every schedule with at most `bound` deviations: Musuvathi and Qadeer's
/// context bounding, with stale loads and spurious failures counted beside the preemptions.
class BoundedSearch final : public Search {
 public:
  explicit BoundedSearch(unsigned bound) : bound_(bound) {}

  void begin_schedule() override {
    depth_ = 0;
    deviations_ = 0;
  }

  bool end_schedule() override {
    while (length_ != 0 && ++path_[length_ - 1].taken == path_[length_ - 1].count) --length_;
    finished_ = length_ == 0;
    return !finished_;
  }

  [[nodiscard]] Extent extent() const override {
    if (!finished_) return Extent::sampled;
    return has_met_bound_ ? Extent::to_the_bound : Extent::exhaustive;
  }

  unsigned choose(unsigned count) override {
    if (count == 1) return 0;
    if (depth_ == path_.size()) fail("a schedule has too many choices for a bounded search");
    if (depth_ == length_) path_[length_++] = {.count = count, .taken = 0};
    const Choice& choice = path_[depth_++];
    if (choice.count != count) fail("the code did something else when given the same choices");
    return choice.taken;
  }

  bool one_in(unsigned /*odds*/) override { return choose(2) == 1; }

  bool deviate(unsigned /*odds*/) override {
    if (deviations_ == bound_) {
      has_met_bound_ = true;
      return false;
    }
    const unsigned taken = choose(2);
    deviations_ += taken;
    return taken == 1;
  }

  unsigned pick(Candidates candidates) override {
    const bool preempt = candidates.preempting != 0 && deviate(1);
    const ThreadSet set = preempt ? candidates.preempting : candidates.by_default;
    return nth_of(set, choose(size_of(set)));
  }

 private:
  struct Choice {
    unsigned count;
    unsigned taken;
  };

  unsigned bound_;
  unsigned deviations_ = 0;
  bool has_met_bound_ = false;
  bool finished_ = false;
  std::size_t depth_ = 0;
  std::size_t length_ = 0;
  std::array<Choice, 1U << 15> path_{};
};

}  // namespace sluice::verify
