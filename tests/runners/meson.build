program = executable('runners_test',
  'coordinator_test.cpp', 'process_test.cpp', 'queue_runner_test.cpp',
  cpp_args: under_tsan ? ['-DSLUICE_TEST_UNDER_TSAN'] : [],
  include_directories: test_support,
  dependencies: [sluice_dep, gtest],
)
test('runners_test', program, suite: 'unit', timeout: 180)

properties += files('runners_property.cpp')

if not under_tsan  # Its run-time library owns operator new.
  guide_thread_pool = custom_target(
    input: '../../docs/guide.md',
    output: 'guide_thread_pool.hpp',
    command: ['sed', '-n', '/^class ThreadPool/,/^};/p', '@INPUT@'],
    capture: true,
  )
  memory_tests = files('memory_test.cpp', '../input/memory_test.cpp', '../support/out_of_memory.cpp')
  unit_tests += {'memory_test': [memory_tests, guide_thread_pool]}
endif
