# sluice::check, as meson.build beside this file builds and explains it.

set(here "${CMAKE_CURRENT_LIST_DIR}")
find_path(sluice_RELACY_INCLUDE_DIR relacy/relacy.hpp)
mark_as_advanced(sluice_RELACY_INCLUDE_DIR)
file(WRITE "${PROJECT_BINARY_DIR}/can_check.cpp" [[
#include <cstdlib>
#if !defined(__x86_64__) || !defined(__LP64__) || !defined(__GLIBC__) || !defined(__GLIBCXX__)
#error
#endif
]])
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
try_compile(SLUICE_CAN_CHECK "${PROJECT_BINARY_DIR}" "${PROJECT_BINARY_DIR}/can_check.cpp"
  COMPILE_DEFINITIONS ${stdlib})
if(NOT sluice_RELACY_INCLUDE_DIR OR NOT SLUICE_CAN_CHECK)
  message(STATUS "sluice: no sluice::check, which needs Relacy, x86-64, glibc and libstdc++")
  return()
endif()

set(instrumentation
  -fsanitize=thread -g -gdwarf-4 -U_FORTIFY_SOURCE -fno-lto -Wno-unknown-warning-option -Wno-tsan)
set(own_flags -fexceptions -frtti -fno-sanitize=all -fno-lto)

add_library(sluice-instrumented OBJECT EXCLUDE_FROM_ALL ${sluice_concurrent_sources}
  ${sluice_input_sources} ${sluice_platform_sources} ${sluice_${back_end}_sources})
target_compile_features(sluice-instrumented PRIVATE cxx_std_20)
target_include_directories(sluice-instrumented PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_compile_options(sluice-instrumented PRIVATE
  -O1 ${own_flags} ${instrumentation} "-include${here}/own_unit.hpp")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${here}/sources.txt")
file(STRINGS "${here}/sources.txt" checker_sources REGEX "^[^#]")
list(TRANSFORM checker_sources PREPEND "${here}/")
add_library(sluice-check STATIC ${checker_sources} $<TARGET_OBJECTS:sluice-instrumented>)
add_library(sluice::check ALIAS sluice-check)
set_target_properties(sluice-instrumented sluice-check PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  INTERPROCEDURAL_OPTIMIZATION OFF
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0)
set_target_properties(sluice-check PROPERTIES
  EXPORT_NAME check
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
target_compile_features(sluice-check PUBLIC cxx_std_20)
target_compile_definitions(sluice-check PRIVATE "SLUICE_SOURCE_ROOT=\"${PROJECT_SOURCE_DIR}\"")
target_compile_options(sluice-check
  PRIVATE -O2 ${own_flags} -U_FORTIFY_SOURCE -ftls-model=initial-exec
  INTERFACE ${instrumentation})
target_include_directories(sluice-check
  PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  PRIVATE "${here}/..")
target_include_directories(sluice-check SYSTEM PRIVATE "${sluice_RELACY_INCLUDE_DIR}")
# Ahead of every library, so that its instrumented copy of sluice wins over an ordinary one.
target_link_options(sluice-check INTERFACE
  "LINKER:-z,now,--export-dynamic,--whole-archive,$<TARGET_FILE:sluice::check>,--no-whole-archive")
target_link_libraries(sluice-check PUBLIC Threads::Threads)

if(SLUICE_INSTALL)
  list(APPEND libraries sluice-check)
else()
  set_target_properties(sluice-check PROPERTIES EXCLUDE_FROM_ALL ON)  # Built if it is linked.
endif()
