// Generated programs on a SharedQueue, with deaths, against a sequential queue with redelivery.

#include <deque>
#include <optional>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "shared/helpers.hpp"
#include "shared/specification.hpp"

namespace sluice::test::shared {
namespace {

using detail::Outcome;

/// A peer that can die without its process, which ThreadSanitizer could not follow through a fork.
/// It runs the queue's own core, and dies as the kernel would have it: its lock just goes.
class Mortal {
 public:
  explicit Mortal(int fd) : inside_(fd), core_(inside_.segment(), fd) {
    platform::without_forks([this] { member_ = core_.peers().join(); });
  }
  ~Mortal() { platform::unlock_byte(member_.lock); }

  [[nodiscard]] bool reserve() {
    detail::shared::OwnedSlot claim;
    return core_.reserve(member_.id, detail::Pusher::fresh, claim) == Outcome::ok;
  }
  /// Fills in the act's message, if there is one.
  [[nodiscard]] bool pop(Act& act) {
    detail::shared::OwnedSlot claim;
    if (core_.pop(member_.id, claim) != Outcome::ok) return false;
    act.message = static_cast<int>(*inside_.segment().message(claim.slot));
    act.deliveries = claim.state.deliveries();
    return true;
  }

 private:
  Inside inside_;
  detail::shared::SharedCore core_;
  detail::shared::Membership member_;
};

enum class Move {
  reserve,
  commit,
  abandon,
  push,
  pop,
  release,
  die_writing,
  die_reading,
  count,
  close,
  cancel
};

rc::Gen<std::vector<Move>> moves(std::size_t count, std::size_t odds_of_ending, rc::Gen<Move> end) {
  const auto usual = rc::gen::element(
      Move::reserve, Move::commit, Move::abandon, Move::push, Move::push, Move::pop, Move::pop,
      Move::release, Move::release, Move::die_writing, Move::die_reading, Move::count);
  return rc::gen::resize(
      static_cast<int>(count),
      rc::gen::container<std::vector<Move>>(rc::gen::resize(
          rc::kNominalSize,
          rc::gen::weightedOneOf<Move>({{odds_of_ending, usual}, {1, std::move(end)}}))));
}

Status commit_number(SharedQueue::Reservation& room, int number) {
  room.bytes()[0] = static_cast<std::byte>(number);
  return room.commit();
}

/// On one thread there is no slack: each death is recovered at once, and each answer is known.
class SequentialRun {
 public:
  SequentialRun(std::size_t capacity, std::uint32_t max_deliveries)
      : queue_(SharedQueue::unnamed({capacity, 1, max_deliveries})),
        max_deliveries_(max_deliveries) {}

  void play(Move move) {
    switch (move) {
      case Move::reserve: reserve(); break;
      case Move::commit: commit(); break;
      case Move::abandon:
        if (!rooms_.empty()) rooms_.pop_front();
        break;
      case Move::push:
        reserve();
        commit();
        break;
      case Move::pop: pop(); break;
      case Move::release:
        if (!held_.empty()) held_.pop_front();
        break;
      case Move::die_writing:
        RC_ASSERT(Mortal(queue_.fd()).reserve() == (answer_to_reserve() == Status::ok));
        ++deaths_;
        break;
      case Move::die_reading: die_reading(); break;
      case Move::count: RC_ASSERT(queue_.peers() == 1U); break;
      case Move::close:
        queue_.close();
        if (ending_ == Status::ok) ending_ = Status::closed;
        break;
      case Move::cancel:
        queue_.cancel();
        if (ending_ == Status::ok || !rooms_.empty()) ending_ = Status::cancelled;
    }
    RC_ASSERT(queue_.deaths() == deaths_);
    RC_ASSERT(queue_.size() == stored_.size());
    RC_ASSERT(queue_.is_closed() == (ending_ != Status::ok));
    RC_ASSERT(queue_.is_cancelled() == (ending_ == Status::cancelled));
  }

 private:
  [[nodiscard]] Status answer_to_reserve() const {
    if (ending_ != Status::ok) return ending_;
    return stored_.size() + rooms_.size() + held_.size() < queue_.capacity() ? Status::ok
                                                                             : Status::full;
  }
  void reserve() {
    auto room = queue_.try_reserve(1);
    RC_ASSERT(room.status() == answer_to_reserve());
    if (room) rooms_.push_back(std::move(room));
  }
  void commit() {
    if (rooms_.empty()) return;
    const Status expected = ending_ == Status::cancelled ? ending_ : Status::ok;
    RC_ASSERT(commit_number(rooms_.back(), ++messages_) == expected);
    if (expected != Status::ok) return;
    rooms_.pop_back();
    stored_.push_back({.message = messages_});
  }
  Act expect_front(int message, unsigned deliveries) {
    RC_ASSERT(!stored_.empty());
    Act front = stored_.front();
    stored_.pop_front();
    ++front.deliveries;
    RC_ASSERT(message == front.message && deliveries == front.deliveries);
    return front;
  }
  void pop() {
    auto message = queue_.try_pop();
    if (message) {
      expect_front(static_cast<int>(message->bytes()[0]), message->deliveries());
      return held_.push_back(*std::move(message));
    }
    const bool may_get_more =
        ending_ == Status::ok || (ending_ == Status::closed && !rooms_.empty());
    RC_ASSERT(stored_.empty() && message.status() == (may_get_more ? Status::empty : ending_));
  }
  void die_reading() {
    ++deaths_;
    Act taken;
    if (!Mortal(queue_.fd()).pop(taken)) {
      RC_ASSERT(stored_.empty());
    } else if (expect_front(taken.message, taken.deliveries).deliveries < max_deliveries_) {
      stored_.push_back(taken);
    } else {
      ending_ = Status::cancelled;
    }
  }

  SharedQueue queue_;
  std::deque<SharedQueue::Reservation> rooms_;
  std::deque<SharedQueue::Message> held_;
  std::uint32_t max_deliveries_;
  std::deque<Act> stored_;
  Status ending_ = Status::ok;
  std::uint64_t deaths_ = 0;
  int messages_ = 0;
};

RC_GTEST_PROP(SharedProperties, OneThreadGetsTheAnswersOfAPlainModel, ()) {
  const auto capacity = *rc::gen::element<std::size_t>(1, 2, 3, 5);
  SequentialRun run(capacity, *rc::gen::element(1U, 2U, 3U, UINT32_MAX));
  for (const Move move : *moves(200, 50, rc::gen::element(Move::close, Move::cancel))) {
    run.play(move);
  }
}

/// One thread's calls, and their record.
class Player {
 public:
  Player(SharedQueue& queue, std::atomic<std::uint64_t>& clock, int first_message)
      : queue_(queue), clock_(clock), message_(first_message) {}

  void play(Move move) {
    switch (move) {
      case Move::reserve: return reserve();
      case Move::commit: return commit();
      case Move::abandon: return drop(room_, Verb::abandon);
      case Move::push: return reserve(), commit();
      case Move::pop: return static_cast<void>(pop());
      case Move::release: return drop(held_, Verb::release);
      case Move::die_writing: return die(Verb::reserve, Verb::abandon);
      case Move::die_reading: return die(Verb::pop, Verb::redeliver);
      case Move::count: return static_cast<void>(queue_.deaths());
      case Move::close: return finish(begin(Verb::close), [&] { queue_.close(); });
      case Move::cancel: return finish(begin(Verb::cancel), [&] { queue_.cancel(); });
    }
  }

  bool pop() {
    drop(held_, Verb::release);
    Act act = begin(Verb::pop);
    auto message = queue_.try_pop();
    act.status = message.status();
    if (message) {
      act.message = static_cast<int>(message->bytes()[0]);
      act.deliveries = message->deliveries();
      held_ = *std::move(message);
    }
    finish(act);
    return held_.has_value();
  }

  std::vector<Act> history;

 private:
  // Relaxed, so that the clock hides no race.
  [[nodiscard]] std::uint64_t tick() { return clock_.fetch_add(1, std::memory_order_relaxed); }
  [[nodiscard]] Act begin(Verb verb) { return {.verb = verb, .begin = tick()}; }
  void finish(Act act, const std::function<void()>& call = [] {}) {
    call();
    act.end = tick();
    history.push_back(act);
  }

  void reserve() {
    if (room_) return;
    Act act = begin(Verb::reserve);
    auto room = queue_.try_reserve(1);
    act.status = room.status();
    if (room) room_ = std::move(room);
    finish(act);
  }
  void commit() {
    if (!room_) return;
    Act act = begin(Verb::commit);
    act.message = ++message_;
    act.status = commit_number(*room_, act.message);
    finish(act);
    if (act.status == Status::ok) room_.reset();
  }
  void drop(auto& handle, Verb verb) {
    if (handle) finish(begin(verb), [&] { handle.reset(); });
  }

  /// The act that makes up for the death is left without an end.
  void die(Verb taking, Verb making_up) {
    std::optional<Mortal> mortal(queue_.fd());
    Act act = begin(taking);
    if (taking == Verb::pop ? !mortal->pop(act) : !mortal->reserve()) {
      if (taking == Verb::reserve && queue_.is_closed()) {  // It may have held a slot (SPEC1).
        act.status = queue_.is_cancelled() ? Status::cancelled : Status::closed;
        finish(act);
      }
      return;
    }
    finish(act);
    act.verb = making_up;
    act.begin = tick();
    mortal.reset();
    act.died = tick();
    history.push_back(act);
  }

  SharedQueue& queue_;
  std::atomic<std::uint64_t>& clock_;
  int message_;
  std::optional<SharedQueue::Reservation> room_;
  std::optional<SharedQueue::Message> held_;
};

void run_concurrently(std::size_t capacity, const std::vector<std::vector<Move>>& scripts) {
  SharedQueue queue = SharedQueue::unnamed({capacity, 1, UINT32_MAX});
  std::atomic<std::uint64_t> clock{1};
  std::deque<Player> players;
  {
    std::atomic<std::size_t> ready{0};
    std::deque<std::jthread> threads;
    for (const std::vector<Move>& script : scripts) {
      Player& player = players.emplace_back(queue, clock, 50 * static_cast<int>(threads.size()));
      threads.emplace_back([&] {
        // Briefly, as there may be fewer cores than threads.
        const auto patience = Clock::now() + 200us;
        for (++ready; ready != scripts.size() && Clock::now() < patience;) platform::pause();
        for (const Move move : script) player.play(move);
        player.play(Move::abandon);
        player.play(Move::release);
      });
    }
  }
  RC_ASSERT(queue.peers() == 1U);
  const std::uint64_t all_recovered = clock++;
  while (players.front().pop()) {
  }

  std::vector<Act> history;
  for (const Player& player : players) {
    history.insert(history.end(), player.history.begin(), player.history.end());
  }
  for (Act& act : history) act.end = act.end == 0 ? all_recovered : act.end;
  if (const Specification specification(capacity, history); !specification.allows()) {
    RC_FAIL(specification.describe());
  }
}

RC_GTEST_PROP(SharedProperties, ThreadsAndDeathsAreLinearizable, ()) {
  const auto capacity = *rc::gen::element<std::size_t>(1, 2, 3);
  const auto script = moves(7, 15, rc::gen::just(*rc::gen::element(Move::close, Move::cancel)));
  const std::vector scripts{*script, *script, *script};
  for (int run = 0; run != 5; ++run) run_concurrently(capacity, scripts);
}

TEST(SharedProperties, TheSpecificationRejectsWhatTheContractForbids) {
  const auto allows = [](std::vector<Act> acts) {
    acts.insert(acts.begin(), {{Verb::reserve}, {Verb::commit, Status::ok, 7}});
    for (std::uint64_t time = 0; Act & act : acts) {
      act.begin = ++time;
      act.end = ++time;
    }
    return Specification(1, acts).allows();
  };
  const Act first{Verb::pop, Status::ok, 7, 1};
  const Act again{Verb::pop, Status::ok, 7, 2};
  const Act back{Verb::redeliver, Status::ok, 7, 1};
  EXPECT_TRUE(allows({first, back, again}));
  EXPECT_FALSE(allows({first, back, first}));
  EXPECT_FALSE(allows({first, {Verb::release}, again}));
  EXPECT_FALSE(allows({first, {Verb::close}, {Verb::pop, Status::closed}, back}));
  EXPECT_FALSE(allows({first, {Verb::release}, {Verb::reserve, Status::full}}));
  EXPECT_FALSE(allows({{Verb::pop, Status::empty}}));
  EXPECT_FALSE(allows({{Verb::reserve}}));
}

}  // namespace
}  // namespace sluice::test::shared
