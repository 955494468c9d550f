#pragma once

// What a model is written with. See README.md.

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sluice/platform/platform.hpp>

#include "engine/engine.hpp"
#include "engine/explore.hpp"

namespace sluice::verify {

/// A bound that no model without waiting loops reaches.
inline constexpr unsigned kFullSearch = 1000;

struct Options {
  /// Random schedules in an ordinary run.
  std::uint64_t random = 10'000;
  /// Also try every schedule with at most this many preemptions, stale loads and spurious returns.
  std::optional<unsigned> bound{};
  /// What some schedule must get to: a reached() label, "sleep", the `[name]` above an atomic
  /// operation, or the function around one. A compare-exchange counts only if it succeeds.
  std::vector<std::string> reaches{};
  /// Anything else makes this a control: faulty code that the checker has to reject.
  Verdict expected = Verdict::pass;
};

struct Model {
  std::string name;  ///< "file/promise"
  void (*body)();
  Options options;
};

[[nodiscard]] std::vector<Model>& all_models();

/// Returns true, to initialise a static with.
bool add_model(std::string_view promise, void (*body)(), Options options,
               Where at = Where::current());

/// Runs each function on a thread of its own, and joins them.
void concurrently(std::initializer_list<std::function<void()>> threads);

/// As concurrently(), but `victim` is suspended at any one of its steps, or inside a move of a
/// Tracked, until all the others have returned. They must retry until they succeed.
void with_one_frozen(std::function<void()> victim,
                     std::initializer_list<std::function<void()>> others);

/// Orders two threads in time, and in no other way.
class Cue {
 public:
  void give() {
    given_ = true;
    wake(this);
  }
  void await() const {
    if (!given_) sleep_on(this);
  }

 private:
  bool given_ = false;
};

/// A move-only element whose every use is race-checked, and which leaks unless destroyed once.
class Tracked {
 public:
  static constexpr int kMovedFrom = -1;

  explicit Tracked(int value) noexcept : value_(value) {}
  Tracked(Tracked&& other) noexcept : value_(other.give_up()) {}
  Tracked& operator=(Tracked&& other) noexcept {
    value_.write() = other.give_up();
    return *this;
  }

  [[nodiscard]] int value(Where at = Where::current()) const noexcept { return value_.read(at); }

 private:
  static constexpr unsigned kFreezeOdds = 3;  // Likelier than at a step: here a call holds cells.

  int give_up() noexcept {
    freeze_point(kFreezeOdds);
    return std::exchange(value_.write(), kMovedFrom);
  }

  platform::Plain<int> value_;
};

}  // namespace sluice::verify

/// Defines a model named for the promise it checks. The other arguments initialise its Options.
#define SLUICE_MODEL(promise, ...)                                   \
  static void promise();                                             \
  [[maybe_unused]] static const bool promise##_added =               \
      ::sluice::verify::add_model(#promise, promise, {__VA_ARGS__}); \
  static void promise()

#define SLUICE_EXPECT(...) ((__VA_ARGS__) ? void() : ::sluice::verify::fail(#__VA_ARGS__))
