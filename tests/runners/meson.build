unit_tests += {'runners_test': files('coordinator_test.cpp', 'queue_runner_test.cpp')}
properties += files('runners_property.cpp')
