#pragma once

// All of sluice-records.

#include <sluice/records/compression.hpp>               // IWYU pragma: export
#include <sluice/records/decode_raw.hpp>                // IWYU pragma: export
#include <sluice/records/errors.hpp>                    // IWYU pragma: export
#include <sluice/records/example_builder.hpp>           // IWYU pragma: export
#include <sluice/records/feature.hpp>                   // IWYU pragma: export
#include <sluice/records/feature_spec.hpp>              // IWYU pragma: export
#include <sluice/records/file_pattern.hpp>              // IWYU pragma: export
#include <sluice/records/list_features.hpp>             // IWYU pragma: export
#include <sluice/records/name_queue.hpp>                // IWYU pragma: export
#include <sluice/records/padding.hpp>                   // IWYU pragma: export
#include <sluice/records/parse_example.hpp>             // IWYU pragma: export
#include <sluice/records/parse_sequence_example.hpp>    // IWYU pragma: export
#include <sluice/records/queued_readers.hpp>            // IWYU pragma: export
#include <sluice/records/record.hpp>                    // IWYU pragma: export
#include <sluice/records/record_reader.hpp>             // IWYU pragma: export
#include <sluice/records/record_writer.hpp>             // IWYU pragma: export
#include <sluice/records/sequence_example_builder.hpp>  // IWYU pragma: export
#include <sluice/records/stacked_batches.hpp>           // IWYU pragma: export
#include <sluice/records/tensor.hpp>                    // IWYU pragma: export
#include <sluice/records/tensor_conversions.hpp>        // IWYU pragma: export
