# Declares mri_unit() and its helpers, which decide how long a build takes.

# Optimising takes most of a compile, so each unit says how much it needs.
set(MRI_LEVEL_computes "$<$<CONFIG:Release>:-O3>") # loops over voxels
set(MRI_LEVEL_arranges "$<$<CONFIG:Release>:-O1>") # runs for each layer, file or row
set(MRI_LEVEL_waits "$<$<CONFIG:Release>:-Og>")    # leaves the work to others; compiles no slower than -O0

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # At -Og it misreads std::optional.
  list(APPEND MRI_LEVEL_waits -Wno-maybe-uninitialized)
  # The first lets ccache see a precompiled header. The second spares it collecting its garbage below 1 GB.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fpch-preprocess;--param=ggc-min-heapsize=1000000>")
endif()

# Gives a target the precompiled header of the standard library and fmt, which mri_base makes.
function(mri_share_header target)
  set_target_properties(${target} PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM mri_base)
endfunction()

# mri_unit(TARGET NAME LEVEL [TORCH] FILES pattern... [EXCEPT pattern...])
#
# Adds files to a target as one unit, since most of a small file's compile time goes on the same few templates. Their
# file-local names must differ. With TORCH, the unit gets libtorch's precompiled header, which mri_device makes. With
# ALONE, or if it computes, it gets none. Sets `unit` to its path.
function(mri_unit target name level)
  cmake_parse_arguments(PARSE_ARGV 3 own "TORCH;ALONE" "" "FILES;EXCEPT")
  # By their path from the root, so that ccache can serve another checkout.
  file(GLOB lines RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS ${own_FILES})
  if(own_EXCEPT)
    file(GLOB left_out RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS ${own_EXCEPT})
    list(REMOVE_ITEM lines ${left_out})
  endif()
  list(TRANSFORM lines REPLACE ".+" "#include \"\\0\"  // NOLINT(bugprone-suspicious-include)\n")
  string(JOIN "" content ${lines})
  set(file "${CMAKE_CURRENT_BINARY_DIR}/units/${name}.cpp")
  file(CONFIGURE OUTPUT "${file}" CONTENT "${content}" @ONLY)
  target_sources(${target} PRIVATE "${file}")
  set_source_files_properties("${file}" PROPERTIES COMPILE_OPTIONS "${MRI_LEVEL_${level}}")
  if(own_TORCH)
    # libtorch loads wherever it is linked, needed or not, so a target that calls none of this unit can opt out.
    target_link_libraries(${target} PUBLIC $<$<NOT:$<BOOL:$<TARGET_PROPERTY:MRI_WITHOUT_TORCH>>>:torch> PRIVATE OpenMP::OpenMP_CXX)
    if(NOT target STREQUAL "mri_device")
      set_target_properties(${target} PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM mri_device)
    endif()
  elseif(own_ALONE OR level STREQUAL "computes")
    set_source_files_properties("${file}" PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  endif()
  set(unit "${file}" PARENT_SCOPE)
endfunction()

# Defines a macro for the last unit alone. One that a precompiled header saw would bind all who share that.
function(mri_define name)
  set_property(SOURCE "${unit}" APPEND PROPERTY COMPILE_DEFINITIONS ${name})
endfunction()
