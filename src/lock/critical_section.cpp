#include <functional>
#include <map>
#include <stdexcept>
#include <string>

#include <sluice/critical_section.hpp>

namespace sluice {

CriticalSection& CriticalSection::name_table_lock() {
  struct Guard {  // Constant-initialised: a sanitizer could not see a construction ordered.
    CriticalSection section;
  };
  return platform::immortal<Guard>().section;
}

CriticalSection& CriticalSection::find_or_add(std::string_view name) {
  auto& by_name = platform::per_process<std::map<std::string, CriticalSection, std::less<>>>();
  const auto found = by_name.find(name);
  return found != by_name.end() ? found->second : by_name[std::string(name)];
}

void CriticalSection::refuse_reentry() {
  throw std::logic_error("sluice: this thread is already inside the critical section");
}

}  // namespace sluice
