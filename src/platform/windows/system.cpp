// The back end for Windows 8 and later: WaitOnAddress, FlushProcessWriteBuffers and VirtualAlloc.

#include <algorithm>

#include <sluice/platform/native.hpp>

#include "../parking.hpp"

#ifndef NOMINMAX
#define NOMINMAX
#endif
#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#include <windows.h>

namespace sluice::platform {
namespace {

DWORD timeout_for(TimePoint deadline) noexcept {
  if (deadline == kNever) return INFINITE;
  const TimePoint start = now();
  const Duration left = std::clamp(deadline, start, start + kLongestSleep) - start;
  return static_cast<DWORD>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
}

}  // namespace

bool can_fence_all_threads() noexcept { return true; }

void fence_all_threads() noexcept {
  fence();
  FlushProcessWriteBuffers();
}

void park(Atomic<std::uint32_t>& word, std::uint32_t expected, TimePoint deadline) noexcept {
  const ObservedSleep observed(word, expected);
  WaitOnAddress(&word, &expected, sizeof expected, timeout_for(deadline));
}

bool unpark(Atomic<std::uint32_t>* word, unsigned count) noexcept {
  count == 1 ? WakeByAddressSingle(word) : WakeByAddressAll(word);
  return true;
}

std::uint32_t current_processor() noexcept {
  PROCESSOR_NUMBER processor{};
  GetCurrentProcessorNumberEx(&processor);
  return (std::uint32_t{processor.Group} << 8 | processor.Number) + 1;
}

bool observe_parking(ParkingObserver observer) noexcept {
  ObservedSleep::observer.store(observer, std::memory_order_relaxed);
  return true;
}

void* map_pages(std::size_t bytes) noexcept {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void unmap_pages(void* pages, std::size_t /*bytes*/) noexcept {
  VirtualFree(pages, 0, MEM_RELEASE);
}

}  // namespace sluice::platform
