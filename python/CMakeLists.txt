find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# Our warnings are not for nanobind's own sources.
get_directory_property(our_options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN mri_train)
target_compile_options(_core PRIVATE ${our_options})
mri_unit(_core python waits ALONE FILES src/*.cpp)
target_link_libraries(_core PRIVATE mri_data_commands)
set_target_properties(_core PROPERTIES MRI_WITHOUT_TORCH ON)
# Another module may hold other versions of the same libraries.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY mri_train INSTALL_RPATH_USE_LINK_PATH ON)

if(SKBUILD)
  install(TARGETS _core DESTINATION mri_train COMPONENT python)
  if(MRI_WITH_DCMTK)
    find_package(DCMTK CONFIG REQUIRED)
    file(GLOB data "${DCMTK_DIR}/../../../share/dcmtk*")
    install(FILES "${data}/dicom.dic" "${data}/private.dic" DESTINATION mri_train/dcmtk COMPONENT python)
    install(DIRECTORY "${data}/csmapper" "${data}/esdb" DESTINATION mri_train/dcmtk COMPONENT python)
  endif()
else()
  # So that this folder of the build, on PYTHONPATH, is the whole package.
  file(GLOB sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS mri_train/*.py mri_train/*.pyi mri_train/torch)
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/mri_train")
  foreach(source IN LISTS sources)
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${source}" "${CMAKE_CURRENT_BINARY_DIR}/${source}" SYMBOLIC)
  endforeach()
endif()
