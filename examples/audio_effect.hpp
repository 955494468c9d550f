#pragma once

// An audio callback that hands large blocks to a worker, and plays what comes back. The callback
// may not allocate, fault in a page or enter the kernel, so its queues are `real_time`, its samples
// stay in their cells, and it never waits.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <thread>

#include <sluice/spsc_queue.hpp>

class AudioEffect {
 public:
  static constexpr std::size_t kSamples = 4096;
  using Block = std::array<float, kSamples>;

  explicit AudioEffect(const sluice::QueueOptions& options = {.real_time = true})
      : dry_(32, options), wet_(32, options), worker_([this] { work(); }) {}
  ~AudioEffect() {
    dry_.cancel();
    wet_.cancel();
  }

  /// For the audio thread. False if the worker had nothing ready, and the output is silence.
  bool callback(const Block& input, Block& output) noexcept {
    if (auto cell = dry_.try_reserve()) {
      std::ranges::copy(input, cell.emplace_for_overwrite().begin());
      static_cast<void>(cell.commit());  // It is refused only on the way out.
    }
    const auto block = wet_.try_borrow();
    block ? void(output = *block) : output.fill(0);
    return static_cast<bool>(block);
  }

 private:
  /// It polls, because waking it from a wait would cost the callback a system call.
  void work() {
    while (!dry_.is_closed()) {
      if (auto cell = wet_.try_reserve()) {
        if (const auto block = dry_.try_borrow()) {
          std::ranges::transform(*block, cell.emplace_for_overwrite().begin(),
                                 [](float sample) { return sample / 2; });
          if (cell.commit() == sluice::Status::ok) continue;
        }
      }
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }

  sluice::SpscQueue<Block> dry_;
  sluice::SpscQueue<Block> wet_;
  std::jthread worker_;
};
