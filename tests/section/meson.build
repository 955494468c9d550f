unit_tests += {'critical_section_test': files('critical_section_test.cpp')}
property_tests += {'critical_section_property': files('critical_section_property.cpp')}
