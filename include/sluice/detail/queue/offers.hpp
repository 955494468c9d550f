#pragma once

// An offer is where a push gets its elements. It builds the i-th in a cell, and if the core then
// refuses that, takes back whatever the caller had given up.

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A moved element needs no giving back, or can be assigned back without fail. It is never rebuilt
/// in the caller's storage, which may be part of a larger object.
template <class T>
concept Revocable = !std::is_move_constructible_v<T> || std::is_trivially_move_constructible_v<T> ||
                    std::is_nothrow_move_assignable_v<T>;

template <class T>
concept MovesAsBytes = std::is_trivially_copyable_v<T> && std::is_trivially_copy_constructible_v<T>;

template <class T>
struct MoveOffer {
  static constexpr bool kNothrow = std::is_nothrow_move_constructible_v<T>;

  void build(std::size_t i, platform::Cell<T>& cell) const {
    static_assert(std::is_move_constructible_v<T>,
                  "sluice: this element cannot be moved, so build it in its cell with reserve()");
    if constexpr (std::is_move_constructible_v<T>) cell.emplace(std::move(elements[i]));
  }
  void take_back(std::size_t i, T& refused) const noexcept {
    if constexpr (std::is_nothrow_move_assignable_v<T> &&
                  !std::is_trivially_move_constructible_v<T>)
      elements[i] = std::move(refused);
  }

  T* elements;
};

template <class T>
struct CopyOffer {
  static constexpr bool kNothrow = std::is_nothrow_copy_constructible_v<T>;

  void build(std::size_t i, platform::Cell<T>& cell) const {
    static_assert(std::is_copy_constructible_v<T>,
                  "sluice: this element cannot be copied, so push std::move(value); "
                  "a refused value is not moved from");
    if constexpr (std::is_copy_constructible_v<T>) cell.emplace(elements[i]);
  }
  static void take_back(std::size_t /*i*/, T& /*refused*/) noexcept {}

  const T* elements;
};

/// One element, made once.
template <class T, std::invocable<platform::Cell<T>&> Build>
struct BuildOffer {
  static constexpr bool kNothrow = false;

  void build(std::size_t /*i*/, platform::Cell<T>& cell) const { make(cell); }
  static void take_back(std::size_t /*i*/, T& /*refused*/) noexcept {}

  Build make;
};

}  // namespace sluice::detail
