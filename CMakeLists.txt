# For FetchContent and add_subdirectory. It gives the targets of an installed pinc: pinc::pinc,
# pinc::static, pinc::command, and pinc::fortran if the project has enabled Fortran. It needs cargo.
cmake_minimum_required(VERSION 3.15)
file(STRINGS Cargo.toml pinc_version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" pinc_version "${pinc_version}")
project(pinc VERSION ${pinc_version} LANGUAGES C)
include(GNUInstallDirs)

find_program(PINC_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
if(NOT PINC_CARGO)
  message(FATAL_ERROR "pinc is built with cargo, which was not found; see https://rustup.rs")
endif()
get_filename_component(cargo_folder "${PINC_CARGO}" DIRECTORY)

set(_pinc_prefix "${PROJECT_BINARY_DIR}/prefix")
set(_pinc_lib "${_pinc_prefix}/${CMAKE_INSTALL_LIBDIR}")
set(products "${_pinc_prefix}/bin/pinc" "${_pinc_lib}/libpinc.so.0" "${_pinc_lib}/libpinc.a")
set(_pinc_fortran "")
if(CMAKE_Fortran_COMPILER_LOADED)
  set(_pinc_fortran "${CMAKE_Fortran_COMPILER}")
  list(APPEND products "${_pinc_lib}/libpinc-fortran.so.0")
endif()
file(MAKE_DIRECTORY "${_pinc_prefix}/include/pinc-fortran")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS pinc-*/src/*.rs pinc-ffi/generated/* include/* fortran/src/*)

add_custom_command(OUTPUT ${products}
  COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS "PATH=${cargo_folder}:$ENV{PATH}"
    "CARGO_TARGET_DIR=${PROJECT_BINARY_DIR}/cargo" make -C "${PROJECT_SOURCE_DIR}" install DESTDIR=
    "PREFIX=${_pinc_prefix}" "LIBDIR=${CMAKE_INSTALL_LIBDIR}" "CC=${CMAKE_C_COMPILER}" "FC=${_pinc_fortran}"
  DEPENDS Cargo.lock ${sources}
  COMMENT "Building pinc with cargo"
  USES_TERMINAL VERBATIM)
add_custom_target(pinc_build ALL DEPENDS ${products})

set(_pinc_scope GLOBAL)
include(pinc-ffi/package/pincTargets.cmake)
foreach(target pinc static command fortran)
  if(TARGET pinc::${target})
    add_dependencies(pinc::${target} pinc_build)
  endif()
endforeach()
install(DIRECTORY "${_pinc_prefix}/" DESTINATION . USE_SOURCE_PERMISSIONS)
