#pragma once

// The native back end, with an Atomic that counts the calling thread's steps.

#define Atomic NativeAtomic
#include <sluice/platform/native.hpp>
#undef Atomic

namespace sluice::platform {

inline thread_local std::uint64_t steps_taken = 0;

template <class T>
struct Atomic : NativeAtomic<T> {
  using Base = NativeAtomic<T>;
  using Base::Base;

  T load(auto order) const noexcept { return step(), Base::load(order); }
  void store(T value, auto order) noexcept { step(), Base::store(value, order); }
  T fetch_or(T bits, auto order) noexcept { return step(), Base::fetch_or(bits, order); }
  T fetch_and(T bits, auto order) noexcept { return step(), Base::fetch_and(bits, order); }
  bool compare_exchange_strong(T& expected, T desired, auto... orders) noexcept {
    return step(), Base::compare_exchange_strong(expected, desired, orders...);
  }

 private:
  static void step() noexcept { ++steps_taken; }
};

}  // namespace sluice::platform
