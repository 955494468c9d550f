unit_tests += {'critical_section_test': files('critical_section_test.cpp')}
properties += files('critical_section_property.cpp')

foreach name, misuse : {
  'escaping_reference': ['a reference must not leave', '-DESCAPING_REFERENCE'],
  'write_to_const': ['or of const T& if it is const', '-DWRITE_TO_CONST'],
}
  test('guarded_rejects_' + name, expect_compile_error,
    args: [
      misuse[0], cpp.cmd_array(), '-std=c++20', misuse[1],
      '-I' + meson.project_source_root() / 'include', files('must_not_compile.cpp'),
    ],
    suite: 'unit',
    timeout: 180,
  )
endforeach
