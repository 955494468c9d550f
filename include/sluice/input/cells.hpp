#pragma once

#include <concepts>
#include <vector>

#include <sluice/detail/util/finally.hpp>
#include <sluice/detail/util/function_ref.hpp>

namespace sluice {

namespace detail {

/// A stage's queue, to a transform that builds its items there.
template <class T>
class CellFiller {
 public:
  /// Waits for a cell, and queues what `fill` makes of it. Once the queue has ended it does
  /// nothing.
  virtual void fill_cell(FunctionRef<void(T&)> fill) = 0;

 protected:
  ~CellFiller() = default;
};

}  // namespace detail

/// Where a transform builds large items, so that they need not be moved into the stage's queue:
///
///     transform_source(records, [](const Record& record, Cells<Sample>& samples) {
///       samples.add([&](Sample& sample) { decode_raw_into(record.value, sample.image); });
///     });
template <class T>
class Cells {
 public:
  /// Not for users. Without a `filler`, the items are appended to `items`.
  Cells(detail::CellFiller<T>* filler, std::vector<T>& items) noexcept
      : filler_(filler), items_(items) {}

  /// Adds the item that `fill` makes of a default-initialised `T`, in which nothing need have been
  /// zeroed. If `fill` throws, none is added. It may wait for room. `fill` must not call add().
  template <std::invocable<T&> Fill>
  void add(Fill fill) {
    if (filler_ != nullptr) return filler_->fill_cell([&](T& item) { fill(item); });
    T& item = items_.emplace_back();
    detail::Rollback remove([this] { items_.pop_back(); });
    fill(item);
    remove.dismiss();
  }

 private:
  detail::CellFiller<T>* filler_;
  std::vector<T>& items_;
};

}  // namespace sluice
