#pragma once

// Who owns a channel. Ends and holds keep their side, and the two sides keep the channel.

#include <array>
#include <cstddef>
#include <utility>

#include <sluice/detail/wait/waker.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

enum class Side { sending, receiving };

template <class Queue>
class Channel;

template <class Queue, Side kSide>
class ChannelSide {
 public:
  [[nodiscard]] Queue& queue() noexcept { return channel().queue_; }

  void add_end() noexcept { ends_.add(); }
  void note_unwinding() noexcept { unwound_.store(true, std::memory_order_relaxed); }
  /// The last one shuts the queue, unless nobody is left to see that.
  void remove_end() noexcept {
    if (!ends_.is_sole() && !ends_.remove()) return;
    if (!holds_.is_sole() || !channel().sides_.is_sole()) shut();
    if (holds_.is_sole() || holds_.remove()) leave();
  }

  void hold() noexcept { holds_.add(); }
  void release() noexcept {
    if (holds_.remove()) [[unlikely]]
      leave();
  }

 private:
  [[nodiscard]] Channel<Queue>& channel() noexcept { return static_cast<Channel<Queue>&>(*this); }

  void shut() noexcept {
    if constexpr (kSide == Side::sending) {
      unwound_.load(std::memory_order_relaxed) ? queue().cancel(nullptr) : queue().close();
    } else {
      queue().cancel(nullptr);
      // What is stored may hold what another thread is waiting for.
      if constexpr (requires { queue().clear(); }) {
        queue().clear();
      } else {
        while (queue().try_pop()) {
        }
      }
    }
  }

  SLUICE_SLOW_PATH void leave() noexcept {
    if (channel().sides_.is_sole() || channel().sides_.remove()) delete &channel();
  }

  /// Each push or handle writes `holds_`, so it is a cache line away from the other side and the
  /// queue.
  using Gap = std::array<std::byte, 40>;

  OwnerCount holds_;  // The ends count as one.
  OwnerCount ends_;
  platform::Atomic<bool> unwound_{false};  // Reaches the last end through `ends_`.
  [[maybe_unused]] Gap gap_;
};

template <class Queue>
class Channel final : public ChannelSide<Queue, Side::sending>,
                      public ChannelSide<Queue, Side::receiving> {
 public:
  template <class... Args>
  explicit Channel(Args&&... args) : queue_(std::forward<Args>(args)...) {}

 private:
  template <class, Side>
  friend class ChannelSide;

  OwnerCount sides_{2};
  Queue queue_;
};

}  // namespace sluice::detail
