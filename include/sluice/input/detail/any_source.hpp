#pragma once

#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

#include <sluice/input/cells.hpp>
#include <sluice/input/detail/source.hpp>

namespace sluice::detail {

/// A TwoPhaseSource with its type erased.
template <class T>
class AnySource {
 public:
  virtual ~AnySource() = default;
  virtual Status read(std::vector<T>& items, const std::stop_token& token) = 0;
  virtual void finish(std::vector<T>& items) = 0;
  [[nodiscard]] virtual bool needs_own_thread() const noexcept = 0;
  virtual void build_in(CellFiller<T>& filler) noexcept = 0;
};

template <class T>
using SourceList = std::vector<std::unique_ptr<AnySource<T>>>;

template <TwoPhaseSource Source, class T = typename Source::Item>
class ErasedSource final : public AnySource<T> {
 public:
  explicit ErasedSource(Source source) : source_(std::move(source)) {}

  Status read(std::vector<T>& items, const std::stop_token& token) override {
    return source_.read(items, token);
  }
  void finish(std::vector<T>& items) override { source_.finish(items); }
  bool needs_own_thread() const noexcept override { return ThreadBound<Source>; }
  void build_in([[maybe_unused]] CellFiller<T>& filler) noexcept override {
    if constexpr (requires { source_.build_in(filler); }) source_.build_in(filler);
  }

 private:
  Source source_;
};

template <TwoPhaseSource Source>
std::unique_ptr<AnySource<typename Source::Item>> erased(Source source) {
  return std::make_unique<ErasedSource<Source>>(std::move(source));
}

}  // namespace sluice::detail
