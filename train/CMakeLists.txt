mri_library(train src/report/page.cpp src/run/events.cpp src/team/team.cpp)
target_link_libraries(mri_train PUBLIC mri::models)
mri_compile_together(mri_train
  src/defaults.cpp src/fairness.cpp src/host.cpp src/options.cpp src/schedule.cpp src/summary.cpp)
mri_compile_together(mri_train
  src/report/baselines.cpp src/report/data_summary.cpp src/report/learning.cpp src/report/methods.cpp
  src/report/plot.cpp src/report/result_plots.cpp src/report/result_tables.cpp)
mri_compile_together(mri_train
  src/run/exam_list.cpp src/run/history.cpp src/run/known_exams.cpp src/run/layout.cpp src/run/origin.cpp
  src/run/read_predictions.cpp src/run/results.cpp src/run/run_folder.cpp src/run/scan_summary.cpp
  src/run/write_predictions.cpp src/task/calibration_metadata.cpp)
mri_compile_together(mri_train
  src/statistics/area.cpp src/statistics/calibration.cpp src/statistics/caveats.cpp src/statistics/class_labels.cpp
  src/statistics/compare.cpp src/statistics/curves.cpp src/statistics/dice.cpp src/statistics/format.cpp
  src/statistics/intervals.cpp src/statistics/ranking.cpp src/statistics/score.cpp src/statistics/score_classes.cpp
  src/statistics/scored_table.cpp src/statistics/thresholds.cpp src/statistics/validation.cpp)
find_package(Eigen3 REQUIRED)
target_link_libraries(mri_train PRIVATE $<BUILD_LOCAL_INTERFACE:Eigen3::Eigen>)
include(step.cmake)
mri_use_torch(mri_train
  src/course.cpp src/features.cpp src/fit.cpp src/run/checkpoint.cpp src/run/model_file.cpp src/run/model_writer.cpp
  src/metrics/auc.cpp src/task/classification.cpp src/task/components.cpp src/task/segmentation.cpp src/task/task.cpp)
mri_use_torch(mri_train
  src/inference.cpp src/predict.cpp src/segment.cpp src/explain/evidence.cpp src/explain/explain.cpp
  src/explain/pictures.cpp src/report/cases.cpp src/report/report.cpp)

# The report's templates are compiled in, so that the program needs no file beside it.
foreach(file page.html table.html plot.svg)
  cmake_path(GET file STEM name)
  file(READ src/report/templates/${file} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/report/templates/${file})
endforeach()
configure_file(src/report/templates/templates.h.in generated/report_templates.h @ONLY)
find_path(MRI_INJA_INCLUDE_DIR inja/inja.hpp REQUIRED)
set_source_files_properties(src/report/page.cpp PROPERTIES
  COMPILE_OPTIONS "-O1;-isystem${MRI_INJA_INCLUDE_DIR};-isystem${CMAKE_CURRENT_BINARY_DIR}/generated")

if(MRI_WITH_MPI)
  mri_import(mpi mpi.h REQUIRED)
  target_link_libraries(mri_train PRIVATE mri_found::mpi)
  set_source_files_properties(src/team/team.cpp PROPERTIES COMPILE_DEFINITIONS MRI_WITH_MPI)
endif()
if(MRI_WITH_TENSORBOARD)
  find_package(Crc32c REQUIRED)
  target_link_libraries(mri_train PRIVATE Crc32c::crc32c)
  set_source_files_properties(src/run/events.cpp PROPERTIES COMPILE_DEFINITIONS MRI_WITH_TENSORBOARD)
endif()
