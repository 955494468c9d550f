#pragma once

// The enqueue operations of a batching stage: each takes one source's items to the stage's queue.

#include <cstddef>
#include <exception>
#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

#include <sluice/enqueue_ops.hpp>
#include <sluice/exception_types.hpp>
#include <sluice/input/detail/turns.hpp>
#include <sluice/input/sources.hpp>

namespace sluice::detail {

/// One step of a source. An error is held back, so that the items before it are delivered first.
template <class T>
class Step {
 public:
  explicit Step(AnySource<T>& source) noexcept : source_(source) {}

  void read(const std::stop_token& token) {
    items_.clear();
    if (std::exchange(exhausted_, false)) {
      status_ = Status::closed;
      return;
    }
    error_ = exception_from([&] { status_ = source_.read(items_, token); });
    if (ExceptionTypes::end_of_input().match(error_)) {
      error_ = nullptr;
      status_ = Status::closed;
    }
  }

  void finish() {
    std::exception_ptr error = exception_from([&] { source_.finish(items_); });
    if (ExceptionTypes::end_of_input().match(error)) {
      exhausted_ = true;  // Only a read may end a source, as only then can it give up its turn.
    } else if (error) {
      error_ = std::move(error);  // It concerns an earlier item than the read's.
    }
  }

  [[nodiscard]] std::vector<T>& items() noexcept { return items_; }
  [[nodiscard]] bool ran_out() const noexcept { return !error_ && status_ == Status::closed; }
  [[nodiscard]] bool broke() const noexcept {
    return error_ || status_ == Status::cancelled || status_ == Status::stopped;
  }

  /// What to tell the runner, given how the items' delivery ended.
  Status verdict(Status delivery) {
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return delivery == Status::ok ? status_ : delivery;
  }

 private:
  AnySource<T>& source_;
  std::vector<T> items_;
  Status status_ = Status::ok;
  std::exception_ptr error_;
  bool exhausted_ = false;
};

/// Every source goes at its own pace.
template <class T, class Conduit>
Feed feed_freely(Sources<T> sources, Conduit& conduit) {
  const auto list = SourcesAccess::release(std::move(sources));
  EnqueueOps ops;
  for (const auto& source : *list) {
    ops.add([&conduit, step = Step<T>(*source)](const std::stop_token& token) mutable {
      step.read(token);
      step.finish();
      return step.verdict(conduit.put(step.items()));
    });
  }
  return {list, std::move(ops)};
}

/// The sources read in a fixed rotation and deliver in the same one, so timing decides nothing,
/// even if they share what they read. `deliver(items, is_final)` is called by one thread at a time.
template <class T, class Deliver>
Feed feed_in_turn(Sources<T> sources, Deliver deliver) {
  struct Shared {
    Shared(std::size_t seats, Deliver&& function)
        : reading(seats), delivering(seats), deliver(std::move(function)) {}

    Turns reading;
    Turns delivering;
    Deliver deliver;
  };
  const auto list = SourcesAccess::release(std::move(sources));
  const auto shared = std::make_shared<Shared>(list->size(), std::move(deliver));

  EnqueueOps ops;
  for (const auto& source : *list) {
    ops.add([shared, seat = ops.size(),
             step = Step<T>(*source)](const std::stop_token& token) mutable {
      // A step that broke keeps the baton, so that nothing after it is delivered. The others are
      // released by the runner's stop.
      const auto end_turn = [&](Turns& turns) {
        if (!step.broke()) step.ran_out() ? turns.leave(seat) : turns.pass(seat);
      };
      if (!shared->reading.await(seat, token)) return Status::stopped;
      step.read(token);
      end_turn(shared->reading);

      step.finish();

      if (!shared->delivering.await(seat, token)) return Status::stopped;
      const bool is_final = step.broke() || (step.ran_out() && shared->delivering.is_last(seat));
      const Status delivery = shared->deliver(step.items(), is_final);
      end_turn(shared->delivering);
      return step.verdict(delivery);
    });
  }
  return {list, std::move(ops)};
}

}  // namespace sluice::detail
