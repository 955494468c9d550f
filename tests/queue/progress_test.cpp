// The rule of progress, on real threads and at real sizes. One, two or three threads are suspended
// in calls drawn at random. If those may hold k cells, every kind of call by the others must
// succeed at once within capacity - k, every Wait must end, and waiters must sleep and be woken.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <thread>
#include <tuple>
#include <utility>

#include <gtest/gtest.h>

#include <sluice/detail/util/random.hpp>

#include "support/any_queue.hpp"
#include "support/below.hpp"
#include "support/item.hpp"
#include "support/sleeper.hpp"
#include "support/suspension.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using detail::Random;

enum class Suspended { in_a_move, by_a_signal };

constexpr std::array kPushOps{Op::try_push, Op::try_push_many, Op::push, Op::push_many,
                              Op::push_many};
constexpr std::array kPopOps{Op::try_pop,   Op::pop_some,    Op::pop,         Op::try_pop_many,
                             Op::pop_up_to, Op::pop_exactly, Op::pop_exactly, Op::borrow};

/// A call of any of these kinds, for 1 to `most` elements.
Request any_request(Random& random, const auto& ops, std::size_t most) {
  const Op op = ops[below(random, ops.size())];
  return {op, is_batch(op) ? most - below(random, most) / 2 : 1,
          static_cast<int>(below(random, 1 << 30))};
}

/// Giving up takes many looks, so that a suspended process is not taken for a stuck one. It takes
/// time too, as MinGW rounds a short sleep down to nothing.
bool comes_true(const std::function<bool()>& condition) {
  const auto patience = std::chrono::steady_clock::now() + 10s;
  int looks_left = 200'000;
  bool holds = false;
  poll_until([&] {
    holds = condition();
    return holds || (--looks_left <= 0 && std::chrono::steady_clock::now() >= patience);
  });
  return holds;
}

/// One program. Its steps are meant to be run in the order in which they stand.
class Trial {
 public:
  Trial(const QueueConfig& config, std::uint64_t seed)
      : spec_{config.capacity, config.order, config.floor},
        queue_(AnyQueue::make(config)),
        random_(seed) {
    perform({Op::push_many, spec_.floor});
  }
  ~Trial() {
    queue_->perform({Op::cancel});
    release_victims();
    victims_.clear();
    waiter_.reset();
    perform({Op::try_pop_many, spec_.capacity});
    EXPECT_EQ(balance_, 0U) << "an element was lost or doubled";
  }

  /// Between them, they leave the others a fifth of the room above the floor.
  void suspend(std::size_t victims, Suspended how) {
    const std::size_t share = (spec_.capacity - spec_.floor) * 4 / 5 / victims;
    while (victims_.size() != victims && !testing::Test::HasFailure()) {
      const Request request = below(random_, 3) == 0 ? any_request(random_, kPushOps, share)
                                                     : any_request(random_, kPopOps, share);
      how == Suspended::in_a_move ? suspend_in_a_move(request) : suspend_by_a_signal(request);
      // One that was woken keeps that wake-up, and so in effect an element.
      woken_for_ += is_pop(request.op) && may_wait(request.op) ? 1U : 0U;
      held_ += spec_.most_held(request.op, request.count);
      story_.append(name(request.op)).append("(" + std::to_string(request.count) + ") ");
    }
  }

  void every_call_succeeds() {
    for (int lap = 0; lap < 2; ++lap) {
      bring_size_to(spec_.capacity - held_);
      bring_size_to(spec_.floor);
    }
  }

  /// Neither thread has more than half the room in use, nor pops more than it has pushed.
  void calls_succeed_side_by_side() {
    const std::size_t most = std::min<std::size_t>(room() / 2, 200);
    const auto work = [this, most](Random random) {
      for (int round = 0; round < 20 && most != 0; ++round) {
        const std::size_t pushed = succeed(any_request(random, kPushOps, most));
        for (std::size_t left = pushed; left != 0;) {
          left -= succeed(any_request(random, kPopOps, left));
        }
      }
    };
    const std::jthread other(work, Random(random_.next()));
    work(Random(random_.next()));
  }

  void a_pop_gives_up_or_sleeps_until_woken() {
    for (const Op op : {Op::pop, Op::pop_up_to, Op::pop_exactly}) {
      EXPECT_EQ(perform({op, room()}, 100us).status, Status::timeout) << story_;
    }
    if (room() <= woken_for_) return;
    const Request request = any_request(
        random_, std::array{Op::pop, Op::pop_up_to, Op::pop_exactly}, room() - woken_for_);
    start_waiter(request);
    for (std::size_t left = request.count + woken_for_; left != 0;) {
      left -= succeed(any_request(random_, kPushOps, left));
    }
    expect_waiter_to_finish();
  }

  /// Says whether held cells made the queue full.
  bool a_push_gives_up_or_sleeps_until_woken() {
    EXPECT_EQ(perform({Op::push_many, spec_.capacity + 1}, 100us).status, Status::timeout);
    EXPECT_EQ(perform({Op::push}, 100us).status, Status::timeout) << story_;
    const std::size_t size = queue_->size();
    EXPECT_GE(size + held_, spec_.capacity) << story_;

    start_waiter({Op::push});
    for (std::size_t left = size + held_ + 1 - spec_.capacity; left != 0;) {
      left -= succeed(any_request(random_, kPopOps, left));
    }
    expect_waiter_to_finish();
    return size < spec_.capacity;
  }

  void released_cells_wake_a_push() {
    start_waiter({Op::push_many, 2 * spec_.capacity + 1});
    release_victims();
    const auto is_over = [](const Victim& victim) {
      return victim.thread->finished() || (is_push(victim.op) && victim.thread->asleep());
    };
    EXPECT_TRUE(comes_true([&] {
      return std::ranges::all_of(victims_, is_over) && queue_->size() == spec_.capacity;
    })) << "a push sleeps although there is room, after "
        << story_;
  }

 private:
  struct Victim {
    Op op;
    Suspension suspension{};
    std::optional<WatchedThread> thread{};
  };

  [[nodiscard]] std::size_t room() const { return spec_.capacity - spec_.floor - held_; }

  Call perform(const Request& request, const Wait& wait = 0s) {
    Call call = queue_->perform(request, wait);
    std::uint64_t sum = 0;
    for (const int value : call.values) sum += Random(static_cast<std::uint64_t>(value)).next();
    balance_.fetch_add(is_push(call.op) ? sum : -sum, std::memory_order_relaxed);
    return call;
  }

  /// Returns the number asked for.
  std::size_t succeed(const Request& request) {
    const Call call = perform(request);
    if (!testing::Test::HasFailure()) {
      EXPECT_EQ((Transferred{call.values.size(), call.status}),
                (Transferred{call.asked, Status::ok}))
          << name(call.op) << " at size " << queue_->size() << ", despite " << story_;
    }
    return call.asked;
  }

  void bring_size_to(std::size_t wanted) {
    for (std::size_t size = queue_->size(); size != wanted;) {
      if (size < wanted) {
        size += succeed(any_request(random_, kPushOps, wanted - size));
      } else {
        size -= succeed(any_request(random_, kPopOps, size - wanted));
      }
    }
  }

  /// So that the call can do all it asks, at any size at which it can.
  void make_way_for(const Request& request) {
    const std::size_t least = spec_.floor + (is_pop(request.op) ? request.count : 0);
    bring_size_to(least + below(random_, room() - request.count + 1));
  }

  void suspend_in_a_move(const Request& request) {
    make_way_for(request);
    Victim& victim = victims_.emplace_back(request.op);
    victim.thread.emplace([this, &victim, request, nth = 1 + below(random_, request.count)] {
      std::size_t moves = 0;
      const OnMove freeze([&] {
        if (++moves == nth) victim.suspension.hold_this_thread();
      });
      perform(request, {});
    });
    EXPECT_TRUE(comes_true([&] { return victim.suspension.has_begun(); })) << story_;
  }

  /// The victim either waits in vain, or repeats its call and undoes it, until a signal hits it.
  void suspend_by_a_signal(const Request& request) {
    const bool waits = may_wait(request.op) && below(random_, 4) == 0;
    if (!waits) {
      make_way_for(request);
    } else if (is_push(request.op)) {
      perform({Op::push_many, spec_.capacity});
    } else {
      bring_size_to(spec_.floor);
    }

    Victim& victim = victims_.emplace_back(request.op);
    victim.thread.emplace([this, &victim, request] {
      victim.suspension.adopt_this_thread();
      while (!victim.suspension.has_begun()) {
        victim.suspension.arm(true);
        const Call call = perform(request, {});
        victim.suspension.arm(false);
        if (victim.suspension.has_begun() || call.status == Status::cancelled) return;
        perform({is_push(call.op) ? Op::try_pop_many : Op::push_many, call.values.size()});
      }
    });
    EXPECT_TRUE(comes_true([&] {
      if (!victim.suspension.has_begun()) victim.suspension.interrupt();
      return victim.suspension.has_begun();
    })) << story_;
  }

  void release_victims() {
    if (std::exchange(released_, true)) return;
    for (Victim& victim : victims_) victim.suspension.release();
  }

  void start_waiter(const Request& request) {
    if (testing::Test::HasFailure()) return;  // The last one may never finish.
    waiter_.emplace([this, request] { perform(request, {}); });
    EXPECT_TRUE(comes_true([&] { return waiter_->asleep(); }))
        << name(request.op) << " does not sleep, despite " << story_;
  }

  void expect_waiter_to_finish() {
    if (testing::Test::HasFailure()) return;
    EXPECT_TRUE(comes_true([&] { return waiter_->finished(); }))
        << "a waiter is not woken, despite " << story_;
  }

  const Spec spec_;
  std::unique_ptr<AnyQueue> queue_;
  Random random_;
  std::atomic<std::uint64_t> balance_{0};  // Of hashes: what went in, less what came out.
  std::size_t held_ = 0;
  std::size_t woken_for_ = 0;
  std::string story_;
  bool released_ = false;
  std::deque<Victim> victims_;
  std::optional<WatchedThread> waiter_;
};

struct Contender {
  const char* name;
  QueueConfig (*config)(std::size_t capacity, Random& random);

  friend std::ostream& operator<<(std::ostream& out, const Contender& c) { return out << c.name; }
};

constexpr std::array kContenders{
    Contender{"Fifo",
              [](std::size_t capacity, Random& random) {
                return QueueConfig{.capacity = capacity, .spare = below(random, 3)};
              }},
    Contender{"Shuffle",
              [](std::size_t capacity, Random& random) {
                return QueueConfig{.capacity = capacity,
                                   .order = Order::any,
                                   .floor = below(random, 3) * capacity / 8,
                                   .shards = 1 + below(random, 16)};
              }},
};

struct Scale {
  std::size_t capacity;
  std::size_t trials;
};

#ifdef __OPTIMIZE__
constexpr std::array kScales{Scale{5, 60}, Scale{65, 60}, Scale{1024, 60}, Scale{100'000, 6}};
#else
constexpr std::array kScales{Scale{5, 6}, Scale{65, 9}, Scale{1024, 9}};
#endif

class Progress : public testing::TestWithParam<std::tuple<Contender, Suspended>> {};

INSTANTIATE_TEST_SUITE_P(, Progress,
                         testing::Combine(testing::ValuesIn(kContenders),
                                          testing::Values(Suspended::in_a_move,
                                                          Suspended::by_a_signal)),
                         [](const auto& test) {
                           const bool in_a_move = std::get<1>(test.param) == Suspended::in_a_move;
                           return std::get<0>(test.param).name +
                                  std::string(in_a_move ? "InAMove" : "ByASignal");
                         });

TEST_P(Progress, SuspendedCallsKeepOnlyTheirCells) {
  const auto& [contender, how] = GetParam();
  if (how == Suspended::by_a_signal && !Suspension::can_interrupt()) GTEST_SKIP();
  Random random(1);
  bool spares_ran_out = false;
  for (const auto& [capacity, trials] : kScales) {
    for (std::size_t i = 0; i < trials && !HasFailure(); ++i) {
      const QueueConfig config = contender.config(capacity, random);
      SCOPED_TRACE(describe(config));
      Trial trial(config, random.next());
      trial.suspend(1 + i % 3, how);
      trial.every_call_succeeds();
      trial.calls_succeed_side_by_side();
      trial.a_pop_gives_up_or_sleeps_until_woken();
      spares_ran_out |= trial.a_push_gives_up_or_sleeps_until_woken();
      trial.released_cells_wake_a_push();
    }
  }
  // Where a signal lands is chance, so only the other kind of trial can promise this.
  EXPECT_TRUE(spares_ran_out || how == Suspended::by_a_signal) << "the trials were too gentle";
  EXPECT_EQ(Item::alive(), 0);
}

// Not by a signal, which might stop a thread inside the allocator.
TEST(UnboundedProgress, SuspendedCallsHoldUpNobody) {
  Random random(1);
  for (const auto& [scale, trials] : kScales) {
    for (std::size_t i = 0; i < trials && !HasFailure(); ++i) {
      Trial trial({.capacity = scale, .unbounded = true}, random.next());
      trial.suspend(1 + i % 3, Suspended::in_a_move);
      trial.every_call_succeeds();
      trial.calls_succeed_side_by_side();
      trial.a_pop_gives_up_or_sleeps_until_woken();
    }
  }
  EXPECT_EQ(Item::alive(), 0);
}

}  // namespace
}  // namespace sluice::test
