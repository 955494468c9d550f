#pragma once

// Queue calls as operations of Boost.Asio, of Boost 1.77 or later, for any completion token.
//
//     sluice::Result<Job> job = co_await sluice::asio_pop(jobs, boost::asio::use_awaitable);
//
// asio_pop() and asio_push() are declared in detail/asio/calls.hpp, which serves both Asios.

#include <utility>  // Some versions of Asio use it unasked.

#include <boost/asio/version.hpp>

#if BOOST_ASIO_VERSION < 101900
// A missing file ends the compilation at once, where an #error would be buried under others.
#include "sluice needs Boost 1.77 or later for its Asio"
#endif

#define SLUICE_ASIO_NAMESPACE ::boost::asio
#define SLUICE_ASIO_FLAVOUR boost_asio
#define SLUICE_ASIO_VERSION BOOST_ASIO_VERSION
// clang-format off
#define SLUICE_ASIO_HEADER(file) <boost/asio/file>  // NOLINT(bugprone-macro-parentheses)
// clang-format on
#include <sluice/detail/asio/calls.hpp>  // IWYU pragma: export
