programs = []
foreach name : ['copy_files', 'shuffled_batches', 'summarize_records', 'write_images', 'write_sequences']
  programs += executable(name, name + '.cpp', dependencies: records_dep)
endforeach

test('record_examples', find_program('../../tests/records/examples'),
  args: meson.current_build_dir(),
  depends: programs,
  suite: 'examples',
  timeout: 180,
)
