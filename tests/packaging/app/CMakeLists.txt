# Names neither a C++ standard nor threads: the targets must bring them.
cmake_minimum_required(VERSION 3.21)
project(app CXX)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

find_package(sluice 999 QUIET)
if(sluice_FOUND)
  message(FATAL_ERROR "a request for a later version was accepted")
endif()
find_package(sluice QUIET COMPONENTS unheard_of)
if(sluice_FOUND)
  message(FATAL_ERROR "a request for an unknown component was accepted")
endif()
find_package(sluice 0.1 REQUIRED COMPONENTS records)

add_executable(queues queues.cpp)
target_link_libraries(queues PRIVATE sluice::sluice)

add_executable(records records.cpp)
target_link_libraries(records PRIVATE sluice::records)

get_target_property(kind sluice::sluice TYPE)
if(kind STREQUAL "SHARED_LIBRARY")
  set_target_properties(queues records PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
  install(TARGETS queues records RUNTIME DESTINATION bin)
  install(IMPORTED_RUNTIME_ARTIFACTS sluice::sluice sluice::records LIBRARY DESTINATION lib)
endif()
