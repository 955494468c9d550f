# Each example checks its own result, so each is also a test.
foreach name : [
  'shared_counter',
  'shuffle_order',
  'two_runners',
]
  test(name, executable(name, name + '.cpp', dependencies: sluice_dep), suite: 'examples')
endforeach

if records_dep.found()
  subdir('records')
endif
