# For add_subdirectory() and FetchContent: the libraries alone. The project's own build is meson.
cmake_minimum_required(VERSION 3.16...3.31)
project(sluice LANGUAGES CXX)  # A VERSION here would become that of a parent which has none.

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(SLUICE_RECORDS "Define sluice::records if zlib, ISA-L and protozero are found" ON)
option(SLUICE_CHECK "Define sluice::check if Relacy is found, on Linux and x86-64" ON)
option(SLUICE_PORTABLE "Use the portable back end even on Linux or Windows" OFF)
option(SLUICE_INSTALL "Install sluice and its CMake package" ${is_top_level})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  include/sluice/version.hpp src/sources.txt)

file(STRINGS include/sluice/version.hpp numbers REGEX "^#define SLUICE_VERSION_")
list(TRANSFORM numbers REPLACE "[^0-9]" "")
list(JOIN numbers "." version)
string(REGEX MATCH "^[0-9]+\\.[0-9]+" soversion "${version}")

file(STRINGS src/sources.txt entries REGEX "^[^#]")
foreach(entry IN LISTS entries)
  if(entry MATCHES "^\\[(.+)\\]")
    set(group sluice_${CMAKE_MATCH_1}_sources)
    set(${group} "")
  else()
    list(APPEND ${group} src/${entry})
  endif()
endforeach()

string(TOLOWER "${CMAKE_SYSTEM_NAME}" back_end)
if(SLUICE_PORTABLE OR NOT back_end MATCHES "^(linux|windows)$")
  set(back_end portable)
endif()

function(_sluice_library name alias)
  add_library(${name} ${ARGN})
  add_library(sluice::${alias} ALIAS ${name})
  set_target_properties(${name} PROPERTIES
    EXPORT_NAME ${alias}
    VERSION ${version}
    SOVERSION ${soversion}
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  target_compile_features(${name} PUBLIC cxx_std_20)
  # The libraries themselves have exceptions and RTTI, whatever the parent does without.
  if(MSVC)
    target_compile_options(${name} PRIVATE /EHsc /GR /wd4251 /wd4275)
  else()
    target_compile_options(${name} PRIVATE -fexceptions -frtti)
  endif()
endfunction()

find_package(Threads REQUIRED)
_sluice_library(sluice sluice ${sluice_concurrent_sources} ${sluice_input_sources}
  ${sluice_platform_sources} ${sluice_${back_end}_sources})
target_include_directories(sluice PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(sluice PUBLIC Threads::Threads)
if(back_end MATCHES "^windows$")
  target_link_libraries(sluice PRIVATE synchronization)
endif()
if(WIN32)
  set_target_properties(sluice PROPERTIES DEFINE_SYMBOL SLUICE_BUILDING_DLL)
endif()

if(CMAKE_CXX_COMPILER_ID MATCHES "Clang" AND NOT MSVC)
  # A check sees CMAKE_CXX_FLAGS by itself, but not what the parent gave to add_compile_options().
  get_directory_property(options COMPILE_OPTIONS)
  string(REGEX MATCH "-stdlib=[a-z+]+" stdlib "${options}")
  file(WRITE "${PROJECT_BINARY_DIR}/stop_token.cpp" "#include <stop_token>\nstd::stop_token token;\n")
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  try_compile(SLUICE_HAS_STOP_TOKEN "${PROJECT_BINARY_DIR}" "${PROJECT_BINARY_DIR}/stop_token.cpp"
    COMPILE_DEFINITIONS ${stdlib} CXX_STANDARD 20)
  if(NOT SLUICE_HAS_STOP_TOKEN)
    target_compile_options(sluice PUBLIC "$<$<COMPILE_LANGUAGE:CXX>:-fexperimental-library>")
  endif()
endif()

set(libraries sluice)
if(SLUICE_RECORDS AND UNIX)
  find_path(sluice_ZLIB_INCLUDE_DIR zlib.h)
  find_path(sluice_ISAL_INCLUDE_DIR isa-l/crc.h)
  find_path(sluice_PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
  find_library(sluice_ZLIB_LIBRARY z)
  find_library(sluice_ISAL_LIBRARY isal)
  mark_as_advanced(sluice_ZLIB_INCLUDE_DIR sluice_ISAL_INCLUDE_DIR sluice_PROTOZERO_INCLUDE_DIR
    sluice_ZLIB_LIBRARY sluice_ISAL_LIBRARY)
  set(headers ${sluice_ZLIB_INCLUDE_DIR} ${sluice_ISAL_INCLUDE_DIR} ${sluice_PROTOZERO_INCLUDE_DIR})
  if("${headers};${sluice_ZLIB_LIBRARY};${sluice_ISAL_LIBRARY}" MATCHES "NOTFOUND")
    message(STATUS "sluice: no sluice::records, which needs zlib, ISA-L and protozero")
  else()
    _sluice_library(sluice-records records
      ${sluice_records_decoding_sources} ${sluice_records_sources})
    target_include_directories(sluice-records SYSTEM PRIVATE ${headers})
    target_link_libraries(sluice-records
      PUBLIC sluice PRIVATE ${sluice_ZLIB_LIBRARY} ${sluice_ISAL_LIBRARY})
    list(APPEND libraries sluice-records)
  endif()
endif()

if(SLUICE_CHECK AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  include(verify/check/check.cmake)
endif()

if(SLUICE_INSTALL)
  include(packaging/install.cmake)
elseif(TARGET sluice-records)
  set_target_properties(sluice-records PROPERTIES EXCLUDE_FROM_ALL ON)  # Built if it is linked.
endif()
