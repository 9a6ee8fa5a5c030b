# The training step, and the hardware that it runs on.
mri_use_torch(mri_train
  src/hardware.cpp src/pass.cpp src/profile.cpp src/trainer.cpp
  src/step/filler.cpp src/step/learner.cpp src/step/memory.cpp src/step/optimizer.cpp src/step/replay.cpp
  src/step/trial.cpp)
