#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "driver/items.hpp"
#include "driver/suite.hpp"

namespace sluice::bench {

/// The same for the same ids in any order. Squares, so that a loss and a double do not cancel out.
struct Checksum {
  std::uint64_t count = 0;
  std::uint64_t squares = 0;

  void add(Id id) noexcept {
    ++count;
    squares += id * id;
  }
};

/// Collects each thread's checksums as it ends, to show that what was sent is what arrived.
class Ledger {
 public:
  void sent(Checksum sum) noexcept { sent_.add(sum); }
  void received(Checksum sum) noexcept { received_.add(sum); }

  /// Fails the benchmark unless the two sides agree.
  void audit(benchmark::State& state) const {
    if (sent_.count == received_.count && sent_.squares == received_.squares) return;
    fail(state, "wrong checksum: the " + std::to_string(received_.count) +
                    " items received are not the " + std::to_string(sent_.count) + " sent");
  }

 private:
  struct Total {
    std::atomic<std::uint64_t> count{0};
    std::atomic<std::uint64_t> squares{0};

    void add(Checksum sum) noexcept {
      count += sum.count;
      squares += sum.squares;
    }
  };

  Total sent_;
  Total received_;
};

}  // namespace sluice::bench
