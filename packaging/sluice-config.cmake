# find_package(sluice [VERSION] [COMPONENTS records]) defines sluice::sluice and, if that library
# was built, sluice::records.

include(CMakeFindDependencyMacro)
find_dependency(Threads)

set(_sluice_why_no_records "sluice was built without it")
include("${CMAKE_CURRENT_LIST_DIR}/sluice-targets.cmake")
set(sluice_records_FOUND FALSE)
if(TARGET sluice::records)
  set(sluice_records_FOUND TRUE)
endif()

foreach(_sluice_part IN LISTS sluice_FIND_COMPONENTS)
  if(sluice_FIND_REQUIRED_${_sluice_part} AND NOT TARGET sluice::${_sluice_part})
    set(sluice_FOUND FALSE)
    set(sluice_NOT_FOUND_MESSAGE "sluice has no component '${_sluice_part}'")
    if(_sluice_part STREQUAL "records")
      string(APPEND sluice_NOT_FOUND_MESSAGE ": ${_sluice_why_no_records}")
    endif()
  endif()
endforeach()
unset(_sluice_why_no_records)
