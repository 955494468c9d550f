# Written against the seam, so the model checker compiles these too.
concurrent_sources = files(
  'collections.cpp',
  'coordinator.cpp',
  'critical_section.cpp',
  'exception_types.cpp',
  'queue_runner.cpp',
  'runner_collection.cpp',
  'status.cpp',
  'detail/shuffle_ring.cpp',
  'detail/event_count.cpp',
  'detail/slot_shards.cpp',
  'detail/fair_lock.cpp',
  'detail/producer_lease.cpp',
  'detail/runner.cpp',
  'detail/ticket_ring.cpp',
  'detail/waiter.cpp',
  'detail/waiting_line.cpp',
)

# These synchronise only through the queues, runners and Guarded, so they need no models.
input_sources = files(
  'input/batch.cpp',
  'input/meter.cpp',
  'input/producers.cpp',
  'input/stage_report.cpp',
  'input/turns.cpp',
)

threads = dependency('threads')
sluice_lib = library('sluice', concurrent_sources, input_sources, 'platform/native.cpp',
  include_directories: public_headers,
  dependencies: threads,
  version: meson.project_version(),
  install: true,
)
sluice_dep = declare_dependency(
  link_with: sluice_lib,
  include_directories: public_headers,
  dependencies: threads,
)
meson.override_dependency('sluice', sluice_dep)

install_subdir('../include/sluice',
  install_dir: get_option('includedir'),
  exclude_directories: ['records'],
)
pkgconfig = import('pkgconfig')
pkgconfig.generate(sluice_lib,
  description: 'Lock-free queues that can be closed, and the machinery around them',
  libraries: threads,
)

subdir('records')
