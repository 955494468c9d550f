#pragma once

// Not <relacy/relacy.hpp>, which redefines new, delete, assert and errno. The order matters.
// clang-format off
#include <relacy/context.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/atomic.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/var.hpp>
// clang-format on

namespace sluice::verify {

/// The history is kept in the Journal, so Relacy needs no positions.
inline const rl::debug_info kNowhere;

}  // namespace sluice::verify
