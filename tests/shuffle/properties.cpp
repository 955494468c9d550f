// The shuffle queue's arithmetic, and what its order may depend on.

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <sluice/shuffle_queue.hpp>

#include "support/own_arena.hpp"

namespace sluice::detail {
namespace {

using Numbers = std::vector<std::uint32_t>;

constexpr std::chrono::seconds kAtOnce{0};

std::uint32_t any_from(std::uint32_t least, std::uint32_t most) {
  return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
}

Numbers first(std::uint32_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0U);
  return numbers;
}

RC_GTEST_PROP(DrawPlan, IsFisherYatesWorkedOutOnPaper, (std::uint64_t seed)) {
  const std::uint32_t count = any_from(1, kLargestDraw);
  const std::uint32_t among = count + any_from(0, *rc::gen::element(3U, 50U, 3000U));
  Numbers expected = first(among);
  Random random(seed);
  for (std::uint32_t i = 0; i < count; ++i) {
    std::swap(expected[i], expected[i + random.below(among - i)]);
  }

  Random again(seed);
  const DrawPlan plan(count, [&](std::uint32_t step) {
    return static_cast<std::uint32_t>(again.below(among - step));
  });
  Numbers shuffled = first(among);
  for (const DrawPlan::Move move : plan.moves()) {
    RC_ASSERT(move.from < count && move.to >= count && shuffled[move.to] == move.to);
    shuffled[move.to] = move.from;
  }
  std::ranges::copy(plan.drawn(), shuffled.begin());
  RC_ASSERT(shuffled == expected);
}

RC_GTEST_PROP(Laps, CountRoundAnyRingAndThroughTheWrap, ()) {
  const std::uint32_t length = *rc::gen::element(any_from(2, 70), 64U, 28'515'625U);
  const ShuffleLaps laps(length);
  ShufflePosition position = first_position(laps);
  for (int round = 0; round < 10; ++round) {
    const std::uint32_t step = *rc::gen::element(any_from(0, length), length);
    const ShufflePosition next = laps.after(position, step);
    RC_ASSERT(laps.index(next) == (laps.index(position) + step) % length);
    RC_ASSERT(laps.distance(position, next) == step);
    RC_ASSERT(bits_of(laps.before(next, step)) == bits_of(position));
    RC_ASSERT((laps.lap_before(next) == position) == (step == length));
    position = next;
  }
}

RC_GTEST_PROP(SlotShards, HandOutEveryFreeSlotOnceWhereverItIs, ()) {
  const std::uint32_t slots = any_from(1, 2000);
  const std::uint32_t shard_count = any_from(1, 40);
  test::OwnArena storage(SlotShards::footprint(slots, shard_count, test::OwnArena::plan()));
  SlotShards shards(slots, shard_count, storage.arena);
  const std::uint32_t most = any_from(1, 70);
  const auto claim_all = [&] {
    Numbers claimed;
    for (SlotGroup group; !(group = shards.claim(most, slots)).empty();) {
      RC_ASSERT(static_cast<std::uint32_t>(std::popcount(group.bits)) <= most);
      for (; !group.empty(); group.pop_front()) claimed.push_back(group.front());
    }
    std::ranges::sort(claimed);
    return claimed;
  };
  RC_ASSERT(claim_all() == first(slots));
  const SlotIndex lone = any_from(0, slots - 1);
  shards.release(lone);
  RC_ASSERT(claim_all() == Numbers{lone});
}

struct Large {
  explicit(false) Large(std::uint32_t number) noexcept : words{number} {}
  explicit(false) operator std::uint32_t() const noexcept { return words[0]; }

  std::array<std::uint32_t, 100> words;
};

/// Each size pushes or pops that many. Returns what came out.
template <class T>
Numbers play(const ShuffleOptions& options, const Numbers& sizes, const auto& run) {
  ShuffleQueue<T> queue(options);
  std::vector<T> taken;
  std::uint32_t next = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    run([&, size = sizes[i]] {
      for (std::uint32_t n = 0; n < size; ++n) {
        if (i % 2 == 0) static_cast<void>(queue.try_push(T(next++)));
        if (i % 4 != 1) continue;
        if (const Result<T> one = queue.try_pop()) taken.push_back(*one);
      }
      if (i % 4 == 3)
        static_cast<void>(queue.pop_exactly(std::back_inserter(taken), size, kAtOnce));
    });
  }
  return {taken.begin(), taken.end()};
}

RC_GTEST_PROP(ShuffleOrder, DependsOnNoShardCountThreadOrElementType, (std::uint64_t seed)) {
  const std::uint32_t capacity = any_from(1, *rc::gen::element(10U, 300U));
  ShuffleOptions options{capacity, any_from(0, capacity / 2), seed, 1};
  Numbers sizes(12);
  for (std::size_t i = 0; i < sizes.size(); ++i) sizes[i] = any_from(1, i % 2 == 0 ? 200 : 50);

  const Numbers here = play<std::uint32_t>(options, sizes, [](const auto& call) { call(); });
  options.shards = any_from(2, 16);
  RC_PRE(!here.empty());
  RC_ASSERT(here ==
            play<Large>(options, sizes, [](const auto& call) { std::thread(call).join(); }));
}

// A batch is split into draws by its output's room, so the split must not show.
RC_GTEST_PROP(ShuffleOrder, IsTheSameInBatchesAsInSinglePops, (std::uint64_t seed)) {
  const std::uint32_t capacity = any_from(1, *rc::gen::element(10U, 300U));
  ShuffleQueue<std::uint32_t> singles({.capacity = capacity, .seed = seed});
  ShuffleQueue<std::uint32_t> batches({.capacity = capacity, .seed = seed});
  for (int round = 0; round < 8; ++round) {
    const Numbers pushed = first(any_from(1, capacity));
    RC_ASSERT(singles.push_many(pushed, kAtOnce) == batches.push_many(pushed, kAtOnce));

    Numbers expected(any_from(1, static_cast<std::uint32_t>(singles.size())));
    for (std::uint32_t& number : expected) number = singles.try_pop().value();
    Numbers taken(expected.size());
    static_cast<void>(round % 2 == 0 ? batches.pop_exactly(taken.data(), taken.size())
                                     : batches.try_pop_many(taken.data(), taken.size()));
    RC_ASSERT(taken == expected);
  }
}

}  // namespace
}  // namespace sluice::detail
