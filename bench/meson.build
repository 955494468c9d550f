# One file a subject or topic; bench/README.md says how to add one.
bench_sources = files(
  'coordinator.cpp',
  'fifo/matrix.cpp',
  'fifo/mutex.cpp',
  'fifo/overwrite.cpp',
  'fifo/sluice.cpp',
  'in_place/sluice.cpp',
  'pipeline/ordered.cpp',
  'shuffle/pools.cpp',
  'section/sluice.cpp',
  'spsc/sluice.cpp',
  'unbounded/sluice.cpp',
  'waiting/reply.cpp',
  'waiting/select.cpp',
)
bench_deps = [sluice_dep, dependency('benchmark')]
if records_dep.found()
  bench_sources += files('pipeline/pipeline.cpp')
  bench_deps += records_dep
endif

# Peers get their release settings: several check assertions on their fast paths.
bench_args = ['-DNDEBUG']
skipped_peers = []

foreach peer, header : {
  'fifo/atomic_queue': 'atomic_queue/atomic_queue.h',
  'fifo/boost': 'boost/lockfree/queue.hpp',
  'fifo/ck': 'ck_ring.h',
  'fifo/moodycamel': 'concurrentqueue/concurrentqueue.h',
  'fifo/tbb': 'oneapi/tbb/concurrent_queue.h',
  'fifo/xenium': 'xenium/vyukov_bounded_queue.hpp',
  'spsc/atomic_queue': 'atomic_queue/atomic_queue.h',
  'spsc/boost': 'boost/lockfree/spsc_queue.hpp',
  'spsc/readerwriterqueue': 'readerwriterqueue/readerwritercircularbuffer.h',
  'waiting/asio': 'asio/experimental/concurrent_channel.hpp',
}
  if cpp.has_header(header)
    bench_sources += files(peer + '.cpp')
  else
    skipped_peers += peer
  endif
endforeach
bench_deps += dependency('tbb', required: false)

# Its headers alone, as its thread pool is compiled with another queue.
fmt_dep = dependency('fmt', required: false)
if fmt_dep.found() and cpp.has_header('spdlog/async_logger.h')
  bench_sources += files('programs/spdlog.cpp')
  bench_deps += fmt_dep
else
  skipped_peers += 'spdlog'
endif

foreach peer, package : {'absl': 'absl_synchronization', 'tbb': 'tbb'}
  peer_dep = dependency(package, required: false)
  if peer_dep.found()
    bench_sources += files('section' / peer + '.cpp')
    bench_deps += peer_dep
  else
    skipped_peers += peer + '-mutex'
  endif
endforeach

if back_end == 'linux'
  subdir('shared')
endif

# A folly prefix, such as a conda environment, has its own Boost and libstdc++. So one file alone
# sees its headers, and only static archives are linked: no search path leads there at run time.
folly_prefix = get_option('folly_prefix')
if folly_prefix == ''
  skipped_peers += 'folly'
else
  folly_args = [bench_args, '-DGLOG_USE_GLOG_EXPORT', '-isystem', folly_prefix / 'include']
  folly_archives = []
  foreach part : ['detail_futex', 'synchronization_parking_lot', 'lang_safe_assert', 'lang_to_ascii']
    folly_archives += cpp.find_library('folly_' + part, dirs: folly_prefix / 'lib', static: true)
  endforeach
  bench_deps += declare_dependency(
    link_whole: static_library('bench-folly', 'fifo/folly.cpp',
      cpp_args: folly_args,
      include_directories: public_headers,
    ),
    dependencies: folly_archives,
  )
endif

# Apart, so that a change in these definitions rebuilds nothing else.
bench_main = static_library('bench-main', 'driver/suite.cpp',
  cpp_args: [
    '-DSLUICE_BENCH_COMPILER="@0@ @1@ -O@2@"'.format(cpp.get_id(), cpp.version(), get_option('optimization')),
    '-DSLUICE_BENCH_SKIPPED="@0@"'.format(' '.join(skipped_peers)),
  ],
  dependencies: dependency('benchmark'),
)

bench_driver = static_library('bench-driver',
  'driver/crew.cpp',
  'driver/latencies.cpp',
  'driver/paced.cpp',
  'driver/race.cpp',
  'driver/round_trip.cpp',
  'driver/stream.cpp',
  'driver/workload.cpp',
  cpp_args: bench_args,
  dependencies: [sluice_dep, dependency('benchmark')],
)

# folly's unbounded queue needs the whole shared library, and with it the prefix's libstdc++ and
# zlib. It has a program of its own, so that no other subject runs on those.
folly_program = []
if folly_prefix != ''
  folly_libraries = []
  foreach name : ['folly', 'glog']
    folly_libraries += cpp.find_library(name, dirs: folly_prefix / 'lib')
  endforeach
  folly_program = executable('sluice-bench-folly', 'unbounded/folly.cpp',
    cpp_args: folly_args,
    link_args: '-L' + folly_prefix / 'lib',
    link_with: [bench_main, bench_driver],
    dependencies: [sluice_dep, folly_libraries],
  )
endif

executable('sluice-bench',
  bench_sources,
  cpp_args: bench_args,
  link_with: [bench_main, bench_driver],
  link_depends: folly_program,  # So that building this builds both.
  dependencies: bench_deps,
  override_options: ['unity=off'],  # No subject may affect how another is inlined.
)

executable('sluice-objects', 'weight/objects.cpp', dependencies: sluice_dep)

if cpp.has_header('valgrind/callgrind.h')
  # Names the budgets that apply in instructions/budgets.json.
  toolchain = '@0@ @1@ -O@2@'.format(cpp.get_id(), cpp.version().split('.')[0], get_option('optimization'))
  executable('sluice-instructions', 'instructions/paths.cpp',
    cpp_args: '-DSLUICE_BENCH_TOOLCHAIN="@0@"'.format(toolchain),
    dependencies: sluice_dep,
  )
endif
