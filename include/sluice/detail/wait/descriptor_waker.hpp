#pragma once

#include <cstdint>

#include <sluice/detail/wait/waker.hpp>
#include <sluice/platform/platform.hpp>

#if SLUICE_HAS_POSIX

namespace sluice::detail {

/// Makes a descriptor readable. That stays open while a late notifier may still write to it. As a
/// notifier may be the one to free this, it is on a page of its own: free() could block.
class DescriptorWaker final : public Waker {
 public:
  /// The caller holds it. Throws std::system_error or std::bad_alloc.
  [[nodiscard]] SLUICE_API static DescriptorWaker& make();
  void hold() noexcept;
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
  OwnerCount owners_;
};

}  // namespace sluice::detail

#endif
