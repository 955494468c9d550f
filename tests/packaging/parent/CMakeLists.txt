# A project that builds sluice from source: fetched from the git URL in REPOSITORY, or else as a
# subdirectory. It names no C++ standard that would do, and no threads.
cmake_minimum_required(VERSION 3.16)
project(parent CXX)
include(FetchContent)
enable_testing()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")  # A DLL must lie beside its program.
add_compile_options(${OPTIONS})
add_link_options(${OPTIONS})

function(describe_settings result)
  get_cmake_property(names VARIABLES)
  list(FILTER names INCLUDE REGEX "^(BUILD_|CMAKE_(BUILD|C_|CXX_|INSTALL|POSITION|PROJECT|.*_FLAGS))")
  foreach(name IN LISTS names)
    string(APPEND text "${name}=${${name}}\n")
  endforeach()
  get_directory_property(options COMPILE_OPTIONS)
  set(${result} "${text}${options}" PARENT_SCOPE)
endfunction()

describe_settings(before)
if(REPOSITORY)
  FetchContent_Declare(sluice GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
  FetchContent_MakeAvailable(sluice)
else()
  add_subdirectory(../../.. sluice)
endif()
describe_settings(after)
if(NOT SLUICE_INSTALL AND NOT before STREQUAL after)  # Installing brings GNUInstallDirs.
  message(FATAL_ERROR "sluice changed its parent's settings from\n${before}\nto\n${after}")
endif()

file(READ "${sluice_SOURCE_DIR}/README.md" readme)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${readme}")
file(WRITE "${PROJECT_BINARY_DIR}/readme.cpp" "${CMAKE_MATCH_1}")
add_executable(readme "${PROJECT_BINARY_DIR}/readme.cpp")
target_link_libraries(readme PRIVATE sluice::sluice)
add_test(NAME readme COMMAND readme)
set_tests_properties(readme PROPERTIES PASS_REGULAR_EXPRESSION "^500000500000")

if(CMAKE_CXX_FLAGS MATCHES "-fno-exceptions")
  return()
endif()

add_executable(queues ../app/queues.cpp)
target_link_libraries(queues PRIVATE sluice::sluice)
add_test(NAME queues COMMAND queues)

if(WITH_RECORDS)
  add_executable(records ../app/records.cpp)
  target_link_libraries(records PRIVATE sluice::records)
  add_test(NAME records COMMAND records sample.gz)
endif()
