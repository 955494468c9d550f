unit_tests += {'linearizability_test': files('linearizability_test.cpp')}

# What must not compile is the same for every target, so a cross build leaves it out.
expect_compile_error = gtest_folder != '' ? disabler() : find_program('expect_compile_error')
any_queue = static_library('any_queue', 'any_queue.cpp',
  include_directories: test_support,
  dependencies: sluice_dep,
)
