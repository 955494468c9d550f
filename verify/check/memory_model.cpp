// Relacy's threads and atomics without its fibers. It decides which stores a load may see, and the
// search picks one. Relacy keeps seq_cst fences and seq_cst accesses apart, and so would offer
// values that C++ forbids. These rules of [atomics.order] exclude those:
//
// MEMORY1. A load after a seq_cst fence sees the seq_cst stores before that fence.
// MEMORY2. A seq_cst load sees the stores before an earlier seq_cst fence.
// MEMORY3. A seq_cst load sees what an earlier seq_cst load saw.

#include "check/memory_model.hpp"

#include <algorithm>
#include <cstdlib>

#include "check/relacy.hpp"

namespace sluice::check {
namespace {

constexpr unsigned kStaleLoadOdds = 3;

using View = rl::thread_info<kMaxThreads>;
using Record = rl::atomic_data_impl<kMaxThreads>::history_record;

struct SeqCstFence {
  unsigned slot;
  Timestamp time;
};

constinit std::array<View*, kMaxThreads> views{};
constinit std::array<Timestamp, kMaxThreads> fence_view{};  // The view of the last seq_cst fence.
constinit Vector<SeqCstFence>* seq_cst_fences = nullptr;

View& own_view() { return *views[self->slot]; }
rl::thread_info_base& relacy() { return own_view(); }

void fence_seq_cst(View& thread) {
  seq_cst_fences->push_back({static_cast<unsigned>(thread.index_), ++thread.own_acq_rel_order_});
  thread.atomic_thread_fence_seq_cst(fence_view.data());
}

}  // namespace

struct Stores::State {
  // With State() = default, make() would zero these 4 kB a second time.
  State() {}  // NOLINT(modernize-use-equals-default)

  std::array<Bits, rl::atomic_history_size> values{};
  /// For each store, how many seq_cst fences came before it took its place in the seq_cst order.
  std::array<std::size_t, rl::atomic_history_size> fences_before{};
  rl::atomic_data_impl<kMaxThreads> data;

  [[nodiscard]] unsigned newest() const { return data.current_index_ % rl::atomic_history_size; }
};

/// Relacy asks this whether a load should pass over a store, for each in turn from the newest.
class Context final : public LoadChooser {
 public:
  using LoadChooser::LoadChooser;

  void begin_load(const Stores::State& state, std::memory_order order) {
    state_ = &state;
    order_ = order;
    next_ = state.data.current_index_;
  }

  unsigned rand(unsigned /*limit*/, rl::sched_type /*question*/) override {
    const unsigned index = next_-- % rl::atomic_history_size;
    return !must_be_seen(index) && schedule.search->deviate(kStaleLoadOdds) ? 1 : 0;
  }

 private:
  [[nodiscard]] bool must_be_seen(unsigned index) const {
    const Record& store = state_->data.history_[index];
    // Each fence happens before the next, so only the first after the store matters.
    const std::size_t next_fence = state_->fences_before[index];
    if (store.seq_cst_ && next_fence != seq_cst_fences->size()) {
      const SeqCstFence& first = (*seq_cst_fences)[next_fence];
      if (view()[first.slot] >= first.time) return true;  // MEMORY1
    }
    return order_ == std::memory_order_seq_cst &&
           fence_view[static_cast<unsigned>(store.thread_id_)] >=
               store.acq_rel_timestamp_;  // MEMORY2
  }

  const Stores::State* state_ = nullptr;
  std::memory_order order_{};
  unsigned next_ = 0;
};

void prepare_memory_model() {
  seq_cst_fences = make<Vector<SeqCstFence>>();
  static_cast<void>(make<Context>(*make<rl::test_params>()));  // It becomes rl::ctx().
}

void begin_view(const Thread& thread) {
  const Timestamp before =
      views[thread.slot] == nullptr ? 0 : views[thread.slot]->own_acq_rel_order_;
  View& fresh = *(views[thread.slot] = make<View>(static_cast<rl::thread_id_t>(thread.slot)));
  slots_in_use = std::max(slots_in_use, thread.slot + 1);
  fresh.last_yield_ = 0;
  std::ranges::fill(fresh.acq_rel_order_, 0);
  std::ranges::fill(fresh.acquire_fence_order_, 0);
  std::ranges::fill(fresh.release_fence_order_, 0);
  if (self != nullptr) {
    ++own_view().own_acq_rel_order_;
    std::copy_n(view(), kMaxThreads, fresh.acq_rel_order_);
  }
  fresh.own_acq_rel_order_ = before + 1;
}

const Timestamp* view() { return own_view().acq_rel_order_; }

bool has_seen_all_of(unsigned slot) { return view()[slot] >= views[slot]->own_acq_rel_order_; }

void VectorClock::release() {
  ++own_view().own_acq_rel_order_;
  rl::foreach<kMaxThreads>(times_.data(), own_view().acq_rel_order_, rl::assign_max);
}

void VectorClock::acquire() const {
  Timestamp* const own = own_view().acq_rel_order_;
  for (unsigned slot = 0; slot != slots_in_use; ++slot)
    own[slot] = std::max(own[slot], times_[slot]);
}

void Stores::record(unsigned index, Bits value) {
  state_->values[index] = value;
  state_->fences_before[index] = seq_cst_fences->size();
}

void Stores::match_memory(Bits value) {
  if (state_ == nullptr) {
    state_ = make<State>();
    std::ranges::fill(state_->data.history_[relacy().atomic_init(&state_->data)].first_seen_order_,
                      Timestamp(-1));
  } else if (state_->values[state_->newest()] == value) {
    return;
  }
  state_->values[state_->newest()] = value;
  state_->data.history_[state_->newest()].acq_rel_timestamp_ = 0;  // Before every thread.
}

Bits Stores::load(std::memory_order order) {
  static_cast<Context&>(rl::ctx()).begin_load(*state_, order);
  rl::atomic_data* const data = &state_->data;
  if (order == std::memory_order_relaxed) return state_->values[relacy().atomic_load_relaxed(data)];
  if (order != std::memory_order_seq_cst) return state_->values[relacy().atomic_load_acquire(data)];
  const unsigned index = relacy().atomic_load_seq_cst(data);
  if (!std::exchange(state_->data.history_[index].seq_cst_, true)) {  // MEMORY3
    record(index, state_->values[index]);
  }
  return state_->values[index];
}

void Stores::load_newest(std::memory_order order) {
  if (order == std::memory_order_relaxed || order == std::memory_order_release) {
    relacy().atomic_load_relaxed_rmw(&state_->data);
    return;
  }
  const unsigned index = relacy().atomic_load_acquire_rmw(&state_->data);
  if (order == std::memory_order_seq_cst &&
      !std::exchange(state_->data.history_[index].seq_cst_, true)) {  // MEMORY3
    record(index, state_->values[index]);
  }
}

void Stores::store(Bits value, std::memory_order order) {
  rl::atomic_data* const data = &state_->data;
  switch (order) {
    case std::memory_order_relaxed: return record(relacy().atomic_store_relaxed(data), value);
    case std::memory_order_release: return record(relacy().atomic_store_release(data), value);
    default: return record(relacy().atomic_store_seq_cst(data), value);
  }
}

void Stores::update(Bits value, std::memory_order order) {
  rl::atomic_data* const data = &state_->data;
  bool aba = false;
  switch (order) {
    case std::memory_order_relaxed: return record(relacy().atomic_rmw_relaxed(data, aba), value);
    case std::memory_order_release: return record(relacy().atomic_rmw_release(data, aba), value);
    case std::memory_order_acq_rel: return record(relacy().atomic_rmw_acq_rel(data, aba), value);
    case std::memory_order_seq_cst: return record(relacy().atomic_rmw_seq_cst(data, aba), value);
    default: return record(relacy().atomic_rmw_acquire(data, aba), value);
  }
}

void fence(std::memory_order order) {
  View& thread = own_view();
  ++thread.own_acq_rel_order_;  // So that a release covers the accesses since the last operation.
  switch (order) {
    case std::memory_order_relaxed: return;
    case std::memory_order_release: return thread.atomic_thread_fence_release();
    case std::memory_order_acq_rel: return thread.atomic_thread_fence_acq_rel();
    case std::memory_order_seq_cst: return fence_seq_cst(thread);
    default: return thread.atomic_thread_fence_acquire();
  }
}

void fence_all_threads() {
  fence_seq_cst(own_view());
  for (View* thread : views) {
    if (thread != nullptr) fence_seq_cst(*thread);
  }
  fence_seq_cst(own_view());
}

}  // namespace sluice::check
