#pragma once

#include <cstddef>
#include <memory>
#include <ranges>

#include <sluice/basic_queue.hpp>  // IWYU pragma: export
#include <sluice/detail/spsc/spsc_core.hpp>

namespace sluice {

/// A bounded FIFO that one thread pushes to, and one pops from, at a time. Any thread may close it,
/// cancel it or ask about it. Only the constructor allocates. See BasicQueue for the calls.
///
/// The single `try_` calls are wait-free. By default they make no read-modify-write, and no fence
/// unless a thread has slept lately. A push happens before its pop, but the calls are not in the
/// seq_cst order.
///
/// Each side may hold one handle, and makes no other call meanwhile. A call that breaks this rule
/// aborts with a message. Unless NDEBUG is defined, so do two pushes, or two pops, that overlap.
template <class T>
class SpscQueue : public BasicQueue<T, detail::SpscCore> {
 public:
  /// Holds exactly `capacity` elements. Throws std::invalid_argument for 0, or for more
  /// than could fit in 64 TiB.
  explicit SpscQueue(std::size_t capacity, const QueueOptions& options = {})
      : BasicQueue<T, detail::SpscCore>(detail::SpscCore::Shape::for_capacity(capacity, sizeof(T)),
                                        options) {}

  /// For the consumer: the element that the next pop will take, or null if there is none.
  [[nodiscard]] T* front() noexcept {
    detail::SpscCore& core = this->internals().core();
    detail::SpscCore::FilledCell first{};
    if (core.claim(first) != detail::Outcome::ok) return nullptr;
    core.unclaim();
    return std::addressof(this->internals().cells(first)[first.slot].get());
  }
};

/// Makes the ends of an SpscQueue's channel move-only.
template <class T>
inline constexpr bool has_one_thread_each_side<SpscQueue<T>> = true;

}  // namespace sluice

// size() is not how many elements a loop over the queue will yield.
template <class T>
inline constexpr bool std::ranges::disable_sized_range<sluice::SpscQueue<T>> = true;
