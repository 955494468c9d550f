#pragma once

#include <functional>
#include <list>

namespace sluice::detail {

/// While it lives, each fork() first calls a function, which must neither throw nor wait for a
/// lock.
class ForkHook {
 public:
  explicit ForkHook(std::function<void()> before_fork);
  ~ForkHook();
  ForkHook(const ForkHook&) = delete;
  ForkHook& operator=(const ForkHook&) = delete;

 private:
  std::list<std::function<void()>>::iterator position_;
};

}  // namespace sluice::detail
