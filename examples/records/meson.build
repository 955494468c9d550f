programs = []
foreach name : ['copy_files', 'shuffled_batches', 'summarize_records', 'write_images', 'write_sequences']
  programs += executable(name, name + '.cpp', dependencies: records_dep)
endforeach

if back_end == 'linux'
  test('shared_loader', find_program('../../tests/shared/loader'),
    args: executable('shared_loader', 'shared_loader.cpp', dependencies: records_dep),
    suite: 'examples',
  )
endif

test('record_examples', find_program('../../tests/records/examples'),
  args: meson.current_build_dir(),
  depends: programs,
  suite: 'examples',
  timeout: 180,
)
