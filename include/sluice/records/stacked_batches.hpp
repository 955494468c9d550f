#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include <sluice/detail/range/pop_iterator.hpp>
#include <sluice/fifo_queue.hpp>
#include <sluice/input/detail/batch_stage_queue.hpp>
#include <sluice/input/input_stage.hpp>
#include <sluice/records/tensor.hpp>
#include <sluice/shuffle_queue.hpp>
#include <sluice/status.hpp>
#include <sluice/wait.hpp>

namespace sluice {

namespace detail {

/// As BatchStageQueue::pop_in_place(). Not virtual, so that only its users compile it.
template <class T>
Result<std::size_t> pop_in_place(StageOutput<std::vector<T>>& output, const auto& visit,
                                 const Wait& wait) {
  if (auto* const pool = dynamic_cast<BatchStageQueue<ShuffleQueue<T>>*>(&output)) {
    return pool->pop_in_place(visit, wait);
  }
  if (auto* const fifo = dynamic_cast<BatchStageQueue<FifoQueue<T>>*>(&output)) {
    return fifo->pop_in_place(visit, wait);
  }
  const Result<std::vector<T>> batch = output.pop(wait);  // A map's result, which is in one cell.
  if (!batch) return Result<std::size_t>(batch.status());
  for (const T& item : *batch) visit(item, batch->size());
  return Result<std::size_t>(std::in_place, batch->size());
}

}  // namespace detail

/// A stage's batches as tensors: one for each projection, as stack() makes it, but copied straight
/// from the queue's cells. It shares the stage, and any number of threads may read it.
///
///     for (const auto& [labels, images] : StackedBatches(batches, &Sample::label, &Sample::image))
///
/// If a batch's rows differ in shape, the pop throws std::invalid_argument and that batch is lost.
template <class T, class... Projections>
class [[nodiscard]] StackedBatches {
  template <class Projection>
  using ValueOf = detail::StackedValue<std::vector<T>, const Projection>;

 public:
  /// One Tensor for each projection.
  using value_type = std::tuple<Tensor<ValueOf<Projections>>...>;

  /// Reads the stage `batches`, and stacks what each projection gives for a batch's items.
  explicit StackedBatches(const InputStage<std::vector<T>>& batches, Projections... projections)
      : reader_{detail::StageAccess::stage_of(batches), {std::move(projections)...}} {}

  /// As InputStage::pop().
  Result<value_type> pop(const Wait& wait = {}) const {
    return reader_.pop(wait, detail::PopKind::call);
  }
  /// As InputStage::begin().
  [[nodiscard]] auto begin() const { return detail::PopIterator<const Reader>(reader_); }
  /// The sentinel for begin().
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

 private:
  struct Reader {
    using value_type = StackedBatches::value_type;

    Result<value_type> pop(const Wait& wait,
                           detail::PopKind reading = detail::PopKind::loop) const {
      return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
        std::tuple<detail::RowStack<ValueOf<Projections>>...> stacks;
        const auto add = [&](const T& item, std::size_t most) {
          (std::get<kIndex>(stacks).add(std::invoke(std::get<kIndex>(projections), item), most),
           ...);
        };
        stage->note_consumer(reading);
        const auto rows = stage->throw_if_failed(detail::pop_in_place(stage->output(), add, wait));
        if (!rows) return Result<value_type>(rows.status());
        return Result<value_type>(std::in_place, std::move(std::get<kIndex>(stacks)).finish()...);
      }(std::index_sequence_for<Projections...>());
    }
    [[nodiscard]] std::exception_ptr cause() const noexcept { return stage->cause(); }

    std::shared_ptr<detail::Stage<std::vector<T>>> stage;
    std::tuple<Projections...> projections;
  };

  Reader reader_;
};

}  // namespace sluice
