project('sluice', 'cpp',
  version: '0.3.0',
  meson_version: '>=0.63',
  default_options: [
    'cpp_std=c++20',
    'buildtype=release',
    'warning_level=3',
    'werror=false',  # Or a subproject would take its parent's.
    'pkgconfig.relocatable=true',
  ],
)

cpp = meson.get_compiler('cpp')
fs = import('fs')
is_windows = host_machine.system() == 'windows'
has_gnu_flags = cpp.get_argument_syntax() == 'gcc'
if has_gnu_flags
  add_project_arguments(
    '-Wconversion', '-Wshadow', '-Wold-style-cast', '-Wnon-virtual-dtor',
    language: 'cpp',
  )
endif

version = []
foreach line : fs.read('include/sluice/version.hpp').split('\n')
  if line.startswith('#define SLUICE_VERSION_')
    version += line.split()[2]
  endif
endforeach
assert('.'.join(version) == meson.project_version(), 'version.hpp has another version')

public_headers = include_directories('include')
subdir('src')
subdir('verify/check')
subdir('packaging')

# For the tests and an example. <sluice/asio.hpp> itself needs nothing built.
has_asio = not meson.is_cross_build() and cpp.has_header('asio/version.hpp')
# Asio 1.22 does not know that clang has coroutines.
asio_dep = declare_dependency(compile_args: ['-DASIO_HAS_CO_AWAIT', '-DASIO_HAS_STD_COROUTINE'])

foreach part : ['examples', 'tests', 'verify', 'bench']
  if get_option(part)
    subdir(part)
  endif
endforeach
