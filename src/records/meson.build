wanted = get_option('records').require(not is_windows, error_message: 'it needs POSIX')
zlib = dependency('zlib', required: wanted)
isal = dependency('libisal', required: wanted)
has_protozero = cpp.has_header('protozero/pbf_writer.hpp', required: wanted)

# Not found, unless the library is built below.
records_dep = dependency('', required: false)
if not (zlib.found() and isal.found() and has_protozero)
  subdir_done()
endif

records_decoding_sources = listed_sources['records_decoding']
records_lib = library('sluice-records', records_decoding_sources, listed_sources['records'],
  kwargs: library_settings,
  dependencies: [sluice_dep, zlib, isal],
  # A program's own run path is not searched for libsluice on our behalf.
  install_rpath: host_machine.system() == 'darwin' ? '@loader_path' : '$ORIGIN',
)
records_dep = declare_dependency(link_with: records_lib, dependencies: sluice_dep)
meson.override_dependency('sluice-records', records_dep)

install_subdir('../../include/sluice/records', install_dir: get_option('includedir') / 'sluice')
pkgconfig.generate(records_lib,
  description: 'TFRecord files and tf.train.Example for sluice, without TensorFlow',
  requires: sluice_lib,
)
