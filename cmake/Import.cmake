# Declares mri_found::<name> for a library whose package has no CMake files to rely on. The installed package uses it too.
function(mri_import name header)
  find_library(MRI_${name}_LIBRARY ${name} ${ARGN})
  find_path(MRI_${name}_INCLUDE_DIR ${header} ${ARGN})
  if(MRI_${name}_LIBRARY AND MRI_${name}_INCLUDE_DIR AND NOT TARGET mri_found::${name})
    add_library(mri_found::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(mri_found::${name} PROPERTIES
      IMPORTED_LOCATION "${MRI_${name}_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${MRI_${name}_INCLUDE_DIR}")
  endif()
endfunction()
