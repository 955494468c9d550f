#pragma once

#include <sluice/detail/util/function_ref.hpp>
#include <sluice/detail/wait/parker.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// Runs jobs of a few instructions one at a time, in order of arrival. Whoever finds it idle is the
/// *server*, and also runs the jobs that arrive meanwhile, as in Fatourou and Kallimanis's
/// combining queues. A fair lock would have to wake each of their threads in turn, and a crowd that
/// keeps coming back would never let that line clear.
//
// COMBINE1. Arriving takes two steps that cannot fail: becoming `last_`, and linking to the job
//     ahead.
// COMBINE2. A server that finds the next job not yet linked leaves its last one linked to itself.
//     The thread that comes to link there is the new server, and dismisses that job too.
// COMBINE3. A server dismisses nobody until it has stopped serving. So it runs at most one job for
//     each thread, and makes no system call while others depend on it to run theirs.
class Combiner {
 public:
  /// Returns once `work` has been called, on this thread or another. Earlier jobs happen before it.
  SLUICE_SLOW_PATH void run(FunctionRef<void()> work) noexcept {
    Job own{work, Parker::of_this_thread()};
    // [last-job] acq_rel: takes over from an idle server, or hands this job to the next arrival.
    Job* const ahead = last_.exchange(&own, std::memory_order_acq_rel);
    // [next-job] acq_rel: hands this job to the server, or takes over from it (COMBINE2).
    if (ahead == nullptr || ahead->next.exchange(&own, std::memory_order_acq_rel) == ahead) {
      const Job* const kept = serve(own);
      dismiss(ahead != nullptr ? ahead : &own, kept, own);
    }
    // [dismissed] acquire: pairs with dismiss(), and sees what the job did.
    own.parker.sleep_until([&] { return own.dismissed.load(std::memory_order_acquire); });
  }

 private:
  struct Job {
    FunctionRef<void()> work;
    Parker& parker;
    platform::Atomic<Job*> next{nullptr};
    platform::Atomic<bool> dismissed{false};
  };

  /// Returns the job that it leaves to the next server, if any.
  [[nodiscard]] Job* serve(Job& first) noexcept {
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

  static void dismiss(Job* job, const Job* end, const Job& own) noexcept {
    while (job != end) {
      Job* const next = job->next.load(std::memory_order_relaxed);
      Parker* const parker = job != &own ? &job->parker : nullptr;
      job->dismissed.store(true, std::memory_order_release);  // [dismissed] The job may be gone.
      if (parker != nullptr) parker->wake();
      job = next;
    }
  }

  platform::Atomic<Job*> last_{nullptr};
};

}  // namespace sluice::detail
