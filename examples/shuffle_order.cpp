// Sends 0, 1, 2 ... through shuffle queues with four floors, and prints a line for each: the
// floor, then the order in which the numbers came out. scripts/plot-shuffle draws it.

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <numeric>
#include <vector>

#include <sluice/shuffle_queue.hpp>

namespace {

std::vector<int> shuffled(const std::vector<int>& input, std::size_t floor) {
  sluice::ShuffleQueue<int> queue({.capacity = floor + 1, .min_after_dequeue = floor, .seed = 1});
  std::vector<int> output;
  for (const int number : input) {
    while (queue.try_push(number) == sluice::Status::full) output.push_back(*queue.try_pop());
  }
  queue.close();  // Lifts the floor.
  for (const int number : queue) output.push_back(number);
  return output;
}

}  // namespace

int main() {
  std::vector<int> input(5000);
  std::iota(input.begin(), input.end(), 0);

  for (const std::size_t floor : {50U, 250U, 1250U, 5000U}) {
    std::vector<int> output = shuffled(input, floor);
    std::cout << floor;
    for (const int number : output) std::cout << ' ' << number;
    std::cout << '\n';

    std::ranges::sort(output);
    if (output != input) return 1;
  }
}
