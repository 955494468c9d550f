#pragma once

// Two ways to keep an exception_ptr in one non-zero word.

#include <cstdint>
#include <cstring>
#include <exception>
#include <new>
#include <type_traits>
#include <utility>

namespace sluice::platform {

/// In the Itanium C++ ABI an exception_ptr is one aligned, reference-counted pointer, so it can be
/// relocated as bytes and its lowest bit is free.
class RelocatedError {
 public:
  static std::uintptr_t pack(std::exception_ptr error) noexcept {
    const Unowned kept(std::move(error));
    std::uintptr_t pointer = 0;
    std::memcpy(&pointer, static_cast<const void*>(&kept.error), sizeof pointer);
    return pointer | kPacked;
  }
  static std::exception_ptr copy(std::uintptr_t packed) noexcept {
    const Unowned unowned(packed);  // Named, or its reference would be moved out.
    return unowned.error;
  }
  static void drop(std::uintptr_t packed) noexcept { Unowned(packed).error = nullptr; }

 private:
  static constexpr std::uintptr_t kPacked = 1;

  // Holds an exception_ptr without ever dropping its reference.
  union Unowned {
    explicit Unowned(std::exception_ptr owned) noexcept : error(std::move(owned)) {}
    explicit Unowned(std::uintptr_t packed) noexcept : error() {
      const std::uintptr_t pointer = packed & ~kPacked;
      std::memcpy(static_cast<void*>(&error), &pointer, sizeof pointer);
    }
    ~Unowned() {}  // NOLINT(modernize-use-equals-default): the union would delete it

    std::exception_ptr error;
  };
};

/// Microsoft's is two words, so it goes on the heap. If there is no memory for that, the error
/// becomes std::bad_alloc, as it does in std::current_exception().
class BoxedError {
 public:
  static std::uintptr_t pack(std::exception_ptr error) noexcept {
    if (!error) return kNull;
    const auto* const box = new (std::nothrow) std::exception_ptr(std::move(error));
    return box == nullptr ? kNoMemory : reinterpret_cast<std::uintptr_t>(box);
  }
  static std::exception_ptr copy(std::uintptr_t packed) noexcept {
    if (packed == kNoMemory) return std::make_exception_ptr(std::bad_alloc());
    return packed == kNull ? nullptr : *box_of(packed);
  }
  static void drop(std::uintptr_t packed) noexcept {
    if (packed != kNull && packed != kNoMemory) delete box_of(packed);
  }

 private:
  static constexpr std::uintptr_t kNull = 1;
  static constexpr std::uintptr_t kNoMemory = 2;

  static const std::exception_ptr* box_of(std::uintptr_t packed) noexcept {
    return reinterpret_cast<const std::exception_ptr*>(packed);
  }
};

using PackedError = std::conditional_t<sizeof(std::exception_ptr) == sizeof(std::uintptr_t),
                                       RelocatedError, BoxedError>;

}  // namespace sluice::platform
