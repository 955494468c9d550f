#pragma once

// Who owns a channel. Each of its two sides counts its ends, which keep the queue open, and its
// references, which keep only the memory: calls in progress, handles and iterators.

#include <cstddef>
#include <utility>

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
      if constexpr (!has_one_thread_each_side<Queue>) discard_elements();
    }
  }

  /// What is stored may hold what another thread is waiting for.
  void discard_elements() noexcept {
    if constexpr (requires { queue().clear(); }) {
      queue().clear();
    } else {
      while (queue().try_pop()) {
      }
    }
  }

  SLUICE_SLOW_PATH void release_channel() noexcept {
    // Until now a handle, a batch or a coroutine may have been the queue's one consumer.
    if constexpr (kRole == ChannelRole::receiver && has_one_thread_each_side<Queue>) {
      if (!channel().sides_.is_unique()) discard_elements();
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

  RefCount sides_{2};
  Queue queue_;
};

}  // namespace sluice::detail
