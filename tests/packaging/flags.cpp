// Uses all that must work without exceptions or RTTI. An argument names a misuse, which must abort.

#include <chrono>
#include <cstddef>
#include <iterator>
#include <string_view>
#include <thread>
#include <vector>

#include <sluice/sluice.hpp>

namespace {

using namespace sluice;
using namespace std::chrono_literals;

template <class Queue>
bool streams(auto... arguments) {
  auto [sender, receiver] = make_channel<Queue>(arguments...);
  const std::jthread producer([own = std::move(sender)] {
    if (own.push(1) == Status::ok) static_cast<void>(own.push_many({2, 3, 4, 5}));
  });
  std::vector<int> taken;
  if (receiver.pop_exactly(std::back_inserter(taken), 2).status != Status::ok) return false;
  if (!select(on_pop(receiver, [&](int item) { taken.push_back(item); }))) return false;
  int sum = 0;
  for (const int item : receiver) sum += item;
  for (const int item : taken) sum += item;
  return sum == 15;
}

void commit(std::string_view misuse) {
  FifoQueue<int> queue(misuse == "capacity" ? 0 : 1);
  const ShuffleQueue<int> pool({.capacity = 2, .min_after_dequeue = misuse == "floor" ? 3U : 0U});
  if (misuse == "value") static_cast<void>(queue.try_pop().value());
  if (misuse == "loop") {
    queue.cancel();
    for ([[maybe_unused]] const int item : queue) return;
  }
  CriticalSection section;
  if (misuse == "reentry") section.execute([&] { section.lock(); });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) return commit(argv[1]), 0;
  Guarded<int> count(0);
  count.execute([](int& value) { ++value; });
  const bool right = streams<FifoQueue<int>>(2) && streams<SpscQueue<int>>(2) &&
                     streams<UnboundedQueue<int>>() &&
                     streams<ShuffleQueue<int>>(ShuffleOptions{.capacity = 2}) &&
                     count.execute([](int value) { return value; }, 1s).value() == 1;
  return right ? 0 : 1;
}
