unit_tests += {'runners_test': files('coordinator_test.cpp', 'queue_runner_test.cpp')}
properties += files('runners_property.cpp')

if not under_tsan  # Its run-time library owns operator new.
  guide_thread_pool = custom_target(
    input: '../../docs/guide.md',
    output: 'guide_thread_pool.hpp',
    command: ['sed', '-n', '/^class ThreadPool/,/^};/p', '@INPUT@'],
    capture: true,
  )
  unit_tests += {'runners_memory_test': [files('memory_test.cpp'), guide_thread_pool]}
endif
