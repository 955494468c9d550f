#pragma once

// Queues and calls for the properties. They are small, so that full and empty are never far away.

#include <cstddef>
#include <ostream>

#include <rapidcheck.h>

#include "support/any_queue.hpp"

namespace sluice::test {

/// From `least` to `most`, whatever size rapidcheck has reached; it shrinks towards `least`.
template <class N = std::size_t>
rc::Gen<N> between(std::type_identity_t<N> least, std::type_identity_t<N> most) {
  return rc::gen::resize(rc::kNominalSize, rc::gen::inRange<N>(least, most + 1));
}

inline rc::Gen<QueueConfig> configs(const QueueConfig& kind, std::size_t most_capacity) {
  return rc::gen::exec([=] {
    QueueConfig config = kind;
    config.capacity = *between(1, most_capacity);
    if (kind.is_fifo_queue()) {
      config.spare = *between(0, 3);
    } else if (kind.order == Order::any) {
      config.floor = *between(0, config.capacity - 1);
      config.shards = *between(1, 4);
    }
    return config;
  });
}

/// One call in `endings` or so closes or cancels.
inline rc::Gen<Op> ops(const QueueConfig& config, std::size_t endings) {
  const Op overwrite = config.is_fifo_queue() ? Op::push_overwrite : Op::try_pop;
  const Op reserve = config.unbounded ? Op::push : Op::reserve;
  const Op try_reserve = config.unbounded ? Op::try_push : Op::try_reserve;
  return rc::gen::weightedOneOf<Op>({
      {endings, rc::gen::element(Op::try_push, Op::try_pop, Op::push, Op::pop, Op::push_many,
                                 Op::try_pop_many, Op::pop_up_to, Op::pop_exactly, Op::try_push,
                                 Op::push_many, Op::try_push_many, Op::pop_some, overwrite, reserve,
                                 try_reserve, Op::borrow, Op::try_borrow)},
      {1, rc::gen::element(Op::close, Op::cancel)},
      {1, rc::gen::element(Op::is_closed, Op::cause, Op::clear)},
  });
}

inline std::ostream& operator<<(std::ostream& out, const Request& request) {
  out << name(request.op);
  return is_batch(request.op) ? out << '(' << request.count << ')' : out;
}

}  // namespace sluice::test
