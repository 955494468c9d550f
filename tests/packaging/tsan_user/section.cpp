// Hands plain data through a CriticalSection by each way in and out. Built with -fsanitize=thread
// against an ordinary build of the library, it must exit with 0 and no report. With the argument
// `race` it makes one of its own, which must be reported.

#include <atomic>
#include <chrono>
#include <string_view>
#include <thread>

#include <sluice/critical_section.hpp>

namespace {

using namespace std::chrono_literals;
using sluice::CriticalSection;

constexpr int kTurns = 200;

/// Lingers now and then, so that the others line up, sleep and time out.
void take_turns(int& count, const sluice::Wait& wait) {
  CriticalSection& section = CriticalSection::named("count");
  const auto add = [&] {
    if (++count % 16 == 0) std::this_thread::sleep_for(1ms);
  };
  for (int turns = 0; turns < kTurns;) turns += section.execute(add, wait) == sluice::Status::ok;
}

/// Nothing orders what is written after leaving.
int race() {
  static int late = 0;
  std::atomic<bool> written = false;
  CriticalSection section;
  const std::jthread other([&] {
    section.execute([] {});
    late = 1;
    written.store(true, std::memory_order_relaxed);
  });
  while (!written.load(std::memory_order_relaxed)) std::this_thread::yield();
  return section.execute([] { return late - 1; });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == std::string_view("race")) return race();
  int count = 0;
  {
    const std::jthread first([&] { take_turns(count, {}); });
    const std::jthread second([&] { take_turns(count, {}); });
    const std::jthread hasty([&] { take_turns(count, 100us); });
  }
  return count == 3 * kTurns ? 0 : 1;
}
