#pragma once

// Protobuf's wire format. protozero's own reader will not do: it refuses groups and the field
// numbers 19000 to 19999, which other readers skip, and cuts a length to 32 bits.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include <protozero/exception.hpp>
#include <protozero/varint.hpp>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

enum class WireType { varint, fixed64, delimited, group, end_of_group, fixed32 };

// A tag is a field's number, followed by three bits of wire type.
constexpr std::uint64_t number_in(std::uint64_t tag) noexcept { return tag >> 3; }
constexpr WireType wire_type_in(std::uint64_t tag) noexcept {
  return static_cast<WireType>(tag & 7);
}

struct Field {
  std::uint32_t number;
  WireType wire;
  std::string_view bytes = {};  // Of a delimited or fixed field.
  std::uint64_t varint = 0;

  /// Whether this is the string or message `wanted`. Under another wire type it is unknown.
  [[nodiscard]] bool is(std::uint32_t wanted) const noexcept {
    return number == wanted && wire == WireType::delimited;
  }
};

/// Takes a message apart. Throws a protozero::exception if it is malformed.
class WireReader {
 public:
  explicit WireReader(std::string_view message) noexcept
      : next_(message.data()), end_(message.data() + message.size()) {}

  [[nodiscard]] bool at_end() const noexcept { return next_ == end_; }

  /// Tags and most lengths have one byte or two.
  SLUICE_FAST_PATH std::uint64_t take_varint() {
    const auto byte = [this](int at) -> std::uint64_t {
      return static_cast<unsigned char>(next_[at]);
    };
    if (!at_end() && byte(0) < kMoreBytes) [[likely]]
      return static_cast<unsigned char>(*next_++);
    if (end_ - next_ >= 2 && byte(1) < kMoreBytes) {
      const std::uint64_t value = byte(0) % kMoreBytes + byte(1) * kMoreBytes;
      next_ += 2;
      return value;
    }
    return call_on_copy([](WireReader& rest) { return rest.take_long_varint(); });
  }

  SLUICE_FAST_PATH std::string_view take_bytes(std::uint64_t count) {
    if (count > static_cast<std::size_t>(end_ - next_)) throw protozero::end_of_buffer_exception();
    const std::string_view bytes(next_, static_cast<std::size_t>(count));
    next_ += bytes.size();
    return bytes;
  }

  /// A group comes without its content. Nearly every field is a string or a message, so those are
  /// read inline.
  SLUICE_FAST_PATH Field take_field() {
    const std::uint64_t tag = take_varint();
    if (number_in(tag) != 0 && tag < kMoreBytes && wire_type_in(tag) == WireType::delimited)
        [[likely]] {
      return {static_cast<std::uint32_t>(number_in(tag)), WireType::delimited,
              take_bytes(take_varint())};
    }
    return call_on_copy([tag](WireReader& rest) { return rest.take_other_field(tag); });
  }

 private:
  static constexpr std::uint64_t kMoreBytes = 0x80;  // Set in every byte of a varint but its last.

  /// For calls that are not inlined: given `this`, they would keep the reader out of registers.
  template <class Take>
  SLUICE_FAST_PATH std::invoke_result_t<Take, WireReader&> call_on_copy(Take take) {
    WireReader rest = *this;
    const auto taken = take(rest);
    next_ = rest.next_;
    return taken;
  }

  SLUICE_SLOW_PATH std::uint64_t take_long_varint() {
    return protozero::decode_varint(&next_, end_);
  }

  SLUICE_SLOW_PATH Field take_other_field(std::uint64_t tag) {
    const Field field = take_token(tag);
    if (field.wire == WireType::group) skip_group(field.number, 1);
    if (field.wire == WireType::end_of_group) throw protozero::invalid_tag_exception();
    return field;
  }

  Field take_token(std::uint64_t tag) {
    if (number_in(tag) == 0 || tag > std::numeric_limits<std::uint32_t>::max()) {
      throw protozero::invalid_tag_exception();
    }
    Field field{.number = static_cast<std::uint32_t>(number_in(tag)), .wire = wire_type_in(tag)};
    switch (field.wire) {
      case WireType::varint: field.varint = take_varint(); break;
      case WireType::fixed64: field.bytes = take_bytes(8); break;
      case WireType::delimited: field.bytes = take_bytes(take_varint()); break;
      case WireType::fixed32: field.bytes = take_bytes(4); break;
      case WireType::group:
      case WireType::end_of_group: break;
      default: throw protozero::unknown_pbf_wire_type_exception();
    }
    return field;
  }

  void skip_group(std::uint32_t number, int depth) {
    constexpr int kDeepest = 100;  // Protobuf's own limit.
    if (depth > kDeepest) throw protozero::invalid_tag_exception();
    Field inner = take_token(take_varint());
    for (; inner.wire != WireType::end_of_group; inner = take_token(take_varint())) {
      if (inner.wire == WireType::group) skip_group(inner.number, depth + 1);
    }
    if (inner.number != number) throw protozero::invalid_tag_exception();
  }

  const char* next_;
  const char* end_;
};

SLUICE_FAST_PATH inline void for_each_field(std::string_view message, auto visit) {
  for (WireReader reader(message); !reader.at_end();) visit(reader.take_field());
}

/// Calls `visit(bytes)` for each string or message in the field `number`.
SLUICE_FAST_PATH inline void for_each_in_field(std::string_view message, std::uint32_t number,
                                               auto visit) {
  for_each_field(message, [&](const Field& field) {
    if (field.is(number)) visit(field.bytes);
  });
}

}  // namespace sluice::detail
