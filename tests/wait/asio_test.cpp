// One file, and few types of handler, as Asio is slow to compile.

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <new>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>
#include <variant>

// tests/packaging/asio also builds it against other versions, and Boost's.
#ifdef SLUICE_TEST_BOOST_ASIO
#include <boost/asio.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>

#include <sluice/boost_asio.hpp>
namespace asio = boost::asio;
#else
#include <asio.hpp>
#include <asio/experimental/awaitable_operators.hpp>

#include <sluice/asio.hpp>
#endif

#include <sluice/channel.hpp>
#include <sluice/spsc_queue.hpp>

#include "wait/coroutines.hpp"
#include "wait/helpers.hpp"
#include "wait/own_queue.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using enum Status;

/// A callback with an executor and a cancellation slot.
template <class Value>
auto callback_on(const asio::any_io_executor& executor, asio::cancellation_slot slot,
                 std::function<void(Value)> callback) {
  return asio::bind_cancellation_slot(slot, asio::bind_executor(executor, std::move(callback)));
}

class Asio : public testing::Test {
 protected:
  auto on_pop() {
    return callback_on<Result<int>>(io_->get_executor(), signal_.slot(), [this](Result<int> next) {
      status_ = next.status();
      if (next) value_ = *next;
    });
  }
  auto on_push() {
    return callback_on<Status>(io_->get_executor(), signal_.slot(),
                               [this](Status status) { status_ = status; });
  }
  /// Runs what is ready.
  void poll() {
    io_->restart();
    io_->poll();
  }

  IntQueue queue_{1};
  asio::cancellation_signal signal_;
  std::unique_ptr<asio::io_context> io_ = std::make_unique<asio::io_context>();
  std::optional<Status> status_;
  int value_ = 0;
};

TEST_F(Asio, NothingCompletesInsideTheInitiatingCall) {
  asio::post(*io_, [&] {  // Not even on the handler's own executor.
    asio_push(queue_, 7, on_push());
    EXPECT_FALSE(status_);
  });
  poll();
  EXPECT_EQ(std::exchange(status_, {}), ok);
  asio::post(*io_, [&] {
    asio_pop(queue_, on_pop());
    EXPECT_FALSE(status_);
  });
  poll();
  EXPECT_EQ(value_, 7);
}

TEST_F(Asio, NorInsideThePushThatWakesIt) {
  asio_pop(queue_, on_pop());
  asio::post(*io_, [&] {
    put(queue_, 7);
    EXPECT_FALSE(status_);
  });
  poll();
  EXPECT_EQ(value_, 7);
}

TEST_F(Asio, TheContextHasWorkUntilItCompletes) {
  asio_pop(queue_, on_pop());
  poll();
  EXPECT_FALSE(io_->stopped());
  const std::jthread closer([&] { queue_.close(); });
  io_->run();
  EXPECT_EQ(status_, closed);
}

TEST_F(Asio, AHandlerRunsOnItsStrandOfEitherKind) {
  constexpr int kCount = 200;
  const auto strand = asio::make_strand(*io_);
  int unguarded_count = 0;
  const auto count = [&](Result<int> next) {
    EXPECT_TRUE(next && strand.running_in_this_thread());
    ++unguarded_count;
  };
  for (int i = 0; i < kCount; ++i) asio_pop(queue_, callback_on<Result<int>>(strand, {}, count));
  asio::io_context::strand older(*io_);
  asio_pop(queue_, asio::bind_executor(older, [&](Result<int> next) {
             EXPECT_TRUE(next && older.running_in_this_thread());
           }));
  {
    const std::jthread first([&] { io_->run(); });
    const std::jthread second([&] { io_->run(); });
    for (int i = 0; i <= kCount; ++i) EXPECT_EQ(queue_.push(i), ok);
  }
  EXPECT_EQ(unguarded_count, kCount);
}

TEST_F(Asio, AnyCancellationIsTotalAndPassesTheWakeUpOn) {
  using enum asio::cancellation_type;
  for (const auto type : {terminal, partial, total}) {
    Loop loop;
    asio_pop(queue_, on_pop());
    signal_.emit(none);
    poll();
    const AsyncPop next_in_line(queue_, loop);
    put(queue_, 7);
    signal_.emit(type);
    EXPECT_FALSE(status_);
    poll();
    EXPECT_EQ(std::exchange(status_, {}), stopped);
    loop.run();
    EXPECT_EQ(next_in_line.value, 7);
    signal_.emit(type);  // Too late to matter, to this one or the next.
    poll();
    EXPECT_FALSE(status_);
  }
}

TEST_F(Asio, APushByReferenceKeepsItsValueUnlessItIsOk) {
  ItemQueue items(1);
  put(items, 1);
  Item value(2);
  asio_push(items, std::ref(value), on_push());
  poll();
  signal_.emit(asio::cancellation_type::total);
  poll();
  EXPECT_EQ(status_, stopped);
  EXPECT_EQ(value.value(), 2);

  asio_push(items, std::ref(value), on_push());
  items.close();  // Before its first step.
  poll();
  EXPECT_EQ(items.try_pop()->value(), 1);
  poll();
  EXPECT_EQ(status_, ok);
  EXPECT_EQ(items.try_pop()->value(), 2);
  EXPECT_EQ(items.try_pop().status(), closed);
}

TEST_F(Asio, APushThatCannotAllocateThrowsFromRunAndIsOver) {
  OwnQueue own(1);
  own.fail_the_next_push();
  asio_push(own, 7, on_push());
  EXPECT_THROW(poll(), std::bad_alloc);
  poll();
  EXPECT_TRUE(io_->stopped());
  EXPECT_FALSE(status_);
  EXPECT_EQ(own.size(), 0U);
}

/// An executor that has no memory for work.
struct Refusing {
  [[nodiscard]] asio::io_context& query(asio::execution::context_t /*tag*/) const { return *io; }
  [[nodiscard]] Refusing require(asio::execution::blocking_t::never_t /*tag*/) const {
    return *this;
  }
  void execute(const auto& /*work*/) const { throw std::bad_alloc(); }
  bool operator==(const Refusing&) const noexcept = default;

  asio::io_context* io;
};

TEST_F(Asio, AStartThatThrowsIsUndone) {
  const auto in_handler = std::make_shared<int>();
  const auto handler = [in_handler](Status) { ADD_FAILURE(); };
  EXPECT_THROW(asio_push(queue_, 7, asio::bind_executor(Refusing{io_.get()}, handler)),
               std::bad_alloc);
  EXPECT_EQ(in_handler.use_count(), 2);
  queue_.close();
  EXPECT_EQ(queue_.try_pop().status(), closed);
}

TEST_F(Asio, AStoppedContextsPushesDoNotHoldUpAClose) {
  const auto shut_down = [&](auto& queue) {
    put(queue, 1);
    asio_push(queue, 2, on_push());  // Will be woken,
    asio_push(queue, 4, on_push());  // waiting,
    poll();
    asio_push(queue, 8, on_push());  // and not yet begun.
    io_->stop();
    int sum = queue.try_pop().value();
    std::thread closer([&] { queue.close(); });
    for (const int value : queue) sum += value;
    closer.join();
    EXPECT_EQ(sum, 15);
    EXPECT_FALSE(status_);
    poll();
    EXPECT_EQ(std::exchange(status_, {}), ok);
    EXPECT_TRUE(io_->stopped());
  };
  shut_down(queue_);
  SpscQueue<int> one_each_side(1);
  shut_down(one_each_side);
}

TEST_F(Asio, AStoppedContextKeepsNoElementFromAnother) {
  asio::io_context stopped_io;
  asio_pop(queue_, callback_on<Result<int>>(stopped_io.get_executor(), {}, kIgnore));
  stopped_io.poll();
  asio_pop(queue_, on_pop());
  poll();
  put(queue_, 7);
  poll();
  EXPECT_EQ(value_, 7);
}

// The sanitizers judge it too: the closer, the consumer and the context all take steps.
TEST_F(Asio, NorIsAnElementLostWhileTheContextRunsOrIsDestroyed) {
  for (int round = 0; round < 100; ++round) {
    SpscQueue<int> queue(1);
    io_ = std::make_unique<asio::io_context>();
    for (int i = 0; i < 4; ++i) asio_push(queue, 1, on_push());
    int sum = 0;
    std::jthread consumer([&] {
      for (const int value : queue) sum += value;
    });
    const std::jthread closer([&] { queue.close(); });
    round % 2 == 0 ? void(io_->run()) : io_.reset();
    consumer.join();
    ASSERT_TRUE(sum == 4 || !io_) << sum;
  }
}

TEST_F(Asio, AChannelsEndMayGoWhileItsOperationIsPending) {
  auto [sender, receiver] = make_channel<IntQueue>(1);
  asio_push(sender, 7, on_push());
  sender.reset();
  poll();
  EXPECT_EQ(status_, ok);
  EXPECT_EQ(receiver.try_pop().value(), 7);
  EXPECT_EQ(receiver.try_pop().status(), closed);

  std::tie(sender, receiver) = make_channel<IntQueue>(1);
  asio_pop(receiver, on_pop());
  poll();
  receiver.reset();
  sender.reset();
  poll();
  EXPECT_EQ(status_, cancelled);
}

TEST_F(Asio, AContextThatIsDestroyedGivesUpItsOperationsAndLosesNothing) {
  const auto in_handlers = std::make_shared<int>();
  const auto start = [&] {
    asio_pop(queue_, callback_on<Result<int>>(io_->get_executor(), {},
                                              [in_handlers](Result<int>) { ADD_FAILURE(); }));
  };
  start();  // Will be woken,
  start();  // waiting,
  poll();
  start();  // and not yet begun.
  Loop loop;
  const AsyncPop outsider(queue_, loop);
  put(queue_, 7);
  io_.reset();
  EXPECT_EQ(in_handlers.use_count(), 1);
  loop.run();
  EXPECT_EQ(outsider.value, 7);
  EXPECT_FALSE(queue_.has_waiting_consumers());
}

// The sanitizers judge it. The notifier is often still inside its post when run() returns.
TEST_F(Asio, AContextMayBeDestroyedWhileAnotherThreadWakesIt) {
  for (int round = 0; round < 200; ++round) {
    IntQueue queue(1);
    io_ = std::make_unique<asio::io_context>();
    int received = 0;
    asio_pop(queue, callback_on<Result<int>>(asio::make_strand(*io_), {},
                                             [&](Result<int>) { ++received; }));
    poll();
    std::jthread producer([&] { put(queue, 1); });
    if (round % 2 == 0) io_->run();
    io_.reset();
    producer.join();
    ASSERT_EQ(received + static_cast<int>(queue.size()), 1);
  }
}

TEST_F(Asio, AFutureNeedsNoContext) {
  std::future<Result<int>> popped = asio_pop(queue_, asio::use_future);
  put(queue_, 7);
  EXPECT_EQ(popped.get().value(), 7);
}

TEST_F(Asio, NorDoesAPlainCallback) {
  const auto popped = std::make_shared<std::promise<int>>();
  asio_pop(queue_, [popped](Result<int> next) { popped->set_value(next.value()); });
  put(queue_, 7);
  EXPECT_EQ(popped->get_future().get(), 7);
}

#if ASIO_VERSION >= 103100 || BOOST_ASIO_VERSION >= 103100
TEST_F(Asio, CancelAfterStopsItOnTheHandlersOwnContext) {
  const auto wait = [&]() -> asio::awaitable<void> {
    const Result<int> none =
        co_await asio_pop(queue_, asio::cancel_after(1ms, asio::use_awaitable));
    EXPECT_EQ(none.status(), stopped);
    const Status pushed = co_await asio_push(queue_, 7, asio::cancel_after(1h));
    EXPECT_EQ(pushed, ok);
    const auto limit = asio::cancel_at(std::chrono::steady_clock::now() + 1h, asio::use_awaitable);
    value_ = (co_await asio_pop(queue_, limit)).value();
  };
  asio::co_spawn(*io_, wait(), asio::detached);
  io_->run();
  EXPECT_EQ(value_, 7);

  EXPECT_EQ(asio_pop(queue_, asio::cancel_after(1ms, asio::use_future)).get().status(), stopped);

  const auto in_handler = std::make_shared<int>();
  asio_pop(queue_, asio::cancel_after(1h, asio::bind_executor(*io_, [in_handler](Result<int>) {})));
  io_.reset();
  EXPECT_EQ(in_handler.use_count(), 1);
}
#endif

TEST_F(Asio, ACoroutineThatOwnsItsQueueIsDestroyedWithTheContext) {
  auto [sender, receiver] = make_channel<IntQueue>(1);
  const auto pop = [](Receiver<IntQueue> own) -> asio::awaitable<void> {
    (void)co_await asio_pop(own, asio::use_awaitable);
    ADD_FAILURE();
  };
  asio::co_spawn(*io_, pop(std::move(receiver)), asio::detached);
  poll();
  io_.reset();
  EXPECT_TRUE(sender.is_cancelled());
}

/// Counts elements until the end, racing each pop against `timer`.
asio::awaitable<void> pop_against(asio::steady_timer& timer, IntQueue& queue,
                                  std::chrono::microseconds patience, int& popped, int& timeouts) {
  using asio::experimental::awaitable_operators::operator||;
  for (;;) {
    timer.expires_after(patience);
    const auto first =
        co_await (asio_pop(queue, asio::use_awaitable) || timer.async_wait(asio::use_awaitable));
    if (first.index() == 1) {
      ++timeouts;
    } else if (std::get<0>(first)) {
      EXPECT_EQ(*std::get<0>(first), popped++);
    } else {
      co_return;
    }
  }
}

TEST_F(Asio, NoElementIsLostToATimerThatFinishesInTheSameTurn) {
  asio::steady_timer timer(*io_);
  int popped = 0;
  int timeouts = 0;
  asio::co_spawn(*io_, pop_against(timer, queue_, 0us, popped, timeouts), asio::detached);
  // The element comes before each handler of a race in turn.
  constexpr int kCount = 40;
  for (int i = 0; i < kCount; ++i) {
    for (int step = 0; step < i; ++step) io_->run_one();
    put(queue_, i);
    while (!queue_.empty()) io_->run_one();
  }
  queue_.close();
  io_->run();
  EXPECT_EQ(popped, kCount);
  EXPECT_GT(timeouts, 0);
}

TEST_F(Asio, NorWhenAnotherThreadPushes) {
  asio::steady_timer timer(*io_);
  int popped = 0;
  int timeouts = 0;
  asio::co_spawn(*io_, pop_against(timer, queue_, 20us, popped, timeouts), asio::detached);
  const std::jthread producer([&] {
    for (int i = 0; i < 300; ++i) EXPECT_EQ(queue_.push(i), ok);
    queue_.close();
  });
  io_->run();
  EXPECT_EQ(popped, 300);
}

}  // namespace
}  // namespace sluice::test
