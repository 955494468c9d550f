#pragma once

// From addresses to the program's own functions, files and lines, by binutils' addr2line.

#include <span>

#include "check/arena.hpp"
#include "check/stacks.hpp"

namespace sluice::check {

enum class Owner {
  program,
  library,   ///< sluice, or one that is installed on the system.
  standard,  ///< The headers of the C++ library.
  hidden,    ///< The checker, and code without debug information.
};

struct SourceLine {
  String function;
  String file;
  unsigned line = 0;
  Owner owner = Owner::hidden;

  /// "name.cpp:12".
  [[nodiscard]] String position() const;
  /// Empty if the file cannot be read.
  [[nodiscard]] String text() const;
};

class Symbols {
 public:
  explicit Symbols(std::span<const Place> places);

  /// Innermost first, with the calls that were inlined. `place` must be one of the constructor's.
  [[nodiscard]] Vector<const SourceLine*> stack_at(Place place) const;

 private:
  struct Address {
    const void* pc;
    Vector<SourceLine> lines;
  };

  void look_up(std::span<Address> addresses, const char* module, std::uintptr_t base);

  Vector<Address> addresses_;  // Sorted.
};

}  // namespace sluice::check
