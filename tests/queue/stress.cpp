// queue_stress THREADS SECONDS [SEED]
//
// Round after round, draws a queue, a mix of calls and a way to end, and has all the threads use
// that queue. Every value that went in must come out once, and from a FIFO in its producer's order.

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <sluice/detail/util/random.hpp>
#include <sluice/platform/platform.hpp>

#include "support/any_queue.hpp"
#include "support/below.hpp"
#include "support/item.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using detail::Random;
using Clock = std::chrono::steady_clock;
using Ints = std::vector<int>;

constexpr std::size_t kMostThreads = 1000;
constexpr int kValuesPerProducer = 1 << 20;
constexpr std::array kKinds{kFifoQueue, kShuffleQueue, kSpscQueue, kUnboundedQueue};

template <class T>
T pick(Random& random, std::initializer_list<T> choices) {
  return std::data(choices)[below(random, choices.size())];
}

/// Some of `ops`, and at least one.
std::vector<Op> some_of(Random& random, std::vector<Op> ops) {
  random.shuffle(ops);
  ops.resize(1 + below(random, ops.size()));
  return ops;
}

QueueConfig draw_config(Random& random, QueueConfig config) {
  config.capacity = pick<std::size_t>(random, {1, 2, 3, 4, 7, 64, 100, 1024});
  if (config.is_fifo_queue()) config.spare = pick<std::size_t>(random, {0, 0, 1, 3});
  if (config.order == Order::any) {
    config.floor = below(random, config.capacity);
    config.shards = pick<std::size_t>(random, {1, 2, 16});
  }
  return config;
}

struct Plan {
  Plan(Random& random, std::size_t threads, const QueueConfig& kind)
      : config(draw_config(random, kind)),
        producers(kind.sharing == Sharing::one_each_side ? 1 : 1 + below(random, threads - 1)),
        consumers(kind.sharing == Sharing::one_each_side ? 1 : threads - producers),
        quota(1 + below(random, config.capacity < 64 ? 4000 : 100'000) / producers),
        largest_batch(pick<std::size_t>(random, {2, 5, 150})),
        stall_one_in(pick<std::size_t>(random, {30, 1000, 100'000})),
        timed_waits(below(random, 2) == 0),
        pushes(some_of(random, {Op::try_push, Op::push, Op::push_many, Op::try_push_many})),
        pops(some_of(random, {Op::try_pop, Op::pop, Op::try_pop_many, Op::pop_some, Op::pop_up_to,
                              Op::pop_exactly, Op::try_borrow, Op::borrow})),
        ending(pick(random, {Op::close, Op::cancel})),
        ends_early(below(random, 2) == 0) {
    if (kind.is_fifo_queue() && below(random, 3) == 0) pushes.push_back(Op::push_overwrite);
    if (!kind.unbounded && below(random, 2) == 0)
      pushes.push_back(pick(random, {Op::reserve, Op::try_reserve}));
  }

  QueueConfig config;
  std::size_t producers;
  std::size_t consumers;
  std::size_t quota;  ///< For each producer.
  std::size_t largest_batch;
  std::size_t stall_one_in;  ///< So many moves.
  bool timed_waits;          ///< Without them, a lost wake-up has nothing to hide behind.
  std::vector<Op> pushes;
  std::vector<Op> pops;
  Op ending;
  bool ends_early;  ///< The first producer ends the queue midway, under the others.
};

class Round {
 public:
  Round(std::uint64_t seed, std::size_t threads)
      : seed_(seed),
        random_(seed),
        plan_(random_, threads, kKinds.at(static_cast<std::size_t>(seed % kKinds.size()))),
        queue_(AnyQueue::make(plan_.config)),
        pushed_(plan_.producers),
        popped_(plan_.producers + plan_.consumers),
        producing_(plan_.producers) {}

  /// Returns the number of values that went through. Any fault ends the process.
  std::size_t run() {
    std::vector<std::jthread> threads(plan_.producers + plan_.consumers);
    for (std::size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([this, i, seed = random_.next()] { work(i, Random(seed)); });
    }
    watch(threads.size());
    threads.clear();
    require(queue_->size() == 0 && Item::alive() == 0, "elements were left or destroyed twice");
    return audit();
  }

 private:
  void work(std::size_t thread, Random random) {
    const OnMove stall([&] {
      if (below(random, plan_.stall_one_in) == 0) std::this_thread::sleep_for(20us);
    });
    if (thread < plan_.producers) {
      produce(thread, random);
    } else {
      consume(popped_[thread], random);
    }
    ++finished_;
  }

  void produce(std::size_t producer, Random& random) {
    const std::size_t quota = plan_.ends_early && producer == 0 ? plan_.quota / 2 : plan_.quota;
    std::size_t& pushed = pushed_[producer];
    const bool watches_the_clock = !plan_.ends_early || producer == 0;
    while (pushed < quota && !(watches_the_clock && Clock::now() > deadline_)) {
      const int next = static_cast<int>(producer * kValuesPerProducer + pushed);
      const Call call = perform(plan_.pushes, next, random);
      pushed += call.values.size();
      popped_[producer].insert(popped_[producer].end(), call.dropped.begin(), call.dropped.end());
      if (is_end(call.status)) break;
    }
    const bool last = --producing_ == 0;
    if (plan_.ends_early ? producer == 0 : last) queue_->perform({plan_.ending});
    if (last) stop_.request_stop();
  }

  void consume(Ints& popped, Random& random) {
    // pop_exactly may leave a remainder behind.
    for (const std::vector<Op>& ops : {plan_.pops, {Op::pop}}) {
      for (Call call; !is_end(call.status);) {
        call = perform(ops, 0, random);
        popped.insert(popped.end(), call.values.begin(), call.values.end());
      }
    }
    require(queue_->perform({Op::try_pop}).status == end(), "a queue went on after its end");
  }

  Call perform(const std::vector<Op>& ops, int value, Random& random) {
    const Request request{ops[below(random, ops.size())], 1 + below(random, plan_.largest_batch),
                          value};
    const Wait wait =
        plan_.timed_waits ? pick<Wait>(random, {{}, 0us, 50us, 1h, stop_.get_token()}) : Wait();
    Call call = queue_->perform(request, wait);
    if (!call.values.empty()) {
      progress_.store(true, std::memory_order_relaxed);
    } else if (!is_end(call.status)) {
      std::this_thread::yield();
    }
    return call;
  }

  [[nodiscard]] Status end() const {
    return plan_.ending == Op::close ? Status::closed : Status::cancelled;
  }
  [[nodiscard]] bool is_end(Status status) const {
    if (status != Status::closed && status != Status::cancelled) return false;
    require(status == end(), "the queue ended with the wrong status");
    return true;
  }

  /// Counts looks rather than time, so that a suspended process is not taken for a stuck one.
  void watch(std::size_t threads) {
    for (int idle_looks = 0; finished_ < threads; ++idle_looks) {
      std::this_thread::sleep_for(1ms);
      if (progress_.exchange(false, std::memory_order_relaxed)) idle_looks = 0;
      require(idle_looks < 30'000, "nothing has moved for 30 s");
    }
  }

  [[nodiscard]] std::size_t audit() const {
    std::vector<std::vector<bool>> seen;
    seen.reserve(pushed_.size());
    for (const std::size_t count : pushed_) seen.emplace_back(count);
    std::size_t total = 0;
    for (const Ints& popped : popped_) {
      std::vector<std::size_t> least(seen.size());
      for (const int value : popped) {
        const std::size_t producer = static_cast<std::size_t>(value) / kValuesPerProducer;
        const std::size_t index = static_cast<std::size_t>(value) % kValuesPerProducer;
        require(producer < seen.size() && index < seen[producer].size(), "a value was invented");
        require(!seen[producer][index], "a value was doubled");
        require(plan_.config.order != Order::fifo || index >= least[producer],
                "a producer's values were reordered");
        seen[producer][index] = true;
        least[producer] = index;
      }
      total += popped.size();
    }
    for (const auto& flags : seen)
      require(std::ranges::count(flags, false) == 0, "a value was lost");
    return total;
  }

  void require(bool condition, std::string_view fault) const {
    if (condition) return;
    std::cerr << "queue_stress: " << fault << " (" << describe(plan_.config) << ", "
              << plan_.producers << " producers, " << plan_.consumers << " consumers); seed "
              << seed_ << " starts with this round\n";
    std::abort();
  }

  std::uint64_t seed_;
  Random random_;
  Plan plan_;
  std::unique_ptr<AnyQueue> queue_;
  std::vector<std::size_t> pushed_;
  std::vector<Ints> popped_;  // By thread. A producer has those that it dropped.
  Clock::time_point deadline_ = Clock::now() + 200ms;  // Many short rounds, even on a slow build.
  std::stop_source stop_;
  std::atomic<std::size_t> producing_;
  std::atomic<std::size_t> finished_{0};
  std::atomic<bool> progress_{false};
};

std::optional<std::uint64_t> number_in(std::string_view text) {
  std::uint64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

void stress(std::size_t threads, std::chrono::duration<double> time, std::uint64_t first_seed) {
  const auto start = Clock::now();
  std::uint64_t seed = first_seed;
  std::size_t values = 0;
  do {
    values += Round(seed++, threads).run();
  } while (seed - first_seed < kKinds.size() || Clock::now() - start < time);
  std::cout << values << " values in " << seed - first_seed << " rounds on " << threads
            << " threads: none lost, doubled or reordered (seed " << first_seed << ")\n";
}

}  // namespace
}  // namespace sluice::test

int main(int argc, char** argv) {
  using namespace sluice::test;
  const auto threads = number_in(argc > 1 ? argv[1] : "");
  const auto seconds = number_in(argc > 2 ? argv[2] : "");
  const auto seed = argc > 3 ? number_in(argv[3]) : sluice::platform::fresh_seed();
  if (argc > 4 || !threads || !seconds || !seed || *threads < 2 || *threads > kMostThreads) {
    std::cerr << "usage: queue_stress THREADS SECONDS [SEED]\n"
              << "All are whole numbers, and THREADS is from 2 to " << kMostThreads << ".\n";
    return 2;
  }
  stress(static_cast<std::size_t>(*threads), std::chrono::duration<double>(*seconds), *seed);
}
