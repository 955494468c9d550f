#pragma once

// The input pipeline: producers, sources, batching and the stage report.

#include <sluice/input/batch.hpp>          // IWYU pragma: export
#include <sluice/input/producers.hpp>      // IWYU pragma: export
#include <sluice/input/shuffle_batch.hpp>  // IWYU pragma: export
#include <sluice/input/sources.hpp>        // IWYU pragma: export
#include <sluice/input/stage_report.hpp>   // IWYU pragma: export
