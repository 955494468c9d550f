#pragma once

#include <cstddef>
#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

#include <sluice/input/detail/source.hpp>
#include <sluice/input/detail/step.hpp>

namespace sluice::detail {

/// Deals out the items of one source to all its copies, an item a step, so that even a long step
/// of that source is spread over the threads. The copies must read one at a time.
template <TwoPartSource Inner>
class SharedSource {
 public:
  using Item = typename Inner::Item;

  /// A queue is asked for up to `read_ahead` items at once, which wakes its producer less often.
  SharedSource(Inner inner, std::size_t read_ahead)
      : shared_(std::make_shared<Shared>(std::move(inner))) {
    if constexpr (requires { shared_->inner.read_ahead; }) shared_->inner.read_ahead = read_ahead;
  }

  Status read(std::vector<Item>& items, const std::stop_token& token) {
    auto& [inner, step, dealt] = *shared_;
    if (dealt == step.items().size()) {
      dealt = 0;
      step.read(inner, token);
      step.finish(inner);
    }
    if (dealt < step.items().size()) items.push_back(static_cast<Item&&>(step.items()[dealt++]));
    return dealt < step.items().size() ? Status::ok : step.verdict(Status::ok);
  }
  void finish(std::vector<Item>& /*items*/) {}

 private:
  struct Shared {
    explicit Shared(Inner&& source) : inner(std::move(source)) {}

    Inner inner;
    Step<Item> step;
    std::size_t dealt = 0;
  };

  std::shared_ptr<Shared> shared_;
};

}  // namespace sluice::detail
