# One file a subject or topic; bench/README.md says how to add one.
bench_sources = files(
  'coordinator.cpp',
  'fifo/matrix.cpp',
  'fifo/mutex.cpp',
  'fifo/sluice.cpp',
  'shuffle/pools.cpp',
  'section/sluice.cpp',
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
  'atomic_queue': 'atomic_queue/atomic_queue.h',
  'boost': 'boost/lockfree/queue.hpp',
  'ck': 'ck_ring.h',
  'moodycamel': 'concurrentqueue/concurrentqueue.h',
  'tbb': 'oneapi/tbb/concurrent_queue.h',
  'xenium': 'xenium/vyukov_bounded_queue.hpp',
}
  if cpp.has_header(header)
    bench_sources += files('fifo' / peer + '.cpp')
  else
    skipped_peers += peer
  endif
endforeach
bench_deps += dependency('tbb', required: false)

foreach peer, package : {'absl': 'absl_synchronization', 'tbb': 'tbb'}
  peer_dep = dependency(package, required: false)
  if peer_dep.found()
    bench_sources += files('section' / peer + '.cpp')
    bench_deps += peer_dep
  else
    skipped_peers += peer + '-mutex'
  endif
endforeach

# A folly prefix, such as a conda environment, has its own Boost and libstdc++. So one file alone
# sees its headers, and only static archives are linked: no search path leads there at run time.
folly_prefix = get_option('folly_prefix')
if folly_prefix == ''
  skipped_peers += 'folly'
else
  folly_archives = []
  foreach part : ['detail_futex', 'synchronization_parking_lot', 'lang_safe_assert', 'lang_to_ascii']
    folly_archives += cpp.find_library('folly_' + part, dirs: folly_prefix / 'lib', static: true)
  endforeach
  bench_deps += declare_dependency(
    link_whole: static_library('bench-folly', 'fifo/folly.cpp',
      cpp_args: [bench_args, '-DGLOG_USE_GLOG_EXPORT', '-isystem', folly_prefix / 'include'],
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

executable('sluice-bench',
  bench_sources,
  'driver/crew.cpp',
  'driver/latencies.cpp',
  'driver/race.cpp',
  'driver/round_trip.cpp',
  'driver/stream.cpp',
  'driver/workload.cpp',
  cpp_args: bench_args,
  link_with: bench_main,
  dependencies: bench_deps,
  override_options: ['unity=off'],  # No subject may affect how another is inlined.
)

if cpp.has_header('valgrind/callgrind.h')
  # Names the budgets that apply in instructions/budgets.json.
  toolchain = '@0@ @1@ -O@2@'.format(cpp.get_id(), cpp.version().split('.')[0], get_option('optimization'))
  executable('sluice-instructions', 'instructions/paths.cpp',
    cpp_args: '-DSLUICE_BENCH_TOOLCHAIN="@0@"'.format(toolchain),
    dependencies: sluice_dep,
  )
endif
