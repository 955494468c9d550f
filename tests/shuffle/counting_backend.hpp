#pragma once

// The native back end, with an Atomic that counts the calling thread's steps.

#include <concepts>
#include <cstdint>
#include <functional>
#include <utility>

#define Atomic NativeAtomic
#include <sluice/platform/native.hpp>
#undef Atomic

namespace sluice::platform {

inline thread_local std::uint64_t steps_taken = 0;

/// Called before each look at a 64-bit word, to do what another thread might just then.
inline std::function<void(const NativeAtomic<std::uint64_t>&, std::memory_order)> before_look;

template <class T>
struct Atomic : NativeAtomic<T> {
  using Base = NativeAtomic<T>;
  using Base::Base;

  T load(auto order) const noexcept { return look(order), Base::load(order); }
  void store(T value, auto order) noexcept { step(), Base::store(value, order); }
  T fetch_or(T bits, auto order) noexcept { return look(order), Base::fetch_or(bits, order); }
  T fetch_and(T bits, auto order) noexcept { return step(), Base::fetch_and(bits, order); }
  bool compare_exchange_strong(T& expected, T desired, auto... orders) noexcept {
    return step(), Base::compare_exchange_strong(expected, desired, orders...);
  }

 private:
  static void step() noexcept { ++steps_taken; }

  void look(std::memory_order order) const noexcept {
    step();
    if constexpr (std::same_as<T, std::uint64_t>) {
      if (!before_look) return;
      auto interfere = std::exchange(before_look, nullptr);  // Its own looks are left alone.
      interfere(*this, order);
      before_look = std::move(interfere);
    }
  }
};

}  // namespace sluice::platform
