#pragma once

// Throughput: producers stream items to consumers. One template drives every queue, so each is
// inlined into the same loops.

#include <array>
#include <cstddef>
#include <span>
#include <string>

#include "driver/calls.hpp"
#include "driver/crew.hpp"
#include "driver/items.hpp"
#include "driver/ledger.hpp"
#include "driver/suite.hpp"
#include "driver/workload.hpp"

namespace sluice::bench {

/// The part of a stream that is the same for every queue: who starts when, and how it ends.
class Stream {
 public:
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  void run(benchmark::State& state);

 protected:
  explicit Stream(const Workload& workload) : workload_(workload) {}
  virtual ~Stream() = default;

  /// Called before any thread starts.
  virtual Checksum fill() = 0;
  /// Sends ids from `next` upwards while `self` is running.
  virtual Checksum produce(Crew::Member& self, Id next) = 0;
  virtual Checksum consume(Crew::Member& self) = 0;
  /// Called once the producers have left: makes blocked consumers return.
  virtual void end() = 0;
  /// Called once all have left: takes what is still stored.
  virtual Checksum drain() = 0;

  const Workload workload_;
};

template <class Queue, class Calls>
class StreamThrough final : public Stream {
 public:
  explicit StreamThrough(const Workload& workload) : Stream(workload), queue_(workload) {}

 private:
  using Item = typename Queue::Item;
  using Traits = ItemTraits<Item>;
  using Batch = std::array<Item, Calls::kItems>;

  static constexpr bool kCloses = requires(Queue queue) { queue.close(); };
  static constexpr bool kEndsByMarker = !Calls::kPolls && !kCloses;

  Checksum fill() override { return fill_to_floor(queue_, workload_); }

  Checksum produce(Crew::Member& self, Id next) override {
    auto&& to = producer_of(queue_);
    const bool works = workload_.works;
    Checksum sent;
    while (self.running()) {
      Batch batch;
      for (Item& item : batch) {
        item = Traits::make(next);
        sent.add(next++);
      }
      for (std::span<Item> rest(batch);; workload_.backoff()) {
        const std::size_t count = Calls::send(to, rest);
        if (count == rest.size()) break;
        if constexpr (Calls::kItems > 1) rest = rest.subspan(count);
      }
      self.report(sent.count);
      if (works) work();
    }
    return sent;
  }

  Checksum consume(Crew::Member& self) override {
    auto&& from = consumer_of(queue_);
    const bool works = workload_.works;
    Checksum received;
    Batch batch{};
    for (bool ended = false; !ended;) {
      const std::size_t count = Calls::receive(from, std::span<Item>(batch));
      if (count == 0) {
        if (!Calls::kPolls || !self.running()) return received;
        workload_.backoff();
        continue;
      }
      for (const Item& item : std::span(batch.data(), count)) {
        const Id id = Traits::id(item);
        if (kEndsByMarker && id == kEndOfStream) [[unlikely]] {
          ended = true;
        } else {
          received.add(id);
        }
      }
      self.report(received.count);
      if (works) work();
    }
    if (workload_.consumers > 1) end();  // Passes the marker on to the next consumer.
    return received;
  }

  void end() override {
    if constexpr (kCloses) {
      queue_.close();
    } else if constexpr (kEndsByMarker) {
      Item marker = Traits::make(kEndOfStream);
      producer_of(queue_).push(marker);
    }
  }

  Checksum drain() override { return take_the_rest(queue_); }

  alignas(128) Queue queue_;
};

template <class Queue, class Calls>
void stream(benchmark::State& state, const Workload& workload) {
  StreamThrough<Queue, Calls>(workload).run(state);
}

/// Adds `run` under `name`: once, or if it `polls`, once with each back-off.
void add_variants(const std::string& name, Run run, Workload workload, bool polls);

/// Adds "GROUP/CALLS/WORKLOAD/SUBJECT", for example "fifo/try/2P2C/8B/cap1024/boost".
template <class Queue, class Calls>
void add_stream(const std::string& group, const std::string& subject, const Workload& workload) {
  const std::string row = group + '/' + std::string(Calls::kName) + '/' +
                          workload.name(ItemTraits<typename Queue::Item>::kName);
  add_variants(row + '/' + subject, stream<Queue, Calls>, workload, Calls::kPolls);
}

}  // namespace sluice::bench
