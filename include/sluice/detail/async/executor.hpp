#pragma once

// How an awaiter stores its executor, and tells one executor from another.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>

#include <sluice/detail/wait/wait_entry.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

template <class E>
using StoredExecutor =
    std::conditional_t<std::copy_constructible<std::decay_t<E>>, std::decay_t<E>, E>;

template <class E>
inline constexpr bool kIsReferenceWrapper = false;
template <class E>
inline constexpr bool kIsReferenceWrapper<std::reference_wrapper<E>> = true;

/// The second test finds a lambda that captures one reference, for which g++ fails the first.
template <class E>
inline constexpr bool kHasNoPadding = std::has_unique_object_representations_v<E> ||
                                      (std::is_trivially_copy_constructible_v<E> &&
                                       sizeof(E) == sizeof(void*) && alignof(E) == alignof(void*));

/// The group in which a coroutine takes turns. An executor that is held by reference is known by
/// its address. For a copy we guess: copies with the same type and bytes are one executor, and a
/// copy whose bytes cannot be compared is an executor of its own.
template <class E>
[[nodiscard]] Wake wake_group_of(const std::remove_reference_t<E>& executor) noexcept {
  const auto address = [](const auto& object) {
    return reinterpret_cast<std::uintptr_t>(std::addressof(object));
  };
  static constinit char type = 0;
  if constexpr (std::is_reference_v<E>) {
    return Wake::on_executor(address(executor));
  } else if constexpr (kIsReferenceWrapper<E>) {
    return Wake::on_executor(address(executor.get()));
  } else if constexpr (kHasNoPadding<E>) {
    std::uint64_t id = address(type);
    for (const std::byte part : std::as_bytes(std::span(std::addressof(executor), 1))) {
      id = (id + std::to_integer<unsigned>(part)) * platform::kGoldenRatio;
    }
    return Wake::on_guessed_executor(id);
  } else {
    return Wake::on_guessed_executor(std::is_empty_v<E> ? address(type) : address(executor));
  }
}

}  // namespace sluice::detail
