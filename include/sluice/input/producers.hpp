#pragma once

// The first stage of a pipeline: file names or rows in memory, epoch after epoch.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <sluice/fifo_queue.hpp>
#include <sluice/input/detail/epochs.hpp>
#include <sluice/input/detail/item_conduit.hpp>
#include <sluice/input/input_stage.hpp>
#include <sluice/platform/compiler.hpp>

namespace sluice {

/// One of `count` disjoint parts that together are complete: rows index, index + count, and so on.
/// It does not depend on the seed, so ranks need only agree on the list.
struct Shard {
  std::size_t index = 0;  ///< Which part, from 0.
  std::size_t count = 1;  ///< How many parts there are.
};

/// What becomes of the rows that do not divide among the shards.
enum class Remainder {
  keep,  ///< Some shards have one row more than others.
  drop,  ///< Those leave one out each epoch: their last, after any shuffling.
  wrap,  ///< The others take one more, from the start of the list.
};

/// The options of string_input_producer() and the other producers.
struct ProducerOptions {
  std::optional<std::size_t> num_epochs = std::nullopt;  ///< Default: endless.
  bool shuffle = true;                                   ///< A fresh permutation each epoch.
  std::optional<std::uint64_t> seed = std::nullopt;      ///< Default: another on every run.
  /// The part of the rows that it yields. Default: all.
  Shard shard{};
  /// Of its queue, in rows.
  std::size_t capacity = 32;
  std::string name{};  ///< In reports and errors. Default: the function's.
  /// The collection that its runner is added to.
  std::string collection{kQueueRunners};
  /// What is done if a consumer waits and nobody starts the stage.
  StartWithin start_within{};
  Remainder remainder = Remainder::keep;  ///< Any other gives all shards equally many rows.
};

namespace detail {

/// Returns the length that the columns share, or throws std::invalid_argument.
SLUICE_API std::size_t common_length(std::initializer_list<std::size_t> lengths);

/// How many different strings there are among `rows`.
SLUICE_API std::size_t count_distinct(const std::vector<std::string>& strings,
                                      std::span<const std::size_t> rows);

}  // namespace detail

/// A stage of single items, whose queue can be read directly.
template <class T>
class [[nodiscard]] InputProducer : public InputStage<T> {
 public:
  using InputStage<T>::InputStage;

  /// For readers that take their names from a queue. Waits on it do not show in the statistics.
  /// It lives as long as the producer, so a source that uses it should capture that by value.
  [[nodiscard]] FifoQueue<T>& queue() const noexcept {
    this->stage_->note_reader(detail::Runner::Reading::by_call);
    return static_cast<detail::ItemConduit<T>&>(*this->stage_->outlet()).queue();
  }
};

namespace detail {

template <class T, class MakeRow>
InputProducer<T> make_producer(Collections& collections, Epochs epochs, MakeRow make_row,
                               const ProducerOptions& options, const char* default_name) {
  static constexpr std::size_t kLargestStep = 256;
  auto conduit = std::make_shared<ItemConduit<T>>(
      options.name.empty() ? default_name : options.name, 1, options.capacity);

  auto step = [&out = *conduit, epochs = std::move(epochs), make_row = std::move(make_row),
               items = std::vector<T>()]() mutable {
    items.clear();
    for (const std::size_t row : epochs.next(std::min(out.capacity(), kLargestStep))) {
      items.push_back(make_row(row));
    }
    return items.empty() ? Status::closed : out.put(items);
  };
  return {collections, std::move(conduit), Feed{.sources = nullptr, .ops = std::move(step)},
          options};
}

}  // namespace detail

/// Yields `strings`, usually file names, once an epoch. Epochs never mix.
///
/// Exceptions: std::invalid_argument for an empty list, or an option that makes no sense.
template <std::same_as<std::string> String = std::string>  // So that only its callers compile it.
InputProducer<String> string_input_producer(Collections& collections,
                                            std::vector<std::string> strings,
                                            const ProducerOptions& options = {}) {
  if (strings.empty()) {
    throw std::invalid_argument("sluice: string_input_producer needs at least one string");
  }
  detail::Epochs epochs(strings.size(), options);
  // So that a reader can tell when endless epochs have nothing but empty files.
  const std::size_t cycle =
      options.num_epochs ? 0 : detail::count_distinct(strings, epochs.possible_rows());
  InputProducer<String> producer = detail::make_producer<String>(
      collections, std::move(epochs),
      [strings = std::move(strings)](std::size_t row) { return strings[row]; }, options,
      "string_input_producer");
  if (cycle != 0) detail::ProducerLease::declare_endless_cycle(producer.identity(), cycle);
  return producer;
}

/// Yields a std::tuple of the i-th element of every column, for each row once an epoch. It keeps
/// `columns`; pass std::tie(a, b) or spans to lend them instead.
///
/// Exceptions: std::invalid_argument for unequal lengths, or an option that makes no sense.
template <std::ranges::random_access_range... Columns>
  requires(sizeof...(Columns) > 0 && (std::ranges::sized_range<Columns> && ...))
InputProducer<std::tuple<std::ranges::range_value_t<Columns>...>> slice_input_producer(
    Collections& collections, std::tuple<Columns...> columns, const ProducerOptions& options = {}) {
  using Row = std::tuple<std::ranges::range_value_t<Columns>...>;
  const std::size_t rows = std::apply(
      [](auto&... column) {
        return detail::common_length({static_cast<std::size_t>(std::ranges::size(column))...});
      },
      columns);
  auto make_row = [columns = std::move(columns)](std::size_t row) mutable {
    const auto offset = static_cast<std::ptrdiff_t>(row);
    return std::apply([&](auto&... column) { return Row(std::ranges::begin(column)[offset]...); },
                      columns);
  };
  return detail::make_producer<Row>(collections, detail::Epochs(rows, options), std::move(make_row),
                                    options, "slice_input_producer");
}

}  // namespace sluice
