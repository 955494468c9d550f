#pragma once

// What travels through the queues. Each item carries an id, by which a run is checked.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace sluice::bench {

using Id = std::uint64_t;

/// Tells consumers to leave, where a queue cannot be closed.
inline constexpr Id kEndOfStream = ~Id{0};

using Word = std::uint64_t;

template <std::size_t kSize>
struct Bytes {
  std::array<std::uint64_t, kSize / 8> words;
};
using Block = Bytes<64>;

template <class T>
struct ItemTraits;

template <>
struct ItemTraits<Word> {
  static constexpr std::string_view kName = "8B";
  static Word make(Id id) noexcept { return id; }
  static Id id(Word item) noexcept { return item; }
};

template <std::size_t kSize>
struct ItemTraits<Bytes<kSize>> {
  static inline const std::string kName = std::to_string(kSize) + 'B';
  static Bytes<kSize> make(Id id) noexcept {
    return [id]<std::size_t... kWord>(std::index_sequence<kWord...>) {
      return Bytes<kSize>{{(void(kWord), id)...}};
    }(std::make_index_sequence<kSize / 8>());
  }
  /// A torn item has an id that nobody sent.
  static Id id(const Bytes<kSize>& item) noexcept {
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
