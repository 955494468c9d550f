// Ordinary data, atomic words and happens-before, on Relacy's memory model and race detector.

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

rl::memory_order order_at(Access access, std::memory_order order, Where at) {
  return order_at(journal.visit({at, access, order, nullptr, true}));
}

template <class T, class Storage>
T& object_in(Storage& storage) {
  static_assert(sizeof(T) <= sizeof(Storage) && alignof(T) <= 8);
  return *std::launder(reinterpret_cast<T*>(const_cast<std::byte*>(storage.data())));
}

using Variable = rl::var<int>;
using Atomic = rl::atomic<Word::Bits>;

// Relacy would take a step of its own inside each operation.
struct Indivisible : rl::preemption_disabler {
  Indivisible() : preemption_disabler(rl::ctx()) {}
};

}  // namespace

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
  journal.blame(at);
  object_in<Variable>(variable_)(kNowhere).load();
}

void Shadow::write(Where at) {
  journal.blame(at);
  object_in<Variable>(variable_)(kNowhere).store(0);
}

Word::Word(Bits initial, Where at) : lifetime_(at) {
  const Indivisible indivisible;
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
  const Indivisible indivisible;
  const Bits value = object_in<Atomic>(atomic_).load(order_at(Access::load, order, at), kNowhere);
  note(value == newest() ? "loads" : "loads STALE", value, at);
  return value;
}

void Word::store(Bits value, std::memory_order order, Where at) {
  begin_access(at);
  const Indivisible indivisible;
  object_in<Atomic>(atomic_).store(value, order_at(Access::store, order, at), kNowhere);
  note("stores", value, at);
}

Word::Bits Word::update(Update function, Bits operand, std::memory_order order, Where at) {
  begin_access(at);
  const Indivisible indivisible;
  const Bits value = function(newest(), operand);
  note("updates to", value, at);
  return object_in<Atomic>(atomic_).exchange(value, order_at(Access::update, order, at), kNowhere);
}

bool Word::compare_exchange(Bits& expected, Bits desired, std::memory_order order,
                            std::optional<std::memory_order> failure, Where at) {
  begin_access(at);
  const Indivisible indivisible;
  const bool only_loads = failure && newest() != expected;
  Site& site = journal.visit({at, only_loads ? Access::load : Access::compare_exchange,
                              only_loads ? *failure : order, nullptr, false});
  const bool swapped = object_in<Atomic>(atomic_).compare_exchange_strong(expected, desired,
                                                                          order_at(site), kNowhere);
  site.took_effect |= swapped;
  note(swapped ? "swaps in" : "fails to swap; finds", newest(), at);
  return swapped;
}

void fence_this_thread() {
  step();
  const Indivisible indivisible;
  rl::ctx().atomic_thread_fence_seq_cst();
}

void fence_all_threads() {
  step();
  const Indivisible indivisible;
  rl::ctx().atomic_thread_fence_seq_cst();
  rl::ctx().rl_global_fence();
  rl::ctx().atomic_thread_fence_seq_cst();
  reached("system-wide fence");
}

void Baton::pass() {
  if (std::exchange(schedule_, this_schedule()) != this_schedule()) clock_ = {};
  rl::thread_info_base& thread = *rl::ctx().threadx_;
  ++thread.own_acq_rel_order_;
  rl::foreach<kMaxThreads>(clock_.data(), thread.acq_rel_order_, rl::assign_max);
}

void Baton::take() {
  if (schedule_ != this_schedule()) return;
  rl::foreach<kMaxThreads>(rl::ctx().threadx_->acq_rel_order_, clock_.data(), rl::assign_max);
}

}  // namespace sluice::verify
