unit_tests += {'input_test': files('input_test.cpp')}
