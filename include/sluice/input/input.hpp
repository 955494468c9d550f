#pragma once

// The input pipeline: producers, sources, mapping, batching and the stage report.

#include <sluice/input/batch.hpp>          // IWYU pragma: export
#include <sluice/input/cells.hpp>          // IWYU pragma: export
#include <sluice/input/item_bytes.hpp>     // IWYU pragma: export
#include <sluice/input/parallel_map.hpp>   // IWYU pragma: export
#include <sluice/input/producers.hpp>      // IWYU pragma: export
#include <sluice/input/shuffle_batch.hpp>  // IWYU pragma: export
#include <sluice/input/source_queue.hpp>   // IWYU pragma: export
#include <sluice/input/sources.hpp>        // IWYU pragma: export
#include <sluice/input/stage_report.hpp>   // IWYU pragma: export
