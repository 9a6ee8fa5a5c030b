# Those that Python's module has too. Objects, since a linker would drop a command that nothing names.
add_library(mri_data_commands OBJECT)
mri_share_header(mri_data_commands)
target_link_libraries(mri_data_commands PUBLIC mri::statistics mri_internal)
mri_unit(mri_data_commands data_commands waits FILES command.cpp failures.cpp gather.cpp inspect.cpp measure.cpp score.cpp synth.cpp)

if(SKBUILD AND MRI_WITH_PYTHON)
  return()
endif()

# Objects, so that a test can link the same commands with parts of its own.
find_package(CLI11 REQUIRED)
add_library(mri_commands OBJECT)
target_link_libraries(mri_commands PUBLIC mri::statistics mri_internal PRIVATE CLI11::CLI11)
target_sources(mri_commands INTERFACE $<TARGET_OBJECTS:mri_data_commands>)
set(commands main.cpp event_log.cpp cache.cpp convert.cpp)
if(MRI_WITH_TORCH)
  list(APPEND commands evaluate.cpp export.cpp fit.cpp predict.cpp report.cpp)
  target_link_libraries(mri_commands PUBLIC mri::train)
endif()
mri_unit(mri_commands commands waits ALONE FILES ${commands})

add_executable(mri-train)
target_link_libraries(mri-train PRIVATE mri_commands)
if(SKBUILD)
  set_target_properties(mri-train PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS mri-train DESTINATION mri_train_program COMPONENT program)
endif()

if(MRI_WITH_TORCH AND MRI_BUILD_TESTS)
  add_subdirectory(samples)
endif()
