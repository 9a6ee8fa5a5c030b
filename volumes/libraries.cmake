# The small libraries behind src/support and workbooks. One that is not found is built out.
target_sources(mri_volumes PRIVATE
  src/support/encoding.cpp src/support/letter_case.cpp src/support/sha256.cpp src/support/zip.cpp)

# Links mri_found::<name> and defines the option for our sources, or else turns the option off.
macro(mri_use_if_found option name header)
  if(${option})
    mri_import(${name} ${header})
    if(TARGET mri_found::${name})
      target_link_libraries(mri_volumes PRIVATE mri_found::${name})
      target_compile_definitions(mri_volumes PRIVATE ${option})
    else()
      message(STATUS "lib${name} was not found, so ${option} is off")
      set(${option} OFF)
      set(${option} OFF PARENT_SCOPE)
    endif()
  endif()
endmacro()

mri_use_if_found(MRI_WITH_ZIP zip zip.h)
if(NOT MRI_WITH_ZIP)
  set(MRI_WITH_XLSX OFF)
  set(MRI_WITH_XLSX OFF PARENT_SCOPE)
endif()
mri_use_if_found(MRI_WITH_XLSX expat expat.h)
mri_use_if_found(MRI_WITH_UTF8PROC utf8proc utf8proc.h)

# glibc has iconv, but where GNU's library is installed, its header takes the place of glibc's.
mri_import(iconv iconv.h)
if(TARGET mri_found::iconv)
  target_link_libraries(mri_volumes PRIVATE mri_found::iconv)
  set(MRI_WITH_LIBICONV ON PARENT_SCOPE)
endif()

find_package(OpenSSL COMPONENTS Crypto)
if(OpenSSL_FOUND)
  target_link_libraries(mri_volumes PRIVATE OpenSSL::Crypto)
  target_compile_definitions(mri_volumes PRIVATE MRI_WITH_OPENSSL)
  set(MRI_WITH_OPENSSL ON PARENT_SCOPE)
endif()
