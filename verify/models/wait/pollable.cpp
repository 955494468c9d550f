#include <memory>

#include <sluice/pollable.hpp>

#include "queues.hpp"

namespace sluice::verify {
namespace {

using platform::Descriptor;

/// As an event loop does it: it asks only when the descriptor is readable.
Result<Tracked> poll_and_pop(Pollable<TrackedQueue>& source) {
  for (;;) {
    Descriptor::poll();
    if (Result<Tracked> item = source.try_pop(); item.status() != Status::empty) return item;
  }
}

}  // namespace

SLUICE_MODEL(the_descriptor_announces_each_element_and_the_end, .random = 3'000, .bound = 2,
             .reaches = {"wake"}) {
  TrackedQueue queue(2);
  Pollable source(queue);
  const auto loop = [&] {
    for (const int value : {1, 2}) SLUICE_EXPECT(value_or_zero(poll_and_pop(source)) == value);
    queue.close();
  };
  concurrently({loop, [&] { put(queue, 1), put(queue, 2); }});
  SLUICE_EXPECT(source.try_pop().status() == Status::closed);

  TrackedQueue ending(1);
  Pollable watcher(ending);
  concurrently({[&] { SLUICE_EXPECT(poll_and_pop(watcher).status() == Status::closed); },
                [&] { ending.close(); }});
}

SLUICE_MODEL(late_signals_do_not_leave_it_readable, .random = 4'000, .bound = 1) {
  TrackedQueue queue(2);
  Pollable source(queue);
  const auto loop = [&] {
    SLUICE_EXPECT(poll_and_pop(source) && poll_and_pop(source) && !source.try_pop());
  };
  concurrently({loop, [&] { put(queue, 1); }, [&] { put(queue, 2); }});
  if (Descriptor::is_readable()) Descriptor::poll();
  SLUICE_EXPECT(!source.try_pop() && !Descriptor::is_readable());
  put(queue, 3);
  SLUICE_EXPECT(Descriptor::is_readable());
}

SLUICE_MODEL(it_may_go_during_a_push_and_takes_no_wake_up_along, .random = 3'000, .bound = 2,
             .reaches = {"sleep"}) {
  TrackedQueue queue(1);
  auto source = std::make_unique<Pollable<TrackedQueue>>(queue);
  SLUICE_EXPECT(!source->try_pop());
  concurrently({[&] { source.reset(); }, [&] { SLUICE_EXPECT(queue.pop().has_value()); },
                [&] { put(queue, 1); }});
}

SLUICE_MODEL(a_frozen_push_does_not_silence_the_descriptor, .random = 2'000, .bound = 1,
             .reaches = {"freeze"}) {
  TrackedQueue queue(2);
  Pollable source(queue);
  const auto loop = [&] {
    while (value_or_zero(poll_and_pop(source)) != 2) {
    }
  };
  with_one_frozen([&] { put(queue, 1); }, {loop, [&] { put(queue, 2); }});
}

}  // namespace sluice::verify
