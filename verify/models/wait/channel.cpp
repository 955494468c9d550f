// A queue that is freed too early, twice or never fails on Relacy's checks of its atomics.

#include <stdexcept>
#include <utility>

#include <sluice/channel.hpp>
#include <sluice/spsc_queue.hpp>

#include "queues.hpp"

namespace sluice::verify {

SLUICE_MODEL(either_side_may_go_at_any_moment, .random = 5'000,
             .reaches = {"sleep", "refused", "closed"}) {
  auto ends = make_channel<TrackedQueue>(1);
  const auto send = [](Sender<TrackedQueue>& given) {
    const auto sender = std::move(given);
    for (unsigned left = choose(3); left != 0; --left) {
      Tracked item(1);
      const Status status = sender.push(std::move(item));
      // NOLINTNEXTLINE(bugprone-use-after-move): a refused value is untouched
      if (status != Status::ok) SLUICE_EXPECT(item.value() == 1), reached("refused");
      SLUICE_EXPECT(status == Status::ok || status == Status::cancelled);
    }
  };
  const auto receive = [](Receiver<TrackedQueue>& given) {
    const auto receiver = std::move(given);
    for (unsigned left = choose(3); left != 0; --left) {
      const Result<Tracked> item = receiver.pop();
      if (!item) SLUICE_EXPECT(item.status() == Status::closed), reached("closed");
    }
  };
  auto copies = ends;
  concurrently({[&] { send(ends.first); }, [&] { send(copies.first); },
                [&] { receive(ends.second); }, [&] { receive(copies.second); }});
}

SLUICE_MODEL(whoever_reads_the_reply_may_free_the_queue, .random = 1'000, .bound = 2,
             .reaches = {"sleep"}) {
  auto ends = make_channel<TrackedQueue>(1);
  concurrently(
      {[&] { put(ends.first, 1), ends.first.reset(); },
       [&] { SLUICE_EXPECT(value_or_zero(ends.second.pop()) == 1), ends.second.reset(); }});
}

SLUICE_MODEL(a_job_may_requeue_itself_through_its_own_sender, .random = 1'000, .bound = 1) {
  struct Job {
    Sender<FifoQueue<Job>> home;
  };
  auto ends = make_channel<FifoQueue<Job>>(1);
  Job job{std::move(ends.first)};
  const auto requeue = [&] { SLUICE_EXPECT(job.home.push(std::move(job)) == Status::ok); };
  concurrently(
      {requeue, [&] { SLUICE_EXPECT(ends.second.pop().has_value()), ends.second.reset(); }});
}

SLUICE_MODEL(a_handle_may_outlive_every_end, .random = 2'000, .bound = 1) {
  auto ends = make_channel<TrackedQueue>(2);
  put(ends.first, 1);
  auto cell = ends.first.reserve();
  auto item = ends.second.borrow();
  const auto fill = [&] {
    cell.emplace(2);
    SLUICE_EXPECT(cell.commit() == Status::ok || cell->value() == 2);
    cell.reset();
  };
  concurrently({fill, [&] { SLUICE_EXPECT(item->value() == 1), item.reset(); },
                [&] { ends.first.reset(); }, [&] { ends.second.reset(); }});
}

SLUICE_MODEL(a_sender_lost_to_an_exception_never_looks_like_the_end, .random = 2'000, .bound = 2) {
  auto ends = make_channel<TrackedQueue>(1);
  auto copy = ends.first;
  const auto unwind = [&] {
    try {
      const auto doomed = std::move(copy);
      throw std::runtime_error("failed");
    } catch (const std::runtime_error&) {
      reached("unwound");
    }
  };
  concurrently({unwind, [&] { ends.first.reset(); },
                [&] { SLUICE_EXPECT(ends.second.pop().status() == Status::cancelled); }});
}

// The request's sender stays, so only the last receiver can destroy a request that is stored.
SLUICE_MODEL(a_request_that_nobody_will_read_releases_its_asker, .random = 2'000, .bound = 2,
             .reaches = {"sleep"}) {
  auto requests = make_channel<FifoQueue<Sender<TrackedQueue>>>(1);
  const auto ask = [&] {
    auto reply = make_channel<TrackedQueue>(1);
    if (requests.first.push(std::move(reply.first)) != Status::ok) return;
    SLUICE_EXPECT(reply.second.pop().status() == Status::closed);
  };
  concurrently({ask, [&] { requests.second.reset(); }});
}

namespace {

/// A push cannot give this one back, so it may finish after a cancel.
struct IrrevocableRequest {
  explicit IrrevocableRequest(Sender<TrackedQueue> to) noexcept : reply(std::move(to)) {}
  IrrevocableRequest(IrrevocableRequest&&) noexcept = default;

  Sender<TrackedQueue> reply;
};

template <class Queue>
void ask_as_the_receiver_goes() {
  auto requests = make_channel<Queue>(2);
  auto reply = make_channel<TrackedQueue>(1);
  static_cast<void>(requests.first.push(IrrevocableRequest({})));
  const auto ask = [&] {
    static_cast<void>(requests.first.push(IrrevocableRequest(std::move(reply.first))));
  };
  concurrently({ask, [&] { requests.second.reset(); }});
  SLUICE_EXPECT(reply.second.is_closed() && requests.first.empty());
}

}  // namespace

SLUICE_MODEL(a_request_that_arrives_after_the_last_receiver_is_destroyed, .random = 2'000,
             .bound = 2) {
  ask_as_the_receiver_goes<FifoQueue<IrrevocableRequest>>();
}

SLUICE_MODEL(destroying_a_late_request_makes_no_second_consumer, .random = 2'000, .bound = 3) {
  ask_as_the_receiver_goes<SpscQueue<IrrevocableRequest>>();
}

}  // namespace sluice::verify
