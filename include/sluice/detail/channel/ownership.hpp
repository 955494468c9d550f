#pragma once

// Who owns a channel. Each of its two sides counts its ends, which keep the queue open, and its
// references, which keep only the memory: calls in progress, handles and iterators.

#include <cstddef>
#include <utility>

#include <sluice/detail/queue/offers.hpp>
#include <sluice/detail/util/gap.hpp>
#include <sluice/detail/util/intrusive_ptr.hpp>
#include <sluice/platform/platform.hpp>
#include <sluice/queue_concepts.hpp>

namespace sluice::detail {

enum class ChannelRole { sender, receiver };

template <class Queue>
class Channel;

template <class Queue, ChannelRole kRole>
class ChannelSide {
 public:
  [[nodiscard]] Queue& queue() noexcept { return channel().queue_; }

  void add_end() noexcept { ends_.increment(); }
  void note_unwinding() noexcept { unwound_.store(true, std::memory_order_relaxed); }
  /// The last end closes or cancels the queue, unless nobody is left who could notice.
  void remove_end() noexcept {
    if (!ends_.is_unique() && !ends_.decrement()) return;
    if (!refs_.is_unique() || !channel().sides_.is_unique()) end_queue();
    if (refs_.is_unique() || refs_.decrement()) release_channel();
  }

  void add_ref() noexcept { refs_.increment(); }
  void release() noexcept {
    if constexpr (kRole == ChannelRole::sender) channel().after_push();
    if (refs_.decrement()) [[unlikely]]
      release_channel();
  }

 private:
  [[nodiscard]] Channel<Queue>& channel() noexcept { return static_cast<Channel<Queue>&>(*this); }

  void end_queue() noexcept {
    if constexpr (kRole == ChannelRole::sender) {
      unwound_.load(std::memory_order_relaxed) ? queue().cancel(nullptr) : queue().close();
    } else {
      queue().cancel(nullptr);
      if constexpr (!has_one_thread_each_side<Queue>) channel().discard_elements();
    }
  }

  SLUICE_SLOW_PATH void release_channel() noexcept {
    // Until now a handle, a batch or a coroutine may have been the queue's one consumer.
    if constexpr (kRole == ChannelRole::receiver && has_one_thread_each_side<Queue>) {
      if (!channel().sides_.is_unique()) channel().discard_elements();
    }
    if (channel().sides_.is_unique() || channel().sides_.decrement()) delete &channel();
  }

  RefCount refs_;  // All the ends together count as one.
  RefCount ends_;
  platform::Atomic<bool> unwound_{false};  // Reaches the last end through `ends_`.
  /// Each push or handle writes `refs_`, so keep it off the other side's line and the queue's.
  Gap<40> gap_;
};

template <class Queue>
class Channel final : public ChannelSide<Queue, ChannelRole::sender>,
                      public ChannelSide<Queue, ChannelRole::receiver> {
 public:
  template <class... Args>
  explicit Channel(Args&&... args) : queue_(std::forward<Args>(args)...) {}

 private:
  template <class, ChannelRole>
  friend class ChannelSide;

  /// A cancel lets a move that cannot be undone finish (GATE4). So its element may arrive after the
  /// receivers have discarded the rest.
  static constexpr bool kHasLateArrivals =
      !Revocable<typename Queue::value_type> &&
      requires(Queue& queue) { queue.is_cancelled() && queue.empty(); };

  void after_push() noexcept {
    if constexpr (kHasLateArrivals) {
      if (!queue_.is_cancelled() || queue_.empty()) return;
      if (discards_.fetch_add(1, std::memory_order_acq_rel) == 0) discard_elements();  // [discard]
    }
  }

  /// What is stored may hold what another thread is waiting for.
  void discard_elements() noexcept {
    for (std::size_t asked = 1; asked != 0;) {
      if constexpr (requires { queue_.clear(); }) {
        queue_.clear();
      } else {
        while (queue_.try_pop()) {
        }
      }
      if (!kHasLateArrivals) return;
      asked = discards_.fetch_sub(asked, std::memory_order_acq_rel) - asked;  // [discard]
    }
  }

  RefCount sides_{2};
  /// Requests to discard, the first of which is the receivers'. Whoever raises it from zero serves
  /// them all. [discard] acq_rel: that thread sees each asker's element, and is the only consumer.
  platform::Atomic<std::size_t> discards_{1};
  Queue queue_;
};

}  // namespace sluice::detail
