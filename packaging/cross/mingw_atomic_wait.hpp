#pragma once

// Comes first in every file of the tests under wine. Without a futex, libstdc++ 12 can lose the
// wake-up of a std::latch or a std::stop_callback: it looks at the word before it takes its mutex.
// This gives it the system's wait through the hooks that it has for one.

#include <cstddef>

#define _GLIBCXX_HAVE_PLATFORM_WAIT 1
#define _GLIBCXX_HAVE_PLATFORM_TIMED_WAIT 1

extern "C" int WaitOnAddress(volatile void*, void*, std::size_t, unsigned long);
extern "C" void WakeByAddressAll(void*);

namespace std::__detail {

template <class Word>
void __platform_wait(const Word* word, Word old, unsigned long milliseconds = ~0UL) noexcept {
  WaitOnAddress(const_cast<Word*>(word), &old, sizeof old, milliseconds);
}

template <class Word, class TimePoint>
bool __platform_wait_until(const Word* word, Word old, const TimePoint& deadline) {
  __platform_wait(word, old, 1);
  return TimePoint::clock::now() < deadline;
}

inline void __platform_notify(const void* word, bool /*all*/) noexcept {
  WakeByAddressAll(const_cast<void*>(word));
}

}  // namespace std::__detail
