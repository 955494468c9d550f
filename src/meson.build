# Written against the seam, so the model checker compiles these too.
concurrent_sources = files(
  'runners/collections.cpp',
  'runners/coordinator.cpp',
  'lock/critical_section.cpp',
  'runners/exception_types.cpp',
  'runners/runner_options.cpp',
  'runners/named_thread.cpp',
  'runners/start_watch.cpp',
  'status.cpp',
  'lock/fair_lock.cpp',
  'runners/producer_lease.cpp',
  'runners/runner.cpp',
  'lock/waiting_line.cpp',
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
  'platform/process.cpp',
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
