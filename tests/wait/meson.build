sources = files(
  'async_test.cpp',
  'channel_test.cpp',
  'choice_test.cpp',
  'clocks_test.cpp',
  'event_test.cpp',
  'items_test.cpp',
  'kinds_test.cpp',
  'select_test.cpp',
  'throwing_test.cpp',
  'spinning_test.cpp',
)
if host_machine.system() == 'linux'
  sources += files('pollable_test.cpp')
endif
if back_end == 'linux'  # The portable one parks threads together, and under a mutex.
  sources += files('frozen_test.cpp', 'sleepers_test.cpp')
endif
unit_tests += {'wait_test': sources}
if has_asio
  program = executable('asio_test', 'asio_test.cpp',
    include_directories: test_support,
    dependencies: [sluice_dep, asio_dep, gtest],
  )
  test('asio_test', program, suite: 'unit', timeout: 180)
endif

# Without a sanitizer, whose own run-time library makes system calls and has thread-local storage.
if back_end == 'linux' and get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  plugin = shared_module('waiting_plugin', 'plugin.cpp',
    dependencies: sluice_dep,
    gnu_symbol_visibility: 'inlineshidden',
  )
  program = executable('system_calls_test', 'system_calls_test.cpp',
    cpp_args: '-DSLUICE_TEST_PLUGIN="@0@"'.format(plugin.full_path()),
    include_directories: test_support,
    dependencies: [sluice_dep, gtest, dependency('dl')],
  )
  test('system_calls_test', program, depends: plugin, suite: 'unit', timeout: 180)

  # The waiting layer once more, on a back end that counts its atomic steps.
  counted = []
  foreach name : ['descriptor_waker', 'event_core', 'parker', 'spin_policy', 'wait_entry', 'wait_list']
    counted += files('../../src/wait' / name + '.cpp')
  endforeach
  program = executable('wait_steps_test', 'steps_test.cpp', counted,
    cpp_args: '-DSLUICE_PLATFORM_BACKEND="shuffle/counting_backend.hpp"',
    include_directories: test_support,
    dependencies: [sluice_dep, gtest],
  )
  test('wait_steps_test', program, suite: 'unit', timeout: 180)
endif

properties += files('mixed_waiters_property.cpp')
