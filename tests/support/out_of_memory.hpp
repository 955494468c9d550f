#pragma once

// out_of_memory.cpp replaces operator new, so tests that use it are programs of their own.

namespace sluice::test {

/// Fails each allocation of `program` in turn, once and then from there on. Every run must return
/// true or throw std::bad_alloc; an abort, a hang or a leak fails the test too.
void fail_each_allocation(bool program());

/// How many blocks of 128 KiB or more have been freed before the next such was allocated.
long large_blocks_freed();

}  // namespace sluice::test
