# shellcheck shell=bash
# Building on a machine with no network, which has only nvcc, CMake, ninja and PyTorch's wheel. Sourced by ./run.

bundle=${root:?}/.offline

# Copies the header-only dependencies, zlib, the default weights and any real scans to a folder that travels with the
# checkout.
make_bundle() {
  ensure_environment cpu common cpu
  local from=${environments:?}/cpu
  rm -rf "$bundle"
  mkdir -p "$bundle/include/boost" "$bundle/lib"
  cp -RL "$from"/include/{CLI,eigen3/Eigen,fmt,inja,nlohmann,toml++,xxhash.h,zconf.h,zlib.h} "$bundle/include"
  cp -RL "$from/include/boost/math" "$bundle/include/boost"
  cp -L "$from/lib/libz.a" "$bundle/lib"
  # Packed, they take a tenth of the room. CMake is the one archiver that the other machine is sure to have.
  (cd "$bundle" && inside cpu cmake -E tar cJf dependencies.tar.xz include lib && rm -r include lib)
  python_tool python "$root/tests/gpu/halve_weights.py" "$bundle/resnet18.safetensors"
  if [[ -d ${MRI_SHARED:-}/data/hippocampus ]]; then
    cp -R --no-preserve=mode "$MRI_SHARED/data/hippocampus" "$bundle"
  else
    say "MRI_SHARED names no folder with data/hippocampus, so the check will train on phantoms."
  fi
  say "Wrote $bundle. Copy it with the checkout, and run ./run gpu-check --offline there."
}

# build_offline FOLDER PYTHON TARGET...: against the wheel that PYTHON imports.
build_offline() {
  local folder=$1 python=$2 torch
  shift 2
  [[ -f $bundle/dependencies.tar.xz ]] ||
    fail "$bundle is missing or out of date. Run ./run bundle on a machine with a network, and copy it here."
  torch=$("$python" -c 'import torch; print(torch.__path__[0])') || fail "$python cannot import torch. Set MRI_PYTHON."
  # The files get their old times back, so nothing is compiled again.
  mkdir -p "$folder/dependencies"
  cmake -E chdir "$folder/dependencies" cmake -E tar xf "$bundle/dependencies.tar.xz"
  # The wheel's own CUDA libraries come before the system's, which may be older.
  local libraries=("$torch"/../nvidia/*/lib)
  # RPATH, not RUNPATH, which would not reach the libraries that these open in turn, such as NVRTC's builtins.
  local linking="-Wl,--disable-new-dtags ${libraries[*]/#/-Wl,-rpath,}"
  # libtorch's headers include cuBLAS's and cuSPARSE's, which nvcc alone lacks.
  local headers=("$torch"/../nvidia/*/include)
  cmake -S "$root" -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$torch" \
    -DMRI_BUNDLE="$folder/dependencies" -DMRI_WITH_CUDA=ON -DMRI_WITH_ITK=OFF -DMRI_WITH_DCMTK=OFF \
    -DMRI_BUILD_TESTS=OFF -DMRI_WITH_CURL=OFF -DMRI_WITH_MPI=OFF -DMRI_WITH_TENSORBOARD=OFF \
    -DCMAKE_CXX_FLAGS="${headers[*]/#/-idirafter }" -DCMAKE_EXE_LINKER_FLAGS="$linking"
  cmake --build "$folder" --parallel "$(build_jobs)" --target "$@"
}
