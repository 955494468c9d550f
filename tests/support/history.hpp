#pragma once

// A record of the calls that several threads made on one queue of ints.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/status.hpp>

namespace sluice::test {

enum class Op {
  try_push,
  push,
  push_many,
  try_push_many,
  try_reserve,  ///< And then commit, as with the next.
  reserve,
  push_overwrite,
  try_pop,
  pop,
  try_borrow,  ///< And then let go, as with the next.
  borrow,
  clear,
  try_pop_many,
  pop_some,
  pop_up_to,
  pop_exactly,
  close,
  cancel,
  is_closed,  ///< Its status is `closed` for true and `ok` for false.
  cause,
};

[[nodiscard]] constexpr bool is_push(Op op) { return op <= Op::push_overwrite; }
[[nodiscard]] constexpr bool is_pop(Op op) { return op >= Op::try_pop && op <= Op::pop_exactly; }
[[nodiscard]] constexpr bool reserves(Op op) { return op == Op::try_reserve || op == Op::reserve; }
[[nodiscard]] constexpr bool may_wait(Op op) {
  return op == Op::push || op == Op::push_many || op == Op::reserve || op == Op::pop ||
         op == Op::borrow || (op >= Op::pop_some && op <= Op::pop_exactly);
}
[[nodiscard]] constexpr bool is_batch(Op op) {
  return op == Op::push_many || op == Op::try_push_many ||
         (op >= Op::try_pop_many && op <= Op::pop_exactly);
}
/// A batch that says `ok` once it has moved anything.
[[nodiscard]] constexpr bool settles_for_some(Op op) {
  return op == Op::try_push_many || op == Op::try_pop_many || op == Op::pop_some;
}

/// One finished call. It precedes another if its `end` is below the other's `begin`.
struct Call {
  Op op{};
  Status status = Status::ok;
  // The braces let designated initialisers leave it out
  std::vector<int> values{};  ///< Those that really went in or came out, in order.
  std::size_t asked = 1;      ///< The size of a batch. For `clear`, more than can be stored.
  int cause = 0;              ///< Given to `cancel`, or returned by `cause`; 0 is none.
  unsigned thread = 0;        ///< Only printed.
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::vector<int> dropped{};  ///< By a push_overwrite, in order.
};

/// In any order. No value is pushed twice.
using History = std::vector<Call>;

[[nodiscard]] constexpr std::string_view name(Op op) {
  switch (op) {
    case Op::try_push: return "try_push";
    case Op::push: return "push";
    case Op::push_many: return "push_many";
    case Op::try_push_many: return "try_push_many";
    case Op::try_reserve: return "try_reserve";
    case Op::reserve: return "reserve";
    case Op::try_borrow: return "try_borrow";
    case Op::borrow: return "borrow";
    case Op::clear: return "clear";
    case Op::push_overwrite: return "push_overwrite";
    case Op::try_pop: return "try_pop";
    case Op::pop: return "pop";
    case Op::try_pop_many: return "try_pop_many";
    case Op::pop_some: return "pop_some";
    case Op::pop_up_to: return "pop_up_to";
    case Op::pop_exactly: return "pop_exactly";
    case Op::close: return "close";
    case Op::cancel: return "cancel";
    case Op::is_closed: return "is_closed";
    case Op::cause: return "cause";
  }
  return "invalid";
}

/// One line a call, such as `[3, 8] thread 1: pop_up_to(3) -> timeout 7 9`. It uses no stream,
/// because a standard one does not survive a failed Relacy run.
[[nodiscard]] inline std::string describe(const History& history) {
  std::string text;
  const auto add = [&text](const auto&... parts) { (text.append(parts), ...); };
  for (const Call& call : history) {
    add("[", std::to_string(call.begin), ", ", std::to_string(call.end), "] thread ",
        std::to_string(call.thread), ": ", name(call.op));
    if (is_batch(call.op)) add("(", std::to_string(call.asked), ")");
    add(" -> ", to_string(call.status));
    for (const int value : call.values) add(" ", std::to_string(value));
    for (const int value : call.dropped) add(" dropping ", std::to_string(value));
    if (call.cause != 0) add(" cause ", std::to_string(call.cause));
    add("\n");
  }
  return text;
}

}  // namespace sluice::test
