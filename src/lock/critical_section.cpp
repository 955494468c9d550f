#include <functional>
#include <map>
#include <stdexcept>
#include <string>

#include <sluice/critical_section.hpp>

namespace sluice {

CriticalSection& CriticalSection::named(std::string_view name) {
  struct Registry {
    CriticalSection section;
    std::map<std::string, CriticalSection, std::less<>> by_name;
  };
  auto& registry = platform::per_process<Registry>();

  const std::scoped_lock inside(registry.section);
  const auto found = registry.by_name.find(name);
  return found != registry.by_name.end() ? found->second : registry.by_name[std::string(name)];
}

void CriticalSection::lock_contended() {
  static_cast<void>(lock_contended(Wait{}));  // A wait without end can only succeed.
}

Status CriticalSection::lock_contended(const Wait& wait) {
  if (owner_.load(std::memory_order_relaxed) == platform::thread_identity()) {
    throw std::logic_error("sluice: this thread is already inside the critical section");
  }
  const Status status = lock_.lock_contended(wait);
  if (status == Status::ok) owner_.store(platform::thread_identity(), std::memory_order_relaxed);
  return status;
}

}  // namespace sluice
