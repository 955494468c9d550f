sources = files(
  'async_test.cpp',
  'channel_test.cpp',
  'choice_test.cpp',
  'items_test.cpp',
  'kinds_test.cpp',
  'select_test.cpp',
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

properties += files('mixed_waiters_property.cpp')
