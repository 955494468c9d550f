// What a queue asks of its elements, and what it promises them.

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <list>
#include <memory>
#include <ranges>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>

#include "queue/kinds.hpp"
#include "support/item.hpp"
#include "support/sleeper.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;
using std::back_inserter;
using Pointer = std::unique_ptr<int>;

SLUICE_TYPED_SUITE(Elements, Kinds);
SLUICE_TYPED_SUITE(BoundedElements, BoundedKinds);
SLUICE_TYPED_SUITE(SharedElements, SharedKinds);

template <class Container = std::vector<Item>>
Container items(const Ints& values) {
  Container made;
  for (const int value : values) made.emplace_back(value);
  return made;
}

TYPED_TEST(Elements, NeedNoCopyNorDefaultConstructor) {
  static_assert(!std::is_copy_constructible_v<Item> && !std::is_default_constructible_v<Item>);
  {
    auto queue = make_queue<TypeParam, Item>(10);
    EXPECT_EQ(Item::alive(), 0);
    EXPECT_EQ(queue.try_push(Item(1)), ok);
    EXPECT_EQ(queue.push(Item(2)), ok);
    EXPECT_EQ(queue.try_emplace(3), ok);
    EXPECT_EQ(queue.emplace(4), ok);
    EXPECT_EQ(queue.push_many(items({5, 6})).status, ok);
    EXPECT_EQ(queue.push_many(items<std::list<Item>>({7, 8})).status, ok);
    EXPECT_EQ(queue.push_many(Ints{9, 10}).status, ok);
    queue.close();
    EXPECT_EQ(Item::alive(), 10);

    std::vector<Item> out;
    out.push_back(queue.try_pop().value());
    out.push_back(queue.pop().value());
    EXPECT_EQ(queue.try_pop_many(back_inserter(out), 2).status, ok);
    EXPECT_EQ(queue.pop_up_to(back_inserter(out), 2).status, ok);
    EXPECT_EQ(queue.pop_exactly(back_inserter(out), 2).status, ok);
    for (Item item : queue) out.push_back(std::move(item));
    EXPECT_EQ(Item::alive(), 10);

    Ints values;
    for (const Item& item : out) values.push_back(item.value());
    EXPECT_EQ(TypeParam::in_order(values), sequence(1, 10));
  }
  EXPECT_EQ(Item::alive(), 0);
}

TYPED_TEST(Elements, LeftInTheQueueAreDestroyedOnce) {
  for (int earlier = 0; earlier < 80; ++earlier) {  // From every place in the storage.
    {
      auto queue = make_queue<TypeParam, Item>(4);
      for (int i = 0; i < earlier; ++i) ASSERT_TRUE(queue.emplace(i) == ok && queue.pop());
      ASSERT_EQ(queue.push_many(items({1, 2, 3})).status, ok);
      if (earlier % 2 == 0) queue.cancel();
      ASSERT_EQ(Item::alive(), 3);
    }
    ASSERT_EQ(Item::alive(), 0);
  }
}

TEST(Destruction, ReachesWhatAnElementsDestructorPushes) {
  using Handle = std::shared_ptr<void>;
  const auto late = std::make_shared<int>();
  {
    FifoQueue<Handle> queue(2);
    const auto push_another = [&](void* /*null*/) { EXPECT_EQ(queue.try_push(late), ok); };
    ASSERT_EQ(queue.try_push(Handle(nullptr, push_another)), ok);
  }
  EXPECT_EQ(late.use_count(), 1);
}

// NOLINTBEGIN(bugprone-use-after-move): what a push leaves behind is the subject here

TYPED_TEST(BoundedElements, ARefusedValueIsStillTheCallers) {
  std::stop_source stop;
  stop.request_stop();
  for (const Status end : {closed, cancelled}) {
    auto queue = make_queue<TypeParam, Pointer>(1);
    ASSERT_EQ(queue.emplace(), ok);
    Pointer value = std::make_unique<int>(7);
    EXPECT_EQ(queue.try_push(std::move(value)), full);
    EXPECT_EQ(queue.push(std::move(value), 1ms), timeout);
    EXPECT_EQ(queue.push(std::move(value), stop.get_token()), stopped);
    if (end == cancelled) {
      Sleeper producer([&] { return queue.push(std::move(value)); });
      queue.cancel();
      EXPECT_EQ(producer.result(), cancelled);
    }
    queue.close();
    EXPECT_EQ(queue.try_push(std::move(value)), end);
    EXPECT_EQ(queue.push(std::move(value)), end);
    EXPECT_TRUE(value && *value == 7);
  }
}

/// Does not say that it is a view, and even passes its constness on.
template <class T>
struct OldSpan {
  T* begin() { return all.data(); }
  T* end() { return begin() + all.size(); }
  const T* begin() const { return all.data(); }
  const T* end() const { return begin() + all.size(); }
  std::span<T> all;
};

template <class T>
struct SharedList {
  auto begin() const { return all->begin(); }
  auto end() const { return all->end(); }
  std::shared_ptr<std::list<T>> all;
};

template <class T>
struct OwnContainer {
  auto begin() { return all.begin(); }
  auto end() { return all.end(); }
  std::vector<T> all;
};

static_assert(detail::kGivesElements<std::array<std::shared_ptr<int>, 2>>);
static_assert(detail::kGivesElements<OwnContainer<Pointer>>);
static_assert(!detail::kGivesElements<OwnContainer<Pointer>&>);
static_assert(!detail::kGivesElements<OldSpan<Pointer>>);
static_assert(!detail::kGivesElements<SharedList<Pointer>>);
static_assert(!detail::kGivesElements<SharedList<std::shared_ptr<int>>>);

TYPED_TEST(BoundedElements, PushManyMovesOnlyWhatItIsGivenAndAccepts) {
  using Shared = std::shared_ptr<int>;
  const auto moved_from = [](auto values, const auto& as_range) {
    for (int i = 0; i < 3; ++i) values.push_back(std::make_shared<int>(i));
    auto queue = make_queue<TypeParam, Shared>(2);
    EXPECT_EQ(queue.push_many(as_range(values), 0s), (Transferred{2, timeout}));
    EXPECT_TRUE(values.back());
    return std::ranges::count(values, Shared());
  };
  const auto lvalue = [](auto& values) -> auto& { return values; };
  const auto rvalue = [](auto& values) -> auto&& { return std::move(values); };
  const auto view = [](auto& values) { return std::span(values); };
  const auto old_span = [](auto& values) { return OldSpan<Shared>{values}; };
  const auto moving = [](auto& values) {
    return std::ranges::subrange(std::move_iterator(values.begin()),
                                 std::move_iterator(values.end()));
  };
  EXPECT_EQ(moved_from(std::vector<Shared>(), lvalue), 0);
  EXPECT_EQ(moved_from(std::vector<Shared>(), view), 0);
  EXPECT_EQ(moved_from(std::vector<Shared>(), old_span), 0);
  EXPECT_EQ(moved_from(std::vector<Shared>(), rvalue), 2);
  EXPECT_EQ(moved_from(std::vector<Shared>(), moving), 2);
  EXPECT_EQ(moved_from(std::list<Shared>(), lvalue), 0);
  EXPECT_EQ(moved_from(std::list<Shared>(), rvalue), 2);
}

// NOLINTEND(bugprone-use-after-move)

/// Notes whether it was ever put at a wrong address.
struct alignas(512) OverAligned {
  OverAligned() = default;
  OverAligned(OverAligned&& other) noexcept
      : always_aligned(other.always_aligned &&
                       reinterpret_cast<std::uintptr_t>(this) % alignof(OverAligned) == 0) {}

  bool always_aligned = true;
};

TYPED_TEST(Elements, MayBeOverAligned) {
  auto queue = make_queue<TypeParam, OverAligned>(3);
  for (int i = 0; i < 20; ++i) {
    ASSERT_EQ(queue.try_emplace(), ok);
    ASSERT_TRUE(queue.try_pop().value().always_aligned);
  }
}

/// Cannot be made from, or as a copy of, a negative number.
struct Fragile {
  explicit Fragile(int number) : value(number) {
    if (value < 0) throw std::range_error("negative");
  }
  Fragile(const Fragile& other) : Fragile(other.value) {}
  Fragile(Fragile&&) noexcept = default;

  int value;
};

TYPED_TEST(Elements, AThrowingCopyChangesNothing) {
  auto queue = make_queue<TypeParam, Fragile>(2);
  std::array<Fragile, 3> batch{Fragile(1), Fragile(2), Fragile(3)};
  batch[1].value = -1;
  EXPECT_THROW((void)queue.try_push(batch[1]), std::range_error);
  EXPECT_THROW((void)queue.push(batch[1]), std::range_error);
  EXPECT_THROW((void)queue.try_emplace(-1), std::range_error);
  EXPECT_THROW((void)queue.emplace(-1), std::range_error);
  EXPECT_EQ(queue.size(), 0U);

  EXPECT_THROW((void)queue.push_many(batch), std::range_error);
  EXPECT_EQ(queue.pop().value().value, 1);
  fill(queue, {4, 5});
  queue.close();  // It would never complete if the failed batch still counted as waiting.
  EXPECT_TRUE(queue.try_pop() && queue.try_pop());
  EXPECT_EQ(queue.try_pop().status(), closed);
}

struct RefusingOutput {
  using difference_type = std::ptrdiff_t;
  RefusingOutput& operator*() { return *this; }
  RefusingOutput& operator++() { return *this; }
  RefusingOutput operator++(int) { return *this; }
  RefusingOutput& operator=(Item&& /*item*/) { throw std::length_error("no room"); }
};

TYPED_TEST(BoundedElements, AThrowingOutputLosesOnlyWhatItRefusedAndLeaksNothing) {
  {
    auto queue = make_queue<TypeParam, Item>(6);
    fill(queue, sequence(1, 6));
    EXPECT_THROW((void)queue.try_pop_many(RefusingOutput(), 3), std::length_error);
    EXPECT_EQ(queue.size(), 5U);
    EXPECT_THROW((void)queue.pop_up_to(RefusingOutput(), 3), std::length_error);
    ASSERT_EQ(queue.size(), 4U);
    EXPECT_THROW((void)queue.pop_exactly(RefusingOutput(), 2), std::length_error);
    EXPECT_EQ(Item::alive(), static_cast<long>(queue.size()));
    while (queue.try_emplace(0) == ok) {
    }
    EXPECT_EQ(Item::alive(), 6);
  }
  EXPECT_EQ(Item::alive(), 0);
}

// ThreadSanitizer must see the hand-over of an element, and no more than that.

TYPED_TEST(SharedElements, CarryPlainDataBetweenThreads) {
  constexpr int kEach = 2000;
  auto queue = make_queue<TypeParam, int*>(64);
  std::array<Ints, 4> data;
  std::array<std::jthread, 4> consumers;
  for (std::jthread& consumer : consumers) {
    consumer = std::jthread([&] {
      for (int* const number : queue) ++*number;
    });
  }
  {
    std::vector<std::jthread> producers;
    producers.reserve(data.size());
    for (Ints& numbers : data) {
      producers.emplace_back([&] {
        numbers.resize(kEach);
        for (int& number : numbers) EXPECT_EQ(queue.push(&(number = 1)), ok);
      });
    }
  }
  queue.close();
  for (std::jthread& consumer : consumers) consumer.join();
  for (const Ints& numbers : data) EXPECT_EQ(std::ranges::count(numbers, 2), kEach);
}

#ifdef SLUICE_TEST_UNDER_TSAN

template <class Kind>
class ElementsDeathTest : public testing::Test {};
TYPED_TEST_SUITE(ElementsDeathTest, Kinds, );

[[noreturn]] void write_after_the_push(auto& queue) {
  // Apart, because the sanitizer remembers only a few accesses to each word.
  alignas(8) int data = 0;
  alignas(8) std::atomic<bool> written{false};  // Relaxed: fixes the schedule, orders nothing.
  std::thread producer([&] {
    (void)queue.push(&data);
    data = 1;
    written.store(true, std::memory_order_relaxed);
  });
  poll_until([&] { return written.load(std::memory_order_relaxed); });
  ++*queue.pop().value();
  producer.join();
  std::exit(0);  // NOLINT(concurrency-mt-unsafe): the sanitizer turns it into a failure
}

TYPED_TEST(ElementsDeathTest, ARaceInUserCodeIsStillReported) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  auto queue = make_queue<TypeParam, int*>(4);
  EXPECT_DEATH(write_after_the_push(queue), "ThreadSanitizer: data race");
}

#endif

}  // namespace
}  // namespace sluice::test
