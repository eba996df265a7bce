# Gives pinc::pinc (shared), pinc::static, the launcher pinc::command, and pinc::fortran if it is there.
get_filename_component(_pinc_lib "${CMAKE_CURRENT_LIST_DIR}/../.." REALPATH)
get_filename_component(_pinc_prefix "${_pinc_lib}/@UP@" ABSOLUTE)
if(NOT TARGET pinc::pinc)
  include("${CMAKE_CURRENT_LIST_DIR}/pincTargets.cmake")
endif()
unset(_pinc_lib)
unset(_pinc_prefix)
