# The CMake package. It is written out here because meson's cmake module would need CMake installed.
libdir = get_option('prefix') / get_option('libdir')
is_static = get_option('default_library') == 'static'

# The name that a program records, or on Windows the file that it links.
library_dir = libdir
if is_static
  link_name = ''
elif is_windows
  library_dir = get_option('prefix') / get_option('bindir')
  link_name = 'IMPORTED_IMPLIB "${libdir}/@0@"'.format(has_gnu_flags ? 'lib${name}.dll.a' : '${name}.lib')
elif host_machine.system() == 'darwin'
  link_name = 'IMPORTED_SONAME "lib${name}.@0@.dylib"'.format(soversion)
else
  link_name = 'IMPORTED_SONAME "lib${name}.so.@0@"'.format(soversion)
endif

cmake_values = {
  'version': meson.project_version(),
  'libdir': libdir,
  'includedir': get_option('prefix') / get_option('includedir'),
  'kind': is_static ? 'STATIC' : 'SHARED',
  'library_dir': library_dir,
  'library_file': fs.name(sluice_lib.full_path()).replace('sluice', '${name}'),
  'link_name': link_name,
  'compile_options': ';'.join(stop_token_args),
  'system_libraries': back_end == 'windows' ? 'synchronization' : '',
  'has_check': check_dep.found() ? 'TRUE' : 'FALSE',
  'check_options': ';'.join(instrumentation + stop_token_args),
  'has_records': records_dep.found() ? 'TRUE' : 'FALSE',
}

package_dir = get_option('libdir') / 'cmake' / 'sluice'
install_data('sluice-config.cmake', install_dir: package_dir)
foreach file : ['sluice-targets.cmake', 'sluice-config-version.cmake']
  configure_file(
    input: file + '.in',
    output: file,
    format: 'cmake@',
    configuration: cmake_values,
    install_dir: package_dir,
  )
endforeach

install_data('gdb/sluice_printers.py', install_dir: get_option('datadir') / 'sluice' / 'gdb')
