project('checked', 'cpp', default_options: ['cpp_std=c++20'])
executable('readme', 'readme.cpp', dependencies: dependency('sluice-check'))
