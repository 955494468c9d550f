#include "fork_hook.hpp"

#include <mutex>
#include <utility>

#include <sluice/platform/platform.hpp>
#include <sluice/platform/process.hpp>

namespace sluice::detail {
namespace {

struct ForkHooks {
  ForkHooks() {
    const auto call_all = [] {
      auto& hooks = platform::per_process<ForkHooks>();
      hooks.mutex.lock();
      for (const auto& function : hooks.functions) function();
    };
    const auto unlock = [] { platform::per_process<ForkHooks>().mutex.unlock(); };
    platform::at_fork(call_all, unlock, unlock);
  }

  platform::Mutex mutex;
  std::list<std::function<void()>> functions;
};

}  // namespace

ForkHook::ForkHook(std::function<void()> before_fork) {
  auto& hooks = platform::per_process<ForkHooks>();
  const std::scoped_lock lock(hooks.mutex);
  place_ = hooks.functions.insert(hooks.functions.end(), std::move(before_fork));
}

ForkHook::~ForkHook() {
  auto& hooks = platform::per_process<ForkHooks>();
  const std::scoped_lock lock(hooks.mutex);
  hooks.functions.erase(place_);
}

}  // namespace sluice::detail
