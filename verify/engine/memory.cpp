// Ordinary data, atomic words and happens-before, on Relacy's memory model and race detector.

#include <array>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "engine/engine.hpp"
#include "engine/journal.hpp"
#include "engine/relacy.hpp"

namespace sluice::verify {
namespace {

rl::memory_order order_at(const Site& site) {
  switch (journal.order_of(site)) {
    case std::memory_order_relaxed: return rl::mo_relaxed;
    case std::memory_order_release: return rl::mo_release;
    case std::memory_order_acq_rel: return rl::mo_acq_rel;
    case std::memory_order_seq_cst: return rl::mo_seq_cst;
    default: return rl::mo_acquire;
  }
}

Site& visit(Access access, std::memory_order order, Where at, bool took_effect = true) {
  return journal.visit({at, access, order, nullptr, took_effect, Caller::of(at)});
}

/// For each thread, a list of its Callers that exist, newest first.
constinit std::array<Caller*, kMaxThreads> callers{};

bool is_in_wrapper(Where at) { return std::strstr(at.function_name(), "Caller)") != nullptr; }

template <class T, class Storage>
T& object_in(Storage& storage) {
  static_assert(sizeof(T) <= sizeof(Storage) && alignof(T) <= 8);
  return *std::launder(reinterpret_cast<T*>(const_cast<std::byte*>(storage.data())));
}

using Variable = rl::var<int>;
using Atomic = rl::atomic<Word::Bits>;

// Without this, Relacy could switch threads again inside each operation.
struct NoPreemption : rl::preemption_disabler {
  NoPreemption() : preemption_disabler(rl::ctx()) {}
};

}  // namespace

Caller::Caller(Where at) noexcept : at_(at), older_(std::exchange(callers[this_thread()], this)) {}

Caller::~Caller() {
  if (callers[this_thread()] == this) callers[this_thread()] = older_;
}

// In f(g()), either Caller may be made first, and both live to the end of the expression. But g
// runs first, so the one that belongs to an access is the newest that is not yet matched with one.
Where Caller::of(Where at) {
  Caller* const newest = callers[this_thread()];
  if (newest == nullptr || !is_in_wrapper(at)) return {};
  for (Caller* caller = newest; caller != nullptr; caller = caller->older_) {
    if (std::exchange(caller->is_matched_, true)) continue;
    if (!is_in_wrapper(caller->at_)) return caller->at_;
    journal.visit({caller->at_, Access::inner_call, std::memory_order_relaxed, nullptr, true});
  }
  // A wrapper that repeats its access.
  Caller* caller = newest;
  while (caller->older_ != nullptr && is_in_wrapper(caller->at_)) caller = caller->older_;
  return caller->at_;
}

Shadow::Shadow(Where at) : declared_(at) { new (variable_.data()) Variable(0); }

Shadow& Shadow::operator=(const Shadow& other) {  // NOLINT(bugprone-unhandled-self-assignment)
  other.read(declared_);
  write(declared_);
  return *this;
}

Shadow::~Shadow() {
  write(declared_);
  std::destroy_at(&object_in<Variable>(variable_));
}

void Shadow::read(Where at) const {
  journal.set_failure_position(at);
  object_in<Variable>(variable_)(kNowhere).load();
}

void Shadow::write(Where at) {
  journal.set_failure_position(at);
  object_in<Variable>(variable_)(kNowhere).store(0);
}

Word::Word(Bits initial, Where at) : lifetime_(at) {
  const NoPreemption no_preemption;
  (new (atomic_.data()) Atomic)->store(initial, rl::mo_relaxed, kNowhere);
}

Word::~Word() { std::destroy_at(&object_in<Atomic>(atomic_)); }

Word::Bits Word::newest() const { return object_in<Atomic>(atomic_).debug_value(); }

void Word::begin_access(Where at) const {
  step();
  lifetime_.read(at);
}

Word::Bits Word::load(std::memory_order order, Where at) const {
  begin_access(at);
  const NoPreemption no_preemption;
  const Site& site = visit(Access::load, order, at);
  const Bits value = object_in<Atomic>(atomic_).load(order_at(site), kNowhere);
  note(value == newest() ? "loads" : "loads STALE", value, site.origin());
  return value;
}

void Word::store(Bits value, std::memory_order order, Where at) {
  begin_access(at);
  const NoPreemption no_preemption;
  const Site& site = visit(Access::store, order, at);
  object_in<Atomic>(atomic_).store(value, order_at(site), kNowhere);
  note("stores", value, site.origin());
}

Word::Bits Word::update(Update function, Bits operand, std::memory_order order, Where at) {
  begin_access(at);
  const NoPreemption no_preemption;
  const Bits value = function(newest(), operand);
  const Site& site = visit(Access::update, order, at);
  note("updates to", value, site.origin());
  return object_in<Atomic>(atomic_).exchange(value, order_at(site), kNowhere);
}

bool Word::compare_exchange(Bits& expected, Bits desired, std::memory_order order,
                            std::optional<std::memory_order> failure, Where at) {
  begin_access(at);
  const NoPreemption no_preemption;
  const bool only_loads = failure && newest() != expected;
  Site& site = only_loads ? visit(Access::load, *failure, at, false)
                          : visit(Access::compare_exchange, order, at, false);
  const bool swapped = object_in<Atomic>(atomic_).compare_exchange_strong(expected, desired,
                                                                          order_at(site), kNowhere);
  site.took_effect |= swapped;
  note(swapped ? "swaps in" : "fails to swap; finds", newest(), site.origin());
  return swapped;
}

void fence_this_thread() {
  step();
  const NoPreemption no_preemption;
  rl::ctx().atomic_thread_fence_seq_cst();
}

void fence_all_threads() {
  step();
  const NoPreemption no_preemption;
  rl::ctx().atomic_thread_fence_seq_cst();
  rl::ctx().rl_global_fence();
  rl::ctx().atomic_thread_fence_seq_cst();
  reached("system-wide fence");
}

void VectorClock::release() {
  if (std::exchange(schedule_, this_schedule()) != this_schedule()) clock_ = {};
  rl::thread_info_base& thread = *rl::ctx().threadx_;
  ++thread.own_acq_rel_order_;
  rl::foreach<kMaxThreads>(clock_.data(), thread.acq_rel_order_, rl::assign_max);
}

void VectorClock::acquire() {
  if (schedule_ != this_schedule()) return;
  rl::foreach<kMaxThreads>(rl::ctx().threadx_->acq_rel_order_, clock_.data(), rl::assign_max);
}

}  // namespace sluice::verify
