#pragma once

// All of the `sluice` library. Record files are in <sluice/records/...>, a library of their own.

#include <sluice/collections.hpp>
#include <sluice/coordinator.hpp>
#include <sluice/critical_section.hpp>
#include <sluice/fifo_queue.hpp>
#include <sluice/guarded.hpp>
#include <sluice/input/input.hpp>
#include <sluice/queue_runner.hpp>
#include <sluice/runner_collection.hpp>
#include <sluice/shuffle_queue.hpp>
#include <sluice/status.hpp>
#include <sluice/version.hpp>
#include <sluice/wait.hpp>
