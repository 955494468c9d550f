#include <cstdlib>

#include <cxxabi.h>

#include <sluice/collections.hpp>

namespace sluice {
namespace {

std::string readable(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : type.name();
}

}  // namespace

CollectionTypeError::CollectionTypeError(std::string_view name, const std::type_info& held,
                                         const std::type_info& asked)
    : std::logic_error("sluice: collection '" + std::string(name) + "' holds " + readable(held) +
                       ", not " + readable(asked)) {}

void Collections::clear(std::string_view name) {
  // The values die outside the section, so their destructors may use the collections.
  const Lists::node_type removed = lists_.execute([&](Lists& lists) {
    const auto found = lists.find(name);
    return found == lists.end() ? Lists::node_type() : lists.extract(found);
  });
}

std::vector<std::string> Collections::names() const {
  return lists_.execute([](const Lists& lists) {
    std::vector<std::string> names;
    names.reserve(lists.size());
    for (const auto& [name, list] : lists) names.push_back(name);
    return names;
  });
}

}  // namespace sluice
