#pragma once

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/parker.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A combining lock, after Fatourou and Kallimanis: it runs jobs of a few instructions one at a
/// time, in order of arrival. The thread that finds it idle is the *combiner*, and also runs the
/// jobs that arrive meanwhile. A mutex could starve a thread. A FIFO lock must wake each thread in
/// turn, and threads that keep coming back then form a convoy that never clears.
//
// COMBINE1. A thread queues its job in two steps that cannot fail: it makes the job `last_`, and
//     then links it to the job ahead.
// COMBINE2. A combiner that finds the next job not yet linked links its last job to itself, and
//     stops. The thread that then links there is the new combiner, and marks that job done too.
// COMBINE3. A combiner marks no job done until it has stopped combining. So it runs at most one job
//     for each thread, and makes no system call while others wait for it to run theirs.
class Combiner {
 public:
  /// Returns once `work` has been called, on this thread or another. Earlier jobs happen before it.
  SLUICE_SLOW_PATH void run(FunctionRef<void()> work) noexcept {
    Job own{work, Parker::of_this_thread()};
    // [last-job] acq_rel: takes over from an idle combiner, or hands this job to the next arrival.
    Job* const ahead = last_.exchange(&own, std::memory_order_acq_rel);
    // [next-job] acq_rel: hands this job to the combiner, or takes over from it (COMBINE2).
    if (ahead == nullptr || ahead->next.exchange(&own, std::memory_order_acq_rel) == ahead) {
      const Job* const handed_over = combine(own);
      release_waiters(ahead != nullptr ? ahead : &own, handed_over, own);
    }
    // [done] acquire: pairs with release_waiters(), and sees what the job did.
    own.parker.sleep_until([&] { return own.done.load(std::memory_order_acquire); });
  }

 private:
  struct Job {
    FunctionRef<void()> work;
    Parker& parker;
    platform::Atomic<Job*> next{nullptr};
    platform::Atomic<bool> done{false};
  };

  /// Returns the job that it leaves to the next combiner, if any.
  [[nodiscard]] Job* combine(Job& first) noexcept {
    for (Job* job = &first;;) {
      job->work();
      Job* last = job;
      if (last_.compare_exchange_strong(last, nullptr, std::memory_order_release,  // [last-job]
                                        std::memory_order_relaxed)) {
        return nullptr;
      }
      Job* next = nullptr;
      if (job->next.compare_exchange_strong(next, job, std::memory_order_acq_rel)) {  // [next-job]
        return job;
      }
      job = next;
    }
  }

  /// Marks the jobs from `job` up to `end` as done, and wakes their threads.
  static void release_waiters(Job* job, const Job* end, const Job& own) noexcept {
    while (job != end) {
      Job* const next = job->next.load(std::memory_order_relaxed);
      Parker* const parker = job != &own ? &job->parker : nullptr;
      job->done.store(true, std::memory_order_release);  // [done] The job may be gone.
      if (parker != nullptr) parker->wake();
      job = next;
    }
  }

  platform::Atomic<Job*> last_{nullptr};
};

}  // namespace sluice::detail
