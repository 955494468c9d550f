// A thread feeds a coroutine, which runs on an asio::io_context with one thread. The feeder polls,
// as Asio's channel has no call that blocks a thread.

#include <coroutine>
#include <exception>
#include <functional>
#include <string>
#include <utility>  // Asio uses it without including it.

// Asio 1.22 looks only for the experimental coroutines, which clang 19 lacks.
#define ASIO_HAS_CO_AWAIT 1
#define ASIO_HAS_STD_COROUTINE 1

#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/experimental/concurrent_channel.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/use_awaitable.hpp>

#include <sluice/asio.hpp>
#include <sluice/async.hpp>
#include <sluice/fifo_queue.hpp>

#include "driver/stream.hpp"

namespace sluice::bench {
namespace {

/// What a coroutine does with each item.
struct Sink {
  /// False at the end of the stream.
  bool take(Word item) noexcept {
    if (item == kEndOfStream) return false;
    received.add(item);
    self.report(received.count);
    return true;
  }

  Crew::Member& self;
  Checksum received{};
};

/// The plainest type of coroutine. Asio's own can await only Asio's operations.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

struct Queue {
  Queue(asio::io_context& /*context*/, const Workload& workload) : queue(workload.capacity) {}

  bool try_push(Word item) { return queue.try_push(item) == Status::ok; }

  FifoQueue<Word> queue;
};

struct AsyncPop : Queue {
  using Queue::Queue;

  Detached start(asio::io_context& context, Sink& sink) {
    const auto unfinished = asio::make_work_guard(context);
    const auto executor = [&context](auto work) { asio::post(context, std::move(work)); };
    for (bool more = true; more;) more = sink.take(*co_await async_pop(queue, executor));
  }
};

struct AsioPop : Queue {
  using Queue::Queue;

  void start(asio::io_context& context, Sink& sink) {
    asio::co_spawn(context, receive(sink), asio::detached);
  }

  asio::awaitable<void> receive(Sink& sink) {
    for (bool more = true; more;) more = sink.take(*co_await asio_pop(queue, asio::use_awaitable));
  }
};

/// With `kTriesFirst` it suspends only when the channel is empty, as async_pop() does by itself.
template <bool kTriesFirst>
struct Channel {
  Channel(asio::io_context& context, const Workload& workload)
      : channel(context, workload.capacity) {}

  bool try_push(Word item) { return channel.try_send(asio::error_code(), item); }

  void start(asio::io_context& context, Sink& sink) {
    asio::co_spawn(context, receive(sink), asio::detached);
  }

  asio::awaitable<void> receive(Sink& sink) {
    Word item = 0;
    const auto keep = [&item](asio::error_code /*error*/, Word sent) { item = sent; };
    do {
      if (kTriesFirst && channel.try_receive(keep)) continue;
      item = co_await channel.async_receive(asio::use_awaitable);
    } while (sink.take(item));
  }

  asio::experimental::concurrent_channel<void(asio::error_code, Word)> channel;
};

template <class Subject>
class StreamToCoroutine final : public Stream {
 public:
  explicit StreamToCoroutine(const Workload& workload)
      : Stream(workload), subject_(context_, workload) {}

 private:
  Checksum fill() override { return {}; }

  Checksum produce(Crew::Member& self, Id next) override {
    Checksum sent;
    while (self.running()) {
      send(next);
      sent.add(next++);
      self.report(sent.count);
    }
    return sent;
  }

  Checksum consume(Crew::Member& self) override {
    Sink sink{self};
    subject_.start(context_, sink);
    context_.run();
    return sink.received;
  }

  void end() override { send(kEndOfStream); }
  Checksum drain() override { return {}; }

  void send(Word item) {
    while (!subject_.try_push(item)) workload_.backoff();
  }

  asio::io_context context_{1};
  alignas(128) Subject subject_;
};

template <class Subject>
void enter(const std::string& subject) {
  const Run run = [](benchmark::State& state, const Workload& workload) {
    StreamToCoroutine<Subject>(workload).run(state);
  };
  add_variants("async/coroutine/1P1C/8B/cap1024/" + subject, run, {}, true);
}

const Suite suite([] {
  enter<AsyncPop>("sluice");
  describe("sluice-asio_pop", "asio_pop() on a FifoQueue. Each item passes through the executor.");
  enter<AsioPop>("sluice-asio_pop");
  describe("asio-channel",
           "Asio's experimental::concurrent_channel, by async_receive(). Bounded, NOT lock-free.");
  enter<Channel<false>>("asio-channel");
  describe("asio-channel-try", "The same, with a try_receive() before each async_receive().");
  enter<Channel<true>>("asio-channel-try");
});

}  // namespace
}  // namespace sluice::bench
