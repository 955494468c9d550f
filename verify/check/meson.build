# sluice-check: one archive, of the checker and an instrumented copy of libsluice.

# For whatever is checked, with -fsanitize=thread. Fortified calls would bypass the checker, g++
# would leave the instrumentation to a link-time optimiser, and it warns that fences are not seen.
# addr2line misses the inlined calls in clang's DWARF 5.
instrumentation = ['-g', '-gdwarf-4', '-U_FORTIFY_SOURCE', '-fno-lto', '-Wno-unknown-warning-option', '-Wno-tsan']

check_dep = dependency('', required: false)  # Not found, unless the library is built below.
wanted = get_option('check').require(
  host_machine.system() == 'linux' and cpp.sizeof('void*') == 8 and host_machine.cpu_family() == 'x86_64',
  error_message: 'it needs Linux on x86-64',
).require(get_option('b_sanitize') == 'none', error_message: 'it takes the place of a sanitizer')
if not (cpp.has_header('relacy/relacy.hpp', required: wanted) and
        cpp.has_header('gnu/libc-version.h', required: wanted) and
        cpp.has_header_symbol('version', '__GLIBCXX__', required: wanted))
  subdir_done()
endif

checker_sources = []
foreach line : fs.read('sources.txt').split('\n')
  if line.endswith('.cpp')
    checker_sources += files(line)
  endif
endforeach

joined = ['unity=on', 'unity_size=64', 'b_lto=false']
instrumented = static_library('instrumented',
  concurrent_sources, listed_sources['input'], platform_sources,
  cpp_args: library_args + instrumentation + [
    '-fsanitize=thread', '-include', meson.current_source_dir() / 'own_unit.hpp',
  ],
  include_directories: public_headers,
  override_options: joined + ['optimization=1'],
  build_by_default: false,
)
# Optimised whatever the build type: see ArenaAllocator.
check_lib = static_library('sluice-check', checker_sources,
  cpp_args: library_args + [
    '-U_FORTIFY_SOURCE', '-ftls-model=initial-exec',
    '-DSLUICE_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  ],
  include_directories: [public_headers, include_directories('..')],
  link_whole: instrumented,
  gnu_symbol_visibility: 'inlineshidden',
  override_options: joined + ['optimization=2'],
  build_by_default: not meson.is_subproject(),
  install: not meson.is_subproject(),
)

# Each schedule would otherwise bind the program's symbols anew. A plug-in needs the checker's.
check_link_args = ['-Wl,-z,now', '-Wl,--export-dynamic']
check_dep = declare_dependency(
  link_whole: check_lib,
  include_directories: public_headers,
  compile_args: ['-fsanitize=thread'] + instrumentation,
  link_args: check_link_args,
  dependencies: system_deps,
)
meson.override_dependency('sluice-check', check_dep)

if not meson.is_subproject()
  # One command may both compile and link. With -Wp it does not link ThreadSanitizer's own runtime.
  pkgconfig.generate(
    name: 'sluice-check',
    description: 'Runs a program under many schedules, with the weak memory of C++',
    libraries: check_link_args + [
      '-Wl,--whole-archive,${libdir}/libsluice-check.a,--no-whole-archive', '-pthread',
    ],
    extra_cflags: ['-Wp,-fsanitize=thread', '-pthread'] + instrumentation,
  )
endif
