# Each example checks its own result, so each is also a test.
foreach name : [
  'shared_counter',
  'shuffle_order',
  'two_runners',
]
  test(name, executable(name, name + '.cpp', dependencies: sluice_dep), suite: 'examples')
endforeach

demo = executable('demo', 'demo.cpp', dependencies: sluice_dep)
if not meson.is_cross_build()
  test('demo', find_program('../tests/runners/demo_test.sh'), args: demo, suite: 'examples',
       timeout: 120)
endif

if records_dep.found()
  subdir('records')
endif
