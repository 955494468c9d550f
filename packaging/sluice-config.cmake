# find_package(sluice [VERSION] [COMPONENTS records check]) defines sluice::sluice and, if those
# libraries were built, sluice::records and sluice::check.

include(CMakeFindDependencyMacro)
find_dependency(Threads)

set(_sluice_why_no_records "sluice was built without it")
include("${CMAKE_CURRENT_LIST_DIR}/sluice-targets.cmake")
foreach(_sluice_part records check)
  set(sluice_${_sluice_part}_FOUND FALSE)
  if(TARGET sluice::${_sluice_part})
    set(sluice_${_sluice_part}_FOUND TRUE)
  endif()
endforeach()

foreach(_sluice_part IN LISTS sluice_FIND_COMPONENTS)
  if(sluice_FIND_REQUIRED_${_sluice_part} AND NOT TARGET sluice::${_sluice_part})
    set(sluice_FOUND FALSE)
    set(sluice_NOT_FOUND_MESSAGE "sluice has no component '${_sluice_part}'")
    if(_sluice_part STREQUAL "records")
      string(APPEND sluice_NOT_FOUND_MESSAGE ": ${_sluice_why_no_records}")
    elseif(_sluice_part STREQUAL "check")
      string(APPEND sluice_NOT_FOUND_MESSAGE ": sluice was built without it")
    endif()
  endif()
endforeach()
unset(_sluice_why_no_records)
