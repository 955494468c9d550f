#include "check/stacks.hpp"

#include <array>
#include <cstring>

#include <link.h>
#include <unwind.h>

namespace sluice::check {
namespace {

constexpr std::array kStandardLibraries{"/libc.so", "/libstdc++.so", "/libgcc_s.so", "/ld-linux"};

constinit std::array<Region, kStandardLibraries.size()> standard_code{};

struct Unwinding {
  Place place;
  bool has_passed_pc = false;
  std::size_t count = 0;
  std::array<const void*, 32> calls{};
};

_Unwind_Reason_Code collect_call(_Unwind_Context* context, void* state) {
  Unwinding& unwinding = *static_cast<Unwinding*>(state);
  int was_interrupted = 0;
  const std::uintptr_t ip = _Unwind_GetIPInfo(context, &was_interrupted);
  const void* const pc = pointer_to(was_interrupted != 0 ? ip + 1 : ip);
  if (!unwinding.has_passed_pc) {
    unwinding.has_passed_pc = pc == unwinding.place.pc;
    return _URC_NO_REASON;
  }
  if (pc == unwinding.place.frame->return_address || unwinding.count == unwinding.calls.size()) {
    return _URC_END_OF_STACK;
  }
  unwinding.calls[unwinding.count++] = pc;
  return _URC_NO_REASON;
}

int note_module(dl_phdr_info* module, std::size_t /*size*/, void* /*state*/) {
  for (std::size_t library = 0; library != kStandardLibraries.size(); ++library) {
    if (std::strstr(module->dlpi_name, kStandardLibraries[library]) == nullptr) continue;
    for (std::size_t i = 0; i != module->dlpi_phnum; ++i) {
      const auto& segment = module->dlpi_phdr[i];
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
      standard_code[library] = {module->dlpi_addr + segment.p_vaddr, segment.p_memsz};
    }
  }
  return 0;
}

}  // namespace

void find_standard_libraries() {
  dl_iterate_phdr(note_module, nullptr);
  // The unwinder sets itself up on its first use, which would otherwise be in every schedule.
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
}

bool is_in_standard_library(const void* pc) {
  for (const Region& code : standard_code) {
    if (code.contains(address_of(pc))) return true;
  }
  return false;
}

Place with_uninstrumented_calls(Place place) {
  Unwinding unwinding{place};
  _Unwind_Backtrace(collect_call, &unwinding);
  while (unwinding.count != 0)
    place.frame = place.frame->callee(unwinding.calls[--unwinding.count]);
  return place;
}

}  // namespace sluice::check
