// Prints the bytes that queues take in all, one a line, before their names.

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>
#include <string>

#include <sluice/channel.hpp>
#include <sluice/fifo_queue.hpp>
#include <sluice/spsc_queue.hpp>
#include <sluice/unbounded_queue.hpp>

namespace {

/// Before each block, which records its size there. No queue needs more alignment.
constexpr std::size_t kHeader = 4096;
std::size_t bytes_held = 0;

void weigh(const char* name, auto make) {
  const std::size_t before = bytes_held;
  const auto made = make();
  std::printf("%zu %s\n", bytes_held - before, name);
}

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  void* block = nullptr;
  if (posix_memalign(&block, kHeader, kHeader + size) != 0) throw std::bad_alloc();
  bytes_held += *static_cast<std::size_t*>(block) = size;
  return static_cast<std::byte*>(block) + kHeader;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  if (memory == nullptr) return;
  void* const block = static_cast<std::byte*>(memory) - kHeader;
  bytes_held -= *static_cast<std::size_t*>(block);
  std::free(block);
}
void* operator new(std::size_t size, std::align_val_t) { return operator new(size); }
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
  operator delete(memory);
}

int main() {
  using namespace sluice;
  using Strings = UnboundedQueue<std::string>;
  weigh("reply-channel", [] { return make_channel<FifoQueue<int>>(1); });
  weigh("fifo-1024-ints", [] { return std::make_unique<FifoQueue<int>>(1024); });
  weigh("spsc-1024-ints", [] { return std::make_unique<SpscQueue<int>>(1024); });
  weigh("unbounded-empty", [] { return std::make_unique<Strings>(); });
  weigh("unbounded-drained", [] {
    auto queue = std::make_unique<Strings>();
    for (int i = 0; i != 100'000; ++i) (void)queue->push("short");
    while (queue->try_pop()) {
    }
    return queue;
  });
}
