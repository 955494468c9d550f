#include <array>
#include <chrono>
#include <cstdint>
#include <vector>

#include <sluice/select.hpp>

#include "queues.hpp"
#include "support/select_history.hpp"

namespace sluice::verify {
namespace {

/// Two queues, and a history of the calls on them.
class RecordedQueues {
 public:
  using Case = test::SelectCall::Case;

  void push(std::size_t queue) {
    record({{queue, true}}, [&](test::SelectCall& call) {
      if (queues_[queue].try_push(Tracked(call.value)) == Status::ok) call.chosen = 0;
    });
  }
  void pop(std::size_t queue) {
    record({{queue}}, [&](test::SelectCall& call) {
      call.value = value_or_zero(queues_[queue].try_pop());
      if (call.value != 0) call.chosen = 0;
    });
  }
  /// A pop from the first queue, or a call on the second.
  void select_once(bool pushes, bool ordered, std::chrono::seconds timeout) {
    record({{0}, {1, pushes}}, [&](test::SelectCall& call) {
      const auto keep = [&](Tracked item) { call.value = item.value(); };
      const auto with = [&](auto second) {
        auto first = on_pop(queues_[0], keep);
        return ordered ? select(in_order, timeout, first, second) : select(timeout, first, second);
      };
      Tracked offer(call.value);
      const Result<std::size_t> chosen =
          pushes ? with(on_push(queues_[1], offer, [] {})) : with(on_pop(queues_[1], keep));
      call.in_order = ordered;
      if (chosen) call.chosen = *chosen;
      reached(chosen ? "chose" : "timed out");
    });
  }

  [[nodiscard]] bool are_linearizable() const {
    return test::selects_are_linearizable(queues_.size(), kCapacity, history_);
  }

 private:
  static constexpr std::size_t kCapacity = 2;

  void record(std::vector<Case> cases, auto make) {
    test::SelectCall call{.cases = std::move(cases), .begin = ++time_};
    call.value = static_cast<int>(call.begin);
    make(call);
    call.end = ++time_;
    history_.push_back(std::move(call));
  }

  std::array<TrackedQueue, 2> queues_{TrackedQueue(kCapacity), TrackedQueue(kCapacity)};
  std::vector<test::SelectCall> history_;
  std::uint64_t time_ = 0;
};

}  // namespace

SLUICE_MODEL(a_sole_consumers_selects_in_order_are_linearizable, .random = 3'000, .bound = 1,
             .reaches = {"sleep", "chose", "timed out"}) {
  RecordedQueues queues;
  const std::chrono::seconds timeout(choose(2));
  const auto consume = [&] {
    for (int i = 0; i != 2; ++i) queues.select_once(false, true, timeout);
  };
  const auto produce = [&] {
    for (int i = 0; i != 2; ++i) queues.push(choose(2));
  };
  concurrently({consume, produce});
  SLUICE_EXPECT(queues.are_linearizable());
}

// One case is ready at the start, and the rival may make the other ready before it takes that away.
SLUICE_MODEL(selects_that_compete_are_linearizable, .random = 4'000, .bound = 1,
             .reaches = {"chose", "timed out"}) {
  RecordedQueues queues;
  const bool pushes = one_in(2);
  const std::size_t ready = choose(2);
  if (pushes) queues.push(1), queues.push(1);
  const auto toggle = [&](std::size_t queue, bool on) {
    on != (pushes && queue == 1) ? queues.push(queue) : queues.pop(queue);
  };
  toggle(ready, true);
  const auto rival = [&] {
    for (std::size_t turn = ready, last = ready + choose(2); turn <= last; ++turn) {
      if (!one_in(3)) toggle((turn + 1) % 2, true);
      toggle(turn % 2, false);
    }
  };
  const auto selector = [&] {
    for (unsigned skip = choose(4); skip != 0; --skip)
      static_cast<void>(detail::random_for_select());
    queues.select_once(pushes, false, {});
  };
  concurrently({selector, rival});
  SLUICE_EXPECT(queues.are_linearizable());
}

SLUICE_MODEL(exactly_one_case_takes_effect, .random = 4'000, .bound = 1,
             .reaches = {"sleep", "popped", "pushed"}) {
  TrackedQueue source(1);
  TrackedQueue sink(1);
  put(sink, 1);
  Tracked offer(2);
  int popped = 0;
  bool pushed = false;
  const auto selector = [&] {
    const auto pop_case = [&](Tracked item) { popped = item.value(), reached("popped"); };
    const auto push_case = [&] { pushed = true, reached("pushed"); };
    const auto chosen = select(on_pop(source, pop_case), on_push(sink, offer, push_case));
    SLUICE_EXPECT(chosen.value() == (pushed ? 1 : 0));
  };
  concurrently({selector, [&] { put(source, 3); }, [&] { SLUICE_EXPECT(sink.pop().has_value()); }});
  SLUICE_EXPECT(popped == (pushed ? 0 : 3) && value_or_zero(source.try_pop()) == (pushed ? 3 : 0));
  SLUICE_EXPECT(value_or_zero(sink.try_pop()) == (pushed ? 2 : 0));
  SLUICE_EXPECT(offer.value() == (pushed ? Tracked::kMovedFrom : 2));
}

SLUICE_MODEL(a_selector_that_takes_elsewhere_passes_its_wake_up_on, .random = 8'000, .bound = 1,
             .reaches = {"sleep"}) {
  TrackedQueue shared(1);
  TrackedQueue other(1);
  const auto selector = [&] {
    const auto give_back = [&](Tracked item) { put(shared, item.value()); };
    SLUICE_EXPECT(select(in_order, on_pop(other, [](Tracked) {}), on_pop(shared, give_back)));
  };
  concurrently({selector, [&] { SLUICE_EXPECT(value_or_zero(shared.pop()) == 1); },
                [&] { put(shared, 1), put(other, 2); }});
}

// A selector that spun on the ended queue would never be quiet, and one that slept would hang.
SLUICE_MODEL(ended_queues_drop_out_until_none_is_left, .random = 3'000, .reaches = {"sleep"}) {
  TrackedQueue first(1);
  TrackedQueue second(1);
  const bool cancels = one_in(2);
  int sum = 0;
  const auto merge = [&] {
    for (;;) {
      const auto popped = pop_any(std::array{&first, &second});
      if (!popped) {
        return SLUICE_EXPECT(popped.status() == (cancels ? Status::cancelled : Status::closed));
      }
      SLUICE_EXPECT(popped->second.value() == static_cast<int>(popped->first) + 1);
      sum += popped->second.value();
    }
  };
  concurrently({merge, merge, [&] {
                  put(first, 1);
                  first.close();
                  SLUICE_EXPECT(await_quiet());
                  put(second, 2);
                  cancels ? second.cancel() : second.close();
                }});
  SLUICE_EXPECT(sum == 3);
}

SLUICE_MODEL(a_push_case_drops_out_on_close_and_strands_no_waiting_push, .random = 5'000,
             .reaches = {"sleep", "dropped out"}) {
  TrackedQueue queue(1);
  put(queue, 1);
  platform::Thread waiting([&] { put(queue, 2); });
  SLUICE_EXPECT(await_quiet());
  int expected = 3;
  int sum = 0;
  const auto selector = [&] {
    const auto chosen = select(on_push(queue, Tracked(4), [&] { expected += 4; }));
    if (!chosen) SLUICE_EXPECT(chosen.status() == Status::closed), reached("dropped out");
  };
  const auto consume = [&] {
    for (const Tracked& item : queue) sum += item.value();
  };
  concurrently({selector, consume, [&] { queue.close(); }});
  waiting.join();
  SLUICE_EXPECT(sum == expected);
}

SLUICE_MODEL(a_frozen_closer_does_not_keep_a_push_case_waiting, .random = 1'000, .bound = 1,
             .reaches = {"sleep", "freeze"}) {
  TrackedQueue queue(1);
  put(queue, 1);
  const auto keeps_it_closing = queue.begin_push();
  const auto selector = [&] {
    SLUICE_EXPECT(select(on_push(queue, Tracked(2), [] {})).status() == Status::closed);
  };
  with_one_frozen([&] { queue.close(); }, {selector, [&] { queue.close(); }});
}

// Nobody announces the close, so the room's one wake-up may go to the case that can no longer use
// it.
SLUICE_MODEL(a_push_case_that_is_called_too_late_passes_its_wake_up_on, .random = 2'000,
             .reaches = {"sleep", "freeze"}) {
  TrackedQueue queue(1);
  put(queue, 1);
  platform::Thread selector([&] { static_cast<void>(select(on_push(queue, Tracked(3), [] {}))); });
  SLUICE_EXPECT(await_quiet());
  platform::Thread waiting([&] { put(queue, 2); });
  SLUICE_EXPECT(await_quiet());
  const auto consume = [&] {
    while (queue.pop().value().value() != 2) {
    }
  };
  with_one_frozen([&] { queue.close(); }, {consume});
  selector.join();
  waiting.join();
}

// Three elements, as it may keep one, and the wake-up for another.
SLUICE_MODEL(a_frozen_selector_stops_nobody, .random = 3'000, .reaches = {"sleep", "freeze"}) {
  TrackedQueue shared(3);
  TrackedQueue other(1);
  const auto selector = [&] { SLUICE_EXPECT(pop_any(std::array{&other, &shared}).has_value()); };
  with_one_frozen(selector, {[&] { SLUICE_EXPECT(shared.pop().has_value()); },
                             [&] { put(shared, 1), put(shared, 2), put(shared, 3); }});
}

SLUICE_MODEL(threads_that_select_once_do_not_all_prefer_one_case, .random = 10) {
  TrackedQueue first(7);
  TrackedQueue second(7);
  for (int value = 1; value <= 7; ++value) put(first, value), put(second, value);
  const auto once = [&] { SLUICE_EXPECT(pop_any(std::array{&first, &second}).has_value()); };
  concurrently({once, once, once, once, once, once, once});
  SLUICE_EXPECT(!first.empty() && !second.empty());
}

}  // namespace sluice::verify
