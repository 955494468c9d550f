# The CMake package. It is written out here because meson's cmake module would need CMake installed.
libdir = get_option('prefix') / get_option('libdir')
cmake_values = {
  'version': meson.project_version(),
  'libdir': libdir,
  'includedir': get_option('prefix') / get_option('includedir'),
  'kind': get_option('default_library') == 'static' ? 'STATIC' : 'SHARED',
  'has_records': records_dep.found() ? 'TRUE' : 'FALSE',
}

foreach file : ['sluice-config.cmake', 'sluice-config-version.cmake']
  configure_file(
    input: file + '.in',
    output: file,
    format: 'cmake@',
    configuration: cmake_values,
    install_dir: get_option('libdir') / 'cmake' / 'sluice',
  )
endforeach
