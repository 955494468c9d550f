// Five threads update a counter and a dictionary. One throws from inside a critical section: the
// exception reaches that thread alone, the section is freed, and the others finish their work.

#include <cstdlib>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <sluice/critical_section.hpp>
#include <sluice/guarded.hpp>

int main() {
  constexpr int kWorkers = 5;
  constexpr int kUpdates = 1000;
  constexpr int kFailsAt = 400;
  using Dictionary = std::map<std::string, int>;

  sluice::CriticalSection section;
  int counter = 0;                         // By agreement, touched only inside `section`.
  sluice::Guarded<Dictionary> dictionary;  // Cannot be touched outside its own.

  const auto work = [&](const std::string& name) {
    try {
      for (int update = 0; update < kUpdates; ++update) {
        dictionary.execute([&](Dictionary& updates) {
          if (name == "worker 2" && update == kFailsAt) throw std::runtime_error("bad update");
          ++updates[name];
        });
        section.execute([&] { ++counter; });
      }
    } catch (const std::runtime_error& error) {
      std::cout << name << " stopped: " << error.what() << '\n';
    }
  };

  std::vector<std::thread> workers;
  workers.reserve(kWorkers);
  for (int id = 0; id < kWorkers; ++id) workers.emplace_back(work, "worker " + std::to_string(id));
  for (std::thread& worker : workers) worker.join();

  int recorded = 0;
  dictionary.execute([&](const Dictionary& updates) {
    for (const auto& [name, count] : updates) {
      std::cout << name << ": " << count << '\n';
      recorded += count;
    }
  });
  std::cout << "counter: " << counter << '\n';

  constexpr int kExpected = (kWorkers - 1) * kUpdates + kFailsAt;
  return counter == kExpected && recorded == kExpected ? EXIT_SUCCESS : EXIT_FAILURE;
}
