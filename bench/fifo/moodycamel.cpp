#include <cstddef>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include <concurrentqueue/blockingconcurrentqueue.h>
#include <concurrentqueue/concurrentqueue.h>

#include "fifo/matrix.hpp"
#include "unbounded/rows.hpp"

namespace sluice::bench {
namespace {

using moodycamel::BlockingConcurrentQueue;
using moodycamel::ConcurrentQueue;

/// Polling subjects use ConcurrentQueue, and so do not pay for the blocking one's semaphore.
template <class Queue, class T>
constexpr bool kBlocks = std::is_same_v<Queue, BlockingConcurrentQueue<T>>;

/// A thread's way into the queue, with one `Token` or none.
template <class Queue, class T, class... Token>
class End {
 public:
  explicit End(Queue& queue) : queue_(queue), token_(Token(queue)...) {}

  bool try_push(T& item)
    requires(!kBlocks<Queue, T>)
  {
    return enqueue(item);
  }
  void push(T& item)
    requires kBlocks<Queue, T>
  {
    enqueue(item);
  }

  std::size_t try_push_many(std::span<T> items)
    requires(!kBlocks<Queue, T>)
  {
    return enqueue(items) ? items.size() : 0;
  }
  void push_many(std::span<T> items)
    requires kBlocks<Queue, T>
  {
    enqueue(items);
  }

  bool try_pop(T& item) { return queue_.try_dequeue(std::get<Token>(token_)..., item); }
  bool pop(T& item) { return queue_.wait_dequeue(std::get<Token>(token_)..., item), true; }

  std::size_t try_pop_many(std::span<T> items) {
    return queue_.try_dequeue_bulk(std::get<Token>(token_)..., items.data(), items.size());
  }
  std::size_t pop_many(std::span<T> items) {
    return queue_.wait_dequeue_bulk(std::get<Token>(token_)..., items.data(), items.size());
  }

 private:
  bool enqueue(T& item) { return queue_.enqueue(std::get<Token>(token_)..., std::move(item)); }
  bool enqueue(std::span<T> items) {
    return queue_.enqueue_bulk(std::get<Token>(token_)..., items.data(), items.size());
  }

  Queue& queue_;
  std::tuple<Token...> token_;
};

template <class Queue, class T, class Producer, class Consumer>
class Moodycamel {
 public:
  using Item = T;

  explicit Moodycamel(const Workload& workload)
      : queue_(workload.capacity, workload.producers, workload.producers) {}

  Producer producer() { return Producer{queue_}; }
  Consumer consumer() { return Consumer{queue_}; }

 private:
  Queue queue_;
};

template <class Queue, class T>
using NoTokens = Moodycamel<Queue, T, End<Queue, T>, End<Queue, T>>;
template <class Queue, class T>
using Tokens = Moodycamel<Queue, T, End<Queue, T, moodycamel::ProducerToken>,
                          End<Queue, T, moodycamel::ConsumerToken>>;

template <class T>
using Polling = NoTokens<ConcurrentQueue<T>, T>;
template <class T>
using Blocking = NoTokens<BlockingConcurrentQueue<T>, T>;
template <class T>
using PollingWithTokens = Tokens<ConcurrentQueue<T>, T>;
template <class T>
using BlockingWithTokens = Tokens<BlockingConcurrentQueue<T>, T>;

/// Keeps to about the capacity, as its users can, so that its blocks are reused and stay in the
/// cache. Asking for the size is affordable once a batch.
template <class T>
class Capped {
 public:
  using Item = T;

  struct Producer {
    Capped& owner;
    moodycamel::ProducerToken token{owner.queue_};

    std::size_t try_push_many(std::span<T> items) {
      if (owner.queue_.size_approx() >= owner.capacity_) return 0;
      return owner.queue_.enqueue_bulk(token, items.data(), items.size()) ? items.size() : 0;
    }
  };

  explicit Capped(const Workload& workload) : capacity_(workload.capacity) {}

  Producer producer() { return {*this}; }
  auto consumer() { return End<ConcurrentQueue<T>, T, moodycamel::ConsumerToken>(queue_); }

 private:
  std::size_t capacity_;
  alignas(128) ConcurrentQueue<T> queue_;
};

const Suite suite([] {
  describe("moodycamel",
           "moodycamel's ConcurrentQueue, or BlockingConcurrentQueue. "
           "NOT bounded, NOT ordered across producers, lock-free apart from malloc.");
  enter<Polling, Word>("moodycamel");
  enter<Blocking, Word>("moodycamel");
  describe("moodycamel-tokens",
           "moodycamel with a token for each thread. NOT bounded, NOT ordered across producers, "
           "lock-free apart from malloc.");
  enter<PollingWithTokens, Word, Block, std::string>("moodycamel-tokens");
  enter<BlockingWithTokens, Word, Block, std::string>("moodycamel-tokens");
  describe("moodycamel-capped",
           "moodycamel with tokens, and producers that hold off when size_approx() reaches the "
           "capacity. Roughly bounded, NOT ordered across producers.");
  enter<Capped, Word>("moodycamel-capped");

  enter_unbounded<Polling<Word>>("moodycamel");
  enter_unbounded<Blocking<Word>>("moodycamel");
  enter_unbounded<PollingWithTokens<Word>>("moodycamel-tokens");
  enter_unbounded<BlockingWithTokens<Word>>("moodycamel-tokens");
});

}  // namespace
}  // namespace sluice::bench
