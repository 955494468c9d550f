# Each example checks its own result, so each is also a test.
foreach name : [
  'audio_callback',
  'crawler',
  'sensor_feed',
  'shared_counter',
  'shuffle_order',
  'two_runners',
]
  test(name, executable(name, name + '.cpp', dependencies: sluice_dep), suite: 'examples')
endforeach

if host_machine.system() == 'linux'
  test('epoll_loop', executable('epoll_loop', 'epoll_loop.cpp', dependencies: sluice_dep),
       suite: 'examples')
endif
if has_asio
  server = executable('tcp_server', 'tcp_server.cpp', dependencies: [sluice_dep, asio_dep])
  test('tcp_server', server, args: '3200', suite: 'examples', timeout: 120)
endif

demo = executable('demo', 'demo.cpp', dependencies: sluice_dep)
if not meson.is_cross_build()
  test('demo', find_program('../tests/runners/demo_test.sh'), args: demo, suite: 'examples',
       timeout: 120)
endif

if records_dep.found()
  subdir('records')
endif
