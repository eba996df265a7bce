# Gives pinc::pinc (shared), pinc::static, and the launcher pinc::command.
get_filename_component(_pinc_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET pinc::pinc)
  add_library(pinc::pinc SHARED IMPORTED)
  set_target_properties(pinc::pinc PROPERTIES
    IMPORTED_LOCATION "${_pinc_prefix}/lib/libpinc.so.0"
    IMPORTED_SONAME libpinc.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_pinc_prefix}/include")

  add_library(pinc::static STATIC IMPORTED)
  set_target_properties(pinc::static PROPERTIES
    IMPORTED_LOCATION "${_pinc_prefix}/lib/libpinc.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_pinc_prefix}/include"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m")

  add_executable(pinc::command IMPORTED)
  set_target_properties(pinc::command PROPERTIES IMPORTED_LOCATION "${_pinc_prefix}/bin/pinc")
endif()

unset(_pinc_prefix)
