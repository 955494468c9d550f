project('sluice', 'cpp',
  version: '0.1.0',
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
add_project_arguments(
  '-Wconversion', '-Wshadow', '-Wold-style-cast', '-Wnon-virtual-dtor',
  language: 'cpp',
)

public_headers = include_directories('include')
subdir('src')
subdir('packaging')

foreach part : ['examples', 'tests', 'verify', 'bench']
  if get_option(part)
    subdir(part)
  endif
endforeach
