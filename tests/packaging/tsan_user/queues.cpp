// The queues, select, channels, coroutines, Pollable and the sections. See expect.hpp.

#include <chrono>
#include <exception>
#include <functional>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

#include <poll.h>

#include <sluice/pollable.hpp>
#include <sluice/sluice.hpp>

#include "../../wait/coroutines.hpp"
#include "expect.hpp"

namespace {

using namespace sluice;
using namespace std::chrono_literals;
using Note = std::unique_ptr<int>;
using Notes = FifoQueue<Note>;

constexpr int kNotes = 600;
constexpr int kTotal = kNotes * (kNotes + 1) / 2;

/// Singly and in batches, with pauses in which the other side falls asleep.
void send(auto& queue) {
  for (int i = 1; i <= kNotes; i += 3) {
    std::vector<Note> batch;
    for (const int next : {i + 1, i + 2}) batch.push_back(std::make_unique<int>(next));
    expect(queue.push(std::make_unique<int>(i)) == Status::ok);
    expect(queue.push_many(std::move(batch)).status == Status::ok);
    if (i % 100 == 1) std::this_thread::sleep_for(1ms);
  }
}

int receive(auto& queue) {
  int sum = 0;
  for (const Note& note : queue) {
    sum += *note;
    std::vector<Note> batch;
    static_cast<void>(queue.pop_up_to(std::back_inserter(batch), 2));
    for (const Note& each : batch) sum += *each;
    if (*note % 100 == 1) std::this_thread::sleep_for(1ms);
  }
  return sum;
}

void on_threads(int count, const std::function<void()>& body) {
  std::vector<std::jthread> threads(static_cast<std::size_t>(count));
  for (std::jthread& thread : threads) thread = std::jthread(body);
}

template <class Queue>
void elements_and_the_end_hand_data_over(Queue&& queue, int threads_a_side) {
  std::string last_words;
  std::atomic<int> sum = 0;
  const std::jthread closer([&] {
    on_threads(threads_a_side, [&] { send(queue); });
    last_words = "written";
    queue.close();
  });
  on_threads(threads_a_side, [&] {
    sum.fetch_add(receive(queue), std::memory_order_relaxed);
    expect(last_words == "written");
  });
  expect(sum == threads_a_side * kTotal);
}

void a_cancel_hands_data_over() {
  std::string note;
  Notes queue(1);
  const std::jthread canceller([&] {
    note = "written";
    queue.cancel(std::make_exception_ptr(std::runtime_error("on purpose")));
  });
  try {
    receive(queue);
    expect(false);
  } catch (const std::runtime_error& error) {
    expect(note == "written" && error.what() == std::string_view("on purpose"));
  }
}

/// Whichever end goes last frees the queue.
void channels_and_select_hand_data_over() {
  auto [left_sender, left] = make_channel<Notes>(2);
  auto [right_sender, right] = make_channel<Notes>(2);
  const auto send_and_go = [](Sender<Notes> sender) { send(sender); };
  const std::jthread first(send_and_go, left_sender);
  const std::jthread second(send_and_go, std::move(left_sender));
  const std::jthread third(send_and_go, std::move(right_sender));
  int sum = 0;
  const auto add = [&](Note note) { sum += *note; };
  while (select(on_pop(left, add), on_pop(right, add))) {
  }
  left.reset();
  expect(sum == 3 * kTotal);
}

using Tasks = UnboundedQueue<std::function<void()>>;

test::Task add_up(Notes& queue, Tasks& tasks, int& sum) {
  const auto executor = [&tasks](const auto& work) { expect(tasks.push(work) == Status::ok); };
  while (const Result<Note> note = co_await async_pop(queue, executor)) sum += **note;
  tasks.close();
}

void a_coroutine_takes_its_data_from_thread_to_thread() {
  Notes queue(2);
  Tasks tasks;
  int sum = 0;
  const test::Task consumer = add_up(queue, tasks, sum);
  const std::jthread producer([&] { send(queue), queue.close(); });
  on_threads(2, [&] {
    for (const auto& task : tasks) task();
  });
  expect(sum == kTotal);
}

void a_pollable_hands_data_over() {
  Notes queue(2);
  const std::jthread producer([&] { send(queue); });
  Pollable source(queue);
  for (int sum = 0; sum != kTotal;) {
    pollfd polled{.fd = source.fd(), .events = POLLIN, .revents = 0};
    expect(poll(&polled, 1, -1) == 1);
    if (const Result<Note> note = source.try_pop()) sum += **note;
  }
}

/// The second gets the first's descriptor number, and nothing orders the two.
void pollables_of_different_threads_are_unrelated() {
  const auto use_one = [](std::chrono::milliseconds delay) {
    std::this_thread::sleep_for(delay);
    Notes queue(1);
    const Pollable source(queue);
  };
  const std::jthread first(use_one, 5ms);
  const std::jthread second(use_one, 30ms);
}

/// Nothing but the wait entry leads from the making of the waker to the push that calls it.
void a_waker_is_handed_to_a_notifier_that_was_already_under_way() {
  struct Counter final : detail::RefCountedWaker {
    bool wake() noexcept override { return ++*wakes, true; }
    std::unique_ptr<int> wakes = std::make_unique<int>(0);
  };
  Event event;
  std::atomic<bool> is_woken = false;
  const std::jthread notifier([&] {
    while (!is_woken.load(std::memory_order_relaxed)) event.notify(1);
  });
  const auto counter = detail::IntrusivePtr<Counter>::make();
  detail::WaitEntry* const entry = event.enlist(*counter);
  while (!entry->is_notified()) std::this_thread::sleep_for(50us);
  is_woken.store(true, std::memory_order_relaxed);
  event.abandon(entry);
}

void sections_hand_data_over() {
  static int by_name = 0;
  int by_lock = 0;
  CriticalSection section;
  Guarded<std::vector<int>> guarded(std::in_place);
  on_threads(4, [&] {
    for (int i = 0; i < kNotes; ++i) {
      CriticalSection::named(std::to_string(i % 10)).execute([] {});
      CriticalSection::named("shared").execute([] { ++by_name; });
      guarded.execute([&](std::vector<int>& list) { list.push_back(i); });
      while (!section.try_lock_for(100us)) {
      }
      if (++by_lock % 200 == 0) std::this_thread::sleep_for(1ms);
      section.unlock();
    }
  });
  expect(by_lock == 4 * kNotes && by_name % by_lock == 0);
}

}  // namespace

int main(int argc, char** /*argv*/) {
  if (argc > 1) {
    Notes queue(1);
    race_past([&] { expect(queue.push(Note()) == Status::ok); }, [&] { expect(!*queue.pop()); });
    return 0;
  }
  for (int round = 0; round < 3; ++round) {
    elements_and_the_end_hand_data_over(Notes(4), 2);
    elements_and_the_end_hand_data_over(ShuffleQueue<Note>({.capacity = 8, .min_after_dequeue = 2}),
                                        2);
    elements_and_the_end_hand_data_over(SpscQueue<Note>(4), 1);
    elements_and_the_end_hand_data_over(UnboundedQueue<Note>(), 2);
    a_cancel_hands_data_over();
    channels_and_select_hand_data_over();
    a_coroutine_takes_its_data_from_thread_to_thread();
    a_pollable_hands_data_over();
    pollables_of_different_threads_are_unrelated();
    a_waker_is_handed_to_a_notifier_that_was_already_under_way();
    sections_hand_data_over();
  }
}
