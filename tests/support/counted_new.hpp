#pragma once

// What counted_new.cpp's operator new has seen.

#include <atomic>
#include <cstddef>

namespace sluice::test {

inline constinit thread_local std::size_t bytes_allocated = 0;
inline constinit thread_local bool next_allocation_fails = false;
/// In over-aligned objects, such as segments, on all threads. That leaves out the standard
/// library's buffers, whose deletes are not told the size.
inline constinit std::atomic<std::size_t> aligned_bytes_held{0};

}  // namespace sluice::test
