#include <algorithm>
#include <stdexcept>
#include <string_view>
#include <unordered_set>

#include <sluice/input/producers.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice {
namespace {

[[noreturn]] void refuse(const std::string& why) { throw std::invalid_argument("sluice: " + why); }

}  // namespace

detail::Epochs::Epochs(std::size_t rows, const ProducerOptions& options)
    : epochs_left_(options.num_epochs) {
  const auto [index, count] = options.shard;
  const std::string shard = "shard " + std::to_string(index) + " of " + std::to_string(count);
  if (epochs_left_ == 0) refuse("num_epochs must be positive, or empty for no end");
  if (index >= count) refuse("there is no " + shard + "; the index must be below the count");

  const std::size_t fewest = rows / count;
  const std::size_t most = fewest + (rows % count != 0 ? 1 : 0);
  const std::size_t own = index < rows % count ? most : fewest;
  order_.resize(options.remainder == Remainder::wrap ? most : own);
  for (std::size_t i = 0; i < order_.size(); ++i) order_[i] = (index + i * count) % rows;
  length_ = options.remainder == Remainder::drop ? fewest : order_.size();
  if (length_ == 0 && !epochs_left_) {
    refuse(shard + " gets none of the " + std::to_string(rows) + " rows, so it cannot be endless");
  }
  position_ = length_;  // The first call begins an epoch.
  if (options.shuffle) random_.emplace(options.seed ? *options.seed : platform::fresh_seed());
}

std::span<const std::size_t> detail::Epochs::next(std::size_t most) {
  if (position_ == length_) {
    if (epochs_left_ == 0) return {};
    if (epochs_left_) --*epochs_left_;
    if (random_) random_->shuffle(order_);
    position_ = 0;
  }
  const auto rows = std::span(order_).subspan(position_, std::min(most, length_ - position_));
  position_ += rows.size();
  return rows;
}

std::size_t detail::count_distinct(const std::vector<std::string>& strings,
                                   std::span<const std::size_t> rows) {
  std::unordered_set<std::string_view> distinct(rows.size());
  for (const std::size_t row : rows) distinct.insert(strings[row]);
  return distinct.size();
}

std::size_t detail::common_length(std::initializer_list<std::size_t> lengths) {
  const std::size_t first = *lengths.begin();
  const auto* odd = std::ranges::find_if(lengths, [&](std::size_t each) { return each != first; });
  if (odd != lengths.end()) {
    refuse("columns must be equally long, but column 0 has " + std::to_string(first) +
           " rows and column " + std::to_string(odd - lengths.begin()) + " has " +
           std::to_string(*odd));
  }
  return first;
}

}  // namespace sluice
