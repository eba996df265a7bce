# Gives pinc::pinc (shared), pinc::static, the launcher pinc::command, and pinc::fortran if it is there.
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

  if(EXISTS "${_pinc_prefix}/lib/libpinc-fortran.so.0")
    add_library(pinc::fortran SHARED IMPORTED)
    set_target_properties(pinc::fortran PROPERTIES
      IMPORTED_LOCATION "${_pinc_prefix}/lib/libpinc-fortran.so.0"
      IMPORTED_SONAME libpinc-fortran.so.0
      INTERFACE_INCLUDE_DIRECTORIES "${_pinc_prefix}/include/pinc-fortran"
      INTERFACE_LINK_LIBRARIES pinc::pinc)
  endif()

  add_executable(pinc::command IMPORTED)
  set_target_properties(pinc::command PROPERTIES IMPORTED_LOCATION "${_pinc_prefix}/bin/pinc")
endif()

unset(_pinc_prefix)
