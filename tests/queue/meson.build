under_tsan = get_option('b_sanitize').contains('thread')
sanitizer_macros = under_tsan ? ['-DSLUICE_TEST_UNDER_TSAN'] : []
if get_option('b_sanitize') == 'none'
  sanitizer_macros += '-DSLUICE_TEST_WITHOUT_SANITIZER'
endif

programs = {
  'queue_test': files(
    'calls_test.cpp',
    'cells_test.cpp',
    'elements_test.cpp',
    'frozen_test.cpp',
    'progress_test.cpp',
    'overwrite_test.cpp',
    'single_pass_test.cpp',
    'storage_test.cpp',
    'traces_test.cpp',
    'unassignable_test.cpp',
    'waiting_test.cpp',
    '../spsc/spsc_test.cpp',
    '../unbounded/unbounded_test.cpp',
  ) + (host_machine.system() == 'linux' ? files('../spsc/barrier_test.cpp') : []),
}
if not under_tsan  # Its run-time library owns operator new, and makes system calls.
  programs += {'queue_resources_test': files(
    'resources_test.cpp',
    '../support/counted_new.cpp',
    '../unbounded/memory_test.cpp',
  )}
endif

foreach name, sources : programs
  program = executable(name, sources,
    cpp_args: sanitizer_macros,
    include_directories: test_support,
    link_with: any_queue,
    dependencies: [sluice_dep, gtest],
  )
  test(name, program, suite: 'unit', timeout: 180, workdir: meson.current_source_dir() / '..')
endforeach

unit_tests += {'spsc_ndebug_test': files('../spsc/ndebug_test.cpp')}

properties += files('concurrent_properties.cpp', 'sequential_properties.cpp',
                    'throwing_properties.cpp')

program = executable('queue_stress', 'stress.cpp',
  include_directories: test_support,
  link_with: any_queue,
  dependencies: sluice_dep,
)
test('queue_stress', program, args: ['8', '2'], suite: 'stress', timeout: 180)

foreach misuse, message : {
  'PUSHED_IMMOVABLE': 'build it in its cell with reserve()',
  'POPPED_IMMOVABLE': 'use it in its cell with borrow()',
  'QUEUE_IN_A_VECTOR': 'keep queues in a std::deque',
  'THROWING_DESTRUCTOR': 'need a destructor that does not throw',
  'COPIED_MOVE_ONLY_RANGE': 'in std::move(container)',
  'COPIED_MOVE_ONLY_VALUE': 'push std::move(value)',
  'MOVED_RANGE_OF_ANOTHER_TYPE': 'own element type',
}
  test('queue_rejects_' + misuse.to_lower(), expect_compile_error,
    args: [
      message, cpp.cmd_array(), '-std=c++20', '-D' + misuse,
      '-I' + meson.project_source_root() / 'include', files('must_not_compile.cpp'),
    ],
    suite: 'unit',
    timeout: 180,
  )
endforeach
