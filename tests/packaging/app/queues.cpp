// An outside program that needs `sluice` and threads. It prints the headers' version and a sum.

#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <thread>

#include <sluice/critical_section.hpp>
#include <sluice/exception_types.hpp>
#include <sluice/fifo_queue.hpp>
#include <sluice/version.hpp>

// The program and a shared library must agree on who this thread is, even with hidden symbols.
bool reentry_is_noticed() {
  sluice::CriticalSection section;
  try {
    section.execute([&] { return section.try_lock_for(std::chrono::milliseconds(1)); });
  } catch (const std::logic_error&) {
    return true;
  }
  return false;
}

// They must also agree on the types of exceptions, which libc++ compares by address.
bool exceptions_keep_their_types() {
  const auto end = std::make_exception_ptr(sluice::EndOfInput());
  return sluice::ExceptionTypes::end_of_input().match(end);  // The library catches it.
}

int main() {
  if (!reentry_is_noticed() || !exceptions_keep_their_types()) return 1;

  sluice::FifoQueue<int> queue(2);
  const std::jthread producer([&] {
    for (int i = 1; i <= 10 && queue.push(i) == sluice::Status::ok;) ++i;
    queue.close();
  });
  int sum = 0;
  for (const int item : queue) sum += item;
  std::printf("%d.%d.%d %d\n", SLUICE_VERSION_MAJOR, SLUICE_VERSION_MINOR, SLUICE_VERSION_PATCH,
              sum);
}
