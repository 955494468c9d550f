#pragma once

#include <atomic>
#include <cstddef>
#include <memory_resource>

#include "support/aligned_malloc.hpp"

namespace sluice::test {

/// Counts what it has handed out. It does not use operator new, which can be counted apart.
class CountingResource : public std::pmr::memory_resource {
 public:
  [[nodiscard]] std::size_t held() const { return held_; }

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    held_ += bytes;
    return aligned_malloc(bytes, alignment);
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    held_ -= bytes;
    aligned_free(block);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::atomic<std::size_t> held_{0};
};

}  // namespace sluice::test
