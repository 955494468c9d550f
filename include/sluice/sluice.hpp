#pragma once

// All of the `sluice` library, except what not every system has: asio.hpp, boost_asio.hpp,
// pollable.hpp and shared_queue.hpp. Record files are in <sluice/records/...>, a library of their
// own.

#include <sluice/async.hpp>
#include <sluice/channel.hpp>
#include <sluice/critical_section.hpp>
#include <sluice/fifo_queue.hpp>
#include <sluice/guarded.hpp>
#include <sluice/queue_concepts.hpp>
#include <sluice/select.hpp>
#include <sluice/shuffle_queue.hpp>
#include <sluice/spsc_queue.hpp>
#include <sluice/status.hpp>
#include <sluice/unbounded_queue.hpp>
#include <sluice/version.hpp>
#include <sluice/wait.hpp>

#if SLUICE_HAS_EXCEPTIONS
#include <sluice/coordinator.hpp>
#include <sluice/queue_runner.hpp>
#endif

#if SLUICE_HAS_EXCEPTIONS && SLUICE_HAS_RTTI
#include <sluice/collections.hpp>
#include <sluice/input/input.hpp>
#include <sluice/runner_collection.hpp>
#endif
