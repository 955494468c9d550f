#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>

#include <sluice/detail/util/prefetch.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A fixed array of default-initialised elements that starts on a cache line.
template <class T>
class AlignedArray {
 public:
  explicit AlignedArray(std::size_t size)
      : data_(static_cast<T*>(::operator new(size * sizeof(T), kAlignment))), size_(size) {
    std::uninitialized_default_construct_n(data_, size_);
  }
  ~AlignedArray() {
    std::destroy_n(data_, size_);
    ::operator delete(data_, kAlignment);
  }
  AlignedArray(const AlignedArray&) = delete;
  AlignedArray& operator=(const AlignedArray&) = delete;

  [[nodiscard]] T& operator[](std::size_t i) const noexcept { return data_[i]; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  SLUICE_FAST_PATH void prefetch_to_write(std::size_t first, std::size_t count) const noexcept {
    detail::prefetch_to_write(data_, first, count);
  }

 private:
  static constexpr std::align_val_t kAlignment{std::max(alignof(T), platform::kCacheLine)};

  T* data_;
  std::size_t size_;
};

}  // namespace sluice::detail
