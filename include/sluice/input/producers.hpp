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
#include <sluice/input/detail/item_stage_queue.hpp>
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
  drop,  ///< Each longer shard leaves out one row an epoch: its last, after any shuffling.
  wrap,  ///< Each shorter shard takes one more row, from the start of the list.
};

/// The options of string_input_producer() and the other producers.
struct ProducerOptions {
  std::optional<std::size_t> num_epochs =
      std::nullopt;                                  ///< Passes over the rows. Default: endless.
  bool shuffle = true;                               ///< Shuffles the rows anew for each epoch.
  std::optional<std::uint64_t> seed = std::nullopt;  ///< Default: a new seed on every run.
  /// The part of the rows that it yields. Default: all.
  Shard shard{};
  /// How many rows its queue holds.
  std::size_t capacity = 32;
  /// What reports and errors call the stage. Default: the name of the function that makes it.
  std::string name{};
  /// The collection that its runner is added to.
  std::string collection{kQueueRunners};
  /// What happens if a consumer waits and nobody starts the stage.
  StartWithin start_within{};
  /// `drop` and `wrap` give all shards equally many rows.
  Remainder remainder = Remainder::keep;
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
  /// The stage's queue, for readers that take their file names from one. Waits on it do not show in
  /// the statistics. It lives as long as the producer, so a source that uses it should capture the
  /// producer by value.
  [[nodiscard]] FifoQueue<T>& queue() const noexcept {
    this->stage_->note_consumer(detail::PopKind::call);
    return static_cast<detail::ItemStageQueue<T>&>(this->stage_->output()).queue();
  }

 private:
  friend struct detail::StageAccess;

  explicit InputProducer(std::shared_ptr<detail::Stage<T>> stage) noexcept
      : InputStage<T>(std::move(stage)) {}
};

namespace detail {

template <class T, class MakeRow>
InputProducer<T> make_producer(Collections& collections, Epochs epochs, MakeRow make_row,
                               const ProducerOptions& options, const char* default_name) {
  static constexpr std::size_t kLargestStep = 256;
  auto queue = std::make_shared<ItemStageQueue<T>>(
      options.name.empty() ? default_name : options.name, 1, options.capacity);

  auto step = [&out = *queue, epochs = std::move(epochs), make_row = std::move(make_row),
               items = std::vector<T>()]() mutable {
    items.clear();
    for (const std::size_t row : epochs.next(std::min(out.capacity(), kLargestStep))) {
      items.push_back(make_row(row));
    }
    return items.empty() ? Status::closed : out.put(items);
  };
  return StageAccess::make<InputProducer<T>>(
      collections, queue, Feed{.sources = nullptr, .ops = std::move(step)}, options);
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
  if (cycle != 0) detail::ProducerRegistration::declare_endless_cycle(producer.identity(), cycle);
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
