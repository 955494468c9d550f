// spdlog's asynchronous logger, on its own queue and on a FifoQueue.

#define SPDLOG_FMT_EXTERNAL

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <benchmark/benchmark.h>
#include <spdlog/common.h>
#include <spdlog/details/mpmc_blocking_q.h>

#include <sluice/fifo_queue.hpp>

#include "driver/crew.hpp"
#include "driver/paced.hpp"

namespace spdlog::details {

bool next_queue_is_sluice = false;

/// The thread pool has no parameter for its queue, and so is compiled with this in its place. One
/// type serves both subjects, which halves the time to compile.
template <class T>
class either_queue : public mpmc_blocking_queue<T> {
  using Own = mpmc_blocking_queue<T>;

 public:
  explicit either_queue(std::size_t capacity) : Own(next_queue_is_sluice ? 1 : capacity) {
    if (next_queue_is_sluice) sluice_.emplace(capacity);
  }

  void enqueue(T&& message) {
    sluice_ ? void(sluice_->push(std::move(message))) : Own::enqueue(std::move(message));
  }
  bool dequeue_for(T& message, std::chrono::milliseconds patience) {
    if (!sluice_) return Own::dequeue_for(message, patience);
    if (next_ == taken_.size()) {
      taken_.clear();
      next_ = 0;
      if (sluice_->pop_some(std::back_inserter(taken_), kBatch, patience).count == 0) return false;
    }
    message = std::move(taken_[next_++]);
    return true;
  }
  /// What versions after 1.10 call.
  void dequeue(T& message) {
    while (!dequeue_for(message, std::chrono::hours(1))) {
    }
  }

 private:
  /// The pool's one thread takes what is there, and so wakes blocked loggers once for each batch.
  static constexpr std::size_t kBatch = 256;

  std::optional<sluice::FifoQueue<T>> sluice_;
  std::vector<T> taken_;
  std::size_t next_ = 0;
};

}  // namespace spdlog::details

#define mpmc_blocking_queue either_queue
#include <spdlog/async_logger.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/base_sink.h>
#undef mpmc_blocking_queue

namespace sluice::bench {
namespace {

/// Formats each message as a file's sink would, and writes nothing.
class CountingSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  std::uint64_t lines = 0;

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t text;
    formatter_->format(message, text);
    lines += text.size() > message.payload.size() ? 1U : 0U;
  }
  void flush_() override {}
};

/// Gives `use` a logger with spdlog's default queue size and one thread. It returns how many
/// messages it logged, all of which must reach the sink.
void with_logger(benchmark::State& state, bool on_sluice, auto use) {
  spdlog::details::next_queue_is_sluice = on_sluice;
  const auto sink = std::make_shared<CountingSink>();
  auto pool = std::make_shared<spdlog::details::thread_pool>(8192, 1);
  const auto logger = std::make_shared<spdlog::async_logger>("bench", sink, pool);
  const std::uint64_t logged =
      use([&](std::uint64_t number) { logger->info("request {} was served", number); });
  pool.reset();
  if (sink->lines != logged) fail(state, "wrong checksum: a message did not reach the sink");
}

/// The processor time is the whole process's, whose logging thread sleeps between messages.
void at_a_pace(benchmark::State& state, bool on_sluice, Pace pace) {
  with_logger(state, on_sluice, [&](auto log) {
    const std::size_t measured = pace.messages();
    const std::size_t warm_up = measured / 3;
    const auto start = std::chrono::steady_clock::now();
    Seconds before{};
    for (std::size_t i = 0; i != warm_up + measured; ++i) {
      if (i == warm_up) before = processor_time(CLOCK_PROCESS_CPUTIME_ID);
      log(i);
      std::this_thread::sleep_until(start + pace.period() * (i + 1));
    }
    const Seconds used = processor_time(CLOCK_PROCESS_CPUTIME_ID) - before;
    state.SetIterationTime(static_cast<double>(measured) / pace.rate);
    state.counters["cpu_ns_per_message"] = used.count() * 1e9 / static_cast<double>(measured);
    return warm_up + measured;
  });
}

void flat_out(benchmark::State& state, bool on_sluice) {
  with_logger(state, on_sluice, [&](auto log) {
    std::atomic<std::uint64_t> logged{0};
    Crew crew;
    for (int thread = 0; thread != 4; ++thread) {
      crew.spawn([&](Crew::Member& self) {
        std::uint64_t count = 0;
        while (self.running()) log(count), self.report(++count);
        logged += count;
      });
    }
    crew.measure(state);
    crew.stop();
    return logged.load();
  });
}

const Suite suite([] {
  describe("spdlog", "spdlog's own queue: a ring under a mutex, with two condition variables.");
  for (const bool on_sluice : {true, false}) {
    const std::string subject = on_sluice ? "/sluice" : "/spdlog";
    for (const Pace pace : {Pace{1'000}, Pace{10'000}}) {
      add("spdlog/paced/" + pace.name() + subject,
          [=](benchmark::State& state) { at_a_pace(state, on_sluice, pace); });
    }
    add("spdlog/flat-out/4T" + subject,
        [=](benchmark::State& state) { flat_out(state, on_sluice); });
  }
});

}  // namespace
}  // namespace sluice::bench
