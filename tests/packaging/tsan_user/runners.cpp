// Coordinator, QueueRunner and Collections. See expect.hpp.

#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include <sluice/runner_collection.hpp>

#include "expect.hpp"

namespace {

using namespace sluice;
using namespace std::chrono_literals;

/// Orders nothing but its own end, so that no queue's synchronisation covers for a runner's.
class BareQueue {
 public:
  void close() { closed_ = true; }
  void cancel(const std::exception_ptr& /*cause*/) { cancelled_ = true; }
  bool is_closed() const { return closed_ || cancelled_; }
  bool is_cancelled() const { return cancelled_; }
  std::exception_ptr cause() const { return nullptr; }
  bool has_waiting_consumers() const { return true; }

 private:
  std::atomic<bool> closed_ = false;
  std::atomic<bool> cancelled_ = false;
};

/// Each way of learning of a stop shows what was written before it.
void a_stop_hands_data_over(bool by_error) {
  std::string note;
  int callbacks = 0;
  Coordinator coordinator;
  const auto reader = [&](auto await_stop) {
    return std::jthread([&note, await_stop] { await_stop(), expect(note == "written"); });
  };
  const auto by_flag = reader([&] { spin_until([&] { return coordinator.should_stop(); }); });
  const auto by_wait = reader([&] { coordinator.wait_for_stop(); });
  const auto by_token = reader(
      [&] { spin_until([token = coordinator.stop_token()] { return token.stop_requested(); }); });
  const auto by_callback = reader([&] {
    std::atomic<bool> called = false;
    {
      const std::stop_callback callback(coordinator.stop_token(), [&] {
        ++callbacks;
        called.store(true, std::memory_order_relaxed);
      });
      spin_until([&] { return called.load(std::memory_order_relaxed); });
    }
    expect(callbacks == 1);
  });
  coordinator.spawn("writes", [&] {
    note = "written";
    if (by_error) throw std::runtime_error("on purpose");
    coordinator.request_stop();
  });
}

void an_error_hands_data_over() {
  std::string note;
  Coordinator coordinator;
  coordinator.spawn("throws", [&] {
    note = "written";
    throw std::runtime_error("on purpose");
  });
  spin_until([&] { return coordinator.requested_exception() != nullptr; });
  try {
    coordinator.raise_requested_exception();
  } catch (const std::runtime_error& error) {
    expect(note == "written" && error.what() == std::string_view("on purpose"));
  }
}

void a_token_ends_a_wait_and_hands_data_over() {
  std::string note;
  const Coordinator coordinator;
  const std::jthread waiter([&](const std::stop_token& token) {
    expect(!coordinator.wait_for_stop(token) && note == "written");
  });
  std::this_thread::sleep_for(1ms);  // Usually long enough for it to fall asleep.
  note = "written";
}

void a_join_hands_data_over() {
  int spawned = 0;
  int registered = 0;
  Coordinator coordinator;
  for (int run = 1; run <= 2; ++run) {
    coordinator.spawn("spawned", [&](const std::stop_token& token) {
      spin_until([&] { return token.stop_requested(); });
      ++spawned;
    });
    coordinator.register_thread(std::thread([&] { ++registered, coordinator.request_stop(); }));
    std::jthread other_joiner([&] { coordinator.join(), expect(spawned == run); });
    coordinator.join();
    expect(spawned == run && registered == run);
    other_joiner.join();
    coordinator.clear_stop();
  }
}

void the_last_producer_hands_all_their_data_over() {
  int left = 0;
  int right = 0;
  BareQueue queue;
  Collections collections;
  QueueRunner first(queue, [&] { return ++left < 3; }, {.start_within = 1h});
  QueueRunner second(queue, [&] { return ++right < 3; }, {.start_within = 1h});
  add_queue_runner(collections, first);
  add_queue_runner(collections, second);
  const std::jthread starter([&] { start_queue_runners(collections); });
  spin_until([&] { return queue.is_closed(); });
  expect(left == 3 && right == 3);
}

/// An operation's token shows what was written before an error, or before its runner's end.
void a_runners_stop_hands_data_over(bool by_error) {
  std::string note;
  BareQueue queue;
  Coordinator coordinator;
  const auto reads = [&](const std::stop_token& token) {
    const std::stop_callback callback(token, [&] { expect(note == "written"); });
    spin_until([&] { return token.stop_requested(); });
    expect(note == "written");
  };
  QueueRunner runner(queue, EnqueueOps::copies(2, reads), {.start_within = 1h});
  runner.start(coordinator);
  std::this_thread::sleep_for(1ms);
  note = "written";
  if (!by_error) return;
  BareQueue other;
  QueueRunner failing(other, [] { throw std::runtime_error("on purpose"); });
  failing.start(coordinator);
  spin_until([&] { return !failing.exceptions_raised().empty(); });
}

void runners_are_made_and_forgotten_on_many_threads() {
  const auto forget = [] {
    BareQueue queue;
    const QueueRunner runner(queue, [] { return false; }, {.start_within = 1ms});
    spin_until([&] { return runner.describe().state == RunnerState::failed; });
  };
  const std::jthread other(forget);
  forget();
}

void collections_hand_data_over() {
  Collections collections;
  const auto use = [&] {
    for (int i = 0; i < 50; ++i) {
      collections.add("notes", std::make_shared<std::string>("written"));
      for (const auto& note : collections.get<std::shared_ptr<std::string>>("notes")) {
        expect(*note == "written");
      }
      expect(collections.names().size() <= 1);
      collections.clear("notes");
    }
  };
  const std::jthread other(use);
  use();
}

void race() {
  Coordinator coordinator;
  race_past([&] { coordinator.request_stop(); }, [&] { expect(coordinator.should_stop()); });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == std::string_view("race")) return race(), 0;
  for (int round = 0; round < 20; ++round) {
    runners_are_made_and_forgotten_on_many_threads();
    for (const bool by_error : {false, true}) {
      a_stop_hands_data_over(by_error);
      a_runners_stop_hands_data_over(by_error);
    }
    an_error_hands_data_over();
    a_token_ends_a_wait_and_hands_data_over();
    a_join_hands_data_over();
    the_last_producer_hands_all_their_data_over();
    collections_hand_data_over();
  }
}
