#include "fork_hook.hpp"

#include <utility>

#include <sluice/detail/runners/locked_table.hpp>

namespace sluice::detail {
namespace {

struct ForkHooks {
  void before_fork() const {
    for (const auto& function : functions) function();
  }

  std::list<std::function<void()>> functions;
};

}  // namespace

ForkHook::ForkHook(std::function<void()> before_fork) {
  const LockedTable<ForkHooks> hooks;
  position_ = hooks->functions.insert(hooks->functions.end(), std::move(before_fork));
}

ForkHook::~ForkHook() { LockedTable<ForkHooks>()->functions.erase(position_); }

}  // namespace sluice::detail
