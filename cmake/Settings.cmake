# Compiler settings shared by every target, mri_library() and mri_use_if_found().

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

find_program(MRI_CCACHE ccache)
if(MRI_CCACHE)
  # The sloppiness lets ccache work with a precompiled header, and base_dir across checkouts. Its depend mode spares
  # a first build the preprocessing of every file twice.
  set(CMAKE_CXX_COMPILER_LAUNCHER "${MRI_CCACHE}" "base_dir=${PROJECT_SOURCE_DIR}" depend_mode=true
      sloppiness=pch_defines,time_macros,include_file_mtime,include_file_ctime)
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>")
# So that the libraries can go into a shared one, as Python's module is. As a flag, since programs must have the same
# one as the precompiled headers that they share.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fPIC;-fno-semantic-interposition>")
# GCC 12 sees an overlap that is not there in "text" + std::string (its bug 105651).
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>")
endif()
if(MRI_WARNINGS_AS_ERRORS)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>")
endif()
# Libraries that a package drags in and we never call would only slow the start.
add_link_options(LINKER:--as-needed)
if(MRI_SANITIZE)
  add_compile_options(-fsanitize=${MRI_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${MRI_SANITIZE})
endif()

include(GNUInstallDirs)
include("${CMAKE_CURRENT_LIST_DIR}/Import.cmake")
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# Headers that are no promise to users are included by their path from the root: "base/internal/files.h".
add_library(mri_internal INTERFACE)
target_include_directories(mri_internal INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
target_compile_definitions(mri_internal INTERFACE $<BUILD_INTERFACE:MRI_VERSION="${PROJECT_VERSION}">)
target_link_libraries(mri_internal INTERFACE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> Threads::Threads)
install(TARGETS mri_internal EXPORT mri)

# Declares mri::<name> for the current folder.
function(mri_library name)
  add_library(mri_${name} STATIC ${ARGN})
  add_library(mri::${name} ALIAS mri_${name})
  target_compile_features(mri_${name} PUBLIC cxx_std_20)
  set_target_properties(mri_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS mri_${name} EXPORT mri INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/include")
    target_include_directories(mri_${name} PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
    install(DIRECTORY include/ TYPE INCLUDE)
  endif()
  target_link_libraries(mri_${name} PRIVATE mri_internal)
endfunction()

# Links mri_found::<name> and defines the option for the last unit, or else turns the option off.
macro(mri_use_if_found target option name header)
  if(${option})
    mri_import(${name} ${header})
    if(TARGET mri_found::${name})
      target_link_libraries(${target} PRIVATE mri_found::${name})
      mri_define(${option})
    else()
      message(STATUS "lib${name} was not found, so ${option} is off")
      set(${option} OFF)
      set(${option} OFF PARENT_SCOPE)
    endif()
  endif()
endmacro()
