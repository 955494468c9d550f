unit_tests += {'linearizability_test': files('linearizability_test.cpp')}

expect_compile_error = find_program('expect_compile_error')
any_queue = static_library('any_queue', 'any_queue.cpp',
  include_directories: test_support,
  dependencies: sluice_dep,
)
