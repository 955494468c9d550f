# A cross file names GoogleTest's sources, as the installed libraries do not suit its target.
gtest_folder = meson.get_external_property('gtest_sources', '')
if gtest_folder == ''
  gtest = dependency('gtest', main: true)
  rapidcheck = cpp.find_library('rapidcheck', required: not meson.is_cross_build())
else
  gtest_headers = include_directories(gtest_folder / 'include', is_system: true)
  gtest = declare_dependency(
    include_directories: gtest_headers,
    link_with: static_library('gtest', gtest_folder / 'src/gtest-all.cc', gtest_folder / 'src/gtest_main.cc',
      include_directories: [gtest_headers, include_directories(gtest_folder)],
      cpp_args: '-w',
    ),
  )
  rapidcheck = dependency('', required: false)
endif
test_support = include_directories('.')

# Each folder adds `name: files(...)` entries to the unit tests, each of which becomes one program,
# and files to the one program of properties.
unit_tests = {'foundations_test': files('error/first_error_test.cpp', 'platform/platform_test.cpp')}
properties = []
subdir('support')
subdir('queue')
subdir('wait')
subdir('lock')
subdir('shuffle')
subdir('runners')
subdir('input')
# qemu-user does not keep a mapping from a forked child, which SharedQueue's proof of life needs.
is_emulated = meson.is_cross_build() and host_machine.cpu_family() == 'aarch64'
if back_end == 'linux' and not is_emulated
  subdir('shared')
endif

test('an_old_standard_is_refused', expect_compile_error,
  args: [
    'sluice needs C++20', cpp.cmd_array(), '-std=c++17', '-xc++',
    '-I' + meson.project_source_root() / 'include', files('../include/sluice/wait.hpp'),
  ],
  suite: 'unit',
  timeout: 180,
)

foreach name, sources : unit_tests
  program = executable(name, sources,
    include_directories: test_support,
    link_args: meson.get_external_property(name + '_link_args', []),
    dependencies: [sluice_dep, gtest],
  )
  test(name, program, suite: 'unit', timeout: 180, workdir: meson.current_source_dir())
endforeach

if rapidcheck.found()
  program = executable('properties', properties,
    include_directories: test_support,
    link_with: any_queue,
    dependencies: [sluice_dep, gtest, rapidcheck],
  )
  test('properties', program, suite: 'property', timeout: 180, priority: 1)
endif

if records_dep.found()
  subdir('records')
endif
