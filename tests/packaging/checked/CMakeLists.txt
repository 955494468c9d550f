cmake_minimum_required(VERSION 3.16)
project(checked CXX)

if(SLUICE_SOURCE)
  add_subdirectory("${SLUICE_SOURCE}" sluice)
else()
  find_package(sluice REQUIRED COMPONENTS check)
endif()

# As when the code under test already links sluice.
add_executable(readme readme.cpp)
target_link_libraries(readme PRIVATE sluice::sluice sluice::check)
