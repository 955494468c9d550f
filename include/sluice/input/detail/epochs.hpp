#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <sluice/detail/util/random.hpp>
#include <sluice/platform/compiler.hpp>

namespace sluice {
struct ProducerOptions;
}

namespace sluice::detail {

/// The row numbers that a producer yields: those of its shard, epoch after epoch.
class SLUICE_API Epochs {
 public:
  /// Throws std::invalid_argument, naming the option at fault.
  Epochs(std::size_t rows, const ProducerOptions& options);

  /// Returns 1 to `most` rows, which are valid until the next call; none after the last epoch.
  [[nodiscard]] std::span<const std::size_t> next(std::size_t most);

  /// Every row that any epoch can have, in no order. Call it before next().
  [[nodiscard]] std::span<const std::size_t> possible_rows() const noexcept {
    return std::span(order_).first(random_ ? order_.size() : length_);
  }

 private:
  std::vector<std::size_t> order_;
  std::size_t length_;  // Of an epoch: all of `order_`, or all but its last.
  std::size_t position_ = 0;
  std::optional<std::size_t> epochs_left_;
  std::optional<Random> random_;
};

}  // namespace sluice::detail
