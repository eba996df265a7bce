# The targets of a pinc that is, or will be, in _pinc_prefix and _pinc_lib.
add_library(pinc::pinc SHARED IMPORTED ${_pinc_scope})
set_target_properties(pinc::pinc PROPERTIES
  IMPORTED_LOCATION "${_pinc_lib}/libpinc.so.0"
  IMPORTED_SONAME libpinc.so.0
  INTERFACE_INCLUDE_DIRECTORIES "${_pinc_prefix}/include")

add_library(pinc::static STATIC IMPORTED ${_pinc_scope})
set_target_properties(pinc::static PROPERTIES
  IMPORTED_LOCATION "${_pinc_lib}/libpinc.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_pinc_prefix}/include"
  INTERFACE_LINK_LIBRARIES "pthread;dl;m")

if(_pinc_fortran OR EXISTS "${_pinc_lib}/libpinc-fortran.so.0")
  add_library(pinc::fortran SHARED IMPORTED ${_pinc_scope})
  set_target_properties(pinc::fortran PROPERTIES
    IMPORTED_LOCATION "${_pinc_lib}/libpinc-fortran.so.0"
    IMPORTED_SONAME libpinc-fortran.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_pinc_prefix}/include/pinc-fortran"
    INTERFACE_LINK_LIBRARIES pinc::pinc)
endif()

add_executable(pinc::command IMPORTED ${_pinc_scope})
set_target_properties(pinc::command PROPERTIES IMPORTED_LOCATION "${_pinc_prefix}/bin/pinc")
