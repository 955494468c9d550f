#pragma once

// What travels through the queues. Each item carries an id, by which a run is checked.

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace sluice::bench {

using Id = std::uint64_t;

/// Tells consumers to leave, where a queue cannot be closed.
inline constexpr Id kEndOfStream = ~Id{0};

using Word = std::uint64_t;

struct Block {
  std::array<std::uint64_t, 8> words;
};

template <class T>
struct ItemTraits;

template <>
struct ItemTraits<Word> {
  static constexpr std::string_view kName = "8B";
  static Word make(Id id) noexcept { return id; }
  static Id id(Word item) noexcept { return item; }
};

template <>
struct ItemTraits<Block> {
  static constexpr std::string_view kName = "64B";
  static Block make(Id id) noexcept { return {{id, id, id, id, id, id, id, id}}; }
  /// A torn item has an id that nobody sent.
  static Id id(const Block& item) noexcept {
    return item.words.front() == item.words.back() ? item.words.front() : 0;
  }
};

/// Short enough to need no allocation: the cost is the queue's and the move's, not malloc's.
template <>
struct ItemTraits<std::string> {
  static constexpr std::string_view kName = "string";
  static std::string make(Id id) { return {reinterpret_cast<const char*>(&id), sizeof id}; }
  static Id id(const std::string& item) noexcept {
    Id id = 0;
    if (item.size() == sizeof id) std::memcpy(&id, item.data(), sizeof id);
    return id;
  }
};

}  // namespace sluice::bench
