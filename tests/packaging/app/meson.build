# An older standard and fatal warnings, neither of which may reach sluice's own build.
project('app', 'cpp', default_options: ['cpp_std=c++17', 'werror=true'])

foreach name, library : {'queues': 'sluice', 'records': 'sluice-records'}
  executable(name, name + '.cpp',
    dependencies: dependency(library),
    override_options: ['cpp_std=c++20'],
  )
endforeach
