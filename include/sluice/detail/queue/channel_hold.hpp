#pragma once

// A call on a channel's end works on the queue itself, and holds the channel meanwhile. The end may
// go before the call returns: a job that requeues itself hands its own Sender to the consumer.

#include <memory>
#include <type_traits>
#include <utility>

namespace sluice::detail {

/// Keeps a channel's memory, but is not one of its ends. `Channel` is one ChannelSide.
template <class Channel>
class ChannelHold {
 public:
  ChannelHold() noexcept = default;
  explicit ChannelHold(Channel& channel) noexcept : channel_(&channel) { channel.hold(); }
  ChannelHold(ChannelHold&& other) noexcept : channel_(std::exchange(other.channel_, nullptr)) {}
  ChannelHold& operator=(ChannelHold other) noexcept {
    std::swap(channel_, other.channel_);
    return *this;
  }
  ~ChannelHold() {
    if (channel_ != nullptr) channel_->release();
  }

  [[nodiscard]] auto* operator->() const noexcept { return std::addressof(channel_->queue()); }

 private:
  Channel* channel_ = nullptr;
};

/// An operation on a channel's queue. The hold comes first, and so goes last.
template <class Channel, class O>
class OnChannel : ChannelHold<Channel>, public O {
 public:
  template <class... Args>
  explicit OnChannel(Channel& channel, Args&&... args)
      : O(channel.queue(), std::forward<Args>(args)...), origin_(&channel) {}

  void keep_channel() noexcept {
    if (origin_ == nullptr) return;
    ChannelHold<Channel>::operator=(ChannelHold<Channel>(*std::exchange(origin_, nullptr)));
  }

 private:
  Channel* origin_;  // Until it is held.
};

template <class Target>
concept EndOfChannel = requires(Target& target) { channel_of(target); };

/// The queue that `target` is, or is an end of.
template <class Target>
[[nodiscard]] auto& queue_of(Target& target) noexcept {
  if constexpr (EndOfChannel<Target>) {
    return channel_of(target).queue();
  } else {
    return target;
  }
}
template <class Target>
using QueueOf = std::remove_reference_t<decltype(detail::queue_of(std::declval<Target&>()))>;

/// An `O` on queue_of(target), which the end keeps alive until keep_channel().
template <class O, class Target, class... Args>
[[nodiscard]] auto operation_on(Target& target, Args&&... args) {
  if constexpr (EndOfChannel<Target>) {
    using Channel = std::remove_reference_t<decltype(channel_of(target))>;
    return OnChannel<Channel, O>(channel_of(target), std::forward<Args>(args)...);
  } else {
    return O(target, std::forward<Args>(args)...);
  }
}

/// For before an operation pushes, or is left to wait by itself.
template <class O>
void keep_channel(O& operation) noexcept {
  if constexpr (requires { operation.keep_channel(); }) operation.keep_channel();
}

}  // namespace sluice::detail
