#pragma once

#include <cstdint>

#include <sluice/detail/util/intrusive_ptr.hpp>
#include <sluice/detail/wait/waker.hpp>
#include <sluice/platform/platform.hpp>

#if SLUICE_HAS_POSIX

namespace sluice::detail {

/// The waker of a Pollable, which makes a descriptor readable. It is reference-counted, so the
/// descriptor stays open while a late notifier may write to it. That notifier may have to free it,
/// and free() could block, so it lives on a page of its own.
class DescriptorWaker final : public Waker {
 public:
  /// The caller gets the first reference. Throws std::system_error or std::bad_alloc.
  [[nodiscard]] SLUICE_API static DescriptorWaker& make();
  void add_ref() noexcept;
  SLUICE_API void release() noexcept;

  SLUICE_API bool wake() noexcept;

  // For the owner.
  [[nodiscard]] SLUICE_API int fd() const noexcept;
  [[nodiscard]] SLUICE_API bool may_be_readable() const noexcept;
  SLUICE_API void drain() noexcept;

 private:
  DescriptorWaker() : Waker(Kind::descriptor) {}

  platform::Descriptor descriptor_;
  platform::Atomic<std::uint64_t> signalled_{0};
  std::uint64_t drained_ = 0;
  RefCount refs_;
};

}  // namespace sluice::detail

#endif
