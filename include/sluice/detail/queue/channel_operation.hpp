#pragma once

// Operations whose target is either a queue or a channel's end. One on an end may have to retain
// the channel, because the end can be destroyed first: a job that requeues itself hands its own
// Sender to the consumer.

#include <type_traits>
#include <utility>

#include <sluice/detail/util/intrusive_ptr.hpp>

namespace sluice::detail {

/// An operation on a channel's queue. `Channel` is a ChannelSide. The reference to it is the first
/// base, so that it is destroyed last.
template <class Channel, class O>
class ChannelOperation : IntrusivePtr<Channel>, public O {
 public:
  template <class... Args>
  explicit ChannelOperation(Channel& channel, Args&&... args)
      : O(channel.queue(), std::forward<Args>(args)...), origin_(&channel) {}

  void retain_channel() noexcept {
    if (origin_ == nullptr) return;
    IntrusivePtr<Channel>::operator=(IntrusivePtr<Channel>(*std::exchange(origin_, nullptr)));
  }

 private:
  Channel* origin_;  // Null once it is retained.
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

/// Makes an `O` on queue_of(target). Until retain_channel(), only `target` keeps a channel alive.
template <class O, class Target, class... Args>
[[nodiscard]] auto operation_on(Target& target, Args&&... args) {
  if constexpr (EndOfChannel<Target>) {
    using Channel = std::remove_reference_t<decltype(channel_of(target))>;
    return ChannelOperation<Channel, O>(channel_of(target), std::forward<Args>(args)...);
  } else {
    return O(target, std::forward<Args>(args)...);
  }
}

/// Call it before an operation pushes, or waits without its caller.
template <class O>
void retain_channel(O& operation) noexcept {
  if constexpr (requires { operation.retain_channel(); }) operation.retain_channel();
}

}  // namespace sluice::detail
