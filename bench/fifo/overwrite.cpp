// push_overwrite() on a queue that is always full, as a log of the latest events is.

#include <cstddef>
#include <mutex>
#include <string>
#include <vector>

#include <sluice/fifo_queue.hpp>

#include "driver/crew.hpp"
#include "driver/ledger.hpp"

namespace sluice::bench {
namespace {

using Record = Bytes<400>;
constexpr std::size_t kCapacity = 1024;

struct SluiceRing {
  void push(const Record& record, auto on_drop) { (void)queue.push_overwrite(record, on_drop); }
  void drain(auto on_drop) {
    while (const auto record = queue.try_pop()) on_drop(*record);
  }

  FifoQueue<Record> queue{kCapacity};
};

struct LockedRing {
  void push(const Record& record, auto on_drop) {
    const std::scoped_lock lock(mutex);
    Record& oldest = records[pushes % kCapacity];
    if (pushes++ >= kCapacity) on_drop(oldest);
    oldest = record;
  }
  void drain(auto on_drop) {
    for (std::size_t i = 0; i != kCapacity && i != pushes; ++i) on_drop(records[i]);
  }

  std::mutex mutex;
  std::vector<Record> records{kCapacity};
  std::size_t pushes = 0;
};

/// push_overwrite() has a shorter way for an `on_drop` that cannot throw, such as its default.
enum class OnDrop { nothrow, may_throw };

template <class Ring, OnDrop kOnDrop>
void overwrite(benchmark::State& state, unsigned threads) {
  const auto into = [](Checksum& sum) {
    return [&sum](const Record& record) noexcept(kOnDrop == OnDrop::nothrow) {
      sum.add(ItemTraits<Record>::id(record));
    };
  };
  alignas(128) Ring ring;
  Ledger ledger;
  Crew crew;
  for (Id thread = 0; thread != threads; ++thread) {
    crew.spawn([&, thread](Crew::Member& self) {
      Checksum sent;
      Checksum dropped;
      for (Id id = (thread << 40) + 1; self.running(); ++id) {
        ring.push(ItemTraits<Record>::make(id), into(dropped));
        sent.add(id);
        self.report(sent.count);
      }
      ledger.sent(sent);
      ledger.received(dropped);
    });
  }
  crew.measure(state);
  crew.stop();
  Checksum stored;
  ring.drain(into(stored));
  ledger.received(stored);
  ledger.audit(state);
}

template <OnDrop kOnDrop>
void add_row(unsigned threads) {
  const std::string row = "fifo/overwrite/" + std::to_string(threads) + "T/400B/cap1024/" +
                          (kOnDrop == OnDrop::may_throw ? "may-throw/" : "");
  add(row + "sluice",
      [=](benchmark::State& state) { overwrite<SluiceRing, kOnDrop>(state, threads); });
  add(row + "mutex-ring",
      [=](benchmark::State& state) { overwrite<LockedRing, kOnDrop>(state, threads); });
}

const Suite suite([] {
  describe("mutex-ring", "An array under a std::mutex, whose oldest element is overwritten.");
  for (const unsigned threads : {1U, 4U}) {
    add_row<OnDrop::nothrow>(threads);
    add_row<OnDrop::may_throw>(threads);
  }
});

}  // namespace
}  // namespace sluice::bench
