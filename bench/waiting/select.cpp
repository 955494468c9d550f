// What select() costs a consumer beside pop(). One producer feeds the queues in turn, so that both
// have two threads and every queue is busy.

#include <array>
#include <cstddef>
#include <string>
#include <tuple>
#include <utility>

#include <sluice/fifo_queue.hpp>
#include <sluice/select.hpp>

#include "driver/sluice_adapter.hpp"
#include "driver/stream.hpp"

namespace sluice::bench {
namespace {

struct PlainPop : SluiceAdapter<FifoQueue<Word>, Word> {
  explicit PlainPop(const Workload& workload) : SluiceAdapter(workload.capacity) {}
};

template <std::size_t kCount>
class Selected {
  using Queues = std::array<FifoQueue<Word>, kCount>;

 public:
  using Item = Word;

  struct Producer {
    Queues& queues;
    std::size_t turn = 0;

    // A refused push shows in the checksum.
    [[gnu::always_inline]] void push(Item& item) { (void)queues[turn++ % kCount].push(item); }
  };

  explicit Selected(const Workload& workload)
      : Selected(workload.capacity, std::make_index_sequence<kCount>()) {}

  Producer producer() { return {queues_}; }

  [[gnu::always_inline]] bool pop(Item& item) {
    const auto keep = [&item](Item popped) { item = popped; };
    const auto from_any = [&](auto&... queues) { return sluice::select(on_pop(queues, keep)...); };
    return std::apply(from_any, queues_).has_value();
  }
  /// Called only after close(), when pop() no longer waits.
  bool try_pop(Item& item) { return pop(item); }

  void close() {
    for (auto& queue : queues_) queue.close();
  }

 private:
  template <std::size_t... kIndex>
  Selected(std::size_t capacity, std::index_sequence<kIndex...> /*indices*/)
      : queues_{(void(kIndex), FifoQueue<Word>(capacity))...} {}

  Queues queues_;
};

template <std::size_t kCount>
void add_row() {
  const std::string row = "select/blocking/" + std::to_string(kCount) + "queues/1P1C/8B/cap1024/";
  add_variants(row + "sluice", stream<Selected<kCount>, BlockingCalls>, {}, false);
  add_variants(row + "plain-pop", stream<PlainPop, BlockingCalls>, {}, false);
}

const Suite suite([] {
  describe("plain-pop", "pop() on a single FifoQueue.");
  add_row<2>();
  add_row<8>();
});

}  // namespace
}  // namespace sluice::bench
