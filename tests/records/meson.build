program = executable('records_test', 'example_test.cpp', 'files_test.cpp', 'processes_test.cpp',
  'resuming_test.cpp', 'sequence_test.cpp', 'stacked_test.cpp', 'tensor_test.cpp',
  dependencies: [records_dep, gtest, zlib],
)
test('records_test', program, suite: 'unit', timeout: 180, workdir: meson.current_source_dir() / '..')

if not under_tsan  # A program of its own, because it replaces operator new, which TSan owns.
  program = executable('records_memory_test', 'memory_test.cpp', dependencies: [records_dep, gtest])
  test('records_memory_test', program, suite: 'unit', timeout: 180)
endif

if rapidcheck.found()
  program = executable('records_properties', 'properties_test.cpp',
    dependencies: [records_dep, gtest, rapidcheck],
  )
  test('records_properties', program, suite: 'property', timeout: 180)
endif

# The fuzzer brings its own sanitizers, so one build of it is enough.
fuzzing = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
if cpp.get_id() == 'clang' and not under_tsan and not meson.is_cross_build()
  instrumented = static_library('records_instrumented', records_decoding_sources,
    include_directories: public_headers,
    dependencies: [zlib, isal],
    cpp_args: fuzzing,
    override_options: ['b_sanitize=none', 'unity=on', 'unity_size=16'],
  )
  program = executable('records_fuzz', 'fuzz.cpp',
    include_directories: public_headers,
    link_with: instrumented,
    dependencies: sluice_dep,
    cpp_args: fuzzing,
    link_args: fuzzing,
    override_options: ['b_sanitize=none'],
  )
  corpus = meson.current_build_dir() / 'corpus'
  test('records_fuzz', find_program('fuzz'),
    args: [program, corpus, '-seed=1', '-runs=3000'],
    suite: 'fuzz',
    timeout: 180,
  )
endif
