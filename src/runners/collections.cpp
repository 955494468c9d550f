#include <cstdlib>

#include <sluice/collections.hpp>

#if __has_include(<cxxabi.h>)
#include <cxxabi.h>
#endif

namespace sluice {
namespace {

std::string readable(const std::type_info& type) {
#if __has_include(<cxxabi.h>)
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  if (name) return name.get();
#endif
  return type.name();
}

}  // namespace

CollectionTypeError::CollectionTypeError(std::string_view name, const std::type_info& held,
                                         const std::type_info& asked)
    : std::logic_error("sluice: collection '" + std::string(name) + "' holds " + readable(held) +
                       ", not " + readable(asked)) {}

}  // namespace sluice
