// Which case select() and pop_any() choose, and when they may say that none was ready.

#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <deque>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include <sluice/select.hpp>

#include "support/select_history.hpp"
#include "wait/helpers.hpp"
#include "wait/own_queue.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;

/// Six standard deviations, which chance exceeds twice in a billion times.
void expect_even(const std::vector<int>& wins) {
  const double all = std::reduce(wins.begin(), wins.end());
  const double share = 1 / static_cast<double>(wins.size());
  for (const int count : wins) {
    EXPECT_NEAR(count, all * share, 6 * std::sqrt(all * share * (1 - share)));
  }
}

TEST(Choice, AnIdleCaseGivesItsNeighbourNothing) {
  IntQueue idle(1);
  OwnQueue left(1);
  IntQueue right(1);
  put(left, 0);
  put(right, 1);
  std::vector<int> wins(2);
  const auto count = [&](int side) {
    ++wins.at(static_cast<std::size_t>(side));
    side == 0 ? put(left, side) : put(right, side);
  };
  for (int i = 0; i < 4000; ++i) {
    (void)select(on_pop(idle, count), on_pop(idle, count), on_pop(left, count),
                 on_pop(right, count));
  }
  expect_even(wins);
}

TEST(Choice, NorDoesOneAmongHundredsOfQueues) {
  std::deque<IntQueue> queues;
  std::vector<IntQueue*> pointers(200);
  for (IntQueue*& pointer : pointers) pointer = &queues.emplace_back(1);
  for (const int busy : {0, 1, 2}) put(queues[100 + static_cast<std::size_t>(busy)], busy);
  std::vector<int> wins(3);
  for (int i = 0; i < 600; ++i) {
    const auto [index, busy] = pop_any(pointers).value();
    ++wins.at(static_cast<std::size_t>(busy));
    put(queues[index], busy);
  }
  expect_even(wins);
}

TEST(Choice, ARandomOrderHasEachNumberOnceAndFavoursNoneOfAnySet) {
  detail::Random seeds(1);
  for (const std::size_t count : {5U, 64U, 65U, 128U, 1000U}) {
    const std::array<std::size_t, 4> watched{0, 1, count / 2, count - 1};
    std::vector<int> wins(watched.size());
    for (int round = 0; round < 2000; ++round) {
      const detail::RandomOrder order(count, detail::Random(seeds.next()));
      auto first = watched.end();
      for (std::size_t i = 0; first == watched.end(); ++i)
        first = std::ranges::find(watched, order[i]);
      ++wins[static_cast<std::size_t>(first - watched.begin())];
    }
    expect_even(wins);

    const detail::RandomOrder order(count, seeds);
    std::vector<int> times(count);
    for (std::size_t i = 0; i != count; ++i) ++times.at(order[i]);
    EXPECT_EQ(times, std::vector<int>(count, 1));
  }
}

/// Lets a test act as another thread might, just after the queue was found empty.
class WatchedQueue : public IntQueue {
 public:
  explicit WatchedQueue(std::function<void()> on_empty)
      : IntQueue(4), on_empty_(std::move(on_empty)) {}

  Result<int> try_pop() noexcept {
    Result<int> popped = IntQueue::try_pop();
    if (!popped) on_empty_();
    return popped;
  }
  [[nodiscard]] std::size_t size() const noexcept {
    const std::size_t found = IntQueue::size();
    if (found == 0) on_empty_();
    return found;
  }

 private:
  std::function<void()> on_empty_;
};

TEST(Choice, InOrderAnElementIsNotOvertakenByOneThatWasPushedAfterIt) {
  for (std::size_t earlier = 0; earlier != 2; ++earlier) {
    for (int round = 0; round != 12; ++round) {
      const int moment = round / 2;
      std::deque<WatchedQueue> queues;
      IntQueue::Reservation later;
      const auto produce = [&, looks = 0]() mutable {
        if (looks++ == moment) {
          put(queues[earlier], 1);
          EXPECT_EQ(later.commit(), Status::ok);
        }
      };
      std::function<void()> shared = produce;
      for (int i = 0; i != 3; ++i) queues.emplace_back(std::ref(shared));
      later = queues[2].reserve();
      later.emplace(2);
      if (round % 2 == 0) queues[2].close();  // Which lets the reservation finish.
      EXPECT_EQ(select(in_order, on_pop(queues[0], kIgnore), on_pop(queues[1], kIgnore),
                       on_pop(queues[2], kIgnore))
                    .value(),
                earlier);
    }
  }
}

TEST(Choice, AUsersQueueIsNotJudgedByNamesThatItHappensToHave) {
  struct Growing : OwnQueue {
    using OwnQueue::OwnQueue;
    std::size_t capacity() { return size(); }
    static bool is_closed() { return false; }
  };
  IntQueue idle(1);
  Growing growing(1);
  EXPECT_TRUE(select(in_order, 0s, on_pop(idle, kIgnore), on_push(growing, 1, kIgnore)));
}

TEST(Choice, ThereIsNoTimeoutWhileSomeCaseIsAlwaysReady) {
  /// For a while, the element is always in the other queue than the one that is looked at.
  struct Dodging : IntQueue {
    explicit Dodging(int& dodges) : IntQueue(1), left(dodges) {}
    Result<int> try_pop() noexcept {
      if (!empty() && left-- > 0) test::put(*other, 1), (void)IntQueue::try_pop();
      return IntQueue::try_pop();
    }
    int& left;
    IntQueue* other = nullptr;
  };
  for (int dodges = 0; dodges != 20; ++dodges) {
    int left = dodges;
    Dodging first(left);
    Dodging second(left);
    first.other = &second;
    second.other = &first;
    put(first, 1);
    EXPECT_TRUE(dodges % 2 == 0
                    ? pop_any({&first, &second}, 0s).has_value()
                    : select(0s, on_pop(first, kIgnore), on_pop(second, kIgnore)).has_value());
  }
}

TEST(SelectHistory, TheCheckKnowsAnOvertakingAndAFalseTimeout) {
  const auto push = [](std::size_t queue, int value, std::uint64_t at) {
    return SelectCall{{{queue, true}}, 0, value, false, at, at};
  };
  const SelectCall either{.cases = {{0}, {1}}, .begin = 1, .end = 9};
  const auto accepts = [](const std::vector<SelectCall>& history) {
    return selects_are_linearizable(2, 2, history);
  };

  SelectCall later = either;
  later.chosen = 1;
  later.value = 8;
  EXPECT_TRUE(accepts({push(0, 7, 2), push(1, 8, 3), later}));
  later.in_order = true;
  EXPECT_FALSE(accepts({push(0, 7, 2), push(1, 8, 3), later}));
  EXPECT_TRUE(accepts({push(0, 7, 3), push(1, 8, 2), later}));
  EXPECT_FALSE(accepts({push(1, 7, 2), push(1, 8, 3), later}));

  const SelectCall pop{{{1}}, 0, 8, false, 3, 3};
  EXPECT_FALSE(accepts({push(1, 8, 0), push(0, 7, 2), pop, either}));
  EXPECT_TRUE(accepts({push(1, 8, 0), push(0, 7, 4), pop, either}));
}

}  // namespace
}  // namespace sluice::test
