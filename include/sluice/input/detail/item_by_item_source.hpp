#pragma once

#include <cstddef>
#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

#include <sluice/input/detail/source.hpp>
#include <sluice/input/detail/step.hpp>

namespace sluice::detail {

/// Its copies share one source, and each of their steps takes one item of it. So even a long step
/// of that source is spread over the threads. The copies must read one at a time.
template <TwoPhaseSource Inner>
class ItemByItemSource {
 public:
  using Item = typename Inner::Item;

  /// From a queue it pops up to `read_ahead` items at once, which wakes the producer less often.
  ItemByItemSource(Inner inner, std::size_t read_ahead)
      : shared_(std::make_shared<Shared>(std::move(inner))) {
    if constexpr (requires { shared_->inner.read_ahead; }) shared_->inner.read_ahead = read_ahead;
  }

  Status read(std::vector<Item>& items, const std::stop_token& token) {
    auto& [inner, step, taken] = *shared_;
    if (taken == step.items().size()) {
      taken = 0;
      step.read(inner, token);
      step.finish(inner);
    }
    if (taken < step.items().size()) items.push_back(static_cast<Item&&>(step.items()[taken++]));
    return taken < step.items().size() ? Status::ok : step.result(Status::ok);
  }
  void finish(std::vector<Item>& /*items*/) {}

 private:
  struct Shared {
    explicit Shared(Inner&& source) : inner(std::move(source)) {}

    Inner inner;
    Step<Item> step;
    std::size_t taken = 0;
  };

  std::shared_ptr<Shared> shared_;
};

}  // namespace sluice::detail
