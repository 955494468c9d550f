#pragma once

// What counted_new.cpp's operator new has seen.

#include <cstddef>

namespace sluice::test {

inline constinit thread_local std::size_t bytes_allocated = 0;
inline constinit thread_local bool next_allocation_fails = false;

}  // namespace sluice::test
