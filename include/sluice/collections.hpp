#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include <sluice/guarded.hpp>
#include <sluice/platform/compiler.hpp>

#if !SLUICE_HAS_EXCEPTIONS || !SLUICE_HAS_RTTI
#error "sluice's collections and input stages need exceptions and RTTI"
#endif

namespace sluice {

/// Thrown when a collection is asked for another type than it holds.
class SLUICE_API CollectionTypeError : public std::logic_error {
 public:
  /// The message names the collection and both types.
  CollectionTypeError(std::string_view name, const std::type_info& held,
                      const std::type_info& asked);
};

/// Named lists that any thread may use. A list holds values of one type, in the order added.
///
///     collections.add("losses", 0.25);
///     std::vector<double> losses = collections.get<double>("losses");
///
/// Every call is atomic. Those that name a type throw CollectionTypeError if the list has another.
class Collections {
 public:
  /// Appends `value` to the list called `name`.
  template <std::move_constructible T>
  void add(std::string_view name, T value) {
    update<T>(name, [&](std::vector<T>& values) { values.push_back(std::move(value)); });
  }

  /// A copy of the list; empty if there is none.
  template <std::copy_constructible T>
  [[nodiscard]] std::vector<T> get(std::string_view name) const {
    return lists_.execute([&](const Lists& lists) {
      const auto found = lists.find(name);
      return found == lists.end() ? std::vector<T>() : values_of<T>(*found);
    });
  }

  /// Calls `function` on the list itself, which is created if there is none, and returns its
  /// result. Other calls wait meanwhile; one from `function` throws std::logic_error.
  template <class T, std::invocable<std::vector<T>&> Function>
  auto update(std::string_view name, Function&& function) {
    return lists_.execute([&](Lists& lists) {
      auto found = lists.find(name);
      if (found == lists.end()) {
        found = lists.emplace(name, List{&typeid(T), std::make_shared<std::vector<T>>()}).first;
      }
      return std::invoke(std::forward<Function>(function), values_of<T>(*found));
    });
  }

  /// Removes the list, after which the name may hold another type.
  void clear(std::string_view name) {
    // The values die outside the section, so their destructors may use the collections.
    const Lists::node_type removed = lists_.execute([&](Lists& lists) {
      const auto found = lists.find(name);
      return found == lists.end() ? Lists::node_type() : lists.extract(found);
    });
  }

  /// The names of all lists, in alphabetical order.
  [[nodiscard]] std::vector<std::string> names() const {
    return lists_.execute([](const Lists& lists) {
      std::vector<std::string> names;
      names.reserve(lists.size());
      for (const auto& [name, list] : lists) names.push_back(name);
      return names;
    });
  }

 private:
  struct List {
    const std::type_info* type;
    std::shared_ptr<void> values;  // A std::vector of `type`.
  };
  using Lists = std::map<std::string, List, std::less<>>;

  template <class T>
  static std::vector<T>& values_of(const Lists::value_type& entry) {
    const auto& [name, list] = entry;
    if (*list.type != typeid(T)) throw CollectionTypeError(name, *list.type, typeid(T));
    return *static_cast<std::vector<T>*>(list.values.get());
  }

  Guarded<Lists> lists_;
};

}  // namespace sluice
