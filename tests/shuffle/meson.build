unit_tests += {'shuffle_test': files('shuffle_queue_test.cpp', 'uniformity_test.cpp')}
properties += files('properties.cpp')

# One thread at a time makes tens of millions of steps: nothing for a sanitizer but delay.
if get_option('b_sanitize') == 'none'
  # The core on a back end that counts its atomic steps. The library's own are not counted.
  program = executable('shuffle_steps_test', 'steps_test.cpp',
    cpp_args: '-DSLUICE_PLATFORM_BACKEND="shuffle/counting_backend.hpp"',
    include_directories: test_support,
    dependencies: [sluice_dep, gtest],
  )
  test('shuffle_steps_test', program, suite: 'unit', timeout: 180)
endif
