unit_tests += {'linearizability_test': files('linearizability_test.cpp')}
