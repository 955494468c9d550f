if not cpp.has_header('relacy/relacy.hpp')
  error('The model checker needs Relacy (Debian: relacy-dev)')
endif

models = files(
  'models/checker/checker.cpp',
  'models/wait/event.cpp',
  'models/fifo/fifo.cpp',
  'models/lock/binary_semaphore.cpp',
  'models/lock/critical_section.cpp',
  'models/error/first_error.cpp',
  'models/runners/runners.cpp',
  'models/queue/elements.cpp',
  'models/fifo/ring.cpp',
  'models/shuffle/shuffle.cpp',
  'models/spsc/spsc.cpp',
  'models/unbounded/unbounded.cpp',
)

# Joined, as most of the time goes into the queue that they share.
waiting_models = files(
  'models/wait/async.cpp',
  'models/wait/channel.cpp',
  'models/wait/items.cpp',
  'models/wait/pollable.cpp',
  'models/wait/select.cpp',
)

# With the one source of SharedQueue that makes no system call.
shared_models = files(
  '../src/shared/errors.cpp',
  'models/shared/deaths.cpp',
  'models/shared/kernel.cpp',
  'models/shared/shared.cpp',
)

harness = files(
  'backend.cpp',
  'driver/lists.cpp',
  'driver/main.cpp',
  'driver/mutants.cpp',
  'driver/searches.cpp',
  'driver/sources.cpp',
  'model.cpp',
)

checker_args = [
  '-DSLUICE_PLATFORM_BACKEND="backend.hpp"',
  '-U_FORTIFY_SOURCE',  # Relacy's fibers longjmp between stacks.
] + cpp.get_supported_arguments('-fno-lifetime-dse')  # Keeps the marks that destructors leave.
checker_headers = [public_headers, include_directories('.', '../tests')]

# Sanitizers find faults in Relacy itself. Most of the time is spent in the engine.
engine = static_library('engine', 'engine/memory.cpp', 'engine/simulation.cpp',
  cpp_args: checker_args + ['-DRL_DO_ASSERT=1'],
  include_directories: checker_headers,
  override_options: ['b_sanitize=none', 'optimization=2'],
  pic: false,  # Or Relacy's small functions are not inlined.
)
checked_build = {
  'cpp_args': checker_args + ['-DSLUICE_SOURCE_ROOT="@0@"'.format(meson.project_source_root())],
  'include_directories': checker_headers,
}
checked_options = ['b_sanitize=none', 'optimization=1', 'unity_size=32']
parts = [engine]
foreach name, sources : {
  'harness': harness,
  'shared': shared_models,
  'shipped': concurrent_sources,
  'waiting': waiting_models,
}
  parts += static_library(name, sources,
    kwargs: checked_build,
    pic: false,
    override_options: checked_options + ['unity=on'],
  )
endforeach
checker = executable('sluice-verify', models,
  kwargs: checked_build,
  link_whole: parts,
  override_options: checked_options + ['unity=off'],  # Models of different queues share names.
)
test('verify-driver', find_program('driver/self_test'), args: checker, suite: 'verify')
test('verify', checker, suite: 'verify', timeout: 600, is_parallel: false)

if check_dep.found()
  twins_run = find_program('../tests/check/run')
  guides_pool = custom_target(
    input: '../docs/guide.md',
    output: 'guide_thread_pool.hpp',
    command: ['sed', '-n', '/^class ThreadPool/,/^};/p', '@INPUT@'],
    capture: true,
  )
  checked_twins = {
    'twins': files(
      '../tests/check/isolation.cpp',
      '../tests/check/litmus.cpp',
      '../tests/check/primitives.cpp',
      '../tests/check/verdicts.cpp',
    ),
    'programs': [files('programs/programs.cpp'), guides_pool],
  }
  foreach name, sources : checked_twins
    program = executable(name, sources, '../tests/check/main.cpp',
      include_directories: include_directories('../tests/check'),
      dependencies: check_dep,
      override_options: ['optimization=0', 'unity=on', 'unity_size=32'],
    )
    test(name, twins_run, args: program, suite: 'verify', timeout: 600, is_parallel: false)
  endforeach
  executable('speed', 'programs/speed.cpp', dependencies: check_dep, override_options: ['optimization=0'])
endif
