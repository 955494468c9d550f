unit_tests += {'runners_test': files('coordinator_test.cpp', 'queue_runner_test.cpp')}
property_tests += {'runners_property': files('runners_property.cpp')}
