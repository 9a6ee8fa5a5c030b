# Options, statistics and a run's tables need no libtorch, so `score` does without it.
find_package(Eigen3 REQUIRED)
mri_library(statistics)
mri_share_header(mri_statistics)
target_include_directories(mri_statistics PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/models/include>")
target_link_libraries(mri_statistics PUBLIC mri::batching PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)
mri_unit(mri_statistics statistics arranges FILES src/statistics/*.cpp EXCEPT src/statistics/format.cpp)

# What `score --out`, `inspect` and a model's card need besides.
set(from_registries src/options/applicability.cpp src/options/defaults.cpp)
set(without_torch src/inspect.cpp
  src/run/characteristics.cpp src/run/config_files.cpp src/run/events.cpp src/run/exam_list.cpp src/run/history.cpp
  src/run/layout.cpp src/run/migrations.cpp src/run/model_metadata.cpp src/run/results.cpp
  src/targets/*_metadata.cpp src/targets/labels.cpp src/targets/masks.cpp src/targets/outcomes.cpp
  src/targets/table_parts.cpp src/targets/targets.cpp
  src/report/card.cpp src/report/checklist.cpp src/report/cohort.cpp src/report/outline.cpp src/report/shift.cpp
  src/report/table_report.cpp)
mri_unit(mri_statistics reporting waits FILES src/options/*.cpp src/pages/*.cpp src/statistics/format.cpp ${without_torch}
  EXCEPT ${from_registries})
if(MRI_WITH_TORCH AND MRI_WITH_TENSORBOARD)
  find_package(Crc32c REQUIRED)
  target_link_libraries(mri_statistics PRIVATE Crc32c::crc32c)
  mri_define(MRI_WITH_TENSORBOARD)
endif()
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
mri_unit(mri_train train waits TORCH FILES src/*.cpp src/candidates/*.cpp src/inference/*.cpp src/planning/*.cpp
  src/report/*.cpp src/run/*.cpp src/step/*.cpp src/targets/*.cpp ${from_registries} EXCEPT ${without_torch})
