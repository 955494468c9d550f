// Stands in for a sound card, and calls audio_effect.hpp's callback every millisecond.

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "audio_effect.hpp"

int main() {
  AudioEffect effect;
  AudioEffect::Block input;
  AudioEffect::Block output;
  input.fill(1);

  int silent = 0;
  for (int played = 0; played != 100;) {
    if (!effect.callback(input, output)) {
      ++silent;
    } else if (++played; output.front() != 0.5F || output.back() != 0.5F) {
      return EXIT_FAILURE;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  std::cout << "100 blocks played, and " << silent << " silent\n";
}
