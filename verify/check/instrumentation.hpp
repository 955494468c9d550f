#pragma once

#include <cstdint>

namespace sluice::check {

/// Refuses a program of which no file was compiled for the checker. Call it after the constructors.
void require_instrumentation();

/// A step, as if the program had made this store.
void store_release(std::uint8_t* object, std::uint8_t value);

}  // namespace sluice::check
