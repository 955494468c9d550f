#include <cstddef>
#include <new>

#include <sluice/detail/wait/descriptor_waker.hpp>

#if SLUICE_HAS_POSIX

namespace sluice::detail {

DescriptorWaker& DescriptorWaker::make() {
  std::byte* const page = platform::map_array<std::byte>(sizeof(DescriptorWaker));
  if (page == nullptr) throw std::bad_alloc();
  try {
    return *new (page) DescriptorWaker();
  } catch (...) {
    platform::unmap_array(page, sizeof(DescriptorWaker));
    throw;
  }
}

void DescriptorWaker::add_ref() noexcept { refs_.increment(); }

void DescriptorWaker::release() noexcept {
  if (!refs_.decrement()) return;
  auto* const page = reinterpret_cast<std::byte*>(this);
  this->~DescriptorWaker();
  platform::unmap_array(page, sizeof(DescriptorWaker));
}

bool DescriptorWaker::wake() noexcept {
  signalled_.fetch_add(1, std::memory_order_relaxed);  // First, so that no signal goes unnoticed.
  descriptor_.signal();
  return true;
}

int DescriptorWaker::fd() const noexcept { return descriptor_.fd(); }

bool DescriptorWaker::may_be_readable() const noexcept {
  return signalled_.load(std::memory_order_relaxed) != drained_;
}

void DescriptorWaker::drain() noexcept { drained_ += descriptor_.drain(); }

}  // namespace sluice::detail

#endif
