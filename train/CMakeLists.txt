# Options, statistics and a run's tables need no libtorch, so `score` does without it.
find_package(Eigen3 REQUIRED)
mri_library(statistics)
mri_share_header(mri_statistics)
target_include_directories(mri_statistics PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/models/include>")
target_link_libraries(mri_statistics PUBLIC mri::batching PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)
set(from_registries src/options/applicability.cpp src/options/defaults.cpp)
set(tables_of_runs src/run/config_files.cpp src/run/events.cpp src/run/exam_list.cpp src/run/history.cpp
  src/run/layout.cpp src/run/migrations.cpp src/run/model_metadata.cpp src/run/results.cpp src/targets/*_metadata.cpp)
mri_unit(mri_statistics statistics arranges FILES src/statistics/*.cpp EXCEPT src/statistics/format.cpp)
mri_unit(mri_statistics options waits FILES src/options/*.cpp src/inspect.cpp src/statistics/format.cpp ${tables_of_runs}
  EXCEPT ${from_registries})
if(MRI_WITH_TORCH AND MRI_WITH_TENSORBOARD)
  find_package(Crc32c REQUIRED)
  target_link_libraries(mri_statistics PRIVATE Crc32c::crc32c)
  mri_define(MRI_WITH_TENSORBOARD)
endif()

# `score --out` and a model's card need no libtorch either.
set(reporting src/targets/labels.cpp src/targets/masks.cpp src/targets/outcomes.cpp src/targets/table_parts.cpp
  src/targets/targets.cpp src/run/characteristics.cpp src/report/card.cpp src/report/checklist.cpp src/report/cohort.cpp
  src/report/outline.cpp src/report/shift.cpp src/report/table_report.cpp)
mri_unit(mri_statistics reporting waits FILES ${reporting})
mri_unit(mri_statistics pages waits FILES src/pages/*.cpp)
# The templates are compiled in, so that the program needs no file beside it.
foreach(file page.html page.css viewer.js table.html plot.svg forest.svg)
  file(READ src/pages/templates/${file} ${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/pages/templates/${file})
endforeach()
configure_file(src/pages/templates/templates.h.in generated/page_templates.h @ONLY)
find_path(MRI_INJA_INCLUDE_DIR inja/inja.hpp REQUIRED)
set_property(SOURCE "${unit}" APPEND PROPERTY COMPILE_OPTIONS
  "-isystem${MRI_INJA_INCLUDE_DIR};-isystem${CMAKE_CURRENT_BINARY_DIR}/generated")

if(NOT MRI_WITH_TORCH)
  install(FILES "${PROJECT_SOURCE_DIR}/models/include/mri/models/model_options.h"
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/mri/models)
  return()
endif()

mri_library(train)
target_link_libraries(mri_train PUBLIC mri::statistics mri::models PRIVATE mri::device)
set(without_tensors src/candidates/learning_text.cpp src/targets/introduction.cpp src/targets/network_text.cpp
  src/targets/training_traits.cpp)
set(with_tensors src/run/checkpoint.cpp src/run/model_file.cpp src/run/model_writer.cpp src/report/cases.cpp
  src/report/export.cpp src/report/report.cpp src/report/test_report.cpp)
mri_unit(mri_train step waits TORCH FILES src/step/*.cpp src/targets/*.cpp
  EXCEPT ${tables_of_runs} ${reporting} ${without_tensors})
mri_unit(mri_train fitting waits TORCH FILES src/fit.cpp src/profile.cpp src/candidates/*.cpp src/planning/*.cpp
  EXCEPT ${without_tensors})
mri_unit(mri_train inference waits TORCH FILES src/inference/*.cpp ${with_tensors})

# A target of its own, since each has just one precompiled header.
add_library(mri_run_files OBJECT)
mri_share_header(mri_run_files)
target_link_libraries(mri_run_files PRIVATE mri::statistics mri::models mri_internal)
target_sources(mri_train PRIVATE $<TARGET_OBJECTS:mri_run_files>)
mri_unit(mri_run_files run waits FILES ${from_registries} ${without_tensors} src/report/*.cpp src/run/*.cpp
  EXCEPT ${with_tensors} ${tables_of_runs} ${reporting})
