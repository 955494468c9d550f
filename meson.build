project('sluice', 'cpp',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=3'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  '-Wconversion', '-Wshadow', '-Wold-style-cast', '-Wnon-virtual-dtor',
  language: 'cpp',
)

public_headers = include_directories('include')
subdir('src')

foreach part : ['examples', 'tests', 'verify', 'bench']
  if get_option(part)
    subdir(part)
  endif
endforeach
