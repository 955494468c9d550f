unit_tests += {'input_test': files(
  'bytes_test.cpp', 'defaults_test.cpp', 'ending_test.cpp', 'input_test.cpp', 'ordered_test.cpp',
)}
