#pragma once

#include <concepts>
#include <vector>

#include <sluice/detail/util/finally.hpp>
#include <sluice/detail/util/function_ref.hpp>

namespace sluice {

namespace detail {

template <class Inner, class Function>
class TransformedSource;

/// What a transform needs of a stage's queue to build its items there.
template <class T>
class CellFiller {
 public:
  /// Waits for a cell, lets `fill` build the item in it, and commits it. Does nothing once the
  /// queue has ended.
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
  /// Adds one item, which `fill` is given to fill in. It is default-initialised, so its numbers may
  /// hold anything. The call may wait for room. If `fill` throws, no item is added and the
  /// exception passes on. `fill` must not call add().
  template <std::invocable<T&> Fill>
  void add(Fill fill) {
    if (filler_ != nullptr) return filler_->fill_cell([&](T& item) { fill(item); });
    T& item = items_.emplace_back();
    detail::Rollback remove([this] { items_.pop_back(); });
    fill(item);
    remove.dismiss();
  }

 private:
  template <class Inner, class Function>
  friend class detail::TransformedSource;

  /// Without a `filler`, add() appends to `items`.
  Cells(detail::CellFiller<T>* filler, std::vector<T>& items) noexcept
      : filler_(filler), items_(items) {}

  detail::CellFiller<T>* filler_;
  std::vector<T>& items_;
};

}  // namespace sluice
