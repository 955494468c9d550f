#pragma once

// Queue calls as operations of standalone Asio 1.19 or later, for any completion token.
//
//     sluice::Result<Job> job = co_await sluice::asio_pop(jobs, asio::use_awaitable);
//
// asio_pop() and asio_push() are declared in detail/asio/calls.hpp, which serves both Asios.

#include <utility>  // Some versions of Asio use it unasked.

#include <asio/version.hpp>

#if ASIO_VERSION < 101900
// A missing file ends the compilation at once, where an #error would be buried under others.
#include "sluice needs Asio 1.19 or later"
#endif

#define SLUICE_ASIO_NAMESPACE ::asio
#define SLUICE_ASIO_FLAVOUR standalone_asio
#define SLUICE_ASIO_VERSION ASIO_VERSION
// clang-format off
#define SLUICE_ASIO_HEADER(file) <asio/file>  // NOLINT(bugprone-macro-parentheses)
// clang-format on
#include <sluice/detail/asio/calls.hpp>  // IWYU pragma: export
