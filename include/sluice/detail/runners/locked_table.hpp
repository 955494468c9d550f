#pragma once

#include <mutex>

#include <sluice/platform/platform.hpp>
#include <sluice/platform/process.hpp>

namespace sluice::detail {

/// Holds the lock of the process's one `Table`, and points to that table. Use it in src/ only, as
/// platform::per_process() says.
///
/// A fork() takes the lock too, so that no child inherits it from a thread that the child lacks.
/// Meanwhile it calls the table's before_fork(), if there is one.
template <class Table>
class LockedTable {
 public:
  Table* operator->() const noexcept { return &instance().table; }

 private:
  struct Instance {
    Instance() {
      const auto lock = [] {
        instance().mutex.lock();
        if constexpr (requires { &Table::before_fork; }) instance().table.before_fork();
      };
      const auto unlock = [] { instance().mutex.unlock(); };
      platform::at_fork(lock, unlock, unlock);
    }

    platform::Mutex mutex;
    Table table;
  };

  static Instance& instance() { return platform::per_process<Instance>(); }

  const std::scoped_lock<platform::Mutex> lock_{instance().mutex};
};

}  // namespace sluice::detail
