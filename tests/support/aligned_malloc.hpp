#pragma once

// For a test's own operator new. Windows has no std::aligned_alloc.

#include <algorithm>
#include <cstddef>
#include <cstdlib>

#ifdef _WIN32
#include <malloc.h>
#endif

namespace sluice::test {

#ifdef _WIN32
inline void* aligned_malloc(std::size_t size, std::size_t alignment) {
  return _aligned_malloc(size, alignment);
}
inline void aligned_free(void* memory) { _aligned_free(memory); }
#else
inline void* aligned_malloc(std::size_t size, std::size_t alignment) {
  void* memory = nullptr;
  return posix_memalign(&memory, std::max(alignment, sizeof memory), size) == 0 ? memory : nullptr;
}
inline void aligned_free(void* memory) { std::free(memory); }
#endif

}  // namespace sluice::test
