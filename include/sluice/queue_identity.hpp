#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

namespace sluice {

/// Tells runners whether they feed the same queue, even if they refer to it by different types.
///
/// The identity is the address and size of the object whose class declares cause(). So a derived
/// class has the identity of its base, and an object that merely begins with a queue has its own.
/// A wrapper that stands for another queue says so with a member:
///
///     QueueIdentity identity() const { return QueueIdentity::of(*inner_); }
class QueueIdentity {
 public:
  /// What `queue.identity()` says, if there is such a member; otherwise the queue's own identity.
  template <class Queue>
  [[nodiscard]] static QueueIdentity of(Queue& queue) noexcept {
    if constexpr (requires {
                    { queue.identity() } -> std::same_as<QueueIdentity>;
                  }) {
      return queue.identity();
    } else if constexpr (requires { declaring_base(std::addressof(queue), &Queue::cause); }) {
      return of_object(*declaring_base(std::addressof(queue), &Queue::cause));
    } else {
      return of_object(queue);
    }
  }

  friend std::strong_ordering operator<=>(QueueIdentity, QueueIdentity) = default;

 private:
  QueueIdentity(const void* address, std::size_t size) noexcept
      : address_(reinterpret_cast<std::uintptr_t>(address)), size_(size) {}

  template <class Member, class Base>
  static const Base* declaring_base(const std::type_identity_t<Base>* queue,
                                    Member Base::* /*member*/) noexcept {
    return queue;
  }

  template <class Object>
  static QueueIdentity of_object(const Object& object) noexcept {
    if constexpr (std::is_polymorphic_v<Object>) {  // An interface and its implementation agree.
      return {dynamic_cast<const void*>(std::addressof(object)), 0};
    } else {
      return {std::addressof(object), sizeof object};
    }
  }

  std::uintptr_t address_;
  std::size_t size_;
};

}  // namespace sluice
