mri_library(train
  src/host.cpp src/options.cpp src/schedule.cpp src/summary.cpp
  src/run/predictions.cpp src/statistics/auc_interval.cpp)
target_link_libraries(mri_train PUBLIC mri::models)
mri_use_torch(mri_train
  src/fit.cpp src/hardware.cpp src/pass.cpp src/predict.cpp src/profile.cpp src/trainer.cpp
  src/metrics/auc.cpp src/run/model_file.cpp src/run/run_folder.cpp
  src/step/learner.cpp src/step/memory.cpp src/step/optimizer.cpp src/step/replay.cpp)
