#pragma once

// Relacy's memory model without context.hpp, which would replace the program's operator new.
#define RL_CONTEXT_HPP

#include <cstdlib>

#include <relacy/foreach.hpp>

#include "check/memory_model.hpp"

namespace sluice::check {

/// The rest of every vector clock is zero.
inline constinit unsigned slots_in_use = 0;

}  // namespace sluice::check

/// Relacy unrolls each loop over a vector clock to the limit of threads.
template <>
struct rl::foreach_thread_impl<rl::timestamp_t, 0, sluice::check::kMaxThreads> {
  [[gnu::always_inline]] static void exec(timestamp_t* times, auto function) {
    for (unsigned slot = 0; slot != sluice::check::kMaxThreads; ++slot) function(times[slot]);
  }
  [[gnu::always_inline]] static void exec(timestamp_t* to, timestamp_t* from, auto function) {
    for (unsigned slot = 0; slot != sluice::check::slots_in_use; ++slot)
      function(to[slot], from[slot]);
  }
};

// clang-format off
#include <relacy/thread_local_ctx.hpp>
#include <relacy/context_base.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/waitset.hpp>
#include <relacy/sync_var.hpp>
#include <relacy/thread.hpp>
#include <relacy/atomic.hpp>
// clang-format on

namespace sluice::check {

/// Relacy's loads call rand() on its context. The rest belongs to its simulator, and is never
/// called.
class LoadChooser : public rl::context {
 public:
  explicit LoadChooser(rl::test_params& params) : context(0, params) {}

 private:
  using Info = rl::debug_info_param;
  using Waitable = rl::win_waitable_object;

#define SLUICE_UNUSED(...) \
  __VA_ARGS__ override { std::abort(); }
  // clang-format off
  SLUICE_UNUSED(int thread_local_alloc(void (*)(intptr_t)))
  SLUICE_UNUSED(void thread_local_free(int))
  SLUICE_UNUSED(void thread_local_set(int, intptr_t))
  SLUICE_UNUSED(intptr_t thread_local_get(int))
  SLUICE_UNUSED(size_t get_addr_hash(const void*))
  SLUICE_UNUSED(rl::atomic_data* atomic_ctor(void*))
  SLUICE_UNUSED(void atomic_dtor(rl::atomic_data*))
  SLUICE_UNUSED(rl::var_data* var_ctor())
  SLUICE_UNUSED(void var_dtor(rl::var_data*))
  SLUICE_UNUSED(rl::generic_mutex_data* mutex_ctor(bool, bool, bool, bool))
  SLUICE_UNUSED(void mutex_dtor(rl::generic_mutex_data*))
  SLUICE_UNUSED(rl::condvar_data* condvar_ctor(bool))
  SLUICE_UNUSED(void condvar_dtor(rl::condvar_data*))
  SLUICE_UNUSED(rl::sema_data* sema_ctor(bool, unsigned, unsigned))
  SLUICE_UNUSED(void sema_dtor(rl::sema_data*))
  SLUICE_UNUSED(rl::event_data* event_ctor(bool, bool))
  SLUICE_UNUSED(void event_dtor(rl::event_data*))
  SLUICE_UNUSED(void rl_global_fence())
  SLUICE_UNUSED(void sched())
  SLUICE_UNUSED(void yield(unsigned, Info))
  SLUICE_UNUSED(void fail_test(const char*, rl::test_result_e, Info))
  SLUICE_UNUSED(void rl_until(const char*, Info))
  SLUICE_UNUSED(void* alloc(size_t, bool, Info))
  SLUICE_UNUSED(void free(void*, bool, Info))
  SLUICE_UNUSED(void* alloc(size_t))
  SLUICE_UNUSED(void free(void*))
  SLUICE_UNUSED(size_t prev_alloc_size())
  SLUICE_UNUSED(void set_debug_info(Info))
  SLUICE_UNUSED(void fiber_proc_impl(int))
  SLUICE_UNUSED(rl::unpark_reason park_current_thread(bool, bool, bool, Info))
  SLUICE_UNUSED(void unpark_thread(rl::thread_id_t, bool, Info))
  SLUICE_UNUSED(void switch_back(Info))
  SLUICE_UNUSED(void atomic_thread_fence_acquire())
  SLUICE_UNUSED(void atomic_thread_fence_release())
  SLUICE_UNUSED(void atomic_thread_fence_acq_rel())
  SLUICE_UNUSED(void atomic_thread_fence_seq_cst())
  SLUICE_UNUSED(Waitable* create_thread(void* (*)(void*), void*))
  SLUICE_UNUSED(rl::unpark_reason wfmo_park(void**, Waitable**, size_t, bool, bool, Info))
  SLUICE_UNUSED(rl::thread_id_t get_thread_count() const)
  // clang-format on
#undef SLUICE_UNUSED
};

}  // namespace sluice::check
