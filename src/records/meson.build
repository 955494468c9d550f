zlib = dependency('zlib', required: get_option('records'))
isal = dependency('libisal', required: get_option('records'))
has_protozero = cpp.has_header('protozero/pbf_writer.hpp', required: get_option('records'))

# Not found, unless the library is built below.
records_dep = dependency('', required: false)
if not (zlib.found() and isal.found() and has_protozero)
  subdir_done()
endif

# All that reads untrusted bytes, so the fuzzer compiles these too.
records_decoding_sources = files(
  'compression.cpp',
  'decode_raw.cpp',
  'feature.cpp',
  'feature_map.cpp',
  'file.cpp',
  'input_stream.cpp',
  'record_reader.cpp',
  'tensor.cpp',
)
records_lib = library('sluice-records', records_decoding_sources,
  'appending.cpp',
  'example_builder.cpp',
  'file_pattern.cpp',
  'queued_readers.cpp',
  'record_writer.cpp',
  dependencies: [sluice_dep, zlib, isal],
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN',  # A program's own run path is not searched for libsluice on our behalf.
)
records_dep = declare_dependency(link_with: records_lib, dependencies: sluice_dep)
meson.override_dependency('sluice-records', records_dep)

install_subdir('../../include/sluice/records', install_dir: get_option('includedir') / 'sluice')
pkgconfig.generate(records_lib,
  description: 'TFRecord files and tf.train.Example for sluice, without TensorFlow',
  requires: sluice_lib,
)
