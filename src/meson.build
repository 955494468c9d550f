listed_sources = {}
foreach line : fs.read('sources.txt').split('\n')
  entry = line.strip()
  if entry.startswith('[')
    group = entry.strip('[]')
  elif entry.endswith('.cpp')
    listed_sources += {group: listed_sources.get(group, []) + files(entry)}
  endif
endforeach

back_end = host_machine.system()
if get_option('portable') or back_end not in ['linux', 'windows']
  back_end = 'portable'
endif
concurrent_sources = listed_sources['concurrent']
platform_sources = listed_sources['platform'] + listed_sources[back_end]

# What the library needs, and so does whatever includes its headers.
system_deps = [dependency('threads')]
if back_end == 'windows'
  system_deps += cpp.find_library('synchronization')
endif
stop_token_args = []
if cpp.get_id() == 'clang' and not cpp.compiles('#include <stop_token>\nstd::stop_token token;',
                                                args: '-std=c++20', name: 'std::stop_token')
  stop_token_args = ['-fexperimental-library']
endif
add_project_arguments(stop_token_args, language: 'cpp')

# The libraries themselves have exceptions and RTTI, whatever a parent project does without.
library_args = has_gnu_flags ? ['-fexceptions', '-frtti'] : ['/wd4251', '/wd4275']
if is_windows and get_option('default_library') != 'static'
  library_args += '-DSLUICE_BUILDING_DLL'
endif
soversion = '.'.join(version[0], version[1])
library_settings = {
  'cpp_args': library_args,
  'gnu_symbol_visibility': 'inlineshidden',
  'version': meson.project_version(),
  'soversion': soversion,
  'install': true,
}

sluice_lib = library('sluice', concurrent_sources, listed_sources['input'], platform_sources,
  kwargs: library_settings,
  include_directories: public_headers,
  dependencies: system_deps,
)
sluice_dep = declare_dependency(
  link_with: sluice_lib,
  include_directories: public_headers,
  compile_args: stop_token_args,
  dependencies: system_deps,
)
meson.override_dependency('sluice', sluice_dep)

install_subdir('../include/sluice',
  install_dir: get_option('includedir'),
  exclude_directories: ['records'],
)
pkgconfig = import('pkgconfig')
pkgconfig.generate(sluice_lib,
  description: 'Lock-free queues that can be closed, and the machinery around them',
  libraries: system_deps,
  extra_cflags: stop_token_args,
)

subdir('records')
