#pragma once

// A large element, of which each message uses little.

#include <array>
#include <cstddef>
#include <string>

#include "driver/stream.hpp"

namespace sluice::bench {

struct Page {
  explicit Page(const Block& head) : used(head) {}  // Which leaves the rest unwritten.

  Block used;
  std::array<std::byte, 4096 - sizeof(Block)> unused;
};

/// The adapter's Item is the Block, which it puts into a Page and takes out again.
template <class Queue>
void enter_in_place(const std::string& table, const std::string& subject) {
  add_variants("in-place/" + table + "/4kB/" + subject, stream<Queue, TryCalls>, {}, true);
}

}  // namespace sluice::bench
