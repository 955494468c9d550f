#pragma once

#include <utility>

#include <sluice/detail/lock/combiner.hpp>
#include <sluice/detail/wait/parker.hpp>
#include <sluice/platform/platform.hpp>

namespace sluice::detail {

/// A doubly linked list of sleeping threads, in order of arrival. Any of them may leave. The nodes
/// live on the threads' stacks, and only the combiner's jobs touch the links.
class WaitingLine {
 public:
  class Node {
   public:
    explicit Node(Parker& parker) noexcept : parker_(parker) {}

    [[nodiscard]] bool is_first() const noexcept {
      // [first] acquire: pairs with leave(), and sees all that those ahead did before they left.
      return first_.load(std::memory_order_acquire);
    }

   private:
    friend WaitingLine;

    Parker& parker_;
    platform::Atomic<bool> first_{false};
    platform::Plain<Node*> ahead_;
    platform::Plain<Node*> behind_;
  };

  void join(Node& node) noexcept {
    combiner_.run([&] {
      Node* const ahead = std::exchange(last_.write(), &node);
      node.ahead_.write() = ahead;
      if (ahead != nullptr) ahead->behind_.write() = &node;
      if (ahead == nullptr) node.first_.store(true, std::memory_order_relaxed);
    });
  }

  /// Returns the parker of the thread that becomes first, if any. The caller must have it woken.
  [[nodiscard]] Parker* leave(Node& node) noexcept {
    Parker* next = nullptr;
    combiner_.run([&] {
      Node* const ahead = node.ahead_.read();
      Node* const behind = node.behind_.read();
      (behind != nullptr ? behind->ahead_ : last_).write() = ahead;
      if (ahead != nullptr) {
        ahead->behind_.write() = behind;
      } else if (behind != nullptr) {
        behind->first_.store(true, std::memory_order_release);  // [first]
        next = &behind->parker_;
      }
    });
    return next;
  }

 private:
  platform::Plain<Node*> last_;
  Combiner combiner_;
};

}  // namespace sluice::detail
