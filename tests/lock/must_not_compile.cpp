// Each macro switches on one misuse, which must be refused with a plain message.

#include <sluice/guarded.hpp>

void misuse(sluice::Guarded<int>& guarded, const sluice::Guarded<int>& read_only) {
#if defined(ESCAPING_REFERENCE)
  guarded.execute([](int& value) -> int& { return value; });
#elif defined(WRITE_TO_CONST)
  read_only.execute([](int& value) { ++value; });
#endif
}
